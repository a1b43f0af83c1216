//! The HTTP requests under rmcp's streamable transport: credentials, redirects, one retry and byte caps.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use url::Url;

use super::bypass::Bypass;
use super::relist::RelistSignal;
use super::{MAX_BACKOFF, body};
use crate::config::ServerConfig;
use crate::failure::Failure;
use crate::oauth::Auth;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(300);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const EVENT_STREAM: &str = "text/event-stream";

/// Loading the system's certificates is slow, so it is done once, and only for a server that needs them.
static SECURE: LazyLock<Result<Client, Failure>> = LazyLock::new(|| Ok(client().build()?));
static PLAIN: LazyLock<Result<Client, Failure>> =
    LazyLock::new(|| Ok(client().tls_certs_only([]).build()?));

type Headers = HashMap<HeaderName, HeaderValue>;
type TransportResult<T> = Result<T, StreamableHttpError<Failure>>;

/// An HTTP server's address and credentials.
pub struct Endpoint {
    url: Url,
    headers: Headers,
    auth: Option<Arc<Auth>>,
}

/// Makes the HTTP requests of one session, for rmcp's transport.
#[derive(Clone)]
pub(super) struct HttpRequester {
    endpoint: Arc<Endpoint>,
    relist: Arc<RelistSignal>,
    bypass: Bypass,
}

impl Endpoint {
    pub fn new(name: &str, url: Url, config: &ServerConfig, home: &Path) -> anyhow::Result<Self> {
        let auth = config
            .oauth
            .as_ref()
            .map(|oauth| Auth::new(name, &url, oauth, home))
            .transpose()?;
        Ok(Self {
            url,
            headers: config.header_map()?,
            auth: auth.map(Arc::new),
        })
    }

    pub(super) fn transport(
        self: &Arc<Self>,
        relist: &Arc<RelistSignal>,
        bypass: &Bypass,
    ) -> StreamableHttpClientTransport<HttpRequester> {
        let mut backoff = ExponentialBackoff::default();
        backoff.max_delay = Some(MAX_BACKOFF);
        // rmcp is given neither the address nor the headers, so it cannot log them.
        let mut config = StreamableHttpClientTransportConfig::default();
        config.retry_config = Arc::new(backoff);
        // The server's slots cap the calls, and a listing must not queue behind them.
        config.max_concurrent_requests = usize::MAX;
        // rmcp would replay the call on a new session before the pins were compared.
        config.reinit_on_expired_session = false;
        let requester = HttpRequester {
            endpoint: self.clone(),
            relist: relist.clone(),
            bypass: bypass.clone(),
        };
        StreamableHttpClientTransport::with_client(requester, config)
    }

    fn request(
        &self,
        method: Method,
        session: Option<&str>,
        headers: &Headers,
    ) -> Result<RequestBuilder, Failure> {
        let client = if self.url.scheme() == "https" {
            &*SECURE
        } else {
            &*PLAIN
        };
        let mut request = client
            .as_ref()
            .map_err(Failure::clone)?
            .request(method, self.url.clone());
        for (name, value) in self.headers.iter().chain(headers) {
            request = request.header(name, value);
        }
        if let Some(session) = session {
            request = request.header("mcp-session-id", session);
        }
        Ok(request.header(ACCEPT, "application/json, text/event-stream"))
    }

    /// Sends a request, and once more with a new token if the server no longer takes the old one.
    async fn send(
        &self,
        request: impl Fn() -> Result<RequestBuilder, Failure>,
    ) -> Result<Response, Failure> {
        let Some(auth) = &self.auth else {
            return send_with_retry(request).await;
        };
        let token = auth.token(None).await?;
        let response = send_with_retry(|| Ok(request()?.bearer_auth(&token))).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let token = auth.token(Some(token)).await?;
        send_with_retry(|| Ok(request()?.bearer_auth(&token))).await
    }

    fn refusal(&self, response: &Response) -> Failure {
        let challenge = header(response, WWW_AUTHENTICATE.as_str()).map(str::to_owned);
        let failure = Failure::Credentials {
            status: response.status(),
            challenge,
        };
        match &self.auth {
            Some(auth) => auth.refused(failure),
            None => failure,
        }
    }

