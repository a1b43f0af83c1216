//! The sources and snapshots that tools can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tabular::quote;

use crate::live::Loading;
use crate::snapshot::Snapshot;
use crate::source::sqlite::Origin;
use crate::source::{Database, Source, lexer};
use crate::{Config, Surroundings, config};

/// SQLite's limit on attached databases.
const MAX_SNAPSHOTS_PER_TOOL: usize = 10;

pub(crate) struct Catalog {
    sources: BTreeMap<String, Arc<Source>>,
    snapshots: BTreeMap<String, Snapshot>,
}

impl Catalog {
    pub fn open(config: &Config, around: &Surroundings, loading: &mut Loading) -> Result<Self> {
        let (mut sources, mut snapshots) = (BTreeMap::new(), BTreeMap::new());
        for (name, source) in &config.sources {
            let source =
                Source::open(name, source, around, loading).with_context(|| format!("sources.{name}"))?;
            sources.insert(name.clone(), Arc::new(source));
        }
        for (name, snapshot) in &config.snapshots {
            let started = named(&sources, "source", &snapshot.source)
                .and_then(|source| Snapshot::start(name, snapshot, source, loading));
            snapshots.insert(name.clone(), started.with_context(|| format!("snapshots.{name}"))?);
        }
        Ok(Self { sources, snapshots })
    }

    pub fn source_of(&self, tool: &config::Tool) -> Result<Arc<Source>> {
        match (&tool.source, &tool.snapshots) {
            (Some(name), None) => named(&self.sources, "source", name).cloned(),
            (None, Some(names)) => {
                let most = MAX_SNAPSHOTS_PER_TOOL;
                ensure!((1..=most).contains(&names.len()), "`snapshots` must name from 1 to {most}");
                let stored = |name: &String| Ok(named(&self.snapshots, "snapshot", name)?.stored.clone());
                let parts = names.iter().map(stored).collect::<Result<_>>()?;
                Ok(Arc::new(Source::Database(Database::sqlite(Origin::Stored(parts)))))
            }
            _ => bail!("give either `source` or `snapshots`"),
        }
    }

    /// The database that all these snapshots come from, and a WITH clause that stands in for them there.
    pub fn stand_in(&self, names: &[String]) -> Option<(Database, String)> {
        let source = &self.snapshots.get(names.first()?)?.source;
        let definition = |name: &String| {
            let snapshot = self.snapshots.get(name).filter(|snapshot| snapshot.source == *source)?;
            // In lower case, since PostgreSQL folds the name in a query and SQLite does not mind.
            Some(format!(
                "{} AS ({})",
                quote(&name.to_lowercase()),
                lexer::without_ending(snapshot.sql.as_ref()?)
            ))
        };
        let definitions = names.iter().map(definition).collect::<Option<Vec<_>>>()?;
        Some((self.sources.get(source)?.database().ok()?.clone(), format!("WITH {}", definitions.join(", "))))
    }
}

fn named<'a, T>(items: &'a BTreeMap<String, T>, what: &str, name: &str) -> Result<&'a T> {
    items.get(name).with_context(|| format!("there is no {what} `{name}` among {:?}", items.keys()))
}
