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
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0)
            .min(MAX_PADDING)
    };
    let widths: Vec<_> = (0..table.columns.len()).map(width).collect();
    let numeric = numeric_columns(&rows);
    rows.insert(1, widths.iter().map(|width| "─".repeat(*width)).collect());
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .zip(&numeric)
            .map(|((cell, width), is_numeric)| {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if *is_numeric {
                    padding + cell
                } else {
                    format!("{cell}{padding}")
                }
            });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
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
    let record = |row: &Vec<String>| {
        rows[0]
            .iter()
            .zip(row)
            .map(|(name, cell)| format!("{name}: {cell}\n"))
            .collect::<String>()
    };
    rows[1..].iter().map(record).collect::<Vec<_>>().join("\n")
}

/// The header and then each row, all of one length, with each cell on one line.
pub fn texts(table: &Table) -> Vec<Vec<String>> {
    let header = table.columns.iter().map(|name| one_line(name)).collect();
    let row = |row: &Vec<tabular::Cell>| {
        let cell = |column| {
            row.get(column)
                .map_or_else(String::new, |cell: &tabular::Cell| {
                    one_line(&cell.to_string())
                })
        };
        (0..table.columns.len()).map(cell).collect()
    };
    std::iter::once(header)
        .chain(table.rows.iter().map(row))
        .collect()
}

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
