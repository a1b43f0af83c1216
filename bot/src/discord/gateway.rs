//! The gateway connection, which one replica at a time holds.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use harness::store::Dialect;
use harness::store::queue::LEASE;
use serenity::all::{
    Client, ClientBuilder, ConnectionStage, Context, Event, GatewayError, GatewayIntents, RawEventHandler,
    ShardManager,
};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Discord, api};
use crate::adapter::persist;
use crate::reply::SendError;

const LEASE_NAME: &str = "discord_gateway";
const RENEW_EVERY: Duration = Duration::from_secs(2);
const WATCH_EVERY: Duration = Duration::from_millis(250);
/// serenity reconnects by itself, but can get stuck doing so. After this long, it is started afresh.
const MAX_DISCONNECTED: Duration = Duration::from_secs(60);

struct Handler(Arc<Discord>);

impl Discord {
    pub(super) async fn keep_gateway(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        while let Some(client) = stop.run_until_cancelled(self.prepare()).await {
            let mut client = client?;
            let shards = client.shard_manager.clone();
            let ended = tokio::select! {
                ended = client.start() => ended,
                () = self.watch(&shards) => Ok(()),
                () = self.keep_lease() => Ok(()),
                () = stop.cancelled() => Ok(()),
            };
            self.ready.store(false, Ordering::Relaxed);
            let _ = tokio::time::timeout(RENEW_EVERY, shards.shutdown_all()).await;
            match ended {
                Err(serenity::Error::Gateway(GatewayError::InvalidAuthentication)) => {
                    bail!(
                        "Discord refused the token: set [discord] token to the bot's token from the Developer Portal"
                    )
                }
                Err(serenity::Error::Gateway(GatewayError::DisallowedGatewayIntents)) => {
                    bail!(
                        "follow_threads needs the Message Content intent: turn it on under Bot in Discord's Developer Portal"
                    )
                }
                Err(error) => tracing::warn!("the Discord connection was lost: {error}"),
                Ok(()) => {}
            }
            // Discord allows one new session in 5 s.
            stop.run_until_cancelled(sleep(Duration::from_secs(5))).await;
        }
        Ok(())
    }

    /// Signs in, and waits until it is this process's turn to hold the gateway.
    async fn prepare(self: &Arc<Self>) -> Result<Client> {
        let me = persist(|| self.driver.surface.me()).await?;
        tracing::info!("signed in to Discord as {}", me.name);
        loop {
            let held = self.take_lease().await;
            // While another replica holds the gateway, this one is doing all that it should.
            self.ready.store(matches!(held, Ok(false)), Ordering::Relaxed);
            if matches!(held, Ok(true)) {
                break;
            }
            sleep(RENEW_EVERY).await;
        }
        let (client, registered) =
            tokio::join!(persist(|| self.build_client()), persist(|| self.register_commands()));
        if let Err(error) = registered {
            tracing::warn!("/ask is not registered: {error:#}");
        }
        client
    }

    async fn build_client(self: &Arc<Self>) -> Result<Client, SendError> {
        let mut intents =
            GatewayIntents::GUILDS | GatewayIntents::GUILD_MESSAGES | GatewayIntents::DIRECT_MESSAGES;
        intents.set(GatewayIntents::MESSAGE_CONTENT, self.follow_threads);
        let url = api::call("name its gateway", self.http().get_gateway()).await?.url;
        let builder = ClientBuilder::new_with_http(api::client(&self.config), intents)
            .raw_event_handler(Handler(self.clone()));
        let client = api::call("make a client", builder.into_future()).await?;
        // If its own request for the address fails, serenity falls back to discord.gg whatever `api_url` says.
        *client.ws_url.lock().await = url;
        Ok(client)
    }

    /// Keeps `ready` true to the connection. Returns if that stays down.
    async fn watch(&self, shards: &ShardManager) {
        let mut connected_at = Instant::now();
        while connected_at.elapsed() < MAX_DISCONNECTED {
            sleep(WATCH_EVERY).await;
            let connected =
                shards.runners.lock().await.values().any(|runner| runner.stage == ConnectionStage::Connected);
            self.ready.store(connected, Ordering::Relaxed);
            if connected {
                connected_at = Instant::now();
            }
        }
        tracing::warn!("the Discord connection has been down for {MAX_DISCONNECTED:?}; starting it afresh");
    }

    /// Returns once another replica holds the gateway. While the store is down, none can take it.
    async fn keep_lease(&self) {
        while !matches!(self.take_lease().await, Ok(false)) {
            sleep(LEASE / 5).await;
        }
        tracing::info!("another replica holds the Discord gateway now");
    }

    async fn take_lease(&self) -> Result<bool> {
        let harness = &self.driver.harness;
        match harness.store.dialect() {
            Dialect::Sqlite => Ok(true),
            Dialect::Postgres => harness.store.lease(LEASE_NAME, &harness.owner).await,
        }
    }
}

#[async_trait]
impl RawEventHandler for Handler {
    async fn raw_event(&self, _: Context, event: Event) {
        let (discord, directory) = (&self.0, &self.0.directory);
        let handled = match event {
            Event::MessageCreate(created) => discord.on_message(created.message).await,
            Event::InteractionCreate(created) => discord.on_interaction(created.interaction).await,
            Event::GuildCreate(created) if directory.guilds.contains(&created.guild.id) => {
                let me = discord.driver.surface.me().await.ok().map(|me| me.id);
                let own = created.guild.roles.values().filter(|role| me.is_some() && role.tags.bot_id == me);
                discord.own_roles.write().extend(own.map(|role| role.id));
                for channel in created.guild.channels.values().chain(&created.guild.threads) {
                    directory.learn(channel).await;
                }
                return;
            }
            Event::GuildCreate(created) => {
                return tracing::info!(
                    "ignoring the Discord server {}, which is not in [discord] guilds",
                    created.guild.id
                );
            }
            Event::ThreadCreate(created) => return directory.learn(&created.thread).await,
            Event::ChannelUpdate(updated) => return directory.learn(&updated.channel).await,
            Event::Unknown(event) if ["MESSAGE_CREATE", "INTERACTION_CREATE"].contains(&&*event.kind) => {
                return tracing::warn!("a Discord {} could not be read", event.kind);
            }
            _ => return,
        };
        if let Err(error) = handled {
            tracing::warn!("a Discord event was not handled: {error:#}");
        }
    }
}
