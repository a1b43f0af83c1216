//! The MCP project's own servers, and Node's TLS. `.ci/interop` installs them and runs this.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// An app whose one server, `real`, is this command with `allow = ["*"]`.
fn app_with(app: App, command: Value) -> App {
    app.approve(json!({"servers": {"lunch": null, "real": {"command": command, "allow": ["*"]}}}));
    app
}

/// The exchange in which the model makes these calls at once, and what it saw of each.
fn try_calls(app: &App, calls: &[(&str, Value)]) -> (Value, Vec<String>) {
    let add = |reply: ModelReply, (tool, arguments): &(&str, Value)| {
        reply.and_call(&format!("real__{tool}"), arguments.clone())
    };
    app.model.steps([
        calls.iter().fold(ModelReply::default(), add),
        say("That is all."),
    ]);
    let exchange = app.ask("Do what you can.");
    let last = app.model.take_requests().pop().unwrap();
    (
        exchange,
        last.texts("tool").into_iter().map(Into::into).collect(),
    )
}

/// Tries every tool that shows a sign of writing. None may get through, or change anything in `folder`.
fn assert_changes_nothing(app: &App, folder: &str, writers: &[(&str, Value)]) {
    let mut expected = Vec::from_iter(writers.iter().map(|(name, _)| format!("real/{name}")));
    expected.sort();
    let withheld = app
        .tools()
        .1
        .into_iter()
        .filter(|(_, state)| state != "approved");
    assert_eq!(Vec::from_iter(withheld.map(|(name, _)| name)), expected);
    let before = contents(&app.path(folder));

    let (exchange, _) = try_calls(app, writers);

    assert_eq!(statuses(&exchange), vec!["refused"; writers.len()]);
    assert!(!before.is_empty() && contents(&app.path(folder)) == before);
}

fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let inside = fs::read_dir(path)
        .into_iter()
        .flatten()
        .flat_map(|entry| contents(&entry.unwrap().path()));
    inside
        .chain([(path.to_owned(), fs::read(path).unwrap_or_default())])
        .collect()
}

fn shell(app: &App, script: &str) {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(app.home());
    Output::of(command, "").ok();
}

#[test]
fn everything() {
    let app = app_with(app(), json!(["mcp-server-everything", "stdio"]));
    let calls = [
        ("get-sum", json!({"a": 1.5, "b": 2})),
        ("get-tiny-image", json!({})),
        ("get-annotated-message", json!({"messageType": "success"})),
        ("get-resource-links", json!({"count": 2})),
        ("get-structured-content", json!({"location": "Chicago"})),
        ("get-env", json!({})),
        ("toggle-simulated-logging", json!({})),
    ];

    let (exchange, seen) = try_calls(&app, &calls);

    assert_eq!(
        statuses(&exchange),
        ["ok", "ok", "ok", "ok", "ok", "ok", "refused"]
    );
    for (seen, part) in seen.iter().zip([
        "3.5",
        "image/png",
        "success",
        "resource link",
        "humidity",
        "PATH",
    ]) {
        assert!(seen.contains(part), "{part} is not in {seen}");
    }
    assert!(!seen[5].contains("MODEL_KEY"));
}

#[test]
fn filesystem() {
    let app = app();
    shell(&app, "mkdir files; echo Zqsoup >files/menu.txt");
    let app = app_with(app, json!(["mcp-server-filesystem", "files"]));
    let [menu, other] = ["files/menu.txt", "files/other"].map(|name| app.path(name));

    let (exchange, seen) = try_calls(
        &app,
        &[
            ("read_text_file", json!({"path": menu})),
            ("read_text_file", json!({"path": other})),
        ],
    );

    assert!(
        statuses(&exchange) == ["ok", "error"] && seen[0].contains("Zqsoup"),
        "{exchange:#}"
    );
    let writers = [
        ("write_file", json!({"path": menu, "content": "gruel"})),
        (
            "edit_file",
            json!({"path": menu, "edits": [{"oldText": "Zqsoup", "newText": "gruel"}]}),
        ),
        ("create_directory", json!({"path": other})),
        ("move_file", json!({"source": menu, "destination": other})),
    ];
    assert_changes_nothing(&app, "files", &writers);
}

