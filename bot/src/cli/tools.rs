//! `onlooker tools`: each tool's state, and the review that writes the lock.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use mcp_client::{Catalog, Change, LOCK_FILE, ServerStatus, Servers, ToolServers, ToolState};
use serde_json::json;
use text::visible;

use crate::config::{Config, Needs};
use crate::error::usage;
use crate::log;
use crate::setup::Dialog;

/// A longer name pushes its own row out, and not the whole table.
const NAME_COLUMN: usize = 48;

#[derive(clap::Args)]
pub struct Args {
    /// Print an array of {server, tool, state, reason}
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
    /// Review this tool alone; may be repeated
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// Take every change without asking
    #[arg(long, short)]
    yes: bool,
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
    Ok(if sound {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn list(config: &Config, as_json: bool) -> Result<bool> {
    let servers =
        Servers::start_for_review(config.servers.clone(), config.home()).map_err(usage)?;
    let catalog = servers.for_question().await;
    servers.shutdown().await;
    if as_json {
        let row = |tool: &std::sync::Arc<mcp_client::Tool>| json!({"server": tool.server, "tool": tool.name, "state": tool.state, "reason": tool.reason});
        say(&visible(&serde_json::to_string_pretty(&Vec::from_iter(
            catalog.tools.iter().map(row),
        ))?))?;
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
    Ok(!held && catalog.servers.iter().all(|server| server.down.is_none()))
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
        let (catalog, mut changes) = (servers.for_question().await, servers.changes());
        servers.shutdown().await;
        if let Some(name) = self
            .tools
            .iter()
            .find(|name| catalog.tools.iter().all(|tool| tool.name != **name))
        {
            return Err(usage(anyhow!(
                "there is no tool {name:?}; `onlooker tools` lists them"
            )));
        }
        let is_named = |change: &Change| {
            change
                .tool
                .as_ref()
                .is_some_and(|tool| self.tools.contains(tool))
        };
        changes.retain(|change| {
            self.covers(&change.server) && (self.tools.is_empty() || is_named(change))
        });
        let (found, taken) = (changes.len(), self.choose(changes)?);
        if !taken.is_empty()
            || (found == 0 && catalog.servers.iter().any(|server| server.down.is_none()))
        {
            servers.approve(&taken)?;
        }
        let catalog = servers.catalog();
        for server in &catalog.servers {
            say(&summary(server, &catalog))?;
        }
        match found {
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

    /// Shows each change, and keeps those that the admin takes.
    fn choose(&self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let (mut taken, mut take_all) = (Vec::new(), self.yes);
        for change in changes {
            say(&format!("{}\n{}", change.title, coloured(&change.diff)))?;
            match if take_all { 'y' } else { ask()? } {
                'n' => continue,
                'q' => break,
                answer => take_all |= answer == 'a',
            }
            taken.push(change);
        }
        Ok(taken)
    }
}

fn ask() -> Result<char> {
    loop {
        let line = Dialog::ATTENDED
            .ask("Approve? [y]es, [n]o, [a]ll the rest, [q]uit:")?
            .to_lowercase();
        let word = ["yes", "no", "all", "quit"]
            .into_iter()
            .find(|word| word.starts_with(&line));
        if let Some(answer) = word.and_then(|_| line.chars().next()) {
            return Ok(answer);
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
    ];
    let mut line = format!("{name}: {} approved", count(ToolState::Approved));
    for state in states
        .into_iter()
        .chain([ToolState::NotAllowed])
        .filter(|state| count(*state) > 0)
    {
        line += &format!(", {} {}", count(state), state);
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
