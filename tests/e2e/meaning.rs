//! The bot with `onlooker data`: time zones, faults, units and redacted fields.

use std::fs;

use crate::support::*;

const SHOP: &str = "
    CREATE TABLE people (name TEXT, phone TEXT, pay_cents INT, seen TEXT);
    INSERT INTO people VALUES ('Ann', 'zq555', 1700, '2026-03-31 18:00:00')";
const DATA: &str = "
    sources.shop.url = 'sqlite:shop.db'
    sources.shop.tables.people.columns.pay_cents.minor_units = 2
    tools.sql = { kind = 'sql', source = 'shop', description = 'A tool.', columns.people = ['name', 'phone', 'pay_cents', 'seen'] }
    [tools.get_pay]
    kind = 'query'
    source = 'shop'
    description = 'A tool.'
    sql = 'SELECT pay_cents FROM people'
    convert.pay_cents.minor_units = 2
";

fn change_database(app: &App, statements: &str) {
    rusqlite::Connection::open(app.path("shop.db"))
        .unwrap()
        .execute_batch(statements)
        .unwrap();
}

fn with_data_server(data: &str, mut settings: Value) -> App {
    let app = app();
    change_database(&app, SHOP);
    fs::write(app.path("data.toml"), data).unwrap();
    settings["servers"] =
        json!({"data": {"command": [env!("CARGO_BIN_EXE_onlooker"), "data"], "allow": ["*"]}});
    app.approve(settings);
    app
}

fn select(sql: &str) -> ModelReply {
    call("data__sql", json!({"sql": sql}))
}

#[test]
fn a_server_that_the_bot_starts_counts_its_days() {
    let app = with_data_server(DATA, json!({"timezone": "Asia/Tokyo"}));

    ask_with(
        &app,
        [
            select("SELECT date(seen, 'localtime') AS day FROM people"),
            say("Done."),
        ],
    );

    assert_has(&results(&app)[0], "2026-04-01");
}

#[test]
fn doctor_lists_another_zone_and_every_fault_and_the_pin_is_kept() {
    let app = with_data_server(
        &format!("timezone = 'Europe/Oslo'\n{DATA}"),
        json!({"timezone": "Asia/Tokyo"}),
    );
    let lock = fs::read_to_string(app.path("onlooker.lock")).unwrap();
    change_database(&app, "ALTER TABLE people RENAME seen TO last_seen");
    app.model.script(model::obey_the_probe);

    let report = app.run(&["doctor"]);

    assert_eq!(report.code, 1);
    assert_has(
        &report.out,
        "FAIL  tool data/sql: the listed table `people` cannot be read: it has no column `seen`",
    );
    assert_has(
        &report.out,
        "time zone Europe/Oslo, and the bot's is Asia/Tokyo",
    );
    assert_has(&app.run(&["tools"]).out, "Fault: the listed table `people`");
    let review = app.run(&["tools", "approve", "--yes"]).ok();
    assert_has(
        &review,
        "not reviewed, because of this fault:\n    the listed table `people`",
    );
    assert!(!review.contains("nothing new"), "{review}");
    assert_eq!(fs::read_to_string(app.path("onlooker.lock")).unwrap(), lock);
    let exchange = ask_with(&app, [select("SELECT name FROM people"), say("It failed.")]);
    assert_eq!(statuses(&exchange), ["error"]);
    app.run(&["tools", "approve", "--yes", "--tool", "sql"])
        .ok();
    assert_ne!(fs::read_to_string(app.path("onlooker.lock")).unwrap(), lock);
}

#[test]
fn a_converted_amount_supports_the_right_figure_and_not_one_a_hundredth_of_it() {
    let app = with_data_server(DATA, json!({}));

    for lookup in [
        call("data__get_pay", json!({})),
        select("SELECT * FROM people"),
    ] {
        let answer = say("It is $17.00, not $0.17.");
        let exchange = ask_with(&app, [lookup, answer.clone(), answer]);
        assert_eq!(exchange["unverified"], json!(["$0.17"]));
    }
}

#[test]
fn a_redacted_field_gets_out_under_no_alias_sample_or_hint() {
    let app = with_data_server(DATA, json!({"redact": {"fields": ["phone", "pay_cents"]}}));

    let exchange = ask_with(
        &app,
        [
            select("SELECT trim(phone) AS contact FROM people"),
            select("SELECT * FROM (SELECT name, pay, phone, phone FROM people)"),
            call("data__describe_sql", json!({"tables": ["people"]})),
            select("SELECT name FROM people WHERE phone = 'zq55'"),
            say("Done."),
        ],
    );

    assert_eq!(statuses(&exchange), ["refused", "ok", "ok", "ok"]);
    let told = results(&app);
    assert_has(&told[0], "`phone` is redacted");
    assert_has(&told[1], "|Ann|[redacted]|[redacted]|[redacted]|");
    assert_has(&told[2], "name: one of 'Ann'");
    assert!(
        !told.concat().contains("zq555") && !app.on_disk("zq555"),
        "{told:?}"
    );
}

#[test]
fn a_redacted_field_is_masked_where_json_is_spread_into_rows() {
    let app = with_data_server(DATA, json!({"redact": {"fields": ["phone"]}}));
    change_database(
        &app,
        r#"UPDATE people SET seen = '{"phone": "zq777", "plan": "pro"}'"#,
    );

    let spread = "SELECT key, value FROM (SELECT 'phone' AS key, substr(seen, 12, 5) AS value FROM people \
        UNION ALL SELECT 'plan', 'pro')";
    let exchange = ask_with(
        &app,
        [
            select(spread),
            select("SELECT seen FROM people"),
            say("Done."),
        ],
    );

    assert_eq!(statuses(&exchange), ["ok", "ok"]);
    assert_has(&results(&app)[0], "|plan|pro|");
    assert!(!results(&app).concat().contains("zq777") && !app.on_disk("zq777"));
}
