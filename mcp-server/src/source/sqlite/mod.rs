//! SQLite, opened read-only and behind [`tabular::ReadOnlyConnection`]: a file, or snapshots and sheets in memory.

mod listed;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags};
use tabular::{Limits, ReadOnlyConnection, Table};
use tokio::task::spawn_blocking;

pub(crate) use self::listed::assumed_schema;
use super::pool::Pool;
use super::schema::Schema;
use super::stored::MemoryDatabase;
use crate::age::{Age, ToolOutput};
use crate::live::Live;
use crate::params::Arguments;

/// How long a query waits while another program holds the write lock.
const LOCK_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum Origin {
    File(PathBuf),
    Stored(Vec<Live<MemoryDatabase>>),
}

pub(crate) struct Sqlite {
    pub origin: Origin,
    /// If set, nothing else can be read.
    listed: Option<Schema>,
    pool: Pool<Session>,
}

/// The data as it is now. A session on another version is closed, so a replaced file is picked up too.
enum Version {
    File(PathBuf, SystemTime),
    Stored(Vec<Arc<MemoryDatabase>>),
}

struct Session {
    version: Version,
    reader: ReadOnlyConnection,
    gate: Option<listed::Gate>,
}

impl Sqlite {
    pub fn new(origin: Origin, listed: Option<Schema>) -> Self {
        Self {
            origin,
            listed,
            pool: Pool::new(),
        }
    }

    pub fn stored(&self) -> &[Live<MemoryDatabase>] {
        match &self.origin {
            Origin::Stored(parts) => parts,
            Origin::File(_) => &[],
        }
    }

    pub async fn select(
        self: &Arc<Self>,
        sql: &str,
        arguments: &Arguments,
        limits: &Limits,
    ) -> Result<ToolOutput> {
        let (version, age) = self.version().await?;
        self.pool
            .idle
            .lock()
            .retain(|session| session.version == version);
        let (sql, arguments, limits) = (sql.to_owned(), arguments.clone(), *limits);
        let value = self
            .in_session(version, move |session| {
                session.select(&sql, &arguments, &limits)
            })
            .await?;
        Ok(ToolOutput { value, age })
    }

    pub async fn check(self: &Arc<Self>, sql: &str, limits: &Limits) -> Result<Vec<String>> {
        let (sql, limits) = (sql.to_owned(), *limits);
        self.in_session(self.version().await?.0, move |session| {
            Ok(session.reader.check(&sql, &limits)?)
        })
        .await
    }

    pub async fn schema(&self) -> Result<Schema> {
        let (version, _) = self.version().await?;
        // Types that were inferred from data could change a tool's description from one start to the next.
        spawn_blocking(move || {
            listed::read_schema(&version.connect()?, matches!(version, Version::File(..)))
        })
        .await?
    }

    async fn version(&self) -> Result<(Version, Option<Age>)> {
        if let Origin::File(path) = &self.origin {
            let modified = path
                .metadata()
                .and_then(|about| about.modified())
                .context("the database file")?;
            return Ok((Version::File(path.clone(), modified), None));
        }
        let mut parts = Vec::new();
        for live in self.stored() {
            parts.push(live.get().await?);
        }
        let age = parts.iter().map(|(_, age)| *age).reduce(Age::and);
        Ok((
            Version::Stored(parts.into_iter().map(|(stored, _)| stored).collect()),
            age,
        ))
    }

    async fn in_session<T: Send + 'static>(
        self: &Arc<Self>,
        version: Version,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (slot, this) = (self.pool.slot().await?, Arc::clone(self));
        spawn_blocking(move || {
            let session = match this
                .pool
                .take()
                .filter(|session| session.version == version)
            {
                Some(session) => session,
                None => Session::open(version, this.listed.as_ref())?,
            };
            let result = work(&session);
            this.pool.give_back(session);
            drop(slot);
            result
        })
        .await?
    }
}

impl Session {
    fn open(version: Version, listed: Option<&Schema>) -> Result<Self> {
        let connection = version.connect()?;
        let gate = listed
            .map(|schema| listed::Gate::install(&connection, schema))
            .transpose()?;
        Ok(Self {
            version,
            reader: ReadOnlyConnection::new(connection)?,
            gate,
        })
    }

    fn select(&self, sql: &str, arguments: &Arguments, limits: &Limits) -> Result<Table> {
        if let Some(gate) = &self.gate {
            gate.admit(sql, limits)?;
        }
        Ok(self.reader.select(sql, &arguments.values, limits)?)
    }
}

impl Version {
    fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = match self {
            Self::File(path, _) => Connection::open_with_flags(path, flags)?,
            Self::Stored(parts) => {
                let connection = tabular::in_memory()?;
                for (number, part) in parts.iter().enumerate() {
                    connection.execute(
                        &format!("ATTACH ?1 AS part{number}"),
                        [format!("{}&mode=ro", part.uri)],
                    )?;
                }
                connection
            }
        };
        connection.busy_timeout(LOCK_WAIT)?;
        Ok(connection)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(_, one), Self::File(_, other)) => one == other,
            (Self::Stored(one), Self::Stored(other)) => {
                one.iter().zip(other).all(|(a, b)| Arc::ptr_eq(a, b))
            }
            _ => false,
        }
    }
}
