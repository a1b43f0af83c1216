use std::sync::Arc;
use std::time::Duration;

use bigdecimal::BigDecimal;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn connection_to(table: &str) -> ReadOnlyConnection {
    let connection = in_memory().unwrap();
    let mut loaded = LoadedValues::default();
    load(
        &connection,
        "t",
        &serde_json::from_str(table).unwrap(),
        &mut loaded,
    )
    .unwrap();
    ReadOnlyConnection::new(connection, vec![Arc::new(loaded)]).unwrap()
}

fn connection() -> ReadOnlyConnection {
    connection_to(
        r#"{"columns": ["id", "price", "id"], "truncated": false,
            "rows": [[9007199254740993123, 10.10, "007"], [2, 9.12345678901234567890123, null], [3]]}"#,
    )
}

/// The rows as JSON, or the error, where `t` has the one column `n` with these values.
fn over(values: &str, sql: &str) -> Result<String, String> {
    let values: Vec<Value> = serde_json::from_str(values).unwrap();
    let rows: Vec<_> = values.into_iter().map(|value| [value]).collect();
    let table = json!({"columns": ["n"], "rows": rows, "truncated": false});
    match connection_to(&table.to_string()).select(sql, &[], &QueryLimits::default()) {
        Ok(table) => Ok(json!(table.rows).to_string()),
        Err(error) => Err(error.to_string()),
    }
}

fn rows(sql: &str) -> Result<Value, QueryError> {
    connection()
        .select(sql, &[], &QueryLimits::default())
        .map(|table| json!(table.rows))
}

#[test]
fn loaded_values_keep_every_digit() {
    assert_eq!(
        rows("SELECT id, price, id_2 FROM t").unwrap().to_string(),
        r#"[[9007199254740993123,10.1,"007"],[2,9.12345678901234567890123,null],[3,null,null]]"#
    );
    assert_eq!(
        rows("SELECT count(*) FROM t WHERE id = '2'; -- done"),
        Ok(json!([[1]]))
    );
    assert_eq!(
        rows("SELECT id FROM t WHERE price BETWEEN 9 AND 10"),
        Ok(json!([[2]]))
    );
    assert_eq!(
        rows("SELECT 0.1 + 0.2, 1.0 / 3"),
        Ok(json!([[0.3, 1.0 / 3.0]]))
    );
    assert_eq!(
        rows("SELECT sum(value) FROM json_each('[1, 2]')"),
        Ok(json!([[3]]))
    );
}

#[test]
fn only_one_select_runs() {
    for sql in [
        "DELETE FROM t RETURNING id",
        "WITH x AS (SELECT 1) DELETE FROM t",
        "SELECT 1; SELECT 2",
        "SELECT 1\0; DROP TABLE t",
        "PRAGMA query_only = OFF",
        "ATTACH ':memory:' AS other",
        "VACUUM",
        "BEGIN",
        "EXPLAIN SELECT 1",
        "SELECT sql FROM sqlite_master",
        "SELECT name FROM pragma_table_info('t')",
        "",
        &"SELECT 1;".repeat(11_000),
    ] {
        assert_eq!(rows(sql), Err(QueryError::Refused), "{sql}");
    }
}

#[test]
fn a_function_that_would_outlast_the_clock_is_refused() {
    let long = "hex(zeroblob(500000))";
    let refusal = QueryError::Sql("the arguments of trim are too long".into());
    assert_eq!(rows(&format!("SELECT trim({long}, {long})")), Err(refusal));
    assert_eq!(
        rows("SELECT instr('aðb', 'b'), replace(1.5, '.', ','), trim(NULL, 'x')"),
        Ok(json!([[3, "1,5", null]]))
    );
}

#[test]
fn truncated_is_exact() {
    let cut = |rows, bytes| {
        let limits = QueryLimits {
            rows,
            bytes,
            ..QueryLimits::default()
        };
        let table = connection()
            .select("SELECT 'abc' FROM t", &[], &limits)
            .unwrap();
        (table.rows.len(), table.truncated)
    };
    assert_eq!(
        [cut(3, 18), cut(2, 18), cut(3, 17)],
        [(3, false), (2, true), (2, true)]
    );
}

#[test]
fn a_runaway_query_stops_and_the_next_one_runs() {
    let connection = connection();
    let brief = QueryLimits {
        time: Duration::from_millis(20),
        ..QueryLimits::default()
    };
    let small = QueryLimits {
        memory: 4 << 20,
        time: Duration::from_secs(60),
        ..QueryLimits::default()
    };

    let counted = connection.select(&format!("{ENDLESS} SELECT count(*) FROM n"), &[], &brief);
    let sorted = connection.select(
        &format!("{ENDLESS} SELECT hex(zeroblob(999)) FROM n ORDER BY -i"),
        &[],
        &small,
    );

    assert_eq!(counted, Err(QueryError::Time(brief.time)));
    assert_eq!(sorted, Err(QueryError::Memory));
    assert_eq!(
        connection
            .select("SELECT id FROM t", &[], &small)
            .unwrap()
            .rows
            .len(),
        3
    );
}

