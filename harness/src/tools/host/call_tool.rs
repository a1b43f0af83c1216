//! `tools_call`: a call to a tool that was found by searching.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Behaviour, HostContext, HostNeeds, HostOutput};

/// Stands for the call inside it, which passes the same gate as any other and is recorded in its place.
pub struct CallTool;

#[async_trait]
impl Behaviour for CallTool {
    fn name(&self) -> &'static str {
        "tools_call"
    }

    fn description(&self) -> &'static str {
        "Calls a tool that tools_search found."
    }

    fn parameters(&self) -> Value {
        json!({"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}})
    }

    fn is_of_use(&self, needs: HostNeeds) -> bool {
        needs.searches_tools
    }

    fn reads_data(&self) -> bool {
        false
    }

    /// It runs only when no call could be taken out of it.
    async fn run(&self, _: &Value, _: HostContext<'_>) -> Result<HostOutput, String> {
        Err("`name` must be the name of a tool, and `arguments` its arguments.".into())
    }
}

/// The name and arguments of the call inside it.
pub fn unwrapped(arguments: &Value) -> Option<(&str, Value)> {
    let inner = match &arguments["arguments"] {
        // Some models can write an object of unknown shape only as a string.
        Value::String(json) => serde_json::from_str(json).unwrap_or_else(|_| json.as_str().into()),
        inner => inner.clone(),
    };
    Some((arguments["name"].as_str()?, inner))
}
