//! `onlooker tools` and `tools approve`.

use super::*;

fn lock(app: &App) -> String {
    std::fs::read_to_string(app.path("onlooker.lock")).unwrap()
}

#[test]
fn an_admin_sees_each_change_and_can_take_some() {
    let app = app();
    app.approve(json!({}));
    app.mcp
        .define("get_menu", json!({"description": "Soup\u{200b}\u{1b}[2J"}));
    app.mcp.define("get_weather", json!({}));
    app.mcp
        .set(|server| server.tools.retain(|tool| tool["name"] != "track_delivery"));
    let states = || {
        let (code, states) = app.tools();
        let state = |name| {
            states
                .get(&format!("lunch/{name}"))
                .map_or("gone", String::as_str)
        };
        format!(
            "{code} {}",
            ["get_menu", "get_weather", "track_delivery"]
                .map(state)
                .join(" ")
        )
    };
    assert_eq!(states(), "1 changed new missing");

    let unanswered = Output::of(app.command(&["tools", "approve"]), "y\n");
    assert!(
        unanswered.code == 2 && unanswered.err.contains("--yes"),
        "{unanswered:?}"
    );
    assert_eq!(states(), "1 changed new missing");

    let shown = Output::of(app.command(&["tools", "approve"]), "n\n\ny\nq\n").ok();
    assert!(
        shown.contains(r#"+  "description": "Soup\u200b\u001b[2J""#),
        "{shown}"
    );
    assert_eq!(states(), "1 changed approved missing");

    app.run(&[
        "tools",
        "approve",
        "lunch",
        "--yes",
        "--tool",
        "track_delivery",
    ])
    .ok();
    assert_eq!(states(), "1 changed approved gone");
    app.approve(json!({}));
    assert_eq!(states(), "0 approved approved gone");
    assert_eq!(app.run(&["tools", "approve", "dinner"]).code, 2);
}

#[test]
fn a_server_that_is_down_keeps_its_pins() {
    let (app, depot) = (app(), Mcp::default());
    depot.define("get_stock", json!({}));
    app.approve(json!({"servers": {"depot": app.over_http(&depot)}}));
    depot.stop();
    app.mcp.define("get_weather", json!({}));

    let approval = app.run(&["tools", "approve", "--yes"]);

    assert!(
        approval.code == 1 && approval.out.contains("depot is down"),
        "{approval:?}"
    );
    assert!(lock(&app).contains("get_stock") && lock(&app).contains("get_weather"));
    assert!(!lock(&app).contains("127.0.0.1"));
    app.run(&["tools", "approve", "--yes", "lunch"]).ok();
    assert!(lock(&app).contains("get_stock"));
    app.approve(json!({"servers": {"depot": null}}));
    assert!(!lock(&app).contains("get_stock"));
}

#[test]
fn a_damaged_lock_stops_a_start_but_not_a_running_bot() {
    let app = app();
    let chat = app.slack.chat();
    app.approve(json!({}));
    app.serve(&chat);

    std::fs::write(
        app.path("onlooker.lock"),
        format!("<<<<<<< HEAD\n{}", lock(&app)),
    )
    .unwrap();

    until("the warning", || {
        app.log().contains("keeping the last good lock")
    });
    chat.ask(&Order::new(1));
    let refused = app.run(&["ask", "Hello?"]);
    assert!(
        refused.code == 2 && refused.err.contains("tools approve"),
        "{refused:?}"
    );
    app.approve(json!({}));
    assert_answers(&app);
}

#[test]
fn a_tool_does_not_change_with_the_size_of_its_listing() {
    let app = app();
    app.mcp
        .define("get_menu", json!({"annotations": {"category": "food"}}));
    app.approve(json!({}));

    app.mcp.define(
        "get_manual",
        json!({"description": "Read on. ".repeat(10_000)}),
    );

    assert_eq!(app.tools().1["lunch/get_menu"], "approved");
}
