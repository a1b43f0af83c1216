//! One server's stored login: a file that only its owner can read.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use settings::replace_file;
use sha2::{Digest, Sha256};
use url::Url;

const FOLDER: &str = "onlooker.logins";

/// The place where one server's login is kept.
#[derive(Clone)]
pub struct LoginFile {
    folder: PathBuf,
    file: PathBuf,
}

/// The tokens of a login, with what is needed to refresh them.
#[derive(Deserialize, Serialize)]
pub struct SavedLogin {
    pub credentials: StoredCredentials,
    /// The secret that dynamic registration gave, if it gave one.
    pub client_secret: Option<String>,
    /// The server's `WWW-Authenticate`, which says where its authorization server is.
    pub challenge: Option<String>,
}

impl LoginFile {
    /// The name depends on the address, so a token never follows an edited `url` to another server.
    pub fn new(home: &Path, server: &str, url: &Url) -> Self {
        let folder = home.join(FOLDER);
        let address = hex::encode(Sha256::digest(url.as_str()));
        Self {
            file: folder.join(format!("{server}-{}.json", &address[..16])),
            folder,
        }
    }

    pub fn read(&self) -> Result<Option<SavedLogin>, AuthError> {
        match fs::read(&self.file) {
            // A damaged login is as good as none: the cure for both is to sign in.
            Ok(json) => Ok(serde_json::from_slice(&json).ok()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.fault(error)),
        }
    }

    pub fn write(&self, saved: &SavedLogin) -> Result<(), AuthError> {
        self.try_write(saved).map_err(|error| self.fault(error))
    }

    fn try_write(&self, saved: &SavedLogin) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        fs::write(self.folder.join(".gitignore"), "*\n")?;
        replace_file(&self.file, &serde_json::to_string(saved)?, 0o600)
    }

    /// The scopes that the server has said the login lacks.
    pub fn missing_scopes(&self) -> BTreeSet<String> {
        let noted = fs::read_to_string(self.file.with_extension("scopes")).unwrap_or_default();
        noted.split_whitespace().map(str::to_owned).collect()
    }

    pub fn note_missing_scopes(&self, scopes: &str) {
        let mut all = Vec::from_iter(self.missing_scopes());
        all.push(scopes.to_owned());
        if let Err(error) = replace_file(&self.file.with_extension("scopes"), &all.join(" "), 0o600)
        {
            tracing::warn!("{}", self.fault(error));
        }
    }

    fn fault(&self, error: io::Error) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {error}", self.file.display()))
    }
}

#[async_trait]
impl CredentialStore for LoginFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(&SavedLogin {
            credentials,
            ..self.read()?.ok_or(AuthError::AuthorizationRequired)?
        })
    }

    async fn clear(&self) -> Result<(), AuthError> {
        fs::remove_file(&self.file).map_err(|error| self.fault(error))
    }

    /// `ask` may run beside `serve`, and a rotating refresh token can be spent only once.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let folder = self.folder.clone();
        let lock = tokio::task::spawn_blocking(|| {
            File::open(folder).and_then(|file| file.lock().map(|()| file))
        });
        let held = lock
            .await
            .map_err(io::Error::from)
            .flatten()
            .map_err(|error| self.fault(error))?;
        Ok(Some(CredentialRefreshGuard::new(held)))
    }
}
