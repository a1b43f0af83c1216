//! Erases what is older than the admin wants kept, by a clock that cannot jump.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::{Erasure, Scope};
use crate::store::Store;
use crate::store::sql::composed;

const CLOCK: &str = "retention_clock";
/// After downtime, the retention clock gains on the real one at this rate.
const CATCH_UP_RATE: u32 = 2;
/// A record dated this long before an earlier one was stamped by a wrong clock.
const SKEW: SignedDuration = SignedDuration::from_hours(24);
const ROWS_PER_STEP: i64 = 1_000;

/// None keeps for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub exchanges: Option<Duration>,
    pub results: Option<Duration>,
}

/// Follows the system's clock, but never faster than twice the time that this process saw pass.
pub struct RetentionClock {
    read_at: Instant,
}

impl RetentionClock {
    /// Call before this process records any question, since the first reading is the last question's time.
    /// A clock that is not `in_use` is reset, so that it is not far behind when retention is next set.
    pub async fn start(store: &Store, in_use: bool) -> Result<Self> {
        if store
            .settings()
            .get(CLOCK)
            .await?
            .is_some_and(|time| !time.is_empty())
            != in_use
        {
            let last =
                sqlx::query_scalar("SELECT asked_at FROM exchanges ORDER BY seq DESC LIMIT 1");
            let last: Option<String> = last.fetch_optional(&store.pool).await?;
            store
                .settings()
                .set(CLOCK, &last.filter(|_| in_use).unwrap_or_default())
                .await?;
        }
        Ok(Self {
            read_at: Instant::now(),
        })
    }

    pub async fn read(&mut self, store: &Store, now: Timestamp) -> Result<Timestamp> {
        let passed = std::mem::replace(&mut self.read_at, Instant::now()).elapsed();
        let last = store
            .settings()
            .get(CLOCK)
            .await?
            .and_then(|time| time.parse().ok())
            .unwrap_or(now);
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
        if count > 0 {
            self.clear_traces().await?;
        }
        Ok(count)
    }

    /// Goes in the order of recording, from the last exchange that the setting `cursor` names.
    async fn sweep(self, cursor: &str, scope: &Scope, cutoff: Timestamp) -> Result<usize> {
        let mut done: i64 = self
            .store
            .settings()
            .get(cursor)
            .await?
            .and_then(|seq| seq.parse().ok())
            .unwrap_or(0);
        let (mut read_to, mut count, mut waiting, mut latest) =
            (done - 1, 0, Vec::new(), Timestamp::MIN);
        let mut is_held_up = false;
        loop {
            let rows = self.after(read_to, scope).await?;
            let (mut due, mut is_last) = (Vec::new(), rows.is_empty());
            for (seq, id, asked_at, has_content) in rows {
                let asked_at: Timestamp = asked_at.parse()?;
                read_to = seq;
                if seq > done && has_content != 0 {
                    waiting.push((id, scope.clone()));
                }
                // A record with a date that cannot be right goes when one that came after it does.
                if asked_at.duration_since(Timestamp::now()) > SKEW
                    || latest.duration_since(asked_at) > SKEW
                {
                    continue;
                } else if asked_at >= cutoff {
                    is_last = true;
                    break;
                }
                (latest, done) = (asked_at, done.max(seq));
                due.append(&mut waiting);
            }
            count += due.len();
            let busy = self.erase(due, |_| ()).await?;
            count -= busy.len();
            // The cursor stays before a question that awaits its reply, so that a later sweep comes back to it.
            is_held_up |= !busy.is_empty();
            if !is_held_up {
                self.store.settings().set(cursor, &done.to_string()).await?;
            }
            if is_last {
                return Ok(count);
            }
        }
    }

    /// The next exchanges: each one's `seq`, id and time, and 1 if it has content in this scope or may yet get it.
    async fn after(self, seq: i64, scope: &Scope) -> Result<Vec<(i64, String, String, i64)>> {
        let has_content = match scope {
            Scope::Results => {
                "outcome = 'pending' OR EXISTS (SELECT 1 FROM lookups WHERE exchange_id = id AND result_salt IS NOT NULL)"
            }
            _ => "salt IS NOT NULL",
        };
        let read = sqlx::query_as(composed(format!(
            "SELECT seq, id, asked_at, CAST(CASE WHEN {has_content} THEN 1 ELSE 0 END AS BIGINT)
             FROM exchanges WHERE seq > $1 ORDER BY seq LIMIT $2"
        )));
        Ok(read
            .bind(seq)
            .bind(ROWS_PER_STEP)
            .fetch_all(&self.store.pool)
            .await?)
    }
}
