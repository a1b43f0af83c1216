//! Connects to the servers, and proposes an allowlist with no tool that writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use mcp_client::{
    Change, OnChange, ServerConfig, ServerStatus, Servers, Tool, ToolServers, ToolState,
};

use super::drafts::string_fields;
use super::say;
use super::secrets::Secrets;
use crate::error::usage;
use crate::setup::{Dialog, cause_with_detail, entry};

const DESCRIPTION_CHARS: usize = 70;

/// The tools that the admin allowed, ready to be written to the configuration and the lock.
pub struct Review {
    /// A `[servers.NAME]` for each server that has an allowed tool.
    pub sections: String,
    servers: Arc<Servers>,
    approved: Vec<Change>,
}

pub async fn run(
    written: &BTreeMap<String, ServerConfig>,
    home: &Path,
    secrets: &Secrets,
    dialog: Dialog,
) -> Result<Review> {
    let live: BTreeMap<_, _> = written
        .iter()
        .map(|(name, server)| (name.clone(), live(server, secrets)))
        .collect();
    let live_secrets: Vec<_> = live.values().flat_map(ServerConfig::secrets).collect();
    crate::log::hide(&live_secrets);
    let names: Vec<_> = live.keys().map(String::as_str).collect();
    say(&format!("Connecting to {}.", names.join(", ")))?;
    let servers = Servers::start_for_review(live, home).map_err(usage)?;
    let catalog = servers.for_question().await;
    let mut changes = servers.changes();
    servers.shutdown().await;

    let mut sections = String::new();
    for server in &catalog.servers {
        let tools: Vec<_> = catalog
            .tools
            .iter()
            .filter(|tool| tool.server == server.name)
            .collect();
        let allowed = choose(server, &tools, &changes, dialog)?;
        changes.retain(|change| change.server != server.name || is_approved(change, &allowed));
        if allowed.is_empty() {
            say(&format!(
                "{} is left out of the configuration.",
                server.name
            ))?;
        } else {
            sections += &section(&server.name, &written[&server.name], allowed);
        }
    }
    ensure!(
        !sections.is_empty(),
        "no server has a tool to allow, so nothing was written"
    );
    Ok(Review {
        sections,
        servers,
        approved: changes,
    })
}

impl Review {
    pub fn write_lock(&self) -> Result<()> {
        self.servers.approve(&self.approved)
    }
}

/// A change with no tool is the server's instructions, which are approved with any of its tools.
fn is_approved(change: &Change, allowed: &BTreeSet<String>) -> bool {
    match &change.tool {
        Some(tool) => allowed.contains(tool),
        None => !allowed.is_empty(),
    }
}

/// The server with its variables filled in, and every tool up for review.
fn live(written: &ServerConfig, secrets: &Secrets) -> ServerConfig {
    let mut server = ServerConfig {
        allow: vec!["*".into()],
        ..written.clone()
    };
    for (_, value) in string_fields(&mut server) {
        let (filled, _unset) = secrets.variables.fill(value);
        *value = filled;
    }
    server
}

/// Shows a server's tools, and returns the names of those that the admin allows.
fn choose(
    server: &ServerStatus,
    tools: &[&Arc<Tool>],
    changes: &[Change],
    dialog: Dialog,
) -> Result<BTreeSet<String>> {
    if let Some(cause) = cause_with_detail(server) {
        say(&format!("\n{} is down: {cause}.", server.name))?;
        return Ok(BTreeSet::new());
    }
    say(&format!("\n{}:", server.name))?;
    for change in changes {
        if change.server == server.name && change.tool.is_none() {
            say(&format!("Its instructions for the model:\n{}", change.diff))?;
        }
    }
    let proposed = propose(tools)?;
    dialog.ask_until(
        "Press Enter to allow those marked `allow`, or name tools to add or drop:",
        |typed| amend(proposed.clone(), typed, tools),
    )
}

/// Prints a line for each tool, and returns the names of those marked `allow`.
fn propose(tools: &[&Arc<Tool>]) -> Result<BTreeSet<String>> {
    let longest_name = tools.iter().map(|tool| tool.name.len()).max();
    let width = longest_name.unwrap_or_default().min(DESCRIPTION_CHARS);
    let mut proposed = BTreeSet::new();
    for tool in tools {
        let first_line = tool.description.lines().next().unwrap_or_default();
        let description = format!("{first_line:.DESCRIPTION_CHARS$}");
        let (mark, note) = if !may_be_allowed(tool) {
            ("never", tool.reason.clone())
        } else if tool.shows_reading() {
            proposed.insert(tool.name.clone());
            ("allow", description)
        } else {
            (
                "unsure",
                format!("nothing says that it only reads: {description}"),
            )
        };
        say(&format!("  {mark:6}  {:width$}  {note}", tool.name).replace('\n', " "))?;
    }
    Ok(proposed)
}

/// Drops each typed name that is allowed, and adds each that is not.
fn amend(
    mut allowed: BTreeSet<String>,
    typed: &str,
    tools: &[&Arc<Tool>],
) -> Result<BTreeSet<String>> {
    for name in typed.split([' ', ',']) {
        if ["", "y", "yes"].contains(&name) {
            continue;
        }
        let is_allowable = tools
            .iter()
            .any(|tool| tool.name == name && may_be_allowed(tool));
        if !is_allowable {
            bail!("{name:?} is not among those marked `allow` or `unsure`.");
        }
        if !allowed.remove(name) {
            allowed.insert(name.into());
        }
    }
    Ok(allowed)
}

/// In `allow`, a name with these characters would be a pattern, or a variable.
fn may_be_allowed(tool: &Tool) -> bool {
    matches!(
        tool.state,
        ToolState::New | ToolState::Changed | ToolState::Approved
    ) && !tool.name.contains(['*', '?', '[', '{', '}', '\\'])
}

fn section(name: &str, server: &ServerConfig, allowed: BTreeSet<String>) -> String {
    let mut section = format!("\n[servers.{name}]\n");
    section += &match &server.url {
        Some(url) => entry("url", url.as_str()),
        None => entry("command", server.command.clone()),
    };
    for (key, values) in [("headers", &server.headers), ("env", &server.env)] {
        if !values.is_empty() {
            section += &entry(key, values.clone());
        }
    }
    if server.on_change == OnChange::Keep {
        section += &entry("on_change", "keep");
    }
    section + &entry("allow", Vec::from_iter(allowed))
}
