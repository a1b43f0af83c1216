//! Signing in through a browser, with PKCE.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use axum::Router;
use axum::http::Uri;
use axum::routing::get;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore,
};
use text::visible;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::config::ServerConfig;
use crate::oauth::{Auth, SavedLogin};
use crate::server;

/// A registered client's redirect address is fixed in advance. A dynamic one can take any port.
const REGISTERED_PORT: u16 = 8479;
const ANY_PORT: u16 = 0;

/// A person's sign-in to one server, before it has begun.
pub struct Login {
    auth: Auth,
    config: ServerConfig,
    home: PathBuf,
}

/// A login that waits for a person to consent.
pub struct Consent {
    auth: Auth,
    session: AuthorizationSession,
    tokens: InMemoryCredentialStore,
    callbacks: mpsc::Receiver<Uri>,
    challenge: Option<String>,
    registered_secret: Option<String>,
}

impl Login {
    /// Fails unless the server is one that a person signs in to.
    pub fn new(name: &str, config: &ServerConfig, home: &Path) -> anyhow::Result<Self> {
        let (Some(url), Some(oauth)) = (config.endpoint()?, &config.oauth) else {
            bail!("[servers.{name}] does not use OAuth: give it a `url` and `oauth = {{}}`");
        };
        let auth = Auth::new(name, &url, oauth, home)?;
        ensure!(
            auth.client_credentials().is_none(),
            "[servers.{name}] signs in by itself, with client credentials; for a browser, set `login = true` in `oauth`"
        );
        Ok(Self {
            auth,
            config: config.clone(),
            home: home.into(),
        })
    }

    /// Finds the authorization server, registers if need be, and listens on loopback for the browser.
    pub async fn begin(self) -> anyhow::Result<Consent> {
        let Self { auth, config, home } = self;
        let oauth = &auth.config;
        let challenge = server::challenge(&auth.server, &config, &home).await?;
        let mut manager = auth.discover(challenge.as_deref()).await?;
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        let usual_port = if oauth.client_id.is_some() {
            REGISTERED_PORT
        } else {
            ANY_PORT
        };
        let (redirect, callbacks) = listen(oauth.port.unwrap_or(usual_port)).await?;
        let mut request = AuthorizationRequest::new(redirect).with_initial_scope_selection();
        request.scopes = scopes(&auth, &manager).await?;
        request.client_id.clone_from(&oauth.client_id);
        request.client_secret.clone_from(&oauth.client_secret);
        request
            .client_metadata_url
            .clone_from(&oauth.client_metadata_url);
        let mut registered_secret = None;
        if request.client_id.is_none() && request.client_metadata_url.is_none() {
            // rmcp could register the client, but would not give us its secret, which a later refresh needs.
            let scopes: Vec<&str> = request.scopes.iter().map(String::as_str).collect();
            let client = manager
                .register_client("Onlooker", &request.redirect_uri, &scopes)
                .await;
            let client = client
                .context("cannot register a client; register one yourself and set `client_id`")?;
            registered_secret.clone_from(&client.client_secret);
            request.client_id = Some(client.client_id);
            request.client_secret = client.client_secret;
        }
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, error)| error)?;
        Ok(Consent {
            auth,
            session,
            tokens,
            callbacks,
            challenge,
            registered_secret,
        })
    }
}

impl Consent {
    /// The address to open in a browser.
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Waits for the browser to come back, or for `pasted` to give the address that it was sent to.
    pub async fn finish(mut self, pasted: impl Future<Output = String>) -> anyhow::Result<()> {
        let address = tokio::select! {
            Some(path) = self.callbacks.recv() => format!("http://127.0.0.1{path}"),
            address = pasted => address,
        };
        let address =
            Url::parse(address.trim()).context("that is not the address from the browser")?;
        if let Some((_, error)) = address.query_pairs().find(|(key, _)| key == "error") {
            bail!("the sign-in was refused: {}", visible(&error));
        }
        self.session.handle_callback_url(address.as_str()).await?;
        let credentials = self
            .tokens
            .load()
            .await?
            .context("the server gave no token")?;
        let saved = SavedLogin {
            credentials,
            client_secret: self.registered_secret,
            challenge: self.challenge,
        };
        Ok(self.auth.store.write(&saved)?)
    }
}

/// The configured scopes, or else all that the server asks for, has granted, or has said that the login lacks.
async fn scopes(auth: &Auth, manager: &AuthorizationManager) -> anyhow::Result<Vec<String>> {
    if !auth.config.scopes.is_empty() {
        return Ok(auth.config.scopes.clone());
    }
    let mut scopes = auth.store.missing_scopes();
    scopes.extend(manager.select_initial_scopes(&[]).await);
    if let Some(saved) = auth.store.read()? {
        scopes.extend(saved.credentials.granted_scopes);
    }
    Ok(scopes.into_iter().collect())
}

/// The redirect address, and the requests that arrive at it. It closes when they are no longer awaited.
async fn listen(port: u16) -> anyhow::Result<(String, mpsc::Receiver<Uri>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener =
        listener.with_context(|| format!("cannot listen on port {port}; set `port` in `oauth`"))?;
    let redirect = format!("http://{}/callback", listener.local_addr()?);
    let (sender, callbacks) = mpsc::channel(1);
    let awaited = sender.clone();
    let callback = move |path: Uri| async move {
        let _ = sender.try_send(path);
        "You can close this page and go back to the terminal."
    };
    let serve = axum::serve(listener, Router::new().route("/callback", get(callback)));
    tokio::spawn(
        serve
            .with_graceful_shutdown(async move { awaited.closed().await })
            .into_future(),
    );
    Ok((redirect, callbacks))
}
