//! A result's table, made ready to be searched for what a sentence names.

use std::collections::{HashMap, HashSet};

use tabular::{CellRef, Table};

use super::sentence::{Token, word_spans};
use crate::evidence::QueryableTable;
use crate::evidence::facts::FactIndex;
use crate::evidence::fields::FieldHints;
use crate::evidence::figure::words::{self, Cue, Sense};
use crate::evidence::figure::{self, Meaning, PartialDate, Unit};
use crate::evidence::fixed::{self, Fixed};

/// A longer cell is prose, and names no row.
const MAX_CELL_BYTES: usize = 200;
const GAPS: [&str; 5] = ["none", "None", "n/a", "N/A", "n / a"];
/// A row of totals says so briefly, in one of its first cells of text.
const LABEL_CELLS: usize = 3;
const MAX_LABEL_BYTES: usize = 40;
const SAMPLE_ROWS: usize = 5;
const MAX_QUOTED_CHARS: usize = 60;
/// A column is numeric if this share of its filled cells is.
const NUMERIC_PERCENT: usize = 70;
/// A heading's word of this length may be short for a longer one, as "apps" is for "appearances".
const ABBREVIATION_BYTES: usize = 3;

/// Where a cell is in its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellAddress {
    pub row: usize,
    pub column: usize,
}

/// One table, with what each cell and heading says.
pub struct IndexedTable<'a> {
    /// Its place among the evidence's tables.
    pub number: usize,
    pub source: &'a QueryableTable,
    pub columns: Vec<IndexedColumn>,
    /// The cells that are words, and each place where a word stands in them.
    pub names: Vec<NameCell>,
    pub word_places: HashMap<String, Vec<(usize, usize)>>,
    pub dates: Vec<(PartialDate, CellAddress)>,
    /// The words of the headings and of the text around the table, which pick out no row.
    pub general_words: HashSet<String>,
    is_total_row: Vec<bool>,
}

/// One column of an [`IndexedTable`].
pub struct IndexedColumn {
    stems: Vec<String>,
    words: Vec<String>,
    /// By row, with their signs, and with cents as whole money.
    pub values: Vec<Option<Fixed>>,
    pub is_numeric: bool,
    pub is_percent: bool,
    /// That of `values`.
    pub unit: Unit,
}

/// A cell that holds words.
pub struct NameCell {
    pub address: CellAddress,
    pub words: Vec<String>,
    /// How many of them stand before any bracket.
    pub main_words: usize,
}

impl<'a> IndexedTable<'a> {
    /// `facts` are those of its result.
    pub fn of(number: usize, source: &'a QueryableTable, facts: &FactIndex) -> Self {
        let table = &source.table;
        let mut indexed = Self {
            number,
            source,
            columns: Vec::new(),
            names: Vec::new(),
            word_places: HashMap::new(),
            dates: Vec::new(),
            general_words: folded_words(&source.surroundings).into_iter().collect(),
            is_total_row: table.rows.iter().map(|row| is_total(row.cells())).collect(),
        };
        // A title that spans all the columns stands in each of them.
        let is_banner = |row: tabular::Row| {
            table.columns.len() > 2
                && row
                    .cells()
                    .all(|cell| cell.as_text().is_some() && cell == row.cell(0))
        };
        for row in table.rows.iter().filter(|row| is_banner(*row)) {
            indexed
                .general_words
                .extend(folded_words(&row.cell(0).to_string()));
        }
        for column in 0..table.columns.len() {
            indexed.add_column(table, column, facts);
        }
        indexed
    }

