//! How old data is when it comes from memory and not from its source.

use jiff::Timestamp;

/// Data, with its age.
#[derive(Clone)]
pub(crate) struct Aged<T> {
    pub value: T,
    /// None for what has just come from its source.
    pub age: Option<Age>,
}

/// How far data in memory can be trusted to equal its source.
#[derive(Clone, Copy)]
pub(crate) struct Age {
    /// When the data was last known to equal its source.
    pub as_of: Timestamp,
    pub refresh_failed: bool,
}

impl<T> Aged<T> {
    pub fn fresh(value: T) -> Self {
        Self { value, age: None }
    }
}

impl Age {
    pub fn now() -> Self {
        Self {
            as_of: Timestamp::now(),
            refresh_failed: false,
        }
    }

    /// The age of something made from both.
    pub fn combine(self, other: Self) -> Self {
        Self {
            as_of: self.as_of.min(other.as_of),
            refresh_failed: self.refresh_failed || other.refresh_failed,
        }
    }
}
