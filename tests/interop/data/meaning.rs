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
        "firm integer -> firms.id, total number in major units, stage enum('open','sent'), paid timestamptz",
    );
    assert!(
        description.lines().any(|line| line == "  total: USD"),
        "{description}"
    );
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

/// A server whose role can read all of `schema`. `settings` are its `columns`, and whatever follows them in the file.
fn granted_whole(schema: &str, settings: &str) -> (Postgres, Home, Data) {
    let postgres = Postgres::new();
    postgres.sql(&format!(
        "CREATE ROLE reader LOGIN; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader; {schema}"
    ));
    let home = Home::new();
    let data = home.serve(&format!(
        "timezone = 'America/New_York'
        sources.shop.url = '{}'
        tools.sql = {{ kind = 'sql', source = 'shop', description = 'A tool.', columns = {} }}
        {}",
        postgres.url_as("reader"),
        settings.lines().next().unwrap(),
        settings.lines().skip(1).collect::<Vec<_>>().join("\n"),
    ));
    (postgres, home, data)
}

#[test]
fn a_broken_table_is_refused_alone_and_never_read_without_its_rules() {
    let (postgres, _home, mut data) = ledger("");

    for (column, cause) in [
        ("is_test", "its `where` fails"),
        ("name", "no column `name`"),
    ] {
        postgres.sql(&format!("ALTER TABLE firms RENAME {column} TO renamed"));
        assert_has(&data.sql("SELECT * FROM firms").unwrap_err(), cause);
        for sql in [
            "SELECT count(*) FROM firms",
            "TABLE public.firms",
            "SELECT id FROM ONLY firms",
        ] {
            assert_has(&data.sql(sql).unwrap_err(), cause);
        }
        assert_eq!(
            data.sql("SELECT count(*) AS firms FROM billing.firms"),
            Ok(json!([[0]]))
        );
        postgres.sql(&format!("ALTER TABLE firms RENAME renamed TO {column}"));
        until("the table to come back", || {
            data.sql("SELECT count(*) FROM firms") == Ok(json!([[1]]))
        });
    }
}

#[test]
fn a_time_without_a_zone_is_in_utc_unless_the_file_says_otherwise() {
    let schema = "CREATE DOMAIN moment AS timestamp(3); CREATE TABLE visits (at timestamp, seen moment, day timestamp, oslo timestamp);
        INSERT INTO visits VALUES ('2027-01-03 02:00', now() AT TIME ZONE 'UTC' - interval '3 hours', '2027-01-03', '2027-01-03 02:00')";
    let (postgres, _home, mut data) = granted_whole(
        schema,
        "{ visits = ['*'] }
        sources.shop.tables.visits.columns = { day.stored_in = 'local', oslo.stored_in = 'Europe/Oslo' }",
    );

    assert_has(
        &data.description("sql"),
        "at timestamptz, seen timestamptz, day timestamp, oslo timestamptz",
    );
    assert_eq!(
        data.sql("SELECT at::date, seen > now() - interval '1 hour', day::date, oslo FROM visits"),
        Ok(json!([[
            "2027-01-02",
            false,
            "2027-01-03",
            "2027-01-02T20:00:00-05:00"
        ]]))
    );
    let home = Home::new();
    let in_zone = |zone: &str| {
        let settings = "kind = 'sql'\ncolumns.visits = ['*']";
        let tool = tool(&postgres.url_as("reader"), "sql", settings);
        format!("timezone = 'UTC'\nsources.shop.stored_in = '{zone}'\n{tool}")
    };
    assert_eq!(
        home.serve(&in_zone("Asia/Tokyo"))
            .sql("SELECT at FROM visits"),
        Ok(json!([["2027-01-02T17:00:00Z"]]))
    );
    assert_has(&home.refusal(&in_zone("Mars")), "sources.shop.stored_in");
}