    fn add_column(&mut self, table: &Table, column: usize, facts: &FactIndex) {
        let heading = &table.columns[column];
        let mut hints = FieldHints::from_name(heading);
        // The facts know of cents that the heading does not mention.
        let mut shown = table
            .column(column)
            .take(SAMPLE_ROWS)
            .filter_map(|cell| fixed::parse(cell.as_digits()?))
            .peekable();
        let is_cents = |value: Fixed| {
            facts
                .between(value.abs(), value.abs())
                .iter()
                .any(|fact| fact.unit == Unit::Cents)
        };
        if shown.peek().is_some() && shown.all(is_cents) {
            hints.unit = Unit::Cents;
        }
        let divisor = if hints.unit == Unit::Cents { 100 } else { 1 };
        let mut values = Vec::new();
        let mut filled = 0;
        for (row, cell) in table.column(column).enumerate() {
            let value = match cell {
                CellRef::Number(digits) => fixed::parse(digits),
                CellRef::Text(text) if text.len() <= MAX_CELL_BYTES => {
                    self.add_text(text, CellAddress { row, column })
                }
                _ => None,
            };
            if value.is_some()
                || cell.as_text().is_some_and(|text| {
                    text.contains(char::is_alphanumeric) && !GAPS.contains(&text)
                })
            {
                filled += 1;
            }
            values.push(value.map(|value| value / divisor));
        }
        let numbers = values.iter().flatten().count();
        // A column that the model made from its own figures gave no facts, and nothing may be worked out from it.
        let is_data = values
            .iter()
            .flatten()
            .take(SAMPLE_ROWS)
            .any(|value| facts.has(value.abs()));
        let words = crate::evidence::fields::name_words(heading);
        self.general_words
            .extend(words.iter().map(|word| text::fold(word)));
        self.columns.push(IndexedColumn {
            stems: ranking::terms(&words.join(" ")),
            unit: if hints.unit == Unit::Cents {
                Unit::Money
            } else {
                hints.unit
            },
            is_percent: heading.contains('%')
                || words
                    .iter()
                    .any(|word| words::senses(word).contains(&Sense::Unit(Unit::Percent))),
            words,
            is_numeric: !hints.is_label && is_data && numbers * 100 >= filled * NUMERIC_PERCENT,
            values,
        });
    }

    /// Returns the cell's value, if it starts with a number.
    fn add_text(&mut self, text: &str, address: CellAddress) -> Option<Fixed> {
        let words = folded_words(text);
        for (position, word) in words.iter().enumerate() {
            self.word_places
                .entry(word.clone())
                .or_default()
                .push((self.names.len(), position));
        }
        let main_words = word_spans(text.split(['(', '[']).next().unwrap_or_default()).len();
        self.names.push(NameCell {
            address,
            words,
            main_words,
        });

        let figures = figure::scan(text, true);
        let mut dates = Vec::new();
        for meaning in figures.iter().flat_map(|figure| &figure.meanings) {
            if let Meaning::Date(date) = meaning {
                dates.push((*date, address));
            }
        }
        self.dates.append(&mut dates);
        let first = figures.first()?;
        if text.contains('=') || matches!(first.meanings.first(), Some(Meaning::Date(_))) {
            return None;
        }
        let lead = &text[..first.span.start];
        let value = first
            .quantities()
            .next()
            .filter(|_| !lead.contains(char::is_alphabetic))?
            .value;
        Some(if lead.contains(['-', '−', '(']) {
            -value
        } else {
            value
        })
    }

    pub fn row_count(&self) -> usize {
        self.is_total_row.len()
    }

    pub fn is_total_row(&self, row: usize) -> bool {
        self.is_total_row[row]
    }

    pub fn value(&self, row: usize, column: usize) -> Option<Fixed> {
        self.columns[column].values[row]
    }

    /// Each row that has a value in the column, with that value. Rows of totals are left out.
    pub fn values_of(&self, column: usize) -> impl Iterator<Item = (usize, Fixed)> {
        let rows = (0..self.row_count()).filter(|row| !self.is_total_row(*row));
        rows.filter_map(move |row| Some((row, self.value(row, column)?)))
    }

