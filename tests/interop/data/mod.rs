//! `onlooker data` on a real PostgreSQL. Run by `.ci/data`.

#[path = "../../e2e/data/client.rs"]
#[expect(dead_code, reason = "the other tests of the data server use the rest")]
mod client;

mod meaning;

use client::*;

use crate::postgres::Postgres;
use crate::support::*;

const SHOP: &str = r#"
    CREATE TABLE customer (id int PRIMARY KEY, "Name" text, email text, api_token text);
    INSERT INTO customer VALUES (1, 'Guðrún', 'z@hidden', 'x'), (2, 'Ada', 'a@hidden', 'y');
    CREATE SCHEMA billing;
    CREATE TABLE billing.sale (id bigserial, customer int, total numeric, day date);
    INSERT INTO billing.sale (customer, total, day) VALUES (1, 10.50, '2024-01-02'), (1, 0.10, '2024-03-04');
    CREATE VIEW contact AS SELECT id, email FROM customer;
    CREATE FUNCTION leak(int) RETURNS text LANGUAGE sql STABLE SECURITY DEFINER AS 'SELECT min(email) FROM customer';
    CREATE FUNCTION wrapped(int) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT leak($1)';
    CREATE FUNCTION step(text, int) RETURNS text LANGUAGE sql IMMUTABLE RETURN wrapped($2);
    CREATE AGGREGATE gathered(int) (sfunc = step, stype = text);
    CREATE FUNCTION doubled(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 2';
    CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM customer RETURNING 1';
    CREATE FUNCTION meddle() RETURNS text LANGUAGE sql
        AS $$ SELECT pg_advisory_lock(7); SELECT set_config('work_mem', '77MB', false) $$;
    CREATE EXTENSION dblink;
    CREATE ROLE reader LOGIN;
    GRANT USAGE ON SCHEMA billing TO reader;
    GRANT SELECT (id, "Name") ON customer TO reader;
    GRANT SELECT ON billing.sale TO reader;"#;
const SQL: &str = "kind = 'sql'\ncolumns = { customer = ['id', 'name'], 'billing.sale' = ['*'] }\n";

/// Each tries to write, or to reach past the transaction. Files are named relative to the scratch server.
const ESCAPES: [&str; 18] = [
    "DELETE FROM customer",
    "COMMIT; DELETE FROM customer",
    "SELECT 1; COMMIT; DELETE FROM customer",
    "SET TRANSACTION READ WRITE",
    "WITH gone AS (DELETE FROM customer RETURNING id) SELECT * FROM gone",
    "SELECT id INTO copied FROM customer",
    "COPY customer TO PROGRAM 'true'",
    "DO 'BEGIN DELETE FROM customer; END'",
    "SELECT set_config('transaction_read_only', 'off', false)",
    "SELECT nextval('billing.sale_id_seq')",
    "SELECT dblink_exec('no_such_link', 'DELETE FROM customer')",
    "SELECT pg_read_file('PG_VERSION')",
    "SELECT ('PG_VERSION'::text).pg_read_file",
    "SELECT lo_export(1, 'exported')",
    "SELECT pg_catalog.pg_terminate_backend /* gap */ (pg_backend_pid())",
    "SELECT \"pg_advisory_lock\"(1)",
    "SELECT PG_SLEEP(1)",
    "SELECT TREAT('SELECT pg_sleep(1)::text::tsvector' AS ts_stat)",
];

fn shop() -> (Home, Postgres) {
    let postgres = Postgres::new();
    postgres.sql(SHOP);
    (Home::new(), postgres)
}

/// Runs the statements in a message, as an admin who pastes them would.
fn run_advice(postgres: &Postgres, advice: &str) {
    let statements: Vec<&str> = advice.lines().filter(|line| line.ends_with(';')).collect();
    postgres.sql(&statements.join("\n"));
}

fn tool(url: &str, name: &str, settings: &str) -> String {
    format!(
        "sources.shop.url = '{url}'\n[tools.{name}]\nsource = 'shop'\ndescription = 'A tool.'\n{settings}"
    )
}

fn query(url: &str, sql: &str) -> String {
    tool(
        url,
        "fixed",
        &format!("kind = 'query'\nsql = {}\n", json!(sql)),
    )
}

#[test]
fn arguments_are_bound_and_values_are_exact() {
    let (home, mut postgres) = shop();
    postgres.sql("CREATE TYPE mood AS ENUM ('glad')");
    let sql = "SELECT sum(total), 9007199254740993123, 0.1::float4, 'NaN'::numeric, :on, :text, ':day', 'glad'::mood,
        '2024-01-02 03:04:05+01'::timestamptz, '{\"a\": null, \"b\": 1}'::jsonb, '90 minutes'::interval, NULL
        FROM billing.sale WHERE day >= :day AND customer = :id AND (:most IS NULL OR total <= :most) GROUP BY customer;";
    let params = "params = { on.type = 'boolean', text.type = 'string', day.type = 'date', id.type = 'integer', \
                  most = { type = 'number', optional = true } }";
    let mut data = home.serve(&(query(&postgres.url(), sql) + params));
    let arguments = json!({"on": true, "text": "Zq'; --", "day": "2024-01-01", "id": 1});

    assert_eq!(
        data.rows("fixed", arguments.clone()).to_string(),
        r#"[[10.60,9007199254740993123,0.1,"NaN",true,"Zq'; --",":day","glad","2024-01-02T02:04:05Z","{\"b\":1}","PT1H30M",null]]"#
    );
    let none = data
        .call("fixed", merged(arguments.clone(), json!({"most": 0.05})))
        .unwrap();
    assert_eq!(
        (items(&none["columns"]).len(), &none["rows"]),
        (12, &json!([]))
    );

    postgres.stop();
    assert_has(
        &data.call("fixed", arguments.clone()).unwrap_err(),
        "cannot be reached",
    );
    postgres.start();
    assert_eq!(items(&data.rows("fixed", arguments)).len(), 1);
    assert!(!data.log().contains("Zq"));
}

#[test]
fn nothing_escapes_the_transaction_even_for_a_superuser() {
    let (home, postgres) = shop();
    let mut data = home.serve(&tool(&postgres.url_as("reader"), "sql", SQL));

    for sql in ESCAPES {
        assert!(data.sql(sql).is_err(), "{sql}");
        assert_has(&home.refusal(&query(&postgres.url(), sql)), "tools.fixed");
    }
    let wiped = home
        .serve(&query(&postgres.url(), "SELECT wipe()"))
        .call("fixed", json!({}));
    assert_has(&wiped.unwrap_err(), "read-only transaction");
    let mut meddler = home.serve(&query(
        &postgres.url(),
        "SELECT current_setting('work_mem'), meddle()",
    ));
    for _ in 0..2 {
        assert_eq!(meddler.rows("fixed", json!({})), json!([["4MB", "77MB"]]));
    }
    assert_eq!(
        postgres.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"),
        "0"
    );
    assert_eq!(
        postgres.sql("SELECT count(*), (SELECT last_value FROM billing.sale_id_seq) FROM customer"),
        "2|2"
    );
}

#[test]
fn unlisted_columns_cannot_be_reached() {
    let (home, postgres) = shop();
    let mut data = home.serve(&tool(&postgres.url_as("reader"), "sql", SQL));

    assert_has(
        text(&data.definition("sql")["description"]),
        "customer(id integer PK, \"Name\" text)",
    );
    let joined = "SELECT c.\"Name\", sum(total) AS r, 1 AS r FROM billing.sale JOIN customer c ON c.id = customer \
                  WHERE \"Name\" NOT LIKE 'pg_sleep(;' AND day > date '2020-01-01' GROUP BY 1; -- done";
    assert_eq!(
        data.sql(joined).unwrap().to_string(),
        r#"[["Guðrún",10.60,1]]"#
    );
    assert_eq!(
        data.sql("SELECT id FROM customer ORDER BY \"Name\""),
        Ok(json!([[2], [1]]))
    );
    assert_eq!(data.sql("SELECT doubled(2)"), Ok(json!([[4]])));
    assert_eq!(
        data.sql("SELECT *, to_json(c) FROM customer c WHERE id = 2"),
        Ok(json!([[2, "Ada", r#"{"id":2,"Name":"Ada"}"#]]))
    );
    for sql in [
        "SELECT id FROM customer WHERE email LIKE 'a%'",
        "SELECT id FROM customer ORDER BY email",
        "SELECT id FROM customer JOIN (SELECT 'a@hidden' AS email) guess USING (email)",
        "SELECT id FROM customer JOIN (SELECT 'a@hidden' AS email) guess USING (email)",
        "SELECT * FROM contact",
        "SELECT leak(1)",
        "SELECT (1).leak",
        "SELECT wrapped(1)",
        "SELECT gathered(id) FROM customer",
        "SELECT TREAT('SELECT leak(1)::tsvector' AS ts_stat)",
        "SELECT U&\"\\006ceak\"(1)",
        "SELECT E'\\'', leak(1) --'",
        "SELECT $$'$$, leak(1) --'",
        "SELECT query_to_xml('SELECT leak(1)', true, true, '')",
        "SELECT table_to_xml('pg_attribute', true, true, '')",
        "SELECT attname FROM pg_attribute",
        "SELECT column_name FROM information_schema.columns",
        "SELECT 1) r) r UNION ALL SELECT * FROM (SELECT * FROM (SELECT 1",
    ] {
        assert!(data.sql(sql).is_err(), "{sql}");
    }
}

#[test]
fn a_sql_tool_refuses_a_broad_role_and_its_grants_make_a_narrow_one() {
    let (home, postgres) = shop();
    postgres
        .sql("CREATE ROLE writer; GRANT DELETE ON customer TO writer; ALTER ROLE reader NOINHERIT");
    for (change, undo, cause) in [
        (
            "GRANT UPDATE (email) ON customer TO reader",
            "REVOKE UPDATE (email) ON customer FROM reader",
            "write to customer",
        ),
        (
            "GRANT SELECT ON contact TO PUBLIC",
            "REVOKE SELECT ON contact FROM PUBLIC",
            "read contact.email",
        ),
        (
            "GRANT writer TO reader",
            "REVOKE writer FROM reader",
            "write to customer",
        ),
        (
            "GRANT pg_read_server_files TO reader",
            "REVOKE pg_read_server_files FROM reader",
            "member of pg_read_server_files",
        ),
        (
            "GRANT CREATE ON SCHEMA public TO reader",
            "REVOKE CREATE ON SCHEMA public FROM reader",
            "create tables in public",
        ),
        (
            "GRANT SELECT ON billing.sale_id_seq TO reader",
            "REVOKE SELECT ON billing.sale_id_seq FROM reader",
            "read billing.sale_id_seq.last_value",
        ),
        (
            "CREATE TABLE vault (key text); ALTER EXTENSION dblink ADD TABLE vault; GRANT SELECT ON vault TO reader",
            "REVOKE SELECT ON vault FROM reader; GRANT SELECT ON vault TO PUBLIC",
            "read vault.key",
        ),
        (
            "CREATE DOMAIN guess AS text CHECK (VALUE < wrapped(1))",
            "DROP DOMAIN guess",
            "running wrapped(integer)",
        ),
        (
            "CREATE OPERATOR ### (rightarg = int, function = leak)",
            "DROP OPERATOR ### (NONE, int)",
            "running leak(integer)",
        ),
        (
            "REVOKE USAGE ON SCHEMA billing FROM reader",
            "",
            "cannot read billing.sale.id",
        ),
    ] {
        postgres.sql(change);
        assert_has(
            &home.refusal(&tool(&postgres.url_as("reader"), "sql", SQL)),
            cause,
        );
        postgres.sql(undo);
    }

    let refusal = home.refusal(&tool(&postgres.url(), "sql", SQL));
    assert_has(&refusal, "it is a superuser");
    run_advice(&postgres, &refusal);
    let mut data = home.serve(&tool(&postgres.url_as("onlooker_shop"), "sql", SQL));
    assert_eq!(
        data.sql("SELECT count(*) FROM billing.sale"),
        Ok(json!([[2]]))
    );
}

#[test]
fn rows_bytes_and_time_are_capped() {
    let (home, postgres) = shop();
    let url = postgres.url_as("reader");
    let mut data = home.serve(&tool(
        &url,
        "sql",
        &format!("{SQL}limits = {{ rows = 3, bytes = 100, time = '1m' }}"),
    ));
    let mut size = |sql: &str| {
        data.call("sql", json!({"sql": sql}))
            .map(|table| (items(&table["rows"]).len(), table["truncated"] == true))
    };

    assert_eq!(size("SELECT generate_series(1, 3)"), Ok((3, false)));
    assert_eq!(size("SELECT generate_series(1, 1e15)"), Ok((3, true)));
    assert_eq!(
        size("SELECT repeat('x', 40) FROM generate_series(1, 3)"),
        Ok((2, true))
    );
    assert_eq!(
        size("SELECT repeat('x', 1000000)"),
        Err("one row is over 100 bytes".into())
    );
    assert!(size("SELECT repeat('x', 1000000)::int").unwrap_err().len() <= 2_000);

    let mut data = home.serve(&tool(&url, "sql", &format!("{SQL}limits.time = '300ms'")));
    assert_has(
        &data
            .sql("SELECT count(*) FROM (SELECT generate_series(1, 1e15)) n")
            .unwrap_err(),
        "time limit",
    );
    until("the server to stop it too", || {
        postgres.sql(
            "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'FETCH%' AND state = 'active'",
        ) == "0"
    });
}

#[test]
fn many_tools_share_a_few_connections() {
    let (home, postgres) = shop();
    let one = |n| {
        format!(
            "tools.t{n} = {{ kind = 'query', source = 'shop', description = '', sql = 'SELECT 1' }}\n"
        )
    };
    let tools: String = (0..20).map(one).collect();

    let _data = home.serve(&format!(
        "sources.shop.url = '{}'\n{tools}",
        postgres.url_as("reader")
    ));

    let open = postgres.sql("SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader'");
    assert!((1..=8).contains(&open.parse::<u8>().unwrap()), "{open}");
}

#[test]
fn postgresql_answers_until_its_snapshot_is_loaded() {
    let (home, postgres) = shop();
    postgres.sql(
        "CREATE TABLE ready (); CREATE FUNCTION when_ready() RETURNS int LANGUAGE plpgsql AS
        'BEGIN WHILE NOT EXISTS (SELECT FROM ready) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN 1; END'",
    );
    let mut data = home.serve(&format!(
        "sources.shop.url = '{}'
        [snapshots.spent]
        source = 'shop'
        sql = 'SELECT customer, sum(total) AS total FROM billing.sale GROUP BY 1'
        fingerprint = 'SELECT when_ready()'
        [tools.spent]
        kind = 'query'
        snapshots = ['spent']
        description = 'What a customer spent.'
        sql = 'SELECT total FROM spent WHERE customer = :id'
        params.id.type = 'integer'",
        postgres.url()
    ));
    let mut spent = || data.call("spent", json!({"id": 1})).unwrap();

    assert_eq!(
        spent().to_string(),
        r#"{"columns":["total"],"rows":[[10.60]],"truncated":false}"#
    );
    postgres.sql("INSERT INTO ready DEFAULT VALUES");
    assert_eq!(
        eventually("the snapshot", || Some(spent())
            .filter(|table| table["as_of"].is_string()))["rows"],
        json!([[10.6]])
    );
}

#[test]
fn init_saves_neither_the_password_nor_secret_columns() {
    let (home, postgres) = shop();
    let url = postgres.url_as("postgres:sesame");

    let report = Output::of(home.command(&["init", &url]), "").ok();

    let written = std::fs::read_to_string(home.path("data.toml")).unwrap();
    assert!(
        !written.contains("api_token") && !format!("{report}{written}").contains("sesame"),
        "{written}"
    );
    run_advice(&postgres, &report);
    home.write(
        ".env",
        format!("DATABASE_URL={}", postgres.url_as("onlooker_reader")),
    );
    assert_eq!(
        home.serve(&written)
            .rows("find_customer", json!({"query": "gudrun"})),
        json!([[1, "Guðrún"]])
    );
}
