//! Finds the JSON in a result, among its prose and in its `structuredContent`.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json_tables::{HEADER_KEYS, starts_rows};
use super::{python, records};
use crate::evidence::ToolResult;

/// Each try at a line that only looks like JSON may read to the end of the text.
const MAX_FALSE_STARTS: usize = 20;
/// Parsed JSON is over ten times the size of its text, so an array of rows that is larger than this stays
/// text until it is read into a table.
const LARGE_BYTES: usize = 64 << 10;
/// How many objects deep such an array is looked for. Each costs a pass over the text.
const LARGE_DEPTH: usize = 4;

/// The result's prose, and each of its JSON values once.
pub fn prose_and_values(result: ToolResult) -> (String, Vec<Value>) {
    let text = result.text.trim_start_matches('\u{feff}');
    let structured = match result.structured {
        Some(structured) if !differs_only_in_spacing(structured, text) => structured,
        _ => return split(text, LARGE_DEPTH),
    };
    // A text that is much shorter cannot be a repeat. Any other must be parsed whole, so that it can be compared.
    let may_repeat = text.len() >= structured.len() / 4;
    let depth = if may_repeat { 0 } else { LARGE_DEPTH };
    let (prose, mut values) = split(text, depth);
    if let Ok(structured) = parse(structured, depth)
        && !is_repeated(&structured, text, &values)
    {
        values.insert(0, structured);
    }
    (prose, values)
}

/// Most servers repeat `structuredContent` as indented text, which is then not worth parsing twice.
fn differs_only_in_spacing(one: &str, other: &str) -> bool {
    let unspaced = |json| str::bytes(json).filter(|byte| !byte.is_ascii_whitespace());
    unspaced(one).eq(unspaced(other))
}

/// Whether the text, or the values that were found in it, already say what `structuredContent` does.
fn is_repeated(structured: &Value, text: &str, values: &[Value]) -> bool {
    let is_in_text = |value: &Value| {
        values.contains(value)
            || value.as_str() == Some(text)
            || value.as_array().is_some_and(|items| items == values)
    };
    // Python's SDK wraps what is not an object as `{"result": ...}`.
    let unwrapped = match structured.as_object() {
        Some(object) if object.len() == 1 => object.get("result"),
        _ => None,
    };
    is_in_text(structured) || unwrapped.is_some_and(is_in_text)
}

/// Splits the text into prose and the JSON values that start a line. Several like objects in a row are one array.
fn split(text: &str, depth: usize) -> (String, Vec<Value>) {
    let mut prose = String::new();
    let mut values = Vec::new();
    let mut false_starts = 0;
    let mut rest = text;
    while !rest.is_empty() {
        let looks_like_json = rest.trim_start_matches([' ', '\t']).starts_with(['{', '[']);
        if looks_like_json && false_starts < MAX_FALSE_STARTS {
            if let Some((value, after)) = leading_value(rest, depth) {
                values.push(value);
                rest = after.trim_start();
                continue;
            }
            false_starts += 1;
        }
        let line_end = rest.find('\n').map_or(rest.len(), |at| at + 1);
        let (line, after) = rest.split_at(line_end);
        match python::literal(line) {
            Some(value) => values.push(value),
            None => prose += line,
        }
        rest = after;
    }
    if values.len() > 1
        && values
            .windows(2)
            .all(|pair| share_a_key(&pair[0], &pair[1]))
    {
        values = vec![Value::Array(values)];
    }
    (prose, values)
}

/// The JSON value that starts the text, and what follows it. Nothing else may be on its last line.
fn leading_value(text: &str, depth: usize) -> Option<(Value, &str)> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let json = stream.next()?.ok()?;
    let after = text[stream.byte_offset()..].trim_start_matches([' ', '\r']);
    if !after.is_empty() && !after.starts_with('\n') {
        return None;
    }
    Some((parse(json.get(), depth).ok()?, after))
}

fn share_a_key(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => one.keys().any(|key| other.contains_key(key)),
        _ => false,
    }
}

/// Leaves each large array of rows as a string, in the first `depth` levels.
fn parse(json: &str, depth: usize) -> serde_json::Result<Value> {
    if json.len() >= LARGE_BYTES && depth > 0 {
        // Only in an object can rows have a header beside them.
        if records::starts_array(json) || (depth < LARGE_DEPTH && starts_rows(json)) {
            return Ok(json.into());
        }
        if json.starts_with('{') {
            let visitor = LargeObjectVisitor { depth: depth - 1 };
            return serde_json::Deserializer::from_str(json).deserialize_map(visitor);
        }
    }
    serde_json::from_str(json)
}

/// Reads an object whose fields are parsed to this depth.
struct LargeObjectVisitor {
    depth: usize,
}

impl<'a> Visitor<'a> for LargeObjectVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = serde_json::Map::new();
        while let Some((key, json)) = fields.next_entry::<String, &RawValue>()? {
            // A table's header may be an array of objects too, and must be parsed to be recognised.
            let depth = if HEADER_KEYS.contains(&key.as_str()) {
                0
            } else {
                self.depth
            };
            object.insert(
                key,
                parse(json.get(), depth).map_err(serde::de::Error::custom)?,
            );
        }
        Ok(object.into())
    }
}
