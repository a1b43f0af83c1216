//! A transaction that holds the write lock, and chains what it stores to the journal.

use std::sync::LazyLock;

use anyhow::Result;
use jiff::Timestamp;
use sqlx::{AnyConnection, Connection, Executor, SqlStr};

use super::journal::{Entry, GENESIS};
use super::record::Record;
use super::sql::{Row, Statement, composed, placeholders, sql, stored_time};
use super::sqlite::Sqlite;
use super::{Database, Dialect};

const ENTRIES_PER_STATEMENT: usize = 16;
const HEAD: &str = "SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1";

pub struct Tx {
    pub(super) link: Link,
    seq: i64,
    hash: String,
    entries: Vec<Entry>,
}

/// The writer's connection.
pub(super) enum Link {
    Sqlite(Box<Sqlite>),
    Postgres(AnyConnection),
}

impl Link {
    pub async fn open(database: &Database) -> Result<Self> {
        match database {
            Database::Sqlite(path) => Ok(Self::Sqlite(Box::new(Sqlite::open(path)?))),
            Database::Postgres(_) => Ok(Self::Postgres(database.connect().await?)),
        }
    }

    pub async fn close(self) {
        if let Self::Postgres(connection) = self {
            let _ = connection.close().await;
        }
    }
}

impl Tx {
    pub fn dialect(&self) -> Dialect {
        match self.link {
            Link::Sqlite(_) => Dialect::Sqlite,
            Link::Postgres(_) => Dialect::Postgres,
        }
    }

    /// The `seq` that the next journal entry will have.
    pub fn next_seq(&self) -> i64 {
        self.seq + 1
    }

    /// Runs a statement, and returns how many rows it changed.
    pub async fn run(&mut self, statement: Statement<'_>) -> Result<u64> {
        match &mut self.link {
            Link::Sqlite(sqlite) => Ok(sqlite.run(&statement)?.1),
            Link::Postgres(connection) => statement.execute(connection).await,
        }
    }

    pub async fn fetch(&mut self, statement: Statement<'_>) -> Result<Vec<Row>> {
        match &mut self.link {
            Link::Sqlite(sqlite) => Ok(sqlite.run(&statement)?.0),
            Link::Postgres(connection) => statement.fetch(connection).await,
        }
    }

    /// Runs the statement that stores `record`, and journals it if a row changed.
    pub async fn store(
        &mut self,
        statement: Statement<'_>,
        record: &Record,
        subject: &str,
        part: i64,
    ) -> Result<bool> {
        let changed = self.run(statement).await? > 0;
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

    pub fn append(&mut self, kind: &str, subject: &str, part: i64, facts: &str, content: &str) {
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

    pub(super) async fn begin(mut link: Link) -> Result<Self> {
        let head = match &mut link {
            Link::Sqlite(sqlite) => {
                sqlite.run(&sql(Dialect::Sqlite.begin()))?;
                sqlite.run(&sql(HEAD))?.0.pop()
            }
            Link::Postgres(connection) => {
                // One round trip. The first row is the lock's.
                let rows = connection
                    .fetch_all(composed([Dialect::Postgres.begin(), HEAD].join(";")))
                    .await?;
                rows.get(1).map(Row::of).transpose()?
            }
        };
        let (seq, hash) = match head {
            Some(head) => (head.int(0)?, head.text(1)?.to_owned()),
            None => (0, GENESIS.to_owned()),
        };
        Ok(Self {
            link,
            seq,
            hash,
            entries: Vec::new(),
        })
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        static INSERTS: LazyLock<Vec<SqlStr>> =
            LazyLock::new(|| (1..=ENTRIES_PER_STATEMENT).map(insert_entries).collect());
        for entries in std::mem::take(&mut self.entries).chunks(ENTRIES_PER_STATEMENT) {
            let mut insert = sql(INSERTS[entries.len() - 1].clone());
            for Entry {
                seq,
                at,
                kind,
                subject,
                part,
                facts,
                content,
                hash,
            } in entries
            {
                insert = insert
                    .bind(*seq)
                    .bind(at)
                    .bind(kind)
                    .bind(subject)
                    .bind(*part);
                insert = insert.bind(facts).bind(content).bind(hash);
            }
            self.run(insert).await?;
        }
        match &mut self.link {
            Link::Sqlite(sqlite) => sqlite.commit(),
            Link::Postgres(connection) => sql("COMMIT").execute(connection).await.map(drop),
        }
    }
}

fn insert_entries(count: usize) -> SqlStr {
    let rows = (0..count)
        .map(|row| placeholders(row * 8, 8))
        .collect::<Vec<_>>()
        .join("), (");
    composed(format!(
        "INSERT INTO journal (seq, at, kind, subject, part, facts, content, hash) VALUES ({rows})"
    ))
}
