//! Streamable HTTP at `/mcp`, without sessions.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::server::DataServer;

const MAX_REQUEST_BYTES: usize = 1 << 20;
const MAX_CLIENTS: usize = 512;

/// An address that is safe to listen on: loopback, or guarded by a token.
pub struct Listen {
    address: SocketAddr,
    token: Option<SecretString>,
}

impl Listen {
    pub fn new(address: SocketAddr, token: Option<SecretString>) -> Result<Self> {
        if let Some(token) = &token {
            ensure!(!token.expose_secret().trim().is_empty(), "`token` is empty");
        }
        ensure!(
            token.is_some() || address.ip().is_loopback(),
            "{address} can be reached from other machines, so the configuration must set `token`"
        );
        Ok(Self { address, token })
    }
}

/// Serves until the task is dropped.
pub async fn serve_http(server: DataServer, listen: Listen) -> Result<()> {
    let Listen { address, token } = listen;
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        .enforce_origin_validation();
    // Without a token, the Host header is all that keeps out a web page whose name resolves to loopback.
    let config = match token {
        Some(_) => config.disable_allowed_hosts(),
        None => config.with_allowed_hosts(["localhost".to_owned(), address.ip().to_string()]),
    };
    let mcp = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let authentication = middleware::from_fn_with_state(Arc::new(token), authenticate);
    // A layer covers only the routes above it, so `/healthz` needs no token.
    let router = Router::new()
        .route_service("/mcp", mcp)
        .layer(authentication)
        .route("/healthz", get(async || "ok"));
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("listening on http://{}/mcp", listener.local_addr()?);
    port::serve(listener, router, MAX_CLIENTS, CancellationToken::new()).await;
    Ok(())
}

async fn authenticate(
    State(token): State<Arc<Option<SecretString>>>,
    request: Request,
    next: Next,
) -> Response {
    if let Some(token) = &*token
        && !presents_token(request.headers(), token.expose_secret())
    {
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        let hint = "send the token as `Authorization: Bearer` or `x-api-key`";
        return (StatusCode::UNAUTHORIZED, challenge, hint).into_response();
    }
    next.run(request).await
}

fn presents_token(headers: &HeaderMap, token: &str) -> bool {
    let is_token = |given: &str| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
    let api_key = headers.get("x-api-key").and_then(|key| key.to_str().ok());
    bearer_token(headers).is_some_and(is_token) || api_key.is_some_and(is_token)
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
