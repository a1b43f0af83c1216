//! A sum from a SQLite source is right, or refused with the cause.

use std::fs;
use std::time::Duration;

use super::*;
use crate::support::*;

fn serve_all_of_sale(home: &Home) -> Data {
    home.serve(&shop_tool(
        "sql",
        "kind = 'sql'\ncolumns.sale = ['*']\nlimits.time = '7s'",
    ))
}

#[test]
fn text_is_not_taken_for_a_number_and_maths_works() {
    let home = Home::new();
    home.sqlite(
        "CREATE TABLE sale (weight, n); INSERT INTO sale VALUES ('1,200 kg', 7.5), ('3,400 kg', 2)",
    );
    let mut data = serve_all_of_sale(&home);

    for amount in [
        "sum(weight)",
        "total(weight)",
        "avg(weight)",
        "sum(weight * n)",
        "sum(weight) OVER ()",
    ] {
        let refusal = data.sql(&format!("SELECT {amount} FROM sale")).unwrap_err();
        assert_has(&refusal, "not a number");
    }
    let maths = "SELECT floor(max(n)), ceil(max(n)), power(min(n), 3), sqrt(16) FROM sale";
    assert_eq!(
        data.sql(maths).unwrap().to_string().replace(".0", ""),
        "[[7,8,8,4]]"
    );
}

#[test]
fn a_renamed_column_is_an_error_and_not_zero() {
    let home = Home::new();
    home.sqlite(r#"CREATE TABLE sale ("Net Amount"); INSERT INTO sale VALUES (100), (250)"#);
    let total = r#"SELECT sum("Net Amount") FROM sale"#;
    let mut fixed = home.serve(&shop_tool(
        "total",
        &format!("kind = 'query'\nsql = '{total}'"),
    ));
    let mut free = serve_all_of_sale(&home);
    assert_eq!(fixed.rows("total", json!({})), json!([[350]]));
    assert_eq!(free.sql(total), Ok(json!([[350]])));

    home.sqlite(r#"ALTER TABLE sale RENAME "Net Amount" TO net"#);

    assert_has(&fixed.call("total", json!({})).unwrap_err(), "Net Amount");
    assert_has(&free.sql(total).unwrap_err(), "Net Amount");
}

#[test]
fn a_replaced_database_is_read_as_it_now_is() {
    let home = Home::new();
    home.sqlite("PRAGMA journal_mode = WAL; CREATE TABLE sale (n); INSERT INTO sale VALUES (500)");
    fs::copy(home.path("shop.db"), home.path("fresh.db")).unwrap();
    let mut data = serve_all_of_sale(&home);
    let mut total = || data.sql("SELECT sum(n) FROM sale").unwrap();
    assert_eq!(total(), json!([[500]]));
    home.sqlite("UPDATE sale SET n = 11");
    assert_eq!(total(), json!([[11]]));

    fs::rename(home.path("fresh.db"), home.path("shop.db")).unwrap();

    assert_eq!(total(), json!([[500]]));
}

#[test]
fn a_long_query_gives_way_to_the_teams_own_write() {
    let home = shop();
    let mut data = serve_all_of_sale(&home);
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i + id) FROM sale, n";
    data.send(
        "tools/call",
        json!({"name": "sql", "arguments": {"sql": endless}}),
    );
    let team = rusqlite::Connection::open(home.path("shop.db")).unwrap();
    team.busy_timeout(Duration::ZERO).unwrap();
    until("the query to hold its lock", || {
        team.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").is_err()
    });

    team.busy_timeout(Duration::from_secs(5)).unwrap();
    team.execute_batch("DELETE FROM sale WHERE id = 1").unwrap();

    assert_has(&data.receive().to_string(), "make way");
}
