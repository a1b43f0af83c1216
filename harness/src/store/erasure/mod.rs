//! Removes content and its salt. The journal keeps the digests, and gains an entry that says so.

mod retention;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use sqlx::{Executor, Row};

pub use self::retention::{Retention, RetentionClock};
use super::search::{Detail, Filter, Order, Pace, Pages, terms};
use crate::store::record::{ASKED, CALLED, ENDED, RATED, RETURNED, Shape};
use crate::store::sql::{composed, stored_time};
use crate::store::{Dialect, Store, Tx, Write};

/// Journal kinds. Subject: the exchange's id. Part: 0, or the `seq` of one rating.
pub(super) const ERASED: &str = "erased";
pub(super) const RESULTS_ERASED: &str = "results_erased";
/// How long one transaction goes on erasing.
const SLICE: Duration = Duration::from_millis(10);
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(30);

pub enum Target {
    /// All that this id asked or rated.
    User(String),
    /// Exchanges with this text anywhere in them, whatever its case and accents.
    Matching(String),
    Before(Timestamp),
    Exchange(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Whole,
    Results,
    /// The rating with this `seq`.
    Rating(i64),
}

/// Removing content, on request or by age.
#[derive(Clone, Copy)]
pub struct Erasure<'a> {
    pub(super) store: &'a Store,
}

impl Erasure<'_> {
    /// What erasing would remove, by exchange id. This reads the records themselves, not the index.
    pub async fn erasable(self, target: &Target) -> Result<Vec<(String, Scope)>> {
        let (sql, value) = match target {
            Target::Matching(text) => return self.holding(text).await,
            Target::User(user) => (
                "SELECT id, CAST(0 AS BIGINT) FROM exchanges WHERE user_id = $1
                 UNION ALL SELECT exchange_id, seq FROM ratings WHERE user_id = $1",
                user.clone(),
            ),
            Target::Before(time) => (
                "SELECT id, CAST(0 AS BIGINT) FROM exchanges WHERE asked_at < $1 AND salt IS NOT NULL",
                stored_time(*time),
            ),
            Target::Exchange(id) => (
                "SELECT id, CAST(0 AS BIGINT) FROM exchanges WHERE id = $1 AND salt IS NOT NULL",
                id.clone(),
            ),
        };
        let rows: Vec<(String, i64)> = sqlx::query_as(sql)
            .bind(value)
            .fetch_all(&self.store.pool)
            .await?;
        Ok(rows
            .into_iter()
            .map(|(id, seq)| {
                (
                    id,
                    if seq == 0 {
                        Scope::Whole
                    } else {
                        Scope::Rating(seq)
                    },
                )
            })
            .collect())
    }

    /// Returns the ids that were left, because their questions are still being answered.
    pub async fn erase(
        self,
        items: Vec<(String, Scope)>,
        progress: impl Fn(usize),
    ) -> Result<Vec<String>> {
        let (items, mut done, mut busy) = (Arc::<[_]>::from(items), 0, Vec::new());
        while done < items.len() {
            let started = Instant::now();
            let (count, left) = self
                .store
                .write(Erase {
                    items: items.clone(),
                    from: done,
                })
                .await?;
            done += count;
            busy.extend(left);
            progress(done);
            Pace::Shared.rest(started).await;
        }
        Ok(busy)
    }

    /// Removes what erasing leaves behind: terms in the index, and old pages in SQLite's log.
    pub async fn clear_traces(self) -> Result<()> {
        self.store.search().catch_up(Pace::Shared).await?;
        let mut connection = self.store.database.connect().await?;
        if self.store.dialect() == Dialect::Postgres {
            connection
                .execute("VACUUM exchanges, lookups, ratings, search, queue, allowances")
                .await?;
            return Ok(());
        }
        // A truncating checkpoint blocks writers while it waits for readers, so it waits only briefly.
        connection.execute("PRAGMA busy_timeout = 20").await?;
        let started = Instant::now();
        while started.elapsed() < CHECKPOINT_PATIENCE {
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").await?;
            if connection
                .fetch_one("PRAGMA wal_checkpoint(TRUNCATE)")
                .await?
                .try_get::<i64, _>(0)?
                == 0
            {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        bail!(
            "another program is reading {}, so its log may still hold erased text; close it and erase again",
            self.store.database
        )
    }

    async fn holding(self, text: &str) -> Result<Vec<(String, Scope)>> {
        let sought = text::fold(text.trim());
        if sought.trim().is_empty() {
            bail!("empty text would match every exchange");
        }
        // An exchange shows only each person's latest rating, but the earlier ones are stored too.
        let reasons = sqlx::query_as("SELECT exchange_id, reason FROM ratings WHERE reason <> ''");
        let mut reasons: Vec<(String, String)> = reasons.fetch_all(&self.store.pool).await?;
        reasons.retain(|(_, reason)| text::fold(reason).contains(&sought));
        let rated: HashSet<_> = reasons.into_iter().map(|(id, _)| id).collect();
        let mut pages = self
            .store
            .search()
            .find(&Filter::default(), Order::Oldest, Detail::Whole)
            .await?;
        let mut items = Vec::new();
        loop {
            let page = pages.next(Pages::BATCH).await?;
            if page.is_empty() {
                return Ok(items);
            }
            for exchange in page.into_iter().map(|found| found.exchange) {
                let notices = exchange.notices.iter().map(|notice| &notice.text);
                let titles = exchange.exhibits.iter().map(|exhibit| &exhibit.title);
                let labels = notices
                    .chain(titles)
                    .chain([&exchange.user_name])
                    .map(|text| text::fold(text));
                if rated.contains(&exchange.id)
                    || labels
                        .chain(terms::texts(&exchange))
                        .any(|text| text.contains(&sought))
                {
                    items.push((exchange.id, Scope::Whole));
                }
            }
        }
    }
}

struct Erase {
    items: Arc<[(String, Scope)]>,
    from: usize,
}

impl Write for Erase {
    /// How many items it got through, and which of them it had to leave.
    type Output = (usize, Vec<String>);

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        let (started, mut count, mut busy) = (Instant::now(), 0, Vec::new());
        for (id, scope) in &self.items[self.from..] {
            match scope {
                Scope::Rating(seq) => erase_ratings(tx, id, Some(*seq)).await?,
                _ if is_in_hand(tx, id).await? => busy.push(id.clone()),
                Scope::Results => erase_results(tx, id).await?,
                Scope::Whole => erase_whole(tx, id).await?,
            }
            count += 1;
            if started.elapsed() > SLICE {
                break;
            }
        }
        Ok((count, busy))
    }
}

