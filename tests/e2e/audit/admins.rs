//! The admin's verbs in chat, and the admin channel.

use super::audit;
use crate::support::*;

on_both_platforms!(
    only_admins_read_and_pause_and_only_in_private,
    the_admin_channel_hears_once
);

fn only_admins_read_and_pause_and_only_in_private(app: &App, chat: &Chat) {
    app.use_admin();
    app.approve(json!({"admin": {"users": [chat.bob], "token": null}}));
    let (bot, admin) = (app.serve(chat), chat.by(chat.bob));
    for verb in ["pause", "audit list", "stats", "console"] {
        chat.command(verb);
    }
    until("four refusals", || chat.said_with("for admins").len() == 4);
    chat.ask(&Order::new(1));

    let id = text(&app.exchange(&Order::new(1).id)["id"]).to_owned();
    admin.command(&format!(
        "audit search {} —since “last week”",
        Order::new(1).code
    ));
    assert_eq!(chat.sees(&id).only_for.as_deref(), Some(chat.bob));
    admin.command("stats");
    chat.sees("1 questions");
    admin.command("audit erase --user x");
    chat.sees("unrecognized subcommand");

    admin.command("pause");
    chat.sees("Paused.");
    chat.mention(&Order::new(2).question);
    assert_ne!(app.exchange(&Order::new(2).id)["outcome"], "answered");
    admin.command("resume");
    chat.sees("Taking questions");
    chat.ask(&Order::new(3));

    admin.command("console");
    let told = chat.sees("sign-in?key=");
    let link = format!("http://{}", told.text.split('`').nth(1).unwrap());
    assert_eq!(told.only_for.as_deref(), Some(chat.bob));
    assert!(!send(http().head(&link)).headers.contains_key("set-cookie"));
    let session = cookie(&visit(&link, ""));
    let proxied = http()
        .get(app.admin_url("/"))
        .header("cookie", &session)
        .bearer_auth("the proxy's own");
    assert_eq!(send(proxied).status, 200);
    assert_eq!(
        [
            visit(&link, "").status,
            visit(&app.admin_url("/"), &session).status
        ],
        [401, 200]
    );
    assert_eq!(
        send(
            http()
                .get(app.admin_url("/"))
                .header("authorization", "Bearer  ")
        )
        .status,
        401
    );
    assert!(
        audit(app, &["events"])
            .ok()
            .contains(&format!("viewed  {}  in chat: search --since", chat.bob))
    );

    app.configure(json!({"admin": {"users": []}}));
    bot.signal(libc::SIGHUP);
    until("the session to end", || {
        visit(&app.admin_url("/"), &session).status == 401
    });
}

fn the_admin_channel_hears_once(app: &App, chat: &Chat) {
    app.use_admin();
    app.approve(json!({"admin": {"channel": chat.other_channel, "alert_after": "1s"}}));
    app.serve(chat);
    let digest = chat
        .sees("The audit's head")
        .text
        .split('`')
        .nth(3)
        .unwrap()
        .to_owned();
    audit(app, &["verify", "--head", &digest]).ok();

    chat.press(&chat.ask(&Order::new(1)), "unhelpful");
    chat.sees("rated unhelpful");
    app.mcp.stop();
    for number in [2, 3] {
        chat.mention(&Order::new(number).question);
        app.exchange(&Order::new(number).id);
    }
    chat.sees_post("the alert", |post| {
        post.channel == chat.other_channel && post.text.contains("is down")
    });

    app.kill();
    app.configure(json!({"limits": {"daily_tokens": 100}}));
    app.serve(chat);
    chat.sees("today's token budget");
    app.mcp
        .define("get_menu", json!({"description": "Now it does more."}));
    app.mcp.start();
    chat.sees("is back");
    chat.sees("Held on");

    let alerts: Vec<_> = chat
        .said()
        .into_iter()
        .filter(|post| post.channel == chat.other_channel)
        .collect();
    for news in [
        "is down",
        "is back",
        "Held on",
        "rated unhelpful",
        "today's token budget",
    ] {
        assert_eq!(
            alerts
                .iter()
                .filter(|post| post.text.contains(news))
                .count(),
            1,
            "{news} in {alerts:?}"
        );
    }
    assert!(alerts.iter().all(|post| !post.text.contains("ORD-")));
}

#[test]
fn the_admin_channel_hears_of_each_person_near_their_budget() {
    let app = app();
    let chat = app.slack.chat();
    let schedule =
        json!({"cron": "* * * * * *", "question": Order::new(1).question, "channel": chat.channel});
    app.use_admin();
    app.approve(json!({"admin": {"channel": chat.other_channel}, "schedules": [schedule]}));
    app.ask(&Order::new(2).question);
    app.serve(&chat);
    chat.sees(&Order::new(1).code);
    chat.ask(&Order::new(3));
    app.kill();

    // The terminal and schedules have no budget of their own.
    app.configure(json!({"schedules": null, "limits": {"daily_tokens_per_user": 10}}));
    app.serve(&chat);
    let alert = chat.sees("Askers past 80%");
    assert!(
        alert.channel == chat.other_channel && alert.text.contains("today: 1."),
        "{alert:?}"
    );
    chat.by(chat.bob).mention(&Order::new(4).question);
    chat.sees("today: 2.");
    assert_eq!(chat.said_with("Askers past").len(), 2);
}
