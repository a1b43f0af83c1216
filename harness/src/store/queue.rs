//! A question's way through the store: recorded, leased to one process, advanced, and closed once replied to.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sqlx::{Row, SqlStr};

use super::record::{ASKED, CALLED, ENDED, RETURNED, Record};
use super::sql::{composed, placeholders};
use super::{Store, Tx, Write};
use crate::exchange::Exchange;
use crate::limits::Spent;
use crate::platform::Platform;

/// How long work stays with a process that has stopped renewing it.
pub const LEASE: Duration = Duration::from_secs(15);

static ASK: LazyLock<SqlStr> = LazyLock::new(|| ASKED.insert());
static CALL: LazyLock<SqlStr> = LazyLock::new(|| CALLED.insert());
static RETURN: LazyLock<SqlStr> =
    LazyLock::new(|| RETURNED.update("status", &["exchange_id", "position"]));
static END: LazyLock<SqlStr> = LazyLock::new(|| ENDED.update("outcome", &["id"]));

/// The questions that await their reply.
#[derive(Clone, Copy)]
pub struct Queue<'a> {
    pub(super) store: &'a Store,
}

/// The state of the questions that are ahead of one in its conversation.
pub(crate) enum EarlierWork {
    Running,
    BeingPosted,
    None,
}

impl Queue<'_> {
    /// How far the earlier questions in this conversation have got.
    pub(crate) async fn earlier_work(self, conversation: &str, seq: i64) -> Result<EarlierWork> {
        let sql = "SELECT (SELECT outcome FROM exchanges WHERE id = exchange_id) FROM queue WHERE conversation = $1 AND seq < $2";
        let outcomes: Vec<String> = sqlx::query_scalar(sql)
            .bind(conversation)
            .bind(seq)
            .fetch_all(&self.store.pool)
            .await?;
        Ok(if outcomes.iter().any(|outcome| outcome == "pending") {
            EarlierWork::Running
        } else if outcomes.is_empty() {
            EarlierWork::None
        } else {
            EarlierWork::BeingPosted
        })
    }

    /// The last `seq` up to which every exchange has ended, or was abandoned in a terminal.
    pub async fn settled(self) -> Result<i64> {
        let sql = "SELECT coalesce(
                       (SELECT min(seq) - 1 FROM queue WHERE (platform <> 'terminal' OR lease_until > $1)
                          AND (SELECT outcome FROM exchanges WHERE id = exchange_id) = 'pending'),
                       (SELECT max(seq) FROM journal), 0)";
        Ok(sqlx::query_scalar(sql)
            .bind(Timestamp::now().as_millisecond())
            .fetch_one(&self.store.pool)
            .await?)
    }
}

pub(super) fn lease_end() -> i64 {
    (Timestamp::now() + LEASE).as_millisecond()
}

/// A new row of the queue.
pub(crate) struct QueueEntry<'a> {
    pub exchange: &'a Exchange,
    pub seq: i64,
    pub owner: &'a str,
    /// The asker and the question's options, as JSON.
    pub terms: &'a str,
    pub reply: &'a str,
}

impl Tx {
    /// Records a question and returns its `seq`, or None if one from this origin is there already.
    pub(crate) async fn ask(
        &mut self,
        exchange: &Exchange,
        origin: &str,
        salt: &str,
    ) -> Result<Option<i64>> {
        let seq = self.next_seq();
        let record = Record::asked(exchange, seq, origin, salt);
        let is_new = self
            .store(record.bound_to(&ASK), &record, &exchange.id, 0)
            .await?;
        Ok(is_new.then_some(seq))
    }

    pub(crate) async fn end(&mut self, id: &str, ended: &Record) -> Result<bool> {
        self.store(ended.bound_to(&END).bind(id), ended, id, 0)
            .await
    }

    pub(crate) async fn enqueue(&mut self, entry: QueueEntry<'_>) -> Result<()> {
        let sql = "INSERT INTO queue (exchange_id, seq, platform, conversation, owner, lease_until, terms, reply)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let insert = sqlx::query(sql)
            .bind(&entry.exchange.id)
            .bind(entry.seq)
            .bind(entry.exchange.platform.as_ref())
            .bind(&entry.exchange.conversation)
            .bind(entry.owner)
            .bind(lease_end())
            .bind(entry.terms)
            .bind(entry.reply);
        self.run(insert).await?;
        Ok(())
    }
}

/// What a running question has done since it was last saved.
#[derive(Default)]
pub(crate) struct Advance {
    pub id: String,
    /// The process that must still hold the question. None where no other could have taken it.
    pub owner: Option<String>,
    pub asker: String,
    pub day: String,
    pub tokens: i64,
    /// The new calls and results, each with its lookup's position.
    pub called: Vec<(i64, Record)>,
    pub returned: Vec<(i64, Record)>,
    pub ended: Option<Record>,
}

impl Write for Advance {
    /// None if the question now belongs to another process.
    type Output = Option<Spent>;

