//! What the model sees of a result. Only what is written here becomes a fact.

use std::fmt::Write;

use tabular::{Cell, Table};

use super::rows::{Content, Rows};
use super::sheets;
use crate::evidence::QUERY_TOOL;
use crate::evidence::arguments::Call;
use crate::evidence::facts::{Facts, Role};
use crate::evidence::fields::{Cents, Field};
use crate::evidence::fixed::{
    Fixed, {self},
};

/// In quarters of a token. It leaves room for the host's own lines under 25,000 tokens.
const BUDGET: usize = 4 * 24_000;
/// A table with more rows than this, and more text than `WHOLE_BYTES`, is shown by its head.
const FEW_ROWS: usize = 40;
const MANY_ROWS: usize = 1_000;
const WHOLE_BYTES: usize = 24_000;
const HEAD_BYTES: usize = 3_000;
const HEAD_ROWS: usize = 20;
const HEAD_CELL_CHARS: usize = 200;

pub struct View {
    pub text: String,
    pub facts: Facts,
    /// The values of columns that the model made from its own figures.
    pub invented: Facts,
    /// Some of the result is in neither the text nor a table.
    pub cut: bool,
    left: usize,
}

impl View {
    /// `names` has the SQL name of each of the content's tables.
    pub fn of(content: &Content, names: &[String], partial: Option<&str>, call: &Call) -> Self {
        let mut view = Self {
            text: String::new(),
            facts: Facts::default(),
            invented: Facts::default(),
            cut: false,
            left: BUDGET,
        };
        if let Some(why) = partial {
            view.text = format!(
                "[Partial result: {why}. A count or total of these rows is not the whole.]\n"
            );
        }
        // Prose must not crowd out the tables.
        let reserve = if content.tables.is_empty() {
            0
        } else {
            BUDGET / 4
        };
        view.left -= reserve;
        view.write_text(&content.prose);
        for value in &content.rest {
            let json = value.to_string();
            if cost(&json) <= view.left {
                view.write(&json);
                view.facts
                    .add_json(&call.without_echoes(value), Field::default());
            } else {
                view.write_text(&json);
            }
        }
        view.left += reserve;
        for (rows, name) in content.tables.iter().zip(names) {
            view.write_table(rows, name, partial.is_some(), call);
        }
        view.text.truncate(view.text.trim_end().len());
        if view.text.is_empty() {
            view.text += "(empty result)";
            view.facts.add_count(0);
        }
        view.facts.seal();
        view
    }

    fn write(&mut self, line: &str) {
        self.left = self.left.saturating_sub(cost(line) + 4);
        self.text += line;
        self.text.push('\n');
    }

    fn write_text(&mut self, text: &str) {
        if self.cut || text.is_empty() {
            return;
        }
        let shown = head(text, self.left);
        self.write(shown);
        let mut items = 0;
        for line in shown.lines() {
            // `Total (cents): 200000`
            let name = line
                .split_once(": ")
                .filter(|(name, value)| name.len() < 40 && fixed::parse(value.trim()).is_some());
            let numbered = line
                .split_once(". ")
                .filter(|(place, _)| place.parse() == Ok(items + 1));
            items += usize::from(numbered.is_some() || line.starts_with(['-', '*', '•']));
            let field = name.map_or(Field::default(), |(name, _)| Field::named(name));
            self.facts
                .add_text(numbered.map_or(line, |(_, item)| item), field);
        }
        if items > 1 {
            self.facts.add_count(items);
        }
        if shown.len() < text.len() {
            self.cut = true;
            self.write(&format!(
                "[Cut short: you saw the first {} of {} bytes.]",
                shown.len(),
                text.len()
            ));
        }
    }

    fn write_table(&mut self, rows: &Rows, name: &str, partial: bool, call: &Call) {
        let table = &rows.table;
        let cents = cents(table, call);
        let fields: Vec<_> = table
            .columns
            .iter()
            .map(|name| Some(call.column(name)?.among(name, cents)))
            .collect();
        let sums: Vec<_> = (0..fields.len())
            .map(|at| fields[at].filter(|f| !f.label).and_then(|_| sum(table, at)))
            .collect();
        self.facts.add_count(table.rows.len());
        for (field, sum) in fields.iter().zip(&sums).filter(|_| table.rows.len() > 1) {
            field
                .zip(*sum)
                .into_iter()
                .for_each(|(field, sum)| self.facts.add_number(sum, field, Role::Sum, 0));
        }
        let path = if rows.path.is_empty() {
            String::new()
        } else {
            format!(" ({})", head(&rows.path, 200))
        };
        let title = format!("Table {name}{path}: {}", count_rows(table.rows.len()));
        if rows.copy {
            // A lone record is plain to see, and seldom queried.
            let columns = if table.rows.len() > 1 {
                format!(" of {}", table.columns.join(", "))
            } else {
                String::new()
            };
            return self.write(head(&format!("[{title}{columns}]"), 1000));
        }
        let header = line(
            table.columns.iter().map(|name| Cell::Text(name.clone())),
            HEAD_CELL_CHARS,
        );
        let header = head(&header, self.left.min(4 * HEAD_BYTES));
        self.write(&format!(
            "{title}\n{header}\n{}|",
            "|-".repeat(table.columns.len().min(header.len()))
        ));
        for (name, _) in table
            .columns
            .iter()
            .zip(&fields)
            .filter(|(_, field)| field.is_some())
        {
            self.facts.add_text(
                &name.replace('_', " "),
                Field {
                    label: true,
                    ..Field::default()
                },
            );
        }
        let shown = self.write_rows(table, &fields, &sums);
        if shown < table.rows.len() {
            let mut note = format!(
                "[You saw the first {}. Use {QUERY_TOOL} on {name} for the rest.",
                count_rows(shown)
            );
            for (column, sum) in table
                .columns
                .iter()
                .zip(&sums)
                .filter(|(_, sum)| sum.is_some() && !partial)
                .take(8)
            {
                let _ = write!(
                    note,
                    " sum({}) = {}.",
                    head(column, 200),
                    fixed::text(sum.unwrap_or(0))
                );
            }
            self.write(&(note + "]"));
        }
    }

