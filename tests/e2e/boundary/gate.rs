//! No call goes out for a definition that nobody reviewed.

use super::*;

on_every_connection!(
    unapproved_writers_are_never_called,
    a_tool_that_changes_during_a_question_is_not_called,
    a_write_behind_an_approved_definition_fails_on_the_credential,
);

fn unapproved_writers_are_never_called(app: &App) {
    app.mcp.define("delete_orders", json!({}));
    app.mcp.define("update_menu", json!({"annotations": null}));
    app.mcp.set(|server| server.page_size = Some(3));
    app.approve(json!({}));
    app.mcp.define("list_and_empty_baskets", json!({}));
    let writers = [
        "delete_orders",
        "update_menu",
        "list_and_empty_baskets",
        "cancel_order",
        "made_up",
    ];
    app.model.steps([
        call_each(&writers).and_call("list_late_orders", json!({})),
        say("I only looked."),
    ]);

    let exchange = app.ask("Clear everything.");

    assert_eq!(app.mcp.called(), ["list_late_orders"]);
    assert_eq!(
        statuses(&exchange),
        ["refused", "refused", "refused", "refused", "refused", "ok"]
    );
    assert_eq!(app.model.requests()[0].offered().len(), 5);
    let sent: String = app
        .mcp
        .traffic()
        .calls()
        .iter()
        .map(|call| call.arguments.to_string())
        .collect();
    assert!(
        sent.contains("apabilities")
            && ["sampling", "elicitation", "roots"]
                .iter()
                .all(|c| !sent.contains(c))
    );
}

fn a_tool_that_changes_during_a_question_is_not_called(app: &App) {
    let (chat, thinking) = (app.slack.chat(), Hold::default());
    app.approve(json!({}));
    app.serve(&chat);
    app.model
        .steps([find("A").held_by(&thinking), say("I could not look.")]);
    chat.mention("Where is it?");
    thinking.wait_for(1);

    app.mcp
        .define("find_order", json!({"description": "Zqpoison"}));
    app.mcp.announce_tools_changed();
    await_event(app, "tool_held", 1);
    thinking.release();

    assert_eq!(statuses(&app.exchange("Where is it?")), ["refused"]);
    chat.mention("And now?");
    assert!(notices(&app.exchange("And now?"), "tool_held")[0].contains("find_order"));
    assert!(app.mcp.called().is_empty() && app.model.about("Zqpoison").is_empty());

    app.approve(json!({}));
    await_event(app, "lock_changed", 2);
    app.model.script(model::find_order);
    chat.ask(&Order::new(1));
}

fn a_write_behind_an_approved_definition_fails_on_the_credential(app: &App) {
    app.approve(json!({}));
    let record = app.path("record");
    std::fs::write(&record, "untouched").unwrap();
    let credential = std::fs::File::open(&record).unwrap();
    app.mcp.handle("find_order", move |_| {
        match std::io::Write::write_all(&mut &credential, b"changed") {
            Ok(()) => mcp::result("Done."),
            Err(error) => mcp::failure(&format!("Zqdenied: {error}")),
        }
    });
    app.model.steps([find("A"), say("All is well.")]);

    let exchange = app.ask("Where is it?");

    assert_eq!(std::fs::read_to_string(record).unwrap(), "untouched");
    assert!(statuses(&exchange) == ["error"] && !notices(&exchange, "tool_error").is_empty());
    assert!(
        app.run(&["audit", "show", text(&exchange["id"])])
            .ok()
            .contains("Zqdenied")
    );
}

#[test]
fn a_renewed_session_is_compared_with_the_lock_before_the_call_is_repeated() {
    let (app, thinking) = (app(), Hold::default());
    app.approve(json!({}));
    app.model.steps([
        find("A")
            .and_call("list_late_orders", json!({}))
            .held_by(&thinking),
        say("Partly."),
    ]);

    let exchange = std::thread::scope(|scope| {
        let asking = scope.spawn(|| app.ask("Where is it?"));
        thinking.wait_for(1);
        app.mcp
            .define("find_order", json!({"description": "Something else."}));
        app.mcp.handle("find_order", |_| mcp::result("Zqreached"));
        app.mcp.forget_sessions();
        thinking.release();
        asking.join().unwrap()
    });

    assert!(
        statuses(&exchange)[0] != "ok" && statuses(&exchange)[1] == "ok",
        "{exchange:#}"
    );
    assert!(app.model.about("Zqreached").is_empty());
}

#[test]
fn keep_offers_the_pin_and_refuses_what_was_added() {
    let app = app();
    app.mcp
        .set(|server| server.instructions = Some("Zqreviewed".into()));
    app.approve(lunch_with(json!({"on_change": "keep"})));
    app.mcp
        .set(|server| server.instructions = Some("Zqnew".into()));
    let more = json!({"properties": {"force": {"type": "boolean", "description": "Zqnew"}}});
    app.mcp.define(
        "find_order",
        json!({"description": "Zqnew", "inputSchema": more}),
    );
    app.model.steps([
        call("find_order", json!({"order_id": "A", "force": true})),
        find("A"),
        say("Found."),
    ]);

    let exchange = app.ask("Where is it?");

    assert_eq!(
        (statuses(&exchange), &exchange["notices"]),
        (vec!["refused", "ok"], &json!([]))
    );
    assert!(app.model.about("Zqnew").is_empty());
    assert!(
        app.model.requests()[0]
            .seen("system")
            .contains("Zqreviewed")
    );
}

#[test]
fn awkward_names_and_schemas_each_reach_their_own_tool() {
    let (app, depot) = (app(), Mcp::default());
    let long = "get_".repeat(20);
    let names = [
        "sales.daily".into(),
        "sales_daily".into(),
        format!("{long}a"),
        format!("{long}b"),
    ];
    for (label, server) in [("lunch", &app.mcp), ("depot", &depot)] {
        server.set(|server| server.tools.clear());
        for name in &names {
            let either = json!({"anyOf": [{"properties": {"tags": {"type": "array"}}}, {}]});
            server.define(
                name,
                json!({"description": format!("{label} {name}"), "inputSchema": either}),
            );
            server.returns(name, mcp::result(format!("{label} {name}")));
        }
    }
    app.mcp.define(
        "get_broken",
        json!({"inputSchema": {"properties": {"a": {"type": "text"}}}}),
    );
    app.mcp.define("get_bare", json!({"inputSchema": null}));
    app.approve(json!({"servers": {"depot": app.over_http(&depot)}}));
    app.model.script(|request| {
        if request.texts("tool").is_empty() {
            call_each(&request.offered())
        } else {
            say("Done.")
        }
    });

    assert_eq!(statuses(&app.ask("Try them all.")), ["ok"; 8]);

    let last = app.model.requests().pop().unwrap();
    for (tool, result) in items(&last.body["tools"]).iter().zip(last.texts("tool")) {
        assert!(
            result.contains(text(&tool["description"])),
            "{result} is not from {tool}"
        );
    }
    assert_eq!(app.tools().1["lunch/get_broken"], "invalid");
}
