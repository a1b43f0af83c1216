//! OAuth through rmcp: client credentials, or the login that an admin stored with `onlooker login`.

mod store;

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, ClientCredentialsConfig, JwtSigningAlgorithm,
    OAuthClientConfig, WWWAuthenticateParams,
};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use url::Url;

use self::store::LoginFile;
pub use self::store::SavedLogin;
use crate::config::{Algorithm, OAuthConfig};
use crate::failure::Failure;

/// Gets and renews the access tokens for one server.
pub struct Auth {
    pub server: String,
    url: Url,
    pub config: OAuthConfig,
    pub store: LoginFile,
    cached: Arc<Mutex<Option<CachedManager>>>,
}

/// rmcp's token manager, kept so that discovery is done only once.
struct CachedManager {
    /// The client of the login that it was made for. It is empty for client credentials.
    client_id: String,
    manager: AuthorizationManager,
}

impl Auth {
    pub fn new(server: &str, url: &Url, config: &OAuthConfig, home: &Path) -> anyhow::Result<Self> {
        let has_secret = config.client_secret.is_some();
        let has_key = config.private_key.is_some();
        ensure!(
            !(has_secret && has_key),
            "`oauth` takes `client_secret` or `private_key`, not both"
        );
        ensure!(
            config.client_id.is_some() || !(has_secret || has_key),
            "`oauth` needs the `client_id` too"
        );
        ensure!(
            !(config.login && has_key),
            "`login` does not work with `private_key`"
        );
        let store = LoginFile::new(home, server, url);
        Ok(Self {
            server: server.into(),
            url: url.clone(),
            config: config.clone(),
            store,
            cached: Arc::default(),
        })
    }

    /// A current access token. If the server has `rejected` that one, a new one is fetched.
    pub async fn token(self: &Arc<Self>, rejected: Option<String>) -> Result<String, Failure> {
        let auth = self.clone();
        let mut cached = self.cached.clone().lock_owned().await;
        // This runs on a thread of its own, since rmcp's exchange is not `Send`. A refresh must also outlive a
        // caller that gives up, or a rotated refresh token would be lost.
        let fetch = tokio::task::spawn_blocking(move || {
            let token = Handle::current().block_on(auth.fetch_token(&mut cached, rejected));
            if token.is_err() {
                *cached = None;
            }
            token.map_err(|error| auth.explain(error))
        });
        fetch.await.unwrap_or(Err(Failure::Closed))
    }

    /// Why the server refused even a fresh token. Scopes that the token lacks are asked for at the next login.
    pub fn refused(&self, failure: Failure) -> Failure {
        let Failure::Credentials { status, challenge } = &failure else {
            return failure;
        };
        // With client credentials, no person can put it right by signing in.
        if self.client_credentials().is_some() {
            return failure;
        }
        let challenge =
            WWWAuthenticateParams::parse(challenge.as_deref().unwrap_or_default(), &self.url);
        if challenge.is_insufficient_scope()
            && let Some(scopes) = &challenge.scope
        {
            self.store.note_missing_scopes(scopes);
        } else if *status != 401 {
            return failure;
        }
        self.explain(AuthError::AuthorizationRequired)
    }

    async fn fetch_token(
        &self,
        cached: &mut Option<CachedManager>,
        rejected: Option<String>,
    ) -> Result<String, AuthError> {
        match self.client_credentials() {
            Some(credentials) => self.client_token(cached, &credentials, rejected).await,
            None => self.login_token(cached, rejected).await,
        }
    }

    async fn client_token(
        &self,
        cached: &mut Option<CachedManager>,
        credentials: &ClientCredentialsConfig,
        rejected: Option<String>,
    ) -> Result<String, AuthError> {
        if let Some(known) = cached
            && let Ok(token) = known.manager.get_access_token().await
            && Some(&token) != rejected.as_ref()
        {
            return Ok(token);
        }
        let CachedManager { manager, .. } = match cached {
            Some(known) => known,
            None => cached.insert(CachedManager {
                client_id: String::new(),
                manager: self.discover(None).await?,
            }),
        };
        manager.validate_client_credentials_metadata(credentials)?;
        manager.configure_client_credentials(credentials)?;
        manager.exchange_client_credentials(credentials).await?;
        manager.get_access_token().await
    }

