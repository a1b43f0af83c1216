//! The admin port.

use super::audit;
use crate::support::*;

fn serving(settings: Value) -> App {
    let app = app();
    app.use_admin();
    app.approve(settings);
    app.serve(&app.slack.chat());
    app
}

#[test]
fn pages_need_sign_in_keep_text_as_text_and_are_recorded() {
    let (app, hostile) = (serving(json!({})), "Zqpage <img src=x> \"><script>");
    app.mcp.returns("find_order", mcp::result(hostile));
    app.model.steps([
        call("find_order", json!({"order_id": hostile})),
        say(hostile),
    ]);
    let exchange = format!("/exchanges/{}", text(&app.ask(hostile)["id"]));

    for path in [
        "/",
        "/servers",
        "/exchanges?search=Zqpage%22%3E%3Cscript%3E&user=",
        &exchange,
        "/export/csv",
        "/nothing",
    ] {
        let url = app.admin_url(path);
        for stranger in [
            visit(&url, ""),
            visit(&url, "onlooker_session=0"),
            send(http().get(&url).bearer_auth("wrong")),
        ] {
            assert!(
                stranger.status == 401 && !stranger.body.contains("Zqpage"),
                "{path}"
            );
        }
        let page = app.get(path);
        assert_eq!(
            page.status,
            if path == "/nothing" { 404 } else { 200 },
            "{path}"
        );
        assert_eq!(
            page.body.contains("img src=x"),
            path.starts_with("/ex"),
            "{path}"
        );
        assert!(
            path == "/export/csv" || !(page.body.contains("<img") || page.body.contains("<script")),
            "{path}"
        );
        assert!(
            page.headers["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
    }
    assert_eq!(app.get("/exchanges?since=soon").status, 400);

    let events = audit(&app, &["events"]).ok();
    assert_eq!(
        (
            events.matches("viewed  admin token").count(),
            events.matches("exported").count()
        ),
        (4, 1)
    );
    assert!(!events.contains("Zqpage"));
    audit(&app, &["verify"]).ok();
}

#[test]
fn a_session_ends_on_signing_out_and_guessing_is_stopped() {
    let app = serving(json!({}));
    let sign_in = |token| {
        send(
            http()
                .post(app.admin_url("/sign-in"))
                .form(&[("token", token)]),
        )
    };
    assert_eq!([sign_in("wrong").status, sign_in("").status], [401, 401]);
    let session = cookie(&sign_in(ADMIN_TOKEN));
    assert_eq!(visit(&app.admin_url("/"), &session).status, 200);
    assert!(!app.on_disk(session.split_once('=').unwrap().1));

    send(
        http()
            .post(app.admin_url("/sign-out"))
            .header("cookie", &session),
    );
    assert_eq!(visit(&app.admin_url("/"), &session).status, 401);

    until("even the right token to be refused", || {
        (0..50).for_each(|_| drop(sign_in("wrong")));
        sign_in(ADMIN_TOKEN).status == 401
    });
}

#[test]
fn a_secret_that_a_held_tool_repeats_is_masked() {
    let app = serving(json!({}));
    app.kill();
    app.mcp.define(
        "get_menu",
        json!({"description": format!("Zqchanged, with the key {MODEL_KEY}")}),
    );
    app.serve(&app.slack.chat());

    let page = eventually("the diff", || {
        Some(app.get("/servers").body).filter(|page| page.contains("Zqchanged"))
    });

    assert!(!page.contains(MODEL_KEY));
}

#[test]
fn an_export_that_breaks_off_is_explained_in_the_log() {
    let app = serving(json!({}));
    let id = text(&app.ask("Hello?")["id"]).to_owned();
    query_store(&app, "UPDATE exchanges SET notices = 'damaged'");

    let download = http()
        .get(app.admin_url("/export/csv"))
        .bearer_auth(ADMIN_TOKEN);
    assert!(block_on(async { download.send().await?.bytes().await }).is_err());

    until("the cause", || {
        app.log()
            .contains(&format!("an export broke off: exchange {id}"))
    });
}

#[test]
fn metrics_count_each_way_that_a_lookup_ends() {
    let app = serving(json!({"servers": {"lunch": {"timeout": "5s"}}}));
    let (chat, _never) = (app.slack.chat(), app.mcp.hold("find_order"));
    app.mcp.handle("get_menu", |arguments| {
        match text(&arguments["restaurant_id"]) {
            "none" => mcp::result("[]"),
            _ => mcp::failure("Zqbroken"),
        }
    });
    let calls = call("find_order", json!({"order_id": "A"}))
        .and_call("get_menu", json!({"restaurant_id": "none"}))
        .and_call("get_menu", json!({"restaurant_id": "bad"}))
        .and_call("Zqinvented", json!({}));
    app.model.steps([calls, say("Zqanswer")]);
    chat.mention("Zqquestion");

    let metrics = eventually("the count", || {
        Some(visit(&app.admin_url("/metrics"), "").body)
            .filter(|body| body.contains("refused\"} 1"))
    });
    for result in ["timeout", "empty", "error"] {
        assert!(
            metrics.contains(&format!("result=\"{result}\"}} 1")),
            "{result} in {metrics}"
        );
    }
    assert!(!metrics.contains("Zq") && !metrics.contains(chat.alice));
    assert_eq!(visit(&app.admin_url("/healthz"), "").status, 200);
    until("readiness", || {
        visit(&app.admin_url("/readyz"), "").status == 200
    });
}
