//! What a model is told of a PostgreSQL database, and what the server applies to its SQL there.

use super::*;

const LEDGER: &str = "
    CREATE TYPE stage AS ENUM ('open', 'sent');
    CREATE TABLE firms (id int PRIMARY KEY, name text, is_test boolean, grade int);
    INSERT INTO firms VALUES (1, 'Apex', false, 9), (2, 'Demo', true, 9);
    COMMENT ON TABLE firms IS 'One row for each customer, with its grade';
    CREATE SCHEMA billing;
    CREATE TABLE billing.firms (id int);
    CREATE TABLE billing.bills (id int, firm int REFERENCES firms, total_cents int, stage stage, paid timestamptz, fee money);
    INSERT INTO billing.bills VALUES (1, 1, 1050, 'open', '2026-04-01 01:00Z', -1234.5), (2, 2, 900, 'sent', NULL, NULL);
    COMMENT ON COLUMN billing.bills.total_cents IS 'USD cents';
    CREATE ROLE reader LOGIN;
    GRANT USAGE ON SCHEMA billing TO reader;
    GRANT SELECT (id, name, is_test) ON firms TO reader;
    GRANT SELECT ON billing.bills, billing.firms TO reader;";

fn config(url: &str) -> String {
    format!(
        "timezone = 'America/New_York'
        sources.shop.url = '{url}'
        sources.shop.tables.'public.firms'.where = 'NOT is_test'
        sources.shop.tables.'billing.bills'.where = 'firm IN (SELECT id FROM firms WHERE NOT is_test)'
        sources.shop.tables.'billing.bills'.columns.total_cents.minor_units = 2
        tools.fixed = {{ kind = 'query', source = 'shop', description = 'A tool.', sql = 'SELECT count(*) FROM firms' }}
        [tools.sql]
        kind = 'sql'
        source = 'shop'
        description = 'A tool.'
        columns = {{ firms = ['id', 'name'], 'billing.bills' = ['*'], 'billing.firms' = ['id'] }}"
    )
}

fn ledger(more: &str) -> (Postgres, Home, Data) {
    let postgres = Postgres::new();
    postgres.sql(&format!("{LEDGER}{more}"));
    let home = Home::new();
    let data = home.serve(&config(&postgres.url_as("reader")));
    (postgres, home, data)
}

#[test]
fn the_description_has_comments_labels_and_keys() {
    let (_postgres, _home, mut data) = ledger("");

    let description = data.description("sql");

    assert_has(
        &description,
        "firm integer -> firms.id, total number in whole units, stage enum('open','sent'), paid timestamptz",
    );
    assert_has(&description, "total: USD whole units");
    assert_has(&description, "One row for each customer");
    assert!(
        !description.contains("grade") && !description.contains("is_test"),
        "{description}"
    );
    assert_has(
        &data.about("bills"),
        "1 row.\npaid: from 2026-03-31 21:00:00-04",
    );
    assert_has(
        &data
            .sql("SELECT 1 FROM billing.bills WHERE stage = 'done'")
            .unwrap_err(),
        "enum('open','sent')",
    );
}

