//! The one writer. It commits whatever is waiting as a group, so that many changes share one sync.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::{AnyConnection, Connection, Executor};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::file::OpenFiles;
use super::tx::Tx;
use super::{Database, Dialect};

const MAX_GROUP: usize = 128;
/// How long an unhurried change waits for others to share its commit.
const LINGER: Duration = Duration::from_millis(20);
/// A connection that is silent for this long is dead.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a new connection or the write lock is waited for. It is a little over SQLite's own wait.
const BEGIN_PATIENCE: Duration = Duration::from_secs(11);
/// For this long after a write has failed, the store counts as not writable.
const FAILURE_LASTS: Duration = Duration::from_secs(3);

/// A change to the store. It may be applied again after a rollback, or after a commit whose confirmation was lost.
pub trait Write: Send + Sync + 'static {
    type Output: Send + 'static;

    fn apply(&self, tx: &mut Tx) -> impl Future<Output = Result<Self::Output>> + Send;
}

impl<W: Write> Write for Arc<W> {
    type Output = W::Output;

    fn apply(&self, tx: &mut Tx) -> impl Future<Output = Result<Self::Output>> + Send {
        W::apply(self, tx)
    }
}

/// Whether a change is committed at once, or may wait briefly to share a commit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Urgency {
    Now,
    Soon,
}

/// The handle to the task that makes every change to the store.
pub(super) struct Writer {
    requests: mpsc::UnboundedSender<WriterRequest>,
    failed_at: Mutex<Option<Instant>>,
}

enum WriterRequest {
    Change(Box<dyn PendingChange>, Urgency),
    Close,
}

impl Writer {
    /// Takes over the connection that prepared the database.
    pub fn start(database: Database, connection: AnyConnection) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        let files = match &database {
            Database::Sqlite(path) => Some(OpenFiles::of(path)),
            _ => None,
        };
        let committer = Committer {
            files,
            database,
            connection: Some(connection),
        };
        tokio::spawn(committer.run(inbox));
        Self {
            requests,
            failed_at: Mutex::default(),
        }
    }

    pub fn has_just_failed(&self) -> bool {
        self.failed_at
            .lock()
            .is_some_and(|time| time.elapsed() < FAILURE_LASTS)
    }

    pub async fn submit<W: Write>(&self, change: W, urgency: Urgency) -> Result<W::Output> {
        let (done, outcome) = oneshot::channel();
        let submitted = Box::new(Submitted {
            change,
            output: None,
            done,
        });
        // If the writer is gone, `done` is dropped and that is reported below.
        let _ = self
            .requests
            .send(WriterRequest::Change(submitted, urgency));
        // The writer may be busy with earlier groups, each of which can take that long.
        let outcome = timeout(3 * PATIENCE, outcome)
            .await
            .context("the audit database does not answer")?;
        let outcome = outcome.context("the audit database is closed")?;
        if outcome.is_err() {
            *self.failed_at.lock() = Some(Instant::now());
        }
        outcome
    }

    pub async fn close(&self) {
        let _ = self.requests.send(WriterRequest::Close);
        self.requests.closed().await;
    }
}

/// A submitted change, with its types hidden.
trait PendingChange: Send {
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> BoxFuture<'a, Result<()>>;
    fn finish(self: Box<Self>, outcome: &Result<()>);
}

struct Submitted<W: Write> {
    change: W,
    output: Option<W::Output>,
    done: oneshot::Sender<Result<W::Output>>,
}

impl<W: Write> PendingChange for Submitted<W> {
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.output = Some(self.change.apply(tx).await?);
            Ok(())
        })
    }

    fn finish(self: Box<Self>, outcome: &Result<()>) {
        let _ = self.done.send(match outcome {
            Ok(()) => self.output.context("the change was not applied"),
            Err(error) => Err(anyhow!("cannot write the audit database: {error:#}")),
        });
    }
}

/// The writer's task, with its connection.
struct Committer {
    database: Database,
    connection: Option<AnyConnection>,
    /// Those that the connection has open.
    files: Option<OpenFiles>,
}

