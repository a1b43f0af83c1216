//! The `[model]` table.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::Tokens;
use super::anthropic::Anthropic;
use super::chat::Chat;
use super::responses::Responses;
use super::wire::Wire;

/// Which model to ask, where, and within what limits.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub api: Api,
    pub name: String,
    pub api_key: Option<SecretString>,
    /// As that API's own SDK takes it.
    pub base_url: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, SecretString>,
    /// The most that one reply may hold, thinking included.
    pub max_tokens: Option<NonZeroU32>,
    /// What Chat Completions servers call `max_tokens`.
    pub max_tokens_field: Option<String>,
    pub context_tokens: Option<NonZeroUsize>,
    pub max_tools: Option<NonZeroUsize>,
    pub effort: Option<String>,
    pub prices: Option<Prices>,
    /// How long a request may be silent before it is tried again.
    #[serde(default, deserialize_with = "settings::optional_duration")]
    pub silence: Option<Duration>,
}

/// The protocol that the model's server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Api {
    #[serde(rename = "anthropic")]
    Anthropic,
    #[serde(rename = "openai")]
    Responses,
    #[serde(rename = "openai-chat")]
    Chat,
}

/// The price of a million tokens, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    /// By default a tenth of `input`.
    pub cached: Option<f64>,
    pub output: f64,
}

impl Api {
    pub(super) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Anthropic => &Anthropic,
            Self::Responses => &Responses,
            Self::Chat => &Chat,
        }
    }
}

impl ModelConfig {
    /// The values that must never be logged, stored or shown.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = Vec::new();
        if let Some(key) = &self.api_key {
            found.extend(secrets::in_header("authorization", key.expose_secret()));
        }
        for (name, value) in &self.headers {
            found.extend(secrets::in_header(name, value.expose_secret()));
        }
        found.retain(|secret| !secret.is_empty());
        found
    }

    pub(super) fn output_limit(&self) -> u32 {
        // Compatible servers refuse a limit that does not fit their context beside the prompt.
        let quarter = u32::try_from(self.context_limit() / 4).unwrap_or(u32::MAX);
        let usual = if self.api == Api::Chat { 8_192 } else { 16_384 };
        self.max_tokens
            .map_or(quarter.clamp(1, usual), NonZeroU32::get)
    }

    pub(super) fn context_limit(&self) -> usize {
        let usual = if self.api == Api::Chat {
            128_000
        } else {
            200_000
        };
        self.context_tokens.map_or(usual, NonZeroUsize::get)
    }

    pub(super) fn tool_limit(&self) -> usize {
        let usual = if self.api == Api::Anthropic { 512 } else { 128 };
        self.max_tools.map_or(usual, NonZeroUsize::get)
    }
}

impl Prices {
    pub fn cost(&self, tokens: Tokens) -> f64 {
        let cached = self.cached.unwrap_or(self.input / 10.0);
        (tokens.input as f64 * self.input
            + tokens.cached as f64 * cached
            + tokens.output as f64 * self.output)
            / 1e6
    }
}