#[test]
fn filters_units_and_the_zone_hold_however_a_table_is_named() {
    let (postgres, _home, mut data) = ledger("");
    postgres.sql("ALTER TABLE billing.bills ADD card text DEFAULT 'zq4242'");

    for (sql, rows) in [
        ("SELECT * FROM firms", r#"[[1,"Apex"]]"#),
        ("TABLE postgres.public.firms", r#"[[1,"Apex"]]"#),
        (
            "SELECT count(*) FROM ONLY public . firms, billing.bills b WHERE firms.id = b.firm",
            "[[1]]",
        ),
        (
            "WITH bills AS (SELECT 1) SELECT sum(billing.bills.total) FROM billing.bills",
            "[[10.50]]",
        ),
        (
            "WITH firms AS (SELECT 5 id) SELECT f.id, g.id FROM firms f, public.firms g",
            "[[5,1]]",
        ),
        ("SELECT count(*) FROM billing.firms", "[[0]]"),
        (
            "SELECT * FROM billing.bills WHERE paid::date = '2026-03-31'",
            r#"[[1,1,10.50,"open","2026-03-31T21:00:00-04:00",-1234.50]]"#,
        ),
    ] {
        assert_eq!(
            data.sql(sql).map(|rows| rows.to_string()).as_deref(),
            Ok(rows),
            "{sql}"
        );
    }
    assert!(data.sql("SELECT card FROM billing.bills").is_err());
    assert_eq!(data.rows("fixed", json!({})), json!([[2]]));
}

#[test]
fn row_security_never_passes_for_an_empty_table() {
    let (postgres, _home, mut data) = ledger("ALTER TABLE firms ENABLE ROW LEVEL SECURITY;");
    assert_has(
        text(&data.definition("sql")["_meta"]["onlooker/fault"]),
        "row-level security hides every row of firms",
    );

    for policy in [
        "false",
        "id = current_setting('app.tenant', true)::int",
        "id = current_setting('app.tenant')::int",
    ] {
        postgres.sql(&format!(
            "DROP POLICY IF EXISTS own ON firms; CREATE POLICY own ON firms USING ({policy})"
        ));
        assert_has(
            &data.sql("SELECT count(*) FROM firms").unwrap_err(),
            "row-level security",
        );
        assert_has(
            &data.call("fixed", json!({})).unwrap_err(),
            "row-level security",
        );
    }

    postgres.sql("ALTER POLICY own ON firms USING (id = 1)");
    let some = data.call("fixed", json!({})).unwrap();
    assert_eq!(some["rows"], json!([[1]]));
    assert_has(text(&some["note"]), "Row-level security applies to firms");
    assert_eq!(
        data.call("sql", json!({"sql": "TABLE billing.firms"}))
            .unwrap()["note"],
        Value::Null
    );
}

#[test]
fn a_wrong_grant_fails_one_tool_and_its_advice_mends_it() {
    let (postgres, _home, mut data) = ledger(
        "GRANT SELECT (grade) ON firms TO reader; CREATE TABLE wages (pay int); GRANT SELECT ON wages TO PUBLIC;",
    );

    let told = data.sql("SELECT count(*) FROM firms").unwrap_err();

    assert!(
        told.contains("grants") && !told.contains("wages") && !told.contains("grade"),
        "{told}"
    );
    assert_eq!(data.rows("fixed", json!({})), json!([[2]]));
    let advice = text(&data.definition("sql")["_meta"]["onlooker/fault"]).to_owned();
    assert_has(&advice, "it can read firms.grade");
    run_advice(&postgres, &advice);
    until("the tool to come back", || {
        data.sql("SELECT count(*) FROM firms") == Ok(json!([[1]]))
    });
}

#[test]
fn init_prints_a_role_that_passes_where_public_may_create_and_the_name_is_taken() {
    let postgres = Postgres::new();
    postgres.sql(&format!(
        "{LEDGER} CREATE ROLE onlooker_reader; GRANT CREATE ON SCHEMA public TO PUBLIC;
        COMMENT ON COLUMN firms.grade IS 'HR only'; CREATE VIEW grades AS SELECT id, grade + 1 AS mark FROM firms;
        CREATE VIEW mine AS SELECT name FROM firms WHERE id = current_setting('app.tenant')::int;
        CREATE MATERIALIZED VIEW best AS SELECT name FROM firms WITH NO DATA;"
    ));
    let home = Home::new();

    let report = Output::of(home.command(&["init", &postgres.url()]), "").ok();

    assert_has(&report, "personal:\n  firms.grade, grades.mark\n");
    assert!(
        report.contains("best (") && report.contains("mine ("),
        "{report}"
    );
    run_advice(&postgres, &report);
    let written = std::fs::read_to_string(home.path("data.toml")).unwrap();
    let mut data =
        home.serve(&written.replace(&postgres.url(), &postgres.url_as("onlooker_reader_2")));
    assert_eq!(
        data.rows(
            "select_rows",
            json!({"sql": "SELECT sum(total) FROM billing.bills"})
        )
        .to_string(),
        "[[19.50]]"
    );
}
