//! Discord's REST client, and what its errors mean.

use std::time::Duration;

use secrecy::ExposeSecret;
use serenity::Error;
use serenity::http::{Http, HttpBuilder, HttpError};

use crate::chat::SendError;
use crate::config::DiscordConfig;

/// Without `api_url`, serenity waits out rate limits within this time.
const TIMEOUT: Duration = Duration::from_secs(60);

// https://discord.com/developers/docs/topics/opcodes-and-status-codes#json
pub const UNKNOWN_CHANNEL: isize = 10003;
pub const UNKNOWN_MEMBER: isize = 10007;
pub const UNKNOWN_MESSAGE: isize = 10008;
pub const UNKNOWN_USER: isize = 10013;
pub const THREAD_EXISTS: isize = 160_004;

pub fn client(config: &DiscordConfig) -> Http {
    let builder = HttpBuilder::new(config.token.expose_secret());
    match &config.api_url {
        // serenity's own rate limiter would ignore the proxy, and call discord.com.
        Some(url) => builder
            .proxy(url.as_str().trim_end_matches('/'))
            .ratelimiter_disabled(true)
            .build(),
        None => builder.build(),
    }
}

/// `doing` finishes the sentence "Discord refused to …".
pub async fn call<T>(
    doing: &str,
    request: impl Future<Output = serenity::Result<T>>,
) -> Result<T, SendError> {
    call_unless(doing, &[], request)
        .await?
        .ok_or(SendError::Gone)
}

/// As [`call`], but the `expected` error codes give None.
pub async fn call_unless<T>(
    doing: &str,
    expected: &[isize],
    request: impl Future<Output = serenity::Result<T>>,
) -> Result<Option<T>, SendError> {
    let uncertain = |what: &dyn std::fmt::Display| {
        SendError::Uncertain(format!("Discord failed to {doing}: {what}"))
    };
    // serenity's own messages hold the URL, and so an interaction's token.
    match tokio::time::timeout(TIMEOUT, Box::pin(request))
        .await
        .map_err(|_| uncertain(&"no answer in time"))?
    {
        Ok(reply) => Ok(Some(reply)),
        Err(Error::Http(HttpError::UnsuccessfulRequest(reply))) => {
            match (reply.status_code.as_u16(), reply.error.code) {
                (_, code) if expected.contains(&code) => Ok(None),
                (401, 0) => Err(SendError::SignedOut(format!(
                    "Discord refused to {doing}: set [discord] token to the bot's token from the Developer Portal"
                ))),
                (429, _) => Err(SendError::RateLimited(None)),
                (408 | 500.., _) => Err(uncertain(&reply.status_code)),
                (_, UNKNOWN_MESSAGE) => Err(SendError::Gone),
                (_, code) => Err(SendError::Refused(format!(
                    "Discord refused to {doing} ({}, code {code}){}",
                    reply.error.message,
                    fix(code)
                ))),
            }
        }
        Err(Error::Http(HttpError::Request(error))) => Err(uncertain(
            &anyhow::Error::from(error.without_url()).root_cause(),
        )),
        Err(Error::Json(_)) => Err(uncertain(&"its reply could not be read")),
        Err(error) => Err(SendError::Refused(format!(
            "cannot {doing} in Discord: {error}"
        ))),
    }
}

fn fix(code: isize) -> &'static str {
    match code {
        50001 | 50013 | 160_002 => {
            ": give the bot the permissions View Channel, Send Messages, Create Public Threads, \
             Send Messages in Threads, Attach Files and Read Message History there"
        }
        50007 => ": the asker does not accept direct messages",
        _ => "",
    }
}
