//! The wiring: from a configuration to a running harness.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use harness::Harness;
use harness::model::Model;
use harness::store::Store;
use jiff::tz::TimeZone;
use mcp_client::{ServerEvent, Servers, ToolServers};
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::error::usage;
use crate::setup::other_timezone;
use crate::state::BotState;

const EVENTS_AT_ONCE: usize = 256;
const RECORD_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A started bot, with whatever must be closed when it stops.
pub struct App {
    pub bot: Arc<BotState>,
    pub tool_servers: Arc<dyn ToolServers>,
    /// None when recorded results stand in for the servers.
    connections: Option<Connections>,
}

/// The live servers, and the task that audits their events.
struct Connections {
    servers: Arc<Servers>,
    recorder: JoinHandle<()>,
    closing: CancellationToken,
}

impl App {
    /// Returns while the servers are still loading.
    pub async fn start(config: &Config) -> Result<Self> {
        Self::with_model(config, config.connect_model()?).await
    }

    pub async fn with_model(config: &Config, model: Arc<dyn Model>) -> Result<Self> {
        let servers = Servers::start(config.servers.clone(), config.home()).map_err(usage)?;
        let mut app = Self::with_servers(config, model, servers.clone()).await?;
        let closing = CancellationToken::new();
        let recorder = tokio::spawn(record_server_events(
            app.bot.clone(),
            servers.clone(),
            closing.clone(),
        ));
        app.connections = Some(Connections {
            servers,
            recorder,
            closing,
        });
        Ok(app)
    }

    pub async fn with_servers(
        config: &Config,
        model: Arc<dyn Model>,
        servers: Arc<dyn ToolServers>,
    ) -> Result<Self> {
        let policy = config.policy().map_err(usage)?;
        tabular::set_local_zone(policy.timezone.clone());
        let store = Arc::new(Store::open(config.database().map_err(usage)?).await?);
        let harness = Harness::new(store.clone(), servers.clone(), model, policy);
        let app = Self {
            bot: BotState::new(harness, store, config.bot_settings()),
            tool_servers: servers,
            connections: None,
        };
        app.record_config(config).await;
        Ok(app)
    }

    /// Records an event if the file, or the lock, differs from the one last used with this audit.
    pub async fn record_config(&self, config: &Config) {
        let record = async {
            let lock = std::fs::read(config.home().join(mcp_client::LOCK_FILE))?;
            self.record_digest("config", "config_changed", config.text.as_bytes())
                .await?;
            self.record_digest("lock", "lock_changed", &lock).await
        };
        if let Err(error) = record.await {
            tracing::warn!("the configuration's digest was not recorded: {error:#}");
        }
    }

    /// Records that only part of the file is in force. Its digest is not recorded, so the next start will do that.
    pub async fn record_partial_reload(&self, config: &Config, waiting_keys: &str) {
        let store = self.bot.store();
        let digest = hex::encode(Sha256::digest(&config.text));
        let detail = format!("sha256:{digest}, without {waiting_keys}");
        let record = async {
            if store.settings().set("config", &detail).await? {
                store
                    .events()
                    .record("config_partly_reloaded", "", &detail)
                    .await?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = record.await {
            tracing::warn!("the reload was not recorded: {error:#}");
        }
    }

    /// Gives each running server its `allow` from `config`. One that is no longer there is allowed nothing.
    pub fn set_allowlists(&self, config: &Config) -> Result<()> {
        match &self.connections {
            Some(connections) => connections.servers.set_allowlists(&config.servers),
            None => Ok(()),
        }
    }

    /// Logs each server that goes on counting other days than those of `zone`.
    pub fn warn_of_other_timezones(&self, zone: &TimeZone) {
        let Some(connections) = &self.connections else {
            return;
        };
        let catalog = connections.servers.catalog();
        for server in &catalog.servers {
            if let Some(problem) = other_timezone(&server.name, &catalog, zone) {
                tracing::warn!(server = server.name, "{problem}");
            }
        }
    }

    pub async fn close(self) {
        let store = self.bot.store();
        match self.connections {
            Some(Connections {
                servers,
                recorder,
                closing,
            }) => {
                closing.cancel();
                let _ = recorder.await;
                tokio::join!(servers.shutdown(), store.close());
            }
            None => store.close().await,
        }
    }

    async fn record_digest(&self, setting: &str, event: &str, content: &[u8]) -> Result<()> {
        let store = self.bot.store();
        let digest = hex::encode(Sha256::digest(content));
        // The digest seldom changes, so reading it first usually saves a write.
        let is_known = store.settings().get(setting).await?.as_ref() == Some(&digest);
        if !is_known && store.settings().set(setting, &digest).await? {
            store
                .events()
                .record(event, "", &format!("sha256:{digest}"))
                .await?;
        }
        Ok(())
    }
}

/// Records each change of a server's state. After `closing`, it finishes those that are waiting.
async fn record_server_events(
    bot: Arc<BotState>,
    servers: Arc<Servers>,
    closing: CancellationToken,
) {
    let mut events = servers.events();
    let mut waiting = Vec::new();
    loop {
        tokio::select! {
            biased;
            1.. = events.recv_many(&mut waiting, EVENTS_AT_ONCE) => {}
            () = closing.cancelled() => return,
        }
        let recordings = waiting
            .drain(..)
            .map(|event| record_server_event(&bot, event, &closing));
        join_all(recordings).await;
    }
}

async fn record_server_event(bot: &BotState, event: ServerEvent, closing: &CancellationToken) {
    let detail = bot.policy().scrubber.text(event.detail);
    while let Err(error) = bot
        .store()
        .events()
        .record(event.kind, &event.server, &detail)
        .await
    {
        let pause = tokio::time::sleep(RECORD_AGAIN_AFTER);
        if closing.run_until_cancelled(pause).await.is_none() {
            tracing::warn!(
                "{} of {} was not recorded: {error:#}",
                event.kind,
                event.server
            );
            return;
        }
    }
}
