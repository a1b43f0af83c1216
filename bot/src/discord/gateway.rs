//! The gateway connection, which one replica at a time holds.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use harness::store::queue::LEASE;
use serenity::all::{
    ClientBuilder, ConnectionStage, Context, Event, GatewayError, GatewayIntents, Guild,
    RawEventHandler, ShardManager,
};
use tokio::runtime::{Builder, Handle};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Discord, api};
use crate::chat::CallKind;
use crate::chat::retry::retry_forever;

const LEASE_NAME: &str = "discord_gateway";
/// How often a replica that is standing by tries to take the lease.
const TRY_LEASE_EVERY: Duration = Duration::from_secs(2);
const RENEWALS_PER_LEASE: u32 = 5;
/// Discord allows one new session in this time.
const BETWEEN_SESSIONS: Duration = Duration::from_secs(5);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
const WATCH_EVERY: Duration = Duration::from_millis(250);
/// serenity reconnects by itself, but can get stuck doing so. After this long, it is started afresh.
const MAX_DISCONNECTED: Duration = Duration::from_secs(60);

struct Handler {
    discord: Arc<Discord>,
    /// Where questions are worked on, so that they outlive the connection.
    workers: Handle,
}

impl Discord {
    pub(super) async fn keep_gateway(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        while let Some(url) = stop.run_until_cancelled(self.prepare()).await {
            let ended = self.connect(url?, stop.child_token()).await?;
            self.ready.store(false, Ordering::Relaxed);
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
            stop.run_until_cancelled(sleep(BETWEEN_SESSIONS)).await;
        }
        Ok(())
    }

    /// Runs one session, and keeps the lease meanwhile. Whichever of them ends first cancels `over`,
    /// and so ends the other.
    ///
    /// The session has a runtime of its own. serenity spawns a task for each event, and only a runtime with one thread
    /// starts those in order.
    async fn connect(
        self: &Arc<Self>,
        url: String,
        over: CancellationToken,
    ) -> Result<serenity::Result<()>> {
        let handler = Handler {
            discord: self.clone(),
            workers: Handle::current(),
        };
        let session_over = over.clone();
        let session = spawn_blocking(move || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            anyhow::Ok(runtime.block_on(handler.run(url, session_over)))
        });
        let lease = async {
            let _ends_the_session = over.drop_guard_ref();
            over.run_until_cancelled(self.keep_lease()).await;
        };
        let (ended, ()) = tokio::join!(session, lease);
        ended?
    }

    /// Signs in, waits until this process holds the gateway's lease, and returns the gateway's address.
    async fn prepare(&self) -> Result<String> {
        let me = retry_forever(|| self.driver.surface.me()).await?;
        tracing::info!("signed in to Discord as {}", me.name);
        loop {
            let held = self.take_lease().await;
            // While another replica holds the gateway, this one is doing all that it should.
            self.ready
                .store(matches!(held, Ok(false)), Ordering::Relaxed);
            if matches!(held, Ok(true)) {
                break;
            }
            sleep(TRY_LEASE_EVERY).await;
        }
        let gateway = retry_forever(|| {
            api::call_as(
                CallKind::Urgent,
                "name its gateway",
                self.http().get_gateway(),
            )
        })
        .await?;
        Ok(gateway.url)
    }

    /// Keeps `ready` in step with the connection. Returns if the connection stays down.
    async fn watch(&self, shards: &ShardManager) {
        let mut connected_at = Instant::now();
        while connected_at.elapsed() < MAX_DISCONNECTED {
            sleep(WATCH_EVERY).await;
            let connected = shards
                .runners
                .lock()
                .await
                .values()
                .any(|runner| runner.stage == ConnectionStage::Connected);
            self.ready.store(connected, Ordering::Relaxed);
            if connected {
                connected_at = Instant::now();
            }
        }
        tracing::warn!(
            "the Discord connection has been down for {MAX_DISCONNECTED:?}; starting it afresh"
        );
    }

    /// Returns once another replica holds the gateway. While the store is down, none can take it.
    async fn keep_lease(&self) {
        while !matches!(self.take_lease().await, Ok(false)) {
            sleep(LEASE / RENEWALS_PER_LEASE).await;
        }
        tracing::info!("another replica holds the Discord gateway now");
    }

    async fn take_lease(&self) -> Result<bool> {
        self.driver.harness().lease(LEASE_NAME).await
    }

    /// Notes the bot's own role in a server, and the server's channels and threads.
    async fn learn_guild(&self, guild: &Guild) {
        if let Ok(me) = self.driver.surface.me().await {
            for role in guild.roles.values() {
                if role.tags.bot_id == Some(me.id) {
                    self.own_roles.write().insert(role.id);
                }
            }
        }
        for channel in guild.channels.values().chain(&guild.threads) {
            self.directory.learn(channel).await;
        }
    }
}

