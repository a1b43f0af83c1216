//! What a model is told of the data, and what the server applies to its SQL.

use super::*;
use crate::support::*;

const LEDGER: &str = r#"
    CREATE TABLE judges (id INTEGER PRIMARY KEY); INSERT INTO judges VALUES (1);
    CREATE TABLE firms (id INTEGER PRIMARY KEY, name TEXT, is_test INT, deleted_at TEXT, judge REFERENCES judges);
    INSERT INTO firms VALUES (1, 'Müller & Söhne', 0, NULL, 1), (2, 'Demo', 1, NULL, 1), (3, 'Gone', 0, '2026-01-02', 1);
    CREATE TABLE bills (id INTEGER PRIMARY KEY, firm INT REFERENCES FIRMS, total_cents INT, tax_cents INT, quarter TEXT,
        paid TEXT, extra TEXT);
    INSERT INTO bills VALUES (1, 1, 10010, 10000, '2026-Q3', '2026-08-01 03:30:00', '{"fleet": 3}'),
        (2, 1, 20001, 1, '2026-Q4', '2026-12-31 23:00:00', NULL), (3, 2, 900, 0, '2027-Q1', '2027-02-01 00:00:00', NULL);"#;

const BOOKS: &str = r#"
timezone = "America/New_York"
[sources.shop]
url = "sqlite:shop.db"
[sources.shop.tables.firms]
note = "One row for each customer."
where = "deleted_at IS NULL AND NOT is_test -- as the handbook says"
[sources.shop.tables.bills]
where = "firm IN (SELECT id FROM firms WHERE NOT is_test)"
columns.total_cents = { minor_units = 2, note = "With tax, in cents" }
columns.tax_cents = { minor_units = 2 }
[tools.sql]
kind = "sql"
source = "shop"
description = "A tool."
columns = { firms = ["id", "name"], bills = ["*"] }
"#;

fn books() -> (Home, Data) {
    let home = Home::new();
    home.sqlite(LEDGER);
    let data = home.serve(BOOKS);
    (home, data)
}

#[test]
fn the_description_has_notes_keys_and_units_and_nothing_unlisted() {
    let (_home, mut data) = books();

    let description = data.description("sql");

    for part in [
        "SQLite",
        "America/New_York",
        "firms(id INTEGER PK, name TEXT)\n  One row for each customer.\n  Already filtered",
        "firm INT -> firms.id, total number in major units",
    ] {
        assert_has(&description, part);
    }
    assert!(
        description.lines().any(|line| line == "  total: With tax"),
        "{description}"
    );
    let told = description + &data.about("firms") + &data.about("bills");
    for unlisted in ["is_test", "deleted_at", "judge", "_cents", "Demo", "2027"] {
        assert!(!told.contains(unlisted), "{unlisted}: {told}");
    }
}

#[test]
fn any_sql_sees_only_the_wanted_rows_and_major_units() {
    let (_home, mut data) = books();

    for (sql, rows) in [
        ("SELECT count(*) FROM firms WHERE id > 1 OR 1", json!([[1]])),
        ("SELECT max(main.firms.id) FROM main.[FIRMS]", json!([[1]])),
        (
            "SELECT main.n FROM (SELECT count(*) n FROM bills) main",
            json!([[2]]),
        ),
        (
            "SELECT count(*) FROM firms NATURAL JOIN bills",
            json!([[1]]),
        ),
        (
            "SELECT sum(total), sum(total - tax) FROM `bills`",
            json!([[300.11, 200.1]]),
        ),
        (
            "SELECT id FROM bills WHERE total = 200.01 OR total > '1000'",
            json!([[2]]),
        ),
    ] {
        assert_eq!(data.sql(sql), Ok(rows), "{sql}");
    }
    assert_has(
        &data.sql("SELECT total_cents FROM bills").unwrap_err(),
        "bills has id firm total tax",
    );
    assert!(
        data.sql("SELECT count(*) FROM firms WHERE is_test")
            .is_err()
    );
}

#[test]
fn local_time_is_the_configured_zone_in_summer_and_winter() {
    let (_home, mut data) = books();

    assert_eq!(
        data.sql("SELECT datetime(paid, 'localtime') FROM bills UNION ALL SELECT datetime('2026-07-01', 'utc')"),
        Ok(json!([["2026-07-31 23:30:00"], ["2026-12-31 18:00:00"], ["2026-07-01 04:00:00"]]))
    );
}

