//! The host says when data is stale, partial or missing, and a schedule then withholds its report.

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

fn unrefreshed() -> Value {
    let as_of = Timestamp::now() - SignedDuration::from_hours(5 * 24 + 1);
    json!({"columns": ["total"], "rows": [[350]], "as_of": as_of, "refresh_failed": true})
}

/// The first run of a schedule whose model makes these calls and then reports.
fn scheduled_run(app: &App, calls: Vec<ModelReply>) -> Value {
    let chat = app.slack.chat();
    app.model.script(move |request| {
        let next = calls.get(request.texts("tool").len());
        next.cloned().unwrap_or(say("Zqreport."))
    });
    app.configure(json!({"schedules": [{"cron": "* * * * * *", "question": "Report?", "channel": chat.channel}]}));
    app.serve(&chat);
    chat.sees_post("a reply", |post| post.button("stop").is_none());
    app.exchange("Report?")
}

#[test]
fn stale_data_gets_a_notice_with_its_age_and_no_scheduled_report() {
    let app = app();
    offer_report(&app, unrefreshed());

    let exchange = ask_with(&app, [report(), say("It is 350.")]);
    let run = scheduled_run(&app, vec![report()]);

    assert_has(notices(&exchange, "stale")[0], "5 d");
    assert_eq!(
        (text(&run["outcome"]), notices(&run, "stale").len()),
        ("failed", 1)
    );
    assert!(!app.slack.chat().sent().contains("Zqreport"));
}

#[test]
fn another_lookup_makes_good_only_the_models_own_slip() {
    let outage = mcp::failure("the north shard is offline");
    let slip = merged(
        mcp::failure("no such column"),
        json!({"_meta": {"onlooker/mistake": true}}),
    );
    for (failure, outcome) in [(outage, "failed"), (slip, "answered")] {
        let app = app();
        offer_report(&app, "");
        app.mcp.handle("get_report", move |arguments| {
            match text(&arguments["zone"]) {
                "north" => failure.clone(),
                _ => mcp::result("789"),
            }
        });

        let calls = ["north", "south"].map(|zone| call("get_report", json!({"zone": zone})));
        let run = scheduled_run(&app, calls.into());

        assert_eq!(statuses(&run), ["error", "ok"]);
        assert_eq!(run["outcome"], outcome);
    }
}

#[test]
fn a_note_under_the_rows_says_whether_they_are_partial() {
    let app = app();
    for (note, is_partial) in [
        ("Note: results truncated.", true),
        ("Showing first 2; more rows not shown.", true),
        ("No rows were truncated.", false),
        ("The result was not truncated.", false),
    ] {
        offer_report(
            &app,
            format!("{}\n{note}", json!([{"orders": 412}, {"orders": 377}])),
        );

        let exchange = ask_with(&app, [report(), say("We had 789 orders in total.")]);

        assert_eq!(
            notices(&exchange, "truncated").len(),
            usize::from(is_partial),
            "{note}"
        );
    }
}

#[test]
fn pages_are_whole_only_if_none_was_skipped() {
    let app = app();
    offer_report(&app, "");
    app.mcp.handle("get_report", |arguments| {
        let offset = arguments["offset"].as_u64().unwrap_or(0);
        let rows = [[101 + offset], [203 + offset]];
        mcp::structured(json!({"columns": ["orders"], "rows": rows, "truncated": offset < 4}))
    });
    let is_partial = |offsets: &[u64], answer: &str| {
        let mut replies: Vec<_> = offsets
            .iter()
            .map(|offset| call("get_report", json!({"offset": offset})))
            .collect();
        let pages: Vec<_> = (1..=offsets.len())
            .map(|page| format!("SELECT * FROM r{page}"))
            .collect();
        replies.push(query(&format!(
            "SELECT sum(orders) FROM ({})",
            pages.join(" UNION ALL ")
        )));
        replies.push(say(answer));
        !notices(&ask_with(&app, replies), "truncated").is_empty()
    };

    assert!(!is_partial(&[0, 2, 4], "There were 924."));
    assert!(is_partial(&[0, 4], "There were 616."));
}
