//! `[audit]` and `[admin]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use harness::platform::PlatformId;
use harness::store::erasure::Retention;
use secrecy::SecretString;
use serde::Deserialize;
use settings::{duration, optional_duration};
use url::Url;

/// `[audit]`: where exchanges are stored, and for how long.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    pub database: String,
    #[serde(deserialize_with = "optional_duration")]
    pub retention: Option<Duration>,
    #[serde(deserialize_with = "optional_duration")]
    pub result_retention: Option<Duration>,
}

/// `[admin]`: the admin port, who the admins are, and where alerts go.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdminConfig {
    pub listen: SocketAddr,
    /// Where a browser finds the console, if that is not `listen`.
    pub url: Option<Url>,
    pub token: Option<SecretString>,
    pub users: Vec<PlatformId>,
    pub channel: Option<PlatformId>,
    /// How long a server is down before the channel hears of it.
    #[serde(deserialize_with = "duration")]
    pub alert_after: Duration,
}

impl AuditConfig {
    pub fn retention(&self) -> Retention {
        Retention {
            exchanges: self.retention,
            results: self.result_retention,
        }
    }
}

impl AdminConfig {
    pub fn console_url(&self) -> String {
        match &self.url {
            Some(url) => url.as_str().trim_end_matches('/').into(),
            None if self.listen.ip().is_unspecified() => {
                format!("http://{}:{}", Ipv4Addr::LOCALHOST, self.listen.port())
            }
            None => format!("http://{}", self.listen),
        }
    }
}

impl Default for AuditConfig {
    fn default() -> Self {
        Self {
            database: "onlooker.db".into(),
            retention: None,
            result_retention: None,
        }
    }
}

impl Default for AdminConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8470).into(),
            url: None,
            token: None,
            users: Vec::new(),
            channel: None,
            alert_after: Duration::from_secs(60),
        }
    }
}
