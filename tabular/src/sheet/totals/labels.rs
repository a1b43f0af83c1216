//! What the text of a sheet's rows says about whether they are totals.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Stretch;
use crate::csv::SheetRow;

/// In the languages of the usual spreadsheets.
const TOTAL_WORDS: &str = "totals?|sub-?totals?|totale|totaal|totalt|subtotaal|sum|summe|summa|suma|soma|somme|\
    zwischensumme|gesamt|gesamtsumme|gesamtergebnis|ergebnis|insgesamt|samtals|alls|i alt|razem|celkem|toplam";
const TOTAL_WORDS_BEYOND_ASCII: &str =
    "Yhteensä|Összesen|[Ии]того|ИТОГО|Всего|合計|合计|總計|总计|総計|小計|小计|합계";
/// These may be data too, so they only add to the evidence of a sum.
const WEAK_WORDS: &str = "all|overall|combined|closing balance|ending balance";
const MEAN_WORDS: &str = "average|mean|durchschnitt|mittelwert|moyenne|promedio";

/// Finds what may be the label of a total.
pub(in crate::sheet) static TOTAL_WORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(
        r"(?i-u:\b(?:{TOTAL_WORDS}|{WEAK_WORDS}|{MEAN_WORDS})\b)|{TOTAL_WORDS_BEYOND_ASCII}"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});
static BARE_TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    let words = format!(
        "(?i-u:(?:grand |sub )?(?:{TOTAL_WORDS})(?: result| general)?)|{TOTAL_WORDS_BEYOND_ASCII}"
    );
    Regex::new(&format!("^(?:{words}) ?:?$")).expect("the pattern is valid")
});

static NAMED_TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    let words = format!(r"(?i-u:\b(?:grand |sub )?(?:{TOTAL_WORDS})\b)|{TOTAL_WORDS_BEYOND_ASCII}");
    Regex::new(&format!("^(?:{words})|(?:{words}) ?:?$")).expect("the pattern is valid")
});

static MONTH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u:\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)")
        .expect("the pattern is valid")
});

/// The kind of a row's label.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LabelKind {
    /// `Total` and nothing else.
    Bare,
    /// Such as `North Total`, or the shop `Total Wines`.
    Worded,
    /// It has none, where the other rows have one.
    Blank,
    Ordinary,
}

/// What a row's own text says about it.
pub(super) struct RowLabel {
    pub kind: LabelKind,
    /// The field that has the word, if the label is worded.
    pub text: String,
    /// Whether that field starts or ends with a word for a total.
    pub is_called_total: bool,
    /// Whether the row leaves a column of labels empty.
    pub has_gap: bool,
    /// Whether the row has a date or an id as the others do, and so reads like a record.
    pub has_key: bool,
}

/// The label of each stretch. `label_columns` name a row, and nearly every row fills them.
pub(super) fn labels(stretches: &[Stretch], label_columns: &[usize]) -> Vec<RowLabel> {
    let mut labels: Vec<RowLabel> = stretches
        .iter()
        .map(|stretch| RowLabel::of(stretch.row.as_ref(), label_columns))
        .collect();
    let width = stretches.first().map_or(0, |stretch| stretch.values.len());
    for column in 0..width {
        for at in rows_with_key(stretches, column) {
            labels[at].has_key = true;
        }
    }
    for at in numbered_rows(stretches) {
        labels[at].has_key = true;
    }
    labels
}

/// Whether several rows are called totals of different things, as in a financial statement.
pub(super) fn has_named_totals(labels: &[RowLabel]) -> bool {
    let totals = labels
        .iter()
        .filter(|label| label.is_called_total && !label.has_key);
    let names: HashSet<&str> = totals.map(|label| label.text.as_str()).collect();
    names.len() > 1
}

impl RowLabel {
    fn of(row: Option<&SheetRow>, label_columns: &[usize]) -> Self {
        let mut label = Self {
            kind: LabelKind::Ordinary,
            text: String::new(),
            is_called_total: false,
            has_gap: false,
            has_key: false,
        };
        let Some(row) = row else { return label };
        label.has_gap = label_columns
            .iter()
            .any(|&column| row.field(column).is_empty());
        if row.fields().any(|field| BARE_TOTAL.is_match(field)) {
            label.kind = LabelKind::Bare;
        } else if let Some(field) = row.fields().find(|field| TOTAL_WORD.is_match(field)) {
            label.kind = LabelKind::Worded;
            label.text = field.to_owned();
            label.is_called_total = NAMED_TOTAL.is_match(field);
        } else if label.has_gap {
            label.kind = LabelKind::Blank;
        }
        label
    }
}

/// The rows that have a date or an id in the column, if most do. One counts only if another row's differs
/// from it in digits alone, which leaves out `FY2024` below `Q1` to `Q4`.
fn rows_with_key(stretches: &[Stretch], column: usize) -> Vec<usize> {
    let mut by_shape: HashMap<String, Vec<usize>> = HashMap::new();
    let mut held = 0;
    for (at, stretch) in stretches.iter().enumerate() {
        let Some(row) = &stretch.row else { continue };
        held += 1;
        let field = row.field(column);
        if stretch.values[column].is_none()
            && field.contains(|sign: char| sign.is_ascii_digit())
            && !TOTAL_WORD.is_match(field)
        {
            by_shape.entry(shape(field)).or_default().push(at);
        }
    }
    if by_shape.values().map(Vec::len).sum::<usize>() * 2 <= held {
        return Vec::new();
    }
    by_shape
        .into_values()
        .filter(|rows| rows.len() > 1)
        .flatten()
        .collect()
}

/// The field with one `0` for each run of digits, and without the name of a month.
fn shape(field: &str) -> String {
    let mut shape = String::new();
    for sign in MONTH.replace(field, "").chars() {
        if !sign.is_ascii_digit() {
            shape.push(sign);
        } else if !shape.ends_with('0') {
            shape.push('0');
        }
    }
    shape
}

/// The rows whose first field goes on counting from a neighbour's, in a sheet of more than that one number.
fn numbered_rows(stretches: &[Stretch]) -> Vec<usize> {
    let number = |stretch: &Stretch| {
        stretch.values.iter().skip(1).flatten().next()?;
        stretch.row.as_ref()?.field(0).parse::<u64>().ok()
    };
    let mut rows = Vec::new();
    for (at, pair) in stretches.windows(2).enumerate() {
        if let (Some(one), Some(next)) = (number(&pair[0]), number(&pair[1]))
            && one.abs_diff(next) == 1
        {
            rows.extend([at, at + 1]);
        }
    }
    rows
}

pub(super) fn is_called_mean(row: &SheetRow) -> bool {
    MEAN_WORDS.split('|').any(|word| {
        row.fields()
            .any(|field| field.trim_end_matches(':').eq_ignore_ascii_case(word))
    })
}
