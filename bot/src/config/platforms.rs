//! `[slack]` and `[discord]`.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use secrecy::SecretString;
use serde::Deserialize;
use serenity::model::id::GuildId;
use url::Url;

/// `[slack]`: the app's credentials, and how its events arrive.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlackConfig {
    pub bot_token: SecretString,
    app_token: Option<SecretString>,
    signing_secret: Option<SecretString>,
    listen: Option<SocketAddr>,
    pub api_url: Option<Url>,
    pub follow_threads: Option<bool>,
}

/// How Slack's events reach the bot.
pub enum SlackMode<'a> {
    Socket {
        app_token: &'a SecretString,
    },
    Http {
        signing_secret: &'a SecretString,
        listen: SocketAddr,
    },
}

/// `[discord]`: the bot's token, and the servers whose members may ask.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiscordConfig {
    pub token: SecretString,
    pub guilds: Vec<GuildId>,
    pub api_url: Option<Url>,
    pub follow_threads: Option<bool>,
}

impl SlackConfig {
    pub fn mode(&self) -> Result<SlackMode<'_>> {
        match (&self.app_token, &self.signing_secret, self.listen) {
            (Some(app_token), _, None) => Ok(SlackMode::Socket { app_token }),
            (None, Some(signing_secret), Some(listen)) => Ok(SlackMode::Http {
                signing_secret,
                listen,
            }),
            _ => bail!(
                "[slack] needs either app_token (Socket Mode), or signing_secret and listen (HTTP)"
            ),
        }
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &SecretString> {
        [
            Some(&self.bot_token),
            self.app_token.as_ref(),
            self.signing_secret.as_ref(),
        ]
        .into_iter()
        .flatten()
    }
}
