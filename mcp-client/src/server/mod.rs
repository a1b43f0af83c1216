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
use offload::offload;
use parking_lot::Mutex;
use secrets::Masker;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use self::relist::RelistSignal;
use self::session::{Channel, RawResult, Route, Session};
use crate::config::ServerConfig;
use crate::definition::Listing;
use crate::error_detection::ErrorDetector;
use crate::failure::Failure;
use crate::gate::Permit;
use crate::registry::ServerRegistry;
use crate::result::{
    CallError, CallErrorKind, Output, {self},
};

/// With the time that a listing takes, this compares the pins at least once a minute.
const CHECK_EVERY: Duration = Duration::from_secs(45);
/// The least time between tries or listings, however many notices and questions ask for one.
const PACE: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A question does not repeat a try that began this recently.
const RECENT: Duration = Duration::from_secs(1);
const LEAST_LIST_LIMIT: Duration = Duration::from_secs(3);
/// A secret of only letters that is shorter than this may be an ordinary word.
const LONGEST_WORD: usize = 20;

pub struct Server {
    name: String,
    config: ServerConfig,
    route: Route,
    detector: ErrorDetector,
    masker: Masker,
    slots: Semaphore,
    registry: Arc<Mutex<ServerRegistry>>,
    relist: Arc<RelistSignal>,
    link: watch::Sender<Link>,
}

#[derive(Clone)]
struct Link {
    /// `None` until the first try ends.
    channel: Option<Result<Channel, Failure>>,
    /// How many listings had been required when the latest finished one began.
    settled: u64,
    trying: bool,
    tried_at: Instant,
}

