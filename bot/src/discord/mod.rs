//! Discord: events arrive over the gateway, and replies go through REST.

mod address;
pub mod api;
mod dialect;
pub mod directory;
mod find;
mod gateway;
mod interactions;
mod messages;
mod surface;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use address::DiscordAddress;
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use directory::DiscordDirectory;
use harness::Ticket;
use harness::keyed_queue::KeyedQueue;
use harness::platform::Platform;
use harness::question::{Asker, Question, Standing};
use parking_lot::RwLock;
use serenity::all::{ChannelId, Http, RoleId};
use surface::DiscordSurface;
use tokio_util::sync::CancellationToken;

pub use self::dialect::DiscordDialect;
use crate::chat::adapter::Adapter;
use crate::chat::buttons::Button;
use crate::chat::reply::Driver;
use crate::chat::retry::retry_forever;
use crate::chat::{SendError, intake};
use crate::config::{Config, DiscordConfig};
use crate::state::BotState;

/// The adapter for Discord.
pub struct Discord {
    config: DiscordConfig,
    follow_threads: bool,
    driver: Arc<Driver<DiscordSurface>>,
    directory: DiscordDirectory,
    /// The role that Discord made for the bot in each server. People often mention it in place of the bot.
    own_roles: RwLock<HashSet<RoleId>>,
    /// Keeps one channel's messages in order while their askers and threads are looked up.
    arrivals: KeyedQueue,
    ready: AtomicBool,
}

impl Discord {
    pub fn new(discord: &DiscordConfig, config: &Config, bot: Arc<BotState>) -> Result<Self> {
        ensure!(
            !discord.guilds.is_empty(),
            "[discord] guilds is empty; list the ids of the servers whose members may ask"
        );
        Ok(Self {
            config: discord.clone(),
            follow_threads: discord.follow_threads.unwrap_or(config.follow_threads),
            driver: Driver::new(DiscordSurface::new(api::client(discord)), bot),
            directory: DiscordDirectory::new(discord.guilds.clone()),
            own_roles: RwLock::default(),
            arrivals: KeyedQueue::default(),
            ready: AtomicBool::new(false),
        })
    }

    fn http(&self) -> &Http {
        &self.driver.surface.http
    }
}

/// What Discord says of a user and a channel, as a question from there would find it.
pub async fn look_up(config: &DiscordConfig, asker: &Asker) -> Result<Asker> {
    let http = api::client(config);
    let directory = DiscordDirectory::new(config.guilds.clone());
    api::call("sign in", http.get_current_user()).await?;
    let user = api::call("find a user", http.get_user(asker.user.parse()?)).await?;
    let membership = directory.membership(&http, user.id).await;
    let Ok(channel) = asker.channel.parse() else {
        let found = directory
            .asker(&http, &user, membership, ChannelId::default(), None)
            .await;
        return Ok(Asker {
            channel: asker.channel.clone(),
            private: asker.private,
            ..found
        });
    };
    let place = directory.channel(&http, channel).await.ok();
    let mut found = directory
        .asker(&http, &user, membership, channel, place.as_deref())
        .await;
    if place.is_none() && !asker.private {
        found.standing = Standing::Unknown;
    }
    Ok(Asker {
        private: asker.private,
        ..found
    })
}

#[async_trait]
impl Adapter for Discord {
    fn platform(&self) -> Platform {
        Platform::Discord
    }

    fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    async fn listen(self: Arc<Self>, stop: CancellationToken) -> Result<()> {
        // Mentions need no command, so the gateway does not wait for this.
        let registering = async {
            if let Err(error) = retry_forever(|| self.register_commands()).await {
                tracing::warn!("/ask is not registered: {error:#}");
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            ended = self.keep_gateway(&stop) => ended,
            never = registering => never,
        }
    }

    fn resume(&self, ticket: Ticket) {
        self.driver.deliver(ticket);
    }

    async fn announce(&self, channel: &str, markdown: &str, buttons: &[Button]) -> bool {
        match channel.parse() {
            Ok(channel) => {
                self.driver
                    .say_with_buttons(DiscordAddress::channel(channel), markdown, buttons)
                    .await
            }
            Err(_) => {
                tracing::warn!("{channel:?} is not the id of a Discord channel");
                false
            }
        }
    }

    async fn ask_in_channel(&self, mut question: Question) -> Result<()> {
        let asker = &mut question.asker;
        let id: ChannelId = asker
            .channel
            .parse()
            .context("not the id of a Discord channel")?;
        match self.directory.channel(self.http(), id).await {
            Ok(place) => {
                let is_listed = place
                    .guild
                    .is_some_and(|guild| self.directory.guilds.contains(&guild));
                asker.standing = if is_listed {
                    Standing::Member
                } else {
                    Standing::Stranger
                };
                asker.channel = place.parent.unwrap_or(id).to_string();
                asker.channel_name = place.name.clone();
            }
            Err(error) if matches!(*error, SendError::Refused(_)) => tracing::warn!("{error}"),
            Err(error) => bail!("{error}"),
        }
        intake::try_take(&self.driver, question, DiscordAddress::channel(id)).await
    }
}
