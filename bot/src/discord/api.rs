//! Discord's REST client, and what its errors mean.

use std::fmt::Display;
use std::time::Duration;

use secrecy::ExposeSecret;
use serenity::Error;
use serenity::http::{ErrorResponse, Http, HttpBuilder, HttpError};

use crate::chat::{CallKind, CallSlots, SendError};
use crate::config::DiscordConfig;

/// How long a call may take. Without `api_url`, that includes serenity's own waits for rate limits.
const TIMEOUT: Duration = Duration::from_secs(25);

// https://discord.com/developers/docs/topics/opcodes-and-status-codes#json
pub const UNKNOWN_CHANNEL: isize = 10003;
pub const UNKNOWN_MEMBER: isize = 10007;
pub const UNKNOWN_MESSAGE: isize = 10008;
pub const UNKNOWN_USER: isize = 10013;
pub const THREAD_EXISTS: isize = 160_004;
const GENERAL_ERROR: isize = 0;
/// Too large, empty, malformed, or blocked by AutoMod or the filter of harmful links.
const BAD_CONTENT: [isize; 5] = [40005, 50006, 50035, 200_000, 240_000];
const MISSING_ACCESS: isize = 50001;
const CANNOT_MESSAGE_USER: isize = 50007;
const MISSING_PERMISSIONS: isize = 50013;
const CANNOT_REPLY_WITHOUT_HISTORY: isize = 160_002;

static SLOTS: CallSlots = CallSlots::all_free();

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
    call_as(CallKind::Post, doing, request).await
}

/// As [`call`], in a slot of this kind.
pub async fn call_as<T>(
    kind: CallKind,
    doing: &str,
    request: impl Future<Output = serenity::Result<T>>,
) -> Result<T, SendError> {
    call_unless(kind, doing, &[], request)
        .await?
        .ok_or(SendError::Gone)
}

/// As [`call_as`], but the `expected` error codes give None.
pub async fn call_unless<T>(
    kind: CallKind,
    doing: &str,
    expected: &[isize],
    request: impl Future<Output = serenity::Result<T>>,
) -> Result<Option<T>, SendError> {
    let _slot = SLOTS.acquire(kind).await;
    let Ok(outcome) = tokio::time::timeout(TIMEOUT, Box::pin(request)).await else {
        return Err(uncertain(doing, "no answer in time"));
    };
    // serenity's HTTP errors are not quoted whole, since they hold the URL, and so an interaction's token.
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Error::Http(HttpError::UnsuccessfulRequest(response))) => {
            if expected.contains(&response.error.code) {
                return Ok(None);
            }
            Err(response_error(doing, &response))
        }
        Err(Error::Http(HttpError::Request(error))) => {
            let error = anyhow::Error::from(error.without_url());
            Err(uncertain(doing, error.root_cause()))
        }
        Err(Error::Json(_)) => Err(uncertain(doing, "its reply could not be read")),
        Err(error) => Err(SendError::Refused(format!(
            "cannot {doing} in Discord: {error}"
        ))),
    }
}

fn response_error(doing: &str, response: &ErrorResponse) -> SendError {
    match (response.status_code.as_u16(), response.error.code) {
        (401, GENERAL_ERROR) => SendError::SignedOut(format!(
            "Discord refused to {doing}: set [discord] token to the bot's token from the Developer Portal"
        )),
        (429, _) => SendError::RateLimited(None),
        (408 | 500.., _) => uncertain(doing, response.status_code),
        (_, UNKNOWN_MESSAGE) => SendError::Gone,
        (status, code) if status == 413 || BAD_CONTENT.contains(&code) => {
            let fields = response
                .error
                .errors
                .iter()
                .map(|error| format!("; {}: {}", error.path, error.code));
            let fields: String = fields.collect();
            SendError::BadContent(format!(
                "Discord refused to {doing} ({}, code {code}{fields})",
                response.error.message
            ))
        }
        (_, code) => SendError::Refused(format!(
            "Discord refused to {doing} ({}, code {code}){}",
            response.error.message,
            fix(code)
        )),
    }
}

fn uncertain(doing: &str, cause: impl Display) -> SendError {
    SendError::Uncertain(format!("Discord failed to {doing}: {cause}"))
}

/// What an admin can do about an error, as the end of its message.
fn fix(code: isize) -> &'static str {
    match code {
        MISSING_ACCESS | MISSING_PERMISSIONS | CANNOT_REPLY_WITHOUT_HISTORY => {
            ": give the bot the permissions View Channel, Send Messages, Create Public Threads, \
             Send Messages in Threads, Attach Files and Read Message History there"
        }
        CANNOT_MESSAGE_USER => ": the asker does not accept direct messages",
        _ => "",
    }
}
