//! Work on the store that no answer waits for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use harness::store::erasure::{Retention, RetentionClock};
use harness::store::search::Pace;
use jiff::Timestamp;
use tokio::time::sleep;

use crate::state::BotState;

const INDEX_INTERVAL: Duration = Duration::from_secs(10);
const SHORTEST_SWEEP_INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_secs(600);

/// Stays one interval behind the journal, by when most questions have ended and need indexing only once.
pub async fn index(bot: Arc<BotState>) -> Result<()> {
    let store = bot.store();
    loop {
        let goal = store.chain().head().await;
        sleep(INDEX_INTERVAL).await;
        let indexed = match goal {
            Ok(goal) => store.search().index_to(goal.seq, Pace::Shared).await,
            Err(error) => Err(error),
        };
        if let Err(error) = indexed {
            tracing::warn!("the search index is behind: {error:#}");
        }
    }
}

/// Removes content as it passes its retention. `shortest` is the shortest retention that is set.
pub async fn expire(
    bot: Arc<BotState>,
    retention: Retention,
    shortest: Duration,
    mut clock: RetentionClock,
) -> Result<()> {
    let store = bot.store();
    loop {
        let sweep = async {
            let now = clock.read(store, Timestamp::now()).await?;
            store.erasure().expire(retention, now).await
        };
        match sweep.await {
            Ok(0) => {}
            Ok(count) => tracing::info!("retention removed content from {count} exchanges"),
            Err(error) => tracing::error!("retention is behind: {error:#}"),
        }
        sleep((shortest / 2).clamp(SHORTEST_SWEEP_INTERVAL, LONGEST_SWEEP_INTERVAL)).await;
    }
}
