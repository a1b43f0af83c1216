//! The error that tells an outage from a mistake.

use anyhow::Result;

/// A source that is down, as opposed to one that is configured wrongly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(pub(crate) String);

impl Unreachable {
    /// Lets start-up go on without a source that may come back.
    pub(crate) fn tolerate(result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.is::<Self>() => Ok(()),
            other => other,
        }
    }
}
