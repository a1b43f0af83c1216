//! A question is answered from a lookup, and recorded.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use crate::support::*;

const SERVER_KEY: &str = "lk-Yb6tQm2ZxN8cVr4s";

on_both_platforms!(
    a_mention_and_a_command_are_answered_and_audited,
    nothing_is_shown_before_it_is_recorded
);

#[test]
fn ask_answers_from_a_lookup_and_records_it() {
    let (app, order) = (app(), Order::new(1));
    app.mcp.set(|server| {
        server.tools.reverse();
        server.page_size = Some(2);
        server.credential = Some(("x-api-key", SERVER_KEY.into()));
    });
    app.set_env("LUNCH_KEY", SERVER_KEY);
    app.approve(json!({"servers": {"lunch": {"headers": {"x-api-key": "${LUNCH_KEY}"}}}}));

    let exchange = app.ask(&order.question);

    assert!(
        text(&exchange["answer"]).contains(&order.code),
        "{exchange:#}"
    );
    assert_eq!(
        (&exchange["notices"], &exchange["unverified"]),
        (&json!([]), &json!([]))
    );
    let [stored] = &app.audit()[..] else {
        panic!("one exchange")
    };
    for key in [
        "id", "asked_at", "platform", "user", "question", "answer", "outcome",
    ] {
        assert_eq!(stored[key], exchange[key], "{key}");
    }
    let lookup = &stored["lookups"][0];
    assert!(
        ["server", "tool", "arguments", "status"]
            .iter()
            .all(|key| lookup[key] == exchange["lookups"][0][key])
    );
    let summary = ["server", "tool", "status"].map(|key| text(&lookup[key]));
    assert_eq!(
        (summary, &lookup["arguments"]),
        (
            ["lunch", "find_order", "ok"],
            &json!({"order_id": order.id})
        )
    );
    assert!(text(&lookup["result"]).contains(&order.code));
    assert_eq!(
        (text(&stored["platform"]), text(&stored["model"])),
        ("terminal", model::MODEL_NAME)
    );
    assert!(
        items(&stored["tools"]).contains(&json!("lunch/get_menu"))
            && stored["servers"][0]["up"] == true
    );
    assert_eq!(
        stored["tokens"]["input"],
        app.model
            .requests()
            .iter()
            .map(|request| request.tokens())
            .sum::<usize>()
    );
    assert!(
        app.run(&["audit", "show", text(&stored["id"])])
            .ok()
            .contains(&order.code)
    );
    assert!(
        app.run(&["audit", "list"])
            .ok()
            .contains(text(&stored["id"]))
    );
    assert!(
        app.store_files()
            .iter()
            .all(|file| file.metadata().unwrap().permissions().mode() & 0o077 == 0)
    );
    assert!(app.on_disk(&order.id) && !app.on_disk(SERVER_KEY));
}

#[test]
fn each_transport_and_era_answers() {
    for era in [Era::Sessions, Era::Sessionless, Era::Modern] {
        let (app, [by_http, by_stdio]) = (app(), orders());
        app.mcp
            .set(|server| (server.era, server.streams) = (era, era == Era::Sessions));
        app.approve(json!({}));
        assert!(
            text(&app.ask(&by_http.question)["answer"]).contains(&by_http.code),
            "{era:?}"
        );
        app.approve(json!({"servers": {"lunch": app.over_stdio(&app.mcp)}}));
        assert!(
            text(&app.ask(&by_stdio.question)["answer"]).contains(&by_stdio.code),
            "{era:?}"
        );
    }
}

#[test]
fn a_terminal_conversation_shows_each_lookup_and_remembers() {
    let (app, [first, second]) = (app(), orders());
    app.approve(json!({}));

    let output = Output::of(
        app.command(&["ask"]),
        &format!("{}\n{}\n", first.question, second.question),
    );

    assert!(output.err.contains("find_order"), "{output:#?}");
    let answers = output.ok();
    assert!(answers.contains(&first.code) && answers.contains(&second.code));
    assert!(
        app.model.about(&second.id)[0]
            .seen("assistant")
            .contains(&first.code)
    );
}

