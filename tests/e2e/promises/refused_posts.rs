//! A reply that the platform will not take goes in a plainer form, down to the host's notice.

use crate::support::*;

on_both_platforms!(
    an_answer_that_is_refused_in_every_form_becomes_a_notice,
    a_post_that_keeps_failing_does_not_block_its_conversation,
);

const NOTICE: &str = "would not take my reply";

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
