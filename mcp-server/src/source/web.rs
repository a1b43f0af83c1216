//! GET requests that stay where the configuration pointed them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::unreachable::Unreachable;

const MAX_REDIRECTS: usize = 5;
const CONNECT_TIME: Duration = Duration::from_secs(5);
const REQUEST_TIME: Duration = Duration::from_secs(120);

pub(crate) fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// A client that sends `headers`. It follows a redirect only if `may_follow`, which is given the URL first
/// asked for and the next one, says so.
pub(crate) fn client(
    headers: &BTreeMap<String, SecretString>,
    may_follow: impl Fn(&Url, &Url) -> bool + Send + Sync + 'static,
) -> Result<Client> {
    let mut sent = HeaderMap::new();
    for (name, value) in headers {
        let context = || format!("the header `{name}`");
        let mut value = HeaderValue::from_str(value.expose_secret()).with_context(context)?;
        value.set_sensitive(true);
        sent.insert(HeaderName::try_from(name).with_context(context)?, value);
    }
    let redirects = Policy::custom(move |attempt| match attempt.previous() {
        [first, rest @ ..] if rest.len() < MAX_REDIRECTS && may_follow(first, attempt.url()) => {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    let client = Client::builder()
        .user_agent("onlooker")
        .default_headers(sent)
        .redirect(redirects)
        .connect_timeout(CONNECT_TIME)
        .timeout(REQUEST_TIME)
        .build()?;
    Ok(client)
}

pub(crate) async fn get(client: &Client, url: Url) -> Result<Response> {
    Ok(client.get(url).send().await.map_err(unreachable)?)
}

/// The body of a successful response.
pub(crate) async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>> {
    let status = response.status();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Err(Unreachable(format!("the server answered {status}")).into());
    }
    ensure!(
        !status.is_redirection(),
        "the server answered {status}, which leads away from the configured URL"
    );
    ensure!(status.is_success(), "the server answered {status}");
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        ensure!(
            body.len() + chunk.len() <= max_bytes,
            "it is over {} MiB",
            max_bytes >> 20
        );
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The URL is left out, since it holds arguments and perhaps a key.
fn unreachable(error: reqwest::Error) -> Unreachable {
    Unreachable(format!("{:#}", anyhow::Error::from(error.without_url())))
}
