//! Each recorded question gets one reply, whatever goes wrong.

use std::time::Duration;

use super::*;

on_both_platforms!(
    redelivered_and_twin_events_are_answered_once,
    a_restart_turns_the_placeholder_into_the_answer,
    a_restart_finishes_a_command,
    a_restart_finds_the_post_that_was_in_flight,
    a_lost_response_does_not_double_the_post,
    a_restart_amid_a_long_answer_repeats_no_piece,
    a_lost_response_does_not_double_a_file,
    a_question_that_crashes_the_bot_alone_is_failed,
    sigterm_drains,
    a_429_is_waited_out,
    an_outage_is_waited_out,
    a_deleted_placeholder_is_replaced,
    a_dropped_socket_is_reopened,
    a_half_open_socket_is_reopened,
    readyz_tells_the_truth,
);

fn redelivered_and_twin_events_are_answered_once(app: &App, chat: &Chat) {
    let [first, second] = orders();
    serve(app, chat);

    let question = chat.mention(&first.question);
    chat.redeliver(&question);
    chat.sees(&first.code);
    settle(app);
    app.kill();
    app.serve(chat);
    chat.redeliver(&question);
    chat.ask(&second);

    settle(app);
    assert_eq!(
        (chat.said().len(), app.audit().len(), app.mcp.called().len()),
        (2, 2, 2)
    );
}

fn a_restart_turns_the_placeholder_into_the_answer(app: &App, chat: &Chat) {
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    serve(app, chat);
    chat.mention(&order.question);
    let working = placeholder(chat);

    app.kill();
    hold.release();
    app.serve(chat);

    assert_eq!(chat.sees(&order.code).id, working.id);
    only_reply(app, chat);
    assert!(!statuses(&app.exchange(&order.id)).contains(&"pending"));
    app.run(&["audit", "verify"]).ok();
}

fn a_restart_finishes_a_command(app: &App, chat: &Chat) {
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    serve(app, chat);
    chat.slash_privately(&order.question);
    placeholder(chat);

    app.kill();
    hold.release();
    app.serve(chat);

    let answer = only_reply(app, chat);
    assert!(answer.text.contains(&order.code) && answer.only_for.as_deref() == Some(chat.alice));
}

fn a_restart_finds_the_post_that_was_in_flight(app: &App, chat: &Chat) {
    let (order, response) = (Order::new(1), Hold::default());
    chat.traffic()
        .fail_once(chat.post_call, Fault::HoldResponse(response.clone()));
    serve(app, chat);
    chat.mention(&order.question);
    response.wait_for(1);

    app.kill();
    app.discord.forget_nonces();
    app.serve(chat);

    assert!(only_reply(app, chat).text.contains(&order.code));
}

fn a_lost_response_does_not_double_the_post(app: &App, chat: &Chat) {
    let order = Order::new(1);
    chat.traffic()
        .fail_once(chat.post_call, Fault::LoseResponse);
    serve(app, chat);

    chat.ask(&order);

    only_reply(app, chat);
}

fn a_restart_amid_a_long_answer_repeats_no_piece(app: &App, chat: &Chat) {
    let (response, words) = (Hold::default(), ["Apple", "Quince", "Medlar"]);
    let length = if chat.platform == "slack" { 1500 } else { 250 };
    app.model.steps([say(words
        .map(|word| format!("{word} {}", "jam, ".repeat(length)))
        .join("\n\n"))]);
    let (hold, post_call, mut posts) = (response.clone(), chat.post_call, 0);
    chat.traffic().fail_by(move |name, _| {
        posts += usize::from(name == post_call);
        (name == post_call && posts == 2).then(|| Fault::HoldResponse(hold.clone()))
    });
    serve(app, chat);
    chat.mention("Which jams?");
    response.wait_for(1);

    app.kill();
    app.discord.forget_nonces();
    app.serve(chat);

    settle(app);
    assert_eq!(words.map(|word| chat.said_with(word).len()), [1; 3]);
    assert_eq!(chat.shown().matches("jam").count(), 3 * length);
}

fn a_lost_response_does_not_double_a_file(app: &App, chat: &Chat) {
    app.model
        .steps([say("A line of a very long answer.\n\n".repeat(3000))]);
    let writes = [chat.post_call, "files.completeUploadExternal"];
    let mut dropped = 0;
    chat.traffic().fail_by(move |name, _| {
        dropped += usize::from(writes.contains(&name));
        (writes.contains(&name) && dropped <= 3).then_some(Fault::LoseResponse)
    });
    serve(app, chat);

    chat.mention("List it all.");

    recorded(app, 1);
    settle(app);
    assert_eq!((chat.files().len(), chat.said().len()), (1, 2));
}

fn a_question_that_crashes_the_bot_alone_is_failed(app: &App, chat: &Chat) {
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    serve(app, chat);
    chat.mention(&order.question);

    for run in 1..=3 {
        hold.wait_for(run);
        app.kill();
        app.serve(chat);
    }

    assert!(only_reply(app, chat).text.contains("couldn't finish"));
    assert_eq!(
        (text(&app.exchange(&order.id)["outcome"]), hold.arrived()),
        ("failed", 3)
    );
}

