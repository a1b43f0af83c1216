//! Writes what a model is told of the tables. Nothing here changes with the rows, since the lock pins it.

use super::table_set::TableSet;
use crate::source::lexer::Mentions;
use crate::source::listed_table::{ListedColumn, ListedTable};

const MAX_DESCRIPTION_BYTES: usize = 24 << 10;
/// A description goes with every call to the model, so bare names get only this much of it.
const MAX_NAME_LIST_BYTES: usize = 4 << 10;
const MAX_NOTE_CHARS: usize = 1_000;
const MAX_LABELS: usize = 50;
/// Stands in place of the type of a column that `minor_units` converts.
const MAJOR_UNITS: &str = "number in major units";

/// What a description says beside the tables.
pub(in crate::tool) struct DescriptionContext {
    pub describe_tool: String,
    pub zone_name: String,
    pub max_rows: usize,
    /// The length of the admin's own words, which come first.
    pub bytes_taken: usize,
}

/// The part of a `sql` tool's description that the server writes.
pub(super) struct SqlDescription {
    pub text: String,
    /// Whether it has every table, with its columns and notes.
    pub is_whole: bool,
}

impl SqlDescription {
    pub fn new(set: &TableSet, context: &DescriptionContext) -> Self {
        let dialect = set.database.dialect();
        let mut text = format!(
            "Runs one {dialect} SELECT. It returns at most {} rows, so aggregate in SQL. {}",
            context.max_rows,
            dialect.advice(&context.zone_name)
        );
        let mut columns = set.tables.iter().flat_map(|table| &table.columns);
        if columns.any(|column| column.minor_units.is_some()) {
            text += &format!(
                " A {MAJOR_UNITS}, such as dollars, is already converted: do not divide it."
            );
        }
        let describe = &context.describe_tool;
        let room = MAX_DESCRIPTION_BYTES.saturating_sub(context.bytes_taken);

        let mut whole = format!(
            "{text} Only if you need a column's values, date range or JSON keys, call {describe}.\nTables:"
        );
        for (at, table) in set.tables.iter().enumerate() {
            whole += &format!("\n{}({})", table.stored.sql_name, columns_line(set, at));
            for line in note_lines(table) {
                whole += &format!("\n  {line}");
            }
        }
        if whole.len() <= room {
            return Self {
                text: whole,
                is_whole: true,
            };
        }
        text += &format!(
            " There are too many tables to show here. First call {describe} with the question, or with tables' names. If you \
             lack that tool, run `DESCRIBE the question` or `DESCRIBE table, table` here."
        );
        let names = name_list(set);
        if text.len() + names.len() <= room {
            text += &names;
        }
        Self {
            text,
            is_whole: false,
        }
    }
}

/// The tables' names if they are few enough, or else their schemas' names.
fn name_list(set: &TableSet) -> String {
    let names: Vec<&str> = set
        .tables
        .iter()
        .map(|table| table.stored.sql_name.as_str())
        .collect();
    let mut schemas: Vec<&str> = set
        .tables
        .iter()
        .map(|table| table.stored.namespace.as_str())
        .collect();
    schemas.sort_unstable();
    schemas.dedup();
    let tables = format!("\nTables: {}", names.join(", "));
    let schemas = if schemas.len() > 1 {
        format!("\nSchemas: {}", schemas.join(", "))
    } else {
        String::new()
    };
    [tables, schemas]
        .into_iter()
        .find(|list| list.len() <= MAX_NAME_LIST_BYTES)
        .unwrap_or_default()
}

/// The columns of the table at this position, with their types and keys.
pub(super) fn columns_line(set: &TableSet, at: usize) -> String {
    let table = &set.tables[at];
    // Part of a key would pass for the whole.
    let has_whole_key = !table.unlisted_columns().any(|column| column.is_key);
    let key: Vec<&str> = table
        .columns
        .iter()
        .filter(|column| has_whole_key && column.stored.is_key)
        .map(|column| column.sql_name.as_str())
        .collect();
    let mut items = Vec::new();
    for column in &table.columns {
        let mut item = format!("{} {}", column.sql_name, type_of(column))
            .trim_end()
            .to_owned();
        if key == [&column.sql_name] {
            item += " PK";
        }
        for join in set.joins[at]
            .iter()
            .filter(|join| join.columns == [column.sql_name.as_str()])
        {
            item += &format!(
                " -> {}.{}",
                set.tables[join.target].stored.sql_name, join.target_columns[0]
            );
        }
        items.push(item);
    }
    if key.len() > 1 {
        items.push(format!("PK ({})", key.join(", ")));
    }
    for join in set.joins[at].iter().filter(|join| join.columns.len() > 1) {
        let target = &set.tables[join.target].stored.sql_name;
        items.push(format!(
            "({}) -> {target}({})",
            join.columns.join(", "),
            join.target_columns.join(", ")
        ));
    }
    items.join(", ")
}

/// The table's note, what is applied to it, and its columns' notes.
pub(super) fn note_lines(table: &ListedTable) -> Vec<String> {
    let mut lines = Vec::new();
    if !table.note.is_empty() {
        lines.push(shortened(&table.note));
    }
    if let Some(filter) = &table.filter {
        let mentions = Mentions::new(filter);
        // A subquery may name what another table does not list.
        if mentions.has("select")
            || table
                .unlisted_columns()
                .any(|column| mentions.has(&column.name))
        {
            lines.push(
                "Already filtered: the rows that the team does not count are left out.".to_owned(),
            );
        } else {
            let words: Vec<&str> = filter.split_whitespace().collect();
            lines.push(format!("Already filtered: {}", shortened(&words.join(" "))));
        }
    }
    if table.stored.has_row_security {
        lines.push("Row-level security may hide some rows.".to_owned());
    }
    for column in table
        .columns
        .iter()
        .filter(|column| !column.note.is_empty())
    {
        lines.push(format!("{}: {}", column.sql_name, shortened(&column.note)));
    }
    lines
}

pub(super) fn type_of(column: &ListedColumn) -> String {
    if column.minor_units.is_some() {
        return MAJOR_UNITS.to_owned();
    }
    if column.stored_in.is_some() {
        return "timestamptz".to_owned();
    }
    if column.labels.is_empty() {
        return column.stored.sql_type.clone();
    }
    let mut labels: Vec<String> = column
        .labels
        .iter()
        .take(MAX_LABELS)
        .map(|label| literal(label))
        .collect();
    if column.labels.len() > MAX_LABELS {
        labels.push("…".into());
    }
    let is_enum = !column.stored.labels.is_empty();
    let kind = if is_enum {
        "enum"
    } else {
        &format!("{} in ", column.stored.sql_type)
    };
    format!("{}({})", kind.trim_start(), labels.join(","))
}

/// `text` as a string in SQL.
pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn shortened(note: &str) -> String {
    match note.char_indices().nth(MAX_NOTE_CHARS) {
        Some((end, _)) => format!("{}…", &note[..end]),
        None => note.to_owned(),
    }
}
