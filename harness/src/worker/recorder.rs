//! Keeps a running question's exchange, and saves it to the store. Only what is saved is published.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use offload::{Load, offload};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Harness, OpenQuestion, Progress, Step};
use crate::limits::{Budget, Spent};
use crate::model::Tokens;
use crate::policy::Policy;
use crate::store::queue::Advance;
use crate::store::record::Record;
use crate::tools::{Lookup, LookupStatus, ToolRef};
use crate::turn::Recorder;

/// Today's totals are read again before a model call if they are older than this.
const SPENT_IS_FRESH: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// The [`Recorder`] that writes to the audit.
pub(super) struct AuditRecorder {
    pub question: OpenQuestion,
    pub policy: Arc<Policy>,
    harness: Arc<Harness>,
    /// The exchange's own time is in whole seconds, as the store keeps it.
    precisely_asked_at: Timestamp,
    progress: watch::Sender<Progress>,
    /// Cancelled once the question belongs to another process.
    lost: CancellationToken,
    writes: PendingWrites,
    /// Today's totals, and when they were read.
    spent: Option<(Spent, Instant)>,
    /// A server that is recorded as metadata only has been called.
    has_unrecorded_data: bool,
}

#[derive(Default)]
struct PendingWrites {
    unsent: Advance,
    /// Sent to the store and not yet confirmed. It stays here if the wait for it is cut short.
    unconfirmed: Option<Arc<Advance>>,
}

impl AuditRecorder {
    pub fn new(
        harness: Arc<Harness>,
        mut question: OpenQuestion,
        progress: watch::Sender<Progress>,
        lost: CancellationToken,
    ) -> Self {
        let precisely_asked_at = question.exchange.asked_at;
        question.exchange.asked_at -=
            SignedDuration::from_nanos(precisely_asked_at.subsec_nanosecond().into());
        Self {
            question,
            policy: harness.policy(),
            harness,
            precisely_asked_at,
            progress,
            lost,
            writes: PendingWrites::default(),
            spent: None,
            has_unrecorded_data: false,
        }
    }

    /// Takes today's totals as the store just gave them.
    pub fn note_spent(&mut self, spent: Spent) {
        self.spent = Some((spent, Instant::now()));
    }

    /// Closes the calls that will never return.
    pub async fn abandon_calls(&mut self) {
        for position in 0..self.question.exchange.lookups.len() {
            let lookup = &self.question.exchange.lookups[position];
            if lookup.status == LookupStatus::Pending {
                let abandoned = Lookup {
                    status: LookupStatus::Error,
                    result: "interrupted before it returned".into(),
                    ..lookup.clone()
                };
                self.finish(position, abandoned).await;
            }
        }
    }

    /// Records the ending, and only then lets it be shown.
    pub async fn close(mut self) {
        self.abandon_calls().await;
        let exchange = &mut self.question.exchange;
        exchange.duration_ms =
            Timestamp::now().as_millisecond() - self.precisely_asked_at.as_millisecond();
        self.writes.unsent.ended = Some(Record::ended(exchange, &self.question.salt));
        self.commit().await;
        self.harness
            .announce(&self.progress, self.question.exchange);
    }

    async fn commit(&mut self) {
        self.confirm().await;
        let harness = &self.harness;
        let unsent = &mut self.writes.unsent;
        let advance = if unsent.has_records() {
            take(unsent)
        } else {
            Advance::default()
        };
        self.writes.unconfirmed = Some(Arc::new(Advance {
            id: self.question.exchange.id.clone(),
            owner: harness
                .store
                .may_have_replicas()
                .then(|| harness.owner.clone()),
            asker: self.question.asker.key(),
            day: self.policy.today(),
            ..advance
        }));
        self.confirm().await;
    }

    /// Sends the unconfirmed write until the store takes it.
    async fn confirm(&mut self) {
        while let Some(advance) = self.writes.unconfirmed.clone() {
            match self.harness.store.write(advance).await {
                Ok(Some(spent)) => {
                    self.writes.unconfirmed = None;
                    self.note_spent(spent);
                }
                Ok(None) => {
                    // Cancelling this ends the task that is waiting here.
                    self.lost.cancel();
                    std::future::pending().await
                }
                Err(error) => {
                    let before = self.progress.send_replace(Progress::Stalled);
                    if !matches!(before, Progress::Stalled) {
                        tracing::error!("{error:#}; this question waits until it can be written");
                    }
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// Leaves out the content of a server that is recorded as metadata only, and of calls that could copy it.
    fn without_unrecorded(&mut self, lookup: Lookup) -> Lookup {
        let is_unrecorded = match &lookup.tool {
            ToolRef::Server(tool) => {
                let catalog = self.harness.catalog();
                catalog
                    .servers
                    .iter()
                    .any(|server| server.metadata_only && server.name == tool.server)
            }
            ToolRef::Host(_) | ToolRef::Unknown(_) => self.has_unrecorded_data,
        };
        if !is_unrecorded {
            return lookup;
        }
        self.has_unrecorded_data = true;
        Lookup {
            arguments: Value::Null,
            result: String::new(),
            structured: None,
            ..lookup
        }
    }
}

impl Recorder for AuditRecorder {
    fn begin(&mut self, lookup: &Lookup) -> usize {
        let lookup = self.without_unrecorded(lookup.clone());
        let exchange = &mut self.question.exchange;
        let position = exchange.lookups.len();
        let record = Record::called(&exchange.id, position as i64, &lookup);
        self.writes.unsent.called.push((position as i64, record));
        exchange.lookups.push(lookup);
        position
    }

    async fn finish(&mut self, position: usize, lookup: Lookup) {
        let lookup = self.without_unrecorded(lookup);
        let load = Load::of_scanning(lookup.bytes());
        let (record, lookup) = offload(load, || (Record::returned(&lookup), lookup)).await;
        self.writes.unsent.returned.push((position as i64, record));
        self.question.exchange.lookups[position] = lookup;
    }

    fn count(&mut self, tokens: Tokens) {
        self.question.exchange.tokens += tokens;
        self.writes.unsent.tokens += tokens.billed();
    }

    fn has_unsaved_results(&self) -> bool {
        !self.writes.unsent.returned.is_empty()
    }

    async fn save(&mut self) {
        self.commit().await;
        let steps = self
            .question
            .exchange
            .lookups
            .iter()
            .map(Step::of)
            .collect();
        self.progress.send_replace(Progress::Working(steps));
    }

    async fn spent_budget(&mut self) -> Option<Budget> {
        if self
            .spent
            .is_none_or(|(_, read_at)| read_at.elapsed() > SPENT_IS_FRESH)
        {
            // Saving also reads the totals.
            self.save().await;
        }
        let (mut spent, _) = self.spent?;
        spent.by_asker += self.writes.unsent.tokens;
        spent.by_everyone += self.writes.unsent.tokens;
        self.policy
            .limits
            .spent_budget(spent, self.question.asker.has_own_limits())
    }
}