#[test]
fn text_is_never_taken_for_a_number() {
    for select in [
        "sum(n)",
        "total(n)",
        "avg(n)",
        "sum(n) AS \"total over all\"",
        "sum(n) OVER ()",
        "sum(n * 2)",
        "sum(-n)",
        "sum(CAST(n AS REAL))",
        "sum(CAST(replace(n, ' kg', '') AS INT))",
        "sum(abs(n))",
        "sum(round(n))",
        "sum(coalesce(n, 0) + 0)",
        "floor(n)",
        "max(n)",
        "n > 2000",
        "date('now') - 7",
    ] {
        let error = over(
            r#"["1,200 kg", "950 kg"]"#,
            &format!("SELECT {select} FROM t"),
        )
        .unwrap_err();
        assert!(error.contains("is text, not a number"), "{select}: {error}");
    }
}

#[test]
fn plain_digits_in_text_count_and_blanks_do_not() {
    let sql = "SELECT sum(n), avg(n), sum(n * 2), avg(CAST(n AS REAL)) FROM t";
    assert_eq!(
        over(r#"["1.5", " 2.5 ", ""]"#, sql).unwrap(),
        "[[4.0,2.0,8.0,2.0]]"
    );
}

#[test]
fn a_word_among_numbers_can_be_left_out() {
    let values = r#"[900, 1200, "soon"]"#;
    assert!(over(values, "SELECT n FROM t ORDER BY n DESC LIMIT 1").is_err());
    let sql = "SELECT max(n) FROM t WHERE typeof(n) <> 'text' AND n > 5";
    assert_eq!(over(values, sql).unwrap(), "[[1200]]");
    assert_eq!(
        over(values, "SELECT count(*) FROM t WHERE n = 900").unwrap(),
        "[[1]]"
    );
}

#[test]
fn a_checked_column_keeps_the_name_that_was_written() {
    let table = connection().select("SELECT id * 2 FROM t", &[], &QueryLimits::default());
    assert_eq!(table.unwrap().columns, ["id * 2"]);
}

#[test]
fn long_decimals_compare_as_numbers_wherever_they_stand() {
    let values = "[3.3333333333333333, 200]";
    for sql in [
        "SELECT count(*) FROM t WHERE coalesce(n, 0) > 100",
        "SELECT count(*) FROM (SELECT 1 FROM t GROUP BY n HAVING max(n) > 100)",
    ] {
        assert_eq!(over(values, sql).unwrap(), "[[1]]");
    }
    let extremes = over(values, "SELECT min(n), sum(n) FROM t").unwrap();
    assert_eq!(extremes, "[[3.3333333333333333,203.3333333333333333]]");
}

#[test]
fn a_long_id_is_found_by_its_digits() {
    let values = "[18446744073709551615, 18446744073709551614]";
    let found = over(values, "SELECT n FROM t WHERE n = '18446744073709551614'");
    assert_eq!(found.unwrap(), "[[18446744073709551614]]");
}

#[test]
fn rounding_and_maths_work_on_decimals() {
    let sql = "SELECT round(2.675, 2), round(-0.5), round(1250, -2), floor(7.5), ceil(7), power(2, 3), sqrt(-1)";
    assert_eq!(
        over("[]", sql).unwrap(),
        "[[2.68,-1.0,1300.0,7.0,7,8.0,null]]"
    );
    assert_eq!(
        over("[1, 1, 1]", "SELECT sum(n / 3.0) FROM t").unwrap(),
        "[[1.0]]"
    );
}

const OPERAND: &str = r#"n|t\.n|"n"|2|1\.5|\(n\)|abs\(n\)|-n|CAST\(n AS INT\)"#;
const OPERATOR: &str = r" ?[+*/%<] ?| - | AND | IS ";

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn cents_add_up_exactly(cents in prop::collection::vec(any::<i64>(), 1..20), shift in 6..60) {
        let cents: Vec<i64> = cents.iter().map(|cents| cents >> shift).collect();
        let money = |cents: i64| BigDecimal::new(cents.into(), 2);
        let values: Vec<_> = cents.iter().map(|&cents| money(cents).to_plain_string()).collect();
        let sum = over(&format!("[{}]", values.join(",")), "SELECT sum(n) FROM t").unwrap();
        let sum: BigDecimal = sum.trim_matches(['[', ']']).parse().unwrap();
        prop_assert_eq!(sum, money(cents.iter().sum()));
    }

    #[test]
    fn checking_operands_changes_no_result_over_numbers(parts in prop::collection::vec((OPERAND, OPERATOR), 1..5)) {
        let expression: String = parts.iter().map(|(operand, operator)| format!("{operand}{operator}")).collect();
        let sql = format!("SELECT CAST(({expression}n) AS TEXT) FROM t");
        let plain = rusqlite::Connection::open_in_memory().unwrap();
        plain.execute_batch("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (7)").unwrap();
        let expected: Option<String> = plain.query_row(&sql, [], |row| row.get(0)).unwrap();
        prop_assert_eq!(over("[7]", &sql), Ok(json!([[expected]]).to_string()));
    }
}