#[test]
fn row_security_is_seen_through_views_searches_and_snapshots() {
    let (postgres, _home, mut data) = granted_whole(
        "CREATE ROLE owner; CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2);
        REVOKE ALL ON t FROM reader; GRANT SELECT ON t TO owner; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE VIEW v AS TABLE t; ALTER VIEW v OWNER TO owner;
        CREATE VIEW counted AS SELECT count(*) FROM v",
        "{ v = ['*'], counted = ['*'] }
        snapshots.kept = { source = 'shop', sql = 'TABLE v' }
        tools.kept = { kind = 'query', snapshots = ['kept'], description = 'A tool.', sql = 'SELECT count(*) FROM kept' }
        tools.find = { kind = 'search', source = 'shop', description = 'A tool.', sql = 'TABLE v', match = ['id'] }",
    );

    for tool in ["sql", "kept", "find"] {
        assert_has(
            text(&data.definition(tool)["_meta"]["onlooker/fault"]),
            "the view v",
        );
    }
    assert_has(
        &data.sql("TABLE counted").unwrap_err(),
        "row-level security",
    );
    assert_has(&data.about("v"), "row-level security");
    postgres.sql("CREATE POLICY own ON t USING (false)");
    assert_has(
        &data.sql("SELECT count(*) FROM v").unwrap_err(),
        "row-level security",
    );

    postgres.sql("ALTER POLICY own ON t USING (id = 1)");
    assert_has(&data.about("v"), "1 row.\nRow-level security applies to v");
    for (tool, arguments) in [("find", json!({"query": "1"})), ("kept", json!({}))] {
        until("the load", || {
            data.call(tool, arguments.clone())
                .is_ok_and(|found| found["as_of"].is_string())
        });
        assert_has(
            text(&data.call(tool, arguments).unwrap()["note"]),
            "Row-level security",
        );
    }
}

