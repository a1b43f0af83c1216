//! SQLite, behind a [`ReadOnlyConnection`]: a file, or snapshots and sheets in memory.

mod listed;
mod schema;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rusqlite::{Connection, OpenFlags};
use tabular::{QueryLimits, ReadOnlyConnection, Table};
use tokio::task::spawn_blocking;

use self::listed::ListedColumnsGuard;
pub(crate) use self::schema::assumed_schema;
use super::database::SqlDatabase;
use super::memory::MemoryDatabase;
use super::pool::ConnectionPool;
use super::schema::Schema;
use crate::age::{Age, Aged};
use crate::live::Live;
use crate::params::Arguments;

/// How long a query waits while another program holds the write lock.
const LOCK_WAIT: Duration = Duration::from_secs(5);

struct SqliteDatabase {
    storage: SqliteStorage,
    /// If set, nothing else can be read.
    listed: Option<Arc<Schema>>,
    pool: Arc<ConnectionPool<PooledConnection>>,
}

#[derive(Clone)]
enum SqliteStorage {
    File(PathBuf),
    Memory(Vec<Live<MemoryDatabase>>),
}

/// The data at one moment. A connection to another version is closed, so a replaced file is picked up too.
enum DataVersion {
    File { path: PathBuf, stamp: FileStamp },
    Memory(Vec<Arc<MemoryDatabase>>),
}

/// Tells a file from what it was before, and from one that has been moved into its place.
#[derive(PartialEq)]
struct FileStamp {
    modified: SystemTime,
    inode: u64,
}

struct PooledConnection {
    /// Whether it may be kept while idle. An idle reader keeps a write-ahead log on disk, and SQLite would
    /// apply that log to any file that took the database's place.
    may_idle: bool,
    version: DataVersion,
    read_only: ReadOnlyConnection,
    guard: Option<ListedColumnsGuard>,
}

pub(super) fn open(path: &Path) -> Result<Arc<dyn SqlDatabase>> {
    let path = std::path::absolute(path)?;
    ensure!(path.is_file(), "there is no file {}", path.display());
    Ok(Arc::new(SqliteDatabase::new(
        SqliteStorage::File(path),
        None,
    )))
}

/// One database with the tables of all `parts`.
pub(crate) fn in_memory(parts: Vec<Live<MemoryDatabase>>) -> Arc<dyn SqlDatabase> {
    Arc::new(SqliteDatabase::new(SqliteStorage::Memory(parts), None))
}

#[async_trait]
impl SqlDatabase for SqliteDatabase {
    async fn select(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Aged<Table>> {
        let sql = sql.to_owned();
        let arguments = arguments.clone();
        let limits = *limits;
        self.with_connection(move |connection| connection.select(&sql, &arguments, &limits))
            .await
    }

    async fn check(&self, sql: &str, _: &Arguments, limits: &QueryLimits) -> Result<Vec<String>> {
        let sql = sql.to_owned();
        let limits = *limits;
        let columns = self
            .with_connection(move |connection| Ok(connection.read_only.check(&sql, &limits)?))
            .await?;
        Ok(columns.value)
    }

    async fn schema(&self) -> Result<Schema> {
        let version = self.storage.current_version().await?.value;
        // Types that were inferred from data could change a tool's description from one start to the next.
        let with_types = !self.is_in_memory();
        spawn_blocking(move || schema::read(&version.connect()?, with_types)).await?
    }

    async fn restricted_to(&self, listed: &Schema) -> Result<Arc<dyn SqlDatabase>> {
        let listed = Arc::new(listed.clone());
        Ok(Arc::new(Self::new(self.storage.clone(), Some(listed))))
    }

    fn dialect(&self) -> &'static str {
        "SQLite SELECT"
    }

    fn memory_parts(&self) -> &[Live<MemoryDatabase>] {
        match &self.storage {
            SqliteStorage::Memory(parts) => parts,
            SqliteStorage::File(_) => &[],
        }
    }
}

impl SqliteDatabase {
    fn new(storage: SqliteStorage, listed: Option<Arc<Schema>>) -> Self {
        Self {
            storage,
            listed,
            pool: Arc::new(ConnectionPool::new()),
        }
    }

