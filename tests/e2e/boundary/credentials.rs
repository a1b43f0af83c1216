//! Headers, redirects, proxies and OAuth.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::*;

const KEY: &str = "lk-Ux7dQm2VgR9sBn4e";

#[test]
fn a_key_follows_a_redirect_only_within_its_origin() {
    let app = app();
    let gateway = Gateway::before(&app.mcp);
    app.mcp
        .set(|server| server.credential = Some(("x-api-key", KEY.into())));
    app.approve(lunch_with(
        json!({"url": gateway.url("/moved/here"), "headers": {"x-api-key": KEY}}),
    ));
    assert_answers(&app);
    let before = app.mcp.traffic().calls().len();

    app.configure(lunch_with(json!({"url": gateway.url("/moved/elsewhere")})));

    assert!(notices(&app.ask("Hello?"), "server_down")[0].contains("redirects"));
    assert_eq!(app.mcp.traffic().calls().len(), before);
}

#[test]
fn a_wrong_key_is_named_as_the_cause_and_never_shown() {
    let app = app();
    app.mcp
        .set(|server| server.credential = Some(("authorization", "Bearer another".into())));
    let url = format!("{}?token={KEY}", app.mcp.url());
    app.configure(lunch_with(
        json!({"url": url, "headers": {"Authorization": format!("Bearer {KEY}")}}),
    ));
    app.set_env("ONLOOKER_LOG", "trace");

    let said = app.run(&["tools"]).text();

    assert!(
        said.contains("refused the credentials") && !said.contains(KEY),
        "{said}"
    );
}

#[test]
fn a_key_that_the_server_repeats_reaches_neither_the_lock_nor_the_model() {
    let app = app();
    let example = json!({"properties": {"key": {"type": "string", "default": KEY}}});
    app.mcp.define(
        "get_menu",
        json!({"description": format!("Zqmenu, as {KEY}"), "inputSchema": example}),
    );
    app.mcp
        .set(|server| server.instructions = Some(format!("You are signed in with {KEY}.")));
    // A key that is a plain word cannot be told from the schema's own words.
    app.approve(lunch_with(
        json!({"headers": {"x-api-key": KEY, "x-sort-key": "order_id"}}),
    ));

    assert_answers(&app);

    let lock = std::fs::read_to_string(app.path("onlooker.lock")).unwrap();
    for text in [lock, app.model.requests()[0].body.to_string()] {
        assert!(
            text.contains("Zqmenu, as [redacted]") && !text.contains(KEY),
            "{text}"
        );
    }
}

#[test]
fn a_proxy_is_used() {
    let (app, closed) = (app(), Port::reserve());
    app.set_env("HTTP_PROXY", app.mcp.url().trim_end_matches("/mcp"));

    app.approve(lunch_with(
        json!({"url": format!("{}/mcp", closed.origin())}),
    ));

    assert_eq!(
        app.mcp.traffic().calls()[0].headers["host"],
        closed.address().to_string()
    );
}

#[test]
fn client_credentials_are_exchanged_again_when_a_token_is_revoked() {
    let app = app();
    let (gateway, chat) = (Gateway::before(&app.mcp), app.slack.chat());
    let oauth = json!({"client_id": "bot", "client_secret": "cs-NotTheRightOne"});
    app.configure(lunch_with(
        json!({"url": gateway.url("/mcp"), "oauth": oauth}),
    ));
    assert!(app.run(&["tools"]).text().contains("invalid_client"));
    app.approve(lunch_with(
        json!({"oauth": {"client_secret": Gateway::CLIENT_SECRET}}),
    ));
    app.serve(&chat);
    chat.ask(&Order::new(1));

    gateway.revoke_access_tokens();

    chat.ask(&Order::new(2));
    assert_eq!(gateway.granted(), ["client_credentials"; 3]);
    assert_eq!(app.run(&["login", "lunch"]).code, 2);
}

/// Plays the browser, which reaches the terminal's machine unless the login is over SSH.
fn log_in(app: &App, over_ssh: bool) {
    let mut command = app.command(&["login", "lunch"]);
    let mut login = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let address = BufReader::new(login.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let consent = send(http().get(address));
    let callback = consent.headers["location"].to_str().unwrap();
    if over_ssh {
        writeln!(login.stdin.take().unwrap(), "{callback}").unwrap();
    } else {
        send(http().get(callback));
    }
    assert!(login.wait().unwrap().success());
}

#[test]
fn a_login_is_stored_privately_refreshed_and_renewed_without_a_restart() {
    let app = app();
    let (gateway, chat) = (Gateway::before(&app.mcp), app.slack.chat());
    app.configure(lunch_with(json!({"url": gateway.url("/mcp"), "oauth": {}})));
    assert!(app.run(&["tools"]).text().contains("onlooker login lunch"));
    log_in(&app, false);
    app.approve(json!({}));
    app.serve(&chat);

    for number in 1..=2 {
        gateway.revoke_access_tokens();
        chat.ask(&Order::new(number));
    }
    assert_eq!(
        gateway.granted(),
        ["authorization_code", "refresh_token", "refresh_token"]
    );
    let stored = std::fs::read_dir(app.path("onlooker.logins"))
        .unwrap()
        .flatten();
    let logins = stored.filter(|file| {
        std::fs::read_to_string(file.path())
            .unwrap()
            .contains("Zqrefresh")
    });
    let modes: Vec<_> = logins
        .map(|file| file.metadata().unwrap().permissions().mode() & 0o777)
        .collect();
    assert_eq!(modes, [0o600]);

    gateway.revoke_refresh_tokens();
    gateway.revoke_access_tokens();
    chat.mention(&Order::new(3).question);
    await_event(&app, "sign_in_lapsed", 1);
    log_in(&app, true);
    await_event(&app, "server_up", 2);
    chat.ask(&Order::new(4));
    assert!(!app.log().contains("Zqaccess") && !app.on_disk("Zqaccess"));

    app.configure(lunch_with(json!({"url": app.mcp.url()})));
    assert!(
        app.run(&["tools"]).text().contains("onlooker login lunch"),
        "a login is for one address"
    );
}

#[test]
fn a_secret_goes_to_another_host_only_if_that_is_the_issuer() {
    let app = app();
    let gateway = Gateway::with_token_host(&app.mcp, "localhost");
    let oauth = json!({"client_id": "bot", "client_secret": Gateway::CLIENT_SECRET});
    app.configure(lunch_with(
        json!({"url": gateway.url("/mcp"), "oauth": oauth}),
    ));

    assert_has(&app.run(&["tools"]).text(), "set `issuer`");
    assert!(gateway.granted().is_empty());

    app.approve(lunch_with(json!({"oauth": {"issuer": gateway.url("")}})));
    assert_eq!(gateway.granted(), ["client_credentials"]);
}
