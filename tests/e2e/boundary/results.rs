//! What comes back from a tool.

use super::*;

on_every_connection!(
    errors_are_told_from_data,
    every_digit_and_block_reaches_the_model,
    large_results_reach_their_own_callers,
    a_huge_result_fails_alone
);

fn ask_for(app: &App, results: &[(&str, Value)]) -> Value {
    for (name, result) in results {
        app.mcp.define(name, json!({}));
        app.mcp.returns(name, result.clone());
    }
    app.approve(json!({}));
    app.model.steps([
        call_each(&Vec::from_iter(results.iter().map(|(name, _)| *name))),
        say("All is well."),
    ]);
    app.ask("Any news?")
}

fn errors_are_told_from_data(app: &App) {
    app.mcp.define(
        "get_misshapen",
        json!({"outputSchema": {"properties": {"count": {"type": "integer"}}}}),
    );
    app.configure(lunch_with(json!({"error_pattern": "^Villa:"})));
    let results = [
        ("get_flagged", mcp::failure("no")),
        ("get_dressed", mcp::result("Database error: no such table")),
        (
            "get_object",
            mcp::structured(json!({"error": "permission denied"})),
        ),
        ("get_foreign", mcp::result("Villa: engin tafla")),
        ("get_misshapen", mcp::structured(json!({"count": "many"}))),
        (
            "get_null",
            mcp::structured(json!({"error": null, "dish": "soup"})),
        ),
        ("get_prose", mcp::result("The courier reported an error.")),
    ];

    let exchange = ask_for(app, &results);

    assert_eq!(
        statuses(&exchange),
        ["error", "error", "error", "error", "error", "ok", "ok"]
    );
    assert_eq!(notices(&exchange, "tool_error").len(), 5);
}

fn every_digit_and_block_reaches_the_model(app: &App) {
    app.mcp.set(|server| server.streams = true);
    let payment = r#"{
        "content": [
            {"type": "text", "text": "Zqsummary", "annotations": {"priority": 0.5}},
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
            {"type": "hologram"}
        ],
        "structuredContent": {"id": 9007199254740993123, "rate": 1234567890.123456789}
    }"#;
    let plain =
        r#"{"content": [], "structuredContent": {"id": 98765432109876543210123, "rate": 0.10}}"#;
    let [payment, plain] = [payment, plain].map(|json| serde_json::from_str(json).unwrap());

    ask_for(app, &[("get_payment", payment), ("get_plain", plain)]);

    let seen = app.model.requests()[1].seen("tool");
    let parts = [
        "Zqsummary",
        "image/png",
        "hologram",
        "9007199254740993123",
        "1234567890.123456789",
    ];
    for part in parts.into_iter().chain(["98765432109876543210123", "0.10"]) {
        assert!(seen.contains(part), "{part} is not in {seen}");
    }
}

fn large_results_reach_their_own_callers(app: &App) {
    app.mcp
        .set(|server| server.streams = server.era == Era::Modern);
    app.mcp.define(
        "get_misshapen",
        json!({"outputSchema": {"required": ["count"]}}),
    );
    let rows = |count, dish| json!({"rows": vec![json!({"dish": dish, "id": 9_007_199_254_740_993_u64}); count]});
    let results = [
        ("get_soups", mcp::structured(rows(30_000, "soup"))),
        ("get_note", mcp::result("Closed on Friday.")),
        ("get_salads", mcp::structured(rows(3_000, "salad"))),
        ("get_misshapen", mcp::structured(rows(3_000, "stew"))),
        ("get_trace", mcp::failure(&"at line 1\n".repeat(20_000))),
    ];

    let exchange = ask_for(app, &results);

    assert_eq!(statuses(&exchange), ["ok", "ok", "ok", "error", "error"]);
    let requests = app.model.requests();
    let seen = requests[1].texts("tool");
    assert!(
        seen[0].contains("30000 rows") && seen[0].contains("|soup|9007199254740993|"),
        "{}",
        seen[0]
    );
    assert!(
        seen[1].contains("Friday") && seen[2].contains("3000 rows") && seen[2].contains("salad")
    );
}

fn a_huge_result_fails_alone(app: &App) {
    app.configure(lunch_with(json!({"timeout": "60s"})));
    // One HTTP era streams it and the other does not.
    app.mcp
        .set(|server| server.streams = server.era == Era::Modern);

    let exchange = ask_for(
        app,
        &[
            ("get_archive", mcp::result("x".repeat(17 << 20))),
            ("get_note", mcp::result("Soup.")),
        ],
    );

    assert_eq!(statuses(&exchange), ["error", "ok"]);
    assert!(app.model.requests()[1].seen("tool").contains("16 MiB"));
    assert_eq!(app.mcp.called().len(), 2);
}

#[test]
fn more_huge_results_in_one_round_than_there_are_slots_all_arrive() {
    let app = app();
    let names = [
        "get_a", "get_b", "get_c", "get_d", "get_e", "get_f", "get_g",
    ];

    let exchange = ask_for(
        &app,
        &names.map(|name| (name, mcp::result(format!("{name}{}", " ".repeat(2 << 20))))),
    );

    assert_eq!(statuses(&exchange), ["ok"; 7]);
}

#[test]
fn protocol_and_http_errors_reach_the_asker() {
    let app = app();
    app.approve(json!({}));
    for fault in [
        Fault::Refuse("-32603"),
        Fault::Status(500),
        Fault::Status(401),
        Fault::Status(200),
    ] {
        app.mcp.traffic().fail_once("tools/call", fault.clone());
        app.model.steps([find("A"), say("All is well.")]);

        let exchange = app.ask("Any news?");

        assert_eq!(
            (statuses(&exchange), notices(&exchange, "tool_error").len()),
            (vec!["error"], 1),
            "{fault:?}"
        );
    }
}
