//! The duty to reply to one recorded question.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Harness;
use crate::exchange::Exchange;
use crate::keyed_queue::QueueGuard;
use crate::platform::Platform;
use crate::store::queue::{Mark, Marking};
use crate::tools::{Lookup, LookupStatus, ToolRef};

const POLL_LEASES_EVERY: Duration = Duration::from_millis(250);
/// How long a reply that cannot be posted holds up the next question in its conversation.
pub(super) const POSTING_WAIT: Duration = Duration::from_secs(20);
const CLOSE_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The duty to reply to one question. Whoever holds it follows the question, posts its ending, and closes it.
pub struct Ticket {
    pub platform: Platform,
    /// Where the reply goes and what of it is posted, as last saved.
    pub reply: String,
    /// Another process had this question, and may have posted more than it saved.
    pub resumed: bool,
    pub progress: watch::Receiver<Progress>,
    /// The conversation in which it waits or runs. A refusal has none.
    pub conversation: Option<String>,
    /// Cancelled once its reply is posted.
    pub(super) replied: CancellationToken,
    pub(super) registration: Registration,
}

/// What may be shown now.
#[derive(Clone)]
pub enum Progress {
    /// The lookups so far.
    Working(Vec<Step>),
    /// The store cannot be written. The question goes on once it can.
    Stalled,
    Ended(Arc<Exchange>),
}

/// One lookup of a question that is still running.
#[derive(Clone)]
pub struct Step {
    pub tool: ToolRef,
    pub status: LookupStatus,
}

/// How the rest of the process reaches an open question.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub stop: CancellationToken,
    pub lost: CancellationToken,
    /// Its queue row is committed, so a renewal that misses it means that it was lost.
    pub queued: bool,
}

/// A question's entry among those that this process has open.
pub(super) struct Registration {
    pub harness: Arc<Harness>,
    pub id: String,
    pub controls: Controls,
}

impl Step {
    pub fn of(lookup: &Lookup) -> Self {
        Self {
            tool: lookup.tool.clone(),
            status: lookup.status,
        }
    }
}

impl Ticket {
    /// The ticket, and the sender through which its question reports.
    pub(super) fn new(
        registration: Registration,
        platform: Platform,
        reply: String,
    ) -> (Self, watch::Sender<Progress>) {
        if let Some(controls) = registration.harness.open.lock().get_mut(&registration.id) {
            controls.queued = true;
        }
        let (sender, progress) = watch::channel(Progress::Working(Vec::new()));
        let ticket = Self {
            platform,
            reply,
            resumed: false,
            progress,
            conversation: None,
            replied: CancellationToken::new(),
            registration,
        };
        (ticket, sender)
    }

    pub fn id(&self) -> &str {
        &self.registration.id
    }

    /// Cancelled once the question belongs to another process.
    pub fn lost(&self) -> CancellationToken {
        self.registration.controls.lost.clone()
    }

    /// Keeps the conversation's later questions waiting until the reply is posted, unless that takes long.
    pub(super) fn hold_conversation(&self, guard: QueueGuard) -> impl Future<Output = ()> + use<> {
        let replied = self.replied.clone();
        async move {
            let _ = timeout(POSTING_WAIT, replied.cancelled()).await;
            drop(guard);
        }
    }

    /// Returns when it is safe to post, which is never if a replica has taken the question over.
    pub async fn fence(&self) {
        let Registration {
            harness, controls, ..
        } = &self.registration;
        while harness.store.may_have_replicas()
            && (!harness.leases_are_fresh() || controls.lost.is_cancelled())
        {
            sleep(POLL_LEASES_EVERY).await;
        }
    }

    /// Saves what has been posted.
    pub async fn save(&self, reply: String) -> Result<()> {
        let mark = Mark(self.id().into(), Marking::Reply(reply));
        self.registration.harness.store.write(mark).await?;
        Ok(())
    }

    /// Takes the question out of the queue, once its reply is posted.
    pub async fn close(self) {
        self.replied.cancel();
        let store = &self.registration.harness.store;
        loop {
            let closed = Mark(self.id().into(), Marking::Closed);
            // Only a terminal waits for this.
            let written = match self.platform {
                Platform::Terminal => store.write(closed).await,
                _ => store.write_unhurried(closed).await,
            };
            if written.is_ok() {
                return;
            }
            sleep(CLOSE_AGAIN_AFTER).await;
        }
    }
}

impl Registration {
    pub fn new(harness: &Arc<Harness>, id: &str) -> Self {
        let controls = Controls::default();
        harness.open.lock().insert(id.to_owned(), controls.clone());
        Self {
            harness: harness.clone(),
            id: id.to_owned(),
            controls,
        }
    }
}

impl Drop for Registration {
    /// If the queue row is still there, the next renewal finds it and starts afresh.
    fn drop(&mut self) {
        self.controls.lost.cancel();
        self.harness.open.lock().remove(&self.id);
    }
}
