//! A transaction that holds the write lock, and chains what it stores to the journal.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Executor, Row};

use super::Dialect;
use super::journal::{Entry, GENESIS};
use super::record::Record;
use super::sql::{Query, composed, placeholders, stored_time};

const ENTRIES_PER_STATEMENT: usize = 16;
const JOURNAL_COLUMNS: [&str; 8] = [
    "seq", "at", "kind", "subject", "part", "facts", "content", "hash",
];

/// The open transaction in which the writer applies a group of changes.
pub struct Tx {
    connection: AnyConnection,
    dialect: Dialect,
    /// The journal's last entry, those of this transaction included.
    seq: i64,
    hash: String,
    /// Inserted together at the commit.
    entries: Vec<Entry>,
}

impl Tx {
    /// Runs a statement, and returns how many rows it changed.
    pub async fn run(&mut self, query: Query<'_>) -> Result<u64> {
        Ok(query.execute(&mut self.connection).await?.rows_affected())
    }

    pub async fn fetch(&mut self, query: Query<'_>) -> Result<Vec<AnyRow>> {
        Ok(query.fetch_all(&mut self.connection).await?)
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The `seq` that the next journal entry will have.
    pub(super) fn next_seq(&self) -> i64 {
        self.seq + 1
    }

    /// Runs the statement that stores `record`, and journals it if a row changed.
    pub(super) async fn store(
        &mut self,
        query: Query<'_>,
        record: &Record,
        subject: &str,
        part: i64,
    ) -> Result<bool> {
        let changed = self.run(query).await? > 0;
        if changed {
            self.append(
                record.shape.kind,
                subject,
                part,
                &record.facts_digest,
                &record.content_digest,
            );
        }
        Ok(changed)
    }

    pub(super) fn append(
        &mut self,
        kind: &str,
        subject: &str,
        part: i64,
        facts: &str,
        content: &str,
    ) {
        self.seq += 1;
        let mut entry = Entry {
            seq: self.seq,
            at: stored_time(Timestamp::now()),
            kind: kind.into(),
            subject: subject.into(),
            part,
            facts: facts.into(),
            content: content.into(),
            hash: String::new(),
        };
        entry.hash = entry.link(&self.hash);
        self.hash.clone_from(&entry.hash);
        self.entries.push(entry);
    }

    /// Takes the write lock and reads the journal's head. Each trip to the database costs, so it is one trip.
    pub(super) async fn lock(
        connection: &mut AnyConnection,
        dialect: Dialect,
    ) -> Result<(i64, String)> {
        let script = composed(format!(
            "{}; SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1",
            dialect.begin()
        ));
        let head = match dialect {
            Dialect::Sqlite => sqlx::query(script).fetch_all(connection).await?.pop(),
            // PostgreSQL cannot prepare a script, and its first row is the lock's.
            Dialect::Postgres => connection.fetch_all(script).await?.into_iter().nth(1),
        };
        match head {
            Some(head) => Ok((head.try_get("seq")?, head.try_get("hash")?)),
            None => Ok((0, GENESIS.to_owned())),
        }
    }

    /// The transaction that [`Self::lock`] began on this connection.
    pub(super) fn new(
        connection: AnyConnection,
        dialect: Dialect,
        (seq, hash): (i64, String),
    ) -> Self {
        Self {
            connection,
            dialect,
            seq,
            hash,
            entries: Vec::new(),
        }
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        let entries = std::mem::take(&mut self.entries);
        let mut batches = entries.chunks(ENTRIES_PER_STATEMENT).peekable();
        while let Some(batch) = batches.next() {
            // SQLite can take the commit in the same trip as the last statement.
            if self.dialect == Dialect::Sqlite && batches.peek().is_none() {
                self.run(insert_entries(batch, "; COMMIT")).await?;
                return Ok(());
            }
            self.run(insert_entries(batch, "")).await?;
        }
        self.run(sqlx::query("COMMIT")).await?;
        Ok(())
    }

    pub(super) fn into_connection(self) -> AnyConnection {
        self.connection
    }
}

fn insert_entries(entries: &[Entry], ending: &str) -> Query<'static> {
    let width = JOURNAL_COLUMNS.len();
    let rows: Vec<_> = (0..entries.len())
        .map(|row| placeholders(row * width, width))
        .collect();
    let columns = JOURNAL_COLUMNS.join(", ");
    let sql = format!(
        "INSERT INTO journal ({columns}) VALUES ({}){ending}",
        rows.join("), (")
    );
    let mut insert = sqlx::query(composed(sql));
    for entry in entries {
        insert = insert
            .bind(entry.seq)
            .bind(&entry.at)
            .bind(&entry.kind)
            .bind(&entry.subject)
            .bind(entry.part)
            .bind(&entry.facts)
            .bind(&entry.content)
            .bind(&entry.hash);
    }
    insert
}
