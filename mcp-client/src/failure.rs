//! Why a server could not be reached or understood.

use std::error::Error;

use http::StatusCode;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// JSON-RPC codes under which the HTTP transport reports its own limits from inside an event stream.
pub const TOO_LARGE_CODE: i32 = -39001;
pub const OVERLOADED_CODE: i32 = -39002;

/// What went wrong with a server. It displays in the host's words alone, and what others said is in
/// [`Failure::detail`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("it cannot be reached")]
    Network(String),
    #[error("its program cannot be started")]
    Spawn(String),
    #[error("its program exited")]
    Exited(String),
    #[error("the connection closed")]
    Closed,
    #[error("it ended the session")]
    SessionLost,
    #[error("it did not answer in time")]
    Timeout,
    #[error("it refused the credentials (HTTP {})", .status.as_u16())]
    Credentials {
        status: StatusCode,
        challenge: Option<String>,
    },
    #[error("an admin must sign in to it")]
    SignIn(String),
    #[error("no OAuth token could be had for it")]
    Token(String),
    #[error("it redirects elsewhere, where credentials are not sent")]
    Redirect,
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    #[error("it answered with an error")]
    Rpc(String),
    #[error("its answer is not valid MCP")]
    Malformed(String),
    #[error("its answer is over {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("too many large answers are arriving at once")]
    Overloaded,
}

impl Failure {
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Network(text) | Self::Spawn(text) | Self::Exited(text) => Some(text),
            Self::Rpc(text) | Self::Malformed(text) | Self::SignIn(text) | Self::Token(text) => {
                Some(text)
            }
            Self::Credentials { .. } => Some("check its `headers` or `oauth`"),
            Self::Redirect => Some("set `url` to the address that it redirects to"),
            _ => None,
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The address may hold a credential.
        let error = error.without_url();
        let root =
            std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        Self::Network(root.map(ToString::to_string).unwrap_or_default())
    }
}

impl From<rmcp::ErrorData> for Failure {
    fn from(error: rmcp::ErrorData) -> Self {
        let message = error.message.to_lowercase();
        let about_session = ["session id", "session not found", "not initialized"];
        match error.code.0 {
            TOO_LARGE_CODE => Self::TooLarge,
            OVERLOADED_CODE => Self::Overloaded,
            // Many servers answer an unknown session this way, and not with 404.
            -32000 | -32001 | -32600
                if about_session.iter().any(|words| message.contains(words)) =>
            {
                Self::SessionLost
            }
            code => Self::Rpc(format!("{} (code {code})", error.message)),
        }
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        let http_error = error.error.downcast::<StreamableHttpError<Self>>();
        match http_error.map(|error| *error) {
            Ok(StreamableHttpError::Client(failure)) => failure,
            Ok(StreamableHttpError::SessionExpired) => Self::SessionLost,
            _ => Self::Closed,
        }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => Self::Closed,
            ServiceError::ResponseTooLarge { .. } => Self::TooLarge,
            other => Self::Malformed(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::Cancelled => {
                Self::Closed
            }
            ClientInitializeError::ResponseTooLarge { .. } => Self::TooLarge,
            other => Self::Malformed(other.to_string()),
        }
    }
}
