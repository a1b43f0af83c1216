//! `onlooker tools`: each tool's state, and the review that writes the lock.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use mcp_client::{Catalog, Change, LOCK_FILE, ServerStatus, Servers, Tool, ToolServers, ToolState};
use serde_json::json;
use text::visible;

use super::exit_code;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::log;
use crate::setup::Dialog;

/// A longer name pushes its own row out, and not the whole table.
const NAME_COLUMN: usize = 48;

/// The arguments of `onlooker tools`.
#[derive(clap::Args)]
pub struct Args {
    /// Print an array of {server, tool, state, reason, fault}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    explain: super::explain::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what changed, then write the lock
    Approve(Approve),
}

#[derive(clap::Args)]
struct Approve {
    /// Review this server alone
    server: Option<String>,
    /// Review this tool alone, even if it has a fault; may be repeated
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// Take every change without asking
    #[arg(long, short)]
    yes: bool,
}

/// What the admin says to one change.
#[derive(Clone, Copy)]
enum Decision {
    Yes,
    No,
    All,
    Quit,
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    if args.explain.user.is_some() && args.command.is_none() {
        return super::explain::run(path, args.explain, args.json).await;
    }
    let config = Config::load(path, Needs::Servers)?;
    let sound = match args.command {
        None => list(&config, args.json).await?,
        Some(Command::Approve(approve)) => approve.run(&config).await?,
    };
    Ok(exit_code(sound))
}

async fn list(config: &Config, as_json: bool) -> Result<bool> {
    let servers =
        Servers::start_for_review(config.servers.clone(), config.home()).map_err(usage)?;
    let catalog = servers.for_question().await;
    servers.shutdown().await;
    if as_json {
        let rows: Vec<_> = catalog.tools.iter().map(|tool| json_row(tool)).collect();
        say(&visible(&serde_json::to_string_pretty(&rows)?))?;
    } else {
        say(&table(&catalog))?;
    }
    let held = catalog.tools.iter().any(|tool| tool.is_held());
    if held
        || catalog
            .servers
            .iter()
            .any(|server| server.instructions_changed)
    {
        eprintln!("Some changes wait for review: run `onlooker tools approve`.");
    }
    let has_fault = catalog
        .tools
        .iter()
        .any(|tool| tool.pinned && tool.report.fault.is_some());
    Ok(!held && !has_fault && catalog.servers.iter().all(|server| server.down.is_none()))
}

fn json_row(tool: &Tool) -> serde_json::Value {
    json!({"server": tool.server, "tool": tool.name, "state": tool.state, "reason": tool.reason, "fault": tool.report.fault})
}

impl Approve {
    async fn run(&self, config: &Config) -> Result<bool> {
        let mut configs = config.servers.clone();
        configs.retain(|name, _| self.covers(name));
        if configs.is_empty() {
            let known = Vec::from_iter(config.servers.keys().map(String::as_str)).join(", ");
            return Err(usage(anyhow!(
                "there is no such server; the configured ones are {known}"
            )));
        }
        let servers = Servers::start_for_review(configs, config.home()).map_err(usage)?;
        let catalog = servers.for_question().await;
        let mut changes = servers.changes();
        servers.shutdown().await;
        for name in &self.tools {
            if catalog.tools.iter().all(|tool| tool.name != *name) {
                return Err(usage(anyhow!(
                    "there is no tool {name:?}; `onlooker tools` lists them"
                )));
            }
        }
        let mut passed_over = Vec::new();
        for tool in &catalog.tools {
            match tool.change_during_fault() {
                Some(change) if self.tools.contains(&tool.name) => changes.push(change),
                Some(change) if self.covers_change(&change) => passed_over.push(not_reviewed(tool)),
                _ => {}
            }
        }
        changes.retain(|change| self.covers_change(change));
        let found = changes.len();
        let taken = self.choose(changes)?;
        let any_is_up = catalog.servers.iter().any(|server| server.down.is_none());
        if !taken.is_empty() || (found == 0 && any_is_up) {
            servers.approve(&taken)?;
        }
        let catalog = servers.catalog();
        for server in &catalog.servers {
            say(&summary(server, &catalog))?;
        }
        for message in &passed_over {
            say(message)?;
        }
        match found {
            0 if !passed_over.is_empty() => {}
            0 => say("There is nothing new to approve.")?,
            _ => say(&format!(
                "{} of {found} changes are now in {LOCK_FILE}.",
                taken.len()
            ))?,
        }
        Ok(catalog.servers.iter().all(|server| server.down.is_none()))
    }

