//! A reply that the platform will not take goes in a plainer form, down to the host's notice.

use std::time::{Duration, Instant};

use crate::support::*;

on_both_platforms!(
    an_answer_that_is_refused_in_every_form_becomes_a_notice,
    a_post_that_keeps_failing_does_not_block_its_conversation,
    a_file_is_posted_once_an_outage_is_over,
    a_post_that_is_found_late_is_not_taken_for_the_notice,
    one_refused_file_drops_no_other,
);

const NOTICE: &str = "would not take my reply";
const FILE_NOTICE: &str = "couldn't attach";

/// Has the model answer with a CSV file for each of these titles.
fn answer_with_files(app: &App, titles: &[&str]) {
    offer_report(app, json!([{"orders": 412}, {"orders": 377}]));
    let mut replies = vec![report()];
    for title in titles {
        let sql = format!("SELECT orders AS {title} FROM r1");
        replies.push(call(
            "results_show",
            json!({"sql": sql, "as": "csv", "title": title}),
        ));
    }
    replies.push(say("Here they are."));
    app.model.steps(replies);
}

#[track_caller]
fn assert_nothing_was_missed(app: &App) {
    let events = app.run(&["audit", "events"]).ok();
    assert!(!events.contains("reply_"), "{events}");
}

#[test]
fn a_table_that_slack_refuses_goes_as_text() {
    let app = app();
    let chat = app.slack.chat();
    offer_report(
        &app,
        json!([{"shop": "Green Spoon", "orders": 412}, {"shop": "Pie", "orders": 377}]),
    );
    app.model.steps([
        report(),
        show("table", "SELECT * FROM r1"),
        say("Here they are."),
    ]);
    chat.traffic()
        .fail_when_sent(r#""type":"table""#, Fault::Refuse("invalid_blocks"));
    app.serve(&chat);

    chat.mention("How many?");

    let answer = chat.sees("Here they are.");
    settle(&app);
    assert_has(&answer.text, "377");
    assert_eq!((chat.said().len(), answer.only_for), (1, None));
    assert_has(&app.run(&["audit", "events"]).ok(), "reply_plainer");
}

fn an_answer_that_is_refused_in_every_form_becomes_a_notice(app: &App, chat: &Chat) {
    let order = Order::new(1);
    let too_long = if chat.platform == "slack" {
        "msg_too_long"
    } else {
        "50035"
    };
    chat.traffic()
        .fail_when_sent(&order.code, Fault::Refuse(too_long));
    app.approve(json!({}));
    app.serve(chat);

    chat.mention(&order.question);

    chat.sees(NOTICE);
    settle(app);
    assert_eq!(chat.said().len(), 1);
    let exchange = app.exchange(&order.id);
    let shown = app.run(&["audit", "show", text(&exchange["id"])]).ok();
    assert_has(&shown, "the asker got a notice in place of a message");
}

fn a_post_that_keeps_failing_does_not_block_its_conversation(app: &App, chat: &Chat) {
    let [first, second] = orders();
    chat.traffic()
        .fail_when_sent(&first.code, Fault::Status(500));
    app.approve(json!({}));
    app.serve(chat);

    chat.direct().say(&first.question);
    app.exchange(&first.id);
    chat.direct().say(&second.question);

    chat.sees(NOTICE);
    chat.sees(&second.code);
    settle(app);
    assert_eq!(chat.said().len(), 2);
}

#[test]
fn a_status_that_is_slow_holds_up_no_question() {
    let app = app();
    let chat = app.slack.chat();
    let posted = Hold::default();
    app.approve(json!({}));
    app.serve(&chat);
    chat.traffic()
        .fail_once("response_url", Fault::HoldResponse(posted.clone()));

    chat.command("status");
    posted.wait_for(1);
    chat.slash(&Order::new(1).question);

    chat.sees(&Order::new(1).code);
    assert_eq!(app.slack.unacknowledged(), 0);
}

#[test]
fn an_upload_that_times_out_once_is_tried_again() {
    let app = app();
    let chat = app.slack.chat();
    answer_with_files(&app, &["quince"]);
    chat.traffic().fail_once(
        "files.getUploadURLExternal",
        Fault::HoldResponse(Hold::default()),
    );
    app.serve(&chat);

    chat.mention("How many?");

    until("the file", || chat.files().len() == 1);
    settle(&app);
    assert!(!chat.sent().contains(FILE_NOTICE));
    assert_nothing_was_missed(&app);
}

fn a_file_is_posted_once_an_outage_is_over(app: &App, chat: &Chat) {
    answer_with_files(app, &["quince"]);
    let mut is_over = false;
    chat.traffic().fail_by(move |_, arguments| {
        let sent = arguments.to_string();
        is_over = is_over || sent.contains(FILE_NOTICE);
        (!is_over && sent.contains("quince")).then_some(Fault::Status(503))
    });
    app.serve(chat);

    chat.mention("How many?");

    until("the file", || chat.files().len() == 1);
    settle(app);
    assert!(chat.said_with(FILE_NOTICE).is_empty());
    assert_nothing_was_missed(app);
}

fn a_post_that_is_found_late_is_not_taken_for_the_notice(app: &App, chat: &Chat) {
    answer_with_files(app, &["quince"]);
    let mut searched_at: Option<Instant> = None;
    chat.traffic().fail_by(move |name, arguments| {
        if ["conversations.replies", "GET /channels/:id/messages"].contains(&name) {
            // Only the search before a lesser form comes straight after another.
            let is_for_lesser_form = searched_at
                .replace(Instant::now())
                .is_some_and(|time| time.elapsed() < Duration::from_millis(900));
            return (!is_for_lesser_form).then_some(Fault::Status(503));
        }
        let sent = arguments.to_string();
        let is_answer =
            name != "chat.update" && !name.starts_with("PATCH") && sent.contains("Here they");
        let is_file = name != "files.getUploadURLExternal" && sent.contains("quince.csv");
        (is_answer || is_file).then_some(Fault::LoseResponse)
    });
    app.serve(chat);

    chat.mention("How many?");

    until("the file", || chat.files().len() == 1);
    settle(app);
    assert_eq!(chat.said_with("Here they are.").len(), 1);
    assert_eq!(chat.files().len(), 1);
    assert!(!chat.sent().contains(NOTICE) && !chat.sent().contains(FILE_NOTICE));
    assert_nothing_was_missed(app);
}

fn one_refused_file_drops_no_other(app: &App, chat: &Chat) {
    answer_with_files(app, &["quince", "quinces", "pears"]);
    chat.traffic().fail_when_sent("quince", Fault::Status(413));
    app.serve(chat);

    chat.mention("How many?");

    until("the last file", || chat.files().len() == 1);
    settle(app);
    assert_eq!(chat.said_with(FILE_NOTICE).len(), 1);
}

#[test]
fn a_link_that_discord_refuses_goes_as_text() {
    let app = app();
    let chat = app.discord.chat();
    app.approve(json!({"link_hosts": ["example.com"]}));
    app.model
        .steps([say("See https://example.com/menu for it.")]);
    chat.traffic()
        .fail_when_sent("https://", Fault::Refuse("240000"));
    app.serve(&chat);

    chat.mention("Where?");

    assert!(chat.sees("example.com/menu").button("helpful").is_none());
    settle(&app);
    assert_has(&app.run(&["audit", "events"]).ok(), "reply_plainer");
}

#[test]
fn an_answer_whose_thread_will_not_start_goes_in_the_channel() {
    let app = app();
    let chat = app.discord.chat();
    app.approve(json!({}));
    app.serve(&chat);

    for (order, fault) in orders::<2>()
        .iter()
        .zip([Fault::Refuse("50035"), Fault::Status(500)])
    {
        chat.traffic().heal();
        chat.traffic()
            .fail("POST /channels/:id/messages/:id/threads", fault);

        assert_eq!(chat.ask(order).thread, None);
    }
    settle(&app);
    assert_nothing_was_missed(&app);
}
