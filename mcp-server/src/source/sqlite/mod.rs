//! SQLite, behind a [`ReadOnlyConnection`]: a file, or snapshots and sheets in memory.

mod listed;
mod schema;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use async_trait::async_trait;
use rusqlite::{Connection, OpenFlags};
use tabular::{QueryError, QueryLimits, ReadOnlyConnection, Table};
use tokio::task::spawn_blocking;

use self::listed::ListedColumnsGuard;
pub(crate) use self::schema::untyped_table;
use super::database::SqlDatabase;
use super::dialect::SqlDialect;
use super::listed_table::ListedTable;
use super::memory::{MemoryDatabase, MemoryVersion};
use super::pool::ConnectionPool;
use super::schema::Schema;
use crate::found::FoundRows;
use crate::live::Live;
use crate::params::Arguments;

/// How long a query waits while another program holds the write lock.
const LOCK_WAIT: Duration = Duration::from_secs(5);

struct SqliteDatabase {
    storage: SqliteStorage,
    /// If set, nothing else can be read.
    listed: Option<Arc<[Arc<ListedTable>]>>,
    pool: Arc<ConnectionPool<PooledConnection>>,
}

#[derive(Clone)]
enum SqliteStorage {
    File(PathBuf),
    Memory(Vec<Live<MemoryDatabase>>),
}

/// The data at one moment. A connection to another version is closed, so a replaced file is picked up too.
#[derive(Clone)]
enum DataVersion {
    File { path: PathBuf, stamp: FileStamp },
    Memory(MemoryVersion),
}

/// Tells a file from what it was before, and from one that has been moved into its place.
#[derive(Clone, PartialEq)]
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
    ) -> Result<FoundRows> {
        let version = self.storage.current_version().await?;
        let mut found = FoundRows::default();
        if let DataVersion::Memory(memory) = &version {
            found.age = memory.age_for(sql);
            found.notes = memory.notes_for(sql);
        }
        let arguments = arguments.clone();
        let limits = *limits;
        let work = move |connection: &mut PooledConnection, sql: &str| {
            connection.select(sql, &arguments, &limits)
        };
        found.table = self.with_connection(version, sql, work).await?;
        Ok(found)
    }

    async fn check(&self, sql: &str, _: &Arguments, limits: &QueryLimits) -> Result<Vec<String>> {
        let version = self.storage.current_version().await?;
        let limits = *limits;
        let work = move |connection: &mut PooledConnection, sql: &str| {
            Ok(connection.read_only.check(sql, &limits)?)
        };
        self.with_connection(version, sql, work).await
    }

    async fn schema(&self) -> Result<Schema> {
        let version = self.storage.current_version().await?;
        spawn_blocking(move || {
            let mut schema = schema::read(&version.connect()?)?;
            if let DataVersion::Memory(memory) = &version {
                schema::describe_memory(&mut schema, memory);
            }
            Ok(schema)
        })
        .await?
    }

    /// The guard refuses whatever is not in `listed`, and so the broken tables too.
    fn restricted_to(
        &self,
        listed: &[Arc<ListedTable>],
        _broken: &[String],
    ) -> Arc<dyn SqlDatabase> {
        Arc::new(Self::new(self.storage.clone(), Some(listed.into())))
    }

    fn dialect(&self) -> SqlDialect {
        SqlDialect::Sqlite
    }

    fn memory_parts(&self) -> &[Live<MemoryDatabase>] {
        match &self.storage {
            SqliteStorage::Memory(parts) => parts,
            SqliteStorage::File(_) => &[],
        }
    }
}

impl SqliteDatabase {
    fn new(storage: SqliteStorage, listed: Option<Arc<[Arc<ListedTable>]>>) -> Self {
        Self {
            storage,
            listed,
            pool: Arc::new(ConnectionPool::new()),
        }
    }

    /// Runs `work` for `sql` on a blocking thread, with a connection to this version of the data.
    async fn with_connection<T: Send + 'static>(
        &self,
        version: DataVersion,
        sql: &str,
        work: impl FnOnce(&mut PooledConnection, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = self.pool.slot().await?;
        let pool = Arc::clone(&self.pool);
        let listed = self.listed.clone();
        let sql = sql.to_owned();
        let task = spawn_blocking(move || {
            // The work goes on if the call is cancelled, so it is the work that holds the slot.
            let _slot = slot;
            let mut connection = match pool.take_usable(|idle| idle.version == version) {
                Some(connection) => connection,
                None => PooledConnection::open(version, listed)?,
            };
            let result =
                work(&mut connection, &sql).map_err(|error| connection.explain(error, &sql));
            if connection.may_idle {
                pool.give_back(connection);
            }
            result
        });
        task.await?
    }
}

impl SqliteStorage {
    async fn current_version(&self) -> Result<DataVersion> {
        match self {
            Self::File(path) => {
                let metadata = path.metadata().ok().filter(Metadata::is_file);
                let metadata =
                    metadata.with_context(|| format!("there is no file {}", path.display()))?;
                let stamp = FileStamp {
                    modified: metadata.modified()?,
                    inode: metadata.ino(),
                };
                Ok(DataVersion::File {
                    path: path.clone(),
                    stamp,
                })
            }
            Self::Memory(parts) => Ok(DataVersion::Memory(MemoryVersion::of(parts).await?)),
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
            Self::Memory(memory) => {
                let connection = tabular::in_memory()?;
                for (number, part) in memory.parts.iter().enumerate() {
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
            (Self::Memory(one), Self::Memory(other)) => one
                .parts
                .iter()
                .zip(&other.parts)
                .all(|(a, b)| Arc::ptr_eq(a, b)),
            _ => false,
        }
    }
}

impl PooledConnection {
    fn open(version: DataVersion, listed: Option<Arc<[Arc<ListedTable>]>>) -> Result<Self> {
        let connection = version.connect()?;
        let guard = match listed {
            Some(listed) => Some(ListedColumnsGuard::new(&connection, listed)?),
            None => None,
        };
        let (may_idle, loaded) = match &version {
            DataVersion::File { .. } => {
                let mode: String =
                    connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
                (mode != "wal", Vec::new())
            }
            DataVersion::Memory(memory) => (
                true,
                memory
                    .tables()
                    .map(|table| Arc::clone(&table.loaded))
                    .collect(),
            ),
        };
        Ok(Self {
            may_idle,
            version,
            read_only: ReadOnlyConnection::new(connection, loaded)?,
            guard,
        })
    }

    fn select(&mut self, sql: &str, arguments: &Arguments, limits: &QueryLimits) -> Result<Table> {
        let sql = match &mut self.guard {
            Some(guard) => &guard.admit(&mut self.read_only, sql, limits)?,
            None => sql,
        };
        Ok(self.read_only.select(sql, &arguments.values, limits)?)
    }

    /// SQLite says only that there is no such table, where its sheet could not be read. A `sql` tool finds that out
    /// for itself, since it may speak only of listed tables.
    fn explain(&self, error: anyhow::Error, sql: &str) -> anyhow::Error {
        if let (DataVersion::Memory(memory), None) = (&self.version, &self.guard)
            && let Some(QueryError::Sql(_)) = error.downcast_ref()
            && let Some(fault) = memory.fault_for(sql)
        {
            return fault.clone().into_error();
        }
        error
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
            table.unwrap().table.rows.row(0).cell(0),
            CellRef::Number("7")
        );
    }
}
