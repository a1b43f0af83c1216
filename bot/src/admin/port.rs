//! The admin port. Health and metrics are open; everything else is the console's.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use harness::Event;
use tokio::net::TcpListener;
use tokio::sync::broadcast::Receiver;
use tokio_util::sync::CancellationToken;

use super::console::{self, session};
use super::metrics::{self, Metrics};
use crate::chat::adapter::Adapter;
use crate::config::AdminConfig;
use crate::sign_in;
use crate::state::BotState;

const STORE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_CLIENTS: usize = 64;

/// The listener for health checks, metrics and the console.
pub struct AdminPort {
    pub address: SocketAddr,
    url: String,
    listener: TcpListener,
    health: Arc<Health>,
    console: Router,
    events: Receiver<Event>,
}

struct Health {
    bot: Arc<BotState>,
    adapters: Vec<Arc<dyn Adapter>>,
    draining: CancellationToken,
    metrics: Metrics,
}

impl AdminPort {
    pub async fn open(
        config: &AdminConfig,
        bot: Arc<BotState>,
        adapters: Vec<Arc<dyn Adapter>>,
        draining: CancellationToken,
    ) -> Result<Self> {
        let listener = TcpListener::bind(config.listen).await;
        let listener = listener.with_context(|| {
            format!(
                "cannot listen on {}; set another `listen` under [admin]",
                config.listen
            )
        })?;
        let address = listener.local_addr()?;
        // The configured port may be 0, so the console's address comes from the one that was bound.
        let bound = AdminConfig {
            listen: address,
            ..config.clone()
        };
        Ok(Self {
            address,
            url: bound.console_url(),
            listener,
            console: console::routes(config, bot.clone()),
            events: bot.harness().events(),
            health: Arc::new(Health {
                bot,
                adapters,
                draining,
                metrics: Metrics::default(),
            }),
        })
    }

    /// A link that signs in once, for whoever runs this process.
    pub async fn sign_in_link(&self) -> Result<String> {
        sign_in::link(self.health.bot.store(), &self.url, session::OPERATOR).await
    }

    pub async fn serve(self) -> Result<()> {
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(measurements))
            .with_state(self.health.clone())
            .merge(self.console);
        tokio::select! {
            () = port::serve(self.listener, routes, MAX_CLIENTS, CancellationToken::new()) => Ok(()),
            () = self.health.metrics.follow(self.events) => Ok(()),
        }
    }
}

/// A server that is down leaves the bot ready: it can still say so to those who ask.
async fn readiness(State(health): State<Arc<Health>>) -> (StatusCode, String) {
    let mut faults = String::new();
    for adapter in &health.adapters {
        if !adapter.is_ready() {
            faults += &format!("{} is not connected\n", adapter.platform());
        }
    }
    if health.draining.is_cancelled() {
        faults.push_str("shutting down\n");
    }
    let probe = tokio::time::timeout(STORE_TIMEOUT, health.bot.store().check_writable()).await;
    if !matches!(probe, Ok(Ok(()))) {
        faults.push_str("the audit database cannot be written\n");
    }
    if faults.is_empty() {
        (StatusCode::OK, "ready\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, faults)
    }
}

async fn measurements(State(health): State<Arc<Health>>) -> Response {
    match health.metrics.encode(&health.bot, &health.adapters) {
        Ok(text) => ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
