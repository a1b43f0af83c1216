//! Gathers what `data.toml` says of the tables that one tool reads.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::config::{DataConfig, TableConfig, ToolConfig};
use crate::source::lexer;
use crate::source::schema::{Schema, TableSchema};
use crate::zone::{self, LOCAL};

/// Where times without a zone are taken to be from, unless `stored_in` says otherwise.
const DEFAULT_STORED_IN: &str = "UTC";

/// What `data.toml` says of the tables that a tool reads.
#[derive(Clone, Default)]
pub(crate) struct TableSettings {
    pub source_name: String,
    /// The shared entries, and then the source's own. Several may be for one table, under any spelling of its name.
    tables: Vec<(String, TableConfig)>,
    /// The entries that no tool lists. Each must be in the database, or it is stale or misspelt.
    pub unlisted: Vec<(String, TableConfig)>,
    pub dbt: Option<PathBuf>,
    stored_in: Option<String>,
    /// The zone that queries run in.
    zone_name: String,
}

impl TableSettings {
    pub fn for_tool(
        config: &DataConfig,
        tool: &ToolConfig,
        folder: &Path,
        zone_name: &str,
    ) -> Result<Self> {
        let mut settings = Self {
            zone_name: zone_name.to_owned(),
            ..Self::default()
        };
        for name in tool.snapshots.iter().flatten() {
            let snapshot = &config.snapshots[name];
            let table = TableConfig {
                note: snapshot.note.clone(),
                filter: None,
                columns: snapshot.columns.clone(),
            };
            settings.tables.push((name.clone(), table));
        }
        if let Some(name) = &tool.source {
            settings.source_name.clone_from(name);
            if let Some(other) = &config.sources[name].tables_from {
                let shared = config.sources.get(other);
                let shared = shared
                    .with_context(|| format!("`tables_from`: there is no source `{other}`"))?;
                ensure!(
                    shared.tables_from.is_none(),
                    "`tables_from`: `{other}` has its own, so name that source here"
                );
                settings.add_source(config, other, folder)?;
            }
            settings.add_source(config, name, folder)?;
        }
        Ok(settings)
    }

    fn add_source(&mut self, config: &DataConfig, name: &str, folder: &Path) -> Result<()> {
        let source = &config.sources[name];
        if let Some(path) = &source.dbt {
            self.dbt = Some(folder.join(path));
        }
        if let Some(zone) = &source.stored_in {
            check_zone(zone).with_context(|| format!("sources.{name}.stored_in"))?;
            self.stored_in = Some(zone.clone());
        }
        let listed: HashSet<&String> = config
            .tools
            .values()
            .flat_map(|tool| tool.columns.keys())
            .collect();
        for (key, table) in &source.tables {
            let place = format!("sources.{name}.tables.{key}");
            let parameters = lexer::parameters(table.filter.as_deref().unwrap_or_default());
            ensure!(
                parameters.is_empty(),
                "{place}: `where` takes no parameters"
            );
            for (column, config) in &table.columns {
                if let Some(zone) = &config.stored_in {
                    check_zone(zone)
                        .with_context(|| format!("{place}.columns.{column}.stored_in"))?;
                }
            }
            if !listed.contains(key) {
                self.unlisted.push((key.clone(), table.clone()));
            }
            self.tables.push((key.clone(), table.clone()));
        }
        Ok(())
    }

    /// All that is said of this table of `schema`, with each column that it has under its stored name.
    pub fn of(&self, table: &TableSchema, schema: &Schema) -> TableConfig {
        let mut merged = TableConfig::default();
        for (key, config) in &self.tables {
            // PostgreSQL can have another table whose name differs only in case.
            if table.is_called(key) && schema.table(key).is_none_or(|it| it.name == table.name) {
                merge(&mut merged, config, table);
            }
        }
        let usual_zone = self.stored_in.as_deref().unwrap_or(DEFAULT_STORED_IN);
        for column in table.columns.iter().filter(|column| column.lacks_zone) {
            let config = merged.columns.entry(column.name.clone()).or_default();
            let zone = config.stored_in.get_or_insert_with(|| usual_zone.into());
            // A column that is left as it is keeps the use of its indexes.
            if zone.eq_ignore_ascii_case(&self.zone_name) {
                *zone = LOCAL.into();
            }
        }
        merged
    }
}

/// An audience's own note must not cost it the shared `where` or units.
fn merge(merged: &mut TableConfig, more: &TableConfig, table: &TableSchema) {
    merged.note = format!("{} {}", merged.note, more.note);
    if let Some(own) = &more.filter
        && !own.trim().is_empty()
    {
        merged.filter = Some(match &merged.filter {
            Some(earlier) => format!("({earlier}\n) AND ({own}\n)"),
            None => own.clone(),
        });
    }
    for (name, own) in &more.columns {
        let name = table.column(name).map_or(name, |column| &column.name);
        let column = merged.columns.entry(name.clone()).or_default();
        column.note = format!("{} {}", column.note, own.note);
        column.minor_units = own.minor_units.or(column.minor_units);
        column.stored_in = own.stored_in.clone().or(column.stored_in.take());
    }
}

fn check_zone(name: &str) -> Result<()> {
    if name != LOCAL {
        zone::zone_name(Some(name))?;
    }
    Ok(())
}
