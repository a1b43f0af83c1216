//! Knows a sheet's totals and subtotals by their sums, so that nothing is counted twice.
//!
//! A row may equal the sum of others by chance: 30 follows 10 and 20. So a row is a total only on enough
//! evidence, which comes from how many digits agree and from what the row is called.

use std::sync::LazyLock;

use regex::Regex;

use crate::csv::SheetRow;

/// In the languages of the usual spreadsheets.
const TOTAL_WORDS: &str = "totals?|sub-?totals?|totale|totaal|totalt|subtotaal|sum|summe|summa|suma|soma|somme|\
    zwischensumme|gesamt|gesamtsumme|gesamtergebnis|ergebnis|insgesamt|samtals|alls|i alt|razem|celkem|toplam";
const TOTAL_WORDS_BEYOND_ASCII: &str =
    "Yhteensä|Összesen|[Ии]того|ИТОГО|Всего|合計|合计|總計|总计|総計|小計|小计|합계";
/// These may be data too, so they only add to the evidence of a sum.
const WEAK_WORDS: &str = "all|overall|combined";
const MEAN_WORDS: &str = "average|mean|durchschnitt|mittelwert|moyenne|promedio";
/// What makes a row a total, in agreeing digits.
const ENOUGH_EVIDENCE: i32 = 3;
/// How many earlier subtotals a total may reach back over, besides reaching to the top.
const MAX_STARTS: usize = 64;

/// Finds what may be the label of a total.
pub(super) static TOTAL_WORD: LazyLock<Regex> = LazyLock::new(|| {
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

/// A number's value with a decimal point, and with a decimal comma.
pub(super) type Values = [f64; 2];

/// A row that may be a total, or a run of rows that cannot be.
pub(super) struct Stretch {
    /// None for a run.
    pub row: Option<SheetRow>,
    pub rows: usize,
    /// For each column, the row's number or the run's sum.
    pub values: Vec<Option<Values>>,
    pub is_total: bool,
}

/// What a row's own text says about it.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    /// `Total` and nothing else.
    Bare,
    /// Such as `North Total`, or the shop `Total Wines`.
    Worded,
    /// It has none, where the other rows have one.
    Blank,
    Ordinary,
}

/// The rows so far, without totals.
#[derive(Clone)]
struct Running {
    rows: usize,
    sums: Vec<Values>,
}

/// The search for totals in one sheet.
pub(super) struct TotalSearch<'a> {
    stretches: &'a mut [Stretch],
    labels: Vec<Label>,
    /// The columns that name a row, and that nearly every row fills.
    label_columns: &'a [usize],
}

impl<'a> TotalSearch<'a> {
    pub fn new(stretches: &'a mut [Stretch], label_columns: &'a [usize]) -> Self {
        let label = |stretch: &Stretch| {
            stretch
                .row
                .as_ref()
                .map_or(Label::Ordinary, |row| label(row, label_columns))
        };
        Self {
            labels: stretches.iter().map(label).collect(),
            stretches,
            label_columns,
        }
    }

    /// Marks the totals. Gives the rows that are called totals and could not be shown to be.
    pub fn run(mut self) -> Vec<usize> {
        let down: Vec<usize> = (0..self.stretches.len())
            .filter(|&at| self.has_numbers(at))
            .collect();
        let up: Vec<usize> = down.iter().rev().copied().collect();
        // A total can be known only once the subtotals within it are, and they may stand on the other side.
        for _ in 0..2 {
            for order in [&down, &up] {
                self.mark_labelled(order);
                self.mark_unlabelled(order);
            }
        }
        down.into_iter()
            .filter(|&at| self.labels[at] == Label::Bare && !self.stretches[at].is_total)
            .collect()
    }

    /// Marks each labelled row that is the sum of those before it, from some point where a group may start.
    fn mark_labelled(&mut self, order: &[usize]) {
        let mut running = self.nothing();
        let mut starts = vec![running.clone()];
        let mut group_start = running.clone();
        let mut previous = None;
        for &at in order {
            let label = self.labels[at];
            if label != Label::Ordinary && !self.stretches[at].is_total {
                let group = (label != Label::Blank).then_some(&group_start);
                let mut tried = starts
                    .iter()
                    .rev()
                    .take(MAX_STARTS)
                    .chain(starts.first())
                    .chain(group);
                self.stretches[at].is_total =
                    tried.any(|start| self.evidence(at, start, &running) >= ENOUGH_EVIDENCE);
            }
            if self.stretches[at].is_total || label == Label::Bare {
                starts.push(running.clone());
                continue;
            }
            if previous.is_some_and(|previous| self.starts_group(previous, at)) {
                group_start.clone_from(&running);
            }
            running.add(&self.stretches[at]);
            previous = Some(at);
        }
    }

    /// Marks rows that only their sums give away: the last, or subtotals that leave no row out.
    fn mark_unlabelled(&mut self, order: &[usize]) {
        let is_open = |at: &usize| !self.stretches[*at].is_total && self.labels[*at] != Label::Bare;
        let open: Vec<usize> = order.iter().copied().filter(is_open).collect();
        let Some((&last, _)) = open.split_last() else {
            return;
        };
        let top = self.nothing();
        let mut whole = top.clone();
        let mut running = top.clone();
        let mut start = top.clone();
        let mut found = Vec::new();
        let mut evidence = 0;
        for &at in &open {
            let of_group = self.evidence(at, &start, &running);
            let is_grand_total =
                found.len() > 1 && at == last && self.evidence(at, &top, &running) > 0;
            if of_group > 0 || is_grand_total {
                found.push(at);
                evidence += of_group.max(1);
                start.clone_from(&running);
            } else {
                running.add(&self.stretches[at]);
            }
            if at != last {
                whole.add(&self.stretches[at]);
            }
        }
        if found.len() < 2
            || found.last() != Some(&last)
            || evidence < ENOUGH_EVIDENCE + found.len() as i32
        {
            let is_grand_total = self.evidence(last, &top, &whole) >= ENOUGH_EVIDENCE;
            found = if is_grand_total {
                vec![last]
            } else {
                Vec::new()
            };
        }
        for at in found {
            self.stretches[at].is_total = true;
        }
    }

