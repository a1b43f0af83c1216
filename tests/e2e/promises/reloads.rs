//! SIGHUP applies what it can, and names what it cannot.

use jiff::Timestamp;

use crate::support::*;

fn serving() -> (App, Chat, Bot) {
    let app = app();
    let chat = app.slack.chat();
    app.approve(json!({"timezone": "UTC"}));
    let bot = app.serve(&chat);
    (app, chat, bot)
}

#[test]
fn a_narrowed_allow_withdraws_the_tool() {
    let (app, chat, bot) = serving();
    chat.ask(&Order::new(1));

    reload(
        &app,
        &bot,
        json!({"servers": {"lunch": {"allow": ["list_*"]}}}),
    );

    app.model
        .steps([call("find_order", json!({"order_id": "A"})), say("Done.")]);
    chat.mention("Again?");
    assert_eq!(statuses(&app.exchange("Again?")), ["refused"]);
    assert_eq!(app.mcp.called(), ["find_order"]);
}

#[test]
fn a_new_schedule_runs_in_the_new_time_zone() {
    let (app, chat, bot) = serving();
    let hour = Timestamp::now().in_tz("Asia/Tokyo").unwrap().hour();
    let cron = format!("* * {hour},{} * * *", (hour + 1) % 24);
    let schedule =
        json!({"cron": cron, "question": Order::new(1).question, "channel": chat.channel});

    reload(
        &app,
        &bot,
        json!({"timezone": "Asia/Tokyo", "schedules": [schedule]}),
    );

    chat.sees(&Order::new(1).code);
}

#[test]
fn a_key_that_needs_a_restart_is_named_and_not_recorded_as_in_force() {
    let (app, chat, bot) = serving();
    chat.ask(&Order::new(1));

    reload(
        &app,
        &bot,
        json!({"model": {"name": "another"}, "instructions": "Soup is hot."}),
    );

    assert_has(&bot.log(), "need a restart: model.name");
    let events = app.run(&["audit", "events"]).ok();
    assert_eq!(events.matches("config_changed").count(), 1, "{events}");
    assert_has(&events, "model.name");
    chat.ask(&Order::new(2));
    assert_has(
        &app.model.about(&Order::new(2).id)[0].seen("system"),
        "Soup is hot.",
    );
}