    /// Returns how many rows were shown.
    fn write_rows(
        &mut self,
        table: &Table,
        fields: &[Option<Field>],
        sums: &[Option<Fixed>],
    ) -> usize {
        let size = |cell: &Cell| match cell {
            Cell::Text(text) => text.len() + 1,
            Cell::Number(number) => number.as_str().len() + 1,
            _ => 3,
        };
        let big = table.rows.len() > MANY_ROWS
            || (table.rows.len() > FEW_ROWS
                && table.rows.iter().flatten().map(size).sum::<usize>() > WHOLE_BYTES);
        let start = self.text.len();
        for (at, row) in table.rows.iter().enumerate() {
            let text = line(
                row.iter().cloned(),
                if big { HEAD_CELL_CHARS } else { usize::MAX },
            );
            if big && (at == HEAD_ROWS || self.text.len() - start + text.len() > HEAD_BYTES) {
                return at;
            }
            if cost(&text) > self.left {
                if at == 0 {
                    self.write_text(&text);
                }
                return at;
            }
            self.write(&text);
            for ((cell, field), sum) in row.iter().zip(fields).zip(sums) {
                let clipped = big
                    .then(|| clip(cell, HEAD_CELL_CHARS))
                    .flatten()
                    .map(Cell::Text);
                let facts = if field.is_some() {
                    &mut self.facts
                } else {
                    &mut self.invented
                };
                facts.add_cell(
                    clipped.as_ref().unwrap_or(cell),
                    field.unwrap_or_default(),
                    sum.unwrap_or(0),
                );
            }
        }
        table.rows.len()
    }
}

fn cents(table: &Table, call: &Call) -> Cents {
    let column = |name: &str| table.columns.iter().position(|column| column == name);
    let Some(currency) = column("currency") else {
        return Cents::No;
    };
    // A query may have divided the amounts already.
    let has_livemode = column("livemode").is_some() && call.names.is_empty();
    let mut kinds = table.rows.iter().map(|row| match &row[currency] {
        Cell::Text(code) => Cents::of(code, has_livemode),
        _ => Cents::No,
    });
    let first = kinds.next().unwrap_or(Cents::No);
    if kinds.all(|kind| kind == first) {
        first
    } else {
        Cents::Maybe
    }
}

pub fn count_rows(rows: usize) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

/// The column's exact sum, if it holds only numbers and gaps.
pub fn sum(table: &Table, column: usize) -> Option<Fixed> {
    let add = |sum: Option<Fixed>, cell: &Cell| match cell {
        Cell::Null => Some(sum),
        Cell::Number(number) => sum
            .unwrap_or(0)
            .checked_add(fixed::parse(number.as_str())?)
            .map(Some),
        _ => None,
    };
    let total = match sheets::amounts(table, column) {
        Some(amounts) => amounts.iter().try_fold(None, add),
        None => table
            .rows
            .iter()
            .map(|row| &row[column])
            .try_fold(None, add),
    };
    total.flatten().and_then(|total| fixed::scale(total, 1))
}

fn line(cells: impl Iterator<Item = Cell>, longest: usize) -> String {
    let mut line = String::from("|");
    for cell in cells {
        match clip(&cell, longest).map_or(cell, Cell::Text) {
            Cell::Text(text) if text.is_empty() => line += "\"\"",
            Cell::Text(text) if text.contains(['|', '\n', '\r']) => {
                line += &text
                    .replace('|', "\\|")
                    .replace('\r', "")
                    .replace('\n', "\\n");
            }
            Cell::Text(text) => line += &text,
            other => line += &other.to_string(),
        }
        line.push('|');
    }
    line
}

fn clip(cell: &Cell, longest: usize) -> Option<String> {
    let Cell::Text(text) = cell else { return None };
    let (end, _) = (text.len() > longest).then(|| text.char_indices().nth(longest))??;
    Some(format!(
        "{}…",
        text[..end].trim_end_matches(|sign: char| sign.is_ascii_digit())
    ))
}

/// A high guess at a byte's share of tokens, in quarters: no provider's tokenizer is at hand.
fn byte_cost(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' => 1,
        b'A'..=b'Z' | b'0'..=b'9' | 0x80.. => 2,
        _ => 3,
    }
}

fn cost(text: &str) -> usize {
    text.bytes().map(byte_cost).sum()
}

/// As much of the text as the budget buys, never ending inside a number.
fn head(text: &str, mut budget: usize) -> &str {
    let over = text.bytes().position(|byte| {
        budget
            .checked_sub(byte_cost(byte))
            .map(|left| budget = left)
            .is_none()
    });
    over.map_or(text, |end| {
        let head = &text[..text.floor_char_boundary(end)];
        Some(head.trim_end_matches(|sign: char| sign.is_ascii_digit()))
            .filter(|kept| !kept.is_empty())
            .unwrap_or(head)
    })
}
