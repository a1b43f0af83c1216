//! The one writer. It commits whatever is waiting as a group, so that many changes share one sync.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::BoxFuture;
use jiff::Timestamp;
use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Connection, Executor, Row, SqlSafeStr, SqlStr};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::journal::{Entry, GENESIS};
use super::record::{Record, stored_time};
use super::{Database, Dialect};

const MAX_GROUP: usize = 128;
/// How long an unhurried change waits for company.
const LINGER: Duration = Duration::from_millis(20);
/// A connection that is silent for this long is dead.
const PATIENCE: Duration = Duration::from_secs(30);
const ENTRIES_PER_STATEMENT: usize = 16;

/// A change to the store. It may be applied again after a rollback, or after a commit whose reply was lost.
pub trait Write: Send + Sync + 'static {
    type Output: Send + 'static;

    fn apply(&self, tx: &mut Tx) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// A transaction that holds the write lock.
pub struct Tx {
    pub connection: AnyConnection,
    pub dialect: Dialect,
    seq: i64,
    hash: String,
    entries: Vec<Entry>,
}

pub type Statement<'q> = Query<'q, Any, AnyArguments>;

/// A statement that was built from the program's own constants, to be kept in a `static`.
pub fn statement(sql: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(sql)).into_sql_str()
}

impl<W: Write> Write for Arc<W> {
    type Output = W::Output;

    fn apply(&self, tx: &mut Tx) -> impl Future<Output = Result<Self::Output>> + Send {
        W::apply(self, tx)
    }
}

impl Tx {
    /// The `seq` that the next journal entry will have.
    pub fn next_seq(&self) -> i64 {
        self.seq + 1
    }

    /// Runs a statement, and returns how many rows it changed.
    pub async fn run(&mut self, statement: Statement<'_>) -> Result<u64> {
        Ok(statement.execute(&mut self.connection).await?.rows_affected())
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
            self.append(record.shape.kind, subject, part, &record.facts_digest, &record.content_digest);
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

    async fn begin(mut connection: AnyConnection, dialect: Dialect) -> Result<Self> {
        let rows = match dialect {
            Dialect::Sqlite => sqlx::query(dialect.begin()).fetch_all(&mut connection).await?,
            Dialect::Postgres => connection.fetch_all(dialect.begin()).await?,
        };
        let (seq, hash) = match rows.last().filter(|row| row.len() == 2) {
            Some(head) => (head.try_get(0)?, head.try_get(1)?),
            None => (0, GENESIS.to_owned()),
        };
        Ok(Self { connection, dialect, seq, hash, entries: Vec::new() })
    }

    async fn commit(&mut self) -> Result<()> {
        static INSERTS: LazyLock<Vec<SqlStr>> =
            LazyLock::new(|| (1..=ENTRIES_PER_STATEMENT).map(insert_entries).collect());
        for entries in std::mem::take(&mut self.entries).chunks(ENTRIES_PER_STATEMENT) {
            let insert =
                entries.iter().fold(sqlx::query(INSERTS[entries.len() - 1].clone()), |query, entry| {
                    let Entry { seq, at, kind, subject, part, facts, content, hash } = entry;
                    query
                        .bind(seq)
                        .bind(at)
                        .bind(kind)
                        .bind(subject)
                        .bind(part)
                        .bind(facts)
                        .bind(content)
                        .bind(hash)
                });
            self.run(insert).await?;
        }
        self.run(sqlx::query("COMMIT")).await.map(drop)
    }
}

fn insert_entries(count: usize) -> SqlStr {
    let row =
        |row: usize| (1..=8).map(|column| format!("${}", row * 8 + column)).collect::<Vec<_>>().join(", ");
    let rows = (0..count).map(row).collect::<Vec<_>>().join("), (");
    statement(format!(
        "INSERT INTO journal (seq, at, kind, subject, part, facts, content, hash) VALUES ({rows})"
    ))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Haste {
    Now,
    Soon,
}

pub(super) struct Writer {
    requests: mpsc::UnboundedSender<Request>,
}

enum Request {
    Change(Box<dyn Waiting>, Haste),
    Close,
}

impl Writer {
    pub fn start(database: Database, connection: AnyConnection) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        tokio::spawn(Committer { database, connection: Some(connection) }.run(inbox));
        Self { requests }
    }

    pub async fn submit<W: Write>(&self, change: W, haste: Haste) -> Result<W::Output> {
        let (done, outcome) = oneshot::channel();
        // If the writer is gone, `done` is dropped and that is reported below.
        let _ =
            self.requests.send(Request::Change(Box::new(Submitted { change, output: None, done }), haste));
        outcome.await.context("the audit database is closed")?
    }

    pub async fn close(&self) {
        let _ = self.requests.send(Request::Close);
        self.requests.closed().await;
    }
}

/// A submitted change, with its types hidden.
trait Waiting: Send {
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> BoxFuture<'a, Result<()>>;
    fn finish(self: Box<Self>, outcome: &Result<()>);
}

struct Submitted<W: Write> {
    change: W,
    output: Option<W::Output>,
    done: oneshot::Sender<Result<W::Output>>,
}

impl<W: Write> Waiting for Submitted<W> {
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.output = Some(self.change.apply(tx).await?);
            Ok(())
        })
    }

    fn finish(self: Box<Self>, outcome: &Result<()>) {
        let _ = self.done.send(match outcome {
            Ok(()) => self.output.context("the change was not applied"),
            Err(error) => Err(anyhow!("cannot write the audit database: {error}")),
        });
    }
}

