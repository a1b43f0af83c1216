//! What the asker sees while the bot works.

use super::*;

on_both_platforms!(
    a_placeholder_shows_each_lookup_and_becomes_the_answer,
    a_quick_answer_is_one_post,
    past_the_edit_budget_an_answer_is_a_plain_post,
);

fn a_placeholder_shows_each_lookup_and_becomes_the_answer(app: &App, chat: &Chat) {
    let (first, second) = (app.mcp.hold("find_order"), app.mcp.hold("get_menu"));
    let calls = [
        call("find_order", json!({"order_id": "A"})),
        call("get_menu", json!({"restaurant_id": "B"})),
    ];
    app.model
        .steps([&calls[..], &[say("Soup it is.")]].concat());
    serve(app, chat);

    chat.mention("What is for lunch?");
    let working = placeholder(chat);
    first.release();
    assert_eq!(chat.sees("menu").id, working.id);
    second.release();

    assert_eq!(chat.sees("Soup it is.").id, working.id);
    only_reply(app, chat);
}

/// A busy machine may make any one answer slow, so it asks until one is not.
fn a_quick_answer_is_one_post(app: &App, chat: &Chat) {
    serve(app, chat);
    let mut numbers = 1..;

    until("an answer that was never a placeholder", || {
        let number = numbers.next().unwrap();
        chat.by_member(number).ask(&Order::new(number)).edits == 0
    });

    settle(app);
    assert_eq!(chat.said().len(), numbers.start - 1);
}

fn past_the_edit_budget_an_answer_is_a_plain_post(app: &App, chat: &Chat) {
    let (orders, hold) = (orders::<120>(), app.mcp.hold("find_order"));
    serve_with(
        app,
        chat,
        json!({"servers": {"lunch": {"concurrent": 200}}}),
    );

    for (number, order) in orders.iter().enumerate() {
        chat.by_member(number).mention(&order.question);
    }
    hold.wait_for(orders.len());
    placeholder(chat);
    until("the placeholders to use up the budget", || {
        chat.said().len() >= 10
    });
    hold.release();

    settle(app);
    assert_eq!(
        (chat.said().len(), chat.said_with("TRK").len()),
        (orders.len(), orders.len())
    );
    assert!(
        chat.said().iter().any(|post| post.edits == 0),
        "every answer had a placeholder"
    );
}
