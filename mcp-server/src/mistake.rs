//! Marks an error as the caller's own, so that a host can tell a slip from a failure.

use std::fmt;

/// The key in a result's `_meta` that says so.
pub(crate) const META_KEY: &str = "onlooker/mistake";

/// The arguments, or the SQL among them, are at fault. A corrected call can succeed.
#[derive(Debug)]
pub(crate) struct Mistake(pub String);

impl Mistake {
    pub fn of(error: anyhow::Error) -> anyhow::Error {
        Self(format!("{error:#}")).into()
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Mistake {}