#[test]
fn describe_has_counts_values_ranges_and_json_keys() {
    let (home, mut data) = books();
    home.sqlite(
        "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 3007)
         INSERT INTO bills SELECT i, 1, 1, 0, iif(i = 3007, 'rare', '2026-Q4'), date('2026-09-01', i || ' days'), NULL FROM n",
    );

    let about = data.about("BILLS");

    for part in [
        "3000 rows.",
        "quarter: one of '2026-Q3', '2026-Q4', 'rare'",
        "paid: from 2026-08-01 03:30:00 to 2034-11-25",
        "extra: JSON with keys such as 'fleet'",
    ] {
        assert_has(&about, part);
    }
}

#[test]
fn a_value_that_no_row_has_comes_back_with_the_nearest_real_ones() {
    let (_home, mut data) = books();
    let mut nearest =
        |sql: &str| data.call("sql", json!({"sql": sql})).unwrap()["nearest_values"].take();

    assert_eq!(
        nearest("SELECT sum(total) FROM bills WHERE quarter = 'Q4'"),
        json!({"quarter": ["2026-Q4"]})
    );
    assert_eq!(
        nearest(
            "SELECT count(*) FROM bills JOIN firms f ON f.id = firm WHERE f.name LIKE '%muller%'"
        ),
        json!({"name": ["Müller & Söhne"]})
    );
    assert_eq!(
        nearest("SELECT id FROM bills WHERE quarter = '2026-Q4' AND total < 0"),
        Value::Null
    );
}

#[test]
fn a_large_schema_is_searched_and_not_shown() {
    let home = Home::new();
    let mut schema =
        "BEGIN; CREATE TABLE ferries (id, hull); CREATE TABLE trips (ferry_id, day);".to_owned();
    let mut columns = "[tools.sql.columns]\nferries = ['*']\ntrips = ['*']\n".to_owned();
    for number in 0..900 {
        schema += &format!(
            "CREATE TABLE billing_item_{number} (customer INT, amount INT, currency TEXT);"
        );
        columns += &format!("billing_item_{number} = ['*']\n");
    }
    home.sqlite(&(schema + "COMMIT"));
    let mut data = home.serve(&shop_tool("sql", &format!("kind = 'sql'\n{columns}")));

    let description = data.description("sql");

    assert!(
        description.len() < 1_000 && description.contains("describe_sql"),
        "{description}"
    );
    let found = data.rows("describe_sql", json!({"about": "Which hulls do we have?"}));
    assert_eq!(
        [&found[0][0], &found[1][0], &found[2][0]],
        [&json!("ferries"), &json!("trips"), &Value::Null]
    );
    let many = data
        .call("describe_sql", json!({"about": "billing items"}))
        .unwrap();
    assert!((20_000..32 << 10).contains(&many.to_string().len()));
    assert_eq!(data.sql("DESCRIBE trips;").unwrap()[0][1], "ferry_id, day");
}

#[test]
fn an_audience_shares_tables_and_columns_with_another() {
    let home = Home::new();
    home.sqlite(LEDGER);
    let mut data = home.serve(&format!(
        "{BOOKS}
        [sources.finance]
        url = 'sqlite:shop.db'
        tables_from = 'shop'
        tables.bills.where = \"quarter > '2026-Q3'\"
        [tools.finance]
        kind = 'sql'
        source = 'finance'
        description = 'A tool.'
        columns_from = ['sql']
        columns = {{ firms = ['is_test'] }}"
    ));

    let sql = "SELECT name, is_test, total FROM bills LEFT JOIN firms ON firms.id = firm";
    assert_eq!(
        data.rows("finance", json!({"sql": sql})),
        json!([["Müller & Söhne", 0, 200.01]])
    );
    assert!(data.sql(sql).is_err());
}

