//! What is proposed, approved and verified while the bot is in use.

use super::*;

on_both_platforms!(
    a_proposal_reaches_no_prompt_until_an_admin_approves_it,
    the_model_and_a_rating_propose_and_an_admin_edits_or_rejects,
    only_an_admin_verifies_an_answer,
    a_follow_up_sees_earlier_arguments_only_with_the_tool,
);

/// Serves with Bob as the admin.
fn serve(app: &App, chat: &Chat) -> Bot {
    app.use_admin();
    app.use_platform(chat);
    app.approve(json!({"admin": {"users": [chat.bob], "channel": chat.other_channel}}));
    app.serve(chat)
}

#[track_caller]
fn card(chat: &Chat, words: &str) -> Post {
    chat.sees_post("a proposal's card", |post| {
        post.text.contains(words) && post.button("approve").is_some()
    })
}

fn prompt_for(app: &App, chat: &Chat, order: usize) -> String {
    app.model.script(model::find_order);
    chat.ask(&Order::new(order));
    last_prompt(app)
}

fn a_proposal_reaches_no_prompt_until_an_admin_approves_it(app: &App, chat: &Chat) {
    serve(app, chat);
    chat.command("remember Late means after the\u{e0041} bell, @everyone <!channel>");
    let card = card(chat, "after the bell");
    assert_eq!(card.channel, chat.other_channel);

    chat.press(&card, "approve");
    chat.sees("for admins");
    assert!(!prompt_for(app, chat, 1).contains("after the bell"));
    chat.by(chat.bob).press(&card, "approve");
    chat.sees("Approved as");

    assert_has(&prompt_for(app, chat, 2), "after the bell");
    assert_eq!(chat.pings(), [""; 0]);
    let events = app.run(&["audit", "events"]).ok();
    assert!(
        events.contains("approved") && !events.contains("bell"),
        "{events}"
    );

    settle(app);
    app.run(&["audit", "erase", "--id", "", "--yes"]);
    assert_has(&knowledge(app, &["list"]).ok(), "after the bell");
    app.run(&["audit", "erase", "--user", chat.alice, "--yes"])
        .ok();
    assert_has(&knowledge(app, &["list"]).ok(), "Nothing is taught");
    assert!(!app.on_disk("after the bell"));
    app.run(&["audit", "verify"]).ok();
}

fn the_model_and_a_rating_propose_and_an_admin_edits_or_rejects(app: &App, chat: &Chat) {
    let admin = chat.by(chat.bob);
    serve(app, chat);
    app.model.steps([
        call(
            "knowledge_propose",
            json!({"note": "Weeks start on Friday."}),
        ),
        say("I have passed that on."),
    ]);
    chat.mention("No, our weeks start on Friday.");
    let answer = chat.sees("passed that on");
    chat.press(&answer, "unhelpful");
    chat.submit("Tips are not sales.");

    admin.press(&card(chat, "start on Friday"), "edit");
    admin.submit("Weeks start on Saturday.");
    chat.sees("Approved as");
    let of_rating = card(chat, "Tips are not sales");
    admin.press(&of_rating, "reject");
    chat.sees("Rejected");
    admin.press(&of_rating, "approve");
    chat.sees("decided already");

    let prompt = prompt_for(app, chat, 1);
    assert_has(&prompt, "start on Saturday");
    assert!(
        !prompt.contains("Friday") && !prompt.contains("Tips"),
        "{prompt}"
    );
}

fn only_an_admin_verifies_an_answer(app: &App, chat: &Chat) {
    let (order, admin) = (Order::new(1), chat.by(chat.bob));
    serve(app, chat);
    let answer = chat.ask(&order);

    chat.press(&answer, "verify");
    chat.sees("for admins");
    admin.press(&answer, "verify");
    admin.submit("Where is the first order?");
    chat.sees("now verified");
    chat.mention(&order.question);

    let marked = chat.sees("verified: lookup-");
    assert_eq!(marked.button("verify"), None);
}

