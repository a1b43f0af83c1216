//! A question's way through the store: recorded, leased to one process, advanced, and closed once replied to.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sqlx::SqlStr;

use super::allowance::Spent;
use super::record::{ASKED, CALLED, ENDED, RETURNED, Record};
use super::sql::sql;
use super::{Dialect, Store, Tx, Write};
use crate::exchange::{Exchange, Platform};

/// How long work stays with a process that has stopped renewing it.
pub const LEASE: Duration = Duration::from_secs(15);

static ASK: LazyLock<SqlStr> = LazyLock::new(|| ASKED.insert());
static CALL: LazyLock<SqlStr> = LazyLock::new(|| CALLED.insert());
static RETURN: LazyLock<SqlStr> =
    LazyLock::new(|| RETURNED.update("status", &["exchange_id", "position"]));
static END: LazyLock<SqlStr> = LazyLock::new(|| ENDED.update("outcome", &["id"]));

pub fn lease_end() -> i64 {
    (Timestamp::now() + LEASE).as_millisecond()
}

impl Tx {
    /// Records a question and returns its `seq`, or None if one from this origin is there already.
    pub async fn ask(
        &mut self,
        exchange: &Exchange,
        origin: &str,
        salt: &str,
    ) -> Result<Option<i64>> {
        let seq = self.next_seq();
        let record = Record::asked(exchange, seq, origin, salt);
        Ok(self
            .store(record.bound_to(&ASK), &record, &exchange.id, 0)
            .await?
            .then_some(seq))
    }

    pub async fn end(&mut self, id: &str, ended: &Record) -> Result<bool> {
        self.store(ended.bound_to(&END).bind(id), ended, id, 0)
            .await
    }

    pub async fn enqueue(
        &mut self,
        exchange: &Exchange,
        seq: i64,
        owner: &str,
        terms: &str,
        reply: &str,
    ) -> Result<()> {
        let text =
            "INSERT INTO queue (exchange_id, seq, platform, conversation, owner, lease_until, terms, reply)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let place = sql(text)
            .bind(&exchange.id)
            .bind(seq)
            .bind(exchange.platform.as_str());
        let lease = place
            .bind(&exchange.conversation)
            .bind(owner)
            .bind(lease_end());
        self.run(lease.bind(terms).bind(reply)).await.map(drop)
    }
}

/// What a running question has done since it was last saved.
#[derive(Default)]
pub struct Advance {
    pub id: String,
    pub owner: String,
    pub asker: String,
    pub day: String,
    pub tokens: i64,
    /// By position.
    pub called: Vec<(i64, Record)>,
    pub returned: Vec<(i64, Record)>,
    pub ended: Option<Record>,
}

impl Write for Advance {
    /// None if the question now belongs to another process.
    type Output = Option<Spent>;

    async fn apply(&self, tx: &mut Tx) -> Result<Option<Spent>> {
        let id = self.id.as_str();
        if tx.dialect() == Dialect::Postgres {
            let ours = sql("SELECT seq FROM queue WHERE exchange_id = $1 AND owner = $2");
            if tx.fetch(ours.bind(id).bind(&self.owner)).await?.is_empty() {
                return Ok(None);
            }
        }
        for (position, record) in &self.called {
            tx.store(record.bound_to(&CALL), record, id, *position)
                .await?;
        }
        for (position, record) in &self.returned {
            tx.store(
                record.bound_to(&RETURN).bind(id).bind(*position),
                record,
                id,
                *position,
            )
            .await?;
        }
        if let Some(ended) = &self.ended {
            tx.end(id, ended).await?;
        }
        tx.spend(&self.asker, &self.day, self.tokens)
            .await
            .map(Some)
    }
}

/// Renews one process's leases, and gives it the work on these platforms that others have dropped.
pub struct Renew {
    pub owner: String,
    pub platforms: Vec<Platform>,
    /// No other `serve` can be alive, so the leases of chat questions need not run out first.
    pub sole_server: bool,
}

pub struct Held {
    pub id: String,
    pub seq: i64,
    pub stop: bool,
}

impl Write for Renew {
    /// All that the process now holds, oldest first.
    type Output = Vec<Held>;

    async fn apply(&self, tx: &mut Tx) -> Result<Vec<Held>> {
        let text = "UPDATE queue SET owner = $1, lease_until = $2
                   WHERE owner = $1 OR ($3 LIKE '%' || platform || '%'
                                        AND (lease_until < $4 OR ($5 = 1 AND platform <> 'terminal')))
                   RETURNING exchange_id, seq, stop";
        let platforms: String = self
            .platforms
            .iter()
            .map(|platform| platform.as_str())
            .collect();
        let renew = sql(text)
            .bind(&self.owner)
            .bind(lease_end())
            .bind(&platforms);
        let renew = renew
            .bind(Timestamp::now().as_millisecond())
            .bind(i64::from(self.sole_server));
        let mut held = Vec::new();
        for row in tx.fetch(renew).await? {
            held.push(Held {
                id: row.text(0)?.to_owned(),
                seq: row.int(1)?,
                stop: row.int(2)? != 0,
            });
        }
        held.sort_by_key(|work| work.seq);
        Ok(held)
    }
}

/// Counts a restart of dropped work.
pub struct Restart(pub String);

pub struct Dropped {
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
        let text = "UPDATE queue SET restarts = restarts + 1 WHERE exchange_id = $1
                   RETURNING restarts, ran_alone, terms, reply,
                             coalesce((SELECT salt FROM exchanges WHERE id = $1), '')";
        let rows = tx.fetch(sql(text).bind(&self.0)).await?;
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        Ok(Some(Dropped {
            restarts: row.int(0)?,
            ran_alone: row.int(1)? != 0,
            terms: row.text(2)?.to_owned(),
            reply: row.text(3)?.to_owned(),
            salt: row.text(4)?.to_owned(),
        }))
    }
}

/// A change to the queue row of the exchange with this id.
pub struct Mark(pub String, pub Marking);

pub enum Marking {
    /// What has been posted so far.
    Reply(String),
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
        let about = |text: &'static str| sql(text).bind(&self.0);
        let change = match &self.1 {
            Marking::Reply(reply) => {
                about("UPDATE queue SET reply = $2 WHERE exchange_id = $1").bind(reply)
            }
            Marking::RunsAlone => about("UPDATE queue SET ran_alone = 1 WHERE exchange_id = $1"),
            Marking::Stop => about("UPDATE queue SET stop = 1 WHERE exchange_id = $1"),
            Marking::Closed => about("DELETE FROM queue WHERE exchange_id = $1"),
        };
        Ok(tx.run(change).await? > 0)
    }
}

impl Store {
    /// Whether an earlier question in this conversation still awaits its reply.
    pub async fn has_earlier_work(&self, conversation: &str, seq: i64) -> Result<bool> {
        let earlier =
            sqlx::query("SELECT seq FROM queue WHERE conversation = $1 AND seq < $2 LIMIT 1");
        Ok(earlier
            .bind(conversation)
            .bind(seq)
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }
}
