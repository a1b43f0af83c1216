//! Signed HTTP requests from Slack: events, commands and button presses, all at one path.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use slack_morphism::signature_verifier::SlackEventSignatureVerifier as Verifier;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Slack;

const MAX_CLIENTS: usize = 256;

impl Slack {
    pub(super) async fn serve_http(
        self: &Arc<Self>,
        secret: &SecretString,
        listen: SocketAddr,
        stop: &CancellationToken,
    ) -> Result<()> {
        let slack = self.clone();
        let verifier = Arc::new(Verifier::new(&secret.expose_secret().trim().into()));
        let handle = async move |headers: HeaderMap, body: String| {
            slack.on_request(&verifier, &headers, &body).await
        };
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen for Slack on {listen}"))?;
        self.connections.store(1, Ordering::Relaxed);
        let router = Router::new().route("/slack/events", post(handle));
        port::serve(listener, router, MAX_CLIENTS, stop.clone()).await;
        Ok(())
    }

    async fn on_request(
        self: &Arc<Self>,
        verifier: &Verifier,
        headers: &HeaderMap,
        body: &str,
    ) -> Result<String, StatusCode> {
        let header = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let signature = header(Verifier::SLACK_SIGNED_HASH_HEADER);
        verifier
            .verify(signature, body, header(Verifier::SLACK_SIGNED_TIMESTAMP))
            .map_err(|_| StatusCode::UNAUTHORIZED)?;
        let payload = payload(body).map_err(|_| StatusCode::BAD_REQUEST)?;
        if payload["type"] == "url_verification" {
            return Ok(payload["challenge"].as_str().unwrap_or_default().to_owned());
        }
        // A signature is good for five minutes, so a request can be replayed. The store drops a
        // repeated event, and anything else is dropped here.
        let is_new =
            payload["type"] == "event_callback" || self.driver.is_first_time(signature.to_owned());
        if is_new && !self.receive(payload).await {
            // Slack then sends an event again.
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        Ok(String::new())
    }
}

/// Events are JSON, commands are forms, and presses are JSON in a form.
fn payload(body: &str) -> serde_json::Result<Value> {
    if body.trim_start().starts_with('{') {
        return serde_json::from_str(body);
    }
    let form: Value = url::form_urlencoded::parse(body.as_bytes()).collect();
    match form["payload"].as_str() {
        Some(json) => serde_json::from_str(json),
        None => Ok(form),
    }
}
