//! The narrow tools and the `sql` tool, on a SQLite file.

use super::*;
use crate::support::*;

const SQL: &str = "kind = 'sql'\ncolumns = { customer = ['id', 'name'], sale = ['*'] }\n";
const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

#[test]
fn arguments_are_typed_bounded_bound_and_never_logged() {
    let home = shop();
    let mut data = home.serve(&shop_tool(
        "echo",
        "kind = 'query'
        sql = 'SELECT :text, :count, :day, :kind, :price'
        params.text = { type = 'string', max_length = 30 }
        params.count = { type = 'integer', min = 1, max = 9, default = 3 }
        params.day = { type = 'date', optional = true }
        params.kind = { type = 'string', values = ['a', 'b'], pattern = '[a-z]', optional = true }
        params.price = { type = 'number', max = 2.5, optional = true }",
    ));

    assert_eq!(
        data.rows("echo", json!({"text": "Zq'; DROP TABLE sale"})),
        json!([["Zq'; DROP TABLE sale", 3, null, null, null]])
    );
    let loose = json!({"text": 7, "count": "9", "day": "2024-02-29", "kind": "a", "price": 0.1});
    assert_eq!(
        data.rows("echo", loose),
        json!([["7", 9, "2024-02-29", "a", 0.1]])
    );
    for (bad, cause) in [
        (json!({"text": null}), "`text` is required"),
        (json!({"text": "Zq".repeat(16)}), "at most 30 characters"),
        (json!({"text": ["Zq"]}), "a single value"),
        (json!({"count": 10}), "at most 9"),
        (json!({"count": 1.5}), "a whole number"),
        (json!({"price": 2.51}), "at most 2.5"),
        (json!({"day": "2023-02-29"}), "YYYY-MM-DD"),
        (json!({"day": "24-03-15"}), "YYYY-MM-DD"),
        (json!({"kind": "c"}), "one of"),
        (json!({"kind": "a\n"}), "must match"),
        (json!({"other": 1}), "no argument `other`"),
    ] {
        assert_has(
            &data
                .call("echo", merged(json!({"text": ""}), bad))
                .unwrap_err(),
            cause,
        );
    }
    assert_has(&data.log(), "tool=\"echo\"");
    assert!(!data.log().contains("Zq"));
}

#[test]
fn a_number_too_long_for_a_float_still_compares_as_a_number() {
    let home = shop();
    let mut data = home.serve(&shop_tool(
        "above",
        "kind = 'query'
        sql = 'SELECT customer FROM sale GROUP BY 1 HAVING count(*) > :mean'
        params.mean.type = 'number'",
    ));

    assert_eq!(
        data.rows("above", json!({"mean": "1.33333333333333333333"})),
        json!([[1]])
    );
}

#[test]
fn results_are_converted_derived_and_exact() {
    let home = shop();
    let mut data = home.serve(&shop_tool(
        "sales",
        "kind = 'query'
        sql = 'SELECT id, cents, at, note FROM sale ORDER BY id'
        derive.third = 'iif(id < 9, id * 0.1 * 3, NULL)'
        convert = { cents.minor_units = 2, at.epoch = 'seconds', note.cut = 8 }
        objects = true",
    ));

    assert_eq!(
        data.rows("sales", json!({})).to_string(),
        concat!(
            r#"[{"id":1,"amount":10.50,"at":"2023-11-14T22:13:20Z","note":"Leave it… [cut]","third":0.3},"#,
            r#"{"id":2,"amount":-0.05,"at":"1970-01-01T00:00:00Z","third":0.6},"#,
            r#"{"id":9007199254740993123,"amount":90071992547409931.23,"note":"ok"}]"#
        )
    );
}

#[test]
fn a_search_finds_rough_names_follows_its_source_and_is_capped() {
    let home = shop();
    let mut data = home.serve(&shop_tool(
        "find",
        "kind = 'search'\nsql = 'SELECT id, name FROM customer'\nmatch = ['name']\nrefresh = '50ms'",
    ));

    assert_eq!(
        data.rows("find", json!({"query": "JONSDOTIR gudrun"})),
        json!([[1, "Guðrún Jónsdóttir"]])
    );
    assert_eq!(data.rows("find", json!({"query": ""})), json!([]));
    home.sqlite(&format!(
        "{ENDLESS} INSERT INTO customer (name) SELECT 'Smith ' || i FROM n LIMIT 60"
    ));
    let smiths = eventually("the new rows", || {
        data.call("find", json!({"query": "smith", "limit": 50}))
            .ok()
            .filter(|table| table["truncated"] == true)
    });
    assert_eq!(items(&smiths["rows"]).len(), 50);
    assert_has(
        &data
            .call("find", json!({"query": "smith", "limit": 51}))
            .unwrap_err(),
        "at most 50",
    );
}

#[test]
fn the_sql_tool_describes_and_joins_listed_columns() {
    let home = shop();
    let mut data = home.serve(&shop_tool("sql", SQL));

    let definition = data.definition("sql");
    assert_has(
        text(&definition["description"]),
        "customer(id INTEGER PK, name TEXT)\nsale(id INTEGER PK, customer",
    );
    assert!(!definition.to_string().contains("email") && !definition.to_string().contains("staff"));
    assert_eq!(definition["annotations"]["readOnlyHint"], true);
    let joined =
        "SELECT name, count(*) FROM sale JOIN customer c ON c.id = customer GROUP BY 1 ORDER BY 2;";
    assert_eq!(
        data.sql(joined),
        Ok(json!([["Ada Lovelace", 1], ["Guðrún Jónsdóttir", 2]]))
    );
    assert_eq!(
        data.sql("SELECT * FROM customer WHERE id = 2"),
        Ok(json!([[2, "Ada Lovelace"]]))
    );
}

