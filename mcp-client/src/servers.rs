//! All configured servers, behind the gate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::{
    UnboundedReceiver, {self},
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::board::{Board, Event};
use crate::catalog::{Catalog, Tool};
use crate::config::ServerConfig;
use crate::definition::Listing;
use crate::failure::Failure;
use crate::gate::{Permit, Refusal};
use crate::lock::{LOCK_FILE, Lock};
use crate::result::{CallError, Output};
use crate::review::Change;
use crate::server::Server;

const LOCK_POLL: Duration = Duration::from_secs(1);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(3);
/// How long a question waits for a server that was down, if it can do without it and if it cannot.
const BRIEF_WAIT: Duration = Duration::from_secs(3);
const LONG_WAIT: Duration = Duration::from_secs(10);

/// Stands in for every server: the result of a call to this tool with these arguments.
pub type Replay = Box<dyn Fn(&Tool, &Value) -> Result<Output, CallError> + Send + Sync>;

pub struct Servers {
    replay: Option<Replay>,
    home: PathBuf,
    servers: BTreeMap<String, Arc<Server>>,
    board: Arc<Mutex<Board>>,
    events: Mutex<Option<UnboundedReceiver<Event>>>,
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

    /// Connects to nothing. The lock's tools are on offer, and a call that passes the gate goes to `replay`.
    pub fn replaying(
        configs: &BTreeMap<String, ServerConfig>,
        home: &Path,
        replay: Replay,
    ) -> anyhow::Result<Arc<Self>> {
        let lock = Lock::read(home)?;
        let mut board = Board::new(lock.clone(), mpsc::unbounded_channel().0);
        for (name, config) in configs {
            board.add(name, config)?;
            let pins = lock.servers.get(name).cloned().unwrap_or_default();
            let tools = pins
                .tools
                .into_iter()
                .map(|(name, pin)| (name, vec![pin]))
                .collect();
            board.listed(
                name,
                Listing {
                    instructions: pins.instructions,
                    tools,
                },
            );
        }
        Ok(Arc::new(Self {
            replay: Some(replay),
            home: home.into(),
            servers: BTreeMap::new(),
            board: Arc::new(Mutex::new(board)),
            events: Mutex::default(),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }))
    }

    /// The catalog, once every server has loaded and those that are down have had another try.
    pub async fn for_question(&self) -> Arc<Catalog> {
        let catalog = self.catalog();
        let none_is_up = catalog.servers.iter().all(|status| status.down.is_some());
        let down = catalog
            .servers
            .iter()
            .filter(|status| status.down.is_some());
        join_all(down.map(|status| {
            let patience = if status.required || none_is_up {
                LONG_WAIT
            } else {
                BRIEF_WAIT
            };
            self.servers[&status.name].prompt(patience)
        }))
        .await;
        self.catalog()
    }

    /// The same `Arc` until something changes.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.board.lock().catalog()
    }

    /// Every event since the start. Only the first caller gets them.
    pub fn events(&self) -> UnboundedReceiver<Event> {
        self.events
            .lock()
            .take()
            .unwrap_or_else(|| mpsc::unbounded_channel().1)
    }

    /// The gate. `offered` is what this asker may use here.
    pub fn permit(
        &self,
        offered: &[Arc<Tool>],
        alias: &str,
        arguments: &Value,
    ) -> Result<Permit, Refusal> {
        Permit::issue(&self.catalog(), offered, alias, arguments)
    }

    /// Makes the call. Dropping the future cancels it at the server.
    pub async fn call(&self, permit: Permit) -> Result<Output, CallError> {
        if let Some(replay) = &self.replay {
            return replay(permit.tool(), &permit.arguments().clone().into());
        }
        self.servers
            .get(&permit.tool().server)
            .ok_or(Failure::Closed)?
            .call(permit)
            .await
    }

    /// How the servers that are up differ from the lock.
    pub fn changes(&self) -> Vec<Change> {
        self.board.lock().changes()
    }

    /// Writes the lock with these changes, and starts to use it.
    pub fn approve(&self, changes: &[Change]) -> anyhow::Result<()> {
        // Someone else may have approved something while these were being read.
        let mut lock = Lock::read(&self.home).unwrap_or_else(|_| self.board.lock().lock().clone());
        changes.iter().for_each(|change| change.apply(&mut lock));
        lock.write(&self.home)?;
        self.board.lock().relock(lock);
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
        let board = Arc::new(Mutex::new(Board::new(
            lock.as_ref().cloned().unwrap_or_default(),
            sender,
        )));
        let mut servers = BTreeMap::new();
        for (name, config) in configs {
            let prepare = || {
                ensure!(
                    is_server_name(&name),
                    "a name has up to 40 letters, digits, - and _, a letter first"
                );
                board.lock().add(&name, &config)?;
                Server::new(&name, config, &home, board.clone())
            };
            let server = prepare().with_context(|| format!("[servers.{name}]"))?;
            servers.insert(name, Arc::new(server));
        }
        // A mistake in the config comes first, since `tools approve` would only trip over it.
        lock?;
        let (stop, tasks) = (CancellationToken::new(), TaskTracker::new());
        for server in servers.values() {
            tasks.spawn(server.clone().supervise(stop.clone()));
        }
        let follower = follow_lock(
            home.clone(),
            board.clone(),
            servers.values().cloned().collect(),
        );
        tokio::spawn(stop.clone().run_until_cancelled_owned(follower));
        Ok(Arc::new(Self {
            replay: None,
            home,
            servers,
            board,
            events: Mutex::new(Some(events)),
            stop,
            tasks,
        }))
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

async fn follow_lock(home: PathBuf, board: Arc<Mutex<Board>>, servers: Vec<Arc<Server>>) {
    let mut seen = None;
    loop {
        sleep(LOCK_POLL).await;
        let stamp = home
            .join(LOCK_FILE)
            .metadata()
            .ok()
            .map(|file| (file.modified().ok(), file.len()));
        if std::mem::replace(&mut seen, stamp) == stamp {
            continue;
        }
        if Lock::read(&home).is_ok_and(|lock| lock != *board.lock().lock()) {
            // The admin may have approved a definition that this process has yet to see.
            let _ = timeout(
                LOCK_POLL,
                join_all(servers.iter().map(|server| server.checked_afresh())),
            )
            .await;
        }
        match Lock::read(&home) {
            Ok(lock) => board.lock().relock(lock),
            Err(error) => tracing::warn!("keeping the last good lock: {error:#}"),
        }
    }
}

fn is_server_name(name: &str) -> bool {
    name.len() <= 40
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
