//! Slack: events arrive over Socket Mode or signed HTTP, and replies go through the Web API.

mod actions;
pub mod api;
mod dialect;
pub mod directory;
mod events;
mod http;
mod markup;
mod socket;
mod surface;
mod thread;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use api::SlackApi;
use async_trait::async_trait;
use directory::SlackDirectory;
use harness::Ticket;
use harness::access::Rule;
use harness::keyed_queue::{KeyedQueue, QueueGuard};
use harness::platform::Platform;
use harness::question::{Asker, Question, Standing};
use serde_json::Value;
use surface::{SlackAddress, SlackSurface};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::dialect::SlackDialect;
use crate::chat::adapter::Adapter;
use crate::chat::buttons::Button;
use crate::chat::reply::Driver;
use crate::chat::retry::retry_forever;
use crate::chat::{SendError, intake};
use crate::config::{Config, SlackConfig, SlackMode};
use crate::state::BotState;

/// The limit on calls that a question can do without, such as reading its thread. Its acknowledgement is due in 3 s.
const EXTRAS_TIMEOUT: Duration = Duration::from_millis(1500);

/// The adapter for Slack.
pub struct Slack {
    config: SlackConfig,
    follow_threads: bool,
    suggestions: Vec<String>,
    driver: Arc<Driver<SlackSurface>>,
    directory: SlackDirectory,
    /// Keeps one conversation's messages in order while their askers are looked up.
    arrivals: KeyedQueue,
    /// Open sockets, or 1 while the HTTP port listens.
    connections: AtomicUsize,
}

/// The right to acknowledge one payload. If it is dropped, Slack is not answered, and sends an event again.
struct Ack {
    sender: oneshot::Sender<()>,
    arrived: Instant,
    /// Holds up the conversation's later messages.
    place: Option<QueueGuard>,
}

impl Ack {
    fn send(self) {
        let _ = self.sender.send(());
    }
}

impl Slack {
    pub fn new(slack: &SlackConfig, config: &Config, bot: Arc<BotState>) -> Result<Self> {
        slack.mode()?;
        Ok(Self {
            driver: Driver::new(
                SlackSurface {
                    api: SlackApi::new(slack)?,
                    harness: bot.harness().clone(),
                },
                bot,
            ),
            config: slack.clone(),
            follow_threads: slack.follow_threads.unwrap_or(config.follow_threads),
            suggestions: config.suggestions.clone(),
            directory: SlackDirectory::default(),
            arrivals: KeyedQueue::default(),
            connections: AtomicUsize::new(0),
        })
    }

    /// Starts on a payload. The future that it returns says whether to acknowledge it, as soon as that is known.
    fn receive(self: &Arc<Self>, payload: Value) -> impl Future<Output = bool> + use<> {
        let slack = self.clone();
        let (sender, acknowledged) = oneshot::channel();
        let (earlier, place) = events::order_key(&payload)
            .map(|key| self.arrivals.join(&key))
            .unzip();
        let ack = Ack {
            sender,
            arrived: Instant::now(),
            place,
        };
        tokio::spawn(async move {
            if let Some(mut earlier) = earlier {
                earlier.done().await;
            }
            if let Err(error) = slack.on_payload(payload, ack).await {
                tracing::warn!("a Slack event was not handled: {error:#}");
            }
        });
        async { acknowledged.await.is_ok() }
    }

    async fn on_payload(&self, payload: Value, ack: Ack) -> Result<()> {
        match payload["type"].as_str() {
            Some("event_callback") => self.on_event(payload, ack).await,
            None => self.on_command(payload, ack).await,
            Some(kind) => {
                ack.send();
                if matches!(kind, "block_actions" | "view_submission") {
                    self.on_action(&payload).await?;
                }
                Ok(())
            }
        }
    }

    fn api(&self) -> &SlackApi {
        &self.driver.surface.api
    }

    async fn asker(&self, user: &str, channel: &str, shared: Option<bool>, private: bool) -> Asker {
        let policy = self.driver.policy();
        self.directory
            .asker(self.api(), &policy.rules, user, channel, shared, private)
            .await
    }
}

/// What Slack says of a user and a channel, as a question from there would find it.
pub async fn look_up(config: &SlackConfig, rules: &[Rule], asker: &Asker) -> Result<Asker> {
    let api = SlackApi::new(config)?;
    let directory = SlackDirectory::default();
    directory.me(&api).await?;
    // With no channel it is a direct message, which is shared with nobody.
    let is_direct = asker.channel.is_empty();
    let shared = if is_direct { Some(false) } else { None };
    Ok(directory
        .asker(
            &api,
            rules,
            &asker.user,
            &asker.channel,
            shared,
            asker.private,
        )
        .await)
}

/// Slack's ids of direct messages begin with D.
fn is_direct_channel(channel: &str) -> bool {
    channel.starts_with('D')
}

#[async_trait]
impl Adapter for Slack {
    fn platform(&self) -> Platform {
        Platform::Slack
    }

    fn is_ready(&self) -> bool {
        self.connections.load(Ordering::Relaxed) > 0
    }

    async fn listen(self: Arc<Self>, stop: CancellationToken) -> Result<()> {
        let sign_in = retry_forever(|| self.directory.me(self.api()));
        let Some(me) = stop.run_until_cancelled(sign_in).await else {
            return Ok(());
        };
        tracing::info!("signed in to the Slack workspace {}", me?.team);
        match self.config.mode()? {
            SlackMode::Socket { app_token } => self.keep_socket(app_token, &stop).await,
            SlackMode::Http {
                signing_secret,
                listen,
            } => self.serve_http(signing_secret, listen, &stop).await,
        }
    }

    fn resume(&self, ticket: Ticket) {
        self.driver.deliver(ticket);
    }

    async fn announce(&self, channel: &str, markdown: &str, buttons: &[Button]) -> bool {
        self.driver
            .say_with_buttons(SlackAddress::channel(channel), markdown, buttons)
            .await
    }

    async fn ask_in_channel(&self, mut question: Question) -> Result<()> {
        let asker = &mut question.asker;
        match self.directory.channel(self.api(), &asker.channel).await {
            Ok(place) => {
                asker.standing = if place.is_shared() {
                    Standing::Outsider
                } else {
                    Standing::Member
                };
                asker.channel_name.clone_from(&place.name);
            }
            Err(error) if matches!(*error, SendError::Refused(_)) => tracing::warn!("{error}"),
            Err(error) => bail!("{error}"),
        }
        let to = SlackAddress::channel(&question.asker.channel);
        intake::try_take(&self.driver, question, to).await
    }
}

/// What the store knows a message by, so that it is taken only once.
fn origin(channel: &str, ts: &str) -> String {
    format!("slack:{channel}:{ts}")
}
