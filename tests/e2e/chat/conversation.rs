//! What the bot takes for a question, and what it remembers.

use super::*;

on_both_platforms!(
    a_thread_remembers_across_a_restart_and_leaks_nowhere,
    a_private_conversation_is_its_askers_alone,
    a_private_conversation_ends_after_an_idle_hour,
    a_thread_that_people_began_is_quoted,
    a_thread_on_the_bots_own_post_quotes_it,
    questions_in_one_thread_are_answered_in_order,
    follow_threads_needs_no_mention,
    what_is_no_question_starts_nothing,
    an_empty_question_gets_help,
    an_attachment_is_mentioned,
);

/// Whether the model was shown `earlier` when it was asked about `order`.
fn recalled(app: &App, order: &Order, earlier: &Order) -> bool {
    app.model.about(&order.id)[0].raw.contains(&earlier.id)
}

fn a_thread_remembers_across_a_restart_and_leaks_nowhere(app: &App, chat: &Chat) {
    let [first, other, follow_up, fresh] = orders();
    serve(app, chat);
    let answer = chat.ask(&first);
    chat.ask(&other);
    settle(app);
    app.kill();
    app.serve(chat);

    assert_eq!(
        chat.by(chat.bob).under(&answer).ask(&follow_up).thread,
        answer.thread
    );
    chat.ask(&fresh);

    assert!(
        app.model.about(&follow_up.id)[0]
            .seen("assistant")
            .contains(&first.code)
    );
    assert!(!recalled(app, &follow_up, &other));
    assert!(
        [first, other, follow_up]
            .iter()
            .all(|earlier| !recalled(app, &fresh, earlier))
    );
}

fn a_private_conversation_is_its_askers_alone(app: &App, chat: &Chat) {
    let [first, second, by_bob, public, direct, again] = orders();
    serve(app, chat);

    for (who, order) in [
        (chat, &first),
        (chat, &second),
        (&chat.by(chat.bob), &by_bob),
    ] {
        who.slash_privately(&order.question);
        assert_eq!(chat.sees(&order.code).only_for.as_deref(), Some(who.user()));
    }
    chat.ask(&public);
    for order in [&direct, &again] {
        chat.direct().say(&order.question);
        chat.sees(&order.code);
    }

    assert!(recalled(app, &second, &first) && recalled(app, &again, &direct));
    assert!(!recalled(app, &by_bob, &first) && !recalled(app, &public, &first));
}

fn a_private_conversation_ends_after_an_idle_hour(app: &App, chat: &Chat) {
    let ([first, soon, late], direct) = (orders(), chat.direct());
    serve(app, chat);

    for order in [&first, &soon, &late] {
        direct.say(&order.question);
        chat.sees(&order.code);
        settle(app);
        if order.id == soon.id {
            query_store(
                app,
                "UPDATE exchanges SET asked_at = strftime('%Y-%m-%dT%H:%M:%SZ', asked_at, '-61 minutes')",
            );
        }
    }

    assert!(recalled(app, &soon, &first) && !recalled(app, &late, &soon));
}

fn a_thread_that_people_began_is_quoted(app: &App, chat: &Chat) {
    let order = Order::new(1);
    app.discord.set(|discord| discord.message_content = true);
    serve(app, chat);
    chat.say("Elsewhere, about biscuits.");
    let start = chat.by(chat.bob).say("The quince soup never came.");
    chat.under(&start).say("Nor did the rye bread.");

    assert_eq!(chat.under(&start).ask(&order).thread, Some(start.id));

    let asked = app.model.requests()[0].seen("user");
    assert!(
        asked.contains("quince soup") && asked.contains("rye bread") && !asked.contains("biscuits"),
        "{asked}"
    );
    assert_eq!(app.exchange(&order.id)["question"], order.question);
}

fn a_thread_on_the_bots_own_post_quotes_it(app: &App, chat: &Chat) {
    let [shared, follow_up] = orders();
    serve(app, chat);
    let post = share(chat, &shared);

    chat.by(chat.bob).under(&post).ask(&follow_up);

    assert!(
        app.model.about(&follow_up.id)[0]
            .seen("user")
            .contains(&shared.code)
    );
}

