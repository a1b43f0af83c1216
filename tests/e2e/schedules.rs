//! Questions that the clock asks.

use crate::support::*;

on_both_platforms!(
    a_schedule_posts_each_run_once_across_a_restart,
    a_failed_lookup_withholds_the_report
);

const EVERY_TWO_SECONDS: &str = "*/2 * * * * *";

fn schedule(cron: &str, channel: &str) -> Value {
    json!({"schedules": [{"cron": cron, "question": Order::new(1).question, "channel": channel}]})
}

fn a_schedule_posts_each_run_once_across_a_restart(app: &App, chat: &Chat) {
    app.configure(json!({"limits": {"questions_per_user": "1/day", "daily_tokens_per_user": 1}}));
    app.approve(schedule(EVERY_TWO_SECONDS, chat.channel));
    app.serve(chat);
    let report = chat.sees(&Order::new(1).code);
    assert_eq!(
        (report.channel.as_str(), &report.thread),
        (chat.channel, &None)
    );

    app.kill();
    let bot = app.serve(chat);
    until("three reports", || {
        chat.said_with(&Order::new(1).code).len() >= 3
    });
    bot.signal(libc::SIGTERM);
    assert_eq!(bot.wait(), 0);

    let audit = app.audit();
    let mut runs: Vec<_> = audit
        .iter()
        .map(|exchange| text(&exchange["conversation"]))
        .collect();
    runs.dedup();
    assert_eq!((runs.len(), chat.said().len()), (audit.len(), audit.len()));
    assert!(
        audit
            .iter()
            .all(|exchange| exchange["user"] == "schedule" && exchange["outcome"] == "answered")
    );
}

fn a_failed_lookup_withholds_the_report(app: &App, chat: &Chat) {
    app.mcp
        .returns("find_order", mcp::failure("the table is locked"));
    app.model
        .script(|request| match request.texts("tool").len() {
            1.. => say("Zqinvented: all is well."),
            0 => call("find_order", json!({"order_id": "A"})),
        });
    app.approve(schedule(EVERY_TWO_SECONDS, chat.channel));
    app.serve(chat);

    let notice = chat.sees("was not made");

    assert!(
        notice.text.contains("failed") && !chat.sent().contains("Zqinvented"),
        "{notice:?}"
    );
    assert_eq!(app.exchange(&Order::new(1).id)["outcome"], "failed");
}

#[test]
fn a_schedule_obeys_its_channels_rules_and_the_overall_budget() {
    for (settings, outcome) in [
        (
            json!({"access": [{"channels": ["C0ELSEWHERE"], "tools": ["lunch/*"]}]}),
            "denied",
        ),
        (json!({"limits": {"daily_tokens": 0}}), "rate_limited"),
    ] {
        let app = app();
        let chat = app.slack.chat();
        app.configure(settings);
        app.approve(schedule(EVERY_TWO_SECONDS, chat.channel));
        app.serve(&chat);

        assert_eq!(app.exchange(&Order::new(1).id)["outcome"], outcome);
        assert!(app.model.requests().is_empty());
    }
}

#[test]
fn a_schedule_that_cannot_run_is_an_error_at_start() {
    let app = app();
    app.approve(json!({}));
    app.use_platform(&app.slack.chat());
    for (cron, channel, cause) in [
        ("0 9 * *", "C1", "cron"),
        ("0 9 30 2 *", "C1", "never"),
        ("0 9 * * 1", "1234", "[discord]"),
    ] {
        app.configure(schedule(cron, channel));
        let output = app.run(&["serve"]);
        assert!(output.code == 2 && output.err.contains(cause), "{output:?}");
    }
}
