//! One admitted question, from waiting for its slot to its recorded ending.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::FutureExt;
use tokio::sync::{MutexGuard, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::fair_semaphore::Slot;
use super::recorder::AuditRecorder;
use super::ticket::POSTING_WAIT;
use super::{Harness, OpenQuestion, Progress, Ticket};
use crate::exchange::{Outcome, ServerState};
use crate::keyed_queue::Predecessors;
use crate::limits::Spent;
use crate::notice::{Notice, NoticeKind};
use crate::policy::Policy;
use crate::store::lessons::{Addition, LessonOrigin};
use crate::store::queue::{EarlierWork, Mark, Marking};
use crate::teaching;
use crate::tools::{
    Caller, HostTool, Lookup, LookupStatus, Offer, ToolRef, Toolbox, proposed_note,
};
use crate::turn::{self, Cutoff, Halt};
use crate::wording::Phrase;

/// A question that was running at two crashes may be their cause. Such questions are run one at a time, so that
/// another crash points to one of them. One that has waited this long runs anyway, and is not blamed for a crash.
const QUARANTINE_WAIT: Duration = Duration::from_secs(3);
const FIRST_POLL: Duration = Duration::from_millis(25);
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// A question that has waited for its turn this much longer than one deadline is told that the bot is busy.
const EXTRA_WAIT_IN_LINE: Duration = Duration::from_mins(10);
const MARK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// Adding a longer deadline to the clock could overflow.
const LONGEST_DEADLINE: Duration = Duration::from_hours(24);

/// A question that is ready to be run.
pub(super) struct Job {
    pub question: OpenQuestion,
    pub seq: i64,
    pub start: Start,
}

/// How a question comes to be run.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// It was just admitted, when this much of the budgets was spent.
    Fresh(Spent),
    /// The process that had it is gone.
    Rerun,
    /// It was running at two crashes, so it is run apart from other such questions.
    Alone,
    /// It crashed the bot even alone, or nobody is left to read its answer.
    GiveUp,
}

/// A job in its task.
struct RunningJob {
    harness: Arc<Harness>,
    recorder: AuditRecorder,
    seq: i64,
    start: Start,
    stop: CancellationToken,
}

impl Job {
    pub fn spawn(self, ticket: &mut Ticket, progress: watch::Sender<Progress>) {
        let harness = ticket.registration.harness.clone();
        let controls = ticket.registration.controls.clone();
        let (predecessors, guard) = harness
            .conversations
            .join(&self.question.exchange.conversation);
        ticket.conversation = Some(self.question.exchange.conversation.clone());
        let until_replied = ticket.hold_conversation(guard);
        let span = tracing::error_span!("exchange", id = self.question.exchange.id);
        let mut recorder =
            AuditRecorder::new(harness.clone(), self.question, progress, controls.lost);
        if let Start::Fresh(spent) = self.start {
            recorder.note_spent(spent);
        }
        let mut job = RunningJob {
            harness,
            recorder,
            seq: self.seq,
            start: self.start,
            stop: controls.stop,
        };
        let work = async move {
            let answering = Box::pin(job.answer(predecessors));
            let outcome = AssertUnwindSafe(answering).catch_unwind().await;
            if let Err(halt) = outcome.unwrap_or(Err(Halt::Broken)) {
                job.recorder.question.halt(halt, &job.recorder.policy);
            }
            job.recorder.close().await;
            until_replied.await;
        };
        let until_lost = ticket.lost().run_until_cancelled_owned(work);
        tokio::spawn(until_lost.instrument(span));
    }
}

