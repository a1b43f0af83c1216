//! What the asker and the model are told when the rows say otherwise, and how tables and receipts read.

use crate::support::*;

const SHOPS: &str = "restaurant,orders,revenue_usd\nGreen Spoon,412,410902\nNoodle Barn,377,5097\nTaco Yard,120,880";

on_both_platforms!(a_table_is_grouped_and_its_receipt_is_plain);

#[test]
fn a_figure_of_another_row_is_sent_back_with_what_the_data_holds() {
    let app = app();
    offer_report(&app, SHOPS);

    let exchange = ask_with(&app, [report(), say("Noodle Barn had 412 orders.")]);

    assert_eq!(exchange["unverified"], json!(["412"]));
    assert_has(
        &app.model.requests()[2].seen("user"),
        "Noodle Barn: orders = 377",
    );
    assert_eq!(
        notices(&exchange, "unverified"),
        ["The data says otherwise: “412” (Noodle Barn: orders = 377)"]
    );
}

#[test]
fn a_unit_in_a_tools_definition_is_used() {
    let app = app();
    app.mcp.define(
        "get_report",
        json!({"description": "An invoice. `amt` is in cents."}),
    );
    app.mcp
        .returns("get_report", mcp::result(r#"{"amt": 546048}"#));
    app.approve(json!({}));

    let flagged = |answer: &str| ask_with(&app, [report(), say(answer)])["unverified"].clone();

    assert_eq!(flagged("They owe $5,460.48."), json!([]));
    assert_eq!(flagged("They owe $546,048."), json!(["$546,048"]));
}

#[test]
fn a_question_back_gets_no_warning_and_a_claim_beside_one_does() {
    let app = app();
    app.approve(json!({}));

    let question = ask_with(
        &app,
        [say("Do you mean the last 7 days, or the last 30 days?")],
    );
    assert_eq!(
        (&question["notices"], app.model.requests().len()),
        (&json!([]), 1)
    );

    let claim = ask_with(&app, [say("Sales are up. Shall I split them by day?")]);
    assert_eq!(notices(&claim, "no_lookup").len(), 1);
}

fn a_table_is_grouped_and_its_receipt_is_plain(app: &App, chat: &Chat) {
    app.use_platform(chat);
    let schema = json!({"type": "object", "properties": {"day": {"type": "string"}}});
    app.mcp.define("get_report", json!({"inputSchema": schema}));
    app.mcp.returns("get_report", mcp::result(SHOPS));
    app.approve(json!({}));
    app.serve(chat);
    let slip = call("get_report", json!({"day": ["Monday"]}));
    app.model.steps([
        slip,
        report(),
        show("table", "SELECT * FROM r1"),
        say("Here it is."),
    ]);

    chat.mention("Show me.");

    chat.sees("Looked up: get report");
    let shown = chat.shown();
    assert_has(&shown, "$410,902");
    assert!(
        !shown.contains("failed") && !shown.contains("results"),
        "{shown}"
    );
}