    /// Runs `work` on a blocking thread, with a connection to the current data.
    async fn with_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&PooledConnection) -> Result<T> + Send + 'static,
    ) -> Result<Aged<T>> {
        let Aged {
            value: version,
            age,
        } = self.storage.current_version().await?;
        let slot = self.pool.slot().await?;
        let pool = Arc::clone(&self.pool);
        let listed = self.listed.clone();
        let task = spawn_blocking(move || {
            // The work goes on if the call is cancelled, so it is the work that holds the slot.
            let _slot = slot;
            let connection = match pool.take_usable(|idle| idle.version == version) {
                Some(connection) => connection,
                None => PooledConnection::open(version, listed.as_deref())?,
            };
            let result = work(&connection);
            if connection.may_idle {
                pool.give_back(connection);
            }
            result
        });
        let value = task.await??;
        Ok(Aged { value, age })
    }
}

impl SqliteStorage {
    async fn current_version(&self) -> Result<Aged<DataVersion>> {
        match self {
            Self::File(path) => {
                let metadata = path.metadata().context("the database file")?;
                let stamp = FileStamp {
                    modified: metadata.modified()?,
                    inode: metadata.ino(),
                };
                let path = path.clone();
                Ok(Aged::fresh(DataVersion::File { path, stamp }))
            }
            Self::Memory(parts) => {
                let mut databases = Vec::new();
                let mut ages = Vec::new();
                for part in parts {
                    let (database, age) = part.get().await?;
                    databases.push(database);
                    ages.push(age);
                }
                Ok(Aged {
                    value: DataVersion::Memory(databases),
                    age: ages.into_iter().reduce(Age::combine),
                })
            }
        }
    }
}

impl DataVersion {
    fn connect(&self) -> Result<Connection> {
        let connection = match self {
            Self::File { path, .. } => {
                let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                Connection::open_with_flags(path, flags)?
            }
            Self::Memory(parts) => {
                let connection = tabular::in_memory()?;
                for (number, part) in parts.iter().enumerate() {
                    let uri = format!("{}&mode=ro", part.uri);
                    connection.execute(&format!("ATTACH ?1 AS part{number}"), [uri])?;
                }
                connection
            }
        };
        connection.busy_timeout(LOCK_WAIT)?;
        Ok(connection)
    }
}

impl PartialEq for DataVersion {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { stamp: one, .. }, Self::File { stamp: other, .. }) => one == other,
            (Self::Memory(one), Self::Memory(other)) => {
                one.iter().zip(other).all(|(a, b)| Arc::ptr_eq(a, b))
            }
            _ => false,
        }
    }
}

impl PooledConnection {
    fn open(version: DataVersion, listed: Option<&Schema>) -> Result<Self> {
        let connection = version.connect()?;
        let guard = match listed {
            Some(listed) => Some(ListedColumnsGuard::install(&connection, listed)?),
            None => None,
        };
        let (may_idle, loaded) = match &version {
            DataVersion::File { .. } => {
                let mode: String =
                    connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
                (mode != "wal", Vec::new())
            }
            DataVersion::Memory(parts) => (
                true,
                parts.iter().map(|part| Arc::clone(&part.loaded)).collect(),
            ),
        };
        Ok(Self {
            may_idle,
            version,
            read_only: ReadOnlyConnection::new(connection, loaded)?,
            guard,
        })
    }

    fn select(&self, sql: &str, arguments: &Arguments, limits: &QueryLimits) -> Result<Table> {
        if let Some(guard) = &self.guard {
            guard.check(sql, limits)?;
        }
        Ok(self.read_only.select(sql, &arguments.values, limits)?)
    }
}

#[cfg(test)]
mod tests {
    use tabular::CellRef;

    use super::*;

    #[tokio::test]
    async fn a_query_waits_for_a_writer_without_holding_up_the_runtime() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let writer = Connection::open(file.path()).unwrap();
        let begin = "CREATE TABLE t (n); BEGIN EXCLUSIVE; INSERT INTO t VALUES (7)";
        writer.execute_batch(begin).unwrap();
        let database = open(file.path()).unwrap();
        let arguments = Arguments::default();
        let limits = QueryLimits::default();

        // The test's runtime has one thread, so the commit happens only if the query leaves it free.
        let select = database.select("SELECT n FROM t", &arguments, &limits);
        let commit = async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            writer.execute_batch("COMMIT").unwrap();
        };
        let (table, ()) = tokio::join!(select, commit);

        assert_eq!(
            table.unwrap().value.rows.row(0).cell(0),
            CellRef::Number("7")
        );
    }
}
