//! Finds the errors that a server returns as successful results, and tells them from data that mentions an error.

use std::sync::LazyLock;

use anyhow::Context;
use regex::Regex;
use serde_json::Value;

use crate::config::ServerConfig;
use crate::schema::Object;

/// An error message is short. Anything longer is a document, even if it starts with "Error:".
const MAX_BYTES: usize = 8 << 10;
const MAX_LINES: usize = 12;
/// Fields that describe a failure or a request, in lower case and without separators.
const ENVELOPE_FIELDS: &str = "code description detail details documentationurl error errorcode errordescription \
    errormessage errors errortype hint id instance jsonrpc message meta msg ok path reason requestid retryable \
    retryafter stack status statuscode success suggestion timestamp title tool traceback traceid type";

/// Matches the start of "Database error:", "MCP error -32602:", "Error executing tool x:" or "ValueError:".
static ERROR_OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let subject = "api|authentication|connection|database|db|execution|fatal|http|internal|mcp|network\
        |permission|query|request|server|sql|sqlite|syntax|tool|unexpected|validation";
    let worded = format!(
        r"(?i:(?:(?:{subject}) ){{0,2}}error(?: -?[0-9]+| (?:while )?[a-z]+ing\b[ -9;-~]*)?)"
    );
    Regex::new(&format!(
        r"(?-u)^(?:{worded}|[A-Z][A-Za-z.]*(?:Error|Exception)):"
    ))
    .expect("a valid pattern")
});

static BAD_ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)MCP error -32602|input validation error|validation errors? for \w+Arguments")
        .expect("a valid pattern")
});
static MISTAKEN_SQL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)syntax error|error in your SQL syntax|no such (?:column|function)|unknown column|(?:column|function|operator)\b[ -~]* does not exist|must appear in the GROUP BY|ambiguous";
    Regex::new(pattern).expect("a valid pattern")
});

/// Tells whether one server's result is really an error, by the built-in rules and the admin's pattern.
pub struct ErrorDetector {
    built_in: bool,
    pattern: Option<Regex>,
}

impl ErrorDetector {
    pub fn new(config: &ServerConfig) -> anyhow::Result<Self> {
        let pattern = config
            .error_pattern
            .as_deref()
            .map(Regex::new)
            .transpose()
            .context("`error_pattern`")?;
        Ok(Self {
            built_in: config.detect_errors,
            pattern,
        })
    }

    pub fn is_error(&self, text: &str, structured: Option<&Value>, arguments: &Object) -> bool {
        let text = text.trim();
        if self
            .pattern
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(text))
        {
            return true;
        }
        let in_structure = || structured.is_some_and(|value| is_envelope(value, arguments));
        self.built_in && (in_structure() || reads_as_error(text, arguments))
    }
}

/// Whether an error blames the call itself, in the words of the usual SDKs and databases.
pub(crate) fn names_a_mistake(message: &str, arguments: &Object) -> bool {
    let is_sql = |value: &Value| {
        let first_word = value
            .as_str()
            .and_then(|text| text.split_whitespace().next());
        first_word.is_some_and(|word| {
            word.eq_ignore_ascii_case("select") || word.eq_ignore_ascii_case("with")
        })
    };
    BAD_ARGUMENTS.is_match(message)
        || (arguments.values().any(is_sql) && MISTAKEN_SQL.is_match(message))
}

fn reads_as_error(text: &str, arguments: &Object) -> bool {
    if text.len() > MAX_BYTES {
        return false;
    }
    if text.starts_with('{') {
        return serde_json::from_str(text).is_ok_and(|value| is_envelope(&value, arguments));
    }
    text.lines().count() <= MAX_LINES
        && ERROR_OPENING.is_match(text.trim_start_matches(['❌', ' ']))
}

/// Whether the object reports a failure and holds no data. The record of a failed job is data.
fn is_envelope(value: &Value, arguments: &Object) -> bool {
    let Some(fields) = value.as_object() else {
        return false;
    };
    let names_error = says_something(&value["error"]) || value["errors"].get(0).is_some();
    let not_ok = value["ok"] == false || value["success"] == false || value["status"] == "error";
    match (names_error, not_ok) {
        (true, true) => true,
        (false, false) => false,
        // With only one sign, it is an error only if no field holds data.
        _ => holds_no_data(fields, arguments),
    }
}

fn holds_no_data(fields: &Object, arguments: &Object) -> bool {
    let status = fields.get("status").and_then(Value::as_str);
    let has_own_status = status.is_some_and(|status| status != "error");
    for (key, value) in fields {
        if !value.is_number() && !says_something(value) {
            continue;
        }
        let name = key.to_lowercase().replace(['_', '-'], "");
        let is_data = if name == "id" || arguments.contains_key(key) {
            // An error may repeat what was asked for. With a status beside it, though, that is a record.
            has_own_status
        } else {
            !ENVELOPE_FIELDS.split(' ').any(|known| known == name)
        };
        if is_data {
            return false;
        }
    }
    true
}

/// Whether the value is set. A number is not, since `"error": 0.25` is a measurement.
fn says_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Number(_) => false,
        Value::Bool(set) => *set,
        Value::String(text) => !text.is_empty() && !text.eq_ignore_ascii_case("none"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