    /// How sure it is that the row sums up the rows from `start` to `end`. Zero if it does not.
    fn evidence(&self, at: usize, start: &Running, end: &Running) -> i32 {
        let stretch = &self.stretches[at];
        let label = self.labels[at];
        let rows = end.rows - start.rows;
        let (Some(row), true) = (&stretch.row, rows > 0) else {
            return 0;
        };
        let mut digits = 0;
        let mut misses = 0;
        for (column, values) in stretch.values.iter().enumerate() {
            let Some(values) = values else { continue };
            let field = row.field(column);
            let sums = [0, 1].map(|mark| end.sums[column][mark] - start.sums[column][mark]);
            let equals = |scale: f64, slack: f64| {
                (0..2).any(|mark| is_near(values[mark] * scale, sums[mark], slack))
            };
            let is_mean = rows > 1 && equals(rows as f64, last_digit(field) * rows as f64 / 2.0);
            // The rows may be shown rounded, and their total worked out from what is not shown.
            let slack = if label == Label::Bare {
                last_digit(field) * (rows as f64).sqrt()
            } else {
                0.0
            };
            if equals(1.0, slack) || (is_mean && is_called_mean(row)) {
                digits += significant_digits(field);
            } else if !is_mean && !field.ends_with('%') {
                misses += 1;
            }
        }
        if digits == 0 {
            return 0;
        }
        let has_gap = self
            .label_columns
            .iter()
            .any(|&column| row.field(column).is_empty());
        // Neighbours often have the same numbers, so the total of one row must look like a total.
        if rows == 1
            && label != Label::Bare
            && (misses > 0 || label != Label::Worded || !(has_gap || self.names_neighbour(at)))
        {
            return 0;
        }
        let length = i32::from(rows > 2) + i32::from(rows > 3);
        match label {
            Label::Bare => ENOUGH_EVIDENCE,
            Label::Worded | Label::Blank => digits + length + 2 - 2 * misses.min(digits),
            Label::Ordinary if misses == 0 => digits + length,
            Label::Ordinary => 0,
        }
    }

    /// Whether its label holds that of the row before or after it, as `North Total` does.
    fn names_neighbour(&self, at: usize) -> bool {
        let Some(own) = self.first_label(at) else {
            return false;
        };
        let mut neighbours = [at.wrapping_sub(1), at + 1]
            .into_iter()
            .filter_map(|at| self.first_label(at));
        neighbours.any(|name| !name.is_empty() && own != name && own.contains(name))
    }

    fn starts_group(&self, previous: usize, at: usize) -> bool {
        let label = self.first_label(at);
        previous.abs_diff(at) > 1 || (label != self.first_label(previous) && label != Some(""))
    }

    fn first_label(&self, at: usize) -> Option<&str> {
        Some(self.stretches.get(at)?.row.as_ref()?.field(0))
    }

    fn has_numbers(&self, at: usize) -> bool {
        self.stretches[at].values.iter().any(Option::is_some)
    }

    fn nothing(&self) -> Running {
        let width = self
            .stretches
            .first()
            .map_or(0, |stretch| stretch.values.len());
        Running {
            rows: 0,
            sums: vec![[0.0; 2]; width],
        }
    }
}

impl Running {
    fn add(&mut self, stretch: &Stretch) {
        self.rows += stretch.rows;
        for (sums, values) in self.sums.iter_mut().zip(&stretch.values) {
            if let Some([point, comma]) = values {
                sums[0] += point;
                sums[1] += comma;
            }
        }
    }
}

fn label(row: &SheetRow, label_columns: &[usize]) -> Label {
    if row.fields().any(|field| BARE_TOTAL.is_match(field)) {
        Label::Bare
    } else if row.fields().any(|field| TOTAL_WORD.is_match(field)) {
        Label::Worded
    } else if label_columns
        .iter()
        .any(|&column| row.field(column).is_empty())
    {
        Label::Blank
    } else {
        Label::Ordinary
    }
}

fn is_called_mean(row: &SheetRow) -> bool {
    MEAN_WORDS.split('|').any(|word| {
        row.fields()
            .any(|field| field.trim_end_matches(':').eq_ignore_ascii_case(word))
    })
}

fn is_near(value: f64, sum: f64, slack: f64) -> bool {
    (value - sum).abs() <= slack + value.abs() * 1e-11
}

fn significant_digits(field: &str) -> i32 {
    let digits: String = field.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').len() as i32
}

/// What a one in the field's last place is worth. Three digits after a mark are taken as thousands.
fn last_digit(field: &str) -> f64 {
    let digits = field.trim_matches(|sign: char| !sign.is_ascii_digit());
    match digits.rfind(['.', ',']).map(|mark| digits.len() - mark - 1) {
        None | Some(3) => 1.0,
        Some(places) => 0.1_f64.powi(places as i32),
    }
}