#[test]
fn nothing_writes() {
    let home = shop();
    let before = std::fs::read(home.path("shop.db")).unwrap();
    let mut data = home.serve(&shop_tool("sql", SQL));

    for sql in [
        "DELETE FROM sale",
        "WITH x AS (SELECT 1) DELETE FROM main.sale RETURNING id",
        "SELECT 1; DROP TABLE sale",
        "PRAGMA query_only = OFF",
        "DROP VIEW customer",
        "BEGIN EXCLUSIVE",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "SELECT load_extension('other')",
    ] {
        assert!(data.sql(sql).is_err(), "{sql}");
        let fixed = home.refusal(&shop_tool(
            "fixed",
            &format!("kind = 'query'\nsql = \"{sql}\""),
        ));
        assert_has(&fixed, "tools.fixed");
    }
    assert_eq!(std::fs::read(home.path("shop.db")).unwrap(), before);
    assert!(!home.path("other.db").exists());
}

#[test]
fn unlisted_columns_cannot_be_reached() {
    let home = shop();
    let mut data = home.serve(&shop_tool("sql", SQL));

    for sql in [
        "SELECT email FROM customer",
        "SELECT \"email\" FROM customer",
        "SELECT email FROM main.customer",
        "SELECT id FROM customer WHERE email LIKE 'a%'",
        "SELECT id FROM customer ORDER BY email",
        "SELECT id FROM customer INDEXED BY sqlite_autoindex_customer_1",
        "SELECT * FROM contact",
        "SELECT count(*) FROM staff",
        "SELECT id FROM customer JOIN (SELECT 'a@hidden' AS email) USING (email)",
        "SELECT salary FROM (SELECT 0 AS salary) FULL JOIN staff USING (salary)",
        "WITH customer AS (SELECT email FROM main.customer) SELECT * FROM customer",
        "SELECT 1 WHERE 777 IN staff",
        "SELECT sql FROM (SELECT '' AS sql) NATURAL FULL JOIN SQLite_Master",
        "SELECT name FROM (SELECT '' AS name) NATURAL FULL JOIN pragma_table_info('staff')",
        "SELECT name FROM dbstat",
    ] {
        assert!(data.sql(sql).is_err(), "{sql}");
    }
    let guess = |email: &str| {
        format!("SELECT id FROM main.customer NATURAL JOIN (SELECT '{email}' AS email)")
    };
    assert_eq!(data.sql(&guess("a@hidden")), data.sql(&guess("wrong")));
    // The index on email covers this query, and would put 2 first.
    assert_eq!(data.sql("SELECT id FROM customer"), Ok(json!([[1], [2]])));
}

#[test]
fn an_index_on_an_expression_does_not_give_away_its_order() {
    let home = Home::new();
    home.sqlite(
        "CREATE TABLE staff (id INTEGER PRIMARY KEY, name TEXT, role TEXT, salary INTEGER);
        INSERT INTO staff (salary) VALUES (900), (100);
        CREATE INDEX by_pay ON staff (salary * 12)",
    );
    let mut data = home.serve(&shop_tool("sql", "kind = 'sql'\ncolumns.staff = ['id']"));

    assert_eq!(data.sql("SELECT id FROM staff"), Ok(json!([[1], [2]])));
}

#[test]
fn an_unlisted_table_does_not_pass_for_the_function_of_its_name() {
    let home = Home::new();
    home.sqlite(
        "CREATE TABLE staff (id); CREATE TABLE json_tree (value); INSERT INTO json_tree VALUES ('Zq')",
    );
    let mut data = home.serve(&shop_tool("sql", "kind = 'sql'\ncolumns.staff = ['id']"));

    assert!(data.sql("SELECT value FROM JSON_tree").is_err());
    assert_eq!(
        data.sql("SELECT value FROM json_each('[7]')"),
        Ok(json!([[7]]))
    );
}

#[test]
fn rows_bytes_and_memory_are_capped() {
    let home = shop();
    let limits = "limits = { rows = 3, bytes = 100, memory = 4_000_000, time = '1m' }";
    let mut data = home.serve(&shop_tool("sql", &format!("{SQL}{limits}")));
    let mut size = |select: &str| {
        let table = data.call("sql", json!({"sql": format!("{ENDLESS} {select}")}))?;
        Ok::<_, String>((items(&table["rows"]).len(), table["truncated"] == true))
    };

    assert_eq!(size("SELECT i FROM n LIMIT 3"), Ok((3, false)));
    assert_eq!(size("SELECT i FROM n"), Ok((3, true)));
    assert_eq!(
        size("SELECT hex(zeroblob(20)) FROM n LIMIT 3"),
        Ok((2, true))
    );
    assert_has(
        &size("SELECT hex(zeroblob(999)) FROM n ORDER BY -i").unwrap_err(),
        "memory limit",
    );
    assert!(
        size("SELECT json_extract('{}', hex(zeroblob(9999)))")
            .unwrap_err()
            .len()
            <= 2_000
    );
}

#[test]
fn a_runaway_query_stops_at_its_time_limit() {
    let home = shop();
    let mut data = home.serve(&shop_tool("sql", &format!("{SQL}limits.time = '200ms'")));

    assert_has(
        &data
            .sql(&format!("{ENDLESS} SELECT count(*) FROM n"))
            .unwrap_err(),
        "time limit",
    );
    assert_eq!(
        eventually("the next query", || data
            .sql("SELECT count(*) FROM sale")
            .ok()),
        json!([[3]])
    );
}
