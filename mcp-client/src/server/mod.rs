//! One server: kept connected for ever, its listing kept fresh, its calls capped and timed.

mod body;
mod bypass;
mod child;
mod http;
mod relist;
mod session;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use offload::{MemoryShare, offload};
use parking_lot::Mutex;
use secrets::Masker;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use self::relist::RelistSignal;
use self::session::{CallChannel, RawResult, Route, Session};
use crate::config::ServerConfig;
use crate::definition::Listing;
use crate::error_detection::ErrorDetector;
use crate::failure::Failure;
use crate::gate::Permit;
use crate::registry::ServerRegistry;
use crate::result::{self, CallError, CallErrorKind, Output};

/// With the time that a listing takes, this compares the pins at least once a minute.
const CHECK_EVERY: Duration = Duration::from_secs(45);
/// The least time between attempts to connect or listings, however many notices and questions ask for one.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A question does not repeat an attempt that began this recently.
const RECENT_ATTEMPT: Duration = Duration::from_secs(1);
const LEAST_LIST_LIMIT: Duration = Duration::from_secs(3);
/// A secret of only letters that is shorter than this may be an ordinary word.
const MAX_WORD_BYTES: usize = 20;

/// One configured server, with whatever connection it has at the moment.
pub struct Server {
    name: String,
    config: ServerConfig,
    route: Route,
    detector: ErrorDetector,
    masker: Masker,
    slots: Semaphore,
    registry: Arc<Mutex<ServerRegistry>>,
    relist: Arc<RelistSignal>,
    state: watch::Sender<ConnectionState>,
}

/// What the task that keeps the connection tells the calls and questions that wait for it.
#[derive(Clone)]
struct ConnectionState {
    /// The way to send calls, or why there is none. `None` until the first attempt to connect ends.
    channel: Option<Result<CallChannel, Failure>>,
    /// The requests for a fresh listing, as [`RelistSignal::require`] numbers them, have been served up to this one.
    /// A request is served by a listing that began after it, or by a failure.
    served_requests: u64,
    /// An attempt to connect is under way or about to begin, so `channel` is out of date.
    is_connecting: bool,
    /// When the latest attempt to connect began.
    attempt_began: Instant,
}

/// The `WWW-Authenticate` with which the server turns away someone who has not signed in.
pub async fn challenge(
    name: &str,
    config: &ServerConfig,
    home: &Path,
) -> anyhow::Result<Option<String>> {
    let without_oauth = ServerConfig {
        oauth: None,
        ..config.clone()
    };
    let route = Route::new(name, &without_oauth, home)?;
    let list = async { Session::open(&route, &Arc::default()).await?.list().await };
    match within(config.start_limit(), list).await {
        Err(Failure::Credentials { challenge, .. }) => Ok(challenge),
        Err(failure @ (Failure::Network(_) | Failure::Timeout)) => {
            anyhow::bail!("{name}: {failure}")
        }
        _ => Ok(None),
    }
}

