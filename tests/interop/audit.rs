//! The console in a real browser, the audit commands on PostgreSQL, and a disk that fills up.

#[path = "../bench/history.rs"]
mod history;

use std::process::Command;

use crate::postgres::Postgres;
use crate::support::*;

#[test]
fn the_console_works_in_chromium() {
    let app = app();
    app.use_admin();
    app.approve(json!({"model": {"prices": {"input": 3, "output": 15}}}));
    history::fill(&app.path("onlooker.db"), 900, 32).unwrap();
    let hostile = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    app.model.steps([
        call("find_order", json!({"order_id": hostile})),
        say(hostile),
    ]);
    app.ask(&format!("Is this safe? {hostile}"));
    app.mcp.define(
        "get_menu",
        json!({"description": format!("Now it does more. {hostile}")}),
    );
    app.serve(&app.slack.chat());
    until("the held tool", || {
        app.get("/servers").body.contains("is held")
    });

    let mut browser = Command::new("python3");
    browser.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/interop/console.py"
    ));
    browser.args([
        &app.admin_url(""),
        ADMIN_TOKEN,
        concat!(env!("CARGO_TARGET_TMPDIR"), "/console"),
    ]);
    assert!(browser.status().unwrap().success());
}

#[test]
fn a_history_is_copied_searched_erased_and_backed_up_on_postgres() {
    let (postgres, app, order) = (Postgres::new(), app(), Order::new(7));
    let audit = |arguments: &[&str]| app.run(&[&["audit"], arguments].concat());
    app.use_admin();
    app.approve(json!({}));
    history::fill(&app.path("onlooker.db"), 200, 20).unwrap();
    let (history, verdict) = (app.audit(), audit(&["verify"]).ok());

    audit(&["copy", "--to", &postgres.url()]).ok();
    assert_eq!(audit(&["copy", "--to", &postgres.url()]).code, 1);
    app.configure(json!({"audit": {"database": postgres.url(), "result_retention": "10d"}}));
    assert_eq!((app.audit(), audit(&["verify"]).ok()), (history, verdict));
    assert!(
        audit(&[
            "search",
            &order.code,
            "--since",
            "30d",
            "--tool",
            "find_order"
        ])
        .ok()
        .contains(&order.id)
    );
    assert_eq!(audit(&["stats", "--json"]).json()["questions"], 200);

    let chat = app.slack.chat();
    app.serve(&chat);
    chat.ask(&Order::new(900));
    until("retention and the daily head", || {
        ["retention removed", "audit's head"]
            .iter()
            .all(|line| app.log().contains(line))
    });
    assert_eq!(
        send(
            http()
                .post(app.admin_url("/sign-in"))
                .form(&[("token", ADMIN_TOKEN)])
        )
        .status,
        303
    );
    for path in ["/", "/exchanges?search=delivery", "/servers", "/export/csv"] {
        assert_eq!(app.get(path).status, 200, "{path}");
    }
    until("the queue to empty", || {
        postgres.sql("SELECT count(*) FROM queue") == "0"
    });
    audit(&["erase", "--matching", &order.code, "--yes"]).ok();
    audit(&["erase", "--user", chat.alice, "--yes"]).ok();
    assert!(audit(&["search", &order.code]).ok().contains("No exchange"));
    audit(&["backup", "backup.db"]).ok();

    postgres.sql("UPDATE exchanges SET answer = 'Lost.' WHERE id = '0000000000000009'");
    assert!(
        audit(&["verify"])
            .out
            .contains("0000000000000009 was edited")
    );
    app.configure(json!({"audit": {"database": "backup.db"}}));
    assert!(
        audit(&["verify"])
            .ok()
            .contains("201 exchanges, 2 of them erased")
    );
}

#[test]
fn admins_hear_when_the_disk_is_nearly_full_and_when_it_has_room_again() {
    const MIB: usize = 1 << 20;
    let app = app();
    let chat = app.slack.chat();
    app.use_admin();
    app.use_platform(&chat);
    app.approve(
        json!({"admin": {"channel": chat.channel}, "audit": {"database": "disk/audit.db"}}),
    );
    // Only the bot's own mount namespace has the disk, and it goes with the bot.
    let script = r#"mkdir disk; mount -t tmpfs -o size=64m none disk; exec "$0" serve"#;
    let serve = app.command(&[]);
    let mut confined = Command::new("unshare");
    confined
        .args(["--map-root-user", "--mount", "sh", "-ec", script])
        .arg(serve.get_program());
    confined.current_dir(app.home()).env_clear();
    confined.envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let bot = app.start(confined);
    chat.sees("The audit's head");
    assert!(chat.said_with("disk").is_empty());

    let filler = format!("/proc/{}/cwd/disk/filler", bot.pid());
    std::fs::write(&filler, vec![0; 61 * MIB]).unwrap();
    chat.sees("MiB left");
    std::fs::remove_file(filler).unwrap();
    chat.sees("has room again");

    assert_eq!(chat.said_with("disk").len(), 2);
}
