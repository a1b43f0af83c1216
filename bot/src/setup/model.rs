//! The `[model]` section, and which model is at hand.

use std::time::Duration;

use serde_json::{Value, json};

use super::entry;
use crate::config::file::Variables;

const OLLAMA_PORT: u16 = 11434;
const OLLAMA_PATIENCE: Duration = Duration::from_secs(3);
/// Ollama's default, past which it cuts prompts silently.
const OLLAMA_CONTEXT: i64 = 4096;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Provider {
    Anthropic,
    Openai,
    /// Any server that speaks Chat Completions
    OpenaiChat,
}

pub struct ModelChoice {
    pub provider: Provider,
    pub name: String,
    pub base_url: Option<String>,
    /// The variable that holds the key.
    pub key: Option<&'static str>,
    context_tokens: Option<i64>,
}

impl ModelChoice {
    /// A provider whose key is set, else a running Ollama.
    pub async fn detect(variables: &Variables) -> Option<Self> {
        let mut hosted = [Provider::Anthropic, Provider::Openai]
            .map(|one| Self::of(one, variables))
            .into_iter();
        match hosted.find(|choice| choice.key.and_then(|key| variables.get(key)).is_some()) {
            None => Self::ollama(variables).await,
            found => found,
        }
    }

    /// The provider's usual model, at the address that its own SDK would use.
    pub fn of(provider: Provider, variables: &Variables) -> Self {
        let (name, key, base_url) = match provider {
            Provider::Anthropic => (
                "claude-sonnet-5-6",
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_BASE_URL",
            ),
            Provider::Openai => ("gpt-6.2-sol", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
            Provider::OpenaiChat => ("", "MODEL_API_KEY", "OPENAI_BASE_URL"),
        };
        Self {
            provider,
            name: name.into(),
            base_url: variables.get(base_url),
            key: Some(key),
            context_tokens: None,
        }
    }

    pub fn section(&self) -> String {
        let api = match self.provider {
            Provider::Anthropic => "anthropic",
            Provider::Openai => "openai",
            Provider::OpenaiChat => "openai-chat",
        };
        let mut section = format!(
            "\n[model]\n{}{}",
            entry("api", api),
            entry("name", &*self.name)
        );
        section.extend(self.key.map(|key| entry("api_key", format!("${{{key}}}"))));
        section.extend(self.base_url.as_deref().map(|url| entry("base_url", url)));
        section.extend(
            self.context_tokens
                .map(|tokens| entry("context_tokens", tokens)),
        );
        section
    }

    /// The first of Ollama's own models that calls tools.
    async fn ollama(variables: &Variables) -> Option<Self> {
        let origin = ollama_origin(
            variables
                .get("OLLAMA_HOST")
                .as_deref()
                .unwrap_or("127.0.0.1"),
        );
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(OLLAMA_PATIENCE)
            .build()
            .ok()?;
        let read = async |request: reqwest::RequestBuilder| {
            request.send().await.ok()?.json::<Value>().await.ok()
        };
        let installed = read(http.get(format!("{origin}/api/tags"))).await?;
        for name in installed["models"]
            .as_array()?
            .iter()
            .filter_map(|model| model["name"].as_str())
        {
            let shown = read(
                http.post(format!("{origin}/api/show"))
                    .json(&json!({"model": name})),
            )
            .await;
            if shown.is_some_and(|shown| {
                shown["capabilities"]
                    .as_array()
                    .is_some_and(|all| all.contains(&json!("tools")))
            }) {
                let context = variables
                    .get("OLLAMA_CONTEXT_LENGTH")
                    .and_then(|tokens| tokens.parse().ok());
                return Some(Self {
                    provider: Provider::OpenaiChat,
                    name: name.into(),
                    base_url: Some(format!("{origin}/v1")),
                    key: None,
                    context_tokens: context.or(Some(OLLAMA_CONTEXT)),
                });
            }
        }
        eprintln!("Ollama is running, but none of its models calls tools.");
        None
    }
}

impl std::fmt::Display for ModelChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = text::visible(&self.name);
        match self.key {
            Some(key) => write!(f, "{name}, with the key in {key}"),
            None => write!(f, "{name}, on your own server"),
        }
    }
}

/// `OLLAMA_HOST` may leave out the scheme and the port.
fn ollama_origin(host: &str) -> String {
    match host.trim_end_matches('/') {
        origin if origin.contains("://") => origin.into(),
        host if host
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok()) =>
        {
            format!("http://{host}")
        }
        host => format!("http://{host}:{OLLAMA_PORT}"),
    }
}
