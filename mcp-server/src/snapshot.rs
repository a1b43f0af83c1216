//! Snapshots: the whole result of a query or of an API's list, kept as a table in memory.

use anyhow::{Context, Result, bail};

use crate::age::Aged;
use crate::bulk::BulkRead;
use crate::config::SnapshotConfig;
use crate::found::FoundRows;
use crate::live::{Live, Loader, StartupLoads};
use crate::source::Source;
use crate::source::memory::MemoryDatabase;

/// One `[snapshots.NAME]`, loaded or loading.
pub(crate) struct Snapshot {
    pub database: Live<MemoryDatabase>,
    pub source_name: String,
    /// The query that fills it. None if an API does.
    pub sql: Option<String>,
}

struct SnapshotLoader {
    table_name: String,
    rows: BulkRead,
    fingerprint: Option<BulkRead>,
    indexes: Vec<Vec<String>>,
}

impl Snapshot {
    pub fn start(
        name: &str,
        config: &SnapshotConfig,
        source: &Source,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        let rows = BulkRead::new(source, config.sql.as_deref(), config.get.as_ref())?;
        let fingerprint = match (&config.fingerprint, source) {
            (None, _) => None,
            (Some(_), Source::Api(_)) => bail!("`fingerprint` is SQL, so it needs a database"),
            (Some(sql), _) => Some(BulkRead::new(source, Some(sql), None)?),
        };
        let refresh = rows.refresh_interval(config.refresh);
        let loader = SnapshotLoader {
            table_name: name.into(),
            rows,
            fingerprint,
            indexes: config.indexes.clone(),
        };
        Ok(Self {
            database: loads.start(format!("snapshots.{name}"), loader, refresh),
            source_name: config.source.clone(),
            sql: config.sql.clone(),
        })
    }
}

impl Loader for SnapshotLoader {
    type Value = MemoryDatabase;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        let Some(query) = &self.fingerprint else {
            return self.rows.fingerprint().await;
        };
        let FoundRows { table, age, .. } = query.fetch().await.context("`fingerprint`")?;
        let value = serde_json::to_string(&table.rows)?;
        Ok(Some(Aged { value, age }))
    }

    async fn load(&self) -> Result<Aged<MemoryDatabase>> {
        let found = self.rows.fetch().await?;
        let name = self.table_name.clone();
        let indexes = self.indexes.clone();
        tokio::task::spawn_blocking(move || {
            let mut database = MemoryDatabase::new()?;
            database.add_table(&name, &found, &indexes)?;
            Ok(Aged {
                value: database,
                age: found.age,
            })
        })
        .await?
    }
}
