//! The tool boundary: connections to MCP servers, and the gate that every call passes.
//!
//! - Only the gate makes a [`Permit`], and only a permit makes a call.
//! - The model is shown definitions and instructions from the lock, never from a live listing.
//! - A server's state comes from connection events, and its cause is in the host's words.

mod board;
mod catalog;
mod config;
mod definition;
mod dressed;
mod failure;
mod gate;
mod lock;
mod oauth;
mod policy;
mod result;
mod review;
mod schema;
mod server;
mod servers;
#[cfg(test)]
mod tests;

pub use board::Event;
pub use catalog::{Catalog, ServerStatus, Tool, ToolState};
pub use config::ServerConfig;
pub use gate::{Permit, Refusal};
pub use lock::LOCK_FILE;
pub use oauth::{Consent, Login};
pub use result::{CallError, CallErrorKind, Output};
pub use review::Change;
pub use servers::{Replay, Servers};
