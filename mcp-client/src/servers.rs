//! All configured servers, behind the gate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use futures::future::join_all;
use offload::MemoryShare;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::allowlist::Allowlist;
use crate::catalog::Catalog;
use crate::config::ServerConfig;
use crate::definition::Listing;
use crate::failure::Failure;
use crate::gate::Permit;
use crate::lock::{LOCK_FILE, Lock};
use crate::registry::{ServerEvent, ServerRegistry};
use crate::result::{CallError, Output};
use crate::review::Change;
use crate::server::Server;
use crate::tool_servers::ToolServers;

const MAX_SERVER_NAME_BYTES: usize = 40;
const LOCK_POLL: Duration = Duration::from_secs(1);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(3);
/// How long a question waits for a server that was down, if it can do without that server.
const BRIEF_WAIT: Duration = Duration::from_secs(3);
/// The same, if it cannot.
const LONG_WAIT: Duration = Duration::from_secs(10);

/// The live connections to every configured server.
pub struct Servers {
    home: PathBuf,
    servers: BTreeMap<String, Arc<Server>>,
    registry: Arc<Mutex<ServerRegistry>>,
    events: Mutex<Option<UnboundedReceiver<ServerEvent>>>,
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Servers {
    /// Returns at once, and connects in the background. `home` is the folder of the config and the lock.
    pub fn start(
        configs: BTreeMap<String, ServerConfig>,
        home: &Path,
    ) -> anyhow::Result<Arc<Self>> {
        Self::with_lock(configs, home, Lock::read(home))
    }

    /// As [`Self::start`], for review: without a readable lock, every tool is new.
    pub fn start_for_review(
        configs: BTreeMap<String, ServerConfig>,
        home: &Path,
    ) -> anyhow::Result<Arc<Self>> {
        let lock = Lock::read(home).unwrap_or_else(|error| {
            if home.join(LOCK_FILE).exists() {
                tracing::warn!("every tool counts as new: {error:#}");
            }
            Lock::default()
        });
        Self::with_lock(configs, home, Ok(lock))
    }

    /// Every event since the start. Only the first caller gets them.
    pub fn events(&self) -> UnboundedReceiver<ServerEvent> {
        self.events
            .lock()
            .take()
            .unwrap_or_else(|| mpsc::unbounded_channel().1)
    }

    /// How the servers that are up differ from the lock.
    pub fn changes(&self) -> Vec<Change> {
        self.registry.lock().changes()
    }

    /// Writes the lock with these changes, and starts to use it.
    pub fn approve(&self, changes: &[Change]) -> anyhow::Result<()> {
        // Someone else may have approved something while these were being read.
        let mut lock =
            Lock::read(&self.home).unwrap_or_else(|_| self.registry.lock().lock().clone());
        for change in changes {
            change.apply(&mut lock);
        }
        lock.write(&self.home)?;
        self.registry.lock().relock(lock);
        Ok(())
    }

    /// Gives each server its `allow` from `configs`, all or none. One that is not there is allowed nothing.
    pub fn set_allowlists(&self, configs: &BTreeMap<String, ServerConfig>) -> anyhow::Result<()> {
        let mut allowlists = Vec::new();
        for (name, server) in &self.servers {
            let allow = configs
                .get(name)
                .map(|config| config.allow.clone())
                .unwrap_or_default();
            let allowlist = Allowlist::new(&ServerConfig {
                allow,
                ..server.config().clone()
            });
            allowlists.push((
                name,
                allowlist.with_context(|| format!("[servers.{name}]"))?,
            ));
        }
        for (name, allowlist) in allowlists {
            self.registry.lock().set_allowlist(name, allowlist);
        }
        Ok(())
    }

    /// Ends each session, and lets each program exit.
    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.tasks.close();
        if timeout(SHUTDOWN_LIMIT, self.tasks.wait()).await.is_err() {
            tracing::debug!("a server was slow to close");
        }
    }

