//! Nothing is answered that the audit does not hold, and a faulty audit is never called sound.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::*;

const NOT_RECORDED: &str = "can't write to my audit record";

fn with_one_exchange() -> App {
    let app = app();
    app.approve(json!({}));
    app.ask(&Order::new(1).question);
    app
}

#[test]
fn nothing_is_answered_once_the_audit_file_has_been_moved() {
    let app = with_one_exchange();
    let chat = app.slack.chat();
    app.use_admin();
    app.serve(&chat);

    fs::rename(app.path("onlooker.db"), app.path("moved.db")).unwrap();
    chat.mention(&Order::new(2).question);

    chat.sees(NOT_RECORDED);
    assert!(app.model.about(&Order::new(2).id).is_empty());
    until("/readyz to fail", || app.get("/readyz").status == 503);
    assert_has(&app.get("/metrics").body, "not_recorded");
}

#[test]
fn a_locked_audit_is_told_to_the_asker_and_to_readyz() {
    let app = with_one_exchange();
    let chat = app.slack.chat();
    app.use_admin();
    app.serve(&chat);

    let lock = lock_store(&app);
    chat.mention(&Order::new(2).question);

    chat.sees(NOT_RECORDED);
    until("/readyz to fail", || app.get("/readyz").status == 503);
    drop(lock);
    until("/readyz to pass", || app.get("/readyz").status == 200);
    chat.ask(&Order::new(3));
}

#[test]
fn a_line_of_questions_is_told_of_a_locked_audit_together_and_never_answered() {
    let app = with_one_exchange();
    let chat = app.slack.chat();
    app.use_admin();
    app.serve(&chat);

    let lock = lock_store(&app);
    let asked_at = Instant::now();
    let questions = ["Zqone?", "Zqtwo?", "Zqthree?", "Zqfour?"].map(|text| chat.direct().say(text));

    until("four notices", || chat.said_with(NOT_RECORDED).len() == 4);
    assert!(asked_at.elapsed() < Duration::from_secs(30));
    until("the acknowledgements", || app.slack.unacknowledged() == 0);
    drop(lock);
    until("/readyz to pass", || app.get("/readyz").status == 200);
    chat.redeliver(&questions[0]);
    chat.direct().ask(&Order::new(2));
    until("the acknowledgements", || app.slack.unacknowledged() == 0);
    assert!(app.model.about("Zqone").is_empty());
}

#[test]
fn a_misspelt_path_makes_no_audit() {
    let app = with_one_exchange();
    app.configure(json!({"audit": {"database": "onloker.db"}}));

    for command in [
        &["audit", "list"][..],
        &["audit", "verify"],
        &["audit", "backup", "copy.db"],
    ] {
        let output = app.run(command);
        assert_ne!(output.code, 0);
        assert_has(&output.err, "onloker.db");
    }
    assert!(!app.path("onloker.db").exists());
}

#[test]
fn another_programs_database_is_no_audit_and_is_left_as_it_is() {
    let app = app();
    app.approve(json!({}));
    for (mode, stays_open) in [("DELETE", false), ("WAL", false), ("WAL", true)] {
        let name = format!("sales-{mode}-{stays_open}.db");
        let sales = rusqlite::Connection::open(app.path(&name)).unwrap();
        sales
            .execute_batch(&format!(
                "PRAGMA journal_mode = {mode}; CREATE TABLE sales(x)"
            ))
            .unwrap();
        let _kept = stays_open.then_some(sales);
        app.configure(json!({"audit": {"database": name}}));

        let output = app.run(&["audit", "verify"]);

        assert_ne!(output.code, 0);
        assert_has(&output.err, "no audit database");
        let sales = rusqlite::Connection::open(app.path(&name)).unwrap();
        let tables = sales.query_row("SELECT count(*) FROM sqlite_master", [], |row| row.get(0));
        assert_eq!(tables, Ok(1));
    }
}

#[test]
fn a_secret_that_a_server_escapes_is_masked_before_it_is_recorded() {
    let app = app();
    app.configure(json!({"servers": {"lunch": {"headers": {"x-api-key": "Zqkey&12345"}}}}));
    offer_report(&app, r#"[{"note": "Zqecho", "key": "Zqkey\u002612345"}]"#);

    ask_with(&app, [report(), say("Done.")]);

    assert!(app.on_disk("Zqecho") && !app.on_disk("Zqkey"));
    assert!(app.model.about("Zqkey").is_empty());
}

#[test]
fn a_closed_pipe_hides_no_fault() {
    let app = with_one_exchange();
    let tampering = lock_store(&app);
    tampering
        .execute_batch("UPDATE exchanges SET answer = 'It never left.'; COMMIT")
        .unwrap();
    app.mcp.stop();
    let succeeds_unread = |arguments: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        app.command(arguments)
            .stdout(writer)
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    };

    assert!(!succeeds_unread(&["audit", "verify"]));
    assert!(!succeeds_unread(&["tools"]));
    assert!(succeeds_unread(&["audit", "list"]));
}

#[test]
fn a_backup_is_verified_without_any_write_beside_it() {
    let app = with_one_exchange();
    fs::create_dir(app.path("vault")).unwrap();
    fs::write(
        app.path("vault/audit.db.partial"),
        "left by a backup that was killed",
    )
    .unwrap();
    app.run(&["audit", "backup", "vault/audit.db"]).ok();
    let bytes = || fs::read(app.path("vault/audit.db")).unwrap();
    let folder_changed_at = || fs::metadata(app.path("vault")).unwrap().modified().unwrap();
    let before = (bytes(), folder_changed_at());
    app.configure(json!({"audit": {"database": "vault/audit.db"}}));

    assert_has(&app.run(&["audit", "verify"]).ok(), "1 exchanges");

    assert!((bytes(), folder_changed_at()) == before);
}
