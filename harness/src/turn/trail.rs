//! A running question's exchange, and what of it has yet to be saved. Only what is saved is published.

use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use offload::{Load, offload};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Halt;
use crate::exchange::{Exchange, Lookup, LookupStatus, Tokens};
use crate::policy::Policy;
use crate::question::{Asker, Terms};
use crate::store::allowance::Spent;
use crate::store::queue::Advance;
use crate::store::record::Record;
use crate::worker::{Harness, Progress};

/// Results wait this long for the model's reply, so that a quick one shares their sync.
const SAVE_AFTER: Duration = Duration::from_millis(100);
/// Older totals are read again before a model call.
const SPENT_IS_FRESH: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_millis(500);

pub(crate) struct Trail {
    pub harness: Arc<Harness>,
    pub policy: Arc<Policy>,
    pub exchange: Exchange,
    pub asker: Asker,
    pub terms: Terms,
    pub salt: String,
    pub asked_at: Timestamp,
    pub progress: watch::Sender<Progress>,
    /// Cancelled once the question belongs to another process.
    pub lost: CancellationToken,
    pub books: Books,
}

#[derive(Default)]
pub(crate) struct Books {
    unsaved: Advance,
    /// Sent to the store and not yet confirmed. It stays here if the wait for it is cut short.
    sent: Option<Arc<Advance>>,
    spent: Option<(Spent, Instant)>,
    read_unrecorded_data: bool,
}

impl Books {
    pub fn starting_from(spent: Spent) -> Self {
        Self {
            spent: Some((spent, Instant::now())),
            ..Self::default()
        }
    }
}

impl Trail {
    /// Notes a call that is about to go out, and returns its position.
    pub fn begin(&mut self, lookup: &Lookup) -> usize {
        let (position, lookup) = (
            self.exchange.lookups.len(),
            self.as_recorded(lookup.clone()),
        );
        self.books.unsaved.called.push((
            position as i64,
            Record::called(&self.exchange.id, position as i64, &lookup),
        ));
        self.exchange.lookups.push(lookup);
        position
    }

    pub async fn finish(&mut self, position: usize, lookup: Lookup) {
        let lookup = self.as_recorded(lookup);
        let load = Load::of_scanning(lookup.bytes());
        let (record, lookup) = offload(load, || (Record::returned(&lookup), lookup)).await;
        self.books.unsaved.returned.push((position as i64, record));
        self.exchange.lookups[position] = lookup;
    }

    /// Closes the calls that will never return.
    pub async fn abandon_calls(&mut self) {
        for position in 0..self.exchange.lookups.len() {
            let lookup = &self.exchange.lookups[position];
            if lookup.status == LookupStatus::Pending {
                let result = "interrupted before it returned".into();
                self.finish(
                    position,
                    Lookup {
                        status: LookupStatus::Error,
                        result,
                        ..lookup.clone()
                    },
                )
                .await;
            }
        }
    }

    pub fn count(&mut self, tokens: Tokens) {
        self.exchange.tokens += tokens;
        self.books.unsaved.tokens += tokens.billed();
    }

    pub async fn check_budget(&mut self) -> Result<(), Halt> {
        if self
            .books
            .spent
            .is_none_or(|(_, read_at)| read_at.elapsed() > SPENT_IS_FRESH)
        {
            self.save().await;
        }
        let (saved, more) = (
            self.books.spent.map(|(spent, _)| spent).unwrap_or_default(),
            self.books.unsaved.tokens,
        );
        let spent = Spent {
            by_asker: saved.by_asker + more,
            by_everyone: saved.by_everyone + more,
        };
        self.policy
            .limits
            .spent_budget(spent, self.terms.limits_user(&self.asker))
            .map_or(Ok(()), |key| Err(Halt::Budget(key)))
    }

    /// Awaits `work`, and saves the results so far if it takes a while.
    pub async fn saving_meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if self.books.unsaved.returned.is_empty() {
            return work.await;
        }
        match timeout(SAVE_AFTER, &mut work).await {
            Ok(output) => output,
            Err(_) => tokio::join!(work, self.save()).0,
        }
    }

    /// Returns once all so far is on disk, however long the store is out of order.
    pub async fn save(&mut self) {
        self.commit().await;
        let outline = |lookup: &Lookup| Lookup {
            server: lookup.server.clone(),
            tool: lookup.tool.clone(),
            status: lookup.status,
            ..Lookup::default()
        };
        let lookups = self.exchange.lookups.iter().map(outline).collect();
        self.progress
            .send_replace(Progress::Working(Arc::new(Exchange {
                id: self.exchange.id.clone(),
                lookups,
                ..Exchange::default()
            })));
    }

    /// Records the ending, and only then lets it be shown.
    pub async fn close(&mut self) {
        self.abandon_calls().await;
        self.exchange.duration_ms =
            Timestamp::now().as_millisecond() - self.asked_at.as_millisecond();
        self.books.unsaved.ended = Some(Record::ended(&self.exchange, &self.salt));
        self.commit().await;
        self.harness
            .announce(&self.progress, take(&mut self.exchange));
    }

    async fn commit(&mut self) {
        self.confirm().await;
        self.books.sent = Some(Arc::new(Advance {
            id: self.exchange.id.clone(),
            owner: self.harness.owner.clone(),
            asker: self.asker.key(),
            day: self.policy.today(),
            ..take(&mut self.books.unsaved)
        }));
        self.confirm().await;
    }

    async fn confirm(&mut self) {
        while let Some(advance) = self.books.sent.clone() {
            match self.harness.store.write(advance).await {
                Ok(Some(spent)) => {
                    (self.books.sent, self.books.spent) = (None, Some((spent, Instant::now())))
                }
                Ok(None) => {
                    self.lost.cancel();
                    std::future::pending().await
                }
                Err(error) => {
                    if !matches!(
                        self.progress.send_replace(Progress::Stalled),
                        Progress::Stalled
                    ) {
                        tracing::error!("{error:#}; this question waits until it can be written");
                    }
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// Leaves out the content of a server that is recorded as metadata only, and of queries that could copy it.
    fn as_recorded(&mut self, lookup: Lookup) -> Lookup {
        let catalog = self.harness.servers.catalog();
        let hidden = catalog
            .servers
            .iter()
            .any(|server| server.metadata_only && server.name == lookup.server);
        self.books.read_unrecorded_data |= hidden;
        if hidden || (lookup.server.is_empty() && self.books.read_unrecorded_data) {
            return Lookup {
                arguments: Value::Null,
                result: String::new(),
                structured: None,
                ..lookup
            };
        }
        lookup
    }
}
