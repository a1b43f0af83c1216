//! What only Slack has.

use doubles::slack::{SIGNING_SECRET, signed};

use super::*;

fn start(settings: Value) -> (App, Chat) {
    let app = app();
    let chat = app.slack.chat();
    serve_with(&app, &chat, settings);
    (app, chat)
}

#[test]
fn guests_outsiders_and_shared_channels_are_refused() {
    let (app, chat) = start(json!({}));
    let outsiders = [
        json!({"is_restricted": true}),
        json!({"is_ultra_restricted": true}),
        json!({"team_id": "T0ELSEWHERE"}),
        json!({"is_stranger": true}),
    ];
    for (number, fields) in outsiders.into_iter().enumerate() {
        let outsider = chat.by_member(number);
        app.slack.describe(outsider.user(), fields);
        outsider.mention("May I?");
    }
    app.slack.describe(
        "C0SHARED01",
        json!({"is_shared": true, "is_ext_shared": true}),
    );
    chat.at("C0SHARED01").mention("May I?");
    chat.by(chat.bob).at("C0SHARED01").slash("May I?");
    recorded(&app, 6);
    chat.traffic()
        .fail("users.info", Fault::Refuse("missing_scope"));
    chat.by_member(9).mention("May I?");

    recorded(&app, 7);
    settle(&app);
    assert!(
        app.audit()
            .iter()
            .all(|exchange| exchange["outcome"] == "denied")
            && app.model.requests().is_empty()
    );
    assert_eq!(chat.said().len(), 7);
    until("the log to name the scope", || {
        app.log().contains("users:read")
    });
}

#[test]
fn a_rule_can_let_outsiders_in() {
    let open =
        json!({"channels": ["C0SHARED01"], "outsiders": true, "tools": ["lunch/find_order"]});
    let (app, chat) = start(json!({"access": [open, {"channels": ["*"], "tools": ["lunch/*"]}]}));
    app.slack
        .describe("C0SHARED01", json!({"is_ext_shared": true}));

    chat.at("C0SHARED01").ask(&Order::new(1));

    assert_eq!(app.model.requests()[0].offered(), ["lunch__find_order"]);
}

#[test]
fn a_question_is_recorded_before_it_is_acknowledged() {
    let (app, chat) = start(json!({}));
    app.mcp.hold("find_order");

    chat.mention(&Order::new(1).question);
    chat.slash(&Order::new(2).question);
    until("both acknowledgements", || app.slack.unacknowledged() == 0);
    app.kill();

    assert_eq!(app.audit().len(), 2);
}

#[test]
fn ask_works_where_the_bot_is_no_member() {
    let (app, chat) = start(json!({}));
    app.slack
        .describe("C0PUBLIC01", json!({"is_member": false}));
    app.slack.describe(
        "C0SECRET01",
        json!({"is_member": false, "is_private": true}),
    );

    for (channel, order) in ["C0PUBLIC01", "C0SECRET01"].into_iter().zip(orders::<2>()) {
        chat.at(channel).slash(&order.question);
        let answer = chat.sees(&order.code);
        assert!(answer.ephemeral && answer.channel == channel);
    }
}

/// The double fails the test at a sixth use.
#[test]
fn a_response_url_keeps_a_use_for_the_answer() {
    let (app, chat) = start(json!({}));
    app.mcp
        .set(|server| server.delay = std::time::Duration::from_millis(700));
    let lookups =
        (0..8).map(|number| call("find_order", json!({"order_id": format!("N{number}")})));
    app.model
        .steps(lookups.chain([say("All done.")]).collect::<Vec<_>>());

    chat.slash("Look at them all.");

    chat.sees("All done.");
    assert!(only_reply(&app, &chat).ephemeral);
}

#[test]
fn a_private_answer_outlives_its_response_url_as_a_direct_message() {
    let (app, chat) = start(json!({}));
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    chat.slash(&order.question);
    hold.wait_for(1);

    app.slack.expire_response_urls();
    hold.release();

    let answer = chat.sees(&order.code);
    assert!(!answer.ephemeral && answer.only_for.as_deref() == Some(chat.alice));
}

#[test]
fn a_response_url_on_another_origin_is_never_called() {
    let (app, chat) = start(json!({}));
    let elsewhere = Slack::default();
    let command = json!({"team_id": doubles::slack::WORKSPACE, "channel_id": chat.channel, "user_id": chat.alice,
        "command": "/ask", "text": Order::new(1).question, "trigger_id": "1.2",
        "response_url": elsewhere.api_url().replace("/api", "/respond/1.2")});

    app.slack.deliver("slash_commands", command);
    until("the acknowledgement", || app.slack.unacknowledged() == 0);

    chat.ask(&Order::new(2));
    settle(&app);
    assert!(elsewhere.chat().traffic().calls().is_empty());
}

#[test]
fn a_missing_scope_is_named_in_the_log_and_holds_up_nothing() {
    let (app, chat) = start(json!({}));
    chat.traffic()
        .fail(chat.post_call, Fault::Refuse("missing_scope"));

    chat.mention(&Order::new(1).question);

    until("the log to name the scope", || {
        app.log().contains("chat:write")
    });
    settle(&app);
}

