//! Errors dressed as success, told from data that merely mentions one.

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
const ENVELOPE: &str = "code description detail details documentationurl error errorcode errordescription \
    errormessage errors errortype hint id instance jsonrpc message meta msg ok path reason requestid retryable \
    retryafter stack status statuscode success suggestion timestamp title tool traceback traceid type";

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let source = "api|authentication|connection|database|db|execution|fatal|http|internal|mcp|network\
        |permission|query|request|server|sql|sqlite|syntax|tool|unexpected|validation";
    let worded = format!(
        r"(?i:(?:(?:{source}) ){{0,2}}error(?: -?[0-9]+| (?:while )?[a-z]+ing\b[ -9;-~]*)?)"
    );
    Regex::new(&format!(
        r"(?-u)^(?:{worded}|[A-Z][A-Za-z.]*(?:Error|Exception)):"
    ))
    .expect("a valid pattern")
});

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

fn reads_as_error(text: &str, arguments: &Object) -> bool {
    if text.len() > MAX_BYTES {
        return false;
    }
    if text.starts_with('{') {
        return serde_json::from_str(text).is_ok_and(|value| is_envelope(&value, arguments));
    }
    text.lines().count() <= MAX_LINES && OPENING.is_match(text.trim_start_matches(['❌', ' ']))
}

/// Whether the object reports a failure and holds no data. The record of a failed job is data.
fn is_envelope(value: &Value, arguments: &Object) -> bool {
    let Some(fields) = value.as_object() else {
        return false;
    };
    let names_error = says_something(&value["error"]) || value["errors"].get(0).is_some();
    let not_ok = value["ok"] == false || value["success"] == false || value["status"] == "error";
    if names_error == not_ok {
        return names_error;
    }
    // An error may repeat what was asked for, but with a status beside it that is a record.
    let has_status = value["status"]
        .as_str()
        .is_some_and(|status| status != "error");
    fields
        .iter()
        .filter(|(_, value)| value.is_number() || says_something(value))
        .all(|(key, _)| {
            let word = key.to_lowercase().replace(['_', '-'], "");
            let identifies = word == "id" || arguments.contains_key(key);
            if identifies {
                !has_status
            } else {
                ENVELOPE.split(' ').any(|known| known == word)
            }
        })
}

fn says_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Number(_) => false,
        Value::Bool(set) => *set,
        Value::String(text) => !text.is_empty() && !text.eq_ignore_ascii_case("none"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
