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
use crate::exchange::Exchange;
use crate::store::lessons::RemoveLesson;
use crate::store::record::{ASKED, CALLED, ENDED, RATED, RETURNED, Shape};
use crate::store::sql::{composed, stored_time};
use crate::store::{Dialect, Store, Tx, Write};

/// The kinds of journal entry that record an erasure. Their subject is the exchange's id. Their part is the `seq`
/// of a rating, or else 0.
pub(super) const ERASED: &str = "erased";
pub(super) const RESULTS_ERASED: &str = "results_erased";
/// How long one transaction goes on erasing.
const TIME_PER_TRANSACTION: Duration = Duration::from_millis(10);
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(30);
const CHECKPOINT_PAUSE: Duration = Duration::from_millis(100);

/// What an admin asks to have erased.
pub enum Target {
    /// All that this id asked or rated.
    User(String),
    /// Exchanges with this text anywhere in them, whatever its case and accents.
    Matching(String),
    Before(Timestamp),
    Exchange(String),
}

/// How much of one exchange is erased.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Whole,
    Results,
    /// The rating with this `seq`.
    Rating(i64),
    /// A note or verified lookup, which has its name in place of an exchange's id.
    Lesson,
}

/// Removing content, on request or by age.
#[derive(Clone, Copy)]
pub struct Erasure<'a> {
    pub(super) store: &'a Store,
}

impl Erasure<'_> {
    /// What erasing would remove, by exchange id. This reads the records themselves, not the index.
    pub async fn erasable(self, target: &Target) -> Result<Vec<(String, Scope)>> {
        let mut items = self.exchanges_for(target).await?;
        let exchanges: HashSet<String> = items
            .iter()
            .filter(|(_, scope)| *scope == Scope::Whole)
            .map(|(id, _)| id.clone())
            .collect();
        for lesson in self.store.lessons().all().await? {
            let is_reached = match target {
                Target::User(user) => lesson.author_id == *user,
                Target::Exchange(id) => !id.is_empty() && lesson.exchange_id == *id,
                Target::Matching(text) => {
                    let sought = text::fold(text.trim());
                    (!lesson.is_approved && exchanges.contains(&lesson.exchange_id))
                        || [&lesson.body, &lesson.author_name]
                            .iter()
                            .any(|text| text::fold(text).contains(&sought))
                }
                // What an admin approved is the team's own, and does not age.
                Target::Before(time) => !lesson.is_approved && lesson.at < *time,
            };
            if is_reached {
                items.push((lesson.name, Scope::Lesson));
            }
        }
        Ok(items)
    }

    async fn exchanges_for(self, target: &Target) -> Result<Vec<(String, Scope)>> {
        let (sql, value) = match target {
            Target::Matching(text) => return self.exchanges_with_text(text).await,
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
        let mut items = Vec::new();
        for (id, rating_seq) in rows {
            // The queries give 0 for an exchange, which no rating's `seq` is.
            let scope = match rating_seq {
                0 => Scope::Whole,
                seq => Scope::Rating(seq),
            };
            items.push((id, scope));
        }
        Ok(items)
    }

    /// Returns the ids that were left, because their questions are still being answered.
    pub async fn erase(
        self,
        items: Vec<(String, Scope)>,
        progress: impl Fn(usize),
    ) -> Result<Vec<String>> {
        let items = Arc::<[_]>::from(items);
        let mut done = 0;
        let mut busy = Vec::new();
        while done < items.len() {
            let started = Instant::now();
            let erase = Erase {
                items: items.clone(),
                from: done,
            };
            let (count, left) = self.store.write(erase).await?;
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
                .execute("VACUUM exchanges, lookups, ratings, lessons, search, queue, allowances")
                .await?;
            return Ok(());
        }
        // A truncating checkpoint blocks writers while it waits for readers, so it waits only briefly.
        connection.execute("PRAGMA busy_timeout = 20").await?;
        let started = Instant::now();
        while started.elapsed() < CHECKPOINT_PATIENCE {
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").await?;
            let outcome = connection
                .fetch_one("PRAGMA wal_checkpoint(TRUNCATE)")
                .await?;
            let was_blocked = outcome.try_get::<i64, _>(0)? != 0;
            if !was_blocked {
                return Ok(());
            }
            tokio::time::sleep(CHECKPOINT_PAUSE).await;
        }
        bail!(
            "another program is reading {}, so its log may still hold erased text; close it and erase again",
            self.store.database
        )
    }

    async fn exchanges_with_text(self, text: &str) -> Result<Vec<(String, Scope)>> {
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
                if rated.contains(&exchange.id) || has_text(&exchange, &sought) {
                    items.push((exchange.id, Scope::Whole));
                }
            }
        }
    }
}

