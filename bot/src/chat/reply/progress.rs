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
    /// Returns the exchange once it has ended. The placeholder waits for those `ahead`, and gives up `place`.
    pub(super) async fn show_progress(
        &self,
        delivery: &mut Delivery<'_, S>,
        progress: &mut watch::Receiver<Progress>,
        mut ahead: Predecessors,
        place: &mut Option<QueueGuard>,
    ) -> Option<Arc<Exchange>> {
        let capacity = self.surface.capacity(&delivery.state.to);
        // The last process may have used up an address that takes only a few messages.
        let mut updates = if delivery.is_resumed() && capacity.updates < usize::MAX {
            0
        } else {
            capacity.updates
        };
        let (mut pause, mut shown) = (PLACEHOLDER_AFTER, None);
        while updates > 0 {
            tokio::select! {
                biased;
                exchange = ended(progress) => return exchange,
                _ = futures::future::join(sleep(pause), ahead.done()) => {}
            }
            let (policy, now) = (self.policy(), progress.borrow().clone());
            let (message, is_optional) = match &now {
                Progress::Working(steps) => (self.renderer().progress(steps), true),
                Progress::Stalled => (self.note(Phrase::NotRecorded), false),
                Progress::Ended(exchange) => return Some(exchange.clone()),
            };
            pause = BETWEEN_EDITS;
            // A placeholder takes from the budget for the edit that will make it the answer.
            if shown.as_ref() != Some(&message) && (!is_optional || self.edits.check().is_ok()) {
                updates -= 1;
                if delivery
                    .show(
                        &message,
                        &[ButtonAction::Stop.button(delivery.id, &policy.wording)],
                    )
                    .await
                {
                    (shown, *place) = (Some(message), None);
                } else {
                    break;
                }
            }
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
