//! Whether a result is old data that its server could not refresh.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::parse::ParsedResult;
use super::partial::as_count;

/// How old the data is, if the result has `"refresh_failed": true`, as those of `onlooker data` do.
pub fn age(parsed: &ParsedResult) -> Option<Duration> {
    let envelope = parsed
        .other_json
        .iter()
        .find(|value| value["refresh_failed"] == Value::Bool(true))?;
    // The time is used first, since a result may be recalled long after it came.
    let as_of = envelope["as_of"]
        .as_str()
        .and_then(|time| time.parse::<Timestamp>().ok());
    let since =
        as_of.and_then(|time| Duration::try_from(Timestamp::now().duration_since(time)).ok());
    let seconds = as_count(&envelope["age_seconds"]).unwrap_or(0);
    Some(since.unwrap_or(Duration::from_secs(seconds as u64)))
}
