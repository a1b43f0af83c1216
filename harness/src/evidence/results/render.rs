//! Writes what the model sees of a result. Only what is written here becomes a fact.

use std::fmt::Write;

use serde_json::Value;
use tabular::number_survey::NumberFormat;
use tabular::{CellRef, Table};

use super::amounts::{format_of, sum_in_format};
use super::budget::{cost, prefix_within};
use super::parse::{FoundTable, ParsedResult};
use crate::evidence::QUERY_TOOL;
use crate::evidence::arguments::CallArguments;
use crate::evidence::facts::{FactIndex, FactKind, FactPlace};
use crate::evidence::fields::{FieldHints, InCents};
use crate::evidence::fixed::{self, Fixed};

/// Only the head of a table is shown if it has more rows than this, and more text than `WHOLE_BYTES`.
const FEW_ROWS: usize = 40;
const WHOLE_BYTES: usize = 24_000;
/// The same for a list of a database's tables, which the model must read and cannot sum.
const WHOLE_SCHEMA_BYTES: usize = 32 << 10;
/// Only the head is shown of any table with more rows than this.
const MANY_ROWS: usize = 1_000;
const HEAD_BYTES: usize = 3_000;
const HEAD_ROWS: usize = 20;
const HEAD_CELL_CHARS: usize = 200;
/// How many columns' sums follow the head.
const HEAD_SUMS: usize = 8;
/// In a line such as `Total (cents): 200000`, a name is shorter than this.
const MAX_LINE_NAME_BYTES: usize = 40;

// These are in quarters of a token, as the budget is.
const NEWLINE_COST: usize = 4;

const HEADER_BUDGET: usize = 4 * HEAD_BYTES;
const NAME_BUDGET: usize = 200;
const MENTION_BUDGET: usize = 1000;

/// The text of a result for the model, and the facts that stand in that text.
pub struct Rendering {
    pub text: String,
    pub facts: FactIndex,
    /// The values of columns that the model made from its own figures.
    pub invented: FactIndex,
    /// Some of the result is in neither the text nor a table.
    pub was_cut: bool,
    budget_left: usize,
}

/// What is known of one column of a table.
struct ColumnFacts<'a> {
    name: &'a str,
    /// `None` if the column is made from invented figures.
    hints: Option<FieldHints>,
    sum: Option<Fixed>,
    /// How its text is read, if all of that is amounts.
    format: Option<NumberFormat>,
    place: FactPlace,
}

impl Rendering {
    /// `names` has the SQL name of each of the result's tables, which are numbered from `first_table` in the evidence.
    pub fn of(
        parsed: &ParsedResult,
        names: &[String],
        first_table: usize,
        partial_reason: Option<&str>,
        arguments: &CallArguments,
        budget: usize,
    ) -> Self {
        let mut rendering = Self {
            text: String::new(),
            facts: FactIndex::default(),
            invented: FactIndex::default(),
            was_cut: false,
            budget_left: budget,
        };
        if let Some(why) = partial_reason {
            rendering.text = format!(
                "[Partial result: {why}. A count or total of these rows is not the whole.]\n"
            );
        }

        // This much is kept back from the prose, so that it cannot crowd out the tables.
        let reserve = if parsed.tables.is_empty() {
            0
        } else {
            budget / 4
        };
        rendering.budget_left -= reserve;
        rendering.write_prose(&parsed.prose);
        for value in &parsed.other_json {
            rendering.write_json(value, arguments);
        }
        rendering.budget_left += reserve;
        for (number, (found, name)) in (first_table..).zip(parsed.tables.iter().zip(names)) {
            rendering.write_table(found, name, number, partial_reason.is_some(), arguments);
        }

        rendering.text.truncate(rendering.text.trim_end().len());
        if rendering.text.is_empty() {
            rendering.text += "(empty result)";
            rendering.facts.add_count(0);
        }
        rendering.facts.sort();
        rendering
    }

    fn write_line(&mut self, line: &str) {
        self.budget_left = self.budget_left.saturating_sub(cost(line) + NEWLINE_COST);
        self.text += line;
        self.text.push('\n');
    }

    /// Writes as much of the text as fits, and says so if that is not all.
    fn write_prose(&mut self, text: &str) {
        if self.was_cut || text.is_empty() {
            return;
        }
        let shown = prefix_within(text, self.budget_left);
        self.write_line(shown);
        self.add_prose_facts(shown);
        if shown.len() < text.len() {
            self.was_cut = true;
            self.write_line(&format!(
                "[Cut short: you saw the first {} of {} bytes.]",
                shown.len(),
                text.len()
            ));
        }
    }

    /// The length of a list is a fact, and the numbers of its items are not.
    fn add_prose_facts(&mut self, text: &str) {
        let mut items = 0;
        for line in text.lines() {
            let mut content = line;
            if let Some((number, item)) = line.split_once(". ")
                && number.parse() == Ok(items + 1)
            {
                content = item;
                items += 1;
            } else if line.starts_with(['-', '*', '•']) {
                items += 1;
            }
            self.facts.add_text(content, hints_of_line(line));
        }
        if items > 1 {
            self.facts.add_count(items);
        }
    }