impl RunningJob {
    /// Writes an ending into the exchange, unless it is halted before the loop begins.
    async fn answer(&mut self, predecessors: Predecessors) -> Result<(), Halt> {
        self.recorder.abandon_calls().await;
        if matches!(self.start, Start::GiveUp) {
            self.end_without_answer(Outcome::Failed, Phrase::Interrupted);
            return Ok(());
        }
        let harness = self.harness.clone();
        let stop = self.stop.clone();
        let longest_wait =
            harness.policy().limits.deadline.min(LONGEST_DEADLINE) + EXTRA_WAIT_IN_LINE;
        let waiting = timeout(longest_wait, self.wait_for_slot(&harness, predecessors));
        let waited = stop
            .run_until_cancelled(waiting)
            .await
            .ok_or(Halt::Stopped)?;
        let Ok(_slot_and_quarantine) = waited else {
            self.end_without_answer(Outcome::RateLimited, Phrase::Busy);
            return Ok(());
        };

        // The policy may have been reloaded during the wait.
        let policy = harness.policy();
        self.recorder.policy = policy.clone();
        let cutoff = Cutoff {
            deadline: Instant::now() + policy.limits.deadline.min(LONGEST_DEADLINE),
            stop: &stop,
        };
        let Some(toolbox) = cutoff.apply(self.find_tools(&policy).map(Ok)).await? else {
            return Ok(());
        };
        let question = &self.recorder.question;
        cutoff.apply(toolbox.wait_for_memory().map(Ok)).await?;
        let history = cutoff
            .apply(read_history(&harness, question, &toolbox))
            .await?;
        let has_earlier_results = !history.lookups.is_empty();
        let opening =
            turn::open_transcript(&toolbox, &question.exchange, &question.options, history);
        let opening = cutoff.apply(opening.map(Ok)).await?;
        self.recorder.question.exchange.knowledge = opening.knowledge;
        let ending = turn::run(
            &*harness.model,
            &toolbox,
            &mut self.recorder,
            opening.transcript,
            &cutoff,
        )
        .await;
        self.recorder
            .question
            .conclude(ending, has_earlier_results, &policy);
        self.file_proposal().await;
        Ok(())
    }

    /// Files the last note that the model proposed, and tells the asker. A test or a schedule corrects nobody.
    async fn file_proposal(&mut self) {
        let question = &mut self.recorder.question;
        let exchange = &mut question.exchange;
        let is_proposal = |lookup: &&Lookup| {
            lookup.tool == ToolRef::Host(HostTool::Propose) && lookup.status == LookupStatus::Ok
        };
        let Some(lookup) = exchange.lookups.iter().rfind(is_proposal) else {
            return;
        };
        if question.options.trial.is_some() || question.options.scheduled {
            return;
        }
        // The arguments are not kept after a call to a server that is recorded as metadata only.
        let mut phrase = Phrase::NotProposed;
        if let Some(note) = proposed_note(&lookup.arguments) {
            let store = &self.harness.store;
            match teaching::propose(
                store,
                &note,
                LessonOrigin::Model,
                &question.asker,
                &exchange.id,
            )
            .await
            {
                Ok(Addition::Stored(_)) => phrase = Phrase::Proposed,
                Ok(Addition::TooMany) => {}
                Err(error) => tracing::error!("a proposed note was not stored: {error:#}"),
            }
        }
        exchange.notices.push(Notice {
            kind: NoticeKind::Proposal,
            text: self.recorder.policy.say_with_contact(phrase),
        });
    }

