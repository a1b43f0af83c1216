//! The one rule for which earlier results a person may see. Recall, Sources and Share all go by it.

use mcp_client::{Catalog, ToolId};

use super::{Caller, ToolRef};

/// Something from a conversation that may be put before a person, or before the model on their behalf.
#[derive(Clone, Copy)]
pub enum Material<'a> {
    /// The arguments and result of a call to this tool.
    Lookup(&'a ToolRef),
    /// An answer, with its exhibits.
    Answer,
}

/// What one caller may see of one conversation.
pub struct Visibility<'a> {
    pub caller: &'a Caller,
    pub catalog: &'a Catalog,
    /// Each server's tool that the conversation has called so far.
    pub tools_used: &'a [ToolId],
}

impl Visibility<'_> {
    /// A server's result is for those who have its tool. Anything else may be a copy of any earlier
    /// result, so it is for those who have every tool that the conversation used.
    pub fn may_see(&self, material: Material) -> bool {
        match material {
            Material::Lookup(ToolRef::Server(tool)) => self.has(tool),
            Material::Lookup(ToolRef::Host(_) | ToolRef::Unknown(_)) | Material::Answer => {
                self.tools_used.iter().all(|tool| self.has(tool))
            }
        }
    }

    /// Nobody has a tool that the admin took out of `allow` or the lock. A server that is down takes none away.
    fn has(&self, tool: &ToolId) -> bool {
        let is_pinned = self.catalog.tool(tool).is_some_and(|known| known.pinned);
        is_pinned && self.caller.is_granted(tool)
    }
}