    fn write_json(&mut self, value: &Value, arguments: &CallArguments) {
        let json = value.to_string();
        if cost(&json) > self.budget_left {
            self.write_prose(&json);
            return;
        }
        self.write_line(&json);
        let value = arguments.without_echoed_limits(value);
        self.facts.add_json(&value, FieldHints::default());
    }

    fn write_table(
        &mut self,
        found: &FoundTable,
        name: &str,
        number: usize,
        is_partial: bool,
        arguments: &CallArguments,
    ) {
        let table = &found.table;
        let columns = column_facts(table, number, arguments);
        self.facts.add_count(table.rows.len());
        if table.rows.len() > 1 {
            for column in &columns {
                if let (Some(hints), Some(sum)) = (column.hints, column.sum) {
                    self.facts.add_from(column.place, |facts| {
                        facts.add_number(sum, hints, FactKind::Sum, 0)
                    });
                }
            }
        }

        let mut title = format!("Table {name}");
        if !found.path.is_empty() {
            let _ = write!(title, " ({})", prefix_within(&found.path, NAME_BUDGET));
        }
        let _ = write!(title, ": {}", count_rows(table.rows.len()));
        if found.is_copy {
            self.mention_copy(title, table);
            return;
        }

        self.write_header(&title, &columns);
        let shown = self.write_rows(table, &columns);
        if shown < table.rows.len() {
            // The sums of a partial result would mislead.
            let summed = if is_partial { &[] } else { &columns[..] };
            self.write_line(&note_on_head(name, shown, summed));
        }
    }

    /// The model has read a copy's values elsewhere, and only needs to know that it can query them.
    fn mention_copy(&mut self, mut title: String, table: &Table) {
        // A single record's columns are plain to see, and it is seldom queried.
        if table.rows.len() > 1 {
            let _ = write!(title, " of {}", table.columns.join(", "));
        }
        self.write_line(prefix_within(&format!("[{title}]"), MENTION_BUDGET));
    }

    fn write_header(&mut self, title: &str, columns: &[ColumnFacts]) {
        let names = columns.iter().map(|column| CellRef::Text(column.name));
        let header = markdown_row(names, HEAD_CELL_CHARS);
        let header = prefix_within(&header, self.budget_left.min(HEADER_BUDGET));
        let rule = "|-".repeat(columns.len().min(header.len()));
        self.write_line(&format!("{title}\n{header}\n{rule}|"));
        for column in columns.iter().filter(|column| column.hints.is_some()) {
            self.facts
                .add_text(&column.name.replace('_', " "), FieldHints::LABEL);
        }
    }

    /// Returns how many rows were shown.
    fn write_rows(&mut self, table: &Table, columns: &[ColumnFacts]) -> usize {
        let only_head = is_too_big_to_show(table);
        let max_cell_chars = if only_head {
            HEAD_CELL_CHARS
        } else {
            usize::MAX
        };
        let start = self.text.len();
        for (index, row) in table.rows.iter().enumerate() {
            let line = markdown_row(row.cells(), max_cell_chars);
            let bytes_with_line = self.text.len() - start + line.len();
            if only_head && (index == HEAD_ROWS || bytes_with_line > HEAD_BYTES) {
                return index;
            }
            if cost(&line) > self.budget_left {
                // If not even one row fits, the start of it is better than nothing.
                if index == 0 {
                    self.write_prose(&line);
                }
                return index;
            }
            self.write_line(&line);
            for (cell, column) in row.cells().zip(columns) {
                let clipped = clip(cell, max_cell_chars);
                self.add_cell_facts(
                    clipped.as_deref().map_or(cell, CellRef::Text),
                    index,
                    column,
                );
            }
        }
        table.rows.len()
    }

    fn add_cell_facts(&mut self, cell: CellRef, row: usize, column: &ColumnFacts) {
        // Alone, `1.250` could be read two ways, but its column tells which. Text with a unit says more than its digits.
        let is_bare = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        };
        let mut scratch = String::new();
        let digits = match (cell, &column.format) {
            (CellRef::Text(text), Some(format)) if is_bare(text) => {
                format.digits(text, &mut scratch)
            }
            _ => None,
        };
        // No year or id is written in groups, as `12,749` is under a heading "Fiscal year".
        let is_grouped = cell
            .as_text()
            .is_some_and(|text| is_bare(text) && text.contains(','));
        let hints = column.hints.map(|hints| FieldHints {
            is_label: hints.is_label && !is_grouped,
            ..hints
        });
        let cell = digits.map_or(cell, CellRef::Number);
        let sum = column.sum.unwrap_or(0);
        let place = FactPlace {
            row: row.try_into().ok(),
            ..column.place
        };
        match hints {
            Some(hints) => self
                .facts
                .add_from(place, |facts| facts.add_cell(cell, hints, sum)),
            None => self.invented.add_cell(cell, FieldHints::default(), sum),
        }
    }
}

