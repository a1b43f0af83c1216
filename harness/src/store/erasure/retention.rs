//! Erases what is older than the admin wants kept, by a clock that cannot jump.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sqlx::Row;

use super::{Erasure, Scope};
use crate::store::Store;
use crate::store::sql::composed;

/// The setting that holds the retention clock's last reading. It is empty while the clock is not in use.
const CLOCK: &str = "retention_clock";
/// After downtime, the retention clock gains on the real one at this rate.
const CATCH_UP_RATE: u32 = 2;
/// A record dated this long before an earlier one was stamped by a wrong clock.
const SKEW: SignedDuration = SignedDuration::from_hours(24);
const ROWS_PER_STEP: i64 = 1_000;

/// How long exchanges, and the results in them, are kept. `None` keeps them for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub exchanges: Option<Duration>,
    pub results: Option<Duration>,
}

/// Follows the system's clock, but never faster than twice the time that this process saw pass.
pub struct RetentionClock {
    read_at: Instant,
}

/// What a sweep reads of one exchange.
struct SweptRow {
    seq: i64,
    id: String,
    asked_at: String,
    /// It has content in the sweep's scope, or may yet get some.
    has_content: bool,
}

impl RetentionClock {
    /// Call before this process records any question, since the first reading is the last question's time.
    /// A clock that is not `in_use` is reset, so that it is not far behind when retention is next set.
    pub async fn start(store: &Store, in_use: bool) -> Result<Self> {
        let reading = store.settings().get(CLOCK).await?;
        let was_in_use = reading.is_some_and(|time| !time.is_empty());
        if in_use && !was_in_use {
            let last =
                sqlx::query_scalar("SELECT asked_at FROM exchanges ORDER BY seq DESC LIMIT 1");
            let last: Option<String> = last.fetch_optional(&store.pool).await?;
            store
                .settings()
                .set(CLOCK, &last.unwrap_or_default())
                .await?;
        } else if was_in_use && !in_use {
            store.settings().set(CLOCK, "").await?;
        }
        Ok(Self {
            read_at: Instant::now(),
        })
    }

    pub async fn read(&mut self, store: &Store, now: Timestamp) -> Result<Timestamp> {
        let passed = std::mem::replace(&mut self.read_at, Instant::now()).elapsed();
        let last = store.settings().parsed(CLOCK).await?.unwrap_or(now);
        let trusted = now.min(last.checked_add(passed * CATCH_UP_RATE)?);
        store
            .settings()
            .set(CLOCK, &trusted.max(last).to_string())
            .await?;
        Ok(trusted)
    }
}

impl Erasure<'_> {
    /// Returns how many exchanges lost content.
    pub async fn expire(self, retention: Retention, now: Timestamp) -> Result<usize> {
        let mut count = 0;
        let sweeps = [
            ("expired", retention.exchanges, Scope::Whole),
            ("results_expired", retention.results, Scope::Results),
        ];
        for (cursor, age, scope) in sweeps {
            if let Some(cutoff) = age.and_then(|age| now.checked_sub(age).ok()) {
                count += self.sweep(cursor, &scope, cutoff).await?;
            }
        }
        let mut proposals = Vec::new();
        if let Some(cutoff) = retention
            .exchanges
            .and_then(|age| now.checked_sub(age).ok())
        {
            for lesson in self.store.lessons().all().await? {
                if !lesson.is_approved && lesson.at < cutoff {
                    proposals.push((lesson.name, Scope::Lesson));
                }
            }
        }
        if count > 0 || !proposals.is_empty() {
            self.erase(proposals, |_| ()).await?;
            self.clear_traces().await?;
        }
        Ok(count)
    }

    /// Goes in the order of recording, from the last exchange that the setting `cursor` names.
    async fn sweep(self, cursor: &str, scope: &Scope, cutoff: Timestamp) -> Result<usize> {
        let mut done: i64 = self.store.settings().parsed(cursor).await?.unwrap_or(0);
        // The cursor's own exchange is read again, since its date tells whether the next one's can be right.
        let mut read_to = done - 1;
        let mut latest_date = Timestamp::MIN;
        // The exchanges that have been read, and go as soon as one with a sound date is found to be due.
        let mut waiting = Vec::new();
        let mut is_held_up = false;
        let mut count = 0;
        loop {
            let rows = self.rows_after(read_to, scope).await?;
            let mut is_last = rows.is_empty();
            let mut due = Vec::new();
            for row in rows {
                let asked_at: Timestamp = row.asked_at.parse()?;
                read_to = row.seq;
                if row.seq > done && row.has_content {
                    waiting.push((row.id, scope.clone()));
                }
                if is_misdated(asked_at, latest_date) {
                    continue;
                }
                if asked_at >= cutoff {
                    is_last = true;
                    break;
                }
                latest_date = asked_at;
                done = done.max(row.seq);
                due.append(&mut waiting);
            }
            count += due.len();
            let busy = self.erase(due, |_| ()).await?;
            count -= busy.len();
            // The cursor stays before a question that awaits its reply, so that a later sweep comes back to it.
            if !busy.is_empty() {
                is_held_up = true;
            }
            if !is_held_up {
                self.store.settings().set(cursor, &done.to_string()).await?;
            }
            if is_last {
                return Ok(count);
            }
        }
    }

    async fn rows_after(self, seq: i64, scope: &Scope) -> Result<Vec<SweptRow>> {
        let has_content = match scope {
            Scope::Results => {
                "outcome = 'pending' OR EXISTS (SELECT 1 FROM lookups WHERE exchange_id = id AND result_salt IS NOT NULL)"
            }
            _ => "salt IS NOT NULL",
        };
        let read = sqlx::query(composed(format!(
            "SELECT seq, id, asked_at, CAST(CASE WHEN {has_content} THEN 1 ELSE 0 END AS BIGINT)
             FROM exchanges WHERE seq > $1 ORDER BY seq LIMIT $2"
        )));
        let read = read.bind(seq).bind(ROWS_PER_STEP);
        let mut rows = Vec::new();
        for row in read.fetch_all(&self.store.pool).await? {
            rows.push(SweptRow {
                seq: row.try_get(0)?,
                id: row.try_get(1)?,
                asked_at: row.try_get(2)?,
                has_content: row.try_get::<i64, _>(3)? != 0,
            });
        }
        Ok(rows)
    }
}

/// Whether the date is in the future, or long before that of an earlier record.
fn is_misdated(asked_at: Timestamp, latest_earlier: Timestamp) -> bool {
    asked_at.duration_since(Timestamp::now()) > SKEW
        || latest_earlier.duration_since(asked_at) > SKEW
}
