//! A binary as users install it, run from outside the checkout. `ONLOOKER_INSTALLED` names it.

use crate::support::*;

#[test]
fn it_answers_in_the_terminal_and_in_chat() {
    let app =
        App::new(std::env::var("ONLOOKER_INSTALLED").expect("ONLOOKER_INSTALLED names the binary"));
    let (chat, order) = (app.slack.chat(), Order::new(1));
    app.approve(json!({}));

    assert!(text(&app.ask(&order.question)["answer"]).contains(&order.code));
    app.serve(&chat);
    chat.ask(&Order::new(2));

    assert_eq!(app.exchange(&Order::new(2).id)["outcome"], "answered");
}