pub fn count_rows(rows: usize) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

/// A line such as `Total (cents): 200000` names its number, as a field does.
fn hints_of_line(line: &str) -> FieldHints {
    match line.split_once(": ") {
        Some((name, value))
            if name.len() < MAX_LINE_NAME_BYTES && fixed::parse(value.trim()).is_some() =>
        {
            FieldHints::from_name(name)
        }
        _ => FieldHints::default(),
    }
}

fn column_facts<'a>(
    table: &'a Table,
    number: usize,
    arguments: &CallArguments,
) -> Vec<ColumnFacts<'a>> {
    let in_cents = table_in_cents(table, arguments);
    let mut columns = Vec::new();
    for (index, name) in table.columns.iter().enumerate() {
        let hints = arguments
            .column_hints(name)
            .map(|hints| hints.in_record(name, in_cents));
        let format = format_of(table, index);
        let sum = match hints {
            Some(hints) if !hints.is_label => sum_in_format(table, index, format.as_ref()),
            _ => None,
        };
        let place = FactPlace {
            table: number.try_into().unwrap_or(u16::MAX),
            row: None,
            column: index.try_into().unwrap_or(u16::MAX),
        };
        columns.push(ColumnFacts {
            name,
            hints,
            sum,
            format,
            place,
        });
    }
    columns
}

/// What the `currency` column says of the table's amounts. Where its rows disagree, both readings pass.
fn table_in_cents(table: &Table, arguments: &CallArguments) -> InCents {
    let column = |name: &str| table.columns.iter().position(|column| column == name);
    let Some(currency) = column("currency") else {
        return InCents::No;
    };
    // A query may have divided the amounts already.
    let has_livemode = column("livemode").is_some() && arguments.sql_names.is_empty();
    let mut by_row = table.column(currency).map(|cell| match cell {
        CellRef::Text(code) => InCents::of(code, has_livemode),
        _ => InCents::No,
    });
    let first = by_row.next().unwrap_or(InCents::No);
    if by_row.all(|other| other == first) {
        first
    } else {
        InCents::Maybe
    }
}

fn is_too_big_to_show(table: &Table) -> bool {
    let rows = table.rows.len();
    // Each cell of a Markdown row has a bar.
    let bytes = table.rows.text_bytes() + rows * table.columns.len();
    let is_schema = table.columns.first().is_some_and(|name| name == "table");
    let whole_bytes = if is_schema {
        WHOLE_SCHEMA_BYTES
    } else {
        WHOLE_BYTES
    };
    rows > MANY_ROWS || (rows > FEW_ROWS && bytes > whole_bytes)
}

/// Tells the model how to reach the rows that it did not see, and gives the sums of these columns.
fn note_on_head(table_name: &str, shown: usize, columns: &[ColumnFacts]) -> String {
    let mut note = format!(
        "[You saw the first {}. Use {QUERY_TOOL} on {table_name} for the rest.",
        count_rows(shown)
    );
    let sums = columns
        .iter()
        .filter_map(|column| Some((column.name, column.sum?)));
    for (name, sum) in sums.take(HEAD_SUMS) {
        let name = prefix_within(name, NAME_BUDGET);
        let _ = write!(note, " sum({name}) = {}.", fixed::text(sum));
    }
    note + "]"
}

fn markdown_row<'a>(cells: impl Iterator<Item = CellRef<'a>>, max_cell_chars: usize) -> String {
    let mut line = String::from("|");
    for cell in cells {
        let clipped = clip(cell, max_cell_chars);
        match clipped.as_deref().map_or(cell, CellRef::Text) {
            CellRef::Text("") => line += "\"\"",
            CellRef::Text(text) if text.contains(['|', '\n', '\r']) => {
                line += &text
                    .replace('|', "\\|")
                    .replace('\r', "")
                    .replace('\n', "\\n");
            }
            CellRef::Text(text) => line += text,
            CellRef::Number(digits) => line += without_padding(digits),
            other => line += &other.to_string(),
        }
        line.push('|');
    }
    line
}

/// The start of a cell that is too long, never ending inside a number. `None` if it is short enough.
fn clip(cell: CellRef, max_chars: usize) -> Option<String> {
    let text = cell.as_text()?;
    if text.len() <= max_chars {
        return None;
    }
    let (end, _) = text.char_indices().nth(max_chars)?;
    let kept = text[..end].trim_end_matches(|c: char| c.is_ascii_digit());
    Some(format!("{kept}…"))
}

/// PostgreSQL's division gives `4420.0000000000000000`, whose zeros only cost tokens.
fn without_padding(digits: &str) -> &str {
    match digits.split_once('.') {
        Some((_, fraction)) if fraction.ends_with("000000") && !fraction.contains(['e', 'E']) => {
            digits.trim_end_matches('0').trim_end_matches('.')
        }
        _ => digits,
    }
}