    async fn post(
        &self,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: &Headers,
        bypass: &Bypass,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let response = self
            .send(|| Ok(self.request(Method::POST, session, headers)?.json(message)))
            .await?;
        let status = response.status();
        match status.as_u16() {
            401 | 403 => return Err(self.refusal(&response)),
            404 if session.is_some() => return Err(Failure::SessionLost),
            _ if status.is_redirection() => return Err(Failure::Redirect),
            _ => {}
        }
        let ClientJsonRpcMessage::Request(request) = message else {
            return if status.is_success() {
                Ok(StreamableHttpPostResponse::Accepted)
            } else {
                Err(Failure::Status(status))
            };
        };
        if !status.is_success() {
            return match body::message(response, false, bypass).await {
                Ok(ServerJsonRpcMessage::Error(mut error)) => {
                    error.id = Some(request.id.clone());
                    let message = ServerJsonRpcMessage::Error(error);
                    Ok(StreamableHttpPostResponse::Json(message, None))
                }
                _ if status == StatusCode::BAD_REQUEST && session.is_some() => {
                    Err(Failure::SessionLost)
                }
                _ => Err(Failure::Status(status)),
            };
        }
        let responds_on_session_stream = status == StatusCode::ACCEPTED && session.is_some();
        let session = header(&response, "mcp-session-id").map(str::to_owned);
        if responds_on_session_stream {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if is_event_stream(&response) {
            let events = body::events(response, Some(request.id.clone()), bypass.clone());
            return Ok(StreamableHttpPostResponse::Sse(events, session));
        }
        let is_call = matches!(request.request, ClientRequest::CallToolRequest(_));
        let message = body::message(response, is_call, bypass).await?;
        Ok(StreamableHttpPostResponse::Json(message, session))
    }
}

impl StreamableHttpClient for HttpRequester {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> TransportResult<StreamableHttpPostResponse> {
        let posted = self
            .endpoint
            .post(&message, session.as_deref(), &headers, &self.bypass)
            .await;
        posted.map_err(StreamableHttpError::Client)
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> TransportResult<()> {
        // This is only a courtesy, since the server expires the session anyway.
        let delete = self.endpoint.send(|| {
            self.endpoint
                .request(Method::DELETE, Some(&session), &headers)
        });
        let _ = tokio::time::timeout(RETRY_PAUSE, delete).await;
        Ok(())
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        mut headers: Headers,
    ) -> TransportResult<body::EventStream> {
        if let Some(id) = last_event
            && let Ok(id) = HeaderValue::try_from(id)
        {
            headers.insert(HeaderName::from_static("last-event-id"), id);
        }
        let get = || {
            self.endpoint
                .request(Method::GET, session.as_deref(), &headers)
        };
        let failure = match self.endpoint.send(get).await {
            Ok(response) if response.status().is_success() && is_event_stream(&response) => {
                // A stream that breaks is the first sign that the server has gone.
                let relist = self.relist.clone();
                let events = body::events(response, None, self.bypass.clone());
                return Ok(events.inspect_err(move |_| relist.suggest()).boxed());
            }
            Ok(response) if response.status().is_server_error() => {
                StreamableHttpError::Client(Failure::Status(response.status()))
            }
            Ok(response) if response.status() == StatusCode::NOT_FOUND => {
                StreamableHttpError::SessionExpired
            }
            // Serverless hosts answer 403 or 400 where the protocol asks for 405.
            Ok(_) => return Err(StreamableHttpError::ServerDoesNotSupportSse),
            Err(failure) => StreamableHttpError::Client(failure),
        };
        self.relist.suggest();
        Err(failure)
    }
}

/// Sends a request, and once more if the server is busy or waking up.
async fn send_with_retry(
    request: impl Fn() -> Result<RequestBuilder, Failure>,
) -> Result<Response, Failure> {
    let response = request()?.send().await?;
    let Some(pause) = retry_pause(&response) else {
        return Ok(response);
    };
    tokio::time::sleep(pause).await;
    Ok(request()?.send().await?)
}

fn client() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("onlooker/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_LIMIT)
        .redirect(Policy::custom(|attempt| {
            if may_follow(&attempt) {
                attempt.follow()
            } else {
                attempt.stop()
            }
        }))
}

/// A redirect is followed only within the origin, since the credentials go along. It must also be of a kind
/// that keeps the body.
fn may_follow(attempt: &Attempt) -> bool {
    matches!(attempt.status().as_u16(), 307 | 308)
        && attempt.previous().len() <= MAX_REDIRECTS
        && attempt
            .previous()
            .first()
            .is_some_and(|first| first.origin() == attempt.url().origin())
}

fn retry_pause(response: &Response) -> Option<Duration> {
    let asked = header(response, RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok());
    let pause = asked.map_or(RETRY_PAUSE, Duration::from_secs);
    let is_busy = matches!(response.status().as_u16(), 429 | 502..=504);
    (is_busy && pause <= MAX_RETRY_PAUSE).then_some(pause)
}

fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str())
        .is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
