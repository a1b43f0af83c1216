//! Rare turns that could lose a reply, or show something to the wrong people.

use super::*;

on_both_platforms!(
    a_placeholder_that_cannot_be_edited_is_replaced,
    a_flood_of_bare_mentions_gets_little_help,
    suspects_of_a_crash_do_not_wait_for_each_other
);

#[test]
fn a_discord_guest_is_refused_by_mention() {
    let app = app();
    let chat = app.discord.chat();
    app.discord
        .set(|settings| settings.guests.push(chat.bob.into()));
    serve(&app, &chat);

    chat.by(chat.bob).mention(&Order::new(1).question);

    assert_eq!(app.exchange(&Order::new(1).id)["outcome"], "denied");
}

#[test]
fn a_query_over_a_barred_tool_is_not_recalled_after_its_source_is_trimmed() {
    let app = app();
    let chat = app.slack.chat();
    let rule = |user, tools| json!({"channels": ["*"], "users": [user], "tools": [tools]});
    app.mcp.returns(
        "get_menu",
        mcp::result(r#"[{"pay": "Zqsecret"}, {"pay": "other"}]"#),
    );
    app.approve(json!({"access": [rule(chat.alice, "lunch/*"), rule(chat.bob, "lunch/find_*")]}));
    app.serve(&chat);
    let ask = |who: &Chat, question: &str, replies: Vec<ModelReply>| {
        app.model.steps(replies);
        let asked = who.mention(question);
        app.exchange(question);
        asked
    };
    let query = |sql| call("results_query", json!({"sql": sql}));

    let thread = chat.under(&ask(
        &chat,
        "Look it up.",
        vec![
            call("get_menu", json!({"restaurant_id": "A"})),
            say("Done. ".repeat(900)),
        ],
    ));
    ask(
        &thread,
        "Query it.",
        vec![query("SELECT * FROM r1"), say("Done.")],
    );
    for letter in ["a", "b", "c", "d"] {
        ask(
            &thread.by(chat.bob),
            &letter.repeat(15_500),
            vec![say("Done.")],
        );
    }
    app.model.take_requests();
    ask(
        &thread.by(chat.bob),
        "Show me.",
        vec![query("SELECT * FROM q1"), say("Done.")],
    );

    let seen = &app.model.requests()[1];
    assert!(
        seen.raw.contains("Query it.")
            && !seen.raw.contains("Look it up.")
            && !seen.raw.contains("Zqsecret")
    );
}

#[test]
fn a_retried_reply_to_a_press_replaces_no_message() {
    let app = app();
    let (chat, order) = (app.slack.chat(), Order::new(1));
    serve(&app, &chat);
    chat.direct().say(&order.question);
    let answer = chat.sees(&order.code);

    chat.traffic().fail_once("response_url", Fault::Status(503));
    chat.press(&answer, "sources");

    until("the second attempt", || {
        chat.traffic().calls_to("response_url").len() == 2
    });
    assert_eq!(
        chat.traffic().calls_to("response_url")[1].arguments["replace_original"],
        false
    );
}

fn a_placeholder_that_cannot_be_edited_is_replaced(app: &App, chat: &Chat) {
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    serve(app, chat);
    chat.mention(&order.question);
    let working = placeholder(chat);

    chat.traffic().fail(chat.edit_call, Fault::Status(403));
    hold.release();

    let answer = only_reply(app, chat);
    assert!(
        answer.text.contains(&order.code) && answer.thread == working.thread,
        "{answer:#?}"
    );
}

#[test]
fn a_reply_outlasts_a_revoked_token() {
    let app = app();
    let (chat, order) = (app.slack.chat(), Order::new(1));
    serve(&app, &chat);
    chat.traffic()
        .fail(chat.post_call, Fault::Refuse("token_revoked"));
    chat.mention(&order.question);
    until("the log to name the fix", || {
        app.log().contains("bot_token")
    });

    app.kill();
    chat.traffic().heal();
    app.serve(&chat);

    assert!(chat.sees(&order.code).only_for.is_none());
}

#[test]
fn secrets_stay_masked_under_any_setting_and_after_a_reload() {
    let app = app();
    let (chat, secrets) = (app.slack.chat(), ["Zqoldkey12345", "Zqpathtoken123"]);
    app.set_env("PATH_TOKEN", secrets[1]);
    app.mcp
        .returns("find_order", mcp::result(format!("Zqecho {secrets:?}")));
    let url = format!("{}?tenant=${{PATH_TOKEN}}", app.mcp.url());
    app.approve(json!({"servers": {"lunch": {"url": url, "headers": {"x-api-key": secrets[0]}}}}));
    let bot = app.serve(&chat);
    app.configure(json!({"servers": {"lunch": {"headers": {"x-api-key": "Zqnewkey12345"}}}}));
    bot.signal(libc::SIGHUP);
    until("the reload", || app.log().contains("reloaded"));

    chat.mention(&Order::new(1).question);
    app.exchange(&Order::new(1).id);

    assert!(app.on_disk("Zqecho"));
    assert!(
        secrets
            .iter()
            .all(|secret| !app.on_disk(secret) && app.model.about(secret).is_empty())
    );
}

fn a_flood_of_bare_mentions_gets_little_help(app: &App, chat: &Chat) {
    serve(app, chat);

    (0..10).for_each(|_| drop(chat.mention("")));
    chat.sees("I only read");
    chat.ask(&Order::new(1));

    // The minute may turn in between.
    assert!(chat.said_with("I only read").len() <= 2);
}

fn suspects_of_a_crash_do_not_wait_for_each_other(app: &App, chat: &Chat) {
    let hold = app.mcp.hold("find_order");
    app.approve(json!({"servers": {"lunch": {"timeout": "2m"}}}));
    app.serve(chat);
    (1..=3).for_each(|number| drop(chat.mention(&Order::new(number).question)));

    for run in 1..=2 {
        hold.wait_for(3 * run);
        app.kill();
        app.serve(chat);
    }

    hold.wait_for(9);
    hold.release();
    (1..=3).for_each(|number| drop(chat.sees(&Order::new(number).code)));
}