    async fn login_token(
        &self,
        cached: &mut Option<CachedManager>,
        rejected: Option<String>,
    ) -> Result<String, AuthError> {
        // Read each time, since `onlooker login` may have run in another process.
        let saved = self.store.read()?.ok_or(AuthError::AuthorizationRequired)?;
        let CachedManager { manager, .. } = match cached {
            Some(known) if known.client_id == saved.credentials.client_id => known,
            _ => cached.insert(CachedManager {
                client_id: saved.credentials.client_id.clone(),
                manager: self.resume(saved).await?,
            }),
        };
        let token = manager.get_access_token().await?;
        if Some(&token) != rejected.as_ref() {
            return Ok(token);
        }
        manager.refresh_token().await?;
        manager.get_access_token().await
    }

    /// rmcp's `initialize_from_store` would delete the login if discovery went wrong just once.
    async fn resume(&self, saved: SavedLogin) -> Result<AuthorizationManager, AuthError> {
        let mut manager = self.discover(saved.challenge.as_deref()).await?;
        manager.set_credential_store(self.store.clone());
        let mut client = OAuthClientConfig::new(saved.credentials.client_id, self.url.as_str());
        client.client_secret = saved.client_secret.or(self.config.client_secret.clone());
        manager.configure_client(client)?;
        Ok(manager)
    }

    pub async fn discover(
        &self,
        challenge: Option<&str>,
    ) -> Result<AuthorizationManager, AuthError> {
        let mut manager = if self.config.private_network {
            AuthorizationManager::new_allowing_private_addresses(self.url.clone()).await?
        } else {
            AuthorizationManager::new(self.url.clone()).await?
        };
        if let Some(issuer) = &self.config.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        let found = manager.resolve_metadata_from_challenge(challenge).await?;
        self.check_where_the_secret_goes(&found.metadata.token_endpoint)?;
        manager.set_metadata(found.metadata);
        Ok(manager)
    }

    /// The MCP server names its own authorization server. Unless `issuer` vouches for that, it could have the
    /// team's secret sent anywhere.
    fn check_where_the_secret_goes(&self, token_endpoint: &str) -> Result<(), AuthError> {
        let has_secret = self.config.client_secret.is_some() || self.config.private_key.is_some();
        let endpoint = Url::parse(token_endpoint)?;
        if !has_secret || self.config.issuer.is_some() || endpoint.host() == self.url.host() {
            return Ok(());
        }
        let host = endpoint.host_str().unwrap_or_default();
        Err(AuthError::MetadataError(format!(
            "the server asks for the secret to be sent to {host}; if that is your authorization server, set `issuer` in `oauth`"
        )))
    }

    /// `None` when a person signs in.
    pub fn client_credentials(&self) -> Option<ClientCredentialsConfig> {
        let config = &self.config;
        if config.login {
            return None;
        }
        let client_id = config.client_id.clone()?;
        let scopes = config.scopes.clone();
        let resource = Some(self.url.to_string());
        if let Some(client_secret) = config.client_secret.clone() {
            return Some(ClientCredentialsConfig::ClientSecret {
                client_id,
                client_secret,
                scopes,
                resource,
            });
        }
        Some(ClientCredentialsConfig::PrivateKeyJwt {
            client_id,
            signing_key: config.private_key.clone()?.into_bytes(),
            signing_algorithm: match config.algorithm {
                Algorithm::Rs256 => JwtSigningAlgorithm::RS256,
                Algorithm::Es256 => JwtSigningAlgorithm::ES256,
                Algorithm::Es384 => JwtSigningAlgorithm::ES384,
            },
            token_endpoint_audience: config.issuer.clone(),
            scopes,
            resource,
        })
    }

    fn explain(&self, error: AuthError) -> Failure {
        match error {
            AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_) => {
                Failure::SignIn(format!("run `onlooker login {}`", self.server))
            }
            AuthError::DiscoveryRequestFailed { .. } => {
                Failure::Network("OAuth discovery failed".into())
            }
            other => Failure::Token(other.to_string()),
        }
    }
}
