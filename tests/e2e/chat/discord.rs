//! What only Discord has.

use doubles::discord::{BOT_ROLE, FORUM, Permission, Settings};

use super::*;

fn start(change: impl FnOnce(&mut Settings)) -> (App, Chat) {
    let app = app();
    let chat = app.discord.chat();
    app.discord.set(change);
    serve(&app, &chat);
    (app, chat)
}

#[test]
fn people_outside_the_listed_servers_get_nothing() {
    let (app, chat) = start(|discord| discord.strangers.push("300000000000000001".into()));
    let [foreign, direct, member] = orders();

    chat.say_with(
        &format!("<@{}> {}", chat.bot, foreign.question),
        json!({"guild_id": "800000000000000001"}),
    );
    chat.by_member(1).direct().say(&direct.question);
    assert_eq!(app.exchange(&direct.id)["outcome"], "denied");
    chat.ask(&member);

    assert!(
        app.model
            .requests()
            .iter()
            .all(|request| request.raw.contains(&member.id))
    );
}

#[test]
fn a_mention_of_the_bots_role_is_a_question() {
    let (_app, chat) = start(|discord| discord.message_content = true);
    let order = Order::new(1);

    chat.say(&format!("<@&{BOT_ROLE}> {}", order.question));

    chat.sees(&order.code);
}

/// Discord promises the text only of messages that mention the bot itself.
#[test]
fn a_mention_of_the_role_whose_text_is_withheld_gets_help() {
    let (app, chat) = start(|_| ());

    chat.say(&format!("<@&{BOT_ROLE}> {}", Order::new(1).question));

    chat.sees("mention me");
    until("the log to name the intent", || {
        app.log().contains("Message Content")
    });
    assert!(app.model.requests().is_empty());
}

#[test]
fn a_forum_post_is_answered_in_its_thread() {
    let ((app, chat), order) = (start(|_| ()), Order::new(1));

    let post = app.discord.forum_post("Late lunch", &order.question);

    assert_eq!(chat.sees(&order.code).thread, post.thread);
    assert_eq!(app.exchange(&order.id)["channel"], FORUM);
}

#[test]
fn without_threads_the_answer_is_a_reply_and_replies_follow_it_up() {
    let (app, chat) = start(|discord| discord.denied.push(Permission::CreateThreads));
    let [first, other, follow_up] = orders();

    let question = chat.mention(&first.question);
    let answer = chat.sees(&first.code);
    assert_eq!(
        (
            &answer.thread,
            text(&answer.body["message_reference"]["message_id"])
        ),
        (&None, &*question.id)
    );
    chat.ask(&other);
    chat.say_with(&follow_up.question, app.discord.reply_to(&answer));

    chat.sees(&follow_up.code);
    let remembered = &app.model.about(&follow_up.id)[0].raw;
    assert!(remembered.contains(&first.code) && !remembered.contains(&other.code));
    until("the log to name the permission", || {
        app.log().contains("Create Public Threads")
    });
}

#[test]
fn a_reply_to_a_shared_answer_quotes_it() {
    let ((app, chat), [shared, follow_up]) = (start(|_| ()), orders());
    let post = share(&chat, &shared);

    chat.by(chat.bob)
        .say_with(&follow_up.question, app.discord.reply_to(&post));

    chat.sees(&follow_up.code);
    assert!(
        app.model.about(&follow_up.id)[0]
            .seen("user")
            .contains(&shared.code)
    );
}

#[test]
fn commands_that_cannot_be_registered_hold_up_no_mention() {
    let app = app();
    let chat = app.discord.chat();
    chat.traffic()
        .fail("PUT /applications/:id/commands", Fault::Status(503));
    serve(&app, &chat);

    chat.ask(&Order::new(1));
    chat.traffic().heal();

    chat.slash(&Order::new(2).question);
    chat.sees(&Order::new(2).code);
}

#[test]
fn each_missing_permission_has_a_fallback() {
    use Permission::*;
    for denied in [vec![SendInThreads], vec![CreateThreads, ReadHistory]] {
        let (app, chat) = start(|discord| discord.denied = denied);
        chat.ask(&Order::new(1));
        assert_eq!(only_reply(&app, &chat).thread, None);
    }
}

#[test]
fn a_file_that_cannot_be_attached_is_not_lost_silently() {
    let (app, chat) = start(|discord| discord.denied.push(Permission::AttachFiles));
    app.model
        .steps([say("A line of a very long answer.\n\n".repeat(3000))]);

    chat.mention("List it all.");

    until("the log to name the permission", || {
        app.log().contains("Attach Files")
    });
    chat.sees("couldn't attach");
    settle(&app);
}

#[test]
fn a_command_outlives_its_token() {
    let ((app, chat), [public, private]) = (start(|_| ()), orders());
    let hold = app.mcp.hold("find_order");
    chat.slash(&public.question);
    chat.slash_privately(&private.question);
    hold.wait_for(2);

    app.discord.expire_interactions();
    hold.release();

    assert_eq!(chat.sees(&public.code).channel, chat.channel);
    assert_eq!(
        chat.sees(&private.code).only_for.as_deref(),
        Some(chat.alice)
    );
    assert!(!app.log().contains("secret-token"));
}

#[test]
fn a_command_that_is_acknowledged_too_late_is_still_answered() {
    let (app, order) = (app(), Order::new(1));
    let chat = app.discord.chat();
    let bot = serve(&app, &chat);
    chat.keep_time();

    bot.signal(libc::SIGSTOP);
    chat.slash_privately(&order.question);
    std::thread::sleep(std::time::Duration::from_millis(3100));
    bot.signal(libc::SIGCONT);

    assert_eq!(chat.sees(&order.code).only_for.as_deref(), Some(chat.alice));
    assert!(!only_reply(&app, &chat).ephemeral);
}

#[test]
fn a_private_answer_never_falls_back_to_the_channel() {
    let ((app, chat), order) = (
        start(|discord| discord.closed_direct_messages = true),
        Order::new(1),
    );
    let hold = app.mcp.hold("find_order");
    chat.slash_privately(&order.question);
    hold.wait_for(1);

    app.discord.expire_interactions();
    hold.release();

    settle(&app);
    assert!(chat.said().iter().all(|post| post.only_for.is_some()));
}

/// Its floats meet serde_json's `arbitrary_precision` inside serenity's flattened types.
#[test]
fn a_voice_message_is_understood_to_be_an_attachment() {
    let ((_app, chat), order) = (start(|_| ()), Order::new(1));
    let voice = json!({"id": "100000000000000011", "filename": "voice-message.ogg", "size": 8124, "content_type": "audio/ogg",
        "url": "https://files.invalid/v.ogg", "proxy_url": "https://files.invalid/v.ogg", "duration_secs": 2.46, "waveform": "AAAB"});

    chat.direct().say_with(
        &order.question,
        json!({"attachments": [voice], "flags": 1 << 13}),
    );

    assert!(
        chat.sees(&order.code)
            .text
            .contains("can't read attachments")
    );
}

#[test]
fn a_session_that_cannot_be_resumed_is_begun_anew() {
    let (app, chat) = start(|_| ());

    app.discord.close_socket(4009);

    chat.wait_for_connection_after(1);
    chat.ask(&Order::new(1));
}

#[test]
fn follow_threads_without_the_intent_is_named() {
    let app = app();
    app.use_platform(&app.discord.chat());
    app.approve(json!({"follow_threads": true}));

    let bot = app.serve_all(&[]);

    until("the log to name the intent", || {
        bot.log().contains("Message Content")
    });
}
