//! Why one attempt failed, and whether another is worth making.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Fault;
use super::wire::text;

/// Why one request to the model failed.
#[derive(Debug)]
pub struct AttemptFailure {
    pub fault: Fault,
    pub cause: String,
    pub retry: bool,
    /// How long the provider asked us to wait.
    pub wait: Option<Duration>,
}

impl AttemptFailure {
    pub fn new(fault: Fault, cause: impl Into<String>) -> Self {
        let retry = matches!(fault, Fault::Unreachable | Fault::Busy | Fault::Broken);
        Self {
            fault,
            cause: cause.into(),
            retry,
            wait: None,
        }
    }

    pub fn broken(cause: impl Into<String>) -> Self {
        Self::new(Fault::Broken, cause)
    }

    pub fn unfinished() -> Self {
        Self::broken("the stream ended before its last event")
    }

    pub fn declined() -> Self {
        Self::new(Fault::Declined, "the model declined to answer")
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in an array.
        let error = &parsed.get(0).unwrap_or(&parsed)["error"];
        let by_status = match status {
            401 | 403 => Fault::Key,
            402 => Fault::Quota,
            413 => Fault::TooLong,
            408 | 409 | 429 | 500.. => Fault::Busy,
            _ => Fault::Rejected,
        };
        let message = error["message"].as_str().unwrap_or(body);
        let mut failure = Self::new(
            named_fault(body).unwrap_or(by_status),
            format!("HTTP {status}: {message}"),
        );
        if let Some(Ok(should_retry)) = header(headers, "x-should-retry").map(str::parse) {
            failure.retry = should_retry;
        }
        failure.wait = requested_wait(headers);
        failure
    }

    /// An error that arrived inside a stream, after HTTP 200.
    pub fn from_event(error: &Value) -> Self {
        let whole = error.to_string();
        let refused = [&error["type"], &error["code"]]
            .iter()
            .any(|kind| text(kind).starts_with("invalid_"));
        let by_kind = if refused {
            Fault::Rejected
        } else {
            Fault::Busy
        };
        let fault = named_fault(&whole).unwrap_or(by_kind);
        Self::new(fault, error["message"].as_str().unwrap_or(&whole))
    }

    pub fn advice(&self) -> &'static str {
        match self.fault {
            Fault::Key => "check `api_key` under [model]",
            Fault::Unreachable => "check `base_url` under [model], and that the server is running",
            Fault::Busy => "try again later, or ask the provider for a higher rate limit",
            Fault::Quota => "add credit to the provider's account",
            Fault::TooLong => "set `context_tokens` under [model] to what the model really holds",
            Fault::Declined => "rephrase the question",
            Fault::Broken => "check that `api` under [model] is the API that this server speaks",
            Fault::Rejected => "check `api`, `name` and `base_url` under [model]",
        }
    }
}

/// Faults that the status alone would misreport.
fn named_fault(body: &str) -> Option<Fault> {
    const SIGNS: [(&str, Fault); 8] = [
        ("insufficient_quota", Fault::Quota),
        ("credit balance is too low", Fault::Quota),
        ("prompt is too long", Fault::TooLong),
        ("context_length_exceeded", Fault::TooLong),
        ("exceed_context_size_error", Fault::TooLong),
        ("maximum context length", Fault::TooLong),
        ("authentication_error", Fault::Key),
        ("API_KEY_INVALID", Fault::Key),
    ];
    SIGNS
        .iter()
        .find(|(sign, _)| body.contains(sign))
        .map(|(_, fault)| *fault)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let seconds = match header(headers, "retry-after-ms").map(str::parse::<f64>) {
        Some(Ok(milliseconds)) => milliseconds / 1000.0,
        _ => retry_after_seconds(header(headers, "retry-after")?)?,
    };
    Duration::try_from_secs_f64(seconds).ok()
}

/// `Retry-After` holds a number of seconds, or a date.
fn retry_after_seconds(value: &str) -> Option<f64> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(seconds);
    }
    let at = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
    Some(at.duration_since(Timestamp::now()).as_secs_f64())
}