struct Committer {
    database: Database,
    connection: Option<AnyConnection>,
}

impl Committer {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        let mut open = true;
        while open {
            let mut group = Vec::new();
            open = gather(&mut inbox, &mut group).await;
            if !group.is_empty() {
                self.commit_or_split(group).await;
            }
        }
        if let Some(connection) = self.connection.take() {
            let _ = connection.close().await;
        }
    }

    /// One bad change must not fail the others in its group.
    async fn commit_or_split(&mut self, mut group: Vec<Box<dyn Waiting>>) {
        let outcome = match self.begin().await {
            Ok(tx) => self.commit(tx, &mut group).await,
            unreachable => {
                let outcome = unreachable.map(drop);
                return group.into_iter().for_each(|change| change.finish(&outcome));
            }
        };
        if outcome.is_ok() || group.len() == 1 {
            return group.into_iter().for_each(|change| change.finish(&outcome));
        }
        let second_half = group.split_off(group.len() / 2);
        Box::pin(self.commit_or_split(group)).await;
        Box::pin(self.commit_or_split(second_half)).await;
    }

    async fn begin(&mut self) -> Result<Tx> {
        let dialect = self.database.dialect();
        // A kept connection may have died with a restart of the server.
        if let Some(kept) = self.connection.take()
            && let Ok(Ok(tx)) = timeout(PATIENCE, Tx::begin(kept, dialect)).await
        {
            return Ok(tx);
        }
        timeout(PATIENCE, async { Tx::begin(self.database.connect().await?, dialect).await }).await?
    }

    async fn commit(&mut self, mut tx: Tx, group: &mut [Box<dyn Waiting>]) -> Result<()> {
        let work = async {
            for change in group {
                change.apply(&mut tx).await?;
            }
            tx.commit().await
        };
        let outcome = timeout(PATIENCE, work).await?;
        if outcome.is_err() {
            // SQLite rolls back by itself on a full disk, so this may have nothing to do.
            let _ = timeout(PATIENCE, tx.run(sqlx::query("ROLLBACK"))).await?;
        }
        self.connection = Some(tx.connection);
        outcome
    }
}

/// Waits for a group of changes. Returns false once no more will come.
async fn gather(inbox: &mut mpsc::UnboundedReceiver<Request>, group: &mut Vec<Box<dyn Waiting>>) -> bool {
    let mut next = inbox.recv().await;
    let due = Instant::now() + LINGER;
    let mut hurried = false;
    while let Some(Request::Change(change, haste)) = next {
        group.push(change);
        hurried |= haste == Haste::Now;
        if group.len() == MAX_GROUP || (hurried && inbox.is_empty()) {
            return true;
        }
        match timeout_at(due, inbox.recv()).await {
            Ok(request) => next = request,
            Err(_) => return true,
        }
    }
    false
}
