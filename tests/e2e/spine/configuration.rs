//! Bad input gets one message that names the cause.

use std::fs;

use crate::support::*;

on_both_platforms!(a_bad_token_ends_serve_and_is_named_but_not_shown);

#[track_caller]
fn check(output: Output, code: i32, named: &[&str]) {
    assert!(
        output.code == code && named.iter().all(|word| output.text().contains(word)),
        "{output:#?}"
    );
}

#[test]
fn without_a_lock_ask_and_serve_say_what_to_run() {
    let app = app();
    app.use_platform(&app.slack.chat());

    check(app.run(&["ask", "Hello?"]), 2, &["tools approve"]);
    check(app.run(&["serve"]), 2, &["tools approve"]);
}

#[test]
fn a_fault_in_the_file_exits_2_with_its_place() {
    let app = app();
    app.approve(json!({}));
    let file = app.path("onlooker.toml");
    let good = fs::read_to_string(&file).unwrap();

    for (bad, named) in [
        (
            format!("{}instrucshuns = \"x\"\n{good}", "\n".repeat(76)),
            ["instrucshuns", "77"],
        ),
        (
            good.replace("${MODEL_KEY}", "${NEVER_SET}"),
            ["NEVER_SET", "line"],
        ),
        (
            format!("{good}[limits]\nquestions_per_user = \"30/week\"\n"),
            ["30/week", "N/hour"],
        ),
        (
            format!("timezone = \"Mars/Olympus\"\n{good}"),
            ["Mars/Olympus", "timezone"],
        ),
        (
            format!("{good}[wording]\nworkin = \"x\"\n"),
            ["workin", "wording"],
        ),
    ] {
        fs::write(&file, bad).unwrap();
        check(app.run(&["ask", "Hello?"]), 2, &named);
    }
    fs::remove_file(file).unwrap();
    check(app.run(&["ask", "Hello?"]), 2, &["onlooker.toml"]);
}

#[test]
fn an_unset_variable_matters_only_to_commands_that_use_it() {
    let app = app();
    app.use_platform(&app.slack.chat());
    app.approve(json!({"slack": {"bot_token": "${NEVER_SET}"}}));

    check(app.run(&["ask", &Order::new(1).question]), 0, &[]);
    check(app.run(&["serve"]), 2, &["NEVER_SET"]);
}

#[test]
fn a_file_saved_on_windows_works_from_another_folder() {
    let (app, order, elsewhere) = (app(), Order::new(1), tempfile::tempdir().unwrap());
    app.approve(json!({}));
    for file in ["onlooker.toml", "onlooker.lock"].map(|name| app.path(name)) {
        fs::write(
            &file,
            format!(
                "\u{feff}{}",
                fs::read_to_string(&file).unwrap().replace('\n', "\r\n")
            ),
        )
        .unwrap();
    }

    let mut ask = app.command(&[
        "ask",
        "--config",
        app.path("onlooker.toml").to_str().unwrap(),
        &order.question,
    ]);
    ask.current_dir(&elsewhere);

    check(Output::of(ask, ""), 0, &[&order.code]);
    assert!(app.on_disk(&order.id) && fs::read_dir(&elsewhere).unwrap().next().is_none());
}

#[test]
fn an_unreachable_model_is_named() {
    let app = app();
    app.approve(json!({}));
    app.model.stop();

    check(
        app.run(&["ask", "Hello?"]),
        1,
        &["couldn't reach my model", "base_url"],
    );
}

fn a_bad_token_ends_serve_and_is_named_but_not_shown(app: &App, chat: &Chat) {
    app.use_platform(chat);
    app.approve(json!({}));
    let slack = [
        ("SLACK_APP_TOKEN", "xapp-Wr0ngWr0ng", "app_token"),
        ("SLACK_BOT_TOKEN", "xoxb-Wr0ngWr0ng", "bot_token"),
    ];
    let discord = [("DISCORD_TOKEN", "MTAw.Wr0ngWr0ng.abc", "token")];

    for (variable, wrong, key) in if chat.platform == "slack" {
        &slack[..]
    } else {
        &discord
    } {
        app.set_env(variable, wrong);
        let output = app.run(&["serve"]);
        assert!(!output.text().contains(wrong));
        check(output, 1, &[chat.platform, key]);
    }
}
