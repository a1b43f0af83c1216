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
const MAX_REST: Duration = Duration::from_millis(60);

/// How hard a long job may press on the database.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Short transactions with pauses between, since a bot may be writing.
    Shared,
    /// Nothing else uses the database.
    Alone,
}

impl Pace {
    /// How many journal entries to read at a time.
    fn batch_entries(self) -> i64 {
        match self {
            Self::Shared => 512,
            Self::Alone => 8_192,
        }
    }

    /// How many bytes of terms to write at a time.
    fn batch_bytes(self) -> usize {
        match self {
            Self::Shared => 96 << 10,
            Self::Alone => 8 << 20,
        }
    }

    /// SQLite's waiting writers poll, so a lock that is taken again at once would starve them.
    pub(in crate::store) async fn rest(self, worked_since: Instant) {
        if self == Self::Shared {
            tokio::time::sleep(worked_since.elapsed().min(MAX_REST)).await;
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
        let mut last_write_began = None;
        loop {
            let from = self
                .store
                .settings()
                .parsed(INDEX_CURSOR)
                .await?
                .unwrap_or(0);
            if from >= goal {
                return Ok(());
            }
            // Reading takes no lock, so the next batch is read during the rest after a write.
            let rest = async {
                if let Some(began) = last_write_began {
                    pace.rest(began).await;
                }
            };
            let (batch, ()) = tokio::join!(self.read_batch(from, goal, pace), rest);
            last_write_began = Some(Instant::now());
            self.store.write(batch?).await?;
        }
    }

    async fn read_batch(self, from: i64, goal: i64, pace: Pace) -> Result<IndexBatch> {
        let mut room = pace.batch_bytes();
        let mut batch = IndexBatch {
            from,
            to: goal.min(from + pace.batch_entries()),
            ..IndexBatch::default()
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
                .load_exchanges(&unread[..unread.len().min(Pages::BATCH)], Detail::Whole)
                .await?;
            let page = offload(Load::Heavy, move || with_terms(page, room)).await;
            for (row, found) in unread.iter().zip(page) {
                unread = &unread[1..];
                let Some((found, terms)) = found else {
                    continue;
                };
                batch.tally(&found, row.try_get::<&str, _>("entry_kind")? == "ended");
                if seen.insert(found.seq) {
                    let was_indexed = row.try_get::<i64, _>("known")? > 0;
                    let cost = self
                        .add_document(&mut batch, found.seq, terms, was_indexed)
                        .await?;
                    room = room.saturating_sub(cost);
                }
                if room == 0 {
                    break;
                }
            }
        }
        Ok(batch)
    }

    /// Returns what writing the document will cost, in bytes of terms.
    async fn add_document(
        self,
        batch: &mut IndexBatch,
        seq: i64,
        terms: String,
        was_indexed: bool,
    ) -> Result<usize> {
        let mut cost = terms.len();
        if was_indexed {
            cost += REMOVAL_COST * self.indexed_bytes(seq).await?;
            batch.stale.push(seq);
        }
        batch.documents.push((seq, terms));
        Ok(cost)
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

/// The first exchanges with their terms, until those fill the room. A damaged exchange is `None`.
fn with_terms(page: Vec<Result<Found>>, room: usize) -> Vec<Option<(Found, String)>> {
    let mut done = Vec::new();
    let mut bytes = 0;
    for found in page {
        match found {
            Ok(found) => {
                let terms = terms::of(&found.exchange);
                bytes += terms.len();
                done.push(Some((found, terms)));
            }
            // A damaged record must not stop all later ones from being found.
            Err(error) => {
                tracing::warn!("{error:#}");
                done.push(None);
            }
        }
        if bytes >= room {
            break;
        }
    }
    done
}

/// What the journal entries after `from`, up to `to`, change.
#[derive(Default)]
struct IndexBatch {
    from: i64,
    to: i64,
    /// The `seq` of each exchange whose old terms must be removed.
    stale: Vec<i64>,
    /// Each exchange's `seq` and terms.
    documents: Vec<(i64, String)>,
    hours: BTreeMap<String, HourTally>,
}

/// The exchanges that were asked in one hour.
struct HourTally {
    first_seq: i64,
    last_seq: i64,
    summary: Summary,
}

impl IndexBatch {
    fn tally(&mut self, Found { seq, exchange }: &Found, has_just_ended: bool) {
        let hour = self
            .hours
            .entry(summary::hour(&stored_time(exchange.asked_at)).to_owned());
        let hour = hour.or_insert_with(|| HourTally {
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
            let rows: Vec<_> = (0..documents.len())
                .map(|row| document_placeholders(tx.dialect(), row))
                .collect();
            let sql = format!(
                "INSERT INTO search (rowid, terms) VALUES {}",
                rows.join(", ")
            );
            let mut insert = sqlx::query(composed(sql));
            for (seq, terms) in documents {
                insert = insert.bind(*seq).bind(terms);
            }
            tx.run(insert).await?;
        }
        Ok(())
    }
}

fn document_placeholders(dialect: Dialect, row: usize) -> String {
    let seq = 2 * row + 1;
    let terms = seq + 1;
    match dialect {
        Dialect::Sqlite => format!("(${seq}, ${terms})"),
        Dialect::Postgres => format!("(${seq}, array_to_tsvector(string_to_array(${terms}, ' ')))"),
    }
}

impl HourTally {
    /// Adds this to what is stored for the hour.
    async fn add_to_stored(&self, tx: &mut Tx, hour: &str) -> Result<()> {
        let mut first_seq = self.first_seq;
        let mut last_seq = self.last_seq;
        let mut summary = Summary::default();
        let read = sqlx::query("SELECT first_seq, last_seq, summary FROM tallies WHERE hour = $1");
        if let Some(row) = tx.fetch(read.bind(hour)).await?.first() {
            first_seq = first_seq.min(row.try_get(0)?);
            last_seq = last_seq.max(row.try_get(1)?);
            summary = serde_json::from_str(row.try_get(2)?).unwrap_or_default();
        }
        summary.merge(&self.summary);
        let sql = "INSERT INTO tallies (hour, first_seq, last_seq, summary) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (hour) DO UPDATE SET first_seq = $2, last_seq = $3, summary = $4";
        let save = sqlx::query(sql)
            .bind(hour)
            .bind(first_seq)
            .bind(last_seq)
            .bind(serde_json::to_string(&summary)?);
        tx.run(save).await?;
        Ok(())
    }
}

impl Write for IndexBatch {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let text = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value = $3";
        let advance = sqlx::query(text)
            .bind(INDEX_CURSOR)
            .bind(self.to.to_string())
            .bind(self.from.to_string());
        if tx.run(advance).await? == 0 {
            // Another process took these entries in first.
            return Ok(());
        }
        for (hour, tally) in &self.hours {
            tally.add_to_stored(tx, hour).await?;
        }
        self.index(tx).await
    }
}
