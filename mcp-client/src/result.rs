//! What a call returns: data, or an error of a known kind.

use std::collections::BTreeMap;

use offload::Load;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::catalog::Tool;
use crate::error_detection::{ErrorDetector, names_a_mistake};
use crate::failure::Failure;
use crate::schema::Object;

const MAX_ERROR_BYTES: usize = 4 << 10;
/// How a [`Failure::Rpc`] ends that has JSON-RPC's code for bad arguments.
const INVALID_PARAMS: &str = "(code -32602)";
/// The key in a result's `_meta` by which a server says that the call was at fault.
const MISTAKE_KEY: &str = "onlooker/mistake";
/// How much is shown of each detail of a block that is not text.
const MAX_DETAIL_BYTES: usize = 300;

/// What a successful call returned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// Every content block, in order. Those that are not text are described.
    pub text: String,
    /// `structuredContent`, as JSON text.
    pub structured: Option<String>,
}

/// Why a call gave no data.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub kind: CallErrorKind,
    /// For the model and the audit. It may quote the server.
    pub message: String,
}

/// The kind of failure of a call, which decides what the asker is told.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum CallErrorKind {
    /// The tool said that it failed, with `isError` or in the text of a successful result.
    Reported,
    /// The call is known to be at fault: its arguments are bad, or its SQL is mistaken.
    Mistake,
    Timeout,
    Unreachable,
    TooLarge,
    Malformed,
}

impl CallError {
    pub(crate) fn new(kind: CallErrorKind, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > MAX_ERROR_BYTES {
            message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
            message.push_str(" [cut short]");
        }
        Self { kind, message }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        let (kind, advice) = match failure {
            Failure::Rpc(message) if message.ends_with(INVALID_PARAMS) => {
                return Self::new(CallErrorKind::Mistake, message);
            }
            Failure::Rpc(message) => return Self::new(CallErrorKind::Reported, message),
            Failure::Timeout => (CallErrorKind::Timeout, ""),
            Failure::TooLarge | Failure::Overloaded => (CallErrorKind::TooLarge, " Ask for less."),
            Failure::Malformed(_) => (CallErrorKind::Malformed, ""),
            _ => (CallErrorKind::Unreachable, ""),
        };
        Self::new(
            kind,
            format!("The server gave no result: {failure}.{advice}"),
        )
    }
}

/// Reads a `tools/call` result. It is plain JSON, so that a block of an unknown type spoils nothing.
pub(crate) fn interpret(
    mut result: Value,
    large_structured: Option<String>,
    tool: &Tool,
    arguments: &Object,
    detector: &ErrorDetector,
) -> Result<Output, CallError> {
    let malformed = |message: &str| Err(CallError::new(CallErrorKind::Malformed, message));
    if result["resultType"]
        .as_str()
        .is_some_and(|kind| kind != "complete")
    {
        return malformed(
            "The tool asked for input or started a task, and this host supports neither.",
        );
    }
    let text = match result.get_mut("content").map(Value::take) {
        Some(Value::Array(blocks)) => blocks
            .into_iter()
            .map(block_text)
            .reduce(|text, next| text + "\n" + &next)
            .unwrap_or_default(),
        None | Some(Value::Null) if result.is_object() => String::new(),
        _ => return malformed("The server's answer is not a tool result."),
    };
    let in_tree = result
        .get_mut("structuredContent")
        .map(Value::take)
        .filter(|value| !value.is_null());
    let is_error =
        result["isError"] == true || detector.is_error(&text, in_tree.as_ref(), arguments);
    let structured = large_structured.or_else(|| in_tree.as_ref().map(Value::to_string));
    let output = Output { text, structured };
    if is_error {
        let message = error_message(output);
        let is_mistake =
            result["_meta"][MISTAKE_KEY] == true || names_a_mistake(&message, arguments);
        let kind = if is_mistake {
            CallErrorKind::Mistake
        } else {
            CallErrorKind::Reported
        };
        return Err(CallError::new(kind, message));
    }
    if let Some(mistakes) = schema_mistakes(tool, &in_tree.unwrap_or_default()) {
        return malformed(&format!(
            "The result breaks the tool's output schema: {mistakes}."
        ));
    }
    Ok(output)
}

/// Parses a large result. Its `structuredContent` stays text unless a schema needs it, since its tree would
/// take twenty times the room.
pub(crate) fn parse_large(raw: &RawValue, tool: &Tool) -> Result<(Value, Option<String>), Failure> {
    let malformed = |_| Failure::Malformed("its result is not a JSON object".into());
    let has_schema = tool
        .pin
        .as_ref()
        .is_some_and(|pin| pin.output_schema.is_object());
    let mut result = Object::new();
    let mut structured = None;
    for (key, value) in
        serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get()).map_err(malformed)?
    {
        if key == "structuredContent" && !has_schema && Load::of(value.get().len()) > Load::Light {
            structured = Some(value.get().to_owned());
        } else {
            result.insert(key, serde_json::from_str(value.get()).map_err(malformed)?);
        }
    }
    Ok((result.into(), structured))
}

/// How the result breaks the pinned output schema. A schema that is missing, or itself broken, promises nothing.
fn schema_mistakes(tool: &Tool, structured: &Value) -> Option<String> {
    let schema = &tool.pin.as_ref()?.output_schema;
    if !schema.is_object() {
        return None;
    }
    tool.output.mistakes(schema, structured).unwrap_or_default()
}

fn error_message(output: Output) -> String {
    if !output.text.trim().is_empty() {
        return output.text;
    }
    output
        .structured
        .unwrap_or_else(|| "The tool failed and gave no reason.".into())
}

/// The text of a content block, or a description of one that has none.
fn block_text(mut block: Value) -> String {
    for pointer in ["/text", "/resource/text"] {
        if let Some(Value::String(text)) = block.pointer_mut(pointer) {
            return std::mem::take(text);
        }
    }
    let kind = block["type"]
        .as_str()
        .unwrap_or("content")
        .replace('_', " ");
    let subject = block.get("resource").unwrap_or(&block);
    let details = ["name", "uri", "mimeType", "description"]
        .into_iter()
        .filter_map(|key| subject[key].as_str());
    let details: Vec<&str> = details
        .map(|detail| &detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)])
        .collect();
    format!("[{kind} not shown: {}]", details.join(", "))
}
