//! `onlooker doctor`: tests each part of a configuration through the code that `serve` uses.

mod discord;
mod knowledge;
mod model;
mod slack;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{Write, stdout};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use harness::access::Selector;
use harness::knowledge::Knowledge;
use harness::platform::{Platform, PlatformId};
use harness::store::Store;
use mcp_client::{Catalog, ServerStatus, Servers, ToolServers, ToolState};
use text::visible;

use super::exit_code;
use crate::chat::SendError;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::setup::{cause_with_detail, other_timezone};

/// Prints each finding as it comes.
#[derive(Default)]
struct Report {
    failures: usize,
}

pub async fn run(path: &Path) -> Result<ExitCode> {
    let mut report = Report::default();
    // Without the platforms' tokens, the rest can still be tested.
    let (config, has_platform_tokens) = match Config::load(path, Needs::Everything) {
        Ok(config) => (config, true),
        Err(error) => {
            let config = Config::load(path, Needs::Answering)?;
            report.fail("config", format_args!("{error:#}"));
            (config, false)
        }
    };
    let policy = config.policy().map_err(usage)?;
    let opened = open_store(&config).await;
    report.check(
        "store",
        opened
            .as_ref()
            .map(|store| format!("{} can be written", store.database()))
            .map_err(|error| anyhow!("{error:#}")),
    );
    let servers = start_servers(&config, &mut report)?;
    let catalog = servers.for_question().await;
    let checked = check_servers(&catalog, &config, &mut report);
    let mut knowledge = Knowledge::default();
    if let Ok(store) = opened {
        knowledge = knowledge::check(&policy, &store, &*servers, &mut report).await;
        store.close().await;
    }
    servers.shutdown().await;
    checked?;
    model::check(&config, policy, catalog, knowledge, &mut report).await;
    if has_platform_tokens {
        platforms(&config, &mut report).await;
    }
    match report.failures {
        0 => writeln!(stdout(), "\nNothing failed.")?,
        count => writeln!(stdout(), "\n{count} failed.")?,
    }
    Ok(exit_code(report.failures == 0))
}

impl Report {
    /// An error says what is wrong and how to fix it. Returns whether it passed.
    fn check(&mut self, part: &str, outcome: Result<impl Display>) -> bool {
        match &outcome {
            Ok(finding) => self.pass(part, finding),
            Err(error) => self.fail(part, format_args!("{error:#}")),
        }
        outcome.is_ok()
    }

    fn pass(&self, part: &str, finding: impl Display) {
        line("ok", part, finding);
    }

    fn warn(&self, part: &str, finding: impl Display) {
        line("warn", part, finding);
    }

    fn fail(&mut self, part: &str, finding: impl Display) {
        self.failures += 1;
        line("FAIL", part, finding);
    }
}

fn line(mark: &str, part: &str, finding: impl Display) {
    let text = crate::log::scrubbed(&format!("{mark:4}  {part}: {finding}")).replace('\n', " ");
    let _ = writeln!(stdout(), "{}", visible(&text));
}

/// Adds a fix to an outage's error. A refusal's error has one already.
fn explained(section: &str) -> impl Fn(SendError) -> anyhow::Error {
    move |error| match error {
        SendError::Refused(why) | SendError::SignedOut(why) => anyhow!(why),
        other => {
            anyhow!("{other}; check the network, and `api_url` under [{section}] if it is set")
        }
    }
}

/// Opens the store, and writes to it.
async fn open_store(config: &Config) -> Result<Store> {
    let test = async {
        let store = Store::open(config.database()?).await?;
        if let Err(error) = store
            .settings()
            .set("doctor", &jiff::Timestamp::now().to_string())
            .await
        {
            store.close().await;
            return Err(error);
        }
        Ok(store)
    };
    test.await
        .context("check `database` under [audit], and that this user may write to it")
}

fn start_servers(config: &Config, report: &mut Report) -> Result<Arc<Servers>> {
    Servers::start(config.servers.clone(), config.home()).or_else(|error| {
        let servers =
            Servers::start_for_review(config.servers.clone(), config.home()).map_err(usage)?;
        report.fail("lock", format_args!("{error:#}"));
        Ok(servers)
    })
}

