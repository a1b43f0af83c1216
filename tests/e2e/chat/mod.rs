//! The bot in Slack and Discord. A test runs on both unless it is about one.

mod access;
mod budgets;
mod buttons;
mod conversation;
mod discord;
mod fault_run;
mod mishaps;
mod one_reply;
mod progress;
mod rendering;
mod slack;

use crate::support::*;

fn serve_with(app: &App, chat: &Chat, settings: Value) -> Bot {
    app.use_platform(chat);
    app.approve(settings);
    app.serve(chat)
}

fn serve(app: &App, chat: &Chat) -> Bot {
    serve_with(app, chat, json!({}))
}

/// Waits for the placeholder that shows a running `find_order`.
#[track_caller]
fn placeholder(chat: &Chat) -> Post {
    chat.sees_post("a placeholder", |post| {
        post.button("stop").is_some() && post.text.contains("find")
    })
}

/// Asks in private and shares the answer. Returns it as the channel sees it.
#[track_caller]
fn share(chat: &Chat, order: &Order) -> Post {
    chat.slash_privately(&order.question);
    chat.press(&chat.sees(&order.code), "share");
    chat.sees_post("the shared answer", |post| {
        post.only_for.is_none() && post.text.contains(&order.code)
    })
}

/// The bot's one message, once it has finished with every question.
#[track_caller]
fn only_reply(app: &App, chat: &Chat) -> Post {
    settle(app);
    let mut said = chat.said();
    assert!(
        said.len() == 1 && said[0].button("stop").is_none(),
        "{said:#?}"
    );
    said.remove(0)
}
