//! `onlooker demo`, with the model double in the place of a hosted model.

use crate::support::*;

/// A folder with no configuration, and every address that `demo` or `init` may try on loopback.
pub fn newcomer() -> App {
    let app = app();
    std::fs::remove_file(app.path("onlooker.toml")).unwrap();
    app.set_env("ANTHROPIC_API_KEY", MODEL_KEY);
    app.set_env("ANTHROPIC_BASE_URL", &app.model.base_url("anthropic"));
    app.set_env("OPENAI_BASE_URL", &app.model.base_url("openai"));
    app.set_env("OLLAMA_HOST", &app.model.base_url("anthropic"));
    app.set_env("SLACK_API_URL", &app.slack.api_url());
    app.set_env("DISCORD_API_URL", &app.discord.api_url());
    app
}

/// Makes one call, and repeats the last line of its result.
pub fn relay(app: &App, tool: &'static str, arguments: Value) {
    app.model
        .script(move |request| match request.texts("tool").last() {
            Some(result) => say(format!(
                "Found {}",
                result.trim_end().lines().last().unwrap()
            )),
            None => call(tool, arguments.clone()),
        });
}

fn rows(lookup: &Value) -> Value {
    assert_eq!(lookup["status"], "ok", "{lookup}");
    serde_json::from_str::<Value>(text(&lookup["structured"])).unwrap()["rows"].take()
}

#[test]
fn one_question_is_answered_from_generated_data_and_audited() {
    let app = newcomer();
    let sql = "SELECT count(*), sum(price_eur) FROM orders WHERE week = strftime('%G-W%V', 'now', '-7 days')";
    app.set_env("TZ", "UTC");
    app.model.steps([
        call("count_orders", json!({"period": "Last week"}))
            .and_call("select_rows", json!({"sql": sql}))
            .and_call(
                "company_orders",
                json!({"company": "harbour", "period": "last month"}),
            )
            .and_call(
                "most_popular",
                json!({"kind": "dish", "period": "yesterday"}),
            )
            .and_call("late_deliveries", json!({"period": "March"}))
            .and_call("get_menu", json!({"restaurant": "casa lupe"}))
            .and_call("get_order", json!({"number": 1500}))
            .and_call("find_person", json!({"query": "ana berg"})),
        say("Here you are."),
    ]);

    let output = app.run(&["demo", "--json", "How are we doing?"]);

    let exchange = output.json();
    let found: Vec<_> = items(&exchange["lookups"]).iter().map(rows).collect();
    assert_eq!(found.len(), 8);
    assert!(
        found.iter().all(|rows| !items(rows).is_empty()),
        "{found:?}"
    );
    assert_eq!(found[0], found[1], "the named period is the ISO week");
    assert!(
        output.err.contains("with the key in ANTHROPIC_API_KEY"),
        "{}",
        output.err
    );
    assert!(output.err.contains("run `demo --chat`"), "{}", output.err);
    assert_eq!(
        app.slack.chat().connections() + app.discord.chat().connections(),
        0
    );
    let hint = output
        .err
        .lines()
        .find_map(|line| line.strip_prefix("The audit: "))
        .unwrap();
    let listed = app.run(&hint.split(' ').skip(1).collect::<Vec<_>>()).ok();
    assert!(listed.contains(text(&exchange["id"])), "{listed}");
}

#[test]
fn a_conversation_suggests_questions_and_takes_its_key_from_dot_env() {
    let app = newcomer();
    app.set_env("ANTHROPIC_API_KEY", "");
    std::fs::write(app.path(".env"), format!("OPENAI_API_KEY={MODEL_KEY}\n")).unwrap();
    relay(&app, "get_order", json!({"number": 1001}));
    // The second run finds the first one's files.
    app.run(&["demo", "Hello?"]).ok();

    let output = Output::of(app.command(&["demo"]), "Who made the first order?\n");

    assert!(
        output
            .err
            .contains("How many orders did we have last week?"),
        "{}",
        output.err
    );
    assert!(output.err.contains("OPENAI_API_KEY"), "{}", output.err);
    assert!(output.ok().contains("Found "));
}

#[test]
fn it_answers_in_chat_when_asked_to() {
    let app = newcomer();
    relay(
        &app,
        "find_person",
        json!({"query": "Anna Berg", "limit": 1}),
    );
    let chats = [app.slack.chat(), app.discord.chat()];

    let bot = app.start(app.command(&["demo", "--chat"]));

    for chat in &chats {
        chat.wait_for_connection_after(0);
        chat.mention("Where does Anna work?");
        chat.sees("Anna Berg");
    }
    let log = bot.log();
    let link = log
        .split_whitespace()
        .find(|word| word.contains("/sign-in?"))
        .expect("a link to the console");
    let signed_in = send(http().get(link));
    assert!(
        signed_in.headers.contains_key("set-cookie"),
        "{}",
        signed_in.body
    );
}

#[test]
fn it_replaces_no_file_of_the_users() {
    for name in [
        "onlooker.toml",
        "data.toml",
        "onlooker.lock",
        "lunch.sqlite",
    ] {
        let app = newcomer();
        std::fs::write(app.path(name), "# mine\n").unwrap();

        let output = app.run(&["demo", "--dir", ".", "Hello?"]);

        assert!(
            output.code != 0 && output.err.contains("is not the demo's"),
            "{name}: {output:?}"
        );
        assert_eq!(std::fs::read_to_string(app.path(name)).unwrap(), "# mine\n");
    }
}

#[test]
#[cfg(not(feature = "local-model"))]
fn without_any_model_it_says_how_to_get_one() {
    let app = newcomer();
    app.set_env("ANTHROPIC_API_KEY", "");

    let output = app.run(&["demo", "Hello?"]);

    assert_eq!(output.code, 2);
    assert!(
        output.err.contains("--features local-model"),
        "{}",
        output.err
    );
}
