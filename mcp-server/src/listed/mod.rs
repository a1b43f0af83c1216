//! Works out the tables of a `sql` tool, from its `columns`, its source's `tables`, dbt and the database.

pub(crate) mod dbt;
mod settings;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use self::dbt::DbtTable;
pub(crate) use self::settings::TableSettings;
use crate::config::{ColumnConfig, TableConfig};
use crate::source::dialect::SqlDialect;
use crate::source::listed_table::{ListedColumn, ListedTable};
use crate::source::schema::{ColumnSchema, TableSchema};

/// Ends the name of a converted column whose name without its unit is taken.
const WHOLE_UNITS_SUFFIX: &str = "_whole";

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+").expect("a valid pattern"));
static MINOR_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:cents|pence|pennies|minor units?|micros)\b").expect("a valid pattern")
});

/// The table as a model sees it. An error names only what the configuration does.
pub(crate) fn resolve(
    stored: &TableSchema,
    column_names: &[String],
    config: &TableConfig,
    dbt: &DbtTable,
    dialect: SqlDialect,
) -> Result<ListedTable> {
    let find = |name: &str| {
        stored
            .column(name)
            .with_context(|| format!("it has no column `{name}`"))
    };
    let has_star = column_names.iter().any(|name| name == "*");
    let mut chosen: Vec<&ColumnSchema> = Vec::new();
    if has_star {
        chosen.extend(&stored.columns);
    }
    for name in column_names.iter().filter(|name| *name != "*") {
        let column = find(name)?;
        if chosen.iter().all(|other| other.name != column.name) {
            chosen.push(column);
        }
    }
    let mut settings = BTreeMap::new();
    for (name, column_config) in &config.columns {
        settings.insert(&find(name)?.name, column_config);
    }

    let is_unlisted = |word: &str| {
        stored
            .column(word)
            .is_some_and(|column| chosen.iter().all(|other| other.name != column.name))
    };
    let no_settings = ColumnConfig::default();
    let mut columns: Vec<ListedColumn> = Vec::new();
    for &column in &chosen {
        let config = settings.get(&column.name).copied().unwrap_or(&no_settings);
        let from_dbt = dbt.column(&column.name);
        let mut listed = ListedColumn {
            stored: column.clone(),
            name: column.name.clone(),
            sql_name: column.sql_name.clone(),
            minor_units: config.minor_units,
            note: joined_note(
                &config.note,
                [&column.comment, &from_dbt.description],
                is_unlisted,
            ),
            labels: column.labels.clone(),
        };
        if listed.labels.is_empty() && config.minor_units.is_none() {
            listed.labels = from_dbt.accepted_values;
        }
        if config.minor_units.is_some() {
            let names = chosen
                .iter()
                .map(|other| &other.name)
                .chain(columns.iter().map(|other| &other.name));
            listed.name = converted_name(&column.name, &names.collect::<Vec<_>>());
            listed.sql_name = dialect.sql_name(&listed.name);
            // A note that still said cents would have the model divide again.
            listed.note = MINOR_UNIT
                .replace_all(&listed.note, "whole units")
                .into_owned();
        }
        columns.push(listed);
    }

    let mut foreign_keys = stored.foreign_keys.clone();
    foreign_keys.extend_from_slice(&dbt.foreign_keys);
    Ok(ListedTable {
        stored: stored.clone(),
        columns,
        has_star,
        filter: config
            .filter
            .clone()
            .filter(|filter| !filter.trim().is_empty()),
        note: joined_note(
            &config.note,
            [&stored.comment, &dbt.description],
            is_unlisted,
        ),
        foreign_keys,
    })
}

/// What a column is called once it is in whole units, among columns with these `names`.
pub(crate) fn converted_name(name: &str, names: &[&String]) -> String {
    let shorter = text::without_minor_unit(name);
    if shorter != name
        && names
            .iter()
            .any(|other| other.eq_ignore_ascii_case(&shorter))
    {
        return shorter + WHOLE_UNITS_SUFFIX;
    }
    shorter
}

/// The admin's note and then the comments, on one line. The comments were not written for this audience, so the names
/// of unlisted columns are taken out of them.
fn joined_note(note: &str, comments: [&str; 2], is_unlisted: impl Fn(&str) -> bool) -> String {
    let mut parts = vec![note.to_owned()];
    for comment in comments {
        let hide = |word: &Captures| {
            if is_unlisted(&word[0]) {
                "…".to_owned()
            } else {
                word[0].to_owned()
            }
        };
        let comment = WORD.replace_all(comment, hide).into_owned();
        // dbt can copy its descriptions into the database.
        if !parts.contains(&comment) {
            parts.push(comment);
        }
    }
    let words: Vec<&str> = parts
        .iter()
        .flat_map(|part| part.split_whitespace())
        .collect();
    words.join(" ")
}
