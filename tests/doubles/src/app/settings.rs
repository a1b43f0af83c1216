//! `onlooker.toml`, from settings written as JSON.

use serde_json::Value;

use crate::text;

/// The clients fall back to the real services, so a section without its loopback address is refused.
#[track_caller]
pub fn file(settings: &Value) -> String {
    for (section, key) in [
        ("slack", "api_url"),
        ("discord", "api_url"),
        ("model", "base_url"),
    ] {
        let local = settings[section].is_null()
            || text(&settings[section][key]).starts_with("http://127.0.0.1:");
        assert!(
            local,
            "[{section}] {key} must be on loopback: call `use_platform` before changing the section"
        );
    }
    toml::to_string(&convert(settings)).expect("settings are a table")
}

fn convert(value: &Value) -> toml::Value {
    match value {
        Value::Null => panic!("TOML has no null"),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(values) => toml::Value::Array(values.iter().map(convert).collect()),
        Value::Object(fields) => toml::Value::Table(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), convert(value)))
                .collect(),
        ),
    }
}