fn a_follow_up_sees_earlier_arguments_only_with_the_tool(app: &App, chat: &Chat) {
    app.mcp
        .returns("get_menu", mcp::result(r#"[{"dish": "Soup"}]"#));
    app.use_platform(chat);
    app.approve(json!({"access": [
        {"channels": ["*"], "users": [chat.alice], "tools": ["lunch/*"]},
        {"channels": ["*"], "tools": ["lunch/find_*"]},
    ]}));
    app.serve(chat);
    app.model.steps([
        call("get_menu", json!({"restaurant_id": "quayside"})),
        say("One dish."),
    ]);
    chat.mention("What is there?");
    let thread = chat.under(&chat.sees("One dish."));

    for (user, reply, sees_arguments) in [
        (chat.bob, "Nothing more.", false),
        (chat.alice, "The same.", true),
    ] {
        app.model.steps([say(reply)]);
        thread.by(user).mention("And tomorrow?");
        chat.sees(reply);
        assert_eq!(last_prompt(app).contains("quayside"), sees_arguments);
    }
}

#[test]
fn the_command_verifies_exports_and_removes() {
    let app = app();
    app.approve(json!({}));
    let question = Order::new(1).question;
    let id = text(&app.ask(&question)["id"]).to_owned();
    assert_eq!(
        knowledge(&app, &["add", &id, "--audience", "finanse"]).code,
        1
    );

    knowledge(&app, &["add", &id]).ok();
    let name = text(&app.ask(&question)["lookups"][0]["verified"]).to_owned();
    knowledge(&app, &["export", app.path("knowledge").to_str().unwrap()]).ok();
    let exported = std::fs::read_to_string(app.path(&format!("knowledge/{name}.toml"))).unwrap();
    teach(
        &app,
        &format!("{name}.toml"),
        &format!("# Reviewed.\n{exported}"),
    );
    assert_eq!(knowledge(&app, &["list"]).ok().lines().count(), 1);
    assert_has(&knowledge(&app, &["remove", &name]).ok(), "still in");
    assert_eq!(app.ask(&question)["lookups"][0]["verified"], name);

    std::fs::remove_dir_all(app.path("knowledge")).unwrap();
    assert_eq!(app.ask(&question)["lookups"][0]["verified"], Value::Null);
    app.run(&["audit", "verify"]).ok();
}

#[test]
fn the_console_approves_for_an_audience_and_only_from_its_own_form() {
    let app = app();
    let chat = app.slack.chat();
    app.configure(json!({"access": [
        {"channels": ["*"], "users": [chat.bob], "tools": ["lunch/*"], "knowledge": ["finance"]},
        {"channels": ["*"], "tools": ["lunch/*"]},
    ]}));
    serve(&app, &chat);
    chat.command("remember Margins leave out </textarea><b>tips");
    card(&chat, "Margins");
    chat.by(chat.bob).command("console");
    let link = format!(
        "http://{}",
        chat.sees("sign-in?key=").text.split('`').nth(1).unwrap()
    );
    let session = cookie(&visit(&link, ""));
    let page = visit(&app.admin_url("/knowledge"), &session).body;
    assert!(
        page.contains("Margins") && !page.contains("<b>tips"),
        "{page}"
    );
    let field = |name: &str| {
        let (_, rest) = page
            .split_once(&format!(r#"name="{name}" value=""#))
            .unwrap();
        rest.split('"').next().unwrap()
    };
    let approve = |token: &str| {
        let form = format!(
            "form_token={token}&action=approve&subject={}&audience=finance",
            field("subject")
        );
        let request = http()
            .post(app.admin_url("/knowledge"))
            .header("cookie", &session);
        send(
            request
                .header("content-type", "application/x-www-form-urlencoded")
                .body(form),
        )
        .status
    };

    assert_eq!(approve("another"), 403);
    assert!(!prompt_for(&app, &chat.by(chat.bob), 1).contains("Margins"));
    assert_eq!(approve(field("form_token")), 303);

    assert_has(&prompt_for(&app, &chat.by(chat.bob), 2), "Margins");
    assert!(!prompt_for(&app, &chat, 3).contains("Margins"));
}
