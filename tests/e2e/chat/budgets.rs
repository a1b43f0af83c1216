//! Rates, token budgets and turns.

use super::*;

on_both_platforms!(
    a_limit_spans_channels_commands_and_restarts,
    a_flood_gets_one_refusal,
    an_overlong_question_is_refused,
    past_the_queue_the_bot_says_busy
);

fn a_limit_spans_channels_commands_and_restarts(app: &App, chat: &Chat) {
    let [first, second, third, by_bob] = orders();
    serve_with(
        app,
        chat,
        json!({"limits": {"questions_per_user": "2/hour"}}),
    );
    chat.ask(&first);
    chat.at(chat.other_channel).slash(&second.question);
    chat.sees(&second.code);
    settle(app);
    app.kill();
    app.serve(chat);

    chat.direct().say(&third.question);

    assert!(chat.sees("Try again in").text.contains(" min"));
    assert_eq!(app.exchange(&third.id)["outcome"], "rate_limited");
    chat.by(chat.bob).ask(&by_bob);
    assert!(app.model.about(&third.id).is_empty());
}

fn a_flood_gets_one_refusal(app: &App, chat: &Chat) {
    serve_with(
        app,
        chat,
        json!({"limits": {"questions_per_user": "2/hour"}}),
    );

    for order in orders::<10>() {
        chat.mention(&order.question);
    }

    recorded(app, 10);
    settle(app);
    assert_eq!(
        (
            chat.said_with("TRK").len(),
            chat.said().len(),
            app.mcp.called().len()
        ),
        (2, 3, 2)
    );
}

fn an_overlong_question_is_refused(app: &App, chat: &Chat) {
    serve(app, chat);

    chat.mention(&"é".repeat(16_001));

    chat.sees("longer than");
    assert!(app.model.requests().is_empty());
    chat.mention(&"é".repeat(16_000));
    chat.sees("I cannot look that up");
}

fn past_the_queue_the_bot_says_busy(app: &App, chat: &Chat) {
    let ([running, waiting, refused], hold) = (orders(), app.mcp.hold("find_order"));
    serve_with(app, chat, json!({"limits": {"concurrent": 1, "queue": 1}}));
    chat.mention(&running.question);
    hold.wait_for(1);
    chat.mention(&waiting.question);
    recorded(app, 2);

    chat.by(chat.bob).mention(&refused.question);

    chat.sees("too busy");
    assert!(app.model.about(&waiting.id).is_empty());
    hold.release();
    chat.sees(&waiting.code);
    assert!(app.model.about(&refused.id).is_empty());
}

#[test]
fn waiting_questions_take_turns_between_users() {
    let (app, [alices @ .., bobs]) = (app(), orders::<6>());
    let (chat, hold) = (app.slack.chat(), app.mcp.hold("find_order"));
    serve_with(&app, &chat, json!({"limits": {"concurrent": 1}}));
    for order in &alices {
        chat.mention(&order.question);
    }
    recorded(&app, 5);
    let last = chat.by(chat.bob).mention(&bobs.question);
    chat.sees_post("Bob's placeholder", |post| {
        post.thread.as_ref() == Some(&last.id)
    });

    hold.release();

    settle(&app);
    let lookups = app.mcp.traffic().calls_to("tools/call");
    let place = lookups
        .iter()
        .position(|call| call.arguments["arguments"]["order_id"] == bobs.id);
    assert!(
        lookups.len() == 6 && place <= Some(2),
        "Bob's was at {place:?}"
    );
}

#[test]
fn a_budget_is_checked_before_each_model_call_and_survives_a_restart() {
    for (key, bob_may_ask) in [("daily_tokens_per_user", true), ("daily_tokens", false)] {
        let (app, [spends, later]) = (app(), orders());
        let chat = app.slack.chat();
        // Noon, so that the day cannot end during the test.
        let timezone = format!(
            "Etc/GMT{:+}",
            jiff::Timestamp::now().in_tz("UTC").unwrap().hour() - 12
        );
        serve_with(
            &app,
            &chat,
            json!({"limits": {key: 100}, "timezone": timezone}),
        );

        chat.mention(&spends.question);
        chat.sees("budget");
        assert_eq!(
            (
                text(&app.exchange(&spends.id)["outcome"]),
                app.model.requests().len()
            ),
            ("rate_limited", 1)
        );

        app.kill();
        app.serve(&chat);
        app.model.steps([say("Hello.")]);
        chat.mention(&later.question);
        chat.by(chat.bob).mention("Bob here.");
        assert_eq!(app.exchange(&later.id)["outcome"], "rate_limited");
        assert_eq!(
            app.exchange("Bob here.")["outcome"] == "answered",
            bob_may_ask
        );
        assert!(app.model.about(&later.id).is_empty());
    }
}
