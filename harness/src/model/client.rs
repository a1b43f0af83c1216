//! Sends a request, reads its stream and tries again when that may help.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Response, redirect};
use secrecy::ExposeSecret;
use sse_stream::SseByteStream;
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::anthropic::Anthropic;
use super::chat::Chat;
use super::failure::Failure;
use super::responses::Responses;
use super::wire::Wire;
use super::{Api, Fault, Message, Model, ModelConfig, ModelError, Prefix, Reply, ToolSpec};

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// An asker is better served by a plain failure than by a longer wait.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MAX_STREAM_BYTES: usize = 32 << 20;
const MAX_ERROR_BYTES: usize = 16 << 10;

/// Checks the configuration. Nothing is sent until the first question.
pub fn connect(config: &ModelConfig) -> anyhow::Result<Arc<dyn Model>> {
    Ok(match config.api {
        Api::Anthropic => Arc::new(Client::<Anthropic>::new(config)?),
        Api::Responses => Arc::new(Client::<Responses>::new(config)?),
        Api::Chat => Arc::new(Client::<Chat>::new(config)?),
    })
}

/// Reads a recorded stream as this API's client would. None if that would be a failure.
pub async fn replay(api: Api, packets: Vec<Bytes>) -> Option<Reply> {
    let packets = stream::iter(packets).map(Ok::<_, std::convert::Infallible>);
    match api {
        Api::Anthropic => read::<Anthropic, _>(packets).await.ok(),
        Api::Responses => read::<Responses, _>(packets).await.ok(),
        Api::Chat => read::<Chat, _>(packets).await.ok(),
    }
}

struct Client<W> {
    config: ModelConfig,
    url: Url,
    headers: HeaderMap,
    /// Built on first use, since loading TLS roots would slow every command's start.
    http: OnceCell<reqwest::Client>,
    wire: PhantomData<fn() -> W>,
}

#[async_trait]
impl<W: Wire> Model for Client<W> {
    fn name(&self) -> &str {
        &self.config.name
    }

    fn context_tokens(&self) -> usize {
        self.config
            .context_limit()
            .saturating_sub(self.config.output_limit() as usize)
    }

    fn max_tools(&self) -> usize {
        self.config.max_tools.map_or(
            if self.config.api == Api::Anthropic {
                512
            } else {
                128
            },
            usize::from,
        )
    }

    fn prefix(&self, system: &str, tools: &[ToolSpec]) -> Prefix {
        let mut json = W::request(&self.config, system, tools).to_string();
        json.truncate(json.len() - "]}".len());
        Prefix(json.into())
    }