impl Server {
    pub fn new(
        name: &str,
        config: ServerConfig,
        home: &Path,
        registry: Arc<Mutex<ServerRegistry>>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            route: Route::new(name, &config, home)?,
            detector: ErrorDetector::new(&config)?,
            masker: listing_masker(&config)?,
            slots: Semaphore::new(config.concurrent.get().into()),
            config,
            registry,
            relist: Arc::default(),
            state: watch::Sender::new(ConnectionState {
                channel: None,
                served_requests: 0,
                is_connecting: true,
                attempt_began: Instant::now(),
            }),
        })
    }

    pub fn config(&self) -> &ServerConfig {
        &self.config
    }

    /// Gives a server that is down a chance to come up before a question goes on without it.
    /// The first attempt is waited for in full, and a later one for at most `patience`.
    pub async fn wait_until_tried(&self, patience: Duration) {
        let state = self.state.borrow().clone();
        if state.channel.is_none() {
            self.state_when(|state| state.channel.is_some()).await;
        } else if state.is_connecting {
            let ended = self.state_when(|state| !state.is_connecting);
            let _ = timeout_at(state.attempt_began + patience, ended).await;
        } else if state.attempt_began.elapsed() > RECENT_ATTEMPT {
            let _ = timeout(patience, self.checked_afresh()).await;
        }
    }

    /// Returns once a listing or an attempt to connect that began after now has ended.
    pub async fn checked_afresh(&self) {
        let request = self.relist.require();
        self.state_when(|state| state.served_requests >= request)
            .await;
    }

    pub async fn call(
        self: &Arc<Self>,
        permit: Permit,
        memory: &MemoryShare,
    ) -> Result<Output, CallError> {
        let slot = self.slot_with_room(memory).await;
        let raw = self.fetch(&permit).await?;
        let server = self.clone();
        let output = offload(raw.load(), move || {
            let (result, structured) = match raw {
                RawResult::Large(raw) => result::parse_large(&raw, permit.tool())?,
                parsed => (parsed.json()?, None),
            };
            result::interpret(
                result,
                structured,
                permit.tool(),
                permit.arguments(),
                &server.detector,
            )
        });
        let output = output.await?;
        // The slot is kept until the result counts, so that the next call sees whether there is still room.
        memory.add(output.text.len() + output.structured.as_ref().map_or(0, String::len));
        drop(slot);
        Ok(output)
    }

    /// A call that must wait for memory holds no slot meanwhile, since the call that could free it may need one.
    async fn slot_with_room(&self, memory: &MemoryShare) -> Option<SemaphorePermit<'_>> {
        loop {
            memory.wait_for_room().await;
            let slot = self.slots.acquire().await.ok();
            if memory.has_room() {
                return slot;
            }
        }
    }

    async fn fetch(&self, permit: &Permit) -> Result<RawResult, CallError> {
        let attempts = async {
            match self.send(permit).await? {
                // The connection went stale. A lookup only reads, so sending it again is safe.
                Err(Failure::SessionLost | Failure::Closed | Failure::Network(_)) => {
                    self.checked_afresh().await;
                    self.send(permit).await
                }
                outcome => Ok(outcome),
            }
        };
        let outcome = match timeout(self.config.timeout, attempts).await {
            Ok(sent) => sent?,
            Err(_) => Err(Failure::Timeout),
        };
        let failure = match outcome {
            Ok(raw) => return Ok(raw),
            Err(failure) => failure,
        };
        let shows_server_is_up = matches!(
            failure,
            Failure::Rpc(_) | Failure::TooLarge | Failure::Overloaded
        );
        if !shows_server_is_up {
            self.relist.suggest();
        }
        Err(failure.into())
    }

    /// Keeps the server connected until `stop`.
    pub async fn supervise(self: Arc<Self>, stop: CancellationToken) {
        let mut pauses = reconnection_pauses();
        let mut backoff = Duration::ZERO;
        loop {
            let began = Instant::now();
            let Some(connected) = stop.run_until_cancelled(self.connect()).await else {
                break;
            };
            if let Some(mut session) = connected {
                stop.run_until_cancelled(self.keep_fresh(&mut session))
                    .await;
                if stop.is_cancelled() {
                    session.close().await;
                    break;
                }
                // A session that lasted shows that the earlier failures are over.
                if began.elapsed() > MAX_BACKOFF {
                    pauses = reconnection_pauses();
                    backoff = Duration::ZERO;
                }
            }
            // Calls are waiting for a session that is being replaced, so there is no pause before the next.
            let pause = if self.state.borrow().is_connecting {
                Duration::ZERO
            } else {
                backoff
            };
            let rest = async {
                let _ = timeout(pause, self.relist.wanted()).await;
                sleep_until(began + MIN_INTERVAL).await;
            };
            stop.run_until_cancelled(rest).await;
            backoff = pauses.next().unwrap_or(MAX_BACKOFF);
        }
        // No listing will come, so nobody may go on waiting for one.
        self.set_outcome(Err(Failure::Closed), u64::MAX);
    }

    /// The outer error is final. The inner one came from this send, and may be worth another.
    async fn send(&self, permit: &Permit) -> Result<Result<RawResult, Failure>, CallError> {
        let required = self.relist.required_count();
        let state = self
            .state_when(|state| !state.is_connecting && state.served_requests >= required)
            .await;
        let channel = state.channel.unwrap_or(Err(Failure::Closed))?;
        let catalog = self.registry.lock().catalog();
        if let Err(refusal) = permit.confirm(&catalog) {
            return Err(CallError::new(
                CallErrorKind::Unreachable,
                refusal.to_string(),
            ));
        }
        Ok(channel
            .call(&permit.tool().name, permit.arguments().clone())
            .await)
    }

    async fn connect(&self) -> Option<Session> {
        self.state.send_modify(|state| {
            state.is_connecting = true;
            state.attempt_began = Instant::now();
        });
        let required = self.relist.required_count();
        let open = async {
            let session = Session::open(&self.route, &self.relist).await?;
            Ok((session.list().await?, session))
        };
        match within(self.config.start_limit(), open).await {
            Ok((listing, session)) => {
                self.publish(listing);
                self.set_outcome(Ok(session.channel()), required);
                Some(session)
            }
            Err(failure) => {
                self.fail(failure);
                None
            }
        }
    }

    /// Lists again and again, until the session is no more use.
    async fn keep_fresh(&self, session: &mut Session) {
        loop {
            tokio::select! {
                biased;
                () = session.ended() => {
                    self.fail(session.exit_reason().await);
                    return;
                }
                () = self.relist.wanted() => {}
                () = sleep(CHECK_EVERY) => {}
            }
            let required = self.relist.required_count();
            let limit = self.config.timeout.max(LEAST_LIST_LIMIT);
            match within(limit, session.list()).await {
                Ok(listing) => self.publish(listing),
                Err(Failure::Closed) if self.config.url.is_none() => {
                    self.fail(session.exit_reason().await);
                    return;
                }
                // Only a failure to connect anew shows that the server is down.
                Err(failure) => {
                    tracing::info!(server = self.name, "reconnecting: {failure}");
                    self.state.send_modify(|state| state.is_connecting = true);
                    return;
                }
            }
            self.set_outcome(Ok(session.channel()), required);
            sleep(MIN_INTERVAL).await;
        }
    }

    fn publish(&self, mut listing: Listing) {
        listing.mask(&self.masker);
        self.registry.lock().listed(&self.name, listing);
    }

    fn fail(&self, failure: Failure) {
        self.registry.lock().failed(&self.name, &failure);
        self.set_outcome(Err(failure), self.relist.required_count());
    }

    /// Wakes those who wait, with what came of an attempt to connect or to list.
    fn set_outcome(&self, channel: Result<CallChannel, Failure>, served_requests: u64) {
        self.state.send_modify(|state| {
            state.channel = Some(channel);
            state.served_requests = served_requests;
            state.is_connecting = false;
        });
    }

    async fn state_when(&self, ready: impl FnMut(&ConnectionState) -> bool) -> ConnectionState {
        let mut state = self.state.subscribe();
        state
            .wait_for(ready)
            .await
            .expect("this server holds the sender")
            .clone()
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(limit, work).await.unwrap_or(Err(Failure::Timeout))
}

/// Masking a word, such as the password `postgres`, would spoil names in a schema.
fn listing_masker(config: &ServerConfig) -> anyhow::Result<Masker> {
    let is_word = |text: &str| {
        text.len() < MAX_WORD_BYTES && text.chars().all(|c| c.is_alphabetic() || "_-".contains(c))
    };
    let mut secrets = config.secrets();
    secrets.retain(|secret| !is_word(secret));
    Ok(Masker::new(&secrets)?)
}

fn reconnection_pauses() -> ExponentialBackoff {
    doubling_pauses(FIRST_BACKOFF, MAX_BACKOFF)
}

fn doubling_pauses(first: Duration, longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .without_max_times()
        .build()
}
