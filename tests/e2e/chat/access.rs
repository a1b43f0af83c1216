//! Who may ask, and with which tools.

use super::*;

on_both_platforms!(
    rules_give_tools_by_channel_and_group,
    a_rule_without_channels_holds_only_in_private,
    sighup_reloads_rules_and_instructions,
    help_and_status_come_from_the_host,
);

fn rules_give_tools_by_channel_and_group(app: &App, chat: &Chat) {
    let ([elsewhere, by_team, by_other], bob) = (orders(), chat.by(chat.bob));
    bob.join_team();
    let everyone = json!({"channels": [chat.channel], "tools": ["lunch/find_*"]});
    let team =
        json!({"channels": [chat.channel], "groups": [chat.team], "tools": ["lunch/get_menu"]});
    serve_with(
        app,
        chat,
        json!({"access": [everyone, team], "contact": "the data team"}),
    );

    chat.at(chat.other_channel).mention(&elsewhere.question);
    assert!(
        chat.sees("the data team")
            .text
            .contains("No tool is open to you here")
    );
    assert_eq!(app.exchange(&elsewhere.id)["outcome"], "denied");
    assert!(app.model.requests().is_empty());

    let answer = bob.ask(&by_team);
    assert_eq!(
        app.model.take_requests()[0].offered(),
        ["lunch__find_order", "lunch__get_menu"]
    );

    chat.under(&answer).ask(&by_other);
    assert_eq!(
        app.model.take_requests()[0].offered(),
        ["lunch__find_order"]
    );
    assert_eq!(
        app.exchange(&by_other.id)["channel"],
        chat.channel,
        "a thread counts as its channel"
    );

    app.model.steps([
        call("get_menu", json!({"restaurant_id": "A"})),
        say("No menu for you."),
    ]);
    chat.under(&answer).mention("And the menu?");
    assert_eq!(statuses(&app.exchange("And the menu?")), ["refused"]);
    assert_eq!(app.mcp.called(), ["find_order"; 2]);
}

fn a_rule_without_channels_holds_only_in_private(app: &App, chat: &Chat) {
    let [public, commanded, direct, by_bob] = orders();
    serve_with(
        app,
        chat,
        json!({"access": [{"users": [chat.alice], "tools": ["lunch/*"]}]}),
    );

    chat.mention(&public.question);
    chat.slash_privately(&commanded.question);
    chat.direct().say(&direct.question);
    chat.by(chat.bob).direct().say(&by_bob.question);

    chat.sees("only in private");
    for order in [commanded, direct] {
        assert_eq!(chat.sees(&order.code).only_for.as_deref(), Some(chat.alice));
    }
    for order in [public, by_bob] {
        assert_eq!(app.exchange(&order.id)["outcome"], "denied");
    }
}

fn sighup_reloads_rules_and_instructions(app: &App, chat: &Chat) {
    let [before, after, despite] = orders();
    let only = |channel| json!([{"channels": [channel], "tools": ["lunch/*"]}]);
    let bot = serve_with(
        app,
        chat,
        json!({"access": only(chat.other_channel), "instructions": "Soup is cold."}),
    );
    chat.mention(&before.question);
    assert_eq!(app.exchange(&before.id)["outcome"], "denied");

    app.configure(json!({"access": only(chat.channel), "instructions": "Soup is hot."}));
    bot.signal(libc::SIGHUP);
    until("the reload", || bot.log().contains("reloaded"));
    chat.ask(&after);
    assert!(
        app.model.requests()[0]
            .seen("system")
            .contains("Soup is hot.")
    );

    app.configure(json!({"access": [{"chanels": []}]}));
    bot.signal(libc::SIGHUP);
    until("the fault to be logged", || bot.log().contains("chanels"));
    chat.ask(&despite);
}

fn help_and_status_come_from_the_host(app: &App, chat: &Chat) {
    let depot = Mcp::default();
    let access = json!([{"channels": [chat.channel], "tools": ["lunch/find_*", "depot/*"]}]);
    let servers = json!({"depot": app.over_http(&depot)});
    app.approve(
        json!({"servers": servers, "access": access, "limits": {"questions_per_user": "17/day"}}),
    );
    depot.stop();
    app.serve(chat);
    chat.ask(&Order::new(1));
    app.model.take_requests();

    chat.command("help");
    let help = chat.sees_post("help", |post| post.ephemeral && post.text.contains("audit"));
    chat.command("status");
    let status = chat.sees_post("status", |post| {
        post.ephemeral && post.id != help.id && post.text.contains("16")
    });

    let both = (help.text + &status.text).replace('\\', "");
    assert!(
        ["find_order", "depot", "thread"]
            .iter()
            .all(|word| both.contains(word))
            && !both.contains("get_menu"),
        "{both}"
    );
    assert!(app.model.requests().is_empty());
}

#[test]
fn tools_as_explains_a_decision() {
    let app = app();
    let rules = json!([{"channels": ["C1"], "users": ["U1"], "tools": ["lunch/find_*"]}]);
    app.approve(json!({"access": rules}));
    let explain = |user, channel| app.run(&["tools", "--as", user, "--in", channel]).text();

    assert!(explain("U1", "C1").contains("find_order"));
    assert!(explain("U1", "C2").contains("not in `channels`"));
    assert!(explain("U2", "C1").contains("not in `users`"));
}
