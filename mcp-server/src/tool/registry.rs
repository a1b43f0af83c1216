//! The sources and snapshots that tools can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tabular::quote;

use crate::config::{self, DataConfig};
use crate::environment::Environment;
use crate::live::StartupLoads;
use crate::snapshot::Snapshot;
use crate::source::sqlite::Origin;
use crate::source::{Database, Source, lexer};

/// SQLite's limit on attached databases.
const MAX_SNAPSHOTS_PER_TOOL: usize = 10;

pub(crate) struct SourceRegistry {
    sources: BTreeMap<String, Arc<Source>>,
    snapshots: BTreeMap<String, Snapshot>,
}

impl SourceRegistry {
    pub fn open(
        config: &DataConfig,
        environment: &Environment,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        let (mut sources, mut snapshots) = (BTreeMap::new(), BTreeMap::new());
        for (name, source) in &config.sources {
            let source = Source::open(name, source, environment, loads)
                .with_context(|| format!("sources.{name}"))?;
            sources.insert(name.clone(), Arc::new(source));
        }
        for (name, snapshot) in &config.snapshots {
            let started = named(&sources, "source", &snapshot.source)
                .and_then(|source| Snapshot::start(name, snapshot, source, loads));
            snapshots.insert(
                name.clone(),
                started.with_context(|| format!("snapshots.{name}"))?,
            );
        }
        Ok(Self { sources, snapshots })
    }

    pub fn source_of(&self, tool: &config::ToolConfig) -> Result<Arc<Source>> {
        match (&tool.source, &tool.snapshots) {
            (Some(name), None) => named(&self.sources, "source", name).cloned(),
            (None, Some(names)) => {
                let most = MAX_SNAPSHOTS_PER_TOOL;
                ensure!(
                    (1..=most).contains(&names.len()),
                    "`snapshots` must name from 1 to {most}"
                );
                let stored =
                    |name: &String| Ok(named(&self.snapshots, "snapshot", name)?.stored.clone());
                let parts = names.iter().map(stored).collect::<Result<_>>()?;
                Ok(Arc::new(Source::Database(Database::sqlite(
                    Origin::Stored(parts),
                ))))
            }
            _ => bail!("give either `source` or `snapshots`"),
        }
    }

    /// The database that all these snapshots come from, and `sql` with WITH clauses that stand in for them there.
    pub fn stand_in(&self, names: &[String], sql: &str) -> Option<(Database, String)> {
        let source = &self.snapshots.get(names.first()?)?.source;
        // Named only in an inner clause, so that none hides a table of its name from the snapshots' own SQL.
        let (mut outer, mut inner) = (Vec::new(), Vec::new());
        for (number, name) in names.iter().enumerate() {
            let snapshot = self
                .snapshots
                .get(name)
                .filter(|snapshot| snapshot.source == *source)?;
            outer.push(format!(
                "\"snapshot {number}\" AS ({})",
                lexer::without_ending(snapshot.sql.as_ref()?)
            ));
            // In lower case, since PostgreSQL folds the name in a query and SQLite does not mind.
            inner.push(format!(
                "{} AS (SELECT * FROM \"snapshot {number}\")",
                quote(&name.to_lowercase())
            ));
        }
        let within = |clauses: &[String], sql: &str| {
            format!("WITH {} SELECT * FROM ({sql}) answer", clauses.join(", "))
        };
        let sql = within(&outer, &within(&inner, lexer::without_ending(sql)));
        Some((self.sources.get(source)?.database().ok()?.clone(), sql))
    }
}

fn named<'a, T>(items: &'a BTreeMap<String, T>, what: &str, name: &str) -> Result<&'a T> {
    items
        .get(name)
        .with_context(|| format!("there is no {what} `{name}` among {:?}", items.keys()))
}
