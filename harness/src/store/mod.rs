//! The audit, which is also the queue. One implementation serves SQLite and PostgreSQL.

pub mod allowance;
mod database;
pub mod journal;
mod notes;
pub mod queue;
pub mod read;
pub mod record;
pub mod review;
pub mod sql;
mod sqlite;
mod tx;
mod writer;

use std::time::Duration;

use anyhow::{Context, Result};
pub use database::{Database, Dialect};
use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;
pub use tx::Tx;
pub use writer::Write;
use writer::{Haste, Writer};

const READERS: u32 = 4;

pub struct Store {
    pub database: Database,
    /// For reading only: every change goes through [`Store::write`].
    pub pool: AnyPool,
    writer: Writer,
}

impl Store {
    /// Creates the database if it is missing, and brings its schema up to date.
    pub async fn open(database: Database) -> Result<Self> {
        let start = async { Writer::start(database.clone(), database.prepare().await?).await };
        let writer = start
            .await
            .with_context(|| format!("cannot open the audit database {database}"))?;
        let dialect = database.dialect();
        let pool = AnyPoolOptions::new()
            .max_connections(READERS)
            .idle_timeout(Duration::from_secs(60))
            .acquire_timeout(Duration::from_secs(10))
            .test_before_acquire(dialect == Dialect::Postgres)
            .after_connect(move |connection, _| Box::pin(dialect.configure(connection)))
            .connect_lazy_with(database.options()?);
        Ok(Self {
            database,
            pool,
            writer,
        })
    }

    pub fn dialect(&self) -> Dialect {
        self.database.dialect()
    }

    /// Applies a change under the store's one write lock, and returns once it is durable.
    pub async fn write<W: Write>(&self, change: W) -> Result<W::Output> {
        self.writer.submit(change, Haste::Now).await
    }

    /// As [`Store::write`], for a change that nobody waits on: it shares the next commit's sync.
    pub async fn write_unhurried<W: Write>(&self, change: W) -> Result<W::Output> {
        self.writer.submit(change, Haste::Soon).await
    }

    /// Finishes what was submitted, and folds SQLite's log into its main file.
    pub async fn close(&self) {
        self.pool.close().await;
        self.writer.close().await;
    }
}
