//! Backups, and moving a history to another database.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Column, Executor, Row};

use super::search::{INDEX_CURSOR, Pace};
use super::sql::{SqlValue, bind_all, composed, placeholders};
use super::{Database, Dialect, Store};

/// The tables to copy: all but the console's sessions and what is derived.
const TABLES: [&str; 9] = [
    "journal",
    "exchanges",
    "lookups",
    "ratings",
    "events",
    "lessons",
    "queue",
    "allowances",
    "settings",
];
const ROWS_PER_STATEMENT: usize = 32;
/// Lookups like this are copied one at a time, since the driver reads dozens of rows ahead.
const IS_LARGE: &str =
    "(coalesce(octet_length(result), 0) + coalesce(octet_length(structured), 0) > 100000)";

/// Copies of the whole store.
#[derive(Clone, Copy)]
pub struct Backups<'a> {
    pub(super) store: &'a Store,
}

impl Backups<'_> {
    /// Writes a SQLite file that holds the store as it is now, readable by its owner alone.
    pub async fn save(self, path: &Path) -> Result<()> {
        ensure!(
            !path.exists(),
            "{} exists already; name a new file",
            path.display()
        );
        let partial = std::path::absolute(path.with_added_extension("partial"))?;
        let mut options = std::fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options
            .write(true)
            .create(true)
            .truncate(false)
            .open(&partial);
        let file = file.with_context(|| format!("cannot create {}", partial.display()))?;
        // A file of this name that nobody holds is from a backup that was cut short.
        ensure!(
            file.try_lock().is_ok(),
            "another backup is writing {}",
            partial.display()
        );
        file.set_len(0)?;
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        let _ = std::fs::remove_file(super::file::log_of(&partial));
        let written = async {
            self.write_file(&partial).await?;
            file.sync_all()?;
            Ok(std::fs::rename(&partial, path)?)
        };
        let outcome = written.await;
        for leftover in [partial.with_added_extension("schema-lock"), partial] {
            let _ = std::fs::remove_file(leftover);
        }
        outcome
    }

    /// Copies every record to an empty store, in one transaction.
    pub async fn copy_to(self, target: &Store) -> Result<()> {
        let mut snapshot = self.store.chain().snapshot().await?;
        let mut sink = target.database.connect().await?;
        sink.execute(target.dialect().begin()).await?;
        let entries: i64 = sqlx::query_scalar("SELECT count(*) FROM journal")
            .fetch_one(&mut sink)
            .await?;
        ensure!(
            entries == 0,
            "{} holds records already; two chains cannot be joined",
            target.database
        );
        for table in TABLES {
            sink.execute(composed(format!("DELETE FROM {table}")))
                .await?;
            let mut rows = snapshot
                .fetch(composed(format!(
                    "SELECT * FROM {table} {}",
                    if table == "lookups" {
                        format!("WHERE NOT {IS_LARGE}")
                    } else {
                        String::new()
                    }
                )))
                .try_chunks(ROWS_PER_STATEMENT);
            while let Some(rows) = rows.try_next().await.map_err(|error| error.1)? {
                insert(&mut sink, table, &rows).await?;
            }
        }
        copy_large_lookups(&mut snapshot, &mut sink).await?;
        sqlx::query("DELETE FROM settings WHERE name = $1")
            .bind(INDEX_CURSOR)
            .execute(&mut sink)
            .await?;
        sink.execute("COMMIT").await?;
        sqlx::Connection::close(sink).await?;
        target.search().catch_up(Pace::Alone).await
    }

    async fn write_file(self, path: &Path) -> Result<()> {
        if self.store.dialect() == Dialect::Sqlite {
            let name = path.to_str().context("the file's name is not UTF-8")?;
            sqlx::query("VACUUM INTO $1")
                .bind(name)
                .execute(&self.store.pool)
                .await?;
            return Ok(());
        }
        let target = Store::open(Database::Sqlite(path.into())).await?;
        let outcome = self.copy_to(&target).await;
        target.close().await;
        outcome?;
        // A file with no write-ahead log is known to be a backup, and is never changed by reading it.
        let mut connection = target.database.connect().await?;
        connection.execute("PRAGMA journal_mode = DELETE").await?;
        Ok(sqlx::Connection::close(connection).await?)
    }
}

async fn insert(sink: &mut AnyConnection, table: &str, rows: &[AnyRow]) -> Result<()> {
    let columns: Vec<_> = rows[0].columns().iter().map(Column::name).collect();
    let values: Vec<_> = (0..rows.len())
        .map(|row| placeholders(row * columns.len(), columns.len()))
        .collect();
    let text = format!(
        "INSERT INTO {table} ({}) VALUES ({})",
        columns.join(", "),
        values.join("), (")
    );
    let mut fields = Vec::new();
    for row in rows {
        for index in 0..columns.len() {
            fields.push(SqlValue::of(row, index)?);
        }
    }
    bind_all(sqlx::query(composed(text)), &fields)
        .execute(sink)
        .await?;
    Ok(())
}

async fn copy_large_lookups(source: &mut AnyConnection, sink: &mut AnyConnection) -> Result<()> {
    let keys = composed(format!(
        "SELECT exchange_id, position FROM lookups WHERE {IS_LARGE}"
    ));
    let keys: Vec<(String, i64)> = sqlx::query_as(keys).fetch_all(&mut *source).await?;
    for (exchange, position) in keys {
        let one = sqlx::query("SELECT * FROM lookups WHERE exchange_id = $1 AND position = $2");
        insert(
            sink,
            "lookups",
            &one.bind(exchange)
                .bind(position)
                .fetch_all(&mut *source)
                .await?,
        )
        .await?;
    }
    Ok(())
}