    fn with_lock(
        configs: BTreeMap<String, ServerConfig>,
        home: &Path,
        lock: anyhow::Result<Lock>,
    ) -> anyhow::Result<Arc<Self>> {
        let home = std::path::absolute(home.join("."))?;
        let (sender, events) = mpsc::unbounded_channel();
        let registry = Arc::new(Mutex::new(ServerRegistry::new(
            lock.as_ref().cloned().unwrap_or_default(),
            sender,
        )));
        let mut servers = BTreeMap::new();
        for (name, config) in configs {
            let server = register(&name, config, &home, &registry)
                .with_context(|| format!("[servers.{name}]"))?;
            servers.insert(name, Arc::new(server));
        }
        // A mistake in the config is reported before a bad lock, since `tools approve` would fail on it too.
        lock?;
        let stop = CancellationToken::new();
        let tasks = TaskTracker::new();
        for server in servers.values() {
            tasks.spawn(server.clone().supervise(stop.clone()));
        }
        let follower = follow_lock(
            home.clone(),
            registry.clone(),
            servers.values().cloned().collect(),
        );
        tokio::spawn(stop.clone().run_until_cancelled_owned(follower));
        Ok(Arc::new(Self {
            home,
            servers,
            registry,
            events: Mutex::new(Some(events)),
            stop,
            tasks,
        }))
    }
}

#[async_trait]
impl ToolServers for Servers {
    fn catalog(&self) -> Arc<Catalog> {
        self.registry.lock().catalog()
    }

    async fn for_question(&self) -> Arc<Catalog> {
        let catalog = self.catalog();
        let none_is_up = catalog.servers.iter().all(|status| status.down.is_some());
        let mut waits = Vec::new();
        for status in &catalog.servers {
            if status.down.is_none() {
                continue;
            }
            let patience = if status.required || none_is_up {
                LONG_WAIT
            } else {
                BRIEF_WAIT
            };
            waits.push(self.servers[&status.name].wait_until_tried(patience));
        }
        join_all(waits).await;
        self.catalog()
    }

    async fn call(&self, permit: Permit, memory: &MemoryShare) -> Result<Output, CallError> {
        let server = self
            .servers
            .get(&permit.tool().server)
            .ok_or(Failure::Closed)?;
        server.call(permit, memory).await
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// The catalog as it would be if each server listed just what the lock holds. Nothing is contacted.
pub fn pinned_catalog(
    configs: &BTreeMap<String, ServerConfig>,
    home: &Path,
) -> anyhow::Result<Arc<Catalog>> {
    let lock = Lock::read(home)?;
    let mut registry = ServerRegistry::new(lock.clone(), mpsc::unbounded_channel().0);
    for (name, config) in configs {
        registry.add(name, config)?;
        let pins = lock.servers.get(name).cloned().unwrap_or_default();
        let tools = pins
            .tools
            .into_iter()
            .map(|(name, pin)| (name, vec![pin]))
            .collect();
        registry.listed(
            name,
            Listing {
                instructions: pins.instructions,
                tools,
                ..Listing::default()
            },
        );
    }
    Ok(registry.catalog())
}

fn register(
    name: &str,
    config: ServerConfig,
    home: &Path,
    registry: &Arc<Mutex<ServerRegistry>>,
) -> anyhow::Result<Server> {
    ensure!(
        is_server_name(name),
        "a name has up to {MAX_SERVER_NAME_BYTES} letters, digits, - and _, a letter first"
    );
    registry.lock().add(name, &config)?;
    Server::new(name, config, home, registry.clone())
}

/// Takes up each change to the lock file, such as an approval by another process.
async fn follow_lock(
    home: PathBuf,
    registry: Arc<Mutex<ServerRegistry>>,
    servers: Vec<Arc<Server>>,
) {
    let mut last_stamp = None;
    loop {
        sleep(LOCK_POLL).await;
        let stamp = home
            .join(LOCK_FILE)
            .metadata()
            .ok()
            .map(|file| (file.modified().ok(), file.len()));
        if stamp == last_stamp {
            continue;
        }
        last_stamp = stamp;
        if Lock::read(&home).is_ok_and(|lock| lock != *registry.lock().lock()) {
            // The admin may have approved a definition that this process has yet to see.
            let listings = join_all(servers.iter().map(|server| server.checked_afresh()));
            let _ = timeout(LOCK_POLL, listings).await;
        }
        match Lock::read(&home) {
            Ok(lock) => registry.lock().relock(lock),
            Err(error) => tracing::warn!("keeping the last good lock: {error:#}"),
        }
    }
}

fn is_server_name(name: &str) -> bool {
    name.len() <= MAX_SERVER_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
