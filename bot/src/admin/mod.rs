//! What `serve` does for admins: the port with health, metrics and the console, alerts, upkeep and chat verbs.

mod alerts;
pub mod chat;
mod console;
mod metrics;
mod port;
mod upkeep;

use std::sync::Arc;

use anyhow::Result;
use harness::Harness;
use harness::store::review::RetentionClock;
pub use port::Port;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::adapter::Adapter;
use crate::config::Config;

/// Starts all of it, before the first question is taken.
pub async fn start(
    config: &Config,
    harness: &Arc<Harness>,
    adapters: &[Arc<dyn Adapter>],
    draining: &CancellationToken,
    tasks: &mut JoinSet<Result<()>>,
) -> Result<()> {
    if let Some(admin) = &config.admin {
        let port = Port::open(admin, harness.clone(), adapters.to_vec(), draining.clone()).await?;
        tracing::info!(
            "health, metrics and the console are at http://{}",
            port.address
        );
        tasks.spawn(port.serve());
    }
    let alerts = alerts::Alerts::new(config.admin.as_ref(), harness.clone(), adapters);
    tasks.spawn(
        alerts
            .map_err(crate::cli::usage)?
            .watch(harness.happenings()),
    );
    tasks.spawn(upkeep::index(harness.clone()));
    let retention = config.audit.retention();
    let shortest = retention
        .exchanges
        .into_iter()
        .chain(retention.results)
        .min();
    match (
        RetentionClock::start(&harness.store, shortest.is_some()).await,
        shortest,
    ) {
        (Ok(clock), Some(shortest)) => {
            drop(tasks.spawn(upkeep::expire(harness.clone(), retention, shortest, clock)))
        }
        (Ok(_), None) => {}
        (Err(error), _) => tracing::error!("retention is off until the next start: {error:#}"),
    }
    Ok(())
}