    pub fn numeric_columns(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.columns.len()).filter(|column| self.columns[*column].is_numeric)
    }

    /// The numeric columns that have the most of these words in their headings.
    pub fn columns_named_by(&self, tokens: &[Token]) -> Vec<usize> {
        let matches = |column: &usize| {
            tokens
                .iter()
                .filter(|token| self.columns[*column].is_named_by(token))
                .count()
        };
        let most = self
            .numeric_columns()
            .map(|column| matches(&column))
            .max()
            .unwrap_or(0);
        self.numeric_columns()
            .filter(|column| most > 0 && matches(column) == most)
            .collect()
    }

    pub fn cell(&self, row: usize, column: usize) -> CellRef<'a> {
        self.source
            .table
            .rows
            .iter()
            .nth(row)
            .map_or(CellRef::Null, |row| row.cell(column))
    }

    /// What the data holds, as in `Noodle Barn: orders = 377`. It has no words of ours, so it suits any language.
    pub fn quote(&self, row: usize, column: usize) -> String {
        let short = |text: &str| {
            text.chars()
                .filter(|c| !c.is_control())
                .take(MAX_QUOTED_CHARS)
                .collect::<String>()
        };
        let heading = short(&self.source.table.columns[column]);
        let fact = format!("{heading} = {}", short(&self.cell(row, column).to_string()));
        let mut labels = (0..self.columns.len())
            .filter(|other| *other != column && !self.columns[*other].is_numeric);
        match labels
            .clone()
            .find(|other| self.cell(row, *other).as_text().is_some())
            .or_else(|| labels.next())
        {
            Some(label) => format!("{}: {fact}", short(&self.cell(row, label).to_string())),
            None => fact,
        }
    }
}

impl IndexedColumn {
    pub fn is_named_by(&self, token: &Token) -> bool {
        self.stems.iter().any(|stem| is_same_word(stem, token))
            || (token.is(Cue::Lengthy) && self.has(Cue::Length))
    }

    /// Whether the word says what the column counts. "Deals" does for `open_deals`, and not for `deal_value`.
    pub fn counts(&self, token: &Token) -> bool {
        let mut telling = self
            .stems
            .iter()
            .filter(|stem| !has_cue(stem, Cue::Total) && *stem != "count");
        telling
            .next_back()
            .is_some_and(|stem| is_same_word(stem, token))
    }

    pub fn has(&self, cue: Cue) -> bool {
        self.words.iter().any(|word| has_cue(word, cue))
    }

    pub fn is_vague(&self) -> bool {
        self.words.iter().all(|word| has_cue(word, Cue::Vague))
    }
}

fn is_same_word(stem: &str, token: &Token) -> bool {
    let is_short_for_it = stem.len() == ABBREVIATION_BYTES
        && token.stem.len() >= 2 * ABBREVIATION_BYTES
        && token.stem.starts_with(stem);
    // The stemmer leaves "viewer" and "view" apart.
    *stem == token.stem
        || is_short_for_it
        || stem
            .strip_suffix("er")
            .is_some_and(|root| root.len() > ABBREVIATION_BYTES && root == token.stem)
}

fn has_cue(word: &str, cue: Cue) -> bool {
    words::senses(word).contains(&Sense::Cue(cue))
}

fn folded_words(text: &str) -> Vec<String> {
    word_spans(text)
        .into_iter()
        .map(|span| text::fold(&text[span]))
        .collect()
}

/// "Grand total" and "Total revenue" are totals. "Total Wine" is a customer, as its second capital shows.
fn is_total<'a>(cells: impl Iterator<Item = CellRef<'a>>) -> bool {
    let labels = cells.filter_map(CellRef::as_text).take(LABEL_CELLS);
    labels
        .filter(|text| text.len() <= MAX_LABEL_BYTES && !figure::has_digit(text))
        .any(|text| {
            let words: Vec<&str> = text.split(' ').collect();
            let is_a_name = words.last().is_some_and(|last| {
                last.starts_with(char::is_uppercase) && !has_cue(last, Cue::Total)
            });
            !is_a_name && words.iter().any(|word| has_cue(word, Cue::Total))
        })
}
