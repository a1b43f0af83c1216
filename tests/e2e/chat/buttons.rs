//! Buttons, which check who pressed them.

use super::*;

on_both_platforms!(
    only_the_asker_can_stop_a_question,
    ratings_are_saved_to_the_audit,
    sources_are_shown_privately_to_those_with_the_tools,
    a_private_answer_can_be_shared,
    sharing_needs_the_channel_to_have_each_tool_used,
    results_of_a_withdrawn_tool_are_neither_shown_nor_recalled,
);

/// Presses a button, and returns the private message that only this person gets for it.
#[track_caller]
fn press_for_note(chat: &Chat, post: &Post, verb: &str) -> Post {
    let newest = chat.said().pop().unwrap().id;
    chat.press(post, verb);
    let is_note = |note: &Post| {
        note.id > newest && note.only_for.as_deref() == Some(chat.user()) && !note.text.is_empty()
    };
    chat.sees_post("a private note", is_note)
}

fn only_the_asker_can_stop_a_question(app: &App, chat: &Chat) {
    let order = Order::new(1);
    app.mcp.hold("find_order");
    serve(app, chat);
    chat.mention(&order.question);
    let working = placeholder(chat);

    press_for_note(&chat.by(chat.bob), &working, "stop");
    assert_eq!(app.audit()[0]["outcome"], "pending");
    chat.press(&working, "stop");

    assert_eq!(app.exchange(&order.id)["outcome"], "stopped");
    settle(app);
    let ended = chat.said().remove(0);
    assert!(
        ended.id == working.id && ended.text.contains("Stopped") && ended.button("stop").is_none(),
        "{ended:#?}"
    );
}

fn ratings_are_saved_to_the_audit(app: &App, chat: &Chat) {
    let bob = chat.by(chat.bob);
    serve(app, chat);
    let answer = chat.ask(&Order::new(1));

    chat.press(&answer, "helpful");
    bob.press(&answer, "unhelpful");
    bob.submit("It was the wrong order.");

    until("both ratings", || {
        let exchange = app.audit().remove(0);
        let rated = |user: &str, helpful: bool, reason: &str| {
            let wanted = (&json!(user), &json!(helpful), &json!(reason));
            items(&exchange["ratings"])
                .iter()
                .any(|rating| (&rating["user"], &rating["helpful"], &rating["reason"]) == wanted)
        };
        rated(chat.alice, true, "") && rated(chat.bob, false, "It was the wrong order.")
    });
    assert_eq!(chat.said()[0].text, answer.text);
}

fn sources_are_shown_privately_to_those_with_the_tools(app: &App, chat: &Chat) {
    let rows =
        json!({"columns": ["dish", "sold"], "rows": [["Quince soup", 41], ["Rye bread", 17]]});
    app.mcp.returns("get_menu", mcp::structured(rows));
    app.model.steps([
        call("get_menu", json!({"restaurant_id": "harbour"})),
        say("Two dishes."),
    ]);
    let alice = json!({"channels": ["*"], "users": [chat.alice], "tools": ["lunch/*"]});
    serve_with(
        app,
        chat,
        json!({"access": [alice, {"channels": ["*"], "tools": ["lunch/find_*"]}]}),
    );
    chat.mention("What sold?");
    let answer = chat.sees("Two dishes.");

    let refusal = press_for_note(&chat.by(chat.bob), &answer, "sources");
    let sources = press_for_note(chat, &answer, "sources");

    assert!(
        !refusal.text.contains("Quince") && !refusal.text.contains("harbour"),
        "{}",
        refusal.text
    );
    assert!(
        ["harbour", "Quince soup", "rows: 2"]
            .iter()
            .all(|part| sources.text.contains(part)),
        "{}",
        sources.text
    );
    assert_eq!(chat.said()[0].text, answer.text);
}

fn a_private_answer_can_be_shared(app: &App, chat: &Chat) {
    serve(app, chat);

    let shared = share(chat, &Order::new(1));

    assert_eq!(
        (shared.channel.as_str(), shared.button("share")),
        (chat.channel, None)
    );
    assert_eq!(chat.ask(&Order::new(2)).button("share"), None);
    assert_eq!(chat.pings(), [""; 0]);
}

fn sharing_needs_the_channel_to_have_each_tool_used(app: &App, chat: &Chat) {
    let order = Order::new(1);
    let in_private = json!({"users": [chat.alice], "tools": ["lunch/*"]});
    serve_with(
        app,
        chat,
        json!({"access": [in_private, {"channels": ["*"], "tools": ["lunch/get_menu"]}]}),
    );
    chat.slash_privately(&order.question);
    let looked_up = chat.sees(&order.code);
    app.model
        .steps([say(format!("As I said, {}.", order.code))]);
    chat.slash_privately("Say that again?");
    let repeated = chat.sees("As I said");

    for answer in [looked_up, repeated] {
        press_for_note(chat, &answer, "share");
    }

    assert!(chat.said().iter().all(|post| post.only_for.is_some()));
}

fn results_of_a_withdrawn_tool_are_neither_shown_nor_recalled(app: &App, chat: &Chat) {
    app.mcp
        .returns("get_menu", mcp::result(r#"[{"dish": "Quince soup"}]"#));
    app.model.steps([
        call("get_menu", json!({"restaurant_id": "harbour"})),
        say("One dish."),
    ]);
    serve(app, chat);
    let question = chat.mention("What is on?");
    let answer = chat.sees("One dish.");
    settle(app);
    app.kill();
    serve_with(
        app,
        chat,
        json!({"servers": {"lunch": {"allow": ["find_order"]}}}),
    );
    app.model.steps([
        call("results_query", json!({"sql": "SELECT * FROM r1"})),
        say("It is gone."),
    ]);

    let sources = press_for_note(chat, &answer, "sources");
    chat.under(&question).mention("Which dish?");

    chat.sees("It is gone.");
    assert!(!sources.text.contains("Quince"), "{}", sources.text);
    assert!(
        app.model
            .requests()
            .iter()
            .skip(2)
            .all(|request| !request.raw.contains("Quince"))
    );
}
