//! Tools that are too many to send.

use super::*;

#[test]
fn the_model_searches_and_calls_only_what_the_asker_may_use() {
    let app = app();
    let chat = app.slack.chat();
    for number in 0..200 {
        let description = format!("Reads shelf {number}. {}", "It has many boxes. ".repeat(20));
        app.mcp.define(
            &format!("get_shelf_{number}"),
            json!({"description": description}),
        );
    }
    app.mcp.define(
        "get_shelf_of_pears",
        json!({"description": "Counts the pears."}),
    );
    app.mcp.define(
        "get_wages",
        json!({"description": "What the pickers of pears are paid."}),
    );
    app.mcp
        .returns("get_shelf_of_pears", mcp::result(r#"{"pears": 437}"#));
    app.use_platform(&chat);
    app.approve(json!({"access": [{"channels": ["*"], "tools": ["lunch/get_shelf_*"]}]}));
    app.serve(&chat);
    let call_by_name = |name: &str| call("tools_call", json!({"name": name, "arguments": {}}));
    app.model.steps([
        call("tools_search", json!({"words": "pears"})),
        call_by_name("lunch__get_wages"),
        call_by_name("lunch__get_shelf_of_pears"),
        say("There are 437."),
    ]);

    chat.mention("How many pears?");

    assert_has(&chat.sees("There are 437").text, "get shelf of pears");
    assert!(
        app.model.requests()[0]
            .offered()
            .iter()
            .all(|name| !name.contains("__"))
    );
    let found = results(&app).remove(0);
    assert!(
        found.contains("Counts the pears") && !found.contains("wages"),
        "{found}"
    );
    assert_eq!(app.mcp.called().len(), 1);
    let exchange = app.exchange("pears");
    assert_eq!(statuses(&exchange), ["ok", "refused", "ok"]);
    assert_eq!(exchange["lookups"][2]["tool"], "get_shelf_of_pears");
}
