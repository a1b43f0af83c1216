//! One admitted question, from waiting its turn to its recorded ending.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::lines::Ahead;
use super::{Progress, Ticket};
use crate::admit::access;
use crate::exchange::{Exchange, Outcome, ServerState};
use crate::offer::Offer;
use crate::question::{Asker, Terms};
use crate::store::Dialect;
use crate::store::queue::{Mark, Marking};
use crate::turn::trail::{Books, Trail};
use crate::turn::{Halt, Turn};

/// Suspects whose turn alone has not come by then run together, and are not blamed for a crash.
const QUARANTINE_WAIT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(100);

pub(super) struct Job {
    pub exchange: Exchange,
    pub asker: Asker,
    pub terms: Terms,
    pub salt: String,
    pub seq: i64,
    pub books: Books,
    pub start: Start,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Fresh,
    Rerun,
    /// It was running at two crashes, so it is tried apart from the other suspects.
    Alone,
    /// It crashed the bot even alone, or nobody is left to read its answer.
    GiveUp,
}

impl Job {
    pub fn spawn(self, ticket: &mut Ticket, progress: watch::Sender<Progress>) {
        let Self {
            mut exchange,
            asker,
            terms,
            salt,
            seq,
            books,
            start,
        } = self;
        let (harness, controls) = (
            ticket.registration.harness.clone(),
            ticket.registration.controls.clone(),
        );
        let (ahead, place) = harness.conversations.join(&exchange.conversation);
        ticket.place = Some(place);
        let span = tracing::error_span!("exchange", id = exchange.id);
        let asked_at = exchange.asked_at;
        // The store keeps whole seconds.
        exchange.asked_at -= jiff::SignedDuration::from_nanos(asked_at.subsec_nanosecond().into());
        let (policy, lost) = (harness.policy(), controls.lost.clone());
        let mut trail = Trail {
            harness,
            policy,
            exchange,
            asker,
            terms,
            salt,
            asked_at,
            progress,
            lost,
            books,
        };
        let work = async move {
            let answering = Box::pin(answer(&mut trail, ahead, seq, start, &controls.stop));
            if AssertUnwindSafe(answering).catch_unwind().await.is_err() {
                trail.halt(Halt::Broken);
            }
            trail.close().await;
        };
        tokio::spawn(
            ticket
                .lost()
                .run_until_cancelled_owned(work)
                .instrument(span),
        );
    }
}

async fn answer(trail: &mut Trail, ahead: Ahead, seq: i64, start: Start, stop: &CancellationToken) {
    let harness = trail.harness.clone();
    trail.abandon_calls().await;
    if start == Start::GiveUp {
        return trail.end(Outcome::Failed, "interrupted");
    }
    let waiting = async {
        wait_for_conversation(trail, ahead, seq).await;
        let alone = if start == Start::Alone {
            timeout(QUARANTINE_WAIT, harness.quarantine.lock())
                .await
                .ok()
        } else {
            None
        };
        let turn = harness.turns.take(trail.asker.key()).await;
        while alone.is_some()
            && harness
                .store
                .write(Mark(trail.exchange.id.clone(), Marking::RunsAlone))
                .await
                .is_err()
        {
            sleep(10 * POLL).await;
        }
        (alone, turn)
    };
    let Some(_held) = stop.run_until_cancelled(waiting).await else {
        return trail.halt(Halt::Stopped);
    };

    trail.policy = harness.policy();
    let deadline = Instant::now() + trail.policy.limits.deadline.min(Duration::from_hours(24));
    let offer = match within(deadline, stop, async { Ok(find_tools(trail).await) }).await {
        Ok(Some(offer)) => offer,
        Ok(None) => return,
        Err(halt) => return trail.halt(halt),
    };
    let mut turn = Turn::new(trail, offer);
    let ending = within(deadline, stop, turn.run()).await;
    turn.conclude(ending);
}

async fn within<T>(
    deadline: Instant,
    stop: &CancellationToken,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    stop.run_until_cancelled(timeout_at(deadline, work))
        .await
        .ok_or(Halt::Stopped)?
        .map_err(|_| Halt::Deadline)?
}

async fn wait_for_conversation(trail: &Trail, mut ahead: Ahead, seq: i64) {
    let store = &trail.harness.store;
    if store.dialect() == Dialect::Sqlite || trail.terms.opens {
        return ahead.done().await;
    }
    // An earlier question may be with another replica, or be taken over from one later.
    while store
        .has_earlier_work(&trail.exchange.conversation, seq)
        .await
        .unwrap_or(true)
    {
        sleep(POLL).await;
    }
}

/// The tools to offer. If there are none, it ends the exchange and says why.
async fn find_tools(trail: &mut Trail) -> Option<Arc<Offer>> {
    let (harness, policy) = (trail.harness.clone(), trail.policy.clone());
    let grant = match access::decide(&policy.rules, &trail.asker) {
        Ok(grant) => grant,
        Err(denial) => {
            trail.end(Outcome::Denied, denial.phrase());
            return None;
        }
    };
    let offer = policy.offer(
        &grant,
        harness.servers.for_question().await,
        &*harness.model,
    );
    let state = |server: &mcp_client::ServerStatus| ServerState {
        server: server.name.clone(),
        up: server.down.is_none(),
        cause: server.down.clone(),
    };
    trail.exchange.servers = offer.catalog.servers.iter().map(state).collect();
    trail.exchange.notices.clone_from(&offer.notices);
    let (outcome, phrase) = if offer.lacks_required_server() {
        (Outcome::Unavailable, "required_server_down")
    } else if offer.tools.is_empty() && offer.notices.is_empty() {
        (Outcome::Denied, "denied")
    } else if offer.tools.is_empty() {
        (Outcome::Unavailable, "no_tools_loaded")
    } else if let Some(problem) = &offer.too_many {
        tracing::error!("{problem}");
        (Outcome::Failed, "too_many_tools")
    } else {
        trail.exchange.tools = offer
            .tools
            .iter()
            .map(|tool| [&*tool.server, &*tool.name].join("/"))
            .collect();
        trail.exchange.model = harness.model.name().to_owned();
        return Some(offer);
    };
    trail.end(outcome, phrase);
    None
}
