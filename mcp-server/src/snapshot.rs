//! Whole listings, kept in memory: as a snapshot's table, or for a search index to be built from.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tabular::{Limits, QueryError};

use crate::age::{Age, Aged, ToolOutput};
use crate::config::{
    Interval, {self},
};
use crate::live::{Live, Loader, StartupLoads};
use crate::params::{Arguments, Params};
use crate::source::api::ApiRequest;
use crate::source::stored::{MemoryDatabase, WATCH_EVERY};
use crate::source::{Database, Source, lexer};

const DEFAULT_REFRESH: Duration = Duration::from_secs(300);
const LISTING_LIMITS: Limits = Limits {
    time: Duration::from_secs(30 * 60),
    memory: 1 << 30,
    rows: 5_000_000,
    bytes: 512 << 20,
};

/// Every row of a query or of an API's list.
pub(crate) enum BulkRead {
    Sql(Database, String),
    Api(Box<ApiRequest>),
}

pub(crate) struct Snapshot {
    pub stored: Live<MemoryDatabase>,
    pub source: String,
    pub sql: Option<String>,
}

struct SnapshotLoader {
    name: String,
    listing: BulkRead,
    fingerprint: Option<BulkRead>,
    indexes: Vec<Vec<String>>,
}

impl Snapshot {
    pub fn start(
        name: &str,
        config: &config::SnapshotConfig,
        source: &Source,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        let listing = BulkRead::new(source, config.sql.as_ref(), config.get.as_ref())?;
        let fingerprint = match (&config.fingerprint, source) {
            (None, _) => None,
            (Some(_), Source::Api(_)) => bail!("`fingerprint` is SQL, so it needs a database"),
            (Some(sql), _) => Some(BulkRead::new(source, Some(sql), None)?),
        };
        let refresh = listing.refresh(config.refresh);
        let loader = SnapshotLoader {
            name: name.into(),
            listing,
            fingerprint,
            indexes: config.indexes.clone(),
        };
        let stored = loads.start(format!("snapshots.{name}"), loader, refresh);
        Ok(Self {
            stored,
            source: config.source.clone(),
            sql: config.sql.clone(),
        })
    }
}

impl BulkRead {
    pub fn new(
        source: &Source,
        sql: Option<&String>,
        get: Option<&config::GetConfig>,
    ) -> Result<Self> {
        match (sql, get) {
            (Some(sql), None) => {
                Params::default().check_use(&lexer::parameters(sql))?;
                Ok(Self::Sql(source.database()?.clone(), sql.clone()))
            }
            (None, Some(get)) => {
                let request = source.api()?.request(get)?;
                Params::default().check_use(&request.parameters())?;
                Ok(Self::Api(Box::new(request)))
            }
            _ => bail!("give either `sql` or `get`"),
        }
    }

    /// What is made from snapshots or sheets follows them closely, since it costs nothing to look.
    pub fn refresh(&self, configured: Option<Interval>) -> Duration {
        let usual = if self.stored().is_empty() {
            DEFAULT_REFRESH
        } else {
            WATCH_EVERY
        };
        configured.map_or(usual, |period| period.0)
    }

    /// The versions of the snapshots or sheets that it reads, if that is what it reads.
    pub async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        let (mut versions, mut ages) = (String::new(), Vec::new());
        for live in self.stored() {
            let (stored, age) = live.get().await?;
            versions.push_str(&stored.uri);
            ages.push(age);
        }
        Ok(ages.into_iter().reduce(Age::and).map(|age| Aged {
            value: versions,
            age: Some(age),
        }))
    }

    /// Fails where a tool would truncate, since every later answer would be wrong without saying so.
    pub async fn fetch(&self) -> Result<ToolOutput> {
        let none = Arguments::default();
        let fetch = async {
            match self {
                Self::Sql(database, sql) => database.select(sql, &none, &LISTING_LIMITS).await,
                Self::Api(request) => request
                    .fetch(&none, &LISTING_LIMITS)
                    .await
                    .map(ToolOutput::fresh),
            }
        };
        let Limits {
            time, rows, bytes, ..
        } = LISTING_LIMITS;
        // Neither an API nor a connection that has gone silent keeps to the limit by itself.
        let answer = tokio::time::timeout(time, fetch)
            .await
            .map_err(|_| QueryError::Time(time))??;
        ensure!(
            !answer.value.truncated,
            "it has over {rows} rows, {} MiB or `max_pages` pages",
            bytes >> 20
        );
        Ok(answer)
    }

    fn stored(&self) -> &[Live<MemoryDatabase>] {
        match self {
            Self::Sql(database, _) => database.stored(),
            Self::Api(_) => &[],
        }
    }
}

impl Loader for SnapshotLoader {
    type Value = MemoryDatabase;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        let Some(query) = &self.fingerprint else {
            return self.listing.fingerprint().await;
        };
        let ToolOutput { value, age } = query.fetch().await.context("`fingerprint`")?;
        Ok(Some(Aged {
            value: serde_json::to_string(&value.rows)?,
            age,
        }))
    }

    async fn load(&self) -> Result<Aged<MemoryDatabase>> {
        let ToolOutput { value: table, age } = self.listing.fetch().await?;
        let (name, indexes) = (self.name.clone(), self.indexes.clone());
        tokio::task::spawn_blocking(move || {
            let mut value = MemoryDatabase::new()?;
            value.add(&name, &table, &indexes)?;
            Ok(Aged { value, age })
        })
        .await?
    }
}
