//! A value that is loaded and refreshed in the background, and only ever replaced whole.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::{BoxFuture, FutureExt, join_all};
use tokio::sync::watch;

use crate::age::{Age, Aged};
use crate::fault::ToolFault;

/// What loads within this time counts as small, and is there before the first call.
const START_UP_WAIT: Duration = Duration::from_secs(2);
/// The pause between tries is doubled before each, so the first is twice this.
const RETRY_BASE: Duration = Duration::from_secs(1);
const SLOWEST_OUTAGE_RETRY: Duration = Duration::from_secs(60);

/// How a [`Live`] value is made.
pub(crate) trait Loader: Send + Sync + 'static {
    /// What a load gives.
    type Value: Send + Sync + 'static;

    /// Something cheap that changes whenever the data does. Without one, every refresh reloads.
    fn fingerprint(&self) -> impl Future<Output = Result<Option<Aged<String>>>> + Send;

    fn load(&self) -> impl Future<Output = Result<Aged<Self::Value>>> + Send;
}

/// A handle on the newest value of a [`Loader`]. Refreshing stops when the last handle is dropped.
pub(crate) struct Live<T>(watch::Receiver<LoadState<T>>);

/// The first loads, which start-up waits for.
#[derive(Default)]
pub(crate) struct StartupLoads(Vec<BoxFuture<'static, ()>>);

enum LoadState<T> {
    Loading,
    /// No load has worked yet.
    Failed(ToolFault),
    Loaded(Arc<T>, Age),
}

/// The background task behind one [`Live`] value.
struct Refresher<L: Loader> {
    name: String,
    loader: L,
    interval: Duration,
    state: watch::Sender<LoadState<L::Value>>,
    /// The fingerprint of the value that is loaded.
    fingerprint: Option<String>,
}

impl StartupLoads {
    /// Starts loading now, and again after each `interval`. Messages call the value `name`.
    pub fn start<L: Loader>(
        &mut self,
        name: String,
        loader: L,
        interval: Duration,
    ) -> Live<L::Value> {
        let (sender, receiver) = watch::channel(LoadState::Loading);
        let refresher = Refresher {
            name,
            loader,
            interval,
            state: sender,
            fingerprint: None,
        };
        tokio::spawn(refresher.run());
        let live = Live(receiver);
        let waiting = live.clone();
        self.0
            .push(async move { drop(waiting.get().await) }.boxed());
        live
    }

    /// Waits for the small loads. One that failed is reported by the tools that need it.
    pub async fn wait(self) {
        let _ = tokio::time::timeout(START_UP_WAIT, join_all(self.0)).await;
    }
}

impl<T> Live<T> {
    pub fn is_loaded(&self) -> bool {
        matches!(*self.0.borrow(), LoadState::Loaded(..))
    }

    /// Whether the first load has yet to end, well or badly.
    pub fn is_loading(&self) -> bool {
        matches!(*self.0.borrow(), LoadState::Loading)
    }

    /// The newest value, waiting for the first.
    pub async fn get(&self) -> Result<(Arc<T>, Age)> {
        let mut receiver = self.0.clone();
        loop {
            match &*receiver.borrow_and_update() {
                LoadState::Loading => {}
                LoadState::Failed(fault) => return Err(fault.clone().into_error()),
                LoadState::Loaded(value, age) => return Ok((Arc::clone(value), *age)),
            }
            receiver.changed().await?;
        }
    }
}

// Deriving it would require `T: Clone`.
impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A tool's caller is told only the cause of an outage. Any other may quote data that they may not read.
fn load_fault(name: &str, error: &anyhow::Error) -> ToolFault {
    let cause = ToolFault::of(error);
    let summary = format!("{name} could not be loaded");
    let with_cause = format!("{summary}: {}", cause.for_admin);
    if cause.is_outage {
        ToolFault {
            for_caller: with_cause.clone(),
            for_admin: with_cause,
            is_outage: true,
        }
    } else {
        ToolFault::new(&summary, with_cause)
    }
}

impl<L: Loader> Refresher<L> {
    async fn run(mut self) {
        let mut retry = RETRY_BASE;
        while !self.state.is_closed() {
            let pause = match self.refresh().await {
                Ok(()) => {
                    retry = RETRY_BASE;
                    self.interval
                }
                Err(error) => {
                    let failure = load_fault(&self.name, &error);
                    retry = backed_off(retry, self.interval, failure.is_outage);
                    self.report(failure);
                    retry
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// Reloads, unless the fingerprint is the same as before.
    async fn refresh(&mut self) -> Result<()> {
        let started = Instant::now();
        // The age and the fingerprint are taken before the load, so that a change during it is seen next time.
        let age_at_start = Age::now();
        let fingerprint = self.loader.fingerprint().await?;
        if let Some(fingerprint) = &fingerprint
            && self.fingerprint.as_ref() == Some(&fingerprint.value)
        {
            self.state.send_modify(|state| {
                if let LoadState::Loaded(_, age) = state {
                    *age = fingerprint.age.unwrap_or(age_at_start);
                }
            });
            return Ok(());
        }
        let fingerprint = fingerprint.map(|fingerprint| fingerprint.value);
        let loaded = self.loader.load().await?;
        let age = loaded.age.unwrap_or(age_at_start);
        self.fingerprint = fingerprint;
        self.state
            .send_replace(LoadState::Loaded(Arc::new(loaded.value), age));
        tracing::info!(
            name = self.name,
            ms = started.elapsed().as_millis(),
            "loaded"
        );
        Ok(())
    }

    /// A value that has loaded before goes on being served, marked as stale.
    fn report(&self, failure: ToolFault) {
        tracing::warn!("{}", failure.for_admin);
        self.state.send_modify(|state| match state {
            LoadState::Loaded(_, age) => age.refresh_failed = true,
            LoadState::Loading | LoadState::Failed(_) => *state = LoadState::Failed(failure),
        });
    }
}

/// An outage is watched closely. A load that failed in itself may have cost the source as much as one that
/// worked, so it comes to be tried no more often than the refresh `interval`.
fn backed_off(retry: Duration, interval: Duration, is_outage: bool) -> Duration {
    let slowest = if is_outage {
        interval.min(SLOWEST_OUTAGE_RETRY)
    } else {
        interval
    };
    retry.saturating_mul(2).min(slowest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_outage_is_retried_every_minute() {
        let hourly = Duration::from_secs(3600);
        let settled =
            |is_outage| (0..20).fold(RETRY_BASE, |retry, _| backed_off(retry, hourly, is_outage));
        assert_eq!(
            [settled(true), settled(false)],
            [SLOWEST_OUTAGE_RETRY, hourly]
        );
    }
}