    fn covers(&self, server: &str) -> bool {
        self.server.as_ref().is_none_or(|only| only == server)
    }

    fn covers_change(&self, change: &Change) -> bool {
        let is_named = change
            .tool
            .as_ref()
            .is_some_and(|tool| self.tools.contains(tool));
        self.covers(&change.server) && (self.tools.is_empty() || is_named)
    }

    /// Shows each change, and keeps those that the admin takes.
    fn choose(&self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let mut taken = Vec::new();
        let mut take_all = self.yes;
        for change in changes {
            say(&format!("{}\n{}", change.title, coloured(&change.diff)))?;
            if !take_all {
                match ask()? {
                    Decision::Yes => {}
                    Decision::No => continue,
                    Decision::All => take_all = true,
                    Decision::Quit => break,
                }
            }
            taken.push(change);
        }
        Ok(taken)
    }
}

fn not_reviewed(tool: &Tool) -> String {
    let fault = tool.report.fault.as_deref().unwrap_or_default();
    visible(&log::scrubbed(&format!(
        "{} differs from the lock. It was not reviewed, because of this fault:\n    {}\n\
         Mend that, or add `--tool {}` to pin the tool as it is.",
        tool.id(),
        fault.trim_end().replace('\n', "\n    "),
        tool.name
    )))
}

/// Asks until the start of one of the four words is typed.
fn ask() -> Result<Decision> {
    let words = [
        ("yes", Decision::Yes),
        ("no", Decision::No),
        ("all", Decision::All),
        ("quit", Decision::Quit),
    ];
    loop {
        let typed = Dialog::ATTENDED
            .ask("Approve? [y]es, [n]o, [a]ll the rest, [q]uit:")?
            .to_lowercase();
        for (word, decision) in words {
            if !typed.is_empty() && word.starts_with(&typed) {
                return Ok(decision);
            }
        }
    }
}

fn table(catalog: &Catalog) -> String {
    let width = catalog
        .tools
        .iter()
        .map(|tool| tool.name.len())
        .max()
        .unwrap_or(0)
        .min(NAME_COLUMN);
    let mut lines = Vec::new();
    for server in &catalog.servers {
        lines.push(summary(server, catalog));
        for tool in catalog
            .tools
            .iter()
            .filter(|tool| tool.server == server.name)
        {
            let row = format!("  {:width$}  {:11}  {}", tool.name, tool.state, tool.reason);
            lines.push(visible(&row.replace('\n', " ")));
            if let Some(fault) = &tool.report.fault {
                lines.push(visible(&log::scrubbed(&format!(
                    "    Fault: {}",
                    fault.trim_end().replace('\n', "\n    ")
                ))));
            }
        }
    }
    lines.join("\n")
}

fn summary(server: &ServerStatus, catalog: &Catalog) -> String {
    let name = &server.name;
    if let Some(cause) = &server.down {
        return format!("{name} is down: {cause}. Its pins are kept.");
    }
    let count = |state| {
        catalog
            .tools
            .iter()
            .filter(|tool| tool.server == *name && tool.state == state)
            .count()
    };
    let states = [
        ToolState::New,
        ToolState::Changed,
        ToolState::Missing,
        ToolState::Invalid,
        ToolState::Writes,
        ToolState::NotAllowed,
    ];
    let mut line = format!("{name}: {} approved", count(ToolState::Approved));
    for state in states {
        let count = count(state);
        if count > 0 {
            line += &format!(", {count} {state}");
        }
    }
    line
}

fn coloured(diff: &str) -> String {
    let line = |line: &str| match line.chars().next() {
        Some('+') => format!("{}\n", console::style(line).green()),
        Some('-') => format!("{}\n", console::style(line).red()),
        _ => format!("{line}\n"),
    };
    log::scrubbed(diff).lines().map(line).collect()
}

fn say(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}
