//! Replicas on PostgreSQL share one queue, one set of limits and one chain.

use crate::postgres::Postgres;
use crate::support::*;

fn cluster(settings: Value) -> (Postgres, App) {
    let (postgres, app) = (Postgres::new(), app());
    app.configure(json!({"audit": {"database": postgres.url()}}));
    app.approve(settings);
    (postgres, app)
}

/// Waits until every reply is posted, then checks the chain.
fn settle(postgres: &Postgres, app: &App) {
    until("the queue to empty", || {
        postgres.sql("SELECT count(*) FROM queue") == "0"
    });
    app.run(&["audit", "verify"]).ok();
}

#[test]
fn one_replica_finishes_what_another_dropped() {
    let (postgres, app) = cluster(json!({}));
    let (chat, hold) = (app.slack.chat(), app.mcp.hold("find_order"));
    let doomed = app.serve(&chat);
    app.serve(&chat);
    let orders: Vec<_> = (1..=12).map(Order::new).collect();
    for (number, order) in orders.iter().enumerate() {
        chat.by_member(number).mention(&order.question);
    }
    hold.wait_for(orders.len());
    assert_eq!(postgres.sql("SELECT count(DISTINCT owner) FROM queue"), "2");

    doomed.kill();
    hold.release();

    orders.iter().for_each(|order| drop(chat.sees(&order.code)));
    settle(&postgres, &app);
    assert_eq!(
        (chat.said().len(), app.audit().len()),
        (orders.len(), orders.len())
    );
}

#[test]
fn a_replica_that_wakes_after_losing_its_lease_posts_nothing() {
    let (postgres, app) = cluster(json!({}));
    let (chat, hold) = (app.slack.chat(), Hold::default());
    app.model
        .steps([say("Zqstale").held_by(&hold), say("Zqfresh")]);
    let frozen = app.serve(&chat);
    chat.mention("Hello?");
    hold.wait_for(1);
    until("the placeholder to be saved", || {
        postgres.sql("SELECT reply LIKE '%\"first\":\"%' FROM queue") == "t"
    });

    frozen.signal(libc::SIGSTOP);
    hold.release();
    app.serve(&chat);
    chat.sees("Zqfresh");
    frozen.signal(libc::SIGCONT);
    frozen.signal(libc::SIGTERM);

    assert_eq!(frozen.wait(), 0);
    settle(&postgres, &app);
    assert!(
        chat.said().len() == 1 && !chat.sent().contains("Zqstale"),
        "{}",
        chat.shown()
    );
    assert_eq!(app.exchange("Hello?")["answer"], "Zqfresh");
}

#[test]
fn dedupe_the_rate_and_the_budget_hold_across_replicas() {
    let (postgres, app) = cluster(json!({"limits": {"questions_per_user": "3/hour"}}));
    let chat = app.slack.chat();
    let replicas = [app.serve(&chat), app.serve(&chat)];

    for number in 1..=6 {
        chat.redeliver(&chat.mention(&Order::new(number).question));
    }
    until("every delivery to be acknowledged", || {
        app.slack.unacknowledged() == 0
    });
    settle(&postgres, &app);
    assert_eq!(
        (
            app.audit().len(),
            chat.said_with("TRK").len(),
            app.mcp.called().len()
        ),
        (6, 3, 3)
    );

    let spent: i64 = postgres
        .sql("SELECT tokens FROM allowances WHERE asker = '*'")
        .parse()
        .unwrap();
    app.configure(json!({"limits": {"daily_tokens": spent}}));
    for replica in &replicas {
        replica.signal(libc::SIGHUP);
        until("the reload", || replica.log().contains("reloaded"));
    }
    for number in 7..=8 {
        chat.by_member(number).mention(&Order::new(number).question);
        assert_eq!(
            app.exchange(&Order::new(number).id)["outcome"],
            "rate_limited"
        );
    }
}

#[test]
fn a_conversation_keeps_its_order_across_replicas() {
    let (postgres, app) = cluster(json!({}));
    let (chat, hold) = (app.slack.chat(), app.mcp.hold("find_order"));
    app.serve(&chat);
    app.serve(&chat);

    let first = chat.mention(&Order::new(1).question);
    hold.wait_for(1);
    chat.under(&first).mention(&Order::new(2).question);
    until("each replica to hold one", || {
        postgres.sql("SELECT count(DISTINCT owner) FROM queue") == "2"
    });
    hold.release();

    chat.sees(&Order::new(2).code);
    assert!(
        app.model.about(&Order::new(2).id)[0]
            .seen("assistant")
            .contains(&Order::new(1).code)
    );
}

#[test]
fn one_replica_holds_the_gateway_and_another_takes_it_over() {
    let (_postgres, app) = cluster(json!({}));
    let chat = app.discord.chat();
    let holder = app.serve(&chat);
    let standby = app.start(app.command(&["serve"]));
    until("the second replica to sign in", || {
        standby.log().contains("signed in")
    });
    chat.ask(&Order::new(1));
    assert_eq!(chat.connections(), 1);

    holder.kill();

    chat.wait_for_connection_after(1);
    chat.ask(&Order::new(2));
}

#[test]
fn a_restart_of_postgresql_loses_nothing() {
    let (mut postgres, app) = cluster(json!({}));
    let (chat, hold) = (app.slack.chat(), app.mcp.hold("find_order"));
    app.serve(&chat);
    chat.mention(&Order::new(1).question);
    hold.wait_for(1);

    postgres.stop();
    hold.release();
    chat.by(chat.bob).mention(&Order::new(2).question);
    until("both askers to be told", || {
        chat.said_with("audit record").len() == 2
    });
    assert!(
        !chat.sent().contains(&Order::new(1).code) && app.model.about(&Order::new(2).id).is_empty()
    );
    postgres.start();

    chat.sees(&Order::new(1).code);
    chat.ask(&Order::new(3));
    settle(&postgres, &app);
    assert_eq!((chat.said().len(), app.audit().len()), (3, 2));
}

#[test]
fn a_schedule_runs_once_among_replicas() {
    let schedule = json!({"cron": "*/2 * * * * *", "question": Order::new(1).question, "channel": app().slack.chat().channel});
    let (postgres, app) = cluster(json!({"schedules": [schedule]}));
    let chat = app.slack.chat();
    let replicas = [app.serve(&chat), app.serve(&chat)];

    let so_far = chat.said().len();
    until("three more reports", || chat.said().len() >= so_far + 3);
    replicas
        .iter()
        .for_each(|replica| replica.signal(libc::SIGTERM));
    assert!(replicas.iter().all(|replica| replica.wait() == 0));

    settle(&postgres, &app);
    assert_eq!(
        postgres.sql("SELECT count(DISTINCT conversation) FROM exchanges"),
        chat.said().len().to_string()
    );
}
