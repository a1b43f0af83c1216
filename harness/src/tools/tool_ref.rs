//! Names whatever the model called.

use std::fmt;

use mcp_client::ToolId;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::HostTool;

/// The tool of one call. It displays as the label that people see.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolRef {
    Server(ToolId),
    Host(HostTool),
    /// A name that was not on offer. The model wrote it, so it is not to be trusted.
    Unknown(String),
}

/// The two columns in which the audit and its exports hold a tool.
#[derive(Deserialize)]
struct ToolColumns {
    server: String,
    tool: String,
}

impl ToolRef {
    /// Reads the audit's `server` and `tool`. The first is empty unless it is a server's tool.
    pub fn from_columns(server: String, name: String) -> Self {
        if !server.is_empty() {
            return Self::Server(ToolId { server, name });
        }
        HostTool::named(&name).map_or(Self::Unknown(name), Self::Host)
    }

    /// What the audit holds as `server`.
    pub fn server_column(&self) -> &str {
        self.on_server().map_or("", |tool| &tool.server)
    }

    /// The name without any server.
    pub fn name(&self) -> &str {
        match self {
            Self::Server(tool) => &tool.name,
            Self::Host(tool) => tool.name(),
            Self::Unknown(name) => name,
        }
    }

    pub fn on_server(&self) -> Option<&ToolId> {
        match self {
            Self::Server(tool) => Some(tool),
            Self::Host(_) | Self::Unknown(_) => None,
        }
    }

    /// Whether its results stay at hand for later questions in the conversation.
    pub(crate) fn is_recalled(&self) -> bool {
        match self {
            Self::Server(_) => true,
            Self::Host(tool) => tool.behaviour().recaller().is_some(),
            Self::Unknown(_) => false,
        }
    }

    /// Whether a call to it belongs in an answer's receipt and among its sources.
    pub fn reads_data(&self) -> bool {
        match self {
            Self::Server(_) => true,
            Self::Host(tool) => tool.behaviour().reads_data(),
            Self::Unknown(_) => false,
        }
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown(_))
    }
}

impl fmt::Display for ToolRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(tool) => tool.fmt(f),
            Self::Host(_) | Self::Unknown(_) => f.write_str(self.name()),
        }
    }
}

impl Serialize for ToolRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut columns = serializer.serialize_struct("ToolRef", 2)?;
        columns.serialize_field("server", self.server_column())?;
        columns.serialize_field("tool", self.name())?;
        columns.end()
    }
}

impl<'de> Deserialize<'de> for ToolRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ToolColumns { server, tool } = ToolColumns::deserialize(deserializer)?;
        Ok(Self::from_columns(server, tool))
    }
}
