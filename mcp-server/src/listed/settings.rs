//! Gathers what `data.toml` says of the tables that one tool reads.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::config::{DataConfig, TableConfig, ToolConfig};
use crate::source::lexer;
use crate::source::schema::TableSchema;

/// What `data.toml` says of the tables that a tool reads.
#[derive(Clone, Default)]
pub(crate) struct TableSettings {
    pub source_name: String,
    pub tables: BTreeMap<String, TableConfig>,
    /// The keys of `tables` that no tool lists. Each must be in the database, or it is a misspelling.
    pub unlisted_keys: Vec<String>,
    pub dbt: Option<PathBuf>,
}

impl TableSettings {
    pub fn for_tool(config: &DataConfig, tool: &ToolConfig, folder: &Path) -> Result<Self> {
        let mut settings = Self::default();
        for name in tool.snapshots.iter().flatten() {
            let snapshot = &config.snapshots[name];
            let table = TableConfig {
                note: snapshot.note.clone(),
                filter: None,
                columns: snapshot.columns.clone(),
            };
            settings.tables.insert(name.clone(), table);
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
        let listed: HashSet<&String> = config
            .tools
            .values()
            .flat_map(|tool| tool.columns.keys())
            .collect();
        for (key, table) in &source.tables {
            let parameters = lexer::parameters(table.filter.as_deref().unwrap_or_default());
            ensure!(
                parameters.is_empty(),
                "sources.{name}.tables.{key}: `where` takes no parameters"
            );
            if !listed.contains(key) {
                self.unlisted_keys.push(key.clone());
            }
            // An audience's own note must not cost it the shared `where` or units.
            let merged = self.tables.entry(key.clone()).or_default();
            merged.note = format!("{} {}", merged.note, table.note);
            merged.filter = match (merged.filter.take(), table.filter.clone()) {
                (Some(shared), Some(own)) => Some(format!("({shared}\n) AND ({own}\n)")),
                (shared, own) => shared.or(own),
            };
            for (column, own) in &table.columns {
                let merged = merged.columns.entry(column.clone()).or_default();
                merged.note = format!("{} {}", merged.note, own.note);
                merged.minor_units = own.minor_units.or(merged.minor_units);
            }
        }
        Ok(())
    }

    pub fn of(&self, table: &TableSchema) -> Option<&TableConfig> {
        let loose = || {
            self.tables
                .iter()
                .find(|(name, _)| table.is_called(name))
                .map(|(_, config)| config)
        };
        self.tables.get(&table.name).or_else(loose)
    }
}
