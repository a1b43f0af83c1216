//! Sends a request, reads its stream and tries again when that may help.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Response, redirect};
use secrecy::ExposeSecret;
use secrets::Masker;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_stream::StreamExt;
use url::{Host, Url};

use super::failure::AttemptFailure;
use super::tokens::OpenAttempt;
use super::{
    Api, Fault, Message, Model, ModelConfig, ModelError, Prefix, Reply, Tokens, WastedTokens,
    read_reply,
};

const RETRIES: usize = 3;
/// Jitter makes each pause up to twice as long.
const FIRST_BACKOFF: Duration = Duration::from_millis(300);
/// An asker is better served by a plain failure than by a longer wait.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A stream that says nothing for this long has stalled. It is within half of the default deadline.
const USUAL_SILENCE: Duration = Duration::from_secs(75);
const MAX_ERROR_BYTES: usize = 16 << 10;
const MAX_CAUSE_CHARS: usize = 500;
/// For an estimate, where a server reports no usage.
const BYTES_PER_TOKEN: i64 = 4;

/// Checks the configuration. Nothing is sent until the first question.
pub fn connect(config: &ModelConfig) -> anyhow::Result<Arc<dyn Model>> {
    Ok(Arc::new(ModelClient::new(config)?))
}

struct ModelClient {
    config: ModelConfig,
    url: Url,
    headers: HeaderMap,
    masker: Masker,
    /// Built on first use, since loading TLS roots would slow every command's start.
    http: OnceCell<reqwest::Client>,
}

#[async_trait]
impl Model for ModelClient {
    fn name(&self) -> &str {
        &self.config.name
    }

    fn context_tokens(&self) -> usize {
        self.config
            .context_limit()
            .saturating_sub(self.config.output_limit() as usize)
    }

    fn max_tools(&self) -> usize {
        self.config.tool_limit()
    }

    async fn complete(
        &self,
        prefix: &Prefix,
        transcript: &[Message],
        wasted: &WastedTokens,
    ) -> Result<Reply, ModelError> {
        let wire = self.config.api.wire();
        let body = Bytes::from(wire.request(&self.config, prefix, transcript));
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_BACKOFF)
            .with_max_times(RETRIES)
            .with_jitter();
        // A model that is only slow would stall every attempt, so each is given longer than the last.
        let mut patience = Duration::ZERO;
        let attempt = || {
            patience += self.config.silence.unwrap_or(USUAL_SILENCE);
            self.attempt(&body, patience, wasted)
        };
        attempt
            .retry(backoff)
            .when(|failure| failure.retry)
            .adjust(|failure, backoff| {
                // With no backoff left, the retries are used up.
                let backoff = backoff?;
                let wait = failure.wait.unwrap_or(backoff);
                (wait <= LONGEST_WAIT).then_some(wait)
            })
            .notify(|failure, wait| tracing::debug!(?wait, "{}", self.explain(failure)))
            .await
            .map_err(|failure| self.explain(&failure))
    }
}

impl ModelClient {
    fn new(config: &ModelConfig) -> anyhow::Result<Self> {
        ensure!(
            !config.name.trim().is_empty(),
            "`name` under [model] is empty"
        );
        ensure!(
            (config.output_limit() as usize) < config.context_limit(),
            "`max_tokens` under [model] leaves no room in `context_tokens` for a question"
        );

        Ok(Self {
            config: config.clone(),
            url: request_url(config)?,
            headers: headers(config)?,
            masker: Masker::new(&config.secrets())?,
            http: OnceCell::new(),
        })
    }