fn sigterm_drains(app: &App, chat: &Chat) {
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    app.use_admin();
    let bot = serve(app, chat);
    chat.mention(&order.question);
    hold.wait_for(1);

    bot.signal(libc::SIGTERM);
    until("/readyz to say no", || app.get("/readyz").status != 200);
    hold.release();

    assert_eq!(bot.wait(), 0);
    assert!(only_reply(app, chat).text.contains(&order.code));
}

fn a_429_is_waited_out(app: &App, chat: &Chat) {
    chat.traffic()
        .fail_once(chat.post_call, Fault::RateLimited(2));
    serve(app, chat);

    chat.ask(&Order::new(1));

    only_reply(app, chat);
    let posts = chat.traffic().calls_to(chat.post_call);
    assert!(posts.len() <= 4, "{} attempts", posts.len());
    // serenity hides Retry-After, so on Discord the bot can only back off.
    assert!(chat.platform == "discord" || posts[1].at - posts[0].at >= Duration::from_secs(2));
}

fn an_outage_is_waited_out(app: &App, chat: &Chat) {
    for status in [503, 500] {
        chat.traffic()
            .fail_once(chat.post_call, Fault::Status(status));
    }
    serve(app, chat);

    chat.ask(&Order::new(1));

    only_reply(app, chat);
}

fn a_deleted_placeholder_is_replaced(app: &App, chat: &Chat) {
    let (order, hold) = (Order::new(1), app.mcp.hold("find_order"));
    serve(app, chat);
    chat.mention(&order.question);
    let working = placeholder(chat);

    chat.delete(&working);
    hold.release();

    let answer = only_reply(app, chat);
    assert!(
        answer.text.contains(&order.code) && answer.thread == working.thread,
        "{answer:#?}"
    );
}

fn a_dropped_socket_is_reopened(app: &App, chat: &Chat) {
    serve(app, chat);
    chat.ask(&Order::new(1));

    chat.drop_socket();

    chat.ask(&Order::new(2));
    settle(app);
    assert!(chat.connections() > 1 && chat.said().len() == 2);
}

fn a_half_open_socket_is_reopened(app: &App, chat: &Chat) {
    app.discord.set(|discord| discord.heartbeat_ms = 1500);
    serve(app, chat);
    app.discord.set(|discord| discord.heartbeat_ms = 41_250);
    let connections = chat.connections();

    chat.mute_socket();

    chat.wait_for_connection_after(connections);
    chat.ask(&Order::new(1));
}

fn readyz_tells_the_truth(app: &App, chat: &Chat) {
    let readyz = |status| {
        until(&format!("/readyz to say {status}"), || {
            app.get("/readyz").status == status
        })
    };
    app.use_admin();
    serve(app, chat);
    readyz(200);

    app.slack.stop();
    app.discord.stop();
    readyz(503);
    assert_eq!(app.get("/healthz").status, 200);
    app.slack.start();
    app.discord.start();

    readyz(200);
    chat.ask(&Order::new(1));
}

#[cfg(target_os = "linux")]
mod full_disk {
    use std::os::unix::process::CommandExt;

    use super::*;

    on_both_platforms!(loses_nothing_that_was_recorded);

    fn loses_nothing_that_was_recorded(app: &App, chat: &Chat) {
        let ([running, refused, later], hold) = (orders(), app.mcp.hold("find_order"));
        app.use_platform(chat);
        app.approve(json!({}));
        let mut serve = app.command(&["serve"]);
        // SAFETY: `signal` may be called between fork and exec. Without it, a write past the limit would kill.
        unsafe { serve.pre_exec(|| Ok(_ = libc::signal(libc::SIGXFSZ, libc::SIG_IGN))) };
        let bot = app.start(serve);
        chat.wait_for_connection_after(0);
        chat.mention(&running.question);
        let working = placeholder(chat);
        let notices = || {
            chat.said_with("can't write to my audit")
                .iter()
                .filter(|post| post.id != working.id)
                .count()
        };

        limit(&bot, libc::RLIMIT_FSIZE, 0);
        chat.by(chat.bob).mention(&refused.question);
        until("the notice", || notices() == 1);
        hold.release();
        chat.by_member(1).slash(&refused.question);
        until("a second notice", || notices() == 2);
        assert!(
            chat.said_with(&running.code).is_empty(),
            "an answer was shown before it was recorded"
        );
        assert!(app.model.about(&refused.id).is_empty());
        limit(&bot, libc::RLIMIT_FSIZE, libc::RLIM_INFINITY);

        chat.ask(&later);
        settle(app);
        assert!(
            app.exchange(&running.id)["outcome"] != "answered"
                || chat.said_with(&running.code).len() == 1
        );
        assert!(chat.said().iter().all(|post| post.button("stop").is_none()));
        assert_eq!(chat.said().len(), 4);
        app.run(&["audit", "verify"]).ok();
    }
}
