//! Exchanges that match a filter, a page at a time, so that no read is long or large.

mod index;
mod summary;
pub(super) mod terms;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sqlx::Row;
use sqlx::any::AnyRow;

pub(super) use self::index::INDEX_CURSOR;
pub use self::index::Pace;
pub use self::summary::Summary;
use self::terms::facet;
use crate::exchange::{Exchange, Outcome};
use crate::notice::NoticeKind;
use crate::platform::Platform;
use crate::store::exchanges::{add_rating, exchange_from, lookup_from};
use crate::store::sql::{composed, placeholders, stored_time};
use crate::store::{Dialect, Store};

/// A page of whole exchanges ends once their results pass this size.
const PAGE_BYTES: i64 = 4 << 20;
const MAX_SEARCH_WORDS: usize = 32;

/// Which exchanges to find. Every part that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Whole words, in any order.
    pub search: Option<String>,
    /// An id or a name.
    pub user: Option<String>,
    pub channel: Option<String>,
    pub platform: Option<Platform>,
    /// A tool's name, alone or as `server/tool`.
    pub tool: Option<String>,
    pub outcome: Option<Outcome>,
    pub notice: Option<NoticeKind>,
    pub helpful: Option<bool>,
    pub since: Option<Timestamp>,
    /// The first moment that is left out.
    pub before: Option<Timestamp>,
}

/// Which exchanges come first.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Oldest,
    Newest,
}

/// How much of each exchange is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Without lookups' arguments and results, exhibits and quoted text.
    Outline,
    Whole,
}

/// An exchange that matched, with its place in the journal.
pub struct Found {
    pub seq: i64,
    pub exchange: Exchange,
}

/// A search that is under way, which gives its exchanges a page at a time.
pub struct Pages<'a> {
    store: &'a Store,
    order: Order,
    detail: Detail,
    /// The query for the index, if the filter needs it.
    terms: Option<String>,
    /// The range of `asked_at`, as it is stored. `before` is left out.
    since: String,
    before: String,
    /// What is left to read lies between these values of `seq`, inclusive.
    pub first: i64,
    pub last: i64,
}

/// Finding and counting exchanges, through the index and the hourly tallies.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub(super) store: &'a Store,
}

impl<'a> Search<'a> {
    pub async fn find(self, filter: &Filter, order: Order, detail: Detail) -> Result<Pages<'a>> {
        let terms = filter.terms(self.store.dialect());
        let is_timed = filter.since.is_some() || filter.before.is_some();
        if terms.is_some() || is_timed {
            self.catch_up(Pace::Shared).await?;
        }
        // Stored times compare as text, and all of them lie between these defaults.
        let since = filter.since.map_or("0".into(), stored_time);
        let before = filter.before.map_or("9".into(), stored_time);
        let (first, last) = if is_timed {
            self.seqs_between(&since, &before).await?
        } else {
            (i64::MIN, i64::MAX)
        };
        Ok(Pages {
            store: self.store,
            order,
            detail,
            terms,
            since,
            before,
            first,
            last,
        })
    }

    /// The lowest and highest `seq` in these hours. A clock can jump, so time order is not quite the order of `seq`.
    async fn seqs_between(self, since: &str, before: &str) -> Result<(i64, i64)> {
        let sql = "SELECT coalesce(min(first_seq), 1), coalesce(max(last_seq), 0) FROM tallies
                   WHERE hour >= $1 AND hour <= $2";
        let bounds = sqlx::query_as(sql)
            .bind(summary::hour(since))
            .bind(summary::hour(before));
        Ok(bounds.fetch_one(&self.store.pool).await?)
    }

    /// Rows of `exchanges`, with their lookups and ratings. One that cannot be read does not spoil the rest.
    /// If their results are large, it returns only the first few.
    pub(super) async fn load_exchanges(
        self,
        rows: &[AnyRow],
        detail: Detail,
    ) -> Result<Vec<Result<Found>>> {
        let mut ids: Vec<&str> = rows
            .iter()
            .map(|row| row.try_get("id").unwrap_or_default())
            .collect();
        if detail == Detail::Whole {
            ids.truncate(self.fitting_a_page(&ids).await?);
        }
        let columns = match detail {
            Detail::Whole => "*",
            Detail::Outline => {
                "exchange_id, server, tool, started_at, status, duration_ms, row_count, partial, verified,
                 'null' AS arguments, '' AS result, '' AS structured"
            }
        };
        let lookups = self
            .rows_by_exchange(&format!("{columns} FROM lookups"), "position", &ids)
            .await?;
        let ratings = self.rows_by_exchange("* FROM ratings", "seq", &ids).await?;
        let mut page = Vec::new();
        for (row, id) in rows.iter().zip(ids) {
            let lookups = lookups.get(id).map(Vec::as_slice).unwrap_or_default();
            let ratings = ratings.get(id).map(Vec::as_slice).unwrap_or_default();
            let found = Found::from_rows(row, lookups, ratings);
            page.push(found.with_context(|| {
                format!("exchange {id} cannot be read; run `onlooker audit verify`")
            }));
        }
        Ok(page)
    }

    /// How many of these exchanges reach [`PAGE_BYTES`].
    async fn fitting_a_page(self, ids: &[&str]) -> Result<usize> {
        let sizes =
            "exchange_id, CAST(coalesce(octet_length(result), 0) + coalesce(octet_length(structured), 0)
                                       AS BIGINT) FROM lookups";
        let sizes = self.rows_by_exchange(sizes, "position", ids).await?;
        let mut bytes = 0;
        for (at, id) in ids.iter().enumerate() {
            for row in sizes.get(*id).into_iter().flatten() {
                bytes += row.try_get::<i64, _>(1)?;
            }
            if bytes > PAGE_BYTES {
                return Ok(at + 1);
            }
        }
        Ok(ids.len())
    }

    /// The rows of another table that belong to each of these exchanges.
    async fn rows_by_exchange(
        self,
        select: &str,
        order: &str,
        ids: &[&str],
    ) -> Result<HashMap<String, Vec<AnyRow>>> {
        let mut by_exchange: HashMap<_, Vec<_>> = HashMap::new();
        let Some(last) = ids.last() else {
            return Ok(by_exchange);
        };
        // The last id is repeated up to a power of two, so that there are few statements to prepare.
        let padded_count = ids.len().next_power_of_two();
        let marks = placeholders(0, padded_count);
        let sql =
            format!("SELECT {select} WHERE exchange_id IN ({marks}) ORDER BY exchange_id, {order}");
        let padded = ids.iter().chain(std::iter::repeat(last)).take(padded_count);
        let mut query = sqlx::query(composed(sql));
        for id in padded {
            query = query.bind(*id);
        }
        for row in query.fetch_all(&self.store.pool).await? {
            by_exchange
                .entry(row.try_get("exchange_id")?)
                .or_default()
                .push(row);
        }
        Ok(by_exchange)
    }
}

