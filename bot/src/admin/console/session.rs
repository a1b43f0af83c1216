//! Signing in: by the admin token, or by a link that works once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::Form;
use axum::extract::{Query, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use secrecy::ExposeSecret;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Console, FormToken, PageResult, Viewer, pages};
use crate::sign_in::{self, Pass};

/// The name under which the holder of a link that this process printed is signed in.
pub const OPERATOR: &str = "operator";
const TOKEN_HOLDER: &str = "admin token";
const SESSION_LIFE: Duration = Duration::from_hours(8);
const COOKIE_NAME: &str = "onlooker_session";
/// Past this many wrong tokens in a minute, no token is looked at until the minute is over.
const GUESSES_PER_MINUTE: u32 = 100;

/// What a request to sign in carries: a link's key, or the admin token.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    key: String,
    token: String,
}

/// How many wrong tokens were tried in the current minute.
pub(super) struct WrongTokens {
    since: Instant,
    count: u32,
}

impl WrongTokens {
    pub(super) fn starting_now() -> Self {
        Self {
            since: Instant::now(),
            count: 0,
        }
    }
}

pub(super) async fn require(
    State(console): State<Arc<Console>>,
    mut request: Request,
    next: Next,
) -> PageResult {
    let Some(who) = console.identify(request.headers()).await? else {
        return console.refusal("");
    };
    // A browser sends its cookie by itself, and never a bearer token.
    let token = session_key(request.headers())
        .map(|key| hex::encode(Sha256::digest(format!("form {key}"))));
    request
        .extensions_mut()
        .insert(FormToken(token.unwrap_or_default()));
    request.extensions_mut().insert(Viewer(who));
    Ok(next.run(request).await)
}

pub(super) async fn by_link(
    State(console): State<Arc<Console>>,
    Query(given): Query<Credentials>,
) -> PageResult {
    match Pass::of_link(&given.key).spend(console.bot.store()).await? {
        Some(who) => console.begin_session(&who).await,
        None if given.key.is_empty() => console.refusal(""),
        None => console.refusal("That link has been used, or is too old."),
    }
}

pub(super) async fn by_token(
    State(console): State<Arc<Console>>,
    Form(given): Form<Credentials>,
) -> PageResult {
    if console.is_token(&given.token) {
        return console.begin_session(TOKEN_HOLDER).await;
    }
    console.refusal(
        "That is not the admin token, or too many wrong ones were tried in the last minute.",
    )
}

pub(super) async fn sign_out(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
) -> PageResult {
    let session = Pass::of_session(session_key(&headers).unwrap_or_default(), console.token());
    session.spend(console.bot.store()).await?;
    Ok(console.with_cookie("", Duration::ZERO))
}

impl Console {
    async fn identify(&self, headers: &HeaderMap) -> Result<Option<String>> {
        // The session comes first: a proxy in front may add a bearer token of its own.
        if let Some(who) = self.session_holder(headers).await? {
            return Ok(Some(who));
        }
        if let Some(token) = bearer_token(headers)
            && self.is_token(token)
        {
            return Ok(Some(TOKEN_HOLDER.into()));
        }
        Ok(None)
    }

    async fn session_holder(&self, headers: &HeaderMap) -> Result<Option<String>> {
        let Some(key) = session_key(headers) else {
            return Ok(None);
        };
        let who = Pass::of_session(key, self.token())
            .holder(self.bot.store())
            .await?;
        Ok(who.filter(|who| self.may_stay_signed_in(who)))
    }

    /// Someone who is taken off `[admin] users` is signed out.
    fn may_stay_signed_in(&self, who: &str) -> bool {
        let settings = self.bot.settings();
        who == TOKEN_HOLDER
            || who == OPERATOR
            || settings.admins.iter().any(|admin| admin.id == who)
    }

    fn is_token(&self, given: &str) -> bool {
        let mut wrong_tokens = self.wrong_tokens.lock();
        if wrong_tokens.since.elapsed() > Duration::from_mins(1) {
            *wrong_tokens = WrongTokens::starting_now();
        }
        let expected = Sha256::digest(self.token());
        let matches: bool = expected
            .as_slice()
            .ct_eq(&Sha256::digest(given.trim()))
            .into();
        let is_right =
            matches && !self.token().is_empty() && wrong_tokens.count < GUESSES_PER_MINUTE;
        if !is_right {
            if wrong_tokens.count < GUESSES_PER_MINUTE {
                tracing::warn!("a wrong admin token was tried");
            }
            wrong_tokens.count = wrong_tokens.count.saturating_add(1);
        }
        is_right
    }

    fn token(&self) -> &str {
        self.config
            .token
            .as_ref()
            .map_or("", |token| token.expose_secret().trim())
    }

    async fn begin_session(&self, who: &str) -> PageResult {
        let store = self.bot.store();
        let key = sign_in::new_key();
        let session = Pass::of_session(&key, self.token());
        tokio::try_join!(
            store.events().record("signed_in", who, ""),
            session.issue(store, who, SESSION_LIFE)
        )?;
        Ok(self.with_cookie(&key, SESSION_LIFE))
    }

    fn with_cookie(&self, key: &str, life: Duration) -> Response {
        let secure = if self.config.console_url().starts_with("https:") {
            "; Secure"
        } else {
            ""
        };
        let cookie = format!(
            "{COOKIE_NAME}={key}; Path=/; HttpOnly; SameSite=Lax; Max-Age={}{secure}",
            life.as_secs()
        );
        ([(SET_COOKIE, cookie)], Redirect::to("/")).into_response()
    }

    fn refusal(&self, problem: &str) -> PageResult {
        super::render(
            StatusCode::UNAUTHORIZED,
            &pages::SignInPage {
                problem,
                takes_token: !self.token().is_empty(),
            },
        )
    }
}

fn session_key(headers: &HeaderMap) -> Option<&str> {
    let cookies = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok());
    cookies
        .flat_map(|all| all.split(';'))
        .find_map(|cookie| cookie.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('='))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
