//! A command is acknowledged in time, whatever else hangs, and a lookup that fails gives nobody access.

use std::time::{Duration, Instant};

use crate::support::*;

on_both_platforms!(
    posts_that_hang_hold_up_no_command,
    a_command_does_not_wait_long_for_its_asker_to_be_looked_up,
);

/// Well under the time-out of a call that hangs, with room for a busy machine.
const PROMPTLY: Duration = Duration::from_secs(10);

#[track_caller]
fn assert_is_acknowledged_promptly(app: &App, chat: &Chat, question: &str) {
    let asked_at = Instant::now();
    chat.slash(question);
    until("the acknowledgement", || match chat.platform {
        "slack" => app.slack.unacknowledged() == 0,
        _ => !chat
            .traffic()
            .calls_to("POST /interactions/:id/:token/callback")
            .is_empty(),
    });
    assert!(asked_at.elapsed() < PROMPTLY);
}

fn posts_that_hang_hold_up_no_command(app: &App, chat: &Chat) {
    const SLOTS_FOR_POSTS: usize = 96;
    let posts = Hold::default();
    app.approve(json!({}));
    app.serve(chat);
    chat.traffic()
        .fail(chat.post_call, Fault::HoldResponse(posts.clone()));
    for number in 0..SLOTS_FOR_POSTS {
        chat.by_member(number).mention("");
    }
    posts.wait_for(SLOTS_FOR_POSTS);

    let order = Order::new(1);
    assert_is_acknowledged_promptly(app, chat, &order.question);

    assert_eq!(app.exchange(&order.id)["outcome"], "answered");
}

fn a_command_does_not_wait_long_for_its_asker_to_be_looked_up(app: &App, chat: &Chat) {
    app.approve(json!({}));
    app.serve(chat);
    for lookup in ["users.info", "GET /guilds/:id/members/:id"] {
        chat.traffic()
            .fail(lookup, Fault::HoldResponse(Hold::default()));
    }

    let order = Order::new(1);
    assert_is_acknowledged_promptly(app, &chat.direct(), &order.question);

    assert_eq!(app.exchange(&order.id)["outcome"], "denied");
}

#[test]
fn a_discord_thread_that_cannot_be_looked_up_gets_no_tools() {
    let app = app();
    let chat = app.discord.chat();
    let thread = chat.under(&chat.say("Lunch is late."));
    app.discord.set(|settings| settings.hides_threads = true);
    app.approve(json!({"access": [{"channels": ["*"], "tools": ["*"]}]}));
    chat.traffic()
        .fail("GET /channels/:id", Fault::Refuse("50001"));
    app.serve(&chat);

    let order = Order::new(1);
    let question = thread.mention(&order.question);

    assert_eq!(app.exchange(&order.id)["outcome"], "denied");
    settle(&app);
    assert_eq!(chat.said()[0].thread, question.thread);
}
