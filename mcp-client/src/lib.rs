//! The tool boundary: connections to MCP servers, and the gate that every call passes.
//!
//! - Only the gate makes a [`Permit`], and only a permit makes a call.
//! - The model is shown definitions and instructions from the lock, never from a live listing.
//! - A server's state comes from connection events, and its cause is in the host's words.

mod allowlist;
mod catalog;
mod config;
mod definition;
mod error_detection;
mod failure;
mod gate;
mod lock;
mod login;
mod oauth;
mod registry;
mod result;
mod review;
mod schema;
mod server;
mod servers;
#[cfg(test)]
mod tests;
mod tool_id;
mod tool_servers;

pub use catalog::{Catalog, ServerStatus, Tool, ToolState};
pub use config::{OnChange, ServerConfig};
pub use definition::ToolReport;
pub use gate::{Identity, Permit, Refusal};
pub use lock::LOCK_FILE;
pub use login::{Consent, Login};
pub use registry::ServerEvent;
pub use result::{CallError, CallErrorKind, Output};
pub use review::Change;
pub use servers::{Servers, pinned_catalog};
pub use tool_id::ToolId;
pub use tool_servers::ToolServers;
