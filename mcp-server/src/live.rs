//! A value that is loaded and refreshed in the background, and only ever replaced whole.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::future::{BoxFuture, FutureExt, try_join_all};
use tokio::sync::watch;

use crate::age::{Age, Aged};
use crate::unreachable::Unreachable;

/// What loads within this time counts as small, and is there before the first call.
const START_UP_WAIT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

pub(crate) trait Loader: Send + Sync + 'static {
    type Value: Send + Sync + 'static;

    /// Something cheap that changes whenever the data does. Without one, every refresh reloads.
    fn fingerprint(&self) -> impl Future<Output = Result<Option<Aged<String>>>> + Send;

    fn load(&self) -> impl Future<Output = Result<Aged<Self::Value>>> + Send;
}

pub(crate) struct Live<T>(watch::Receiver<State<T>>);

/// The first loads, which start-up waits for.
#[derive(Default)]
pub(crate) struct StartupLoads(Vec<BoxFuture<'static, Result<()>>>);

enum State<T> {
    Loading,
    Failed {
        name: String,
        cause: String,
        unreachable: bool,
    },
    Loaded(Arc<T>, Age),
}

impl StartupLoads {
    pub fn start<L: Loader>(
        &mut self,
        name: String,
        loader: L,
        refresh: Duration,
    ) -> Live<L::Value> {
        let (state, receiver) = watch::channel(State::Loading);
        tokio::spawn(keep_fresh(name, loader, refresh, state));
        let live = Live(receiver);
        let mut first = live.0.clone();
        let outcome = async move {
            match &*first
                .wait_for(|state| !matches!(state, State::Loading))
                .await?
            {
                State::Failed {
                    name,
                    cause,
                    unreachable: false,
                } => {
                    bail!("{name} could not be loaded: {cause}")
                }
                _ => Ok(()),
            }
        };
        self.0.push(outcome.boxed());
        live
    }

    /// Waits for the small loads, and fails on one that is wrong in itself and not just out of reach.
    pub async fn settle(self) -> Result<()> {
        tokio::time::timeout(START_UP_WAIT, try_join_all(self.0))
            .await
            .map_or(Ok(()), |all| all.map(drop))
    }
}

impl<T> Live<T> {
    pub fn is_loaded(&self) -> bool {
        matches!(*self.0.borrow(), State::Loaded(..))
    }

    /// The newest value, waiting for the first.
    pub async fn get(&self) -> Result<(Arc<T>, Age)> {
        let mut receiver = self.0.clone();
        match &*receiver
            .wait_for(|state| !matches!(state, State::Loading))
            .await?
        {
            State::Loaded(value, age) => Ok((Arc::clone(value), *age)),
            State::Failed {
                name,
                cause,
                unreachable: true,
            } => Err(Unreachable(format!("{name} could not be loaded: {cause}")).into()),
            // The cause may quote data that the caller may not read.
            State::Failed { name, .. } => {
                bail!("{name} could not be loaded; the data server's log says why")
            }
            State::Loading => unreachable!("it was waited for"),
        }
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

async fn keep_fresh<L: Loader>(
    name: String,
    loader: L,
    refresh: Duration,
    state: watch::Sender<State<L::Value>>,
) {
    let (mut fingerprint, mut retry) = (None, FIRST_RETRY);
    while !state.is_closed() {
        let started = Instant::now();
        let pause = match update(&loader, &mut fingerprint, &state).await {
            Ok(reloaded) => {
                if reloaded {
                    tracing::info!(name, ms = started.elapsed().as_millis(), "loaded");
                }
                retry = FIRST_RETRY;
                refresh
            }
            Err(error) => {
                let (cause, unreachable) = (format!("{error:#}"), error.is::<Unreachable>());
                tracing::warn!("{name} could not be loaded: {cause}");
                state.send_modify(|state| match state {
                    State::Loaded(_, age) => age.refresh_failed = true,
                    _ => {
                        *state = State::Failed {
                            name: name.clone(),
                            cause,
                            unreachable,
                        }
                    }
                });
                retry = backed_off(retry, refresh, unreachable);
                retry
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// An outage is watched closely. A load that failed in itself may have cost the source as much as one that
/// worked, so it comes to be tried no more often than that.
fn backed_off(retry: Duration, refresh: Duration, unreachable: bool) -> Duration {
    retry.saturating_mul(2).min(if unreachable {
        refresh.min(SLOWEST_RETRY)
    } else {
        refresh
    })
}

/// Reloads unless the fingerprint is the `known` one, and says which.
async fn update<L: Loader>(
    loader: &L,
    known: &mut Option<String>,
    state: &watch::Sender<State<L::Value>>,
) -> Result<bool> {
    // Both are taken first, so that a change during the load is seen next time.
    let started = Age::now();
    let fingerprint = loader.fingerprint().await?;
    if let Some(same) = fingerprint
        .as_ref()
        .filter(|new| Some(&new.value) == known.as_ref())
    {
        state.send_modify(|state| {
            if let State::Loaded(_, age) = state {
                *age = same.age.unwrap_or(started);
            }
        });
        return Ok(false);
    }
    let loaded = loader.load().await?;
    *known = fingerprint.map(|new| new.value);
    state.send_replace(State::Loaded(
        Arc::new(loaded.value),
        loaded.age.unwrap_or(started),
    ));
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_outage_is_retried_every_minute() {
        let hourly = Duration::from_secs(3600);
        let settled = |unreachable| {
            (0..20).fold(FIRST_RETRY, |retry, _| {
                backed_off(retry, hourly, unreachable)
            })
        };
        assert_eq!([settled(true), settled(false)], [SLOWEST_RETRY, hourly]);
    }
}
