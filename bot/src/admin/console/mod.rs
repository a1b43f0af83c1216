//! The console: pages rendered on the server, with no script and nothing to fetch.

mod knowledge;
mod overview;
mod pages;
pub mod session;

use std::sync::{Arc, LazyLock};

use askama::Template;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use crate::config::AdminConfig;
use crate::render::inert;
use crate::state::BotState;

const STYLE: &str = include_str!("../../../templates/console.css");
const SHORTEST_GOOD_TOKEN: usize = 16;
/// A note in any script fits, once it is encoded for a form.
const MAX_BODY_BYTES: usize = 32 << 10;

/// Allows the one style sheet, by its digest, and nothing else.
static CONTENT_SECURITY_POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
});

struct Console {
    bot: Arc<BotState>,
    config: AdminConfig,
    wrong_tokens: Mutex<session::WrongTokens>,
}

/// Who is signed in.
#[derive(Clone)]
struct Viewer(String);

/// What each form that changes something must send back. Only this session's pages hold it, so no other site can post one.
#[derive(Clone)]
struct FormToken(String);

type PageResult = Result<Response, PageError>;

/// A failure that is logged, and shown only as a plain 500.
struct PageError(anyhow::Error);

pub fn routes(config: &AdminConfig, bot: Arc<BotState>) -> Router {
    if let Some(token) = &config.token
        && token.expose_secret().len() < SHORTEST_GOOD_TOKEN
    {
        tracing::warn!(
            "the [admin] token is short enough to guess; make one with `openssl rand -hex 24`"
        );
    }
    let console = Arc::new(Console {
        bot,
        config: config.clone(),
        wrong_tokens: Mutex::new(session::WrongTokens::starting_now()),
    });
    Router::new()
        .route("/", get(overview::page))
        .route("/exchanges", get(pages::exchanges))
        .route("/exchanges/{id}", get(pages::exchange))
        .route("/export/{format}", get(pages::export))
        .route("/servers", get(pages::servers))
        .route("/knowledge", get(knowledge::page).post(knowledge::decide))
        .route("/sign-out", post(session::sign_out))
        .fallback(|| async { pages::missing() })
        .layer(from_fn_with_state(console.clone(), session::require))
        // A link checker's HEAD must not spend the link.
        .route(
            "/sign-in",
            get(session::by_link).head(()).post(session::by_token),
        )
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response(add_security_headers))
        .with_state(console)
}

impl Console {
    /// Reads what a page shows, and fails unless the viewing is recorded too.
    async fn record_view<T>(
        &self,
        Viewer(who): &Viewer,
        what: &str,
        read: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let events = self.bot.store().events();
        let ((), shown) = tokio::try_join!(events.record("viewed", who, what), read)?;
        Ok(shown)
    }
}

fn render(status: StatusCode, page: &impl Template) -> PageResult {
    Ok((status, Html(inert(&page.render()?).into_owned())).into_response())
}

async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_SECURITY_POLICY.as_str()),
        ("cache-control", "no-store"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

impl<E: Into<anyhow::Error>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        tracing::error!("the console failed: {:#}", self.0);
        (
            StatusCode::INTERNAL_SERVER_ERROR,
            "This page could not be shown. The bot's log says why.\n",
        )
            .into_response()
    }
}
