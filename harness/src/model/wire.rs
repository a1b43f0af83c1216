//! What the three APIs have in common on the wire.

use serde::Serialize;
use serde_json::{Value, json};

use super::failure::AttemptFailure;
use super::{Message, ModelConfig, Prefix, Reply, Tokens};

/// One API's addresses and formats.
pub trait Wire: Sync {
    fn default_base_url(&self) -> &'static str;

    fn path(&self) -> &'static str;

    /// The body of a request.
    fn request(&self, config: &ModelConfig, prefix: &Prefix, transcript: &[Message]) -> Vec<u8>;

    fn parser(&self) -> Box<dyn StreamParser>;
}

/// Builds one reply from the events of its stream.
pub trait StreamParser: Send {
    /// Takes one event's data. True once the stream's last event is in.
    fn feed(&mut self, data: &str) -> Result<bool, AttemptFailure>;

    /// Whether the model may be thinking now, in which case the provider may have only keep-alives to send.
    fn may_be_thinking(&self) -> bool;

    /// What the provider has said that the reply costs so far.
    fn tokens(&self) -> Tokens;

    /// The reply, or a failure if the stream ended early.
    fn finish(self: Box<Self>) -> Result<Reply, AttemptFailure>;
}

/// A request's JSON. The tools are most of it, so they are written from the prefix without being copied.
pub fn body(tools: Vec<impl Serialize>, fields: &Value) -> Vec<u8> {
    #[derive(Serialize)]
    struct Body<'a, T> {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tools: Vec<T>,
        #[serde(flatten)]
        fields: &'a Value,
    }
    serde_json::to_vec(&Body { tools, fields }).expect("JSON can be written to memory")
}

pub fn parse_event(data: &str) -> Result<Value, AttemptFailure> {
    match serde_json::from_str(data) {
        Ok(event) => Ok(event),
        Err(error) => Err(AttemptFailure::broken(format!(
            "an event is not JSON: {error}"
        ))),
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
pub fn openai_tokens(input: &Value, cached: &Value, output: &Value) -> Tokens {
    let cached = count(cached).min(count(input));
    Tokens {
        input: count(input) - cached,
        cached,
        output: count(output),
    }
}

/// No text means no arguments. Text that is not JSON is kept as a string, for the gate to refuse.
pub fn parse_arguments(json: &str) -> Value {
    if json.trim().is_empty() {
        return json!({});
    }
    serde_json::from_str(json).unwrap_or_else(|_| Value::from(json))
}

/// Arguments as they are echoed: providers refuse a transcript in which they are not an object.
pub fn arguments_to_echo(arguments: &Value) -> Value {
    if arguments.is_object() {
        arguments.clone()
    } else {
        json!({})
    }
}

/// OpenAI's results have no error flag, so the text says it.
pub fn text_with_error_flag(result: &super::CallResult) -> String {
    if result.is_error {
        format!("Error: {}", result.text)
    } else {
        result.text.clone()
    }
}
