//! What keeps a tool from answering, as its caller and its admin are each told.

use anyhow::Error;

use crate::unreachable::Unreachable;

/// The key in a tool's `_meta` that holds its fault, for the host to show to an admin.
pub(crate) const META_KEY: &str = "onlooker/fault";

/// An error whose whole cause may quote data or names that the caller may not read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{for_caller}")]
pub(crate) struct ToolFault {
    pub for_caller: String,
    pub for_admin: String,
    /// Whether a source is down, as opposed to something being wrong in itself.
    pub is_outage: bool,
}

impl ToolFault {
    pub fn new(summary: &str, for_admin: String) -> Self {
        Self {
            for_caller: format!("{summary}; `onlooker doctor` tells an admin more"),
            for_admin,
            is_outage: false,
        }
    }

    /// Any error, in a form that can be kept and given again.
    pub fn of(error: &Error) -> Self {
        let mut causes = Vec::new();
        for cause in error.chain() {
            match cause.downcast_ref::<Self>() {
                Some(fault) => causes.push(fault.for_admin.clone()),
                None => causes.push(cause.to_string()),
            }
        }
        Self {
            for_caller: format!("{error:#}"),
            for_admin: causes.join(": "),
            is_outage: error.is::<Unreachable>(),
        }
    }

    /// Several faults as one, a line each.
    pub fn joined(faults: &[Self]) -> Option<Self> {
        let lines =
            |line: fn(&Self) -> &str| faults.iter().map(line).collect::<Vec<_>>().join("\n");
        (!faults.is_empty()).then(|| Self {
            for_caller: lines(|fault| &fault.for_caller),
            for_admin: lines(|fault| &fault.for_admin),
            is_outage: faults.iter().all(|fault| fault.is_outage),
        })
    }

    pub fn into_error(self) -> Error {
        if self.is_outage {
            Unreachable(self.for_caller).into()
        } else {
            self.into()
        }
    }
}
