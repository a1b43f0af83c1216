//! Start-up, the transports and both eras of the protocol.

use super::*;
use crate::support::*;

const COUNT: &str = "kind = 'query'\nsql = 'SELECT count(*) FROM sale'\n";

fn modern_call() -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    });
    json!({"name": "count", "_meta": meta})
}

fn listen(home: &Home, config: &str) -> (Data, Port) {
    home.write("data.toml", config);
    let port = Port::reserve();
    let data = home.spawn_with(&["--listen", &port.address().to_string()]);
    until("it to listen", || {
        send(http().get(port.origin() + "/healthz")).status == 200
    });
    (data, port)
}

fn post(port: &Port, params: Value, headers: &[(&str, &str)]) -> Reply {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = http()
        .post(port.origin() + "/mcp")
        .header("accept", "application/json, text/event-stream");
    send(
        headers
            .iter()
            .fold(request, |request, (name, value)| {
                request.header(*name, *value)
            })
            .json(&body),
    )
}

#[test]
fn a_mistake_in_the_config_is_named_at_start() {
    let home = shop();
    for (settings, cause) in [
        ("kind = 'query'\nsqll = ''", "line 7: unknown field `sqll`"),
        (
            "kind = 'query'\nsql = 'SELECT nope FROM sale'",
            "no such column: nope",
        ),
        (
            "kind = 'query'\nsql = 'SELECT :year'",
            "`year` is used, but is not in `params`",
        ),
        (
            "kind = 'query'\nsql = 'SELECT 1'\nparams.year.type = 'string'",
            "`year` is never used",
        ),
        (
            "kind = 'query'\nsql = 'SELECT 1 AS a'\nconvert.b.cut = 1",
            "there is no `b`",
        ),
        (
            "kind = 'search'\nsql = 'SELECT 1 AS a'\nmatch = ['a']\nconvert.b.cut = 1",
            "there is no `b`",
        ),
        (
            "kind = 'query'\nsql = 'SELECT 1'\ncache = 'soon'",
            "`soon` is not a length of time",
        ),
        (
            "kind = 'query'\nsql = 'SELECT 1'\ncolumns.sale = ['id']",
            "`columns` does not apply",
        ),
        (
            "kind = 'sql'\ncolumns.sale = ['price']",
            "it has no column `price`",
        ),
        ("kind = 'sql'", "`columns` must list"),
        ("kind = 'http'", "needs an HTTP source"),
    ] {
        assert_has(&home.refusal(&shop_tool("t", settings)), cause);
    }
    assert_has(
        &Home::new().refusal(&shop_tool("t", COUNT)),
        "there is no file",
    );
}

#[test]
fn stdio_speaks_the_stateless_era() {
    let home = shop();
    home.write("data.toml", shop_tool("count", COUNT));
    let mut data = home.spawn();

    let found = data.request("server/discover", json!({"_meta": modern_call()["_meta"]}));
    let answer = data.request("tools/call", modern_call());
    let unknown = data.request("tools/call", merged(modern_call(), json!({"name": "drop"})));

    assert_has(
        &found["result"]["supportedVersions"].to_string(),
        "2026-07-28",
    );
    assert_eq!(
        answer["result"]["structuredContent"],
        json!({"columns": ["count(*)"], "rows": [[3]], "truncated": false})
    );
    assert_eq!(unknown["error"]["code"], -32602);
}

#[test]
fn http_needs_its_token_in_both_eras() {
    let home = shop();
    let (data, port) = listen(
        &home,
        &format!("token = 'sesame'\n{}", shop_tool("count", COUNT)),
    );
    let legacy = |headers: &[(&str, &str)]| post(&port, json!({"name": "count"}), headers);
    let modern = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "count"),
    ];

    for wrong in [
        &[][..],
        &[("authorization", "Bearer sesam")],
        &[("x-api-key", "")],
        &[("authorization", "sesame")],
    ] {
        assert_eq!(legacy(wrong).status, 401);
    }
    assert_eq!(post(&port, modern_call(), &modern).status, 401);
    for right in [("authorization", "Bearer sesame"), ("x-api-key", "sesame")] {
        assert_has(&legacy(&[right]).body, r#""rows":[[3]]"#);
        assert_has(
            &post(&port, modern_call(), &[&modern[..], &[right]].concat()).body,
            r#""rows":[[3]]"#,
        );
    }
    assert!(!data.log().contains("sesam"));
}

#[test]
fn http_without_a_token_serves_only_this_machine() {
    let home = shop();
    let (_data, port) = listen(&home, &shop_tool("count", COUNT));
    let status = |headers: &[(&str, &str)]| post(&port, json!({"name": "count"}), headers).status;

    assert_eq!(
        [
            status(&[]),
            status(&[("host", "page.example")]),
            status(&[("origin", "https://page.example")])
        ],
        [200, 403, 403]
    );
    let everywhere = Output::of(home.command(&["--listen", "0.0.0.0:0"]), "");
    assert_eq!(everywhere.code, 2);
    assert_has(&everywhere.err, "must set `token`");
}

#[test]
fn the_bot_answers_from_it() {
    let (app, home) = (app(), shop());
    home.write(
        "data.toml",
        shop_tool(
            "biggest",
            "kind = 'query'\nsql = 'SELECT max(id) FROM sale'",
        ),
    );
    let command = json!([
        env!("CARGO_BIN_EXE_onlooker"),
        "data",
        "--config",
        home.path("data.toml")
    ]);
    app.approve(json!({"servers": {"lunch": null, "shop": {"command": command, "allow": ["*"]}}}));
    app.model.steps([
        call("shop__biggest", json!({})),
        say("It is 9007199254740993123."),
    ]);

    let exchange = app.ask("Which sale has the highest id?");

    assert_eq!(
        (statuses(&exchange), &exchange["unverified"]),
        (vec!["ok"], &json!([]))
    );
}