/// The `WWW-Authenticate` with which the server turns away someone who has not signed in.
pub async fn challenge(
    name: &str,
    config: &ServerConfig,
    home: &Path,
) -> anyhow::Result<Option<String>> {
    let route = Route::new(
        name,
        &ServerConfig {
            oauth: None,
            ..config.clone()
        },
        home,
    )?;
    let list = async { Session::open(&route, &Arc::default()).await?.list().await };
    match timeout(config.start_limit(), list)
        .await
        .unwrap_or(Err(Failure::Timeout))
    {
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
            link: watch::Sender::new(Link {
                channel: None,
                settled: 0,
                trying: true,
                tried_at: Instant::now(),
            }),
        })
    }

    /// Gives a server that is down a chance to come up before a question goes on without it.
    /// The first try is waited for in full, and a later one for at most `patience`.
    pub async fn wait_until_tried(&self, patience: Duration) {
        let link = self.link.borrow().clone();
        if link.channel.is_none() {
            self.link_when(|link| link.channel.is_some()).await;
        } else if link.trying {
            let _ = timeout_at(
                link.tried_at + patience,
                self.link_when(|link| !link.trying),
            )
            .await;
        } else if link.tried_at.elapsed() > RECENT {
            let _ = timeout(patience, self.checked_afresh()).await;
        }
    }

    /// Returns once a listing or try that began after now has ended.
    pub async fn checked_afresh(&self) {
        let ticket = self.relist.require();
        self.link_when(|link| link.settled >= ticket).await;
    }

    pub async fn call(self: &Arc<Self>, permit: Permit) -> Result<Output, CallError> {
        let (answer, server) = (self.fetch(&permit).await?, self.clone());
        offload(answer.load(), move || {
            result::interpret(
                answer.json()?,
                permit.tool(),
                permit.arguments(),
                &server.detector,
            )
        })
        .await
    }

    async fn fetch(&self, permit: &Permit) -> Result<RawResult, CallError> {
        let _slot = self.slots.acquire().await;
        let attempts = async {
            match self.send(permit).await? {
                // The connection went stale. A lookup only reads, so sending it again is safe.
                Err(Failure::SessionLost | Failure::Closed | Failure::Network(_)) => {
                    self.checked_afresh().await;
                    self.send(permit).await
                }
                answer => Ok(answer),
            }
        };
        match timeout(self.config.timeout, attempts)
            .await
            .unwrap_or(Ok(Err(Failure::Timeout)))?
        {
            Ok(answer) => Ok(answer),
            Err(failure) => {
                if !matches!(
                    failure,
                    Failure::Rpc(_) | Failure::TooLarge | Failure::Overloaded
                ) {
                    self.relist.suggest();
                }
                Err(failure.into())
            }
        }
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
            // A session that is being replaced leaves `trying` set, and calls wait for its successor.
            let pause = if self.link.borrow().trying {
                Duration::ZERO
            } else {
                backoff
            };
            let rest = async {
                let _ = timeout(pause, self.relist.wanted()).await;
                sleep_until(began + PACE).await;
            };
            stop.run_until_cancelled(rest).await;
            backoff = pauses.next().unwrap_or(MAX_BACKOFF);
        }
        self.settle(Err(Failure::Closed), u64::MAX);
    }

    /// The outer error is final. The inner one came from this send, and may be worth another.
    async fn send(&self, permit: &Permit) -> Result<Result<RawResult, Failure>, CallError> {
        let required = self.relist.required_count();
        let link = self
            .link_when(|link| !link.trying && link.settled >= required)
            .await;
        let channel = link.channel.unwrap_or(Err(Failure::Closed))?;
        let catalog = self.registry.lock().catalog();
        let held = |refusal: crate::Refusal| {
            CallError::new(CallErrorKind::Unreachable, refusal.to_string())
        };
        permit.confirm(&catalog).map_err(held)?;
        Ok(channel
            .call(&permit.tool().name, permit.arguments().clone())
            .await)
    }

    async fn connect(&self) -> Option<Session> {
        self.link
            .send_modify(|link| (link.trying, link.tried_at) = (true, Instant::now()));
        let required = self.relist.required_count();
        let open = async {
            let session = Session::open(&self.route, &self.relist).await?;
            Ok((session.list().await?, session))
        };
        match timeout(self.config.start_limit(), open)
            .await
            .unwrap_or(Err(Failure::Timeout))
        {
            Ok((listing, session)) => {
                self.publish(listing);
                self.settle(Ok(session.channel()), required);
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
                () = session.ended() => return self.fail(session.exit_reason().await),
                () = self.relist.wanted() => {}
                () = sleep(CHECK_EVERY) => {}
            }
            let required = self.relist.required_count();
            let limit = self.config.timeout.max(LEAST_LIST_LIMIT);
            match timeout(limit, session.list())
                .await
                .unwrap_or(Err(Failure::Timeout))
            {
                Ok(listing) => self.publish(listing),
                Err(Failure::Closed) if self.config.url.is_none() => {
                    return self.fail(session.exit_reason().await);
                }
                // Only a failure to connect anew shows that the server is down.
                Err(failure) => {
                    tracing::info!(server = self.name, "reconnecting: {failure}");
                    return self.link.send_modify(|link| link.trying = true);
                }
            }
            self.settle(Ok(session.channel()), required);
            sleep(PACE).await;
        }
    }

    fn publish(&self, mut listing: Listing) {
        listing.mask(&self.masker);
        self.registry.lock().listed(&self.name, listing);
    }

    fn fail(&self, failure: Failure) {
        self.registry.lock().failed(&self.name, &failure);
        self.settle(Err(failure), self.relist.required_count());
    }

    fn settle(&self, channel: Result<Channel, Failure>, settled: u64) {
        self.link.send_modify(|link| {
            *link = Link {
                channel: Some(channel),
                settled,
                trying: false,
                ..*link
            }
        });
    }

    async fn link_when(&self, ready: impl FnMut(&Link) -> bool) -> Link {
        let mut link = self.link.subscribe();
        link.wait_for(ready)
            .await
            .expect("this server holds the sender")
            .clone()
    }
}

/// Masking a word, such as the password `postgres`, would spoil names in a schema.
fn listing_masker(config: &ServerConfig) -> anyhow::Result<Masker> {
    let is_word = |text: &str| {
        text.len() < LONGEST_WORD && text.chars().all(|c| c.is_alphabetic() || "_-".contains(c))
    };
    let mut secrets = config.secrets();
    secrets.retain(|secret| !is_word(secret));
    Ok(Masker::new(&secrets)?)
}

fn reconnection_pauses() -> ExponentialBackoff {
    doubling_pauses(RECENT, MAX_BACKOFF)
}

fn doubling_pauses(first: Duration, longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .without_max_times()
        .build()
}
