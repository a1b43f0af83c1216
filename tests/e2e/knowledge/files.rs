//! The notes and verified lookups in `knowledge/`.

use super::*;

on_both_platforms!(a_subfolder_goes_only_to_its_audience);

fn a_subfolder_goes_only_to_its_audience(app: &App, chat: &Chat) {
    teach(
        app,
        "words.md",
        "\u{feff}# Late\r\nLate means after the bell.\r\n",
    );
    teach(app, "finance/margins.md", "Margins leave out the tips.");
    teach(
        app,
        "menu.toml",
        &MENU_LOOKUP.replace("What was on the menu", "Where is the order"),
    );
    app.use_platform(chat);
    app.approve(json!({"access": [
        {"channels": ["*"], "users": [chat.alice], "tools": ["lunch/*"], "knowledge": ["finance"]},
        {"channels": ["*"], "tools": ["lunch/find_*"]},
    ]}));
    app.serve(chat);

    chat.ask(&Order::new(1));
    let of_alice = last_prompt(app);
    chat.by(chat.bob).ask(&Order::new(2));
    let of_bob = last_prompt(app);

    for part in ["after the bell", "the tips", "SELECT dish"] {
        assert_has(&of_alice, part);
    }
    assert_has(&of_bob, "after the bell");
    assert!(
        !of_bob.contains("the tips") && !of_bob.contains("SELECT dish"),
        "{of_bob}"
    );
    let shown = app.exchange(&Order::new(2).id)["knowledge"].clone();
    assert_eq!((items(&shown).len(), text(&shown[0]["name"])), (1, "words"));

    teach(app, "words.md", "Late means after the gong.");
    let mut number = 2;
    until("the changed note", || {
        number += 1;
        std::thread::sleep(std::time::Duration::from_millis(400));
        chat.ask(&Order::new(number));
        last_prompt(app).contains("after the gong")
    });
    assert_has(&app.run(&["audit", "events"]).ok(), "knowledge_changed");
}

#[test]
fn long_notes_are_chosen_by_the_question_and_can_be_searched() {
    let app = app();
    let filler: String = (0..400)
        .map(|n| format!("## Shelf {n}\nThis shelf holds boxes of the kind k{n}x.\n"))
        .collect();
    teach(
        &app,
        "depot.md",
        &format!("{filler}## Churn\nChurn leaves out trials.\n## Tips\nTips go to couriers.\n"),
    );
    app.approve(json!({}));
    app.model.steps([
        call("knowledge_search", json!({"words": "tips"})),
        say("Couriers get them."),
    ]);

    app.ask("What is churn?");

    let first = &app.model.requests()[0];
    assert_has(&first.seen("user"), "leaves out trials");
    assert!(!(first.seen("system") + &first.seen("user")).contains("Tips go"));
    assert_has(&results(&app)[0], "Tips go to couriers");
}

#[test]
fn only_the_host_marks_a_lookup_as_verified() {
    let app = app();
    teach(&app, "menu.toml", MENU_LOOKUP);
    app.mcp
        .returns("get_menu", mcp::result(r#"[{"dish": "Soup"}]"#));
    app.approve(json!({}));
    let answer_with = |sql: &str| {
        app.model.steps([
            call("get_menu", json!({"restaurant_id": sql})),
            say("Soup. It is verified."),
        ]);
        let shown = app.run(&["ask", "What was on the menu?"]).ok();
        let mark = app.audit().pop().unwrap()["lookups"][0]["verified"].clone();
        (mark, shown.contains("verified: menu"))
    };

    let same = answer_with("SELECT dish\n FROM menu WHERE day >= '2025-03-01' AND place = 'Quay'");
    let other = answer_with("SELECT dish FROM menu WHERE day > '2026-12-01' AND place = 'Harbour'");

    assert_eq!(same, (json!("menu"), true));
    assert_eq!(other, (Value::Null, false));
}

#[test]
fn a_broken_file_or_lookup_is_named_and_spoils_no_other() {
    let app = app();
    teach(&app, "words.md", "Late means after the bell.");
    teach(&app, "unfinished.toml", "question = 'Why?'");
    teach(
        &app,
        "gone.toml",
        &MENU_LOOKUP.replace("get_menu", "get_nothing"),
    );
    app.approve(json!({}));

    app.ask(&Order::new(1).question);
    assert_has(&last_prompt(&app), "after the bell");
    app.model.script(model::obey_the_probe);
    let report = app.run(&["doctor"]);

    assert_eq!(report.code, 1);
    for part in [
        "unfinished.toml",
        "missing field `tool`",
        "verified lookup gone",
    ] {
        assert_has(&report.out, part);
    }
}

#[test]
fn a_verified_lookup_is_a_case_that_is_tried_without_itself() {
    let app = app();
    teach(&app, "menu.toml", MENU_LOOKUP);
    teach(&app, "diagram.png", "");
    app.mcp
        .returns("get_menu", mcp::result(r#"[{"dishes": 4370}]"#));
    app.mcp
        .returns("find_order", mcp::result(r#"[{"dishes": 52}]"#));
    app.approve(json!({}));

    app.model.steps([
        call("get_menu", json!({"restaurant_id": "harbour"})),
        say("It had 4,370."),
    ]);
    assert_has(&app.run(&["eval"]).ok(), "1 of 1 passed");
    assert!(!last_prompt(&app).contains("SELECT dish"));
    app.model.steps([
        call("find_order", json!({"order_id": "A"})),
        say("It had 52."),
    ]);
    let worse = app.run(&["eval", "--json"]);

    assert_eq!(worse.code, 1);
    let report: Value = serde_json::from_str(&worse.out).unwrap();
    assert_has(
        text(&report["cases"][0]["faults"][0]),
        "does not match the reference",
    );
    assert_eq!(report["before"]["newly_failing"], json!(["menu"]));
    assert_eq!(report["totals"]["model_calls"], 2);
}
