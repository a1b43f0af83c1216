//! One `[servers.NAME]` table.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::{HeaderName, HeaderValue};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use crate::oauth::OAuthConfig;

/// What stands in a secret's place.
pub const MASK: &str = "[redacted]";
/// A shorter value, such as the key `ollama`, would mask ordinary words.
pub const MIN_SECRET_BYTES: usize = 8;

/// How a word in a name ends when the value is a credential.
const SECRET_WORDS: &str = "auth authorization cookie credential credentials dsn key pass passwd password pat \
    pwd secret sig signature token";
/// A header value this long is taken for a credential whatever its name. `true` or a date is not one.
const LONG_HEADER_VALUE: usize = 12;
const PROTOCOL_HEADERS: [&str; 5] = [
    "accept",
    "content-type",
    "last-event-id",
    "mcp-protocol-version",
    "mcp-session-id",
];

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
    #[serde(deserialize_with = "some_duration")]
    pub start_timeout: Option<Duration>,
    pub concurrent: NonZeroU16,
    pub on_change: OnChange,
    pub detect_errors: bool,
    pub error_pattern: Option<String>,
    pub record: Record,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum OnChange {
    Hold,
    Keep,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    Full,
    Metadata,
}

/// Reads a positive span such as `"500ms"`, `"30s"`, `"3m"` or `"90d"`.
pub fn duration<'de, D: Deserializer<'de>>(d: D) -> Result<Duration, D::Error> {
    const EXPECTED: &str = r#"expected a duration in quotes, such as "30s", "3m", "12h" or "90d""#;
    let text = String::deserialize(d).map_err(|_| D::Error::custom(EXPECTED))?;
    let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(days_are_24_hours));
    match span {
        Ok(span) if span.is_positive() => Ok(span.unsigned_abs()),
        _ => Err(D::Error::custom(format!(
            "{EXPECTED}, and above zero; found {text:?}"
        ))),
    }
}

impl ServerConfig {
    /// The credentials in this table, for scrubbing from logs, results and the audit.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        let is_secret =
            |name: &str, value: &str| sounds_secret(name) || value.len() >= LONG_HEADER_VALUE;
        for (_, value) in self
            .headers
            .iter()
            .filter(|(name, value)| is_secret(name, value))
        {
            secrets.push(value.trim().to_owned());
            let credential = value
                .trim()
                .split_once(' ')
                .filter(|(scheme, _)| is_auth_scheme(scheme));
            secrets.extend(credential.map(|(_, token)| token.trim().to_owned()));
        }
        secrets.extend(
            self.env
                .iter()
                .filter(|(name, _)| sounds_secret(name))
                .map(|(_, v)| v.clone()),
        );
        secrets.extend(
            self.oauth
                .iter()
                .flat_map(|oauth| [&oauth.client_secret, &oauth.private_key])
                .flatten()
                .cloned(),
        );
        let addresses = self
            .url
            .iter()
            .chain(self.env.values())
            .chain(&self.command);
        for url in addresses.filter_map(|text| Url::parse(text).ok()) {
            secrets.extend(url.password().map(str::to_owned));
            secrets.extend(
                url.query_pairs()
                    .filter(|(name, _)| sounds_secret(name))
                    .map(|(_, v)| v.into()),
            );
        }
        // As in a connection string, `--token=X` or `--token X`.
        let settings = self
            .env
            .values()
            .chain(&self.command)
            .flat_map(|text| text.split([';', ' ']));
        let options = self
            .command
            .windows(2)
            .filter(|pair| pair[0].starts_with('-') && !pair[0].contains('='));
        let pairs = settings
            .filter_map(|pair| pair.split_once('='))
            .chain(options.map(|pair| (&*pair[0], &*pair[1])));
        secrets.extend(
            pairs
                .filter(|(name, _)| sounds_secret(name))
                .map(|(_, value)| value.to_owned()),
        );
        secrets.retain(|secret| !secret.is_empty());
        secrets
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
        let parse = |(name, value): (&String, &String)| {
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
            Ok((header, value))
        };
        self.headers.iter().map(parse).collect()
    }

    /// How long connecting and listing may take. A program may have to install itself first.
    pub(crate) fn start_limit(&self) -> Duration {
        let least = Duration::from_secs(if self.url.is_some() { 5 } else { 60 });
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
            record: Record::Full,
        }
    }
}

pub fn some_duration<'de, D: Deserializer<'de>>(d: D) -> Result<Option<Duration>, D::Error> {
    duration(d).map(Some)
}

fn is_auth_scheme(word: &str) -> bool {
    ["bearer", "basic", "token"]
        .iter()
        .any(|scheme| word.eq_ignore_ascii_case(scheme))
}

/// Whether a header, variable or option of this name is likely to hold a credential.
pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    name.split(['_', '-', '.'])
        .any(|word| SECRET_WORDS.split(' ').any(|ending| word.ends_with(ending)))
}
