//! The audit, which is also the queue. One implementation serves SQLite and PostgreSQL.
//!
//! [`Store`] opens the database and has one handle for each job. Every change goes through the one writer.

pub mod allowances;
mod backups;
mod database;
pub mod erasure;
mod events;
pub mod exchanges;
mod file;
pub mod journal;
pub mod lessons;
pub mod queue;
pub mod record;
pub mod search;
mod settings;
pub mod sql;
#[cfg(test)]
mod tests;
mod tx;
pub mod verify;
mod writer;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;
use tempfile::TempDir;

use self::allowances::Allowances;
pub use self::backups::Backups;
pub use self::database::Database;
use self::database::Dialect;
use self::erasure::Erasure;
pub use self::events::{AuditEvent, Events};
use self::exchanges::Exchanges;
use self::lessons::Lessons;
use self::queue::Queue;
use self::search::Search;
pub use self::settings::Settings;
pub use self::tx::Tx;
use self::verify::Chain;
pub use self::writer::Write;
use self::writer::{Urgency, Writer};

const READERS: u32 = 4;

/// An open audit database.
pub struct Store {
    database: Database,
    /// For reading only: every change goes through [`Store::write`].
    pool: AnyPool,
    writer: Writer,
    /// Holds the copy of a backup, if that is what was opened.
    _scratch: Option<TempDir>,
}

impl Store {
    /// Creates the database if it is missing, and brings its schema up to date.
    pub async fn open(database: Database) -> Result<Self> {
        let connection = database
            .prepare()
            .await
            .with_context(|| format!("cannot open the audit database {database}"))?;
        let writer = Writer::start(database.clone(), connection);
        let dialect = database.dialect();
        let settings = database.settings();
        let pool = AnyPoolOptions::new()
            .max_connections(READERS)
            .idle_timeout(Duration::from_secs(60))
            .acquire_timeout(Duration::from_secs(10))
            .test_before_acquire(dialect == Dialect::Postgres)
            .after_connect(move |connection, _| Box::pin(database::configure(connection, settings)))
            .connect_lazy_with(database.options()?);
        Ok(Self {
            database,
            pool,
            writer,
            _scratch: None,
        })
    }

    /// As [`Self::open`], but a misspelt path or another program's database does not become an empty audit, which
    /// would then verify.
    pub async fn open_existing(database: Database) -> Result<Self> {
        database.require_an_audit().await?;
        Self::open(database).await
    }

    /// As [`Self::open_existing`], but a backup is left as it is, and may be on a read-only disk.
    ///
    /// One that is to be searched, or has an older schema, is read from a temporary copy.
    pub async fn open_to_read(database: Database, will_search: bool) -> Result<Self> {
        let Database::Sqlite(path) = &database else {
            return Self::open_existing(database).await;
        };
        if file::is_missing_or_empty(path) || !file::is_archive(path)? {
            return Self::open_existing(database).await;
        }
        let archive = Database::Archive(path.clone());
        if !file::has_log(path) {
            archive.require_an_audit().await?;
            if !will_search && archive.has_current_schema().await {
                return Self::open(archive).await;
            }
        }
        let (folder, copy) =
            file::scratch_copy(path).context("cannot copy the backup to the temporary folder")?;
        let store = Self::open_existing(Database::Sqlite(copy))
            .await
            .with_context(|| format!("cannot read a copy of {database}"))?;
        Ok(Self {
            _scratch: Some(folder),
            ..store
        })
    }

    /// Fails if a write would fail now, or one just has.
    pub async fn check_writable(&self) -> Result<()> {
        ensure!(!self.writer.has_just_failed(), "a write has just failed");
        // Within one second the value is the same, so this takes the write lock and writes nothing.
        self.settings()
            .set("writable_at", &sql::stored_time(Timestamp::now()))
            .await?;
        Ok(())
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Whether other copies of the bot may be serving from this database too.
    pub fn may_have_replicas(&self) -> bool {
        self.dialect() == Dialect::Postgres
    }

    /// The connections for reading. Nothing may be changed through them.
    pub fn readers(&self) -> &AnyPool {
        &self.pool
    }

    /// Applies a change under the store's one write lock, and returns once it is durable.
    pub async fn write<W: Write>(&self, change: W) -> Result<W::Output> {
        self.writer.submit(change, Urgency::Now).await
    }

    /// As [`Store::write`], for a change that nobody waits on: it shares the next commit's sync.
    pub async fn write_unhurried<W: Write>(&self, change: W) -> Result<W::Output> {
        self.writer.submit(change, Urgency::Soon).await
    }

    /// Finishes what was submitted, and folds SQLite's log into its main file.
    pub async fn close(&self) {
        self.pool.close().await;
        self.writer.close().await;
    }

    fn dialect(&self) -> Dialect {
        self.database.dialect()
    }
}

/// The handles, one for each job.
impl Store {
    pub fn allowances(&self) -> Allowances<'_> {
        Allowances { store: self }
    }

    pub fn backups(&self) -> Backups<'_> {
        Backups { store: self }
    }

    pub fn chain(&self) -> Chain<'_> {
        Chain { store: self }
    }

    pub fn erasure(&self) -> Erasure<'_> {
        Erasure { store: self }
    }

    pub fn events(&self) -> Events<'_> {
        Events { store: self }
    }

    pub fn exchanges(&self) -> Exchanges<'_> {
        Exchanges { store: self }
    }

    pub fn lessons(&self) -> Lessons<'_> {
        Lessons { store: self }
    }

    pub fn queue(&self) -> Queue<'_> {
        Queue { store: self }
    }

    pub fn search(&self) -> Search<'_> {
        Search { store: self }
    }

    pub fn settings(&self) -> Settings<'_> {
        Settings { store: self }
    }
}
