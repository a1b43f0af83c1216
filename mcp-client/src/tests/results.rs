use serde_json::{Value, json};

use super::{Bench, config, tool};
use crate::error_detection::ErrorDetector;
use crate::{CallError, CallErrorKind, Output, result};

fn read(settings: &str, fields: Value, result: Value) -> Result<Output, CallError> {
    let tool = Bench::new("allow = ['*']")
        .list(&[tool("get", fields)])
        .approve()
        .first();
    let arguments = json!({"job": "J1"});
    result::interpret(
        result,
        None,
        &tool,
        arguments.as_object().unwrap(),
        &ErrorDetector::new(&config(settings)).unwrap(),
    )
}

fn is_error(settings: &str, text: &str) -> bool {
    read(
        settings,
        json!({}),
        json!({"content": [{"type": "text", "text": text}]}),
    )
    .is_err()
}

#[test]
fn errors_dressed_as_success_are_errors() {
    for text in [
        "Database error: no such table: orders",
        "Error: Only SELECT queries are allowed for read_query",
        "Error executing tool get: boom",
        "MCP error -32602: Invalid arguments",
        "ValueError: not a date",
        r#"{"error": "permission denied"}"#,
        r#"{"error": {"code": 403}, "requestId": "r1", "data": null}"#,
        r#"{"error": "no such job", "job": "J1"}"#,
        r#"{"errors": [{"message": "bad field"}], "data": null}"#,
        r#"{"ok": false}"#,
        r#"{"success": false, "error": "closed", "region": "EC1"}"#,
        r#"{"status": "error", "message": "try later"}"#,
    ] {
        assert!(is_error("", text), "{text}");
        assert!(!is_error("detect_errors = false", text), "{text}");
    }
    assert!(
        read(
            "",
            json!({}),
            json!({"structuredContent": {"error": "denied"}})
        )
        .is_err()
    );
    assert!(is_error("error_pattern = '^Villa:'", "Villa: engin tafla"));
}

#[test]
fn data_that_mentions_an_error_is_data() {
    for text in [
        "The courier reported an error at the door.",
        "Standard error: 0.3",
        "Error rate: 2%",
        "Errors: 0",
        &"ERROR: disk full\n".repeat(40),
        r#"{"error": null, "dish": "soup"}"#,
        r#"{"error": "", "ok": true}"#,
        r#"{"error": 0.25}"#,
        r#"{"errors": []}"#,
        r#"{"job": "J1", "status": "failed", "error": "out of memory"}"#,
        r#"{"payment": 17, "success": false}"#,
        r#"[{"error": "timeout"}]"#,
    ] {
        assert!(!is_error("", text), "{text}");
    }
}

#[test]
fn every_block_is_kept_or_described() {
    let content = json!([
        {"type": "text", "text": "One."},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "memo://a", "text": "Two."}},
        {"type": "resource", "resource": {"uri": "memo://b", "blob": "AAAA"}},
        {"type": "hologram", "name": "soup"},
    ]);
    let text = read("", json!({}), json!({"content": content}))
        .unwrap()
        .text;
    let expected = "One.\n[image not shown: image/png]\nTwo.\n[resource not shown: memo://b]\n[hologram not shown: soup]";
    assert_eq!(text, expected);
}

#[test]
fn a_result_must_keep_to_its_schema_and_be_complete() {
    let promise =
        json!({"outputSchema": {"type": "object", "properties": {"count": {"type": "integer"}}}});
    let kind = |result| {
        read("", promise.clone(), result)
            .err()
            .map(|error| error.kind)
    };
    assert_eq!(kind(json!({"structuredContent": {"count": 2}})), None);
    assert_eq!(
        kind(json!({"isError": true})),
        Some(CallErrorKind::Reported)
    );
    let broken = [
        json!({"structuredContent": {"count": "2"}}),
        json!({"content": []}),
        json!("text"),
    ];
    for result in broken
        .into_iter()
        .chain([json!({"resultType": "input_required"})])
    {
        assert_eq!(
            kind(result.clone()),
            Some(CallErrorKind::Malformed),
            "{result}"
        );
    }
}
