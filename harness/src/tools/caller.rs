//! The person behind a call.

use std::sync::Arc;

use mcp_client::{Identity, ToolId};

use crate::access::{self, Denial, Grant};
use crate::policy::Policy;
use crate::question::Asker;

/// An asker whom the rules let in, with what they give that asker in that place.
pub struct Caller {
    asker: Asker,
    grant: Grant,
    policy: Arc<Policy>,
}

impl Caller {
    pub fn admit(asker: Asker, policy: Arc<Policy>) -> Result<Self, Denial> {
        let grant = access::decide(&policy.rules, &asker)?;
        Ok(Self {
            asker,
            grant,
            policy,
        })
    }

    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// The policy under which they were let in.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    pub(super) fn is_granted(&self, tool: &ToolId) -> bool {
        self.grant.allows(&self.policy.rules, tool)
    }

    pub(super) fn identity(&self) -> Identity {
        Identity {
            platform: self.asker.platform.to_string(),
            id: self.asker.user.clone(),
            groups: self.asker.groups.clone(),
        }
    }
}
