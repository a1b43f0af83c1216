//! Finds the JSON in a result, among its prose and in its `structuredContent`.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::rows::HEADER_KEYS;
use super::{python, records};
use crate::evidence::ToolResult;

/// Each try at a line that only looks like JSON may read to the end of the text.
const MAX_FALSE_STARTS: usize = 20;
/// Parsed JSON is over ten times the size of its text, so an array of objects that is larger than this stays
/// text until it is read into a table.
const LARGE_BYTES: usize = 64 << 10;
/// How many objects deep such an array is looked for. Each costs a pass over the text.
const LARGE_DEPTH: usize = 4;

/// The result's prose, and each of its JSON values once.
pub fn of(result: ToolResult) -> (String, Vec<Value>) {
    let text = result.text.trim_start_matches('\u{feff}');
    let Some(structured) = result
        .structured
        .filter(|json| !unspaced(json).eq(unspaced(text)))
    else {
        return split(text, LARGE_DEPTH);
    };
    // Only what is parsed whole can be compared.
    let depth = if text.len() < structured.len() / 4 {
        LARGE_DEPTH
    } else {
        0
    };
    let (prose, mut values) = split(text, depth);
    if let Ok(structured) = parse(structured, depth) {
        // Python's SDK wraps what is not an object as `{"result": ...}`.
        let inner = structured
            .as_object()
            .filter(|object| object.len() == 1)
            .and_then(|o| o.get("result"));
        let repeats = |value: &Value| {
            values.contains(value)
                || value.as_str() == Some(text)
                || value.as_array() == Some(&values)
        };
        if !repeats(&structured) && !inner.is_some_and(repeats) {
            values.insert(0, structured);
        }
    }
    (prose, values)
}

/// Most servers repeat `structuredContent` as indented text, which is then not worth parsing twice.
fn unspaced(json: &str) -> impl Iterator<Item = u8> {
    json.bytes().filter(|byte| !byte.is_ascii_whitespace())
}

/// Parts the text into prose and the JSON values that start a line. Several objects in a row are one array.
fn split(text: &str, depth: usize) -> (String, Vec<Value>) {
    let (mut prose, mut values, mut rest, mut false_starts) = (String::new(), Vec::new(), text, 0);
    while !rest.is_empty() {
        if rest.trim_start_matches([' ', '\t']).starts_with(['{', '['])
            && false_starts < MAX_FALSE_STARTS
        {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
            let json = stream.next().and_then(Result::ok);
            let after = rest[stream.byte_offset()..].trim_start_matches([' ', '\r']);
            let json = json.filter(|_| after.is_empty() || after.starts_with('\n'));
            if let Some(value) = json.and_then(|json| parse(json.get(), depth).ok()) {
                values.push(value);
                rest = after.trim_start();
                continue;
            }
            false_starts += 1;
        }
        let (line, after) = rest.split_at(rest.find('\n').map_or(rest.len(), |at| at + 1));
        match python::literal(line) {
            Some(value) => values.push(value),
            None => prose += line,
        }
        rest = after;
    }
    let alike = |pair: &[Value]| match pair {
        [Value::Object(a), Value::Object(b)] => a.keys().any(|key| b.contains_key(key)),
        _ => false,
    };
    if values.len() > 1 && values.windows(2).all(alike) {
        values = vec![Value::Array(values)];
    }
    (prose, values)
}

/// Leaves each large array of objects as a string, in the first `depth` levels.
fn parse(json: &str, depth: usize) -> serde_json::Result<Value> {
    match json {
        _ if json.len() < LARGE_BYTES || depth == 0 => serde_json::from_str(json),
        _ if records::begin(json) => Ok(json.into()),
        _ if json.starts_with('{') => {
            serde_json::Deserializer::from_str(json).deserialize_map(Fields(depth - 1))
        }
        _ => serde_json::from_str(json),
    }
}

/// Reads an object whose fields are parsed to this depth.
struct Fields(usize);

impl<'a> Visitor<'a> for Fields {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = serde_json::Map::new();
        while let Some((key, json)) = fields.next_entry::<String, &RawValue>()? {
            let depth = if HEADER_KEYS.contains(&key.as_str()) {
                0
            } else {
                self.0
            };
            object.insert(
                key,
                parse(json.get(), depth).map_err(serde::de::Error::custom)?,
            );
        }
        Ok(object.into())
    }
}
