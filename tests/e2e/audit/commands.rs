//! `onlooker audit`.

use std::os::unix::fs::PermissionsExt;

use super::{audit, head};
use crate::support::*;

fn questions(app: &App, filters: &[&str]) -> String {
    let lines = audit(app, &[&["export"], filters].concat()).ok();
    let question =
        |line| text(&serde_json::from_str::<Value>(line).unwrap()["question"]).to_owned();
    lines.lines().map(question).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_verb_takes_the_same_filters_and_needs_only_the_database() {
    let (app, menu) = (app(), call("get_menu", json!({"restaurant_id": "A"})));
    let chat = app.slack.chat();
    app.mcp
        .returns("get_menu", mcp::result(r#"{"cook": "S\u00f3lveig"}"#));
    app.approve(json!({"model": {"prices": {"input": 1000, "output": 1000}}}));
    app.model.steps([
        ModelReply::fail(400, "no"),
        menu,
        say("Crème."),
        say("Hello."),
    ]);
    app.ask("Dee");
    app.ask("Cee");
    app.serve(&chat);
    chat.by(chat.bob).mention("Bee");
    chat.press(&chat.sees("Hello"), "unhelpful");
    until("the rating", || {
        questions(&app, &["--rating", "unhelpful"]) == "Bee"
    });
    app.kill();
    app.set_env("MODEL_KEY", "");
    app.set_env("SLACK_BOT_TOKEN", "");

    let name = text(&app.exchange("Bee")["user_name"]).to_uppercase();
    for (filters, wanted) in [
        (&["--user", chat.bob][..], "Bee"),
        (&["--user", &name], "Bee"),
        (&["--channel", chat.channel], "Bee"),
        (&["--tool", "get_menu"], "Cee"),
        (&["--outcome", "failed"], "Dee"),
        (&["--search", "solveig CREME"], "Cee"),
        (
            &["--platform", "terminal", "--since", "yesterday"],
            "Dee Cee",
        ),
        (&["--until", "last month"], ""),
    ] {
        assert_eq!(questions(&app, filters), wanted, "{filters:?}");
        let count = wanted.split_whitespace().count();
        assert_eq!(
            audit(&app, &[&["stats", "--json"], filters].concat()).json()["questions"],
            count
        );
        assert_eq!(
            audit(&app, &[&["list"], filters].concat())
                .ok()
                .matches("ee\n")
                .count(),
            count
        );
    }
    assert!(audit(&app, &["stats"]).ok().contains("cost "));
    assert!(
        audit(&app, &["search", "sólveig"])
            .ok()
            .contains(text(&app.exchange("Cee")["id"]))
    );
    for bad in [
        ["--since", "01/02/2027"],
        ["--outcome", "fine"],
        ["--search", "?!"],
    ] {
        assert_eq!(audit(&app, &["list", bad[0], bad[1]]).code, 2, "{bad:?}");
    }
}

#[test]
fn stored_text_is_inert_in_a_terminal_and_a_spreadsheet() {
    let (app, loud) = (app(), "=Zq \x1b]0;title\x07 \u{9b}2J \u{202e}");
    app.approve(json!({}));
    app.model.steps([say(loud)]);
    let asked = app.run(&["ask", "--json", loud]);
    let exchange = asked.json();
    assert!(!asked.out.contains(['\u{9b}', '\u{202e}']), "{asked:?}");

    for verb in [
        &["list"][..],
        &["show", text(&exchange["id"])],
        &["export"],
        &["export", "--format", "csv"],
    ] {
        let printed = audit(&app, verb).ok();
        assert!(
            printed.contains("=Zq") && !printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{verb:?}"
        );
        assert!(!printed.contains(",=Zq"));
    }
    assert_eq!(app.audit()[0]["question"], exchange["question"]);
}

#[test]
fn following_writes_each_exchange_once_it_has_ended() {
    let app = app();
    let (chat, hold) = (app.slack.chat(), app.mcp.hold("find_order"));
    app.approve(json!({}));
    app.serve(&chat);
    chat.mention(&Order::new(1).question);
    hold.wait_for(1);
    let follower =
        app.start(app.command(&["audit", "export", "--follow", "--outcome", "answered"]));

    hold.release();
    until("the first", || follower.log().contains(&Order::new(1).code));
    chat.ask(&Order::new(2));
    until("the second", || {
        follower.log().contains(&Order::new(2).code)
    });
    assert_eq!(follower.log().lines().count(), 2);
}

#[test]
fn verify_names_an_edit_and_a_head_catches_a_cut_tail() {
    let app = app();
    app.approve(json!({}));
    assert_eq!(
        audit(&app, &["verify"]).code,
        1,
        "a missing database is not a sound one"
    );
    app.ask(&Order::new(1).question);
    let early = head(&app);
    audit(&app, &["backup", "early.db"]).ok();
    let second = app.ask(&Order::new(2).question);
    let late = head(&app);
    audit(&app, &["verify", "--head", &early]).ok();
    assert_eq!(audit(&app, &["backup", "early.db"]).code, 1);
    assert_eq!(
        app.path("early.db")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    let store = rusqlite::Connection::open(app.path("onlooker.db")).unwrap();
    store
        .execute(
            "UPDATE lookups SET result = 'lost' WHERE exchange_id = ?",
            [text(&second["id"])],
        )
        .unwrap();
    let verdict = audit(&app, &["verify"]);
    assert!(
        verdict.code == 1 && verdict.out.contains(text(&second["id"])),
        "{verdict:?}"
    );

    app.configure(json!({"audit": {"database": "early.db"}}));
    assert_eq!(head(&app), early);
    assert_eq!(audit(&app, &["verify", "--head", &late]).code, 1);
}

#[test]
fn erasing_beside_a_running_bot_leaves_no_trace() {
    let (app, orders) = (app(), [1, 2, 3].map(Order::new));
    let chat = app.slack.chat();
    app.approve(json!({}));
    app.serve(&chat);
    chat.ask(&orders[0]);
    chat.by(chat.bob).ask(&orders[1]);
    chat.by(chat.bob).ask(&orders[2]);
    settle(&app);
    assert!(
        audit(&app, &["search", &orders[0].code])
            .ok()
            .contains(&orders[0].id)
    );

    let unconfirmed = ["audit", "erase", "--user", chat.alice];
    assert_eq!(
        [
            Output::of(app.command(&unconfirmed), "n\n").code,
            app.run(&unconfirmed).code
        ],
        [1, 2]
    );
    assert!(app.on_disk(&orders[0].code));
    Output::of(app.command(&unconfirmed), "y\n").ok();
    audit(
        &app,
        &[
            "erase",
            "--matching",
            &orders[1].code.to_lowercase(),
            "--yes",
        ],
    )
    .ok();

    assert_eq!(
        orders
            .each_ref()
            .map(|order| app.on_disk(&order.code) || app.on_disk(&order.id)),
        [false, false, true]
    );
    assert!(!app.on_disk(chat.alice));
    assert!(
        audit(&app, &["search", &orders[0].code])
            .ok()
            .contains("No exchange")
    );
    assert!(
        audit(&app, &["verify"])
            .ok()
            .contains("3 exchanges, 2 of them erased")
    );
    chat.ask(&Order::new(4));
}

#[test]
fn erasing_finds_the_reason_of_a_rating_that_was_replaced() {
    let app = app();
    let chat = app.slack.chat();
    app.approve(json!({}));
    app.serve(&chat);
    let answer = chat.ask(&Order::new(1));
    chat.press(&answer, "unhelpful");
    chat.submit("Zqsolveig moved away.");
    until("the reason", || {
        app.audit()[0]["ratings"][0]["reason"] == "Zqsolveig moved away."
    });
    chat.press(&answer, "helpful");
    until("the change of mind", || {
        app.audit()[0]["ratings"][0]["helpful"] == true
    });
    settle(&app);

    audit(&app, &["erase", "--matching", "zqsolveig", "--yes"]).ok();

    assert!(!app.on_disk("Zqsolveig"));
}

#[test]
fn retention_takes_results_first() {
    let (app, order) = (app(), Order::new(1));
    app.mcp.returns(
        "find_order",
        mcp::result(format!("Zqresult {}", order.code)),
    );
    app.approve(json!({"audit": {"retention": "90d", "result_retention": "1s"}}));
    app.ask(&order.question);
    assert!(app.on_disk("Zqresult"));

    app.serve(&app.slack.chat());
    until("the result to go", || {
        app.log().contains("retention removed")
    });
    assert!(!app.on_disk("Zqresult") && text(&app.audit()[0]["answer"]).contains(&order.code));

    app.kill();
    app.configure(json!({"audit": {"retention": "1s"}}));
    app.serve(&app.slack.chat());
    until("the exchange to go", || app.audit()[0]["erased"] == true);
    audit(&app, &["verify"]).ok();
}

#[test]
fn large_results_are_read_back_a_few_at_a_time_and_none_is_skipped() {
    let (app, words) = (app(), ["Zqfirst", "Zqsecond", "Zqthird"]);
    app.approve(json!({}));
    for word in words {
        app.mcp.returns(
            "list_late_orders",
            mcp::result(format!("{word}{}", " ".repeat(5 << 19))),
        );
        app.model
            .steps([call("list_late_orders", json!({})), say("Many.")]);
        app.ask(&word[2..]);
    }

    assert_eq!(questions(&app, &[]), "first second third");
    for word in words {
        assert_eq!(
            audit(&app, &["search", word])
                .ok()
                .matches("answered")
                .count(),
            1,
            "{word}"
        );
    }
    audit(&app, &["verify"]).ok();
}
