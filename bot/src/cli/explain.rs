//! `onlooker tools --as USER --in CHANNEL`: which tools one person gets in one place, and why.

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use harness::access::{self, Grant};
use harness::platform::{Platform, PlatformId};
use harness::policy::Policy;
use harness::question::{Asker, Standing};
use mcp_client::{Servers, Tool, ToolServers, ToolState};
use serde_json::json;
use text::visible;

use super::print;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::{discord, slack};

/// The arguments of `onlooker tools` that name a person and a place.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Explain which tools this Slack or Discord user id gets
    #[arg(long = "as", value_name = "USER")]
    pub user: Option<String>,
    /// In this channel [default: a direct message]
    #[arg(long = "in", value_name = "CHANNEL", requires = "user")]
    channel: Option<String>,
    /// By a private /ask in that channel
    #[arg(long, requires = "channel")]
    private: bool,
    /// As if the user were in this group or role too; may be repeated
    #[arg(long = "group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,
}

/// Whether the asker gets one tool, and why.
struct ToolAccess<'a> {
    tool: &'a Tool,
    allowed: bool,
    reason: String,
}

pub async fn run(path: &Path, args: Args, as_json: bool) -> Result<ExitCode> {
    let config = Config::load(path, Needs::Access)?;
    let policy = config.policy().map_err(usage)?;
    let servers =
        Servers::start_for_review(config.servers.clone(), config.home()).map_err(usage)?;
    let (catalog, asker) = tokio::join!(servers.for_question(), args.asker(path));
    servers.shutdown().await;

    let decision = access::decide(&policy.rules, &asker);
    let grant = decision.as_ref().ok();
    let tools: Vec<_> = catalog
        .tools
        .iter()
        .map(|tool| tool_access(&policy, grant, tool))
        .collect();
    if as_json {
        let rows: Vec<_> = tools.iter().map(ToolAccess::to_json).collect();
        let json = serde_json::to_string_pretty(&rows)?;
        return print(&format!("{}\n", visible(&json)));
    }
    let mut report = describe(&asker);
    for (number, rule) in (1..).zip(&policy.rules) {
        match rule.mismatch(&asker) {
            Some(why) => writeln!(report, "Rule {number} does not apply: {why}.")?,
            None => writeln!(
                report,
                "Rule {number} applies: {}.",
                rule.tools.written.join(", ")
            )?,
        }
    }
    match decision {
        Err(denial) => writeln!(
            report,
            "Denied: {}",
            policy.say_with_contact(denial.phrase())
        )?,
        Ok(_) => {
            let allowed: Vec<_> = tools.iter().filter(|access| access.allowed).collect();
            writeln!(report, "Tools allowed: {}", allowed.len())?;
            for access in allowed {
                writeln!(report, "  {}: {}", access.tool.id(), access.reason)?;
            }
        }
    }
    print(&visible(&report))
}

impl Args {
    /// The asker as the platform describes them or, without its token, as a full member.
    async fn asker(&self, path: &Path) -> Asker {
        let user = self.user.clone().unwrap_or_default();
        let assumed = Asker {
            platform: PlatformId::from(user.clone()).platform,
            name: user.clone(),
            user,
            standing: Standing::Member,
            channel: self.channel.clone().unwrap_or_default(),
            private: self.private || self.channel.is_none(),
            ..Asker::default()
        };
        let mut asker = look_up(path, &assumed).await.unwrap_or_else(|error| {
            tracing::warn!(
                "taking {} for a full member, since they could not be looked up: {error:#}",
                assumed.user
            );
            assumed.clone()
        });
        asker.groups.extend(self.groups.iter().cloned());
        asker
    }
}

fn describe(asker: &Asker) -> String {
    let standing = match asker.standing {
        Standing::Member => "a full member",
        Standing::Outsider => {
            "a guest or outsider, or in a channel shared with another organisation"
        }
        Standing::Stranger => "in none of the listed servers",
        Standing::Unknown => "of unknown membership",
    };
    let groups = if asker.groups.is_empty() {
        "none".into()
    } else {
        asker.groups.join(", ")
    };
    let place = if asker.channel.is_empty() {
        "a direct message"
    } else {
        &asker.channel
    };
    let reply = if asker.private { "private" } else { "public" };
    format!(
        "{} ({}) is {standing}. Groups: {groups}. The reply in {place} is {reply}.\n",
        asker.user, asker.name
    )
}

async fn look_up(path: &Path, assumed: &Asker) -> Result<Asker> {
    let config = Config::load(path, Needs::Platforms)?;
    match (assumed.platform, &config.slack, &config.discord) {
        (Platform::Slack, Some(settings), _) => {
            slack::look_up(settings, &config.access, assumed).await
        }
        (Platform::Discord, _, Some(settings)) => discord::look_up(settings, assumed).await,
        (platform, ..) => anyhow::bail!("[{platform}] is not configured"),
    }
}

/// `grant` is None for an asker who is denied.
fn tool_access<'a>(policy: &Policy, grant: Option<&Grant>, tool: &'a Tool) -> ToolAccess<'a> {
    let gives = |rule: usize| Grant::Rules(vec![rule]).allows(&policy.rules, &tool.id());
    let (allowed, reason) = match grant {
        _ if tool.state != ToolState::Approved => (false, tool.reason.clone()),
        None => (false, "the asker is denied here".into()),
        Some(Grant::Everything) => (
            true,
            "there are no rules, so members get every approved tool".into(),
        ),
        Some(Grant::Rules(rules)) => match rules.iter().find(|&&rule| gives(rule)) {
            Some(rule) => (true, format!("given by rule {}", rule + 1)),
            None => (false, "no rule that applies lists it".into()),
        },
    };
    ToolAccess {
        tool,
        allowed,
        reason,
    }
}

impl ToolAccess<'_> {
    fn to_json(&self) -> serde_json::Value {
        json!({
            "server": self.tool.server,
            "tool": self.tool.name,
            "state": self.tool.state,
            "reason": self.reason,
            "allowed": self.allowed,
        })
    }
}