    async fn wait_for_slot<'a>(
        &self,
        harness: &'a Harness,
        predecessors: Predecessors,
    ) -> (Slot, Option<MutexGuard<'a, ()>>) {
        let question = &self.recorder.question;
        self.wait_for_conversation(predecessors).await;
        let quarantine = match self.start {
            Start::Alone => timeout(QUARANTINE_WAIT, harness.quarantine.lock())
                .await
                .ok(),
            _ => None,
        };
        let slot = harness.slots.acquire(question.asker.key()).await;
        if quarantine.is_some() {
            let runs_alone = || Mark(question.exchange.id.clone(), Marking::RunsAlone);
            while harness.store.write(runs_alone()).await.is_err() {
                sleep(MARK_AGAIN_AFTER).await;
            }
        }
        (slot, quarantine)
    }

    async fn wait_for_conversation(&self, mut predecessors: Predecessors) {
        let store = &self.harness.store;
        let question = &self.recorder.question;
        if !store.may_have_replicas() || question.options.opens {
            predecessors.done().await;
            return;
        }
        // An earlier question may be with another replica, or be taken over from one later. So the store
        // decides, and the end of this process's own earlier questions only prompts the next look.
        let conversation = &question.exchange.conversation;
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_POLL)
            .with_max_delay(LONGEST_POLL)
            .without_max_times()
            .build();
        let mut last_seen_running = Instant::now();
        let mut has_own_predecessors = true;
        loop {
            match store.queue().earlier_work(conversation, self.seq).await {
                Ok(EarlierWork::None) => return,
                Ok(EarlierWork::BeingPosted) if last_seen_running.elapsed() > POSTING_WAIT => {
                    return;
                }
                Ok(EarlierWork::BeingPosted) => {}
                Ok(EarlierWork::Running) | Err(_) => last_seen_running = Instant::now(),
            }
            if has_own_predecessors {
                has_own_predecessors = timeout(LONGEST_POLL, predecessors.done()).await.is_err();
            } else {
                sleep(pauses.next().unwrap_or(LONGEST_POLL)).await;
            }
        }
    }

    /// The tools for this question. If it can have none, the exchange is ended with the reason.
    async fn find_tools(&mut self, policy: &Arc<Policy>) -> Option<Toolbox> {
        let question = &self.recorder.question;
        let tried_as = question
            .options
            .trial
            .as_ref()
            .and_then(|trial| trial.asker.as_ref());
        let caller =
            match Caller::admit(tried_as.unwrap_or(&question.asker).clone(), policy.clone()) {
                Ok(caller) => caller,
                Err(denial) => {
                    self.end_without_answer(Outcome::Denied, denial.phrase());
                    return None;
                }
            };
        let offer = self.harness.offer(&caller).await;
        let exchange = &mut self.recorder.question.exchange;
        exchange.servers = server_states(&offer);
        exchange.notices.clone_from(&offer.notices);
        if let Some((outcome, reason)) = obstacle(&offer, self.harness.model.max_tools()) {
            self.end_without_answer(outcome, reason);
            return None;
        }
        exchange.tools = offer
            .tools
            .iter()
            .map(|tool| tool.id().to_string())
            .collect();
        exchange.model = self.harness.model.name().to_owned();
        Some(Toolbox::new(caller, offer, self.harness.servers.clone()))
    }

    fn end_without_answer(&mut self, outcome: Outcome, reason: Phrase) {
        self.recorder
            .question
            .end_without_answer(outcome, reason, &self.recorder.policy);
    }
}

async fn read_history(
    harness: &Harness,
    question: &OpenQuestion,
    toolbox: &Toolbox,
) -> Result<turn::History, Halt> {
    harness
        .read_history(question, toolbox)
        .await
        .map_err(|error| {
            tracing::error!("cannot read the conversation: {error:#}");
            Halt::Broken
        })
}

fn server_states(offer: &Offer) -> Vec<ServerState> {
    let servers = offer.catalog.servers.iter();
    servers
        .map(|server| ServerState {
            server: server.name.clone(),
            up: server.down.is_none(),
            cause: server.down.clone(),
        })
        .collect()
}

/// Why no question can be put to the model with this offer, if none can.
fn obstacle(offer: &Offer, max_tools: usize) -> Option<(Outcome, Phrase)> {
    if offer.lacks_required_server() {
        return Some((Outcome::Unavailable, Phrase::RequiredServerDown));
    }
    if offer.tools.is_empty() && offer.notices.is_empty() {
        return Some((Outcome::Denied, Phrase::Denied));
    }
    if offer.tools.is_empty() {
        return Some((Outcome::Unavailable, Phrase::NoToolsLoaded));
    }
    let problem = offer.too_many(max_tools)?;
    tracing::error!("{problem}");
    Some((Outcome::Failed, Phrase::TooManyTools))
}