    async fn complete(&self, prefix: &Prefix, transcript: &[Message]) -> Result<Reply, ModelError> {
        let body = [prefix.0.clone(), tail::<W>(prefix, transcript)];
        let mut attempt = 1;
        loop {
            let failure = match self.attempt(&body).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let backoff =
                (FIRST_BACKOFF * (1 << (attempt - 1))).mul_f64(rand::random_range(0.75..1.0));
            let wait = failure.wait.unwrap_or(backoff);
            let error = self.explain(&failure);
            if !failure.retry || attempt == ATTEMPTS || wait > LONGEST_WAIT {
                return Err(error);
            }
            tracing::debug!(attempt, ?wait, "{error}");
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }
}

impl<W: Wire> Client<W> {
    fn new(config: &ModelConfig) -> anyhow::Result<Self> {
        ensure!(
            !config.name.trim().is_empty(),
            "`name` under [model] is empty"
        );
        ensure!(
            (config.output_limit() as usize) < config.context_limit(),
            "`max_tokens` under [model] leaves no room in `context_tokens` for a question"
        );
        let mut url = Url::parse(config.base_url.as_deref().unwrap_or(W::DEFAULT_BASE).trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context(
                "`base_url` under [model] must be an address that starts with https:// or http://",
            )?;
        url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), W::PATH));
        Ok(Self {
            config: config.clone(),
            url,
            headers: headers(config)?,
            http: OnceCell::new(),
            wire: PhantomData,
        })
    }

    async fn attempt(&self, body: &[Bytes; 2]) -> Result<Reply, Failure> {
        let length = body[0].len() + body[1].len();
        let unreachable = |error: reqwest::Error| {
            Failure::new(
                Fault::Unreachable,
                format!("{:#}", anyhow::Error::new(error.without_url())),
            )
        };
        let http = self
            .http
            .get_or_try_init(|| async { self.build() })
            .await
            .map_err(unreachable)?;
        let pieces = stream::iter(body.clone().map(Ok::<_, std::convert::Infallible>));
        let request = http
            .post(self.url.clone())
            .header(CONTENT_LENGTH, length)
            .body(Body::wrap_stream(pieces));
        let response = request.send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let kind = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok())
            .unwrap_or("");
        if kind.starts_with("text/html") || kind.starts_with("application/json") {
            return Err(Failure::new(
                Fault::Rejected,
                format!("it sent {kind}, not an event stream"),
            ));
        }
        let mut reply = read::<W, _>(response.bytes_stream()).await?;
        if reply.tokens == Default::default() {
            // Budgets must hold with a server that reports no usage.
            reply.tokens.input = length as i64 / 4;
            reply.tokens.output = reply.echo.to_string().len() as i64 / 4;
        }
        Ok(reply)
    }

    fn build(&self) -> reqwest::Result<reqwest::Client> {
        // A redirect would carry the key, and the team's data, to another address.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .default_headers(self.headers.clone())
            .connect_timeout(Duration::from_secs(10));
        if self.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let is_local = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if is_local {
            builder.no_proxy()
        } else {
            builder
        }
        .build()
    }

    fn explain(&self, failure: &Failure) -> ModelError {
        let cause = self
            .config
            .secrets()
            .iter()
            .fold(failure.cause.clone(), |cause, key| {
                cause.replace(key, "***")
            });
        let cause: String = cause
            .chars()
            .take(500)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let origin = self.url.origin().ascii_serialization();
        ModelError {
            fault: failure.fault,
            detail: format!("the model at {origin}: {cause}; {}", failure.advice()),
        }
    }
}

/// What follows the prefix: the transcript, and the brackets that close the request.
fn tail<W: Wire>(prefix: &Prefix, transcript: &[Message]) -> Bytes {
    let mut json = Vec::with_capacity(1024);
    for item in transcript.iter().flat_map(W::items) {
        if !(json.is_empty() && prefix.0.ends_with(b"[")) {
            json.push(b',');
        }
        serde_json::to_writer(&mut json, &item).expect("a JSON value can be written to memory");
    }
    json.extend_from_slice(b"]}");
    json.into()
}

pub(super) async fn read<W: Wire, E: std::error::Error + Send + Sync + 'static>(
    bytes: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
) -> Result<Reply, Failure> {
    let mut total = 0;
    let capped = bytes.map(move |piece| {
        let piece = piece.map_err(|_| std::io::Error::other("the connection broke"))?;
        total += piece.len();
        if total > MAX_STREAM_BYTES {
            return Err(std::io::Error::other(format!(
                "it is over {} MiB",
                MAX_STREAM_BYTES >> 20
            )));
        }
        Ok(piece)
    });
    let mut events = Box::pin(SseByteStream::new(capped));
    let mut turn = W::default();
    while let Some(event) = events.next().await {
        let event =
            event.map_err(|error| Failure::broken(format!("the stream failed: {error}")))?;
        if let Some(data) = event.data.filter(|data| !data.trim().is_empty())
            && turn.feed(&data)?
        {
            // A connection is reused only once its response has been read to the end.
            tokio::spawn(tokio::time::timeout(Duration::from_secs(2), events.count()));
            break;
        }
    }
    turn.finish()
}

async fn refusal(mut response: Response) -> Failure {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(piece)) = response.chunk().await
    {
        body.extend_from_slice(&piece);
    }
    Failure::from_response(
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
        pairs.extend(key.map(|key| ("x-api-key", key.to_owned())));
    } else {
        pairs.extend(key.map(|key| ("authorization", format!("Bearer {key}"))));
    }
    pairs.extend(
        config
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.expose_secret().trim().into())),
    );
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
