//! Slack's Web API, one attempt a call.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper_rustls::HttpsConnectorBuilder;
use reqwest::StatusCode;
use rustls::{ClientConfig, RootCertStore};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use slack_morphism::errors::SlackClientError;
use slack_morphism::prelude::{
    ClientResult, SlackApiToken, SlackClientApiCallContext, SlackClientHttpConnector,
    SlackClientHyperHttpsConnector,
};
use tracing::Span;
use url::Url;

use crate::chat::{CallKind, CallSlots, SendError};
use crate::config::SlackConfig;

const API_URL: &str = "https://slack.com/api";
const TIMEOUT: Duration = Duration::from_secs(20);

/// The codes for a message that Slack will not take as it is written.
const BAD_CONTENT: [&str; 8] = [
    "invalid_arguments",
    "invalid_attachments",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "no_text",
    "too_many_attachments",
];
const MAX_DETAIL_CHARS: usize = 500;

static SLOTS: CallSlots = CallSlots::all_free();

/// A client for the Web API, with the bot's token.
pub struct SlackApi {
    connector: SlackClientHyperHttpsConnector,
    base: Url,
    bot_token: SlackApiToken,
    span: Span,
}

impl SlackApi {
    pub fn new(config: &SlackConfig) -> Result<Self> {
        let base = config.api_url.clone().map_or_else(|| API_URL.parse(), Ok)?;
        let provider = std::sync::Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let https = if base.scheme() == "https" {
            HttpsConnectorBuilder::new()
                .with_provider_and_native_roots(provider)
                .context("cannot load the system's certificates")?
                .https_only()
        } else {
            let no_roots = ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .with_root_certificates(RootCertStore::empty())
                .with_no_client_auth();
            HttpsConnectorBuilder::new()
                .with_tls_config(no_roots)
                .https_or_http()
        };
        let connector =
            SlackClientHyperHttpsConnector::with_connector(https.enable_http1().build())
                .with_slack_api_url(base.as_str().trim_end_matches('/'));
        Ok(Self {
            connector,
            base,
            bot_token: token(&config.bot_token),
            span: Span::none(),
        })
    }

    pub async fn get<T: DeserializeOwned + Send>(
        &self,
        method: &str,
        query: &[(&str, &str)],
    ) -> Result<T, SendError> {
        let query: Vec<_> = query
            .iter()
            .map(|(name, value)| (*name, Some(*value)))
            .collect();
        let context = self.context(Some(&self.bot_token));
        finish(method, self.connector.http_get(method, &query, context)).await
    }

    pub async fn post<T: DeserializeOwned + Send>(
        &self,
        method: &str,
        body: &Value,
    ) -> Result<T, SendError> {
        let context = self.context(Some(&self.bot_token));
        finish(method, self.connector.http_post(method, body, context)).await
    }

    /// The bot token's scopes. Slack lists them only in a header, which slack-morphism does not pass on.
    pub async fn scopes(&self) -> Option<Vec<String>> {
        let url = format!("{}/auth.test", self.base.as_str().trim_end_matches('/'));
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(TIMEOUT)
            .build()
            .ok()?;
        let reply = http
            .post(url)
            .bearer_auth(self.bot_token.token_value.0.as_str())
            .send()
            .await
            .ok()?;
        let listed = reply.headers().get("x-oauth-scopes")?.to_str().ok()?;
        Some(
            listed
                .split(',')
                .map(|scope| scope.trim().to_owned())
                .collect(),
        )
    }

    /// The address of a new Socket Mode connection.
    pub async fn open_socket(&self, app_token: &SecretString) -> Result<String, SendError> {
        let method = "apps.connections.open";
        let token = token(app_token);
        let body = serde_json::json!({});
        let request = self
            .connector
            .http_post(method, &body, self.context(Some(&token)));
        let opened: Value = finish(method, request).await?;
        Ok(opened["url"].as_str().unwrap_or_default().to_owned())
    }

    /// Posts to a `response_url`, which needs no token.
    pub async fn respond(&self, url: &str, body: &Value) -> Result<(), SendError> {
        let sent = self.connector.http_post_uri::<_, Value>(
            self.trusted_url(url)?,
            body,
            self.context(None),
        );
        finish("response_url", sent).await.map(drop)
    }

    pub async fn upload(&self, url: &str, bytes: &[u8]) -> Result<(), SendError> {
        let url = self.trusted_url(url)?;
        let content_type = "application/octet-stream".to_owned();
        let request = self.connector.http_post_uri_binary::<Value>(
            url,
            content_type,
            bytes,
            self.context(None),
        );
        finish("upload", request).await.map(drop)
    }

    /// An address in a payload must not send data anywhere but to Slack.
    fn trusted_url(&self, url: &str) -> Result<Url, SendError> {
        match Url::parse(url) {
            Ok(url) if url.origin() == self.base.origin() || is_at_slack(&url) => Ok(url),
            _ => Err(SendError::Refused(
                "a reply address was neither Slack's nor on api_url's origin".into(),
            )),
        }
    }