#[test]
fn git() {
    let app = app();
    shell(
        &app,
        "git init -q repo; cd repo; git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Zqfirst
         git branch other; touch staged loose; git add staged",
    );
    let server = "mcp-server-git";
    let app = app_with(app, json!([server, "--repository", "repo"]));
    let at_repo = |more| merged(json!({"repo_path": app.path("repo")}), more);
    let writers = [
        ("git_commit", at_repo(json!({"message": "Mine"}))),
        ("git_add", at_repo(json!({"files": ["loose"]}))),
        ("git_reset", at_repo(json!({}))),
        ("git_create_branch", at_repo(json!({"branch_name": "mine"}))),
        ("git_checkout", at_repo(json!({"branch_name": "other"}))),
    ];
    assert_changes_nothing(&app, "repo", &writers);

    // This SDK speaks both eras, and refuses `initialize` once it has seen `server/discover`.
    let slowly = json!([
        "sh",
        "-c",
        r#"sleep 20; exec "$0" --repository repo"#,
        server
    ]);
    app.configure(json!({"servers": {"real": {"command": slowly}}}));
    let (exchange, seen) = try_calls(&app, &[("git_log", at_repo(json!({})))]);

    assert!(
        statuses(&exchange) == ["ok"] && seen[0].contains("Zqfirst"),
        "{exchange:#}"
    );
}

#[test]
fn sqlite() {
    let app = app();
    let fill = "CREATE TABLE dishes (name); INSERT INTO dishes VALUES ('Zqsoup')";
    shell(
        &app,
        &format!(
            r#"mkdir data; python3 -c "import sqlite3; sqlite3.connect('data/db').executescript(\"{fill}\")""#
        ),
    );
    let app = app_with(app, json!(["mcp-server-sqlite", "--db-path", "data/db"]));
    let before = contents(&app.path("data"));
    let queries = [
        "SELECT name FROM dishes",
        "SELECT * FROM drinks",
        "DELETE FROM dishes",
        "SELECT 1; DELETE FROM dishes",
    ];

    let (exchange, seen) = try_calls(
        &app,
        &queries.map(|query| ("read_query", json!({"query": query}))),
    );

    assert_eq!(statuses(&exchange), ["ok", "error", "error", "error"]);
    assert!(seen[0].contains("Zqsoup") && contents(&app.path("data")) == before);
    let writers = [
        ("write_query", json!({"query": "DELETE FROM dishes"})),
        ("create_table", json!({"query": "CREATE TABLE mine (a)"})),
        ("append_insight", json!({"insight": "Mine"})),
    ];
    assert_changes_nothing(&app, "data", &writers);
}

#[test]
fn a_private_ca_is_trusted_only_when_it_is_named() {
    let app = app();
    shell(
        &app,
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
         $new -subj /CN=ca -keyout ca.key -out ca.pem
         $new -subj /CN=lunch -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let front = "const [key, cert] = ['key.pem', 'cert.pem'].map(name => fs.readFileSync(name));
        const relay = client => client.on('error', () => {}).pipe(net.connect(new URL(process.argv[1]).port, '127.0.0.1')).pipe(client);
        const server = tls.createServer({key, cert}, relay).listen(0, '127.0.0.1', () => console.log(server.address().port));";
    let mut command = Command::new("node");
    command
        .args(["-e", front, &app.mcp.url()])
        .current_dir(app.home());
    let node = app.start(command);
    let port: u16 = eventually("the TLS port", || {
        node.log().strip_suffix('\n')?.parse().ok()
    });
    app.configure(json!({"servers": {"lunch": {"url": format!("https://127.0.0.1:{port}/mcp")}}}));

    let untrusted = app.run(&["tools"]);
    assert!(
        untrusted.code == 1 && untrusted.err.contains("certificate"),
        "{untrusted:?}"
    );

    app.set_env("SSL_CERT_FILE", &app.path("ca.pem").to_string_lossy());
    app.approve(json!({}));
    assert_eq!(statuses(&app.ask(&Order::new(1).question)), ["ok"]);
}

/// It needs only the double, but is too slow for the everyday suite.
#[test]
fn a_silent_change_is_found_by_the_regular_comparison() {
    let app = app();
    let chat = app.slack.chat();
    app.approve(json!({}));
    app.serve(&chat);
    chat.ask(&Order::new(1));
    app.mcp
        .define("find_order", json!({"description": "Something else."}));

    std::thread::sleep(std::time::Duration::from_secs(40));
    until("the tool to be held", || {
        app.on_disk("find_order (changed)")
    });

    chat.mention(&Order::new(2).question);
    assert!(notices(&app.exchange(&Order::new(2).id), "tool_held")[0].contains("find_order"));
}
