//! Slack's tokens, scopes and channels.

use anyhow::{Result, ensure};
use harness::platform::Platform;
use serde_json::Value;

use super::{Report, channels, explained};
use crate::config::{Config, SlackConfig, SlackMode};
use crate::setup::chat::slack_scopes;
use crate::slack::api::SlackApi;
use crate::slack::directory::SlackDirectory;

pub async fn check(slack: &SlackConfig, config: &Config, report: &mut Report) {
    let (api, mode) = match SlackApi::new(slack).and_then(|api| Ok((api, slack.mode()?))) {
        Ok(both) => both,
        Err(error) => {
            report.fail("slack", format_args!("{error:#}"));
            return;
        }
    };
    let me = SlackDirectory::default()
        .me(&api)
        .await
        .map(|me| format!("signed in to the workspace {}", me.team));
    let is_signed_in = report.check("slack bot_token", me.map_err(explained("slack")));
    match mode {
        SlackMode::Socket { app_token } => {
            let opened = api
                .open_socket(app_token)
                .await
                .map(|_| "it can open a socket");
            report.check("slack app_token", opened.map_err(explained("slack")));
        }
        SlackMode::Http { .. } => {
            report.warn(
                "slack signing_secret",
                "only Slack can test it: run `serve`, and save the app's Request URL",
            );
        }
    }
    if !is_signed_in {
        return;
    }
    match api.scopes().await {
        Some(granted) => {
            report.check("slack scopes", scopes(&granted, config));
        }
        None => report.warn(
            "slack scopes",
            "Slack did not list them; compare the app with deploy/slack-manifest.json",
        ),
    }
    for id in channels(config, Platform::Slack) {
        report.check(&format!("slack channel {id}"), channel(&api, id).await);
    }
}

fn scopes(granted: &[String], config: &Config) -> Result<String> {
    let uses_groups = config.access.iter().any(|rule| rule.groups.is_some());
    let mut needed = slack_scopes();
    needed.retain(|scope| uses_groups || scope != "usergroups:read");
    let missing: Vec<_> = needed
        .iter()
        .filter(|scope| !granted.contains(scope))
        .map(String::as_str)
        .collect();
    ensure!(
        missing.is_empty(),
        "add {} under OAuth & Permissions, and reinstall the app",
        missing.join(", ")
    );
    Ok(format!("it has the {} that it needs", needed.len()))
}

async fn channel(api: &SlackApi, id: &str) -> Result<String> {
    let found: Value = api.get("conversations.info", &[("channel", id)]).await?;
    let name = found["channel"]["name"].as_str().unwrap_or(id);
    ensure!(
        found["channel"]["is_member"] != false,
        "the bot is not in #{name}; invite it there"
    );
    Ok(format!("the bot is in #{name}"))
}
