//! The tables that results become, and their names in the model's SQL.

use tabular::Table;

use super::fields;
use super::results::parse::ParsedResult;
use super::results::render::count_rows;

const MAX_COLUMN_LIST_CHARS: usize = 400;

/// A table of a result, under the name that the model's SQL knows it by.
pub struct QueryableTable {
    pub name: String,
    pub table: Table,
    /// The index of its result among the evidence's items.
    pub result: usize,
    /// The start of the text around it in its result, such as a title.
    pub surroundings: String,
    /// The tools whose partial results it is made from.
    pub partial_tools: Vec<String>,
}

impl QueryableTable {
    pub fn describe(&self) -> String {
        let columns: String = self
            .table
            .columns
            .join(", ")
            .chars()
            .filter(|character| !character.is_control())
            .take(MAX_COLUMN_LIST_CHARS)
            .collect();
        let rows = count_rows(self.table.rows.len());
        let mut description = format!("{} ({columns}): {rows}", self.name);
        if !self.partial_tools.is_empty() {
            description += ", partial";
        }
        description
    }
}

/// The SQL name of each table. All but the main one add their key or their number to its name, as in `r1_items`.
pub fn table_names(parsed: &ParsedResult, main_name: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (index, found) in parsed.tables.iter().enumerate() {
        if index == 0 {
            names.push(main_name.to_owned());
            continue;
        }
        let key = fields::name_words(&found.path).pop();
        let suffix = key.unwrap_or_else(|| (index + 1).to_string());
        names.push(format!("{main_name}_{suffix}"));
    }
    tabular::unique_names(&names)
}
