//! Writes the text of `data.toml`.

use toml::{Table, Value};

use super::plan::PlannedTable;
use super::searches::PlannedSearch;
use crate::config::TableConfig;

pub(super) const SOURCE: &str = "main";

pub(super) fn write(
    url: &str,
    zone_name: &str,
    tables: &[(&PlannedTable, TableConfig)],
    searches: &[PlannedSearch],
) -> String {
    let mut text = format!(
        "# Everyone who may use these tools can read every column below. Delete what they should not see.\n\n\
         # The zone whose days the queries count. Keep it equal to the one in onlooker.toml.\n\
         timezone = {}\n\n[sources.{SOURCE}]\nurl = {}\n",
        Value::from(zone_name),
        Value::from(url)
    );
    for (table, rules) in tables {
        text += &table_section(&table.stored.name, rules);
    }
    text += &format!(
        "\n[tools.select_rows]\nkind = \"sql\"\nsource = \"{SOURCE}\"\n\
         description = \"Answers questions from the team's database.\"\n\n[tools.select_rows.columns]\n"
    );
    // Columns are named one by one, so that one added later is not exposed unseen.
    for (table, _) in tables {
        let names: Vec<&str> = table
            .offered()
            .map(|column| column.stored.name.as_str())
            .collect();
        text += &format!("{} = {}\n", key(&table.stored.name), Value::from(names));
    }
    for search in searches {
        text += &format!(
            "\n[tools.{}]\nkind = \"search\"\nsource = \"{SOURCE}\"\ndescription = {}\nsql = {}\nmatch = {}\n",
            search.tool,
            Value::from(format!("Finds a row of {} by a rough name.", search.table)),
            Value::from(search.sql.as_str()),
            Value::from(search.matched.clone()),
        );
    }
    text
}

fn table_section(name: &str, config: &TableConfig) -> String {
    let mut lines = String::new();
    if !config.note.is_empty() {
        lines += &format!("note = {}\n", Value::from(config.note.as_str()));
    }
    if let Some(filter) = &config.filter {
        lines += &format!("where = {}\n", Value::from(filter.as_str()));
    }
    for (column, settings) in &config.columns {
        let setting = match (settings.minor_units, &settings.stored_in) {
            (Some(places), _) => format!("minor_units = {places}"),
            (None, Some(zone)) => format!("stored_in = {}", Value::from(zone.as_str())),
            (None, None) => format!("note = {}", Value::from(settings.note.as_str())),
        };
        lines += &format!("columns.{} = {{ {setting} }}\n", key(column));
    }
    if lines.is_empty() {
        lines
    } else {
        format!("\n[sources.{SOURCE}.tables.{}]\n{lines}", key(name))
    }
}

/// `name` as a key, quoted if it must be. The library writes keys only as part of a table.
fn key(name: &str) -> String {
    let line = Table::from_iter([(name.to_owned(), Value::from(0))]).to_string();
    line.trim_end().trim_end_matches(" = 0").to_owned()
}
