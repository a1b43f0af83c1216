//! The placeholder that shows a slow question's lookups, and later becomes its answer.

use std::sync::Arc;
use std::time::Duration;

use harness::Progress;
use harness::exchange::Exchange;
use harness::keyed_queue::{Predecessors, QueueGuard};
use harness::wording::Phrase;
use tokio::sync::watch;
use tokio::time::sleep;

use super::delivery::Delivery;
use super::{Driver, Surface};
use crate::chat::buttons::ButtonAction;

/// An answer that is quicker than this is one post.
const PLACEHOLDER_AFTER: Duration = Duration::from_millis(700);
const BETWEEN_EDITS: Duration = Duration::from_millis(700);

impl<S: Surface> Driver<S> {
    /// Keeps the placeholder up to date, and returns the exchange once it has ended.
    ///
    /// The placeholder waits for the first posts of `earlier_replies`. Once it is posted, `guard` is released, which
    /// lets the next reply post its own.
    pub(super) async fn show_progress(
        &self,
        delivery: &mut Delivery<'_, S>,
        progress: &mut watch::Receiver<Progress>,
        mut earlier_replies: Predecessors,
        guard: &mut Option<QueueGuard>,
    ) -> Option<Arc<Exchange>> {
        let mut updates_left = self.surface.capacity(&delivery.state.to).updates;
        // The last process may have used up an address that takes only a few messages.
        if delivery.is_resumed() && updates_left < usize::MAX {
            updates_left = 0;
        }
        let mut pause = PLACEHOLDER_AFTER;
        let mut shown = None;
        while updates_left > 0 {
            tokio::select! {
                biased;
                exchange = ended(progress) => return exchange,
                _ = futures::future::join(sleep(pause), earlier_replies.done()) => {}
            }
            pause = BETWEEN_EDITS;
            let current = progress.borrow().clone();
            let message = match &current {
                Progress::Working(steps) => self.renderer().progress(steps),
                Progress::Stalled => self.host_message(Phrase::NotRecorded),
                Progress::Ended(exchange) => return Some(exchange.clone()),
            };
            if shown.as_ref() == Some(&message) {
                continue;
            }
            // A new placeholder counts against the budget too, for the edit that will make it the answer.
            let is_optional = matches!(current, Progress::Working(_));
            if is_optional && self.edits.check().is_err() {
                continue;
            }
            updates_left -= 1;
            let stop = ButtonAction::Stop
                .button(delivery.id, &self.policy().wording.say(Phrase::Stop, &[]));
            if !delivery.show_placeholder(&message, &[stop]).await {
                break;
            }
            shown = Some(message);
            *guard = None;
        }
        ended(progress).await
    }
}

async fn ended(progress: &mut watch::Receiver<Progress>) -> Option<Arc<Exchange>> {
    loop {
        if let Progress::Ended(exchange) = &*progress.borrow_and_update() {
            return Some(exchange.clone());
        }
        progress.changed().await.ok()?;
    }
}