    fn context<'a>(&'a self, token: Option<&'a SlackApiToken>) -> SlackClientApiCallContext<'a> {
        SlackClientApiCallContext {
            rate_control_params: None,
            token,
            tracing_span: &self.span,
            is_sensitive_url: token.is_none(),
        }
    }
}

fn token(secret: &SecretString) -> SlackApiToken {
    SlackApiToken::new(secret.expose_secret().trim().into())
}

fn is_at_slack(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    url.scheme() == "https" && (host.ends_with(".slack.com") || host.ends_with(".slack-gov.com"))
}

/// Waits for a call, and sorts its failure by what to do next.
async fn finish<T>(
    method: &str,
    call: impl Future<Output = ClientResult<T>>,
) -> Result<T, SendError> {
    let _slot = SLOTS.acquire(kind_of(method)).await;
    match tokio::time::timeout(TIMEOUT, call).await {
        Ok(outcome) => outcome.map_err(|error| client_error(method, error)),
        Err(_) => Err(uncertain(method, "no answer in time")),
    }
}

fn kind_of(method: &str) -> CallKind {
    match method {
        "auth.test" | "conversations.info" | "usergroups.users.list" | "users.info" => {
            CallKind::Directory
        }
        "apps.connections.open" | "views.open" => CallKind::Urgent,
        _ => CallKind::Post,
    }
}

fn client_error(method: &str, error: SlackClientError) -> SendError {
    match error {
        SlackClientError::RateLimitError(limit) => SendError::RateLimited(limit.retry_after),
        SlackClientError::ApiError(error) => {
            api_error(method, &error.code, error.http_response_body.as_deref())
        }
        SlackClientError::HttpError(error) => {
            let status = error.status_code;
            // A `response_url` gives its error as plain text, with any status.
            let body = error.http_response_body.unwrap_or_default();
            if let Some(code) = BAD_CONTENT.iter().find(|code| body.contains(**code)) {
                api_error(method, code, Some(&body))
            } else if status == StatusCode::PAYLOAD_TOO_LARGE {
                SendError::BadContent(format!("Slack refused {method} (HTTP {status})"))
            } else if status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT {
                SendError::Refused(format!("Slack refused {method} (HTTP {status})"))
            } else {
                uncertain(method, status)
            }
        }
        // The response's body could hold anything, so it stays out of the log.
        SlackClientError::ProtocolError(_) => uncertain(method, "its reply could not be read"),
        SlackClientError::HttpProtocolError(error) => match error.cause {
            Some(cause) => uncertain(method, anyhow::Error::from_boxed(cause).root_cause()),
            None => uncertain(method, "the connection failed"),
        },
        error => uncertain(method, anyhow::Error::from(error).root_cause()),
    }
}

/// For a response that says `"ok": false`, with this code.
fn api_error(method: &str, code: &str, body: Option<&str>) -> SendError {
    match code {
        "ratelimited" | "rate_limited" => SendError::RateLimited(None),
        "message_not_found" | "thread_not_found" | "cant_update_message" | "edit_window_closed" => {
            SendError::Gone
        }
        "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
            uncertain(method, code)
        }
        "invalid_auth"
        | "not_authed"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => {
            let fix = if method.starts_with("apps.") {
                "app_token to an app-level token (xapp-…) with the scope connections:write"
            } else {
                "bot_token to the app's Bot User OAuth Token (xoxb-…)"
            };
            SendError::SignedOut(format!(
                "Slack refused {method} ({code}): set [slack] {fix}"
            ))
        }
        _ if BAD_CONTENT.contains(&code) => {
            SendError::BadContent(format!("Slack refused {method} ({code}){}", details(body)))
        }
        _ => SendError::Refused(format!(
            "Slack refused {method} ({code}){}",
            fix(code, body)
        )),
    }
}

/// What Slack adds to an error. It names the block at fault.
fn details(body: Option<&str>) -> String {
    let body: Value = serde_json::from_str(body.unwrap_or_default()).unwrap_or_default();
    let lists = [&body["errors"], &body["response_metadata"]["messages"]];
    let messages = lists
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(Value::as_str);
    let joined: String = messages.map(|message| format!("; {message}")).collect();
    joined.chars().take(MAX_DETAIL_CHARS).collect()
}

fn uncertain(method: &str, cause: impl Display) -> SendError {
    SendError::Uncertain(format!("Slack's {method}: {cause}"))
}

/// What an admin can do about an error, as the end of its message.
fn fix(code: &str, body: Option<&str>) -> String {
    match code {
        "missing_scope" => {
            let body: Value = body
                .and_then(|body| serde_json::from_str(body).ok())
                .unwrap_or_default();
            format!(
                ": add the scope {} to the app, and reinstall it",
                body["needed"].as_str().unwrap_or("for this method")
            )
        }
        "not_in_channel" | "channel_not_found" => ": invite the bot to the channel".into(),
        "restricted_action" | "restricted_action_read_only_channel" => {
            ": allow the bot to post in the channel".into()
        }
        _ => String::new(),
    }
}
