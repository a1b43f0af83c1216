//! What the bot needs of Slack and Discord, and their sections.

use anyhow::{Context, Result};
use serde_json::Value;
use serenity::all::{ApplicationId, GuildInfo, Http, Permissions};
use url::Url;

use super::entry;
use crate::config::DiscordConfig;
use crate::config::file::Variables;
use crate::discord::api;

pub const SLACK_BOT_TOKEN: &str = "SLACK_BOT_TOKEN";
pub const SLACK_APP_TOKEN: &str = "SLACK_APP_TOKEN";
pub const DISCORD_TOKEN: &str = "DISCORD_TOKEN";
pub const DISCORD_PERMISSIONS: Permissions = Permissions::VIEW_CHANNEL
    .union(Permissions::SEND_MESSAGES)
    .union(Permissions::CREATE_PUBLIC_THREADS)
    .union(Permissions::SEND_MESSAGES_IN_THREADS)
    .union(Permissions::ATTACH_FILES)
    .union(Permissions::READ_MESSAGE_HISTORY);

pub fn slack_scopes() -> Vec<String> {
    serde_json::from_value(manifest()["oauth_config"]["scopes"]["bot"].take())
        .expect("the manifest lists scopes")
}

/// Opens Slack's form for a new app, filled in.
pub fn slack_manifest_link() -> Url {
    let query = [
        ("new_app", "1".into()),
        ("manifest_json", manifest().to_string()),
    ];
    Url::parse_with_params("https://api.slack.com/apps", query).expect("a valid address")
}

/// The link that invites the bot. Without the application's id, it has a placeholder for it.
pub fn discord_invite_link(application: Option<ApplicationId>) -> String {
    let id = application.map_or("APPLICATION_ID".into(), |id| id.to_string());
    let permissions = DISCORD_PERMISSIONS.bits();
    format!(
        "https://discord.com/oauth2/authorize?client_id={id}&scope=bot+applications.commands&permissions={permissions}"
    )
}

pub fn slack_section(variables: &Variables) -> String {
    let mut section = format!(
        "\n[slack]\nbot_token = \"${{{SLACK_BOT_TOKEN}}}\"\napp_token = \"${{{SLACK_APP_TOKEN}}}\"\n"
    );
    if let Some(url) = variables.get("SLACK_API_URL") {
        section += &entry("api_url", url);
    }
    section
}

pub fn discord_section(variables: &Variables, guilds: Vec<String>) -> String {
    let mut section = format!(
        "\n[discord]\ntoken = \"${{{DISCORD_TOKEN}}}\"\n{}",
        entry("guilds", guilds)
    );
    if let Some(url) = variables.get("DISCORD_API_URL") {
        section += &entry("api_url", url);
    }
    section
}

/// A client for the token among the variables, if there is one.
pub fn discord_client(variables: &Variables) -> Result<Option<Http>> {
    let Some(token) = variables.get(DISCORD_TOKEN) else {
        return Ok(None);
    };
    let api_url = variables
        .get("DISCORD_API_URL")
        .map(|url| url.parse())
        .transpose()
        .context("DISCORD_API_URL")?;
    Ok(Some(api::client(&DiscordConfig {
        token: token.into(),
        guilds: Vec::new(),
        api_url,
        follow_threads: None,
    })))
}

/// The Discord servers that the bot has been invited to.
pub async fn discord_guilds(http: &Http) -> Result<Vec<GuildInfo>> {
    Ok(api::call("list the bot's servers", http.get_guilds(None, None)).await?)
}

fn manifest() -> Value {
    serde_json::from_str(include_str!("../../../deploy/slack-manifest.json"))
        .expect("the manifest is JSON")
}
