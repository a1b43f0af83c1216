//! Tables that are written as Markdown or CSV.

use std::ops::Range;

use tabular::csv::likeliest_delimiter;
use tabular::{Cell, Table};

use super::{MAX_COLUMNS, MAX_TABLES};
use crate::evidence::figure::has_digit;

/// Stands in the prose where a table was taken out.
const PLACEHOLDER: &str = "(table below)";
const MAX_WORDS_IN_COLUMN_NAME: usize = 5;
/// Stands for an escaped bar while a Markdown row is split at its other bars.
const ESCAPED_BAR: &str = "\0";

/// Splits the text into its prose, and its Markdown and CSV tables.
pub fn split(text: &str) -> (String, Vec<Table>) {
    if let Some(table) = csv_table(text) {
        return (String::new(), vec![table]);
    }
    let mut prose = String::new();
    let mut tables = Vec::new();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_break = |line: &str| line.trim().is_empty() || line.starts_with("```");
    for block in lines.chunk_by(|a, b| is_break(a) == is_break(b)) {
        if tables.len() < MAX_TABLES
            && let Some((taken, table)) = table_in_block(block)
        {
            tables.push(table);
            prose.extend(block[..taken.start].iter().copied());
            prose.extend([PLACEHOLDER, "\n"]);
            prose.extend(block[taken.end..].iter().copied());
        } else {
            prose.extend(block.iter().copied());
        }
    }
    if tables.len() == 1 && prose.trim() == PLACEHOLDER {
        prose.clear();
    }
    (prose, tables)
}

/// The table in a paragraph, and which of its lines that takes. CSV must be all of it, except for titles.
fn table_in_block(lines: &[&str]) -> Option<(Range<usize>, Table)> {
    if let Some(found) = markdown_table(lines) {
        return Some(found);
    }
    let is_title = |line: &&&str| line.trim_end().ends_with(':') || line.starts_with('#');
    let start = lines.iter().take_while(is_title).count();
    let table = csv_table(&lines[start..].concat())?;
    Some((start..lines.len(), table))
}

fn markdown_table(lines: &[&str]) -> Option<(Range<usize>, Table)> {
    let header = lines
        .windows(2)
        .position(|pair| pair[0].contains('|') && is_rule(pair[1]))?;
    let columns = markdown_cells(lines[header]);
    if columns.len() > MAX_COLUMNS {
        return None;
    }
    let first_row = header + 2;
    let mut rows = Vec::new();
    for line in lines[first_row..]
        .iter()
        .take_while(|line| line.contains('|'))
    {
        let row = markdown_cells(line);
        // To stop at a ragged row would leave a table that passes for whole.
        if row.len() != columns.len() {
            return None;
        }
        rows.push(row);
    }
    Some((header..first_row + rows.len(), table(columns, rows)))
}

/// Whether this is the line of dashes under a table's header.
fn is_rule(line: &str) -> bool {
    line.contains('-')
        && line.contains(['|', '+'])
        && line.trim().bytes().all(|byte| b"|-:+ ".contains(&byte))
}

fn markdown_cells(line: &str) -> Vec<String> {
    let line = line.trim().replace("\\|", ESCAPED_BAR);
    let line = line.strip_prefix('|').unwrap_or(&line);
    let line = line.strip_suffix('|').unwrap_or(line);
    line.split('|')
        .map(|cell| cell.trim().replace(ESCAPED_BAR, "|"))
        .collect()
}

/// Prose has commas too. So the text is CSV only if its first line reads like a header, and all have its width.
fn csv_table(text: &str) -> Option<Table> {
    let text = text.trim_matches(['\n', '\r']);
    let (first_line, _) = text.split_once('\n')?;
    // A table with bars is Markdown, and is read as that.
    let splits_header = |delimiter| delimiter != b'|' && first_line.as_bytes().contains(&delimiter);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(likeliest_delimiter(text, splits_header)?)
        .from_reader(text.as_bytes());

    let columns = trimmed_fields(reader.headers().ok()?);
    let reads_like_prose = first_line.contains(", ") && has_digit(first_line);
    if columns.len() > MAX_COLUMNS
        || reads_like_prose
        || !columns.iter().all(|name| may_be_column_name(name))
    {
        return None;
    }
    let mut rows = Vec::new();
    for record in reader.records() {
        rows.push(trimmed_fields(&record.ok()?));
    }
    Some(table(columns, rows))
}

/// A column's name is short, and is no sentence, labelled value or item of a list.
fn may_be_column_name(name: &str) -> bool {
    name.split(' ').count() <= MAX_WORDS_IN_COLUMN_NAME
        && !name.contains(": ")
        && !name.ends_with('.')
        && !name.starts_with("- ")
}

fn trimmed_fields(record: &csv::StringRecord) -> Vec<String> {
    record.iter().map(|field| field.trim().to_owned()).collect()
}

fn table(columns: Vec<String>, rows: Vec<Vec<String>>) -> Table {
    Table {
        columns,
        rows: rows
            .into_iter()
            .map(|row| row.into_iter().map(cell).collect::<Vec<_>>())
            .collect(),
        truncated: false,
    }
}

fn cell(text: String) -> Cell {
    if text.is_empty() {
        Cell::Null
    } else {
        Cell::Text(text)
    }
}
