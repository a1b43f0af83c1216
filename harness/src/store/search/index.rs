//! Brings the search index and the hourly tallies up to the journal. Answers never wait for this.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use offload::{Load, offload};
use sqlx::Row;

use super::{Detail, Found, Pages, Search, Summary, summary, terms};
use crate::store::sql::{composed, stored_time};
use crate::store::{Dialect, Tx, Write};

/// The setting that holds the `seq` of the last journal entry taken in.
pub(in crate::store) const INDEX_CURSOR: &str = "indexed";
/// Removing a term from the index without trace costs about this many times as much as adding it.
const REMOVAL_COST: usize = 40;
const DOCUMENTS_PER_STATEMENT: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Short transactions with pauses between, since a bot may be writing.
    Shared,
    /// Nothing else uses the database.
    Alone,
}

impl Pace {
    /// How many journal entries to read, and how many bytes of terms to write, at a time.
    fn batch(self) -> (i64, usize) {
        if self == Self::Shared {
            (512, 96 << 10)
        } else {
            (8_192, 8 << 20)
        }
    }

    /// SQLite's waiting writers poll, so a lock that is taken again at once would starve them.
    pub(in crate::store) async fn rest(self, worked_since: Instant) {
        if self == Self::Shared {
            tokio::time::sleep(worked_since.elapsed().min(Duration::from_millis(60))).await;
        }
    }
}

impl Search<'_> {
    pub async fn catch_up(self, pace: Pace) -> Result<()> {
        self.index_to(self.store.chain().head().await?.seq, pace)
            .await
    }

    /// Takes in the journal as far as `goal`.
    pub async fn index_to(self, goal: i64, pace: Pace) -> Result<()> {
        let mut writing = None;
        loop {
            let from = self
                .store
                .settings()
                .get(INDEX_CURSOR)
                .await?
                .and_then(|seq| seq.parse().ok())
                .unwrap_or(0);
            if from >= goal {
                return Ok(());
            }
            let (batch, ()) = tokio::join!(self.read_batch(from, goal, pace), async {
                if let Some(since) = writing {
                    pace.rest(since).await;
                }
            });
            writing = Some(Instant::now());
            self.store.write(batch?).await?;
        }
    }

    async fn read_batch(self, from: i64, goal: i64, pace: Pace) -> Result<Batch> {
        let (entries, mut room) = pace.batch();
        let mut batch = Batch {
            from,
            to: goal.min(from + entries),
            ..Batch::default()
        };
        // An exchange that has ended is indexed at its `ended` entry, so that most are indexed once.
        let sql = "SELECT j.seq AS entry, j.kind AS entry_kind, e.*,
                          (SELECT count(*) FROM search WHERE search.rowid = e.seq) AS known
                   FROM journal j CROSS JOIN exchanges e WHERE e.id = j.subject AND j.seq > $1 AND j.seq <= $2
                     AND j.kind <> 'returned' AND (j.kind NOT IN ('asked', 'called') OR e.outcome = 'pending')
                   ORDER BY j.seq";
        let rows = sqlx::query(sql)
            .bind(from)
            .bind(batch.to)
            .fetch_all(&self.store.pool)
            .await?;
        let mut seen = HashSet::new();
        let mut unread = &rows[..];
        while let Some(next) = unread.first() {
            if room == 0 {
                batch.to = next.try_get::<i64, _>("entry")? - 1;
                break;
            }
            let page = self
                .complete(&unread[..unread.len().min(Pages::BATCH)], Detail::Whole)
                .await?;
            let page = offload(Load::Heavy, move || with_terms(page, room)).await;
            for (row, found) in unread.iter().zip(page) {
                unread = &unread[1..];
                let Some((found, terms)) = found else {
                    continue;
                };
                batch.tally(&found, row.try_get::<&str, _>("entry_kind")? == "ended");
                if seen.insert(found.seq) {
                    let mut cost = terms.len();
                    if row.try_get::<i64, _>("known")? > 0 {
                        cost += REMOVAL_COST * self.indexed_bytes(found.seq).await?;
                        batch.stale.push(found.seq);
                    }
                    room = room.saturating_sub(cost);
                    batch.documents.push((found.seq, terms));
                }
                if room == 0 {
                    break;
                }
            }
        }
        Ok(batch)
    }

    async fn indexed_bytes(self, seq: i64) -> Result<usize> {
        let sql =
            "SELECT CAST(coalesce(max(length(terms)), 0) AS BIGINT) FROM search WHERE rowid = $1";
        Ok(sqlx::query_scalar::<_, i64>(sql)
            .bind(seq)
            .fetch_one(&self.store.pool)
            .await?
            .try_into()?)
    }
}

