//! Connects to the servers, and proposes an allowlist with no writer in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use mcp_client::{Change, ServerConfig, ServerStatus, Servers, Tool, ToolServers, ToolState};

use super::drafts::string_fields;
use super::say;
use super::secrets::Secrets;
use crate::error::usage;
use crate::setup::{Dialog, entry};

const DESCRIPTION_CHARS: usize = 70;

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
    crate::log::hide(
        &live
            .values()
            .flat_map(ServerConfig::secrets)
            .collect::<Vec<_>>(),
    );
    say(&format!(
        "Connecting to {}.",
        Vec::from_iter(live.keys().map(String::as_str)).join(", ")
    ))?;
    let servers = Servers::start_for_review(live, home).map_err(usage)?;
    let (catalog, mut changes) = (servers.for_question().await, servers.changes());
    servers.shutdown().await;

    let mut sections = String::new();
    for server in &catalog.servers {
        let tools: Vec<_> = catalog
            .tools
            .iter()
            .filter(|tool| tool.server == server.name)
            .collect();
        let allowed = choose(server, &tools, &changes, dialog)?;
        let is_taken = |change: &Change| {
            !allowed.is_empty()
                && change
                    .tool
                    .as_ref()
                    .is_none_or(|tool| allowed.contains(tool))
        };
        changes.retain(|change| change.server != server.name || is_taken(change));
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

/// With its real values, and every tool up for review.
fn live(written: &ServerConfig, secrets: &Secrets) -> ServerConfig {
    let mut server = ServerConfig {
        allow: vec!["*".into()],
        ..written.clone()
    };
    for (_, value) in string_fields(&mut server) {
        *value = secrets.variables.fill(value).0;
    }
    server
}

fn choose(
    server: &ServerStatus,
    tools: &[&Arc<Tool>],
    changes: &[Change],
    dialog: Dialog,
) -> Result<BTreeSet<String>> {
    if let Some(cause) = &server.down {
        let detail = server
            .detail
            .as_ref()
            .map(|detail| format!(" ({detail})"))
            .unwrap_or_default();
        say(&format!("\n{} is down: {cause}{detail}.", server.name))?;
        return Ok(BTreeSet::new());
    }
    say(&format!("\n{}:", server.name))?;
    for instructions in changes
        .iter()
        .filter(|change| change.server == server.name && change.tool.is_none())
    {
        say(&format!(
            "Its instructions for the model:\n{}",
            instructions.diff
        ))?;
    }
    let width = tools
        .iter()
        .map(|tool| tool.name.len())
        .max()
        .unwrap_or_default()
        .min(DESCRIPTION_CHARS);
    let mut proposed = BTreeSet::new();
    for tool in tools {
        let description = format!(
            "{:.DESCRIPTION_CHARS$}",
            tool.description.lines().next().unwrap_or_default()
        );
        let (verdict, note) = match (may_be_allowed(tool), tool.shows_reading()) {
            (true, true) => ("allow ", description),
            (true, false) => (
                "unsure",
                format!("nothing says that it only reads: {description}"),
            ),
            (false, _) => ("never ", tool.reason.clone()),
        };
        proposed.extend((verdict == "allow ").then(|| tool.name.clone()));
        say(&format!("  {verdict}  {:width$}  {note}", tool.name).replace('\n', " "))?;
    }
    dialog.ask_until(
        "Press Enter to allow those marked `allow`, or name tools to add or drop:",
        |answer| {
            let mut allowed = proposed.clone();
            for name in answer
                .split([' ', ','])
                .filter(|name| !["", "y", "yes"].contains(name))
            {
                if !tools
                    .iter()
                    .any(|tool| tool.name == name && may_be_allowed(tool))
                {
                    bail!("{name:?} is not among those marked `allow` or `unsure`.");
                }
                if !allowed.remove(name) {
                    allowed.insert(name.into());
                }
            }
            Ok(allowed)
        },
    )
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
    section += &server.url.as_deref().map_or_else(
        || entry("command", server.command.clone()),
        |url| entry("url", url),
    );
    for (key, values) in [("headers", &server.headers), ("env", &server.env)] {
        section.extend((!values.is_empty()).then(|| entry(key, values.clone())));
    }
    section + &entry("allow", Vec::from_iter(allowed))
}
