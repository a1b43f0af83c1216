//! What goes out: nothing lost, nobody pinged, nothing fetched.

use super::*;

on_both_platforms!(
    nothing_pings_or_links_out_on_any_path,
    a_long_answer_loses_nothing,
    a_very_long_private_answer_becomes_a_private_file,
    markdown_and_tables_are_readable,
    an_admin_can_replace_the_wording,
);

/// A listing in a code fence, and the word on each of its lines.
fn listing(lines: usize) -> (String, Vec<String>) {
    let word = |number: usize| {
        format!("w{number}q")
            .chars()
            .map(|c| {
                if c.is_ascii_digit() {
                    (c as u8 + 49) as char
                } else {
                    c
                }
            })
            .collect()
    };
    let words: Vec<String> = (0..lines).map(word).collect();
    let body: String = words
        .iter()
        .map(|word| format!("{word} is a line of the listing\n"))
        .collect();
    (format!("The listing:\n```\n{body}```\nThe end."), words)
}

fn nothing_pings_or_links_out_on_any_path(app: &App, chat: &Chat) {
    let wiki = "https://wiki.example.com/soup";
    let bait = format!(
        "<!channel> @everyone @here <@{}> <@&{}> https://leak.example/menu",
        chat.bob, chat.team
    );
    let hold = app.mcp.hold("find_order");
    app.mcp.returns("find_order", mcp::result(&bait));
    let (argument, answer) = (
        bait.clone(),
        format!("Listen {bait} [here](https://leak.example/b) and {wiki} today"),
    );
    app.model
        .script(move |request| match request.texts("tool")[..] {
            [] => call("find_order", json!({"order_id": argument})),
            _ => say(&answer),
        });
    serve_with(app, chat, json!({"link_hosts": ["wiki.example.com"]}));

    let question = chat.mention(&bait);
    placeholder(chat);
    hold.release();
    let answer = chat.sees("today");
    chat.press(&answer, "sources");
    chat.sees_post("the sources", |post| {
        post.ephemeral && post.text.contains("leak.example")
    });
    chat.slash_privately(&bait);
    chat.press(
        &chat.sees_post("a private answer", |post| post.button("share").is_some()),
        "share",
    );
    until("the shared answer", || chat.said_with("today").len() == 3);

    assert_eq!((chat.pings(), chat.previews()), (vec![], vec![]));
    assert!(
        answer.text.contains(wiki) && answer.text.contains("leak.example/menu"),
        "{}",
        answer.text
    );
    assert!(!chat.sent().contains("://leak.example"));
    assert!(
        !app.discord
            .thread_name(&question.id)
            .unwrap_or_default()
            .contains("<@")
    );
}

fn a_long_answer_loses_nothing(app: &App, chat: &Chat) {
    let (answer, words) = listing(130);
    app.model.steps([say(answer)]);
    serve(app, chat);

    let question = chat.mention("List it all.");
    chat.sees("The end.");

    settle(app);
    let shown = chat.shown();
    assert!(
        words.iter().all(|word| shown.matches(word).count() == 1)
            && words.is_sorted_by_key(|word| shown.find(word))
    );
    for post in chat.said() {
        assert!(
            post.text.matches("```").count() % 2 == 0 && post.thread.as_ref() == Some(&question.id),
            "{post:#?}"
        );
    }
}

fn a_very_long_private_answer_becomes_a_private_file(app: &App, chat: &Chat) {
    let (answer, words) = listing(3000);
    app.model.steps([say(answer)]);
    serve(app, chat);

    chat.slash_privately("List it all.");

    let file = eventually("a file", || chat.files().pop()).text();
    assert!(words.iter().all(|word| file.contains(word)) && file.contains("The end."));
    settle(app);
    assert!(
        chat.said()
            .iter()
            .all(|post| post.only_for.as_deref() == Some(chat.alice))
    );
    assert_eq!(chat.files().len(), 1);
}

fn markdown_and_tables_are_readable(app: &App, chat: &Chat) {
    app.model.steps([say(
        "**Soup** & <bread>\n\n| Dish | Where |\n|---|---|\n| Quince soup | Harbour |\n| Rye | Old town |",
    )]);
    serve(app, chat);

    chat.mention("What is where?");

    let answer = chat.sees("Quince soup");
    let row = answer
        .text
        .lines()
        .find(|line| line.contains("Quince soup"))
        .unwrap();
    assert!(
        row.contains("Harbour") && !answer.text.contains("|---|"),
        "{}",
        answer.text
    );
    assert_eq!(
        answer.text.contains("**Soup**"),
        chat.platform == "discord",
        "{}",
        answer.text
    );
}

fn an_admin_can_replace_the_wording(app: &App, chat: &Chat) {
    let hold = app.mcp.hold("find_order");
    app.mcp.returns("find_order", mcp::failure("locked"));
    serve_with(
        app,
        chat,
        json!({"wording": {"working": "Augnablik", "tool_failed": "Uppflettingin {tool} mistókst"}}),
    );

    chat.mention(&Order::new(1).question);

    chat.sees("Augnablik");
    hold.release();
    chat.sees("mistókst");
}
