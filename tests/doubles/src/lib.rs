//! Stand-ins for Slack, Discord, the model APIs and an MCP server, and an [`App`] that runs the real
//! binary against them.
//!
//! Each double listens on loopback, on a thread of its own, so a test is plain blocking code. It refuses
//! what the real service refuses, and a request that only a bug could cause also fails the test.

mod app;
mod chat;
mod chat_state;
pub mod discord;
mod gateway;
pub mod lunch;
pub mod mcp;
pub mod model;
mod server;
pub mod slack;
mod socket;
#[cfg(test)]
mod tests;
mod traffic;
mod wait;

pub use app::{ADMIN_TOKEN, App, Bot, Output, notices, statuses};
pub use chat::Chat;
pub use chat_state::{File, Post};
pub use discord::Discord;
pub use gateway::Gateway;
pub use lunch::Order;
pub use mcp::{Era, Mcp};
pub use model::{MODEL_KEY, Model, ModelReply, Request, call, say};
use serde_json::Value;
pub use server::{Port, Reply, Server, block_on, http, send};
pub use slack::Slack;
pub use traffic::{Call, Fault, Traffic};
pub use wait::{Hold, PATIENCE, eventually, until};

/// A JSON string's text; empty for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array's items; none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// `base` with `overrides` laid over it: objects are merged, null removes a key, the rest is replaced.
pub fn merged(base: Value, overrides: Value) -> Value {
    let Value::Object(overrides) = overrides else {
        return overrides;
    };
    let mut base = if let Value::Object(base) = base {
        base
    } else {
        Default::default()
    };
    for (key, value) in overrides {
        if value.is_null() {
            base.shift_remove(&key);
        } else {
            let slot = base.entry(key).or_insert(Value::Null);
            *slot = merged(slot.take(), value);
        }
    }
    Value::Object(base)
}

/// `Err(complaint)` unless the rule holds.
macro_rules! require {
    ($rule:expr, $($complaint:tt)+) => {
        let holds: bool = $rule;
        if !holds {
            return Err(format!($($complaint)+).into());
        }
    };
}
pub(crate) use require;
