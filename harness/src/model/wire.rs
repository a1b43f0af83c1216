//! What the three APIs have in common on the wire.

use serde_json::{Value, json};

use super::failure::Failure;
use super::{Message, ModelConfig, Reply, ToolSpec};
use crate::exchange::Tokens;

/// One API's request format and stream parser.
pub trait Wire: Default + Send + 'static {
    const DEFAULT_BASE: &str;
    const PATH: &str;

    /// The request without the transcript. Its last field is the array that the transcript goes into.
    fn request(config: &ModelConfig, system: &str, tools: &[ToolSpec]) -> Value;

    /// The array items that stand for one message.
    fn items(message: &Message) -> Vec<Value>;

    /// Takes one event's data. True once the stream's last event is in.
    fn feed(&mut self, data: &str) -> Result<bool, Failure>;

    /// The turn, or a failure if the stream ended early.
    fn finish(self) -> Result<Reply, Failure>;
}

pub fn event(data: &str) -> Result<Value, Failure> {
    match serde_json::from_str(data) {
        Ok(event) => Ok(event),
        Err(error) => Err(Failure::broken(format!("an event is not JSON: {error}"))),
    }
}

/// A string field, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A token count. A provider's figure cannot refill a budget or overflow it.
pub fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0).clamp(0, i32::MAX.into())
}

/// OpenAI counts cached tokens as part of the input.
pub fn tokens(input: &Value, cached: &Value, output: &Value) -> Tokens {
    let cached = count(cached).min(count(input));
    Tokens {
        input: count(input) - cached,
        cached,
        output: count(output),
    }
}

pub fn arguments(json: &str) -> Value {
    if json.trim().is_empty() {
        return json!({});
    }
    serde_json::from_str(json).unwrap_or_else(|_| Value::from(json))
}

/// Arguments as they are echoed: providers refuse a transcript in which they are not an object.
pub fn echoed(arguments: &Value) -> Value {
    if arguments.is_object() {
        arguments.clone()
    } else {
        json!({})
    }
}

/// OpenAI's results have no error flag, so the text says it.
pub fn flagged(result: &super::CallResult) -> String {
    if result.is_error {
        format!("Error: {}", result.text)
    } else {
        result.text.clone()
    }
}
