//! `onlooker serve`: runs the bot until it is told to stop, and lets its questions finish.

mod reload;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use harness::{Harness, TakeoverScope, Ticket};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::chat::adapter::{self, Adapter};
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::platforms;
use crate::schedules::Schedules;

const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long after a question's deadline its reply may take to be posted.
const POSTING_TIME: Duration = Duration::from_secs(5);

pub async fn run(path: &Path) -> Result<ExitCode> {
    let config = Config::load(path, Needs::Everything)?;
    let _only_server = config.database().map_err(usage)?.claim_for_serving()?;
    raise_open_files_limit();
    let app = App::start(&config).await?;
    let served = serve(&app, &config).await;
    app.close().await;
    served.map(|()| ExitCode::SUCCESS)
}

pub async fn serve(app: &App, config: &Config) -> Result<()> {
    let bot = &app.bot;
    let harness = bot.harness();
    let adapters = platforms::configured(config, bot).map_err(usage)?;
    let mut schedules = Schedules::new(bot.clone(), adapters.clone());
    let runners = schedules.prepare(&config.schedules).map_err(usage)?;
    let mut reload_signal = signal(SignalKind::hangup())?;
    let mut stop_signals = StopSignals::new()?;
    let stop = CancellationToken::new();

    // These run until the drain is over. One that fails ends the bot.
    let mut background = JoinSet::new();
    crate::admin::start(config, bot, &adapters, &stop, &mut background).await?;
    let scope = TakeoverScope {
        platforms: adapters.iter().map(|adapter| adapter.platform()).collect(),
        draining: stop.clone(),
    };
    let resume = resumer(adapters.clone());
    if let Err(error) = harness.renew(&scope, &resume).await {
        tracing::error!("{error:#}");
    }
    background.spawn(harness.clone().keep_leases(scope, resume));

    let mut listeners: JoinSet<_> = adapters
        .iter()
        .map(|adapter| adapter.clone().listen(stop.clone()))
        .collect();
    schedules.replace(runners).await;

    let outcome = loop {
        tokio::select! {
            Some(ended) = listeners.join_next() => break ended?,
            Some(ended) = background.join_next() => {
                if let Err(error) = ended? {
                    break Err(error);
                }
            }
            _ = reload_signal.recv() => reload::reload(app, config, &mut schedules).await,
            () = stop_signals.next() => break Ok(()),
        }
    };
    stop.cancel();
    drop(schedules);
    // After a failure there is no drain. Its cause, such as a bad token, would keep replies from being posted too.
    outcome?;
    tokio::select! {
        () = drain(harness, listeners) => {}
        () = stop_signals.next() => {}
    }
    Ok(())
}

/// Each question in flight holds a few descriptors, and the usual soft limit is only 1,024.
fn raise_open_files_limit() {
    const WANTED: u64 = 65_536;
    let limit = getrlimit(Resource::Nofile);
    let raised = limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
    if limit.current.is_some_and(|current| current < raised) {
        // The defaults fit the usual limit, so a refusal does no harm.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(raised),
                ..limit
            },
        );
    }
}

fn resumer(adapters: Vec<Arc<dyn Adapter>>) -> impl Fn(Ticket) {
    move |ticket| {
        if let Some(adapter) = adapter::for_platform(&adapters, ticket.platform) {
            adapter.resume(ticket);
        }
    }
}

/// What is still open after one deadline is left for the next start, or for another replica.
async fn drain(harness: &Harness, mut listeners: JoinSet<Result<()>>) {
    tracing::info!(
        "stopping once {} open questions have their replies",
        harness.open_questions()
    );
    let drained = async {
        while listeners.join_next().await.is_some() {}
        while harness.open_questions() > 0 {
            tokio::time::sleep(DRAIN_POLL_INTERVAL).await;
        }
    };
    let _ = tokio::time::timeout(harness.policy().limits.deadline + POSTING_TIME, drained).await;
}

/// The two signals that ask a process to stop.
pub(super) struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub(super) async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
