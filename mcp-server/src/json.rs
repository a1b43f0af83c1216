//! Slims JSON down to what is worth giving to a model.

use serde_json::Value;

/// The value at a dotted `path`. A list on the way gives the list of its items' values.
pub(crate) fn pick(value: &Value, path: &str) -> Value {
    if let Value::Array(items) = value {
        return items.iter().map(|item| pick(item, path)).collect();
    }
    // A key may itself hold a dot, so the whole path is tried first.
    if let Some(found) = value.get(path) {
        return found.clone();
    }
    match path.split_once('.') {
        Some((key, rest)) => pick(&value[key], rest),
        None => Value::Null,
    }
}

/// `value` with nulls left out of its objects, at any depth.
pub(crate) fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        other => other,
    }
}
