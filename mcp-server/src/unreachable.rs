//! The error that tells an outage from a mistake.

/// A source that is down, as opposed to one that is configured wrongly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(pub(crate) String);
