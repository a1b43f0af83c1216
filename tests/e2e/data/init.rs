//! `onlooker data init`, for someone who takes what it proposes.

use super::*;
use crate::support::*;

const COMPANY: &str = r#"
    CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT, is_deleted BOOLEAN, credit_cents INT, config TEXT, ref TEXT);
    INSERT INTO accounts VALUES (1, 'Apex', 0, 1050, '{"smtp": {"password": "x"}}', 'ann@example.com'),
        (2, 'Apex Old', 1, 1, NULL, NULL), (3, 'Birch', NULL, 1, NULL, NULL);
    CREATE TABLE users (id INTEGER PRIMARY KEY, first_name TEXT, pw TEXT, salary INT, deleted_at TEXT);
    CREATE VIEW logins AS SELECT id, upper(pw) AS shown FROM users;
    CREATE TABLE token_usage (input_tokens INT, pass_rate REAL, amount INT);
    CREATE TABLE fees (currency TEXT, fee_cents INT); INSERT INTO fees VALUES ('JPY', 500);
    CREATE TABLE settings (name TEXT, value TEXT);
    CREATE TABLE api_tokens (label TEXT);
    CREATE TABLE django_session (session_data TEXT);
    CREATE TABLE regions (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE "order ""x""" ("group" TEXT);
    CREATE VIEW broken AS SELECT json_extract(name, '$.a') AS a FROM accounts;"#;

/// What it printed, and the file that it wrote.
fn init(home: &Home, options: &[&str]) -> (String, String) {
    let _ = std::fs::remove_file(home.path("data.toml"));
    let report = Output::of(
        home.command(&[&["init", "sqlite:shop.db"], options].concat()),
        "",
    )
    .ok();
    (
        report,
        std::fs::read_to_string(home.path("data.toml")).unwrap(),
    )
}

fn company() -> Home {
    let home = Home::new();
    home.sqlite(COMPANY);
    home
}

#[test]
fn what_looks_private_is_left_out_and_listed() {
    let home = company();

    let (report, written) = init(&home, &[]);

    for part in [
        "secret:\n  accounts.config, api_tokens, logins.shown, settings.value, users.pw\n",
        "personal:\n  accounts.ref, users.salary\n",
        "framework:\n  django_session\n",
        "cannot be read:\n  broken (malformed JSON",
    ] {
        assert_has(&report, part);
    }
    let file: toml::Table = written.parse().unwrap();
    assert_eq!(
        json!(file["tools"]["select_rows"]["columns"]),
        json!({
            "accounts": ["id", "name", "is_deleted", "credit_cents"], "fees": ["currency", "fee_cents"], "logins": ["id"],
            "order \"x\"": ["group"], "regions": ["id", "name"], "settings": ["name"],
            "token_usage": ["input_tokens", "pass_rate", "amount"], "users": ["id", "first_name", "deleted_at"],
        })
    );
    assert_eq!(
        Output::of(home.command(&["init", "sqlite:shop.db"]), "").code,
        2,
        "it must not overwrite"
    );
}

#[test]
fn deleted_rows_and_cents_are_dealt_with_and_named_things_get_searches() {
    let home = company();

    let (report, written) = init(&home, &["--timezone", "Asia/Tokyo"]);

    assert_has(
        &report,
        "accounts (is_deleted IS NOT TRUE), users (deleted_at IS NULL)",
    );
    assert_has(&report, "whole units in:\n  accounts.credit_cents\n");
    assert_has(
        &report,
        "data.toml:\n  fees.fee_cents, token_usage.amount\n",
    );
    assert_has(&written, "timezone = \"Asia/Tokyo\"");
    assert!(
        written.contains("find_users") && !written.contains("find_regions"),
        "{written}"
    );
    let mut data = home.serve(&written);
    let mut rows = |sql: &str| data.rows("select_rows", json!({"sql": sql}));
    assert_eq!(rows("SELECT sum(credit) FROM accounts"), json!([[10.51]]));
    assert_eq!(
        rows(r#"SELECT count("group") FROM "order ""x""""#),
        json!([[0]])
    );
    assert_eq!(
        data.rows("find_accounts", json!({"query": "apeks apex"})),
        json!([[1, "Apex"]])
    );
}

#[test]
fn an_admin_can_take_back_and_leave_out_more() {
    let home = company();

    let (report, written) = init(
        &home,
        &[
            "--include",
            "USERS.salary,api_tokens",
            "--exclude",
            "accounts",
        ],
    );

    assert_has(
        &written,
        r#"users = ["id", "first_name", "salary", "deleted_at"]"#,
    );
    assert_has(&written, r#"api_tokens = ["label"]"#);
    assert!(!written.contains("accounts"), "{written}");
    assert_has(&report, "you excluded them:\n  accounts\n");
    let misspelt = Output::of(
        home.command(&["init", "sqlite:shop.db", "--exclude", "users.sallary"]),
        "",
    );
    assert_eq!(misspelt.code, 2);
    assert_has(&misspelt.err, "users.sallary");
}