#[test]
fn row_security_that_hides_no_whole_table_is_no_error() {
    let mut schema = "CREATE TABLE emptied (id int); INSERT INTO emptied VALUES (1); DELETE FROM emptied;
        CREATE TABLE parted (id int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parted DEFAULT;
        REVOKE ALL ON part FROM reader; CREATE TABLE members AS SELECT 2 AS id;
        CREATE TABLE docs AS SELECT generate_series(1, 2) AS id;"
        .to_owned();
    for (table, policy) in [
        ("emptied", "true"),
        ("parted", "id = 1"),
        ("members", "false"),
        ("docs", "id = 1 OR id IN (TABLE members)"),
    ] {
        schema += &format!(
            "ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {table} USING ({policy});"
        );
    }
    let (postgres, _home, mut data) = granted_whole(
        &schema,
        "{ emptied = ['*'], parted = ['*'], members = ['*'], docs = ['*'] }",
    );

    let open = data.call("sql", json!({"sql": "TABLE emptied"})).unwrap();
    assert_eq!(open["note"], Value::Null);
    assert_eq!(data.sql("SELECT count(*) FROM parted"), Ok(json!([[0]])));
    assert_eq!(
        data.sql("SELECT count(*) AS members FROM docs"),
        Ok(json!([[1]]))
    );
    assert_has(&data.sql("TABLE members").unwrap_err(), "hides every row");
    postgres.sql("INSERT INTO emptied VALUES (1); CREATE POLICY none ON emptied AS RESTRICTIVE USING (false)");
    assert_has(&data.sql("TABLE emptied").unwrap_err(), "hides every row");
}

#[test]
fn a_table_without_rules_can_be_grouped_by_its_key_and_sampled() {
    let (postgres, _home, mut data) = granted_whole(
        "CREATE TABLE plain (id int PRIMARY KEY, name text); INSERT INTO plain VALUES (1, 'a'), (2, 'b');
        CREATE TABLE ruled (LIKE plain INCLUDING ALL); INSERT INTO ruled TABLE plain",
        "{ plain = ['*'], ruled = ['*'] }
        sources.shop.tables.ruled.where = 'id = 1'",
    );
    let grouped = "SELECT p.*, count(*) FROM plain p JOIN ruled USING (id) GROUP BY p.id";
    let sampled = "SELECT count(*) FROM plain TABLESAMPLE system (100)";

    assert_eq!(data.sql(grouped), Ok(json!([[1, "a", 1]])));
    assert_eq!(data.sql(sampled), Ok(json!([[2]])));
    assert_has(
        &data.sql("SELECT name FROM ruled GROUP BY id").unwrap_err(),
        "GROUP BY every column",
    );
    postgres.sql("ALTER TABLE plain ADD card text DEFAULT 'zq4242'");
    assert_has(&data.sql(grouped).unwrap_err(), "GROUP BY every column");
    assert_has(&data.sql(sampled).unwrap_err(), "ORDER BY random()");
}

#[test]
fn names_that_are_shared_or_cut_short_reach_the_right_table() {
    let long = "t".repeat(63);
    let (_postgres, _home, mut data) = granted_whole(
        &format!(
            "CREATE SCHEMA billing; CREATE TABLE billing.billing AS SELECT 7 AS billing;
            CREATE TABLE firms AS SELECT 1 AS id; CREATE TABLE billing.firms AS SELECT 2 AS id;
            CREATE TABLE {long} AS SELECT generate_series(1, 2) AS id"
        ),
        &format!(
            "{{ firms = ['*'], 'billing.firms' = ['*'], 'billing.billing' = ['*'], {long} = ['*'] }}
            sources.shop.tables.{long}.where = 'id = 1'"
        ),
    );

    for (sql, rows) in [
        ("SELECT billing.billing FROM billing.billing", json!([[7]])),
        (
            "SELECT public.firms.id, billing.firms.id FROM public.firms JOIN billing.firms ON true",
            json!([[1, 2]]),
        ),
        (
            "SELECT (SELECT firms.id FROM billing.firms) FROM firms",
            json!([[2]]),
        ),
        (
            "SELECT (SELECT billing.firms.id FROM firms) FROM billing.firms",
            json!([[2]]),
        ),
        (
            &format!("SELECT count(*) FROM {long}x, public.{long}y b"),
            json!([[1]]),
        ),
    ] {
        assert_eq!(data.sql(sql), Ok(rows), "{sql}");
    }
}

#[test]
fn init_reads_what_only_postgres_has_and_offers_policies() {
    let postgres = Postgres::new();
    postgres.sql(
        "CREATE TABLE profiles (id int, gross int, salary int, monthly int GENERATED ALWAYS AS (salary / 12) STORED);
        ALTER TABLE profiles ENABLE ROW LEVEL SECURITY;
        CREATE TABLE runs (model text, deleted bit(1), fee_cents int, currency char(3));
        INSERT INTO runs VALUES ('m', B'0', 150, 'USD'), ('m', B'1', 1, 'USD');
        COMMENT ON COLUMN runs.model IS 'Model that produced the tokens';
        CREATE TABLE bills (issued timestamp, sent timestamp); INSERT INTO bills VALUES ('2027-01-01', '2027-01-01 02:00');
        CREATE VIEW fees AS SELECT fee_cents AS fee FROM runs;
        CREATE TABLE notes (id int, deleted_at timestamptz NOT NULL DEFAULT '0001-01-01');
        CREATE SCHEMA storage; CREATE TABLE storage.warehouses (id int); CREATE TABLE storage.objects (bucket_id text);",
    );
    let home = Home::new();
    let options = ["init", &postgres.url(), "--exclude", "runs.deleted"];

    let report = Output::of(home.command(&options), "").ok();

    for part in [
        "personal:\n  profiles.salary, profiles.monthly\n",
        "framework:\n  storage.objects\n",
        "major units in:\n  fees.fee, runs.fee_cents\n",
        "times in UTC:\n  bills.issued\n",
        "their tables:\n  notes.deleted_at\n",
        "read them:\n  profiles\n",
        "\n-- CREATE POLICY onlooker_reader ON profiles FOR SELECT TO onlooker_reader USING (true);",
    ] {
        assert_has(&report, part);
    }
    run_advice(&postgres, &report);
    let written = std::fs::read_to_string(home.path("data.toml")).unwrap();
    let mut data =
        home.serve(&written.replace(&postgres.url(), &postgres.url_as("onlooker_reader")));
    let rows = data.rows(
        "select_rows",
        json!({"sql": "SELECT count(model) FROM runs"}),
    );
    assert_eq!(rows, json!([[1]]));
}