#[test]
fn what_varies_stays_out_of_the_prefix() {
    let (app, [first, second]) = (app(), orders());
    app.approve(json!({"instructions": "Soup is served cold.", "timezone": "Pacific/Kiritimati"}));

    let asked_at: jiff::Timestamp = text(&app.ask(&first.question)["asked_at"]).parse().unwrap();
    app.ask(&second.question);

    let (requests, day) = (
        app.model.requests(),
        asked_at.in_tz("Pacific/Kiritimati").unwrap(),
    );
    let (system, user) = (requests[0].seen("system"), requests[0].seen("user"));
    assert!(system.contains("Soup is served cold.") && system.contains("language"));
    for stamp in ["%F", "%G-W%V", "%A"].map(|format| day.strftime(format).to_string()) {
        assert!(user.contains(&stamp) && !system.contains(&stamp), "{stamp}");
    }
    for request in &requests {
        assert_eq!(
            (&request.body["system"], &request.body["tools"]),
            (&requests[0].body["system"], &requests[0].body["tools"])
        );
        assert!(request.raw.contains("cache_control"));
    }
    assert!(requests[1].transcript.starts_with(&requests[0].transcript));
}

#[test]
fn a_second_serve_on_one_file_exits_1() {
    let (app, order) = (app(), Order::new(1));
    let chat = app.slack.chat();
    app.approve(json!({}));
    app.serve(&chat);

    assert_eq!(app.run(&["serve"]).code, 1);

    chat.ask(&order);
    assert_eq!(app.ask(&order.question)["outcome"], "answered");
}

fn a_mention_and_a_command_are_answered_and_audited(app: &App, chat: &Chat) {
    let [mentioned, commanded] = orders();
    app.approve(json!({}));
    app.serve(chat);

    let question = chat.mention(&mentioned.question);
    chat.by(chat.bob).slash(&commanded.question);

    assert_eq!(chat.sees(&mentioned.code).thread, Some(question.id));
    assert!(
        chat.sees(&commanded.code).text.contains("find"),
        "the receipt names the tool"
    );
    for (order, user) in [(mentioned, chat.alice), (commanded, chat.bob)] {
        let exchange = app.exchange(&order.id);
        let summary =
            ["platform", "channel", "user", "question", "outcome"].map(|key| text(&exchange[key]));
        assert_eq!(
            summary,
            [
                chat.platform,
                chat.channel,
                user,
                &order.question,
                "answered"
            ]
        );
    }
    settle(app);
    assert_eq!(chat.said().len(), 2);
}

fn nothing_is_shown_before_it_is_recorded(app: &App, chat: &Chat) {
    let (home, seen) = (app.home().to_owned(), Arc::new(Mutex::new(Vec::new())));
    let note = {
        let seen = seen.clone();
        move |word: &'static str| {
            let files = ["onlooker.db-wal", "onlooker.db"]
                .map(|name| std::fs::read(home.join(name)).unwrap_or_default());
            seen.lock().unwrap().push((
                word,
                String::from_utf8_lossy(&files.concat()).contains(word),
            ));
        }
    };
    let (at_model, at_call) = (note.clone(), note.clone());
    app.model.script(move |request| {
        if !request.texts("tool").is_empty() {
            return say("Quince-answer");
        }
        at_model("Quince-question");
        call("find_order", json!({"order_id": "Quince-call"}))
    });
    app.mcp.handle("find_order", move |_| {
        at_call("Quince-call");
        mcp::result("Found.")
    });
    chat.watch(move |post| {
        if post.text.contains("Quince-answer") {
            note("Quince-answer");
        }
    });
    app.approve(json!({}));
    app.serve(chat);

    chat.mention("Quince-question");
    chat.sees("Quince-answer");

    assert_eq!(
        *seen.lock().unwrap(),
        [
            ("Quince-question", true),
            ("Quince-call", true),
            ("Quince-answer", true)
        ]
    );
}
