//! What `serve` does for admins: the port with health, metrics and the console, alerts and upkeep.

mod alerts;
mod console;
mod metrics;
mod port;
mod upkeep;

use std::sync::Arc;

use anyhow::Result;
use harness::store::erasure::RetentionClock;
pub use port::AdminPort;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::chat::adapter::Adapter;
use crate::config::Config;
use crate::error::usage;
use crate::state::BotState;

/// Starts all of it, before the first question is taken.
pub async fn start(
    config: &Config,
    bot: &Arc<BotState>,
    adapters: &[Arc<dyn Adapter>],
    draining: &CancellationToken,
    tasks: &mut JoinSet<Result<()>>,
) -> Result<()> {
    if let Some(admin) = &config.admin {
        let port = AdminPort::open(admin, bot.clone(), adapters.to_vec(), draining.clone()).await?;
        tracing::info!(
            "health, metrics and the console are at http://{}",
            port.address
        );
        tasks.spawn(port.serve());
    }
    let alerts =
        alerts::Alerts::new(config.admin.as_ref(), bot.clone(), adapters).map_err(usage)?;
    tasks.spawn(alerts.watch(bot.harness().events()));
    tasks.spawn(upkeep::index(bot.clone()));
    let retention = config.audit.retention();
    let shortest = retention
        .exchanges
        .into_iter()
        .chain(retention.results)
        .min();
    match RetentionClock::start(bot.store(), shortest.is_some()).await {
        Ok(clock) => {
            if let Some(shortest) = shortest {
                tasks.spawn(upkeep::expire(bot.clone(), retention, shortest, clock));
            }
        }
        Err(error) => tracing::error!("retention is off until the next start: {error:#}"),
    }
    Ok(())
}
