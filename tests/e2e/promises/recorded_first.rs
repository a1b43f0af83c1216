//! Nothing is answered that the audit does not hold, and a faulty audit is never called sound.

use std::fs;
use std::process::Stdio;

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