/// Looks in all that a search does, and also in the notices, the titles and the asker's name.
fn has_text(exchange: &Exchange, folded: &str) -> bool {
    let notices = exchange.notices.iter().map(|notice| &notice.text);
    let titles = exchange.exhibits.iter().map(|exhibit| &exhibit.title);
    let labels = notices.chain(titles).chain([&exchange.user_name]);
    labels
        .map(|label| text::fold(label))
        .chain(terms::texts(exchange))
        .any(|text| text.contains(folded))
}

/// Erases the items from the index `from` on, for as long as one transaction may take.
struct Erase {
    items: Arc<[(String, Scope)]>,
    from: usize,
}

impl Write for Erase {
    /// How many items it got through, and which of them it had to leave.
    type Output = (usize, Vec<String>);

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        let started = Instant::now();
        let mut count = 0;
        let mut busy = Vec::new();
        for (id, scope) in &self.items[self.from..] {
            match scope {
                Scope::Rating(seq) => erase_ratings(tx, id, Some(*seq)).await?,
                Scope::Lesson => erase_lesson(tx, id).await?,
                _ if is_being_answered(tx, id).await? => busy.push(id.clone()),
                Scope::Results => erase_results(tx, id).await?,
                Scope::Whole => erase_whole(tx, id).await?,
            }
            count += 1;
            if started.elapsed() > TIME_PER_TRANSACTION {
                break;
            }
        }
        Ok((count, busy))
    }
}

async fn is_being_answered(tx: &mut Tx, id: &str) -> Result<bool> {
    let text = "SELECT seq FROM queue WHERE exchange_id = $1
               AND (lease_until > $2 OR (SELECT outcome FROM exchanges WHERE id = $1) = 'pending')";
    let query = sqlx::query(text)
        .bind(id)
        .bind(Timestamp::now().as_millisecond());
    Ok(!tx.fetch(query).await?.is_empty())
}

async fn erase_lesson(tx: &mut Tx, name: &str) -> Result<()> {
    RemoveLesson {
        name: name.to_owned(),
        approved_too: true,
        admin: "erasure".into(),
    }
    .apply(tx)
    .await?;
    Ok(())
}

async fn erase_whole(tx: &mut Tx, id: &str) -> Result<()> {
    let proposals =
        sqlx::query("SELECT name FROM lessons WHERE exchange_id = $1 AND approved = 0").bind(id);
    for row in tx.fetch(proposals).await? {
        erase_lesson(tx, row.try_get(0)?).await?;
    }
    erase_results(tx, id).await?;
    erase_ratings(tx, id, None).await?;
    tx.run(sqlx::query("DELETE FROM queue WHERE exchange_id = $1").bind(id))
        .await?;
    tx.run(sqlx::query(nulling_statement(&[&CALLED], "exchange_id = $1")).bind(id))
        .await?;
    let erase = sqlx::query(nulling_statement(&[&ASKED, &ENDED], "id = $1")).bind(id);
    if tx.run(erase).await? > 0 {
        tx.append(ERASED, id, 0, "", "");
    }
    Ok(())
}

/// Exhibits hold rows of results too, but they are part of the answer, and go with it.
async fn erase_results(tx: &mut Tx, id: &str) -> Result<()> {
    let erase = sqlx::query(nulling_statement(&[&RETURNED], "exchange_id = $1")).bind(id);
    if tx.run(erase).await? > 0 {
        tx.append(RESULTS_ERASED, id, 0, "", "");
    }
    Ok(())
}

async fn erase_ratings(tx: &mut Tx, id: &str, only: Option<i64>) -> Result<()> {
    let ratings = sqlx::query("SELECT seq FROM ratings WHERE exchange_id = $1").bind(id);
    for row in tx.fetch(ratings).await? {
        let seq: i64 = row.try_get(0)?;
        if only.is_some_and(|only| only != seq) {
            continue;
        }
        let erase = sqlx::query(nulling_statement(&[&RATED], "seq = $1")).bind(seq);
        if tx.run(erase).await? > 0 {
            tx.append(ERASED, id, seq, "", "");
        }
    }
    Ok(())
}

/// The statement that sets salt and content to NULL. The shapes must share a row and a salt.
fn nulling_statement(shapes: &[&Shape], condition: &str) -> sqlx::SqlStr {
    let table = shapes[0].table;
    let salt = shapes[0].salt.unwrap_or_default();
    let content: String = shapes
        .iter()
        .flat_map(|shape| shape.content)
        .map(|name| format!(", {name} = NULL"))
        .collect();
    composed(format!(
        "UPDATE {table} SET {salt} = NULL{content} WHERE {condition} AND {salt} IS NOT NULL"
    ))
}
