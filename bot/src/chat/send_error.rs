//! How a call to a platform can fail, sorted by what to do next.

use std::time::Duration;

/// Why one call to a platform's API did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("rate limited")]
    RateLimited(Option<Duration>),
    /// It may or may not have been done.
    #[error("{0}")]
    Uncertain(String),
    #[error("the message is gone")]
    Gone,
    /// The platform will not take this message as it is written, but may take a plainer one.
    #[error("{0}")]
    BadContent(String),
    /// It will not work at this address. The text names the cause and the fix.
    #[error("{0}")]
    Refused(String),
    /// The bot's token does not work, so nothing will until an admin mends it. The text says how.
    #[error("{0}")]
    SignedOut(String),
}

impl SendError {
    /// How long the platform asked us to wait, if it said.
    pub fn asked_wait(&self) -> Option<Duration> {
        match self {
            Self::RateLimited(wait) => *wait,
            _ => None,
        }
    }
}
