//! `onlooker init`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use axum::routing::{get, post};
use axum::{Json, Router};

use crate::demo::{newcomer, relay};
use crate::support::*;

const KEY: &str = "k-7Hq2 \"mW$9";

fn read(app: &App, name: &str) -> String {
    fs::read_to_string(app.path(name)).unwrap()
}

fn config(app: &App) -> Value {
    serde_json::to_value(read(app, "onlooker.toml").parse::<toml::Table>().unwrap()).unwrap()
}

fn forget(app: &App, variables: &[&str]) {
    variables.iter().for_each(|name| app.set_env(name, ""));
}

/// The path that docs/getting-started.md shows.
#[test]
fn three_commands_lead_from_a_database_to_an_answer_in_slack() {
    let app = newcomer();
    app.run(&["demo", "Hello?"]).ok();
    fs::copy(
        app.path("onlooker-demo/lunch.sqlite"),
        app.path("lunch.sqlite"),
    )
    .unwrap();
    forget(
        &app,
        &[
            "ANTHROPIC_API_KEY",
            "SLACK_BOT_TOKEN",
            "SLACK_APP_TOKEN",
            "DISCORD_TOKEN",
        ],
    );
    let chat = app.slack.chat();
    let answers = [
        "menus people.nmae",
        "menus",
        "",
        "",
        "",
        MODEL_KEY,
        "slack",
        slack::BOT_TOKEN,
        slack::APP_TOKEN,
        "#support",
        chat.channel,
        "",
    ];

    let output = Output::of(
        app.command(&["init", "lunch.sqlite"]),
        &(answers.join("\n") + "\n"),
    );
    assert_has(&output.err, "there is no table or column `people.nmae`");
    assert!(!read(&app, "data.toml").contains("menus"));
    assert_eq!(config(&app)["servers"]["data"]["on_change"], "keep");
    assert!(
        output.err.contains("\"#support\" is not an id"),
        "{output:#?}"
    );
    assert!(
        output
            .ok()
            .contains("https://api.slack.com/apps?new_app=1&manifest_json=%7B")
    );
    app.model.script(model::obey_the_probe);
    app.run(&["doctor"]).ok();
    relay(
        &app,
        "data__select_rows",
        json!({"sql": "SELECT name FROM restaurants WHERE cuisine = 'Mexican'"}),
    );
    app.start(app.command(&["serve"]));

    chat.wait_for_connection_after(0);
    chat.mention("Who cooks Mexican food?");
    chat.sees("Casa Lupe");
    chat.at(chat.other_channel).mention("And here?");
    assert_eq!(app.exchange("And here?")["outcome"], "denied");
    assert_eq!(
        fs::metadata(app.path(".env")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(read(&app, ".gitignore").lines().any(|line| line == ".env"));
    assert!(!read(&app, "onlooker.toml").contains(slack::BOT_TOKEN));
}

#[test]
fn the_allowlist_holds_no_writer_and_a_teammate_needs_two_variables() {
    let app = newcomer();
    forget(&app, &["SLACK_BOT_TOKEN", "DISCORD_TOKEN"]);
    app.mcp
        .set(|settings| settings.credential = Some(("x-api-key", KEY.into())));
    for name in ["deleteRow", "browser_click", "get_*"] {
        app.mcp.define(name, json!({"annotations": null}));
    }

    let shown = app
        .run(&[
            "init",
            "--yes",
            &app.mcp.url(),
            "--header",
            &format!("x-api-key: {KEY}"),
        ])
        .ok();

    let allowed = [
        "find_order",
        "get_menu",
        "list_late_orders",
        "search_customers",
        "track_delivery",
    ];
    assert_eq!(config(&app)["servers"]["server"]["allow"], json!(allowed));
    assert!(
        shown.contains("unsure  browser_click") && shown.contains("never   cancel_order"),
        "{shown}"
    );
    assert!(
        !(shown + &read(&app, "onlooker.toml") + &read(&app, "onlooker.lock")).contains("7Hq2")
    );
    assert_eq!(app.tools().0, 0, "the key is read back from .env");

    fs::remove_file(app.path(".env")).unwrap();
    app.set_env("SERVER_X_API_KEY", KEY);
    assert_eq!(statuses(&app.ask(&Order::new(1).question)), ["ok"]);
}

#[test]
fn the_review_adds_and_drops_tools_but_takes_no_writer() {
    let app = newcomer();
    app.mcp.define("weather", json!({"annotations": null}));

    let answers = "cancel_order\nweather get_menu\nnone\n";
    let output = Output::of(app.command(&["init", &app.mcp.url()]), answers);

    assert!(
        output.err.contains("\"cancel_order\" is not among"),
        "{output:#?}"
    );
    let (code, states) = app.tools();
    let state = |tool: &str| states[&format!("server/{tool}")].as_str();
    assert_eq!(code, 0);
    assert_eq!(
        ["weather", "get_menu", "cancel_order"].map(state),
        ["approved", "not_allowed", "not_allowed"]
    );
}

#[test]
fn servers_are_imported_from_another_hosts_json_without_their_secrets() {
    let (app, closed) = (newcomer(), Port::reserve());
    let command = app.over_stdio(&app.mcp)["command"].take();
    app.set_env("TEAM_KEY", "team-secret-value");
    let servers = json!({"mcpServers": {
        "Lunch (prod)": {"command": command[0], "args": [command[1], "--api-key", "abc123"], "env": {"TOKEN": KEY, "PORT": 80}},
        "remote": {"type": "http", "url": app.mcp.url(), "headers": {"Authorization": "Bearer ${env:TEAM_KEY}"}},
        "gone": {"url": closed.origin(), "headers": {"Authorization": "Bearer unused-secret"}},
        "off": {"command": "no-such-program", "disabled": true},
    }});
    fs::write(
        app.path("mcp.json"),
        format!("\u{feff}{servers:#}").replace('\n', "\r\n"),
    )
    .unwrap();

    let shown = app.run(&["init", "--yes", "mcp.json"]).ok();

    assert!(shown.contains("gone is down"), "{shown}");
    let written = config(&app);
    assert_eq!(
        Vec::from_iter(written["servers"].as_object().unwrap().keys()),
        ["Lunch-prod", "remote"]
    );
    assert_eq!(
        written["servers"]["remote"]["headers"]["Authorization"],
        "Bearer ${TEAM_KEY}"
    );
    assert!(
        ["abc123", "7Hq2", "team-secret"]
            .iter()
            .all(|secret| !written.to_string().contains(secret))
    );
    assert!(!read(&app, ".env").contains("unused-secret"));
    assert_eq!(app.tools().0, 0);
    let child = app.mcp.children().pop().unwrap();
    assert_eq!([&child["env"]["TOKEN"], &child["env"]["PORT"]], [KEY, "80"]);
}

#[test]
fn discord_gets_an_invite_link_with_the_least_permissions_and_its_own_server() {
    let app = newcomer();
    let chat = app.discord.chat();

    let shown = app
        .run(&[
            "init",
            "-y",
            &app.mcp.url(),
            "--discord",
            "--group",
            chat.team,
        ])
        .ok();

    assert!(
        shown.contains(&format!(
            "client_id={}&scope=bot+applications.commands&permissions=309237746688",
            chat.bot
        )),
        "{shown}"
    );
    let written = config(&app);
    assert_eq!(written["discord"]["guilds"], json!([discord::GUILD]));
    assert_eq!(
        written["access"],
        json!([{"groups": [chat.team], "tools": ["*"]}])
    );
    assert!(written["slack"].is_null());
}

#[test]
fn without_a_key_it_takes_the_first_ollama_model_that_calls_tools() {
    let app = newcomer();
    let show = async |Json(asked): Json<Value>| {
        Json(
            json!({"capabilities": if asked["model"] == "talker" { ["tools"] } else { ["embedding"] }}),
        )
    };
    let tags = Json(json!({"models": [{"name": "embedder"}, {"name": "talker"}]}));
    let ollama = Server::http(
        Port::reserve(),
        Router::new()
            .route("/api/tags", get(tags))
            .route("/api/show", post(show)),
    );
    app.set_env("OLLAMA_HOST", &ollama.port.address().to_string());
    forget(&app, &["ANTHROPIC_API_KEY"]);

    app.run(&["init", "--yes", &app.mcp.url()]).ok();

    let base_url = ollama.port.origin() + "/v1";
    assert_eq!(
        config(&app)["model"],
        json!({"api": "openai-chat", "name": "talker", "base_url": base_url, "context_tokens": 4096})
    );
}

#[test]
fn what_cannot_be_set_up_leaves_the_folder_as_it_was() {
    let (app, closed) = (newcomer(), Port::reserve());
    rusqlite::Connection::open(app.path("a.sqlite"))
        .unwrap()
        .execute("CREATE TABLE t (name)", [])
        .unwrap();
    fs::write(app.path("notes.txt"), "These are notes, and no database.").unwrap();
    fs::write(app.path("mcp.json"), "{\"mcpServers\": {},}").unwrap();
    let check = |source: &[&str], code: i32, complaint: &str| {
        let output = app.run(&[&["init"], source].concat());
        assert!(
            output.code == code && output.text().contains(complaint),
            "{output:#?}"
        );
        assert!(
            ["onlooker.toml", "onlooker.lock", "data.toml", ".env"]
                .iter()
                .all(|name| !app.path(name).exists())
        );
    };

    check(&["missing.sqlite"], 2, "there is no file");
    check(&["notes.txt"], 1, "cannot read the database");
    check(&["mcp.json"], 2, "line 1");
    check(&["mysql://db/lunch"], 2, "not supported");
    check(&[&closed.origin()], 1, "cannot be reached");
    check(&["a.sqlite"], 2, "pass --yes");

    app.run(&["init", "--yes", "a.sqlite"]).ok();
    assert!(
        app.run(&["init", "--yes", "a.sqlite"])
            .err
            .contains("--force")
    );
    app.run(&["init", "--yes", "--force", &app.mcp.url()]).ok();
    assert!(!read(&app, "onlooker.lock").contains("select_rows"));
}

#[test]
fn an_access_rule_is_kept_for_a_platform_that_is_added_later() {
    let app = newcomer();
    forget(
        &app,
        &["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "DISCORD_TOKEN"],
    );

    let said = app
        .run(&["init", "--yes", "--channel", "C0SUPPORT1", &app.mcp.url()])
        .ok();

    assert_eq!(
        config(&app)["access"],
        json!([{"channels": ["C0SUPPORT1"], "tools": ["*"]}])
    );
    assert!(said.contains("`onlooker ask`"), "{said}");
}
