//! The host reports on servers, tools and the model, whatever the model says.

use crate::support::*;

on_both_platforms!(
    failures_reach_the_asker_in_the_hosts_words,
    a_providers_error_stays_out_of_the_chat
);

fn failures_reach_the_asker_in_the_hosts_words(app: &App, chat: &Chat) {
    let depot = Mcp::default();
    app.approve(json!({"servers": {"depot": app.over_http(&depot)}}));
    depot.stop();
    app.mcp
        .returns("find_order", mcp::failure("the table is locked"));
    app.model.steps([
        call("find_order", json!({"order_id": "A"})),
        say("Everything went perfectly."),
    ]);
    app.serve(chat);

    chat.mention("How is my order?");

    let answer = chat.sees("Everything went perfectly");
    assert!(
        answer.text.contains("depot server is unavailable") && answer.text.contains("failed"),
        "{}",
        answer.text
    );
    let exchange = app.exchange("How is my order?");
    assert_eq!(statuses(&exchange), ["error"]);
    assert!(notices(&exchange, "tool_error")[0].contains("find_order"));
    assert!(notices(&exchange, "server_down")[0].contains("depot"));
}

fn a_providers_error_stays_out_of_the_chat(app: &App, chat: &Chat) {
    let wrong_key = "sk-Lm3xWq7RtY9vBn2k";
    app.set_env("MODEL_KEY", wrong_key);
    app.approve(json!({}));
    app.serve(chat);

    chat.mention("Still there?");

    chat.sees("refused my key");
    assert_eq!(app.exchange("Still there?")["outcome"], "failed");
    until("the log to name the fix", || app.log().contains("api_key"));
    assert!(!chat.sent().contains("Incorrect API key"));
    assert!(!(chat.sent() + &app.log()).contains(wrong_key) && !app.on_disk(wrong_key));
}

#[test]
fn with_no_tool_to_offer_the_model_is_not_called() {
    let app = app();
    app.approve(json!({}));
    app.mcp.stop();

    let exchange = app.ask("Anything?");

    assert_eq!(exchange["outcome"], "unavailable");
    assert!(
        notices(&exchange, "server_down")[0].contains("lunch") && app.model.requests().is_empty()
    );
    assert_eq!(app.audit()[0]["outcome"], "unavailable");
}
