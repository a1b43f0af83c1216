//! Supports a figure such as "3 are closed" by counting the rows that have the value named beside it.

use tabular::{CellRef, Table};

use crate::evidence::QueryableTable;

/// A model can count rows by eye only in a small table.
pub const MAX_COUNTED_ROWS: usize = 100;
/// Any row that the answer names would count as one, so a count of one proves nothing.
const MIN_COUNT: usize = 2;
/// A shorter value would match by chance, and a longer one is no category.
const VALUE_BYTES: std::ops::Range<usize> = 2..40;

// These bound the time that one figure can take.
const MAX_CONTEXT_BYTES: usize = 400;
const MAX_TABLES: usize = 8;
const MAX_COLUMNS: usize = 30;

/// The latest table in which exactly `count` rows have a value that `context` names.
pub fn table_with_count<'a>(
    tables: &'a [QueryableTable],
    count: usize,
    context: &str,
) -> Option<&'a QueryableTable> {
    let context = spaced_words(&context[..context.floor_char_boundary(MAX_CONTEXT_BYTES)]);
    tables
        .iter()
        .rev()
        .take(MAX_TABLES)
        .find(|queryable| has_count(&queryable.table, count, &context))
}

fn has_count(table: &Table, count: usize, context: &str) -> bool {
    let rows = table.rows.len();
    if rows > MAX_COUNTED_ROWS || !(MIN_COUNT..=rows).contains(&count) {
        return false;
    }
    for (column, name) in table.columns.iter().enumerate().take(MAX_COLUMNS) {
        let named_rows = table
            .column(column)
            .filter(|cell| is_named(*cell, name, context));
        if named_rows.count() == count {
            return true;
        }
    }
    false
}

/// Text is named by itself. A true flag is named by its column, as "closed" names `is_closed`.
fn is_named(cell: CellRef, column: &str, context: &str) -> bool {
    match cell {
        CellRef::Text(value) => {
            VALUE_BYTES.contains(&value.len()) && context.contains(&spaced_words(value))
        }
        CellRef::Bool(true) => context.contains(&spaced_words(column.trim_start_matches("is_"))),
        _ => false,
    }
}

/// The words in lower case with a space around each, so that `contains` matches only whole words.
fn spaced_words(text: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    format!(" {} ", words.join(" ").to_lowercase())
}