impl Committer {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<WriterRequest>) {
        let mut open = true;
        while open {
            let mut group = Vec::new();
            open = gather(&mut inbox, &mut group).await;
            if group.is_empty() {
                continue;
            }
            // A panic drops the group, whose writers are told that, and the connection, which rolls back.
            let committed = AssertUnwindSafe(self.commit_or_split(group))
                .catch_unwind()
                .await;
            if let Ok(Err(error)) = committed {
                // What came during that wait would only wait as long again.
                let outcome = Err(error);
                while let Ok(request) = inbox.try_recv() {
                    match request {
                        WriterRequest::Change(change, _) => change.finish(&outcome),
                        WriterRequest::Close => open = false,
                    }
                }
            }
        }
        if let Some(connection) = self.connection.take() {
            let _ = connection.close().await;
        }
    }

    /// One bad change must not fail the others in its group. The error is that no transaction could begin.
    async fn commit_or_split(&mut self, mut group: Vec<Box<dyn PendingChange>>) -> Result<()> {
        let outcome = match self.begin().await {
            Ok(tx) => self.commit(tx, &mut group).await,
            Err(error) => {
                let outcome = Err(error);
                finish_all(group, &outcome);
                return outcome;
            }
        };
        if outcome.is_ok() || group.len() == 1 {
            finish_all(group, &outcome);
            return Ok(());
        }
        let second_half = group.split_off(group.len() / 2);
        let first = Box::pin(self.commit_or_split(group)).await;
        if first.is_err() {
            finish_all(second_half, &first);
            return first;
        }
        Box::pin(self.commit_or_split(second_half)).await
    }

    async fn begin(&mut self) -> Result<Tx> {
        let dialect = self.database.dialect();
        if let Some(Err(error)) = self.files.as_ref().map(OpenFiles::check) {
            // If the main file was only moved, this puts in it what is still in the log.
            if let Some(connection) = &mut self.connection {
                let _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").await;
            }
            return Err(error);
        }
        if let Some(kept) = &mut self.connection {
            match timeout(BEGIN_PATIENCE, Tx::lock(kept, dialect)).await {
                Ok(Ok(head)) => {
                    return Ok(Tx::new(
                        self.connection.take().context("no connection")?,
                        dialect,
                        head,
                    ));
                }
                // A file cannot go away as a server can, so a new connection would fare no better.
                Ok(Err(error)) if dialect == Dialect::Sqlite => {
                    let _ = kept.execute("ROLLBACK").await;
                    return Err(error);
                }
                _ => self.connection = None,
            }
        }
        let anew = async {
            let mut connection = self.database.connect().await?;
            let head = Tx::lock(&mut connection, dialect).await?;
            anyhow::Ok(Tx::new(connection, dialect, head))
        };
        let tx = timeout(BEGIN_PATIENCE, anew)
            .await
            .context("it is locked, or does not answer")??;
        if let (Some(files), Database::Sqlite(path)) = (&mut self.files, &self.database) {
            *files = OpenFiles::of(path);
        }
        Ok(tx)
    }

    async fn commit(&mut self, mut tx: Tx, group: &mut [Box<dyn PendingChange>]) -> Result<()> {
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
        self.connection = Some(tx.into_connection());
        outcome
    }
}

fn finish_all(group: Vec<Box<dyn PendingChange>>, outcome: &Result<()>) {
    for change in group {
        change.finish(outcome);
    }
}

/// Waits for a group of changes. Returns false once no more will come.
async fn gather(
    inbox: &mut mpsc::UnboundedReceiver<WriterRequest>,
    group: &mut Vec<Box<dyn PendingChange>>,
) -> bool {
    let mut next = inbox.recv().await;
    let due = Instant::now() + LINGER;
    let mut hurried = false;
    while let Some(WriterRequest::Change(change, urgency)) = next {
        group.push(change);
        if urgency == Urgency::Now {
            hurried = true;
        }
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