#[test]
fn a_file_that_slack_refuses_is_not_lost_silently() {
    let (app, chat) = start(json!({}));
    chat.traffic()
        .fail("files.getUploadURLExternal", Fault::Refuse("missing_scope"));
    app.model
        .steps([say("A line of a very long answer.\n\n".repeat(3000))]);

    let question = chat.mention("List it all.");

    assert_eq!(chat.sees("couldn't attach").thread, Some(question.id));
    until("the log to name the scope", || {
        app.log().contains("files:write")
    });
}

#[test]
fn another_apps_alert_is_quoted_from_its_blocks() {
    let (app, chat) = start(json!({}));
    let blocks =
        json!([{"type": "section", "text": {"type": "mrkdwn", "text": "The quince van is late"}}]);
    let alert = chat
        .by_member(1)
        .say_with("New alert", json!({"bot_id": "B0ALERTS", "blocks": blocks}));

    chat.under(&alert).ask(&Order::new(1));

    assert!(
        app.model.requests()[0]
            .seen("user")
            .contains("The quince van is late")
    );
}

#[test]
fn a_thread_is_quoted_when_its_authors_names_are_slow() {
    let ((app, chat), [first, second]) = (start(json!({})), orders());
    chat.ask(&first);
    chat.traffic()
        .fail("users.info", Fault::HoldResponse(Hold::default()));

    chat.under(&chat.by(chat.bob).say("The quince soup never came."))
        .ask(&second);

    let asked = app.model.about(&second.id)[0].seen("user");
    assert!(
        asked.contains(&format!("{}: The quince soup", chat.bob)),
        "{asked}"
    );
}

#[test]
fn a_command_keeps_its_comparisons() {
    let ((app, chat), question) = (
        start(json!({})),
        "Which have price < 10 and weight > 5, or zone <> 2?",
    );

    chat.slash(question);

    assert_eq!(app.exchange("Which have")["question"], question);
}

#[test]
fn nothing_is_shared_in_a_channel_that_slack_will_not_describe() {
    let ((app, chat), order) = (start(json!({})), Order::new(1));
    app.slack
        .describe(chat.channel, json!({"is_ext_shared": true}));
    chat.traffic()
        .fail("conversations.info", Fault::Refuse("missing_scope"));
    chat.slash(&order.question);

    chat.press(&chat.sees(&order.code), "share");

    until("a response to the press", || chat.said().len() > 1);
    assert!(
        chat.said().iter().all(|post| post.ephemeral),
        "{}",
        chat.shown()
    );
}

#[test]
fn the_agent_view_has_suggestions_and_a_status() {
    let (app, chat) = start(json!({"suggestions": ["Which orders are late?"]}));
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    let thread = app.slack.open_agent_view();

    let prompts = eventually("suggestions", || {
        chat.traffic()
            .calls_to("assistant.threads.setSuggestedPrompts")
            .pop()
    });
    assert_eq!(
        prompts.arguments["prompts"][0]["message"],
        "Which orders are late?"
    );
    chat.under(&thread).say(&order.question);
    let status = eventually("a status", || {
        chat.traffic().calls_to("assistant.threads.setStatus").pop()
    });
    assert_eq!(status.arguments["thread_ts"], thread.id);
    hold.release();

    assert_eq!(chat.sees(&order.code).thread, Some(thread.id));
}

#[test]
fn slacks_escapes_are_undone_and_a_refresh_loses_nothing() {
    let (app, chat) = start(json!({}));
    app.slack
        .event(json!({"type": "an_event_of_the_future", "channel": {"id": 7}}));
    app.slack
        .deliver("interactive", json!({"type": "shortcut"}));
    until("both acknowledgements", || app.slack.unacknowledged() == 0);

    app.slack.refresh_socket();
    chat.mention("Is fish &amp; chips &lt; soup?");

    assert_eq!(app.exchange("fish")["question"], "Is fish & chips < soup?");
}

#[test]
fn signed_requests_work_in_place_of_the_socket() {
    let (app, port, [mentioned, commanded, forged]) = (app(), Port::reserve(), orders());
    let (chat, url) = (app.slack.chat(), port.origin() + "/slack/events");
    app.use_platform(&chat);
    let listen = port.address().to_string();
    app.approve(
        json!({"slack": {"app_token": null, "signing_secret": "${SLACK_SIGNING_SECRET}", "listen": listen}}),
    );
    app.slack.deliver_to(&url);
    app.serve_all(&[]);
    let challenge = json!({"type": "url_verification", "challenge": "quince"}).to_string();
    until("the challenge", || {
        send(signed(&url, challenge.clone(), SIGNING_SECRET, 0))
            .body
            .contains("quince")
    });

    let event = json!({"type": "app_mention", "user": chat.alice, "channel": chat.channel, "ts": "1.1", "text": forged.question});
    let body =
        json!({"type": "event_callback", "team_id": doubles::slack::WORKSPACE, "event": event})
            .to_string();
    let stale = signed(&url, body.clone(), SIGNING_SECRET, 600);
    for request in [
        signed(&url, body.clone(), "another secret", 0),
        stale,
        http().post(&url).body(body),
    ] {
        assert_eq!(send(request).status, 401);
    }
    chat.redeliver(&chat.mention(&mentioned.question));
    chat.slash(&commanded.question);
    chat.press(&chat.sees(&mentioned.code), "helpful");

    chat.sees(&commanded.code);
    until("the rating", || {
        app.exchange(&mentioned.id)["ratings"][0]["helpful"] == true
    });
    assert_eq!(
        (
            app.audit().len(),
            app.slack.unacknowledged(),
            chat.connections()
        ),
        (2, 0, 0)
    );
}
