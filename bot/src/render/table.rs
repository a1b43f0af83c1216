//! Tables in a fixed-width font.

use tabular::Table;
use unicode_width::UnicodeWidthStr;

use super::safe::one_line;

/// A longer cell sticks out, so that one of them does not widen every row.
const MAX_PADDING: usize = 80;
/// Chat wraps a wider code block, which scrambles its columns.
const CHAT_WIDTH: usize = 72;

/// The table in columns, numbers to the right.
pub fn aligned(table: &Table) -> String {
    let mut rows = texts(table);
    let widths: Vec<_> = (0..table.columns.len())
        .map(|column| column_width(&rows, column))
        .collect();
    let is_numeric = numeric_columns(&rows);
    let underline = widths.iter().map(|width| "─".repeat(*width)).collect();
    rows.insert(1, underline);
    let lines: Vec<_> = rows
        .iter()
        .map(|row| aligned_row(row, &widths, &is_numeric))
        .collect();
    lines.join("\n")
}

fn column_width(rows: &[Vec<String>], column: usize) -> usize {
    let widest = rows.iter().map(|row| row[column].width()).max();
    widest.unwrap_or(0).min(MAX_PADDING)
}

fn aligned_row(row: &[String], widths: &[usize], is_numeric: &[bool]) -> String {
    let mut cells = Vec::with_capacity(row.len());
    for (column, cell) in row.iter().enumerate() {
        let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
        if is_numeric[column] {
            cells.push(padding + cell);
        } else {
            cells.push(format!("{cell}{padding}"));
        }
    }
    cells.join("  ").trim_end().to_owned()
}

/// In columns if they fit a chat window, or else each row as a record.
pub fn narrow(table: &Table) -> String {
    let columns = aligned(table);
    let labels_are_long = table.columns.iter().any(|name| name.len() > MAX_PADDING);
    if table.rows.is_empty()
        || labels_are_long
        || columns.lines().all(|line| line.width() <= CHAT_WIDTH)
    {
        return columns;
    }
    let rows = texts(table);
    let mut records = Vec::new();
    for row in &rows[1..] {
        let fields = rows[0].iter().zip(row);
        let record: String = fields
            .map(|(name, cell)| format!("{name}: {cell}\n"))
            .collect();
        records.push(record);
    }
    records.join("\n")
}

/// The header and then each row, all of one length, with each cell on one line.
pub fn texts(table: &Table) -> Vec<Vec<String>> {
    let width = table.columns.len();
    let mut texts = Vec::with_capacity(table.rows.len() + 1);
    texts.push(table.columns.iter().map(|name| one_line(name)).collect());
    for row in table.rows.iter() {
        let mut cells = Vec::with_capacity(width);
        for cell in row.cells().take(width) {
            cells.push(one_line(&cell.to_string()));
        }
        cells.resize(width, String::new());
        texts.push(cells);
    }
    texts
}

/// For each column of [`texts`], whether it holds a figure and nothing else.
pub fn numeric_columns(texts: &[Vec<String>]) -> Vec<bool> {
    let is_figure = |cell: &str| {
        cell.chars()
            .all(|c| c.is_ascii_digit() || " .,+-%$€£".contains(c))
    };
    let is_numeric = |column: usize| {
        let mut cells = texts[1..].iter().map(|row| &row[column]);
        cells.clone().any(|cell| !cell.is_empty()) && cells.all(|cell| is_figure(cell))
    };
    (0..texts[0].len()).map(is_numeric).collect()
}