/// The first exchanges with their terms, until those fill the room.
fn with_terms(page: Vec<Result<Found>>, room: usize) -> Vec<Option<(Found, String)>> {
    let (mut done, mut bytes) = (Vec::new(), 0);
    for found in page {
        // A damaged record must not stop all later ones from being found.
        let found = found.inspect_err(|error| tracing::warn!("{error:#}")).ok();
        done.push(found.map(|found| {
            let terms = terms::of(&found.exchange);
            bytes += terms.len();
            (found, terms)
        }));
        if bytes >= room {
            break;
        }
    }
    done
}

/// What the journal entries after `from`, up to `to`, change.
#[derive(Default)]
struct Batch {
    from: i64,
    to: i64,
    stale: Vec<i64>,
    documents: Vec<(i64, String)>,
    hours: BTreeMap<String, Hour>,
}

struct Hour {
    first_seq: i64,
    last_seq: i64,
    summary: Summary,
}

impl Batch {
    fn tally(&mut self, Found { seq, exchange }: &Found, has_just_ended: bool) {
        let hour = self
            .hours
            .entry(summary::hour(&stored_time(exchange.asked_at)).to_owned());
        let hour = hour.or_insert_with(|| Hour {
            first_seq: *seq,
            last_seq: *seq,
            summary: Summary::default(),
        });
        hour.first_seq = hour.first_seq.min(*seq);
        hour.last_seq = hour.last_seq.max(*seq);
        if has_just_ended {
            hour.summary.add(exchange);
        }
    }

    async fn index(&self, tx: &mut Tx) -> Result<()> {
        for seq in &self.stale {
            tx.run(sqlx::query("DELETE FROM search WHERE rowid = $1").bind(*seq))
                .await?;
        }
        // FTS5 writes a segment whenever a rowid is lower than the last, and before any multi-row statement.
        let mut documents: Vec<_> = self.documents.iter().collect();
        documents.sort();
        let per_statement = if tx.dialect() == Dialect::Sqlite {
            1
        } else {
            DOCUMENTS_PER_STATEMENT
        };
        for documents in documents.chunks(per_statement) {
            let row = |row: usize| match (tx.dialect(), 2 * row + 1, 2 * row + 2) {
                (Dialect::Sqlite, seq, terms) => format!("(${seq}, ${terms})"),
                (Dialect::Postgres, seq, terms) => {
                    format!("(${seq}, array_to_tsvector(string_to_array(${terms}, ' ')))")
                }
            };
            let rows = (0..documents.len()).map(row).collect::<Vec<_>>().join(", ");
            let insert = sqlx::query(composed(format!(
                "INSERT INTO search (rowid, terms) VALUES {rows}"
            )));
            tx.run(
                documents
                    .iter()
                    .fold(insert, |insert, (seq, terms)| insert.bind(*seq).bind(terms)),
            )
            .await?;
        }
        Ok(())
    }
}

impl Write for Batch {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let text = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value = $3";
        let advance = sqlx::query(text)
            .bind(INDEX_CURSOR)
            .bind(&self.to.to_string())
            .bind(&self.from.to_string());
        if tx.run(advance).await? == 0 {
            // Another process took these entries in first.
            return Ok(());
        }
        for (name, hour) in &self.hours {
            let read =
                sqlx::query("SELECT first_seq, last_seq, summary FROM tallies WHERE hour = $1");
            let (first, last, mut summary) = match tx.fetch(read.bind(name)).await?.first() {
                Some(row) => (
                    row.try_get::<i64, _>(0)?,
                    row.try_get::<i64, _>(1)?,
                    serde_json::from_str(row.try_get(2)?).unwrap_or_default(),
                ),
                None => (i64::MAX, 0, Summary::default()),
            };
            summary.merge(&hour.summary);
            let text = "INSERT INTO tallies (hour, first_seq, last_seq, summary) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (hour) DO UPDATE SET first_seq = $2, last_seq = $3, summary = $4";
            let save = sqlx::query(text)
                .bind(name)
                .bind(first.min(hour.first_seq))
                .bind(last.max(hour.last_seq));
            tx.run(save.bind(&serde_json::to_string(&summary)?)).await?;
        }
        self.index(tx).await
    }
}
