//! The placeholder that shows a slow question's lookups, and later becomes its answer.

use std::sync::Arc;
use std::time::Duration;

use harness::Progress;
use harness::exchange::Exchange;
use tokio::sync::watch;
use tokio::time::timeout;

use super::delivery::Delivery;
use super::{Driver, Surface, Verb};

/// An answer that is quicker than this is one post.
const PLACEHOLDER_AFTER: Duration = Duration::from_millis(700);
const BETWEEN_EDITS: Duration = Duration::from_millis(700);

impl<S: Surface> Driver<S> {
    /// Returns the exchange once it has ended.
    pub(super) async fn show_progress(
        &self,
        delivery: &mut Delivery<'_, S>,
        progress: &mut watch::Receiver<Progress>,
    ) -> Option<Arc<Exchange>> {
        let room = self.surface.room(&delivery.posted.to);
        // The last process may have used up an address that takes only a few messages.
        let mut updates = if delivery.is_resumed() && room.updates < usize::MAX { 0 } else { room.updates };
        let (mut pause, mut shown) = (PLACEHOLDER_AFTER, None);
        while updates > 0 {
            if let Ok(exchange) = timeout(pause, ended(progress)).await {
                return exchange;
            }
            let (policy, now) = (self.harness.policy(), progress.borrow().clone());
            let renderer = Self::renderer(&policy);
            let (message, is_optional) = match &now {
                Progress::Working(exchange) => (renderer.progress(exchange), true),
                Progress::Stalled => (
                    renderer.host(&policy.wording.say("not_recorded", &[]), 1).messages.swap_remove(0),
                    false,
                ),
                Progress::Ended(exchange) => return Some(exchange.clone()),
            };
            pause = BETWEEN_EDITS;
            // A placeholder takes from the budget for the edit that will make it the answer.
            if shown.as_ref() != Some(&message) && (!is_optional || self.edits.check().is_ok()) {
                updates -= 1;
                if delivery.show(&message, &[Verb::Stop.button(delivery.id, &policy.wording)]).await {
                    shown = Some(message);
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
