//! Slack: events arrive over Socket Mode or signed HTTP, and replies go through the Web API.

mod actions;
pub mod api;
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
use api::Api;
use async_trait::async_trait;
use directory::Directory;
use harness::admit::access::Rule;
use harness::exchange::Platform;
use harness::question::{Asker, Question, Standing};
use harness::{Harness, Lines, Ticket};
use serde_json::Value;
use surface::{Address, SlackSurface};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::adapter::{Adapter, persist};
use crate::config::{Config, SlackConfig, SlackMode};
use crate::reply::{Driver, SendError};

/// Extras must not cost the question its acknowledgement, which is due in 3 s.
const PATIENCE_FOR_EXTRAS: Duration = Duration::from_millis(1500);

pub struct Slack {
    config: SlackConfig,
    follow_threads: bool,
    suggestions: Vec<String>,
    driver: Arc<Driver<SlackSurface>>,
    directory: Directory,
    /// Keeps one conversation's messages in order while their askers are looked up.
    arrivals: Lines,
    /// Open sockets, or 1 while the HTTP port listens.
    connections: AtomicUsize,
}

/// Dropping it acknowledges an event.
type Ack = oneshot::Sender<()>;

impl Slack {
    pub fn new(slack: &SlackConfig, config: &Config, harness: Arc<Harness>) -> Result<Self> {
        slack.mode()?;
        Ok(Self {
            driver: Driver::new(
                SlackSurface {
                    api: Api::new(slack)?,
                    harness: harness.clone(),
                },
                harness,
            ),
            config: slack.clone(),
            follow_threads: slack.follow_threads.unwrap_or(config.follow_threads),
            suggestions: config.suggestions.clone(),
            directory: Directory::default(),
            arrivals: Lines::default(),
            connections: AtomicUsize::new(0),
        })
    }

    /// Starts on a payload. The future that it returns is ready when the payload may be acknowledged.
    fn receive(self: &Arc<Self>, payload: Value) -> impl Future<Output = ()> + use<> {
        let (slack, (ack, acknowledged)) = (self.clone(), oneshot::channel());
        let (mut ahead, place) = self.arrivals.join(&events::line_of(&payload));
        tokio::spawn(async move {
            ahead.done().await;
            let handled = match payload["type"].as_str() {
                Some("event_callback") => slack.on_event(payload, ack).await,
                Some("block_actions" | "view_submission") => slack.on_action(&payload, ack).await,
                None => slack.on_command(payload, ack).await,
                Some(_) => Ok(()),
            };
            drop(place);
            if let Err(error) = handled {
                tracing::warn!("a Slack event was not handled: {error:#}");
            }
        });
        async { drop(acknowledged.await) }
    }

    fn api(&self) -> &Api {
        &self.driver.surface.api
    }

    async fn asker(&self, user: &str, channel: &str, shared: Option<bool>, private: bool) -> Asker {
        let policy = self.driver.harness.policy();
        self.directory
            .asker(self.api(), &policy.rules, user, channel, shared, private)
            .await
    }
}

/// What Slack says of a user and a channel, as a question from there would find it.
pub async fn look_up(config: &SlackConfig, rules: &[Rule], asker: &Asker) -> Result<Asker> {
    let (api, directory) = (Api::new(config)?, Directory::default());
    directory.me(&api).await?;
    let shared = asker.channel.is_empty().then_some(false);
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

#[async_trait]
impl Adapter for Slack {
    fn platform(&self) -> Platform {
        Platform::Slack
    }

    fn is_ready(&self) -> bool {
        self.connections.load(Ordering::Relaxed) > 0
    }

    async fn listen(self: Arc<Self>, stop: CancellationToken) -> Result<()> {
        let Some(me) = stop
            .run_until_cancelled(persist(|| self.directory.me(self.api())))
            .await
        else {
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

    async fn announce(&self, channel: &str, markdown: &str) {
        self.driver.say(Address::channel(channel), markdown).await;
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
        let to = Address::channel(&question.asker.channel);
        self.driver.ask(question, to).await
    }
}
