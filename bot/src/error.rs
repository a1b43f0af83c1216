//! Marks the errors that make the process exit with 2.

/// An error that is the caller's to fix: bad usage or config.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct UsageError(anyhow::Error);

/// Makes an error exit with 2.
pub fn usage(error: impl Into<anyhow::Error>) -> anyhow::Error {
    UsageError(error.into()).into()
}