    async fn apply(&self, tx: &mut Tx) -> Result<Option<Spent>> {
        let id = self.id.as_str();
        if let Some(owner) = &self.owner {
            let ours = sqlx::query("SELECT seq FROM queue WHERE exchange_id = $1 AND owner = $2");
            if tx.fetch(ours.bind(id).bind(owner)).await?.is_empty() {
                return Ok(None);
            }
        }
        let mut is_new = false;
        for (position, record) in &self.called {
            is_new = tx
                .store(record.bound_to(&CALL), record, id, *position)
                .await?
                || is_new;
        }
        for (position, record) in &self.returned {
            let update = record.bound_to(&RETURN).bind(id).bind(*position);
            is_new = tx.store(update, record, id, *position).await? || is_new;
        }
        if let Some(ended) = &self.ended {
            is_new = tx.end(id, ended).await? || is_new;
        }
        // If no row changed, this write was committed before, and its tokens with it.
        let tokens = if is_new { self.tokens } else { 0 };
        tx.spend(&self.asker, &self.day, tokens).await.map(Some)
    }
}

impl Advance {
    /// Whether it changes a row. Only such a write can tell if it is being repeated, so only it may carry tokens.
    pub fn has_records(&self) -> bool {
        !self.called.is_empty() || !self.returned.is_empty() || self.ended.is_some()
    }
}

/// Renews one process's leases, and gives it the work on these platforms that others have dropped.
pub(crate) struct Renew {
    pub owner: String,
    /// Never empty.
    pub platforms: Vec<Platform>,
    /// No other `serve` can be alive, so the leases of chat questions need not run out first.
    pub is_sole_server: bool,
}

/// A question that a process holds the lease on.
pub(crate) struct Leased {
    pub id: String,
    pub seq: i64,
    /// Someone has asked it to stop.
    pub stop: bool,
}

impl Write for Renew {
    /// All that the process now holds, oldest first.
    type Output = Vec<Leased>;

    async fn apply(&self, tx: &mut Tx) -> Result<Vec<Leased>> {
        let platforms = placeholders(4, self.platforms.len());
        let sql = format!(
            "UPDATE queue SET owner = $1, lease_until = $2
             WHERE owner = $1
                OR (platform IN ({platforms}) AND (lease_until < $3 OR ($4 = 1 AND platform <> 'terminal')))
             RETURNING exchange_id, seq, stop"
        );
        let mut renew = sqlx::query(composed(sql))
            .bind(&self.owner)
            .bind(lease_end())
            .bind(Timestamp::now().as_millisecond())
            .bind(i64::from(self.is_sole_server));
        for platform in &self.platforms {
            renew = renew.bind(platform.as_ref());
        }
        let mut leased = Vec::new();
        for row in tx.fetch(renew).await? {
            leased.push(Leased {
                id: row.try_get("exchange_id")?,
                seq: row.try_get("seq")?,
                stop: row.try_get::<i64, _>("stop")? != 0,
            });
        }
        leased.sort_by_key(|work| work.seq);
        Ok(leased)
    }
}

/// Counts a restart of a dropped question.
pub(crate) struct Restart {
    pub id: String,
}

/// What the queue holds of a question that another process dropped.
pub(crate) struct Dropped {
    pub restarts: i64,
    pub ran_alone: bool,
    pub terms: String,
    pub reply: String,
    pub salt: String,
}

impl Write for Restart {
    /// None if it has been closed meanwhile.
    type Output = Option<Dropped>;

    async fn apply(&self, tx: &mut Tx) -> Result<Option<Dropped>> {
        let sql = "UPDATE queue SET restarts = restarts + 1 WHERE exchange_id = $1
                   RETURNING restarts, ran_alone, terms, reply,
                             coalesce((SELECT salt FROM exchanges WHERE id = $1), '') AS salt";
        let rows = tx.fetch(sqlx::query(sql).bind(&self.id)).await?;
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        Ok(Some(Dropped {
            restarts: row.try_get("restarts")?,
            ran_alone: row.try_get::<i64, _>("ran_alone")? != 0,
            terms: row.try_get("terms")?,
            reply: row.try_get("reply")?,
            salt: row.try_get("salt")?,
        }))
    }
}

/// A change to the queue row of the exchange with this id.
pub(crate) struct Mark(pub String, pub Marking);

/// What a [`Mark`] notes.
pub(crate) enum Marking {
    /// What has been posted so far.
    Reply(String),
    /// It may have crashed the bot, and is being run again apart from the other such questions.
    RunsAlone,
    /// Asks whichever process has it to stop.
    Stop,
    /// Its reply is posted.
    Closed,
}

impl Write for Mark {
    /// Whether it was in the queue.
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let Self(id, marking) = self;
        let change = match marking {
            Marking::Reply(reply) => {
                sqlx::query("UPDATE queue SET reply = $2 WHERE exchange_id = $1")
                    .bind(id)
                    .bind(reply)
            }
            Marking::RunsAlone => {
                sqlx::query("UPDATE queue SET ran_alone = 1 WHERE exchange_id = $1").bind(id)
            }
            Marking::Stop => {
                sqlx::query("UPDATE queue SET stop = 1 WHERE exchange_id = $1").bind(id)
            }
            Marking::Closed => sqlx::query("DELETE FROM queue WHERE exchange_id = $1").bind(id),
        };
        Ok(tx.run(change).await? > 0)
    }
}
