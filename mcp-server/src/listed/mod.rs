//! Works out the tables of a `sql` tool, from its `columns`, its source's `tables`, dbt and the database.

pub(crate) mod dbt;
mod notes;
mod settings;

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use self::dbt::DbtTable;
pub(crate) use self::notes::without_dotted_names;
pub(crate) use self::settings::TableSettings;
use crate::config::{ColumnConfig, TableConfig};
use crate::source::dialect::SqlDialect;
use crate::source::listed_table::{ListedColumn, ListedTable};
use crate::source::schema::{ColumnSchema, TableSchema};
use crate::zone::LOCAL;

/// Ends the name of a converted column whose name without its unit is taken.
const WHOLE_UNITS_SUFFIX: &str = "_whole";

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
            stored_in: None,
            note: String::new(),
            labels: column.labels.clone(),
        };
        if column.lacks_zone && config.stored_in.as_deref() != Some(LOCAL) {
            listed.stored_in.clone_from(&config.stored_in);
        }
        let comments = [column.comment.as_str(), &from_dbt.description];
        let mut said = notes::gather(&config.note, comments, is_unlisted);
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
            said = said
                .iter()
                .map(|note| notes::after_conversion(note))
                .collect();
        }
        listed.note = notes::on_one_line(&said.join(" "));
        columns.push(listed);
    }

    let said = notes::gather(
        &config.note,
        [&stored.comment, &dbt.description],
        is_unlisted,
    );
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
        note: notes::on_one_line(&said.join(" ")),
        foreign_keys,
    })
}

/// What a column is called once it is in major units, among columns with these `names`.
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