fn questions_in_one_thread_are_answered_in_order(app: &App, chat: &Chat) {
    let [first, rest @ ..] = orders::<6>();
    serve(app, chat);
    let (thread, hold) = (chat.under(&chat.ask(&first)), app.mcp.hold("find_order"));

    // Each is someone else, whom the bot must look up first.
    for (number, order) in rest.iter().enumerate() {
        thread.by_member(number).mention(&order.question);
    }

    until("a placeholder for each", || chat.said().len() == 6);
    hold.release();

    settle(app);
    assert!(
        rest.windows(2)
            .all(|pair| app.model.about(&pair[1].id)[0].raw.contains(&pair[0].code))
    );
    assert!(
        rest.is_sorted_by_key(|order| chat.sees(&order.code).id),
        "{}",
        chat.shown()
    );
}

fn follow_threads_needs_no_mention(app: &App, chat: &Chat) {
    let [first, follow_up, among_people, last] = orders();
    app.discord.set(|discord| discord.message_content = true);
    serve_with(app, chat, json!({"follow_threads": true}));
    let thread = chat.under(&chat.ask(&first));

    chat.under(&chat.say("Lunch?")).say(&among_people.question);
    thread.say(&follow_up.question);
    chat.sees(&follow_up.code);
    chat.redeliver(&thread.mention(&last.question));
    chat.sees(&last.code);

    settle(app);
    assert!(recalled(app, &follow_up, &first));
    let seen = app.model.about(&last.id)[0].seen("user");
    assert_eq!(seen.matches(&follow_up.question).count(), 1, "{seen}");
    assert_eq!((chat.said().len(), app.audit().len()), (3, 3));
}

fn what_is_no_question_starts_nothing(app: &App, chat: &Chat) {
    let [first, noise, last] = orders();
    let mention = format!("<@{}> {}", chat.bot, noise.question);
    serve(app, chat);
    let answer = chat.ask(&first);

    let from_a_bot = if chat.platform == "slack" {
        json!({"bot_id": "B0OTHER"})
    } else {
        json!({"author": {"bot": true}})
    };
    chat.by_member(1).say_with(&mention, from_a_bot);
    chat.edit(&chat.say(&noise.question), &mention);
    chat.under(&answer).say(&noise.question);
    chat.direct().say(&last.question);
    chat.sees(&last.code);

    settle(app);
    assert_eq!((chat.said().len(), app.audit().len()), (2, 2));
}

fn an_empty_question_gets_help(app: &App, chat: &Chat) {
    serve(app, chat);

    let empty = chat.mention("  ");
    chat.redeliver(&empty);

    chat.sees("audit");
    assert!(app.model.requests().is_empty());
    chat.ask(&Order::new(1));
    settle(app);
    assert_eq!(chat.said().len(), 2);
}

fn an_attachment_is_mentioned(app: &App, chat: &Chat) {
    let order = Order::new(1);
    serve(app, chat);

    chat.mention_with_file(&order.question, "orders.xlsx");

    assert!(
        chat.sees(&order.code)
            .text
            .contains("can't read attachments")
    );
}

#[test]
fn long_history_is_trimmed_to_what_the_model_takes() {
    let app = app();
    let chat = app.slack.chat().direct();
    app.model.limit_context(8000);
    serve_with(&app, &chat, json!({"model": {"context_tokens": 8000}}));

    let orders = orders::<12>();
    for order in &orders {
        chat.say(&format!(
            "{} {}",
            "So much to say. ".repeat(200),
            order.question
        ));
        chat.sees(&order.code);
    }

    let last = app.model.requests().pop().unwrap();
    assert!(last.raw.contains(&orders[10].code) && !last.raw.contains(&orders[0].code));
    assert!(
        app.model
            .requests()
            .iter()
            .all(|request| request.tokens() <= 8000)
    );
}

#[test]
fn the_latest_messages_of_a_long_slack_thread_are_quoted() {
    let app = app();
    let chat = app.slack.chat();
    let thread = chat.under(&chat.say("Lunch?"));
    for number in 0..1100 {
        thread.say(&format!("Remark {number}."));
    }
    serve(&app, &chat);

    thread.ask(&Order::new(1));

    assert_has(&app.model.requests()[0].seen("user"), "Remark 1099.");
}
