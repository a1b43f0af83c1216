//! `onlooker doctor`, faults in the configuration, and shell completions.

use crate::support::*;

fn healthy() -> App {
    let app = app();
    app.use_platform(&app.slack.chat());
    app.use_platform(&app.discord.chat());
    app.approve(json!({}));
    app.model.script(model::obey_the_probe);
    app
}

/// Exactly these parts fail, each with these words.
#[track_caller]
fn check(app: &App, expected: &[(&str, &str)]) -> String {
    let output = app.run(&["doctor"]);
    let failures: Vec<_> = output
        .out
        .lines()
        .filter_map(|line| line.strip_prefix("FAIL  "))
        .collect();
    assert_eq!(
        (output.code, failures.len()),
        (i32::from(!expected.is_empty()), expected.len()),
        "{}",
        output.text()
    );
    for (failure, (part, words)) in failures.iter().zip(expected) {
        assert!(
            failure.starts_with(part) && failure.contains(words),
            "{}",
            output.text()
        );
    }
    output.text()
}

#[test]
fn a_sound_installation_passes_and_each_rule_is_weighed() {
    let app = healthy();
    let channels = [app.slack.chat().channel, app.discord.chat().channel];
    let rules = json!([{"channels": channels, "tools": ["lunch/find_*", "lunch/get_*"]}, {"tools": ["*"]}, {"tools": ["lunch/typo"]}]);
    app.configure(json!({"access": rules}));

    let report = check(&app, &[]);

    let billed = app.model.about("Say OK")[0].tokens();
    for finding in [
        &format!("rule 1: 2 tools, {billed} tokens"),
        "rule 2: 5 tools",
        "warn  rule 3",
        "ok    slack scopes",
    ] {
        assert!(report.contains(finding), "{finding}: {report}");
    }
    assert!(
        channels
            .iter()
            .all(|id| report.contains(&format!("channel {id}"))),
        "{report}"
    );
}

#[test]
fn a_model_must_call_the_tool_and_use_its_result() {
    let app = healthy();
    app.model.steps([say("The code is 1234.")]);
    check(&app, &[("model", "did not call the tool")]);
    app.model.steps([
        call("doctor__get_locker_code", json!({"locker": "B7"})),
        say("It is 1234."),
    ]);
    check(&app, &[("model", "did not use its result")]);
    app.model.script(model::obey_the_probe);
    app.configure(json!({"model": {"max_tools": 3}}));
    check(&app, &[("every member", "raise `max_tools`")]);
}

#[test]
fn each_bad_token_is_named_with_its_fix_and_never_shown() {
    let app = healthy();
    for name in [
        "MODEL_KEY",
        "SLACK_BOT_TOKEN",
        "SLACK_APP_TOKEN",
        "DISCORD_TOKEN",
    ] {
        app.set_env(name, "wrong-Zq81xK4v");
    }

    let report = check(
        &app,
        &[
            ("model", "`api_key`"),
            ("slack bot_token", "xoxb-"),
            ("slack app_token", "xapp-"),
            ("discord token", "Developer Portal"),
        ],
    );

    assert!(!report.contains("Zq81xK4v"));
}

#[test]
fn missing_scopes_intents_and_invitations_are_named() {
    let app = healthy();
    let channel = app.slack.chat().channel;
    app.slack.withhold_scope("files:write");
    app.slack.describe(channel, json!({"is_member": false}));
    app.discord
        .set(|settings| settings.denied = vec![discord::Permission::AttachFiles]);
    app.configure(json!({
        "follow_threads": true,
        "discord": {"guilds": [discord::GUILD, "100000000000000099"]},
        "access": [{"channels": [channel], "tools": ["*"]}],
    }));

    check(
        &app,
        &[
            ("slack scopes", "add files:write under"),
            ("slack channel", "invite it"),
            ("discord intents", "Message Content"),
            ("discord server", "lacks Attach Files"),
            ("discord server", "oauth2/authorize"),
        ],
    );
}

#[test]
fn the_store_the_lock_and_each_server_are_tested_apart() {
    let (app, other) = (healthy(), Mcp::default());
    app.approve(json!({"servers": {"other": app.over_http(&other)}}));
    other.stop();
    app.mcp
        .define("get_menu", json!({"description": "Changed."}));
    app.configure(json!({"audit": {"database": "onlooker.toml/audit.db"}}));
    app.set_env("DISCORD_TOKEN", "");
    let (config, store) = (("config", "DISCORD_TOKEN"), ("store", "[audit]"));

    check(
        &app,
        &[
            config,
            store,
            ("server lunch", "get_menu"),
            ("server other", "cannot be reached"),
        ],
    );

    std::fs::remove_file(app.path("onlooker.lock")).unwrap();
    check(
        &app,
        &[
            config,
            store,
            ("lock", "tools approve"),
            ("server lunch", "held"),
            ("server other", ""),
        ],
    );
}

#[test]
fn a_channel_that_would_stop_serve_is_a_failure() {
    let app = healthy();
    let discord = app.discord.chat();
    app.use_admin();
    app.configure(
        json!({"discord": null, "access": [{"channels": [discord.other_channel], "tools": ["*"]}]}),
    );
    assert!(check(&app, &[]).contains("warn  config"));

    app.configure(json!({"admin": {"channel": discord.channel}}));

    assert_eq!(app.run(&["serve"]).code, 2);
    check(&app, &[("config", "there is no [discord]")]);
}

#[test]
fn a_string_in_the_wrong_place_is_not_shown() {
    let app = app();
    app.configure(json!({"servers": {"lunch": {"headers": "Authorization: Bearer ${MODEL_KEY}"}}}));

    let output = app.run(&["doctor"]);

    assert!(
        output.code == 2 && output.err.contains("expected a map"),
        "{output:?}"
    );
    assert!(!output.err.contains(MODEL_KEY), "{output:?}");
}

#[test]
fn rules_are_not_explained_without_their_variables() {
    let app = app();
    app.approve(json!({"access": [{"channels": ["${SUPPORT}"], "tools": ["*"]}]}));

    let output = app.run(&["tools", "--as", "U0ALICE01", "--in", "C0SUPPORT1"]);

    assert!(
        output.code == 2 && output.err.contains("SUPPORT is not set"),
        "{output:?}"
    );
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(app().run(&["completions", shell]).ok().contains("doctor"));
    }
}
