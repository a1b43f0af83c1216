//! The sources and snapshots that tools can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tabular::quote;

use super::sql::TableSource;
use crate::config::{DataConfig, ToolConfig};
use crate::environment::Environment;
use crate::listed::TableSettings;
use crate::live::StartupLoads;
use crate::snapshot::Snapshot;
use crate::source::database::SqlDatabase;
use crate::source::{Source, lexer};
use crate::zone::NamedZone;

/// SQLite's limit on attached databases.
const MAX_SNAPSHOTS_PER_TOOL: usize = 10;

/// Every source and snapshot of the configuration, by name.
pub(crate) struct SourceRegistry<'a> {
    config: &'a DataConfig,
    environment: &'a Environment,
    pub zone: NamedZone,
    sources: BTreeMap<String, Source>,
    snapshots: BTreeMap<String, Snapshot>,
}

/// A query over snapshots, as it can be put to their source while they load.
pub(super) struct FallbackQuery {
    pub database: Arc<dyn SqlDatabase>,
    pub sql: String,
}

impl<'a> SourceRegistry<'a> {
    pub fn open(
        config: &'a DataConfig,
        environment: &'a Environment,
        zone: NamedZone,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        let mut sources = BTreeMap::new();
        for (name, source) in &config.sources {
            let source = Source::open(name, source, environment, &zone, loads)
                .with_context(|| format!("sources.{name}"))?;
            sources.insert(name.clone(), source);
        }
        let mut snapshots = BTreeMap::new();
        for (name, snapshot) in &config.snapshots {
            let snapshot = find(&sources, "source", &snapshot.source)
                .and_then(|source| Snapshot::start(name, snapshot, source, loads))
                .with_context(|| format!("snapshots.{name}"))?;
            snapshots.insert(name.clone(), snapshot);
        }
        Ok(Self {
            config,
            environment,
            zone,
            sources,
            snapshots,
        })
    }

    /// What the tool reads. Its snapshots together count as one database.
    pub(super) fn source_of(&self, tool: &ToolConfig) -> Result<Source> {
        match (&tool.source, &tool.snapshots) {
            (Some(name), None) => find(&self.sources, "source", name).cloned(),
            (None, Some(names)) => {
                ensure!(
                    (1..=MAX_SNAPSHOTS_PER_TOOL).contains(&names.len()),
                    "`snapshots` must name from 1 to {MAX_SNAPSHOTS_PER_TOOL}"
                );
                let mut parts = Vec::new();
                for name in names {
                    parts.push(find(&self.snapshots, "snapshot", name)?.database.clone());
                }
                Ok(Source::in_memory(parts))
            }
            _ => bail!("give either `source` or `snapshots`"),
        }
    }

    /// Where a `sql` tool's tables come from.
    pub(super) fn table_source(&self, tool: &ToolConfig) -> Result<TableSource> {
        Ok(TableSource {
            database: self.source_of(tool)?.database()?,
            columns: self.config.columns_of(tool)?,
            settings: TableSettings::for_tool(
                self.config,
                tool,
                &self.environment.folder,
                &self.zone.name,
            )?,
            is_snapshots: tool.snapshots.is_some(),
        })
    }

    /// `sql` with WITH clauses in place of its snapshots. None unless they all come from one database.
    pub(super) fn fallback(&self, snapshot_names: &[String], sql: &str) -> Option<FallbackQuery> {
        let source_name = &self.snapshots.get(snapshot_names.first()?)?.source_name;
        // The outer clauses are numbered, and only the inner ones take the snapshots' names. Otherwise a
        // snapshot could hide a table of the same name from the snapshots' own SQL.
        let mut outer = Vec::new();
        let mut inner = Vec::new();
        for (number, name) in snapshot_names.iter().enumerate() {
            let snapshot = self.snapshots.get(name)?;
            if snapshot.source_name != *source_name {
                return None;
            }
            let snapshot_sql = lexer::without_ending(snapshot.sql.as_ref()?);
            outer.push(format!("\"snapshot {number}\" AS ({snapshot_sql})"));
            // PostgreSQL folds the name in a query to lower case, and SQLite does not mind.
            let name = quote(&name.to_lowercase());
            inner.push(format!("{name} AS (SELECT * FROM \"snapshot {number}\")"));
        }
        let sql = with_clauses(&inner, lexer::without_ending(sql));
        Some(FallbackQuery {
            database: self.sources.get(source_name)?.database().ok()?,
            sql: with_clauses(&outer, &sql),
        })
    }
}

fn with_clauses(clauses: &[String], sql: &str) -> String {
    format!("WITH {} SELECT * FROM ({sql}) answer", clauses.join(", "))
}

fn find<'a, T>(items: &'a BTreeMap<String, T>, what: &str, name: &str) -> Result<&'a T> {
    items
        .get(name)
        .with_context(|| format!("there is no {what} `{name}` among {:?}", items.keys()))
}
