//! Lengths of time, as admins write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const EXPECTED: &str = r#"expected a duration in quotes, such as "30s", "3m", "12h" or "90d""#;

/// Reads a positive span such as `500ms`, `30s`, `3m` or `90d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    length.is_positive().then(|| length.unsigned_abs())
}

/// As [`parse_duration`], for `#[serde(deserialize_with)]`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer).map_err(|_| D::Error::custom(EXPECTED))?;
    parse_duration(&text)
        .ok_or_else(|| D::Error::custom(format!("{EXPECTED}, and above zero; found {text:?}")))
}

/// As [`duration`], for a key that may be left out.
pub fn optional_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}