    /// `patience` is how long the server may be silent.
    async fn attempt(
        &self,
        body: &Bytes,
        patience: Duration,
        wasted: &WastedTokens,
    ) -> Result<Reply, AttemptFailure> {
        let unreachable = |error: reqwest::Error| {
            AttemptFailure::new(
                Fault::Unreachable,
                format!("{:#}", anyhow::Error::new(error.without_url())),
            )
        };
        let http = self
            .http
            .get_or_try_init(|| async { self.build() })
            .await
            .map_err(unreachable)?;
        let request = http.post(self.url.clone()).body(body.clone());
        let silent = |_| {
            AttemptFailure::new(
                Fault::Unreachable,
                format!("it said nothing for {patience:?}"),
            )
        };
        let response = timeout(patience, request.send())
            .await
            .map_err(silent)?
            .map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(timeout(patience, refusal(response)).await.map_err(silent)?);
        }
        let kind = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok())
            .unwrap_or("");
        if kind.starts_with("text/html") || kind.starts_with("application/json") {
            return Err(AttemptFailure::new(
                Fault::Rejected,
                format!("it sent {kind}, not an event stream"),
            ));
        }
        // Budgets must hold with a server that reports no usage, or has yet to.
        let estimate = Tokens {
            input: body.len() as i64 / BYTES_PER_TOKEN,
            ..Tokens::default()
        };
        let mut attempt = OpenAttempt {
            so_far: Tokens::default(),
            wasted,
        };
        let note_tokens = |told| {
            attempt.so_far = if told == Tokens::default() {
                estimate
            } else {
                told
            }
        };
        let pieces = response
            .bytes_stream()
            .timeout(patience)
            .map(|piece| piece?.map_err(std::io::Error::other));
        let mut reply = read_reply(self.config.api, pieces, patience, note_tokens).await?;
        attempt.so_far = Tokens::default();
        if reply.tokens == Tokens::default() {
            reply.tokens = Tokens {
                output: reply.echo.to_string().len() as i64 / BYTES_PER_TOKEN,
                ..estimate
            };
        }
        Ok(reply)
    }

    fn build(&self) -> reqwest::Result<reqwest::Client> {
        // A redirect would carry the key, and the team's data, to another address.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .default_headers(self.headers.clone())
            .connect_timeout(CONNECT_LIMIT);
        if self.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let is_local = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if is_local {
            builder = builder.no_proxy();
        }
        builder.build()
    }

    fn explain(&self, failure: &AttemptFailure) -> ModelError {
        let cause = self.masker.text(&failure.cause);
        let cause: String = cause
            .chars()
            .take(MAX_CAUSE_CHARS)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let origin = self.url.origin().ascii_serialization();
        ModelError {
            fault: failure.fault,
            detail: format!("the model at {origin}: {cause}; {}", failure.advice()),
        }
    }
}

fn request_url(config: &ModelConfig) -> anyhow::Result<Url> {
    let wire = config.api.wire();
    let base = config
        .base_url
        .as_deref()
        .unwrap_or(wire.default_base_url());
    let mut url = match Url::parse(base.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => bail!(
            "`base_url` under [model] must be an address that starts with https:// or http://"
        ),
    };
    let path = format!("{}/{}", url.path().trim_end_matches('/'), wire.path());
    url.set_path(&path);
    Ok(url)
}

async fn refusal(mut response: Response) -> AttemptFailure {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(piece)) = response.chunk().await
    {
        body.extend_from_slice(&piece);
    }
    AttemptFailure::from_response(
        response.status().as_u16(),
        response.headers(),
        &String::from_utf8_lossy(&body),
    )
}

fn headers(config: &ModelConfig) -> anyhow::Result<HeaderMap> {
    let key = config
        .api_key
        .as_ref()
        .map(|key| key.expose_secret().trim())
        .filter(|key| !key.is_empty());
    ensure!(
        key.is_some() || config.base_url.is_some(),
        "[model] needs an `api_key`, or the `base_url` of a server that takes none"
    );
    let mut pairs = vec![
        ("content-type", "application/json".to_owned()),
        (
            "user-agent",
            concat!("onlooker/", env!("CARGO_PKG_VERSION")).to_owned(),
        ),
    ];
    if config.api == Api::Anthropic {
        pairs.push(("anthropic-version", "2026-10-21".to_owned()));
        if let Some(key) = key {
            pairs.push(("x-api-key", key.to_owned()));
        }
    } else if let Some(key) = key {
        pairs.push(("authorization", format!("Bearer {key}")));
    }
    for (name, value) in &config.headers {
        pairs.push((name, value.expose_secret().trim().into()));
    }

    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let mut value = HeaderValue::try_from(value).with_context(|| {
            format!("the value for `{name}` under [model] has a character that HTTP forbids")
        })?;
        value.set_sensitive(true);
        let name = HeaderName::try_from(name)
            .with_context(|| format!("{name:?} under [model] is no header name"))?;
        headers.insert(name, value);
    }
    Ok(headers)
}