async fn is_in_hand(tx: &mut Tx, id: &str) -> Result<bool> {
    let text = "SELECT seq FROM queue WHERE exchange_id = $1
               AND (lease_until > $2 OR (SELECT outcome FROM exchanges WHERE id = $1) = 'pending')";
    let query = sqlx::query(text)
        .bind(id)
        .bind(Timestamp::now().as_millisecond());
    Ok(!tx.fetch(query).await?.is_empty())
}

async fn erase_whole(tx: &mut Tx, id: &str) -> Result<()> {
    erase_results(tx, id).await?;
    erase_ratings(tx, id, None).await?;
    tx.run(sqlx::query("DELETE FROM queue WHERE exchange_id = $1").bind(id))
        .await?;
    tx.run(sqlx::query(blank(&[&CALLED], "exchange_id = $1")).bind(id))
        .await?;
    if tx
        .run(sqlx::query(blank(&[&ASKED, &ENDED], "id = $1")).bind(id))
        .await?
        > 0
    {
        tx.append(ERASED, id, 0, "", "");
    }
    Ok(())
}

/// Exhibits hold rows of results too, but they are part of the answer, and go with it.
async fn erase_results(tx: &mut Tx, id: &str) -> Result<()> {
    if tx
        .run(sqlx::query(blank(&[&RETURNED], "exchange_id = $1")).bind(id))
        .await?
        > 0
    {
        tx.append(RESULTS_ERASED, id, 0, "", "");
    }
    Ok(())
}

async fn erase_ratings(tx: &mut Tx, id: &str, only: Option<i64>) -> Result<()> {
    let ratings = sqlx::query("SELECT seq FROM ratings WHERE exchange_id = $1").bind(id);
    let ratings: Vec<i64> = tx
        .fetch(ratings)
        .await?
        .iter()
        .map(|row| row.try_get(0))
        .collect::<sqlx::Result<_>>()?;
    for seq in ratings
        .into_iter()
        .filter(|seq| only.is_none_or(|only| only == *seq))
    {
        if tx
            .run(sqlx::query(blank(&[&RATED], "seq = $1")).bind(seq))
            .await?
            > 0
        {
            tx.append(ERASED, id, seq, "", "");
        }
    }
    Ok(())
}

/// Sets the salt and content of shapes that share a row and a salt to NULL.
fn blank(shapes: &[&Shape], condition: &str) -> sqlx::SqlStr {
    let (table, salt) = (shapes[0].table, shapes[0].salt.unwrap_or_default());
    let content: String = shapes
        .iter()
        .flat_map(|shape| shape.content)
        .map(|name| format!(", {name} = NULL"))
        .collect();
    composed(format!(
        "UPDATE {table} SET {salt} = NULL{content} WHERE {condition} AND {salt} IS NOT NULL"
    ))
}
