//! Servers that die, hang, start slowly or are busy.

use super::*;

on_every_connection!(
    a_dead_server_is_noticed_and_comes_back,
    a_hung_call_fails_alone
);

fn a_dead_server_is_noticed_and_comes_back(app: &App) {
    let chat = app.slack.chat();
    app.approve(json!({}));
    app.serve(&chat);
    chat.ask(&Order::new(1));
    // Returns once the bot listens, which is how it hears of the end.
    app.mcp.announce_tools_changed();

    app.mcp.stop();
    await_event(app, "server_down", 1);
    chat.mention("Anyone there?");
    let exchange = app.exchange("Anyone there?");
    assert!(
        exchange["outcome"] == "unavailable"
            && notices(&exchange, "server_down")[0].contains("lunch")
    );

    app.mcp.start();
    await_event(app, "server_up", 2);
    chat.ask(&Order::new(2));
}

fn a_hung_call_fails_alone(app: &App) {
    app.approve(lunch_with(json!({"timeout": "8s"})));
    app.mcp.hold("list_late_orders");
    app.model.steps([
        find("A").and_call("list_late_orders", json!({})),
        find("B"),
        say("Mostly found."),
    ]);

    let exchange = app.ask("Tell me everything.");

    assert_eq!(statuses(&exchange), ["ok", "error", "ok"]);
    assert!(notices(&exchange, "tool_error")[0].contains("list_late_orders"));
}

#[test]
fn an_optional_server_is_reported_and_a_required_one_refuses() {
    let (app, depot) = (app(), Mcp::default());
    app.approve(json!({"servers": {"depot": app.over_http(&depot)}}));
    depot.stop();

    let optional = app.ask(&Order::new(1).question);
    assert!(
        optional["outcome"] == "answered" && notices(&optional, "server_down")[0].contains("depot")
    );
    assert!(app.model.take_requests()[0].seen("user").contains("depot"));

    app.configure(json!({"servers": {"depot": {"required": true}}}));
    assert_eq!(app.ask(&Order::new(2).question)["outcome"], "unavailable");
    assert!(app.model.requests().is_empty());
}

#[test]
fn a_serverless_server_is_retried_once() {
    let app = app();
    let (gateway, traffic) = (Gateway::before(&app.mcp), app.mcp.traffic());
    app.mcp.set(|server| server.era = Era::Sessionless);
    traffic.fail("server/discover", Fault::Status(403));
    traffic.fail_once("initialize", Fault::Status(503));
    app.approve(lunch_with(json!({"url": gateway.url("/open")})));

    traffic.fail_once("tools/call", Fault::RateLimited(1));
    assert_answers(&app);
    traffic.fail_once("tools/call", Fault::LoseResponse);
    assert_answers(&app);

    traffic.fail("tools/call", Fault::Status(504));
    assert_eq!(statuses(&app.ask(&Order::new(1).question)), ["error"]);
    assert_eq!(app.mcp.called().len(), 6);
}

#[test]
fn calls_at_once_are_capped() {
    let app = app();
    app.approve(lunch_with(json!({"concurrent": 2})));
    let (hold, depot) = (app.mcp.hold("list_late_orders"), Mcp::default());
    app.approve(json!({"servers": {"depot": app.over_http(&depot)}}));
    let late = "list_late_orders";
    app.model.steps([
        call_each(&[late, late, late, late, "depot__list_late_orders"]),
        say("Done."),
    ]);

    std::thread::scope(|scope| {
        let asking = scope.spawn(|| app.ask("What is late?"));
        hold.wait_for(2);
        until("the last call, which is to another server", || {
            !depot.called().is_empty()
        });
        let at_once = hold.arrived();
        hold.release();
        assert_eq!(
            (at_once, statuses(&asking.join().unwrap())),
            (2, vec!["ok"; 5])
        );
    });
}

/// The server's command, run by a shell script in which it is `"$@"`.
fn behind_a_shell(app: &App, server: &Mcp, script: &str) -> Value {
    let mut command = vec![json!("sh"), json!("-c"), json!(script), json!("sh")];
    command.extend_from_slice(items(&app.over_stdio(server)["command"]));
    json!({"url": null, "command": command, "allow": ["*"]})
}

#[test]
fn programs_of_both_eras_may_start_more_slowly_than_rmcp_expects() {
    let (app, depot) = (app(), Mcp::default());
    depot.set(|server| server.era = Era::Modern);
    let slow = |server| behind_a_shell(&app, server, r#"sleep 11; exec "$@""#);

    app.approve(json!({"servers": {"lunch": slow(&app.mcp), "depot": slow(&depot)}}));

    assert_eq!((app.mcp.children().len(), depot.children().len()), (1, 1));
}

#[test]
fn a_program_that_fails_is_quoted_to_the_admin_and_not_to_askers() {
    let app = app();
    app.approve(json!({}));
    app.configure(lunch_with(behind_a_shell(
        &app,
        &app.mcp,
        "echo Zqno such database >&2; exit 3",
    )));

    let listed = app.run(&["tools"]);

    assert!(
        listed.code == 1 && listed.text().contains("Zqno such database"),
        "{listed:?}"
    );
    let exchange = app.ask("Hello?");
    assert!(
        notices(&exchange, "server_down")[0].contains("exited")
            && !exchange.to_string().contains("Zqno")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_gets_only_its_env_and_nothing_that_it_starts_outlives_the_bot() {
    let app = app();
    let chat = app.slack.chat();
    let launcher = behind_a_shell(
        &app,
        &app.mcp,
        r#"echo Zqhello >&2; sleep 100 & echo $! >stray; exec "$@""#,
    );
    app.configure(lunch_with(launcher));
    app.approve(lunch_with(json!({"env": {"DISH": "soup"}})));
    app.serve(&chat);
    chat.ask(&Order::new(1));
    let env = &app.mcp.children().pop().unwrap()["env"];
    assert!(
        env["DISH"] == "soup" && env["PATH"].is_string() && env["MODEL_KEY"].is_null(),
        "{env}"
    );
    until("its stderr to be logged", || app.log().contains("Zqhello"));
    let stray = std::fs::read_to_string(app.path("stray")).unwrap();
    let runs = || {
        std::fs::read_to_string(format!("/proc/{}/stat", stray.trim()))
            .is_ok_and(|stat| !stat.contains(") Z "))
    };
    assert!(runs());

    app.kill();

    until("the stray process to end", || !runs());
}