#[test]
fn dbt_gives_descriptions_relationships_and_values() {
    let home = Home::new();
    home.sqlite(
        "CREATE TABLE orders (buyer INT, state TEXT, margin INT); CREATE TABLE dim_firms (id INT)",
    );
    let test = |kind: &str, column: &str, arguments: Value| {
        json!({"resource_type": "test", "column_name": column, "attached_node": "model.orders",
               "depends_on": {"nodes": ["model.firms", "model.orders"]}, "test_metadata": {"name": kind, "kwargs": arguments}})
    };
    let nodes = json!({
        "model.orders": {"resource_type": "model", "name": "orders", "schema": "dbt_dev", "description": "Parcels, by margin.",
                         "columns": {"STATE": {"description": "At the\ndock."}, "margin": {"description": "Private."}}},
        "model.firms": {"resource_type": "model", "name": "firms", "alias": "dim_firms", "schema": "dbt_dev"},
        "test.a": test("accepted_values", "state", json!({"values": ["packed", "sent"]})),
        "test.b": test("relationships", "buyer", json!({"arguments": {"field": "id"}})),
    });
    home.write("manifest.json", json!({"nodes": nodes}).to_string());
    let tool = "kind = 'sql'\ncolumns = { orders = ['buyer', 'state'], dim_firms = ['id'] }";

    let mut data =
        home.serve(&shop_tool("sql", tool).replace("[tools", "dbt = 'manifest.json'\n[tools"));

    let expected = "orders(buyer INT -> dim_firms.id, state TEXT in ('packed','sent'))\n  Parcels, by ….\n  state: At the dock.";
    let description = data.description("sql");
    assert!(description.ends_with(expected), "{description}");
}

#[test]
fn a_sheet_shows_what_its_columns_hold_and_a_snapshot_takes_units() {
    let home = Home::new();
    home.write(
        "reps.csv",
        "Rep,Quota,Share,Start,Fee cents\nAnn,\"$1,200\",10%,31/01/2026,250\n",
    );
    let mut data = home.serve(
        "sources.sheet.url = 'csv:reps.csv'
        snapshots.fees = { source = 'sheet', sql = 'SELECT * FROM reps', columns.'Fee cents'.minor_units = 2 }
        tools.sheet = { kind = 'sql', source = 'sheet', description = 'A tool.', columns.reps = ['*'] }
        tools.sql = { kind = 'sql', snapshots = ['fees'], description = 'A tool.', columns.fees = ['Fee cents'] }",
    );

    assert_has(
        &data.description("sheet"),
        "reps(Rep text, Quota number in $, Share number in %, Start date,",
    );
    assert_eq!(data.sql("SELECT Fee FROM fees"), Ok(json!([[2.5]])));
}

#[test]
fn every_spelling_of_a_table_or_column_counts() {
    let home = Home::new();
    home.sqlite(LEDGER);
    let mut data = home.serve(
        "sources.base = { url = 'sqlite:shop.db', tables.Bills = { where = 'id < 3', columns.TAX_CENTS.minor_units = 2 } }
        tools.sql = { kind = 'sql', source = 'shop', description = 'A tool.', columns = { bills = ['id'], BILLS = ['tax_cents'] } }
        [sources.shop]
        url = 'sqlite:shop.db'
        tables_from = 'base'
        tables.bills.columns.tax_cents.note = 'In cents; divide by 100.'
        tables.'main.bills'.where = 'id > 1'",
    );

    assert_eq!(
        data.sql("SELECT id, tax FROM bills"),
        Ok(json!([[2, 0.01]]))
    );
    assert_has(
        &data.description("sql"),
        "tax: Said of the stored value, before it was converted: \"In cents; divide by 100.\"",
    );
}

#[test]
fn dbt_finds_the_owner_of_a_source_test_and_names_nothing_unlisted() {
    let home = Home::new();
    home.sqlite("CREATE TABLE orders (firm INT, shop INT); CREATE TABLE firms (id INT, secret); CREATE TABLE shops (id INT)");
    let source = |name: &str| json!({"resource_type": "source", "name": name, "schema": "main", "description": "See firms.id and main.firms.secret."});
    let test = |column: &str, target: &str, model: &str| {
        json!({"resource_type": "test", "column_name": column, "depends_on": {"nodes": ["source.p.raw.orders", target]},
               "test_metadata": {"name": "relationships", "kwargs": {"field": "id", "model": model}}})
    };
    let manifest = json!({
        "sources": {"source.p.raw.orders": source("orders"), "source.p.raw.shops": source("shops")},
        "nodes": {
            "model.p.firms": {"resource_type": "model", "name": "firms", "schema": "main"},
            "test.a": test("firm", "model.p.firms", ""),
            "test.b": test("shop", "source.p.raw.shops", "{{ get_where_subquery(source('raw', 'orders')) }}"),
        },
    });
    home.write("manifest.json", manifest.to_string());
    let tool = "kind = 'sql'\ncolumns = { orders = ['*'], firms = ['id'], shops = ['id'] }";

    let mut data =
        home.serve(&shop_tool("sql", tool).replace("[tools", "dbt = 'manifest.json'\n[tools"));

    assert_has(
        &data.description("sql"),
        "orders(firm INT -> firms.id, shop INT -> shops.id)\n  See firms.id and main.firms.….",
    );
}
