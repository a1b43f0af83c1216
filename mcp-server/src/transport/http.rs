//! Streamable HTTP at `/mcp`, without sessions.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{
    Next, {self},
};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::server::DataServer;

const MAX_REQUEST_BYTES: usize = 1 << 20;

/// An address that is safe to listen on: loopback, or guarded by a token.
pub struct Listen {
    address: SocketAddr,
    token: Option<SecretString>,
}

impl Listen {
    pub fn new(address: SocketAddr, token: Option<SecretString>) -> Result<Self> {
        ensure!(
            token
                .iter()
                .all(|token| !token.expose_secret().trim().is_empty()),
            "`token` is empty"
        );
        ensure!(
            token.is_some() || address.ip().is_loopback(),
            "{address} can be reached from other machines, so the configuration must set `token`"
        );
        Ok(Self { address, token })
    }
}

pub async fn serve_http(server: DataServer, Listen { address, token }: Listen) -> Result<()> {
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
    let router = Router::new()
        .route_service("/mcp", mcp)
        .layer(middleware::from_fn_with_state(
            Arc::new(token),
            authenticate,
        ))
        .route("/healthz", get(async || "ok"));
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("listening on http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(
        listener.tap_io(|stream| drop(stream.set_nodelay(true))),
        router,
    )
    .await?)
}

async fn authenticate(
    State(token): State<Arc<Option<SecretString>>>,
    request: Request,
    next: Next,
) -> Response {
    if token
        .iter()
        .all(|token| presents(request.headers(), token.expose_secret()))
    {
        return next.run(request).await;
    }
    let hint = "send the token as `Authorization: Bearer` or `x-api-key`";
    (
        StatusCode::UNAUTHORIZED,
        [(WWW_AUTHENTICATE, "Bearer")],
        hint,
    )
        .into_response()
}

fn presents(headers: &HeaderMap, token: &str) -> bool {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let bearer = (header(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' ')))
        .and_then(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer").then_some(given));
    [bearer, header("x-api-key")]
        .into_iter()
        .flatten()
        .any(|given| given.as_bytes().ct_eq(token.as_bytes()).into())
}
