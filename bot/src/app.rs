//! The wiring: from a configuration to a running harness.

use std::sync::Arc;

use anyhow::Result;
use harness::Harness;
use harness::store::Store;
use mcp_client::Servers;
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::cli::usage;
use crate::config::Config;

pub struct App {
    pub harness: Arc<Harness>,
    recorder: JoinHandle<()>,
    closing: CancellationToken,
}

impl App {
    /// Returns while the servers are still loading.
    pub async fn start(config: &Config) -> Result<Self> {
        let model = config
            .model()
            .and_then(harness::model::connect)
            .map_err(usage)?;
        Self::with_model(config, model).await
    }

    pub async fn with_model(
        config: &Config,
        model: Arc<dyn harness::model::Model>,
    ) -> Result<Self> {
        let servers = Servers::start(config.servers.clone(), config.home()).map_err(usage)?;
        Self::with_parts(config, model, servers).await
    }

    pub async fn with_parts(
        config: &Config,
        model: Arc<dyn harness::model::Model>,
        servers: Arc<Servers>,
    ) -> Result<Self> {
        let (policy, database) = (
            config.policy().map_err(usage)?,
            config.database().map_err(usage)?,
        );
        let harness = Harness::new(Store::open(database).await?, servers, model, policy);
        let closing = CancellationToken::new();
        let recorder = tokio::spawn(harness.clone().record_server_events(closing.clone()));
        let app = Self {
            harness,
            recorder,
            closing,
        };
        app.record_config(config).await;
        Ok(app)
    }

    /// Records an event if the file, or the lock, differs from the one last used with this audit.
    pub async fn record_config(&self, config: &Config) {
        let store = &self.harness.store;
        let record = async {
            let lock = config.home().join(mcp_client::LOCK_FILE);
            for (key, event, path) in [
                ("config", "config_changed", &config.path),
                ("lock", "lock_changed", &lock),
            ] {
                let digest = hex::encode(Sha256::digest(std::fs::read(path)?));
                if store.setting(key).await?.as_ref() != Some(&digest)
                    && store.set(key, &digest).await?
                {
                    store
                        .record_event(event, "", &format!("sha256:{digest}"))
                        .await?;
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = record.await {
            tracing::warn!("the configuration's digest was not recorded: {error:#}");
        }
    }

    pub async fn close(self) {
        self.closing.cancel();
        let _ = self.recorder.await;
        tokio::join!(self.harness.servers.shutdown(), self.harness.store.close());
    }
}
