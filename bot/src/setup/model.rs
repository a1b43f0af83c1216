//! Finds a model that can be used, and writes its `[model]` section.

use std::time::Duration;

use serde_json::{Value, json};

use super::entry;
use crate::config::file::Variables;

const OLLAMA_PORT: u16 = 11434;
const OLLAMA_TIMEOUT: Duration = Duration::from_secs(3);
/// Ollama's default, past which it cuts prompts silently.
const OLLAMA_CONTEXT: i64 = 4096;

/// Which API a model is reached by.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Provider {
    Anthropic,
    Openai,
    /// Any server that speaks Chat Completions
    OpenaiChat,
}

/// A model, with what its `[model]` section needs.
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
        for provider in [Provider::Anthropic, Provider::Openai] {
            let choice = Self::of(provider, variables);
            if choice.key.is_some_and(|key| variables.get(key).is_some()) {
                return Some(choice);
            }
        }
        Self::ollama(variables).await
    }

    /// The provider's usual model, at the address that its own SDK would use.
    pub fn of(provider: Provider, variables: &Variables) -> Self {
        let name = match provider {
            Provider::Anthropic => "claude-sonnet-5-6",
            Provider::Openai => "gpt-6.2-sol",
            Provider::OpenaiChat => "",
        };
        let key = match provider {
            Provider::Anthropic => "ANTHROPIC_API_KEY",
            Provider::Openai => "OPENAI_API_KEY",
            Provider::OpenaiChat => "MODEL_API_KEY",
        };
        let url_variable = match provider {
            Provider::Anthropic => "ANTHROPIC_BASE_URL",
            Provider::Openai | Provider::OpenaiChat => "OPENAI_BASE_URL",
        };
        Self {
            provider,
            name: name.into(),
            base_url: variables.get(url_variable),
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
        if let Some(key) = self.key {
            section += &entry("api_key", format!("${{{key}}}"));
        }
        if let Some(url) = &self.base_url {
            section += &entry("base_url", url.as_str());
        }
        if let Some(tokens) = self.context_tokens {
            section += &entry("context_tokens", tokens);
        }
        section
    }

    /// The first of Ollama's own models that calls tools.
    async fn ollama(variables: &Variables) -> Option<Self> {
        let host = variables.get("OLLAMA_HOST");
        let origin = ollama_origin(host.as_deref().unwrap_or("127.0.0.1"));
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(OLLAMA_TIMEOUT)
            .build()
            .ok()?;
        let installed = fetch_json(http.get(format!("{origin}/api/tags"))).await?;
        for model in installed["models"].as_array()? {
            if let Some(name) = model["name"].as_str()
                && calls_tools(&http, &origin, name).await
            {
                let context = variables
                    .get("OLLAMA_CONTEXT_LENGTH")
                    .and_then(|tokens| tokens.parse().ok());
                return Some(Self {
                    provider: Provider::OpenaiChat,
                    name: name.into(),
                    base_url: Some(format!("{origin}/v1")),
                    key: None,
                    context_tokens: Some(context.unwrap_or(OLLAMA_CONTEXT)),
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
    let host = host.trim_end_matches('/');
    if host.contains("://") {
        return host.into();
    }
    let has_port = host
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if has_port {
        format!("http://{host}")
    } else {
        format!("http://{host}:{OLLAMA_PORT}")
    }
}

/// Whether Ollama says that this model can call tools.
async fn calls_tools(http: &reqwest::Client, origin: &str, model: &str) -> bool {
    let request = http
        .post(format!("{origin}/api/show"))
        .json(&json!({"model": model}));
    let details = fetch_json(request).await.unwrap_or_default();
    details["capabilities"]
        .as_array()
        .is_some_and(|capabilities| capabilities.contains(&json!("tools")))
}

async fn fetch_json(request: reqwest::RequestBuilder) -> Option<Value> {
    request.send().await.ok()?.json().await.ok()
}