impl Handler {
    /// One session, until it fails, stays down, or is `over`.
    async fn run(self, url: String, over: CancellationToken) -> serenity::Result<()> {
        let discord = self.discord.clone();
        let _ends_the_lease = over.drop_guard_ref();
        let mut intents = GatewayIntents::GUILDS
            | GatewayIntents::GUILD_MESSAGES
            | GatewayIntents::DIRECT_MESSAGES;
        intents.set(GatewayIntents::MESSAGE_CONTENT, discord.follow_threads);
        let builder = ClientBuilder::new_with_http(api::client(&discord.config), intents)
            .raw_event_handler(self);
        let built = over
            .run_until_cancelled(timeout(MAX_DISCONNECTED, builder.into_future()))
            .await;
        let Some(Ok(client)) = built else {
            return Ok(());
        };
        let mut client = client?;
        // If its own request for the address fails, serenity falls back to discord.gg whatever `api_url` says.
        *client.ws_url.lock().await = url;
        let shards = client.shard_manager.clone();
        let ended = tokio::select! {
            ended = client.start() => ended,
            () = discord.watch(&shards) => Ok(()),
            () = over.cancelled() => Ok(()),
        };
        let _ = timeout(SHUTDOWN_TIMEOUT, shards.shutdown_all()).await;
        ended
    }

    fn spawn(&self, work: impl Future<Output = Result<()>> + Send + 'static) {
        self.workers.spawn(async {
            if let Err(error) = work.await {
                tracing::warn!("a Discord event was not handled: {error:#}");
            }
        });
    }
}

#[async_trait]
impl RawEventHandler for Handler {
    async fn raw_event(&self, _: Context, event: Event) {
        let discord = self.discord.clone();
        let directory = &self.discord.directory;
        match event {
            Event::MessageCreate(created) if discord.is_from_a_person(&created.message) => {
                let message = created.message;
                let (earlier, guard) = discord.arrivals.join(&message.channel_id.to_string());
                self.spawn(async move { discord.on_message(message, earlier, guard).await });
            }
            Event::InteractionCreate(created) => {
                self.spawn(async move { discord.on_interaction(created.interaction).await });
            }
            Event::GuildCreate(created) if directory.guilds.contains(&created.guild.id) => {
                discord.learn_guild(&created.guild).await;
            }
            Event::GuildCreate(created) => {
                tracing::info!(
                    "ignoring the Discord server {}, which is not in [discord] guilds",
                    created.guild.id
                );
            }
            Event::ThreadCreate(created) => directory.learn(&created.thread).await,
            Event::ChannelUpdate(updated) => directory.learn(&updated.channel).await,
            Event::Unknown(event)
                if ["MESSAGE_CREATE", "INTERACTION_CREATE"].contains(&&*event.kind) =>
            {
                tracing::warn!("a Discord {} could not be read", event.kind);
            }
            _ => {}
        }
    }
}