impl Found {
    fn from_rows(row: &AnyRow, lookups: &[AnyRow], ratings: &[AnyRow]) -> Result<Self> {
        let mut exchange = exchange_from(row)?;
        exchange.lookups = lookups.iter().map(lookup_from).collect::<Result<_>>()?;
        for rating in ratings {
            add_rating(&mut exchange, rating)?;
        }
        Ok(Self {
            seq: row.try_get("seq")?,
            exchange,
        })
    }
}

impl Pages<'_> {
    /// A good size for a page of whole exchanges.
    pub const BATCH: usize = 64;

    /// The next `count` at most. An empty page is the end.
    pub async fn next(&mut self, count: usize) -> Result<Vec<Found>> {
        let mut query = sqlx::query(composed(self.page_sql()))
            .bind(self.first)
            .bind(self.last)
            .bind(&self.since)
            .bind(&self.before)
            .bind(i64::try_from(count)?);
        if let Some(terms) = &self.terms {
            query = query.bind(terms);
        }
        let rows = query.fetch_all(&self.store.pool).await?;
        let page = self
            .store
            .search()
            .load_exchanges(&rows, self.detail)
            .await?;
        let page: Vec<Found> = page.into_iter().collect::<Result<_>>()?;
        match (page.last(), self.order) {
            (Some(found), Order::Oldest) => self.first = found.seq.saturating_add(1),
            (Some(found), Order::Newest) => self.last = found.seq.saturating_sub(1),
            (None, _) => {}
        }
        Ok(page)
    }

    fn page_sql(&self) -> String {
        let columns = match self.detail {
            Detail::Whole => "e.*",
            Detail::Outline => {
                "seq, id, asked_at, platform, channel, channel_name, user_id, user_name, conversation, private,
                 outcome, model, input_tokens, cached_tokens, output_tokens, duration_ms, salt, question, answer,
                 reason, notices, unverified, '[]' AS tools, '[]' AS servers, '' AS quoted, '[]' AS exhibits,
                 'null' AS membership, '[]' AS knowledge"
            }
        };
        let indexed = "search CROSS JOIN exchanges e WHERE e.seq = search.rowid AND";
        let (from, key) = match (&self.terms, self.store.dialect()) {
            (None, _) => ("exchanges e WHERE".into(), "seq"),
            (_, Dialect::Sqlite) => (format!("{indexed} search MATCH $6 AND"), "search.rowid"),
            (_, Dialect::Postgres) => (
                format!("{indexed} terms @@ CAST($6 AS tsquery) AND"),
                "search.rowid",
            ),
        };
        let direction = if self.order == Order::Newest {
            "DESC"
        } else {
            ""
        };
        format!( "SELECT {columns} FROM {from} {key} BETWEEN $1 AND $2 AND asked_at >= $3 AND asked_at < $4
             ORDER BY {key} {direction} LIMIT $5")
    }
}

impl Filter {
    pub fn check(&self) -> Result<()> {
        let Some(search) = &self.search else {
            return Ok(());
        };
        let words = terms::words(&text::fold(search)).count();
        ensure!(words > 0, "a search needs at least one letter or digit");
        ensure!(
            words <= MAX_SEARCH_WORDS,
            "a search takes at most {MAX_SEARCH_WORDS} words"
        );
        Ok(())
    }

    /// Terms hold only letters and digits, so nothing typed can act as query syntax.
    fn terms(&self, dialect: Dialect) -> Option<String> {
        let facets = [
            self.user.as_ref().map(|user| facet("user", user)),
            self.channel
                .as_ref()
                .map(|channel| facet("channel", channel)),
            self.platform
                .map(|platform| facet("platform", platform.as_ref())),
            self.tool.as_ref().map(|tool| facet("tool", tool)),
            self.outcome
                .map(|outcome| facet("outcome", outcome.as_ref())),
            self.notice.map(|kind| facet("notice", kind.as_ref())),
            self.helpful.map(terms::rated),
        ];
        let search = text::fold(self.search.as_deref().unwrap_or_default());
        let mut wanted: Vec<_> = terms::words(&search).collect();
        wanted.extend(facets.iter().flatten().map(String::as_str));
        let terms: Vec<String> = wanted
            .into_iter()
            .map(|word| terms::term(word).collect())
            .collect();
        if terms.is_empty() {
            return None;
        }
        let and = match dialect {
            Dialect::Sqlite => " ",
            Dialect::Postgres => " & ",
        };
        Some(terms.join(and))
    }
}