fn check_servers(catalog: &Catalog, config: &Config, report: &mut Report) -> Result<()> {
    for server in &catalog.servers {
        let part = format!("server {}", server.name);
        report.check(&part, server_tools(server, catalog));
        check_reports(server, catalog, config, report)?;
        if server.instructions_changed {
            report.warn(
                &part,
                "its instructions changed; run `onlooker tools approve`",
            );
        }
    }
    Ok(())
}

/// Lists the fault of each tool that is allowed, and a zone that is not the bot's.
fn check_reports(
    server: &ServerStatus,
    catalog: &Catalog,
    config: &Config,
    report: &mut Report,
) -> Result<()> {
    for tool in catalog
        .tools_of(&server.name)
        .filter(|tool| tool.state != ToolState::NotAllowed)
    {
        if let Some(fault) = &tool.report.fault {
            let (first_line, rest) = fault.split_once('\n').unwrap_or((fault, ""));
            report.fail(&format!("tool {}", tool.id()), first_line);
            // The rest may be SQL to run, so it keeps its lines.
            for line in rest.lines() {
                writeln!(stdout(), "      {}", visible(&crate::log::scrubbed(line)))?;
            }
        }
    }
    if let Some(problem) = other_timezone(&server.name, catalog, &config.timezone()?) {
        report.fail(&format!("server {}", server.name), problem);
    }
    Ok(())
}

fn server_tools(server: &ServerStatus, catalog: &Catalog) -> Result<String> {
    let name = &server.name;
    if let Some(cause) = cause_with_detail(server) {
        bail!("{cause}; check [servers.{name}], and that the server runs");
    }
    let tools = || catalog.tools.iter().filter(|tool| tool.server == *name);
    let held: Vec<_> = tools()
        .filter(|tool| tool.is_held())
        .map(|tool| tool.name.as_str())
        .collect();
    ensure!(
        held.is_empty(),
        "held for review: {}; run `onlooker tools approve`",
        held.join(", ")
    );
    let approved = tools()
        .filter(|tool| tool.state == ToolState::Approved)
        .count();
    ensure!(
        approved > 0,
        "no tool is allowed; `onlooker tools` says why, and `allow` names those to offer"
    );
    Ok(format!(
        "{approved} of its {} tools are approved",
        tools().count()
    ))
}

async fn platforms(config: &Config, report: &mut Report) {
    match &config.slack {
        Some(slack) => slack::check(slack, config, report).await,
        None => check_unconfigured(Platform::Slack, config, report),
    }
    match &config.discord {
        Some(discord) => discord::check(discord, config, report).await,
        None => check_unconfigured(Platform::Discord, config, report),
    }
}

/// A rule for a platform that is not configured does no harm, but `serve` will not start with nowhere to post.
fn check_unconfigured(platform: Platform, config: &Config, report: &mut Report) {
    for channel in channels(config, platform) {
        let finding = format!("the channel {channel} is named, but there is no [{platform}]");
        if posted_to(config).any(|posted| posted.is(platform, channel)) {
            report.fail("config", finding);
        } else {
            report.warn("config", finding);
        }
    }
}

/// The channels of schedules and alerts.
fn posted_to(config: &Config) -> impl Iterator<Item = &PlatformId> {
    let scheduled = config.schedules.iter().map(|schedule| &schedule.channel);
    scheduled.chain(config.admin.iter().flat_map(|admin| &admin.channel))
}

/// The platform's channels that rules, schedules and alerts name.
fn channels(config: &Config, platform: Platform) -> BTreeSet<&str> {
    let ruled = config
        .access
        .iter()
        .flat_map(|rule| rule.channels.iter().flatten());
    let named = ruled.filter_map(Selector::id).chain(posted_to(config));
    named
        .filter(|channel| channel.platform == platform)
        .map(|channel| channel.id.as_str())
        .collect()
}
