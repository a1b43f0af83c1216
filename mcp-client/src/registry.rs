//! What is known of every server, published as a catalog and as events.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use text::visible;
use tokio::sync::mpsc::UnboundedSender;

use crate::allowlist::Allowlist;
use crate::catalog::{self, Catalog, ServerStatus, Tool};
use crate::config::{RecordMode, ServerConfig};
use crate::definition::Listing;
use crate::failure::Failure;
use crate::lock::{Lock, Pins};
use crate::review::Change;

const MAX_DETAIL_BYTES: usize = 500;

/// A change worth auditing.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerEvent {
    /// One of `server_up`, `server_down`, `sign_in_lapsed`, `tool_held` or `lock_changed`.
    pub kind: &'static str,
    /// Empty when it concerns no one server.
    pub server: String,
    pub detail: String,
}

/// The lock and each server's latest listing, from which the catalog is made.
pub struct ServerRegistry {
    lock: Lock,
    entries: BTreeMap<String, ServerEntry>,
    catalog: Arc<Catalog>,
    events: UnboundedSender<ServerEvent>,
}

struct ServerEntry {
    allowlist: Allowlist,
    status: ServerStatus,
    listing: Option<Listing>,
    tools: Vec<Arc<Tool>>,
}

impl ServerRegistry {
    pub fn new(lock: Lock, events: UnboundedSender<ServerEvent>) -> Self {
        Self {
            lock,
            entries: BTreeMap::new(),
            catalog: Arc::default(),
            events,
        }
    }

    pub fn add(&mut self, name: &str, config: &ServerConfig) -> anyhow::Result<()> {
        let status = ServerStatus {
            name: name.to_owned(),
            required: config.required,
            down: Some("it is still starting".into()),
            detail: None,
            since: Timestamp::now(),
            instructions: None,
            instructions_changed: false,
            metadata_only: config.record == RecordMode::Metadata,
        };
        let entry = ServerEntry {
            allowlist: Allowlist::new(config)?,
            status,
            listing: None,
            tools: Vec::new(),
        };
        self.entries.insert(name.to_owned(), entry);
        self.reassess(name);
        Ok(())
    }

    pub fn set_allowlist(&mut self, name: &str, allowlist: Allowlist) {
        if let Some(entry) = self.entries.get_mut(name) {
            entry.allowlist = allowlist;
            self.reassess(name);
        }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    pub fn lock(&self) -> &Lock {
        &self.lock
    }

    pub fn listed(&mut self, name: &str, listing: Listing) {
        let Some(entry) = self.entries.get_mut(name) else {
            return;
        };
        if entry.listing.as_ref() == Some(&listing) {
            return;
        }
        let count = listing.tools.len();
        entry.listing = Some(listing);
        if entry.status.down.is_some() {
            entry.status.down = None;
            entry.status.detail = None;
            entry.status.since = Timestamp::now();
            tracing::info!(server = name, tools = count, "server is up");
            self.emit("server_up", name, format!("it lists {count} tools"));
        }
        self.reassess(name);
    }

    pub fn failed(&mut self, name: &str, failure: &Failure) {
        let Some(entry) = self.entries.get_mut(name) else {
            return;
        };
        let cause = failure.to_string();
        if entry.status.down.as_ref() == Some(&cause) {
            return;
        }
        if entry.listing.is_some() {
            entry.listing = None;
            entry.status.since = Timestamp::now();
        }
        let detail = failure
            .detail()
            .map(|text| visible(&text[..text.floor_char_boundary(MAX_DETAIL_BYTES)]));
        tracing::warn!(server = name, detail, "server is down: {cause}");
        entry.status.down = Some(cause.clone());
        entry.status.detail = detail;
        self.emit("server_down", name, cause);
        if let Failure::SignIn(advice) = failure {
            self.emit("sign_in_lapsed", name, advice.clone());
        }
        self.reassess(name);
    }

    pub fn relock(&mut self, lock: Lock) {
        let old = std::mem::replace(&mut self.lock, lock);
        for name in self.entries.keys().cloned().collect::<Vec<_>>() {
            let before = old.servers.get(&name);
            let after = self.lock.servers.get(&name);
            if before != after {
                let detail = format!(
                    "{} tools are pinned",
                    after.map_or(0, |pins| pins.tools.len())
                );
                tracing::info!(server = name, "the lock changed: {detail}");
                self.emit("lock_changed", &name, detail);
                self.reassess(&name);
            }
        }
    }

    /// What approving everything would do. A server that is down keeps its pins.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (name, entry) in &self.entries {
            let Some(listing) = &entry.listing else {
                continue;
            };
            let pinned = entry.status.instructions.as_deref();
            let live = listing.instructions.as_deref();
            changes.extend(Change::of_instructions(name, pinned, live));
            changes.extend(entry.tools.iter().filter_map(|tool| Change::of_tool(tool)));
        }
        let removed = self
            .lock
            .servers
            .keys()
            .filter(|name| !self.entries.contains_key(*name));
        changes.extend(removed.map(|name| Change::of_removed_server(name)));
        changes
    }

    fn reassess(&mut self, name: &str) {
        let Some(entry) = self.entries.get_mut(name) else {
            return;
        };
        let none = Pins::default();
        let pins = self.lock.servers.get(name).unwrap_or(&none);
        let tools = catalog::assess(name, &entry.allowlist, pins, entry.listing.as_ref());
        let held = newly_held(&entry.tools, &tools);
        entry.tools = tools;
        entry.status.instructions.clone_from(&pins.instructions);
        entry.status.instructions_changed = entry
            .listing
            .as_ref()
            .is_some_and(|listing| listing.instructions != pins.instructions);
        if !held.is_empty() {
            self.emit("tool_held", name, held.join(", "));
        }
        let mut catalog = Catalog::default();
        for entry in self.entries.values() {
            catalog.servers.push(entry.status.clone());
            catalog.tools.extend_from_slice(&entry.tools);
        }
        self.catalog = Arc::new(catalog);
    }

    fn emit(&self, kind: &'static str, server: &str, detail: String) {
        // A command that keeps no audit may have dropped the receiver.
        let _ = self.events.send(ServerEvent {
            kind,
            server: server.to_owned(),
            detail,
        });
    }
}

/// The name and state of each held tool that had another state before. Both lists are sorted by name.
fn newly_held(before: &[Arc<Tool>], after: &[Arc<Tool>]) -> Vec<String> {
    let mut held = Vec::new();
    for tool in after.iter().filter(|tool| tool.is_held()) {
        let had_same_state = before
            .binary_search_by(|old| old.name.cmp(&tool.name))
            .is_ok_and(|index| before[index].state == tool.state);
        if !had_same_state {
            held.push(visible(&format!("{} ({})", tool.name, tool.state)));
        }
    }
    held
}
