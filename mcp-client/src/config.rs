//! One `[servers.NAME]` table.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::{HeaderName, HeaderValue};
use secrets::is_secret_setting;
use serde::Deserialize;
use settings::{duration, optional_duration};
use url::Url;

const LEAST_HTTP_START: Duration = Duration::from_secs(5);
const LEAST_PROGRAM_START: Duration = Duration::from_secs(60);
const PROTOCOL_HEADERS: [&str; 5] = [
    "accept",
    "content-type",
    "last-event-id",
    "mcp-protocol-version",
    "mcp-session-id",
];

/// How to reach one server, and which of its tools to use.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServerConfig {
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub oauth: Option<OAuthConfig>,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub allow: Vec<String>,
    pub ignore_write_hint: Vec<String>,
    pub required: bool,
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    #[serde(deserialize_with = "optional_duration")]
    pub start_timeout: Option<Duration>,
    pub concurrent: NonZeroU16,
    pub on_change: OnChange,
    pub detect_errors: bool,
    pub error_pattern: Option<String>,
    pub record: RecordMode,
}

/// Whether a tool whose definition changes harmlessly is held for review, or kept on offer.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum OnChange {
    Hold,
    Keep,
}

/// Whether the audit holds a server's arguments and results, or only that it was called.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum RecordMode {
    Full,
    Metadata,
}

/// A server's `oauth` table.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct OAuthConfig {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// PEM text, in place of a secret.
    pub private_key: Option<String>,
    pub algorithm: Algorithm,
    pub client_metadata_url: Option<String>,
    /// Sign in through a browser although the client has a secret.
    pub login: bool,
    pub port: Option<u16>,
    pub scopes: Vec<String>,
    pub issuer: Option<String>,
    pub private_network: bool,
}

/// How a private key signs.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Algorithm {
    #[default]
    Rs256,
    Es256,
    Es384,
}

impl ServerConfig {
    /// The credentials in this table, for scrubbing from logs, results and the audit.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (name, value) in &self.headers {
            found.extend(secrets::in_header(name, value));
        }
        if let Some(oauth) = &self.oauth {
            found.extend(oauth.client_secret.clone());
            found.extend(oauth.private_key.clone());
        }
        let addresses = self
            .url
            .iter()
            .chain(self.env.values())
            .chain(&self.command);
        for url in addresses.filter_map(|text| Url::parse(text).ok()) {
            found.extend(url.password().map(str::to_owned));
            let secret_pairs = url
                .query_pairs()
                .filter(|(name, _)| is_secret_setting(name));
            found.extend(secret_pairs.map(|(_, value)| value.into_owned()));
        }
        let secret_pairs = self
            .named_values()
            .filter(|(name, _)| is_secret_setting(name));
        found.extend(secret_pairs.map(|(_, value)| value.to_owned()));
        found.retain(|secret| !secret.is_empty());
        found
    }

    /// Each value that has a name: a variable, a part of a connection string, `--token=X` or `--token X`.
    fn named_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let variables = self
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let parts = self
            .env
            .values()
            .chain(&self.command)
            .flat_map(|text| text.split([';', ' ']));
        let assignments = parts.filter_map(|part| part.split_once('='));
        let options = self
            .command
            .windows(2)
            .filter(|pair| pair[0].starts_with('-') && !pair[0].contains('='))
            .map(|pair| (pair[0].as_str(), pair[1].as_str()));
        variables.chain(assignments).chain(options)
    }

    /// The address of an HTTP server, or `None` for a program. No error repeats a value: it may be secret.
    pub(crate) fn endpoint(&self) -> anyhow::Result<Option<Url>> {
        let Some(url) = &self.url else {
            ensure!(!self.command.is_empty(), "give it a `url` or a `command`");
            ensure!(
                self.headers.is_empty() && self.oauth.is_none(),
                "`headers` and `oauth` go with a `url`; a `command` takes `env`"
            );
            return Ok(None);
        };
        ensure!(
            self.command.is_empty(),
            "give it a `url` or a `command`, not both"
        );
        ensure!(
            self.env.is_empty(),
            "`env` goes with a `command`; a `url` takes `headers`"
        );
        match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
            _ => bail!("`url` must be an address that starts with https:// or http://"),
        }
    }

    pub(crate) fn header_map(&self) -> anyhow::Result<HashMap<HeaderName, HeaderValue>> {
        let mut headers = HashMap::new();
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).with_context(|| format!("header {name:?}"))?;
            ensure!(
                !PROTOCOL_HEADERS.contains(&header.as_str()),
                "the protocol sets the header {name:?}"
            );
            ensure!(
                self.oauth.is_none() || header != "authorization",
                "`oauth` sets the header {name:?}"
            );
            let mut value =
                HeaderValue::try_from(value.trim()).with_context(|| format!("header {name:?}"))?;
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        Ok(headers)
    }

    /// How long connecting and listing may take. A program may have to install itself first.
    pub(crate) fn start_limit(&self) -> Duration {
        let least = if self.url.is_some() {
            LEAST_HTTP_START
        } else {
            LEAST_PROGRAM_START
        };
        self.start_timeout.unwrap_or(self.timeout.max(least))
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            url: None,
            headers: BTreeMap::new(),
            oauth: None,
            command: Vec::new(),
            env: BTreeMap::new(),
            allow: Vec::new(),
            ignore_write_hint: Vec::new(),
            required: false,
            timeout: Duration::from_secs(30),
            start_timeout: None,
            concurrent: const { NonZeroU16::new(16).unwrap() },
            on_change: OnChange::Hold,
            detect_errors: true,
            error_pattern: None,
            record: RecordMode::Full,
        }
    }
}
