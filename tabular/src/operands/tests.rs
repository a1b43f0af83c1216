use std::sync::Arc;

use proptest::prelude::*;
use rusqlite::Connection;
use serde_json::json;

use super::{WrittenQuery, checked};
use crate::sheet::{FileFormat, Sheet, SheetOptions};
use crate::tests::seeded;
use crate::{
    Cell, LoadedValues, NewColumn, QueryLimits, ReadOnlyConnection, TableWriter, in_memory,
};

const NOT_A_NUMBER: &str = "is text, not a number";
const PENDING: &str = "Item,Amount,Budget / a,100,150 / b,pending,10 / c,20,5 / d,300,500";
const DATABASE: &str = r#"
    CREATE TABLE t (id INTEGER PRIMARY KEY, day TEXT, w TEXT, qty INT, j TEXT, price TEXT, m REAL, "end" INT, "offset" INT);
    CREATE INDEX by_m ON t (m);
    CREATE INDEX by_day ON t (day);
    INSERT INTO t VALUES
        (1, '2024-01-15', '1,200 kg', 3, '{"w": "1,200 kg", "n": 2}', '9.50', 10, 4, 1),
        (2, '2024-03-20', '3,400 kg', 4, '{"w": "3,400 kg", "n": 3}', '100.00', 'n/a', 5, 2),
        (3, '2025-02-01', '950 kg', 7, '{"w": "950 kg", "n": 4}', '25.00', 200, 6, 3)"#;

/// A sheet as the table `t`, from lines that have ` / ` between them.
fn sheet(lines: &str) -> ReadOnlyConnection {
    let text = lines.replace(" / ", "\n");
    let options = SheetOptions::default();
    let mut texts = FileFormat::Delimited
        .sheets(text.as_bytes(), &options)
        .unwrap();
    let sheet = Sheet::read(texts.remove(0), &options).unwrap();
    let mut columns = Vec::new();
    for column in &sheet.columns {
        columns.push(NewColumn {
            name: &column.name,
            column_type: column.column_type,
            collation: "binary",
        });
    }
    let connection = in_memory().unwrap();
    let mut loaded = LoadedValues::default();
    let mut writer = TableWriter::create(&connection, "t", &columns, &mut loaded).unwrap();
    sheet.each_row(|cells| writer.push(cells)).unwrap();
    writer.finish().unwrap();
    ReadOnlyConnection::new(connection, vec![Arc::new(loaded)]).unwrap()
}

fn plain_database() -> Connection {
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(DATABASE).unwrap();
    connection
}

/// A database of which nothing was noted by loading, behind a view that hides its table.
fn database() -> ReadOnlyConnection {
    let connection = plain_database();
    let hide = "PRAGMA temp_store = MEMORY; CREATE TEMP VIEW t AS SELECT * FROM main.t";
    connection.execute_batch(hide).unwrap();
    ReadOnlyConnection::new(connection, Vec::new()).unwrap()
}

/// The rows as JSON, or the error.
fn outcome(connection: &ReadOnlyConnection, sql: &str) -> String {
    let arguments = [
        ("grouped".into(), Cell::Text("1,200".into())),
        ("since".into(), Cell::Text("2025-01-01".into())),
        ("n".into(), Cell::Number(100.into())),
    ];
    match connection.select(sql, &arguments, &QueryLimits::default()) {
        Ok(table) => json!(table.rows).to_string(),
        Err(error) => error.to_string(),
    }
}

/// Each query must give these rows, or an error that holds these words.
#[track_caller]
fn expect(connection: &ReadOnlyConnection, cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        let outcome = outcome(connection, sql);
        assert!(outcome.contains(expected), "{sql}: {outcome}");
    }
}

#[test]
fn every_kind_of_operand_is_checked() {
    let database = database();
    for value in [
        "sum(qty * CASE WHEN qty > 0 THEN w ELSE 0 END)",
        "max(day) OVER (PARTITION BY id) - min(day) OVER (PARTITION BY id)",
        "max(day) FILTER (WHERE id > 1) - min(day) FILTER (WHERE id > 1)",
        "sum(j ->> 'w' * 2)",
        "day >= '2025-01-01' - 30",
        "'1,200' + qty",
        ":grouped * 2",
        "w COLLATE nocase * 1_000",
        "w & 1",
        "printf('%.2f', w)",
        "format('%s%% %,*d', w, 5, w)",
        "CAST(w AS smallint)",
        "CAST(w AS number)",
        "CAST(w AS money)",
        "CAST(w AS decimal(10, 2))",
        "sum(w * 2) FROM t /* unclosed",
    ] {
        expect(
            &database,
            &[(&format!("SELECT {value} FROM t"), NOT_A_NUMBER)],
        );
    }
}

#[test]
fn what_cannot_be_checked_is_refused_with_a_fix() {
    expect(
        &database(),
        &[
            ("SELECT CAST('2024-02-10' AS DATE)", "use date()"),
            ("SELECT CAST(day AS timestamp) FROM t", "use date()"),
            ("SELECT day - 30 FROM t", "use date()"),
            (
                r#"SELECT "qty*2", w*2 FROM (SELECT qty*2, w FROM t)"#,
                "with AS",
            ),
            ("SELECT id IN (1) * qty + 1 FROM t", "brackets"),
            ("SELECT 1 + qty * NOT id FROM t", "brackets"),
        ],
    );
}

#[test]
fn ordinary_queries_give_what_sqlite_gives() {
    let plain = plain_database();
    let database = database();
    for sql in [
        "SELECT count(*) * 2 FROM (SELECT *, t.* FROM t) WHERE +day = '2024-01-15'",
        "SELECT sum(2 * j ->> 'n' - -qty) FROM t",
        "SELECT sum(end - offset * CASE WHEN id > 1 THEN end ELSE -offset END) FROM t",
        "SELECT sum(qty) OVER (ORDER BY id ROWS BETWEEN 2 - 1 PRECEDING AND CURRENT ROW) * 2 FROM t",
        "SELECT 2 * sum(qty) OVER win + 1 FROM t WINDOW win AS (ORDER BY -id RANGE (1 + 1) PRECEDING)",
        "SELECT qty * 2 FROM t UNION ALL SELECT 1 ORDER BY qty * 2 DESC LIMIT 1 + 0 OFFSET -1 + 2",
        "SELECT count(*) FROM t WHERE day NOT LIKE ('2025' || '%') AND (id, qty) > (1, 1)",
        "SELECT count(*) FROM t WHERE qty IS DISTINCT FROM (1) + 2 AND id NOT BETWEEN 1 + 2 AND 5",
        "SELECT count(*) FROM t a LEFT JOIN t b ON b.qty > a.qty + 1 WHERE NOT a.id > 2 OR 3 < b.id",
        "SELECT sum([qty]*`id`%5/2)+0x10+1_000*1e+0/1-.5*2 IS NULL FROM t -- a * b",
        "SELECT length(printf('%s: %5.1f%%', w, qty * 1.5) || CAST(day AS varchar(10))) FROM t",
        "SELECT qty * 2 AS twice FROM t WHERE twice > 6 GROUP BY (id) HAVING (sum(qty)) * 2 > 0 ORDER BY twice",
        "WITH RECURSIVE c(n) AS (VALUES (3) UNION ALL SELECT n - 1 FROM c WHERE n > 0) SELECT count(*) FROM c",
        "SELECT (id IN (1, 2)) * qty + (-9223372036854775808 % -1) + (1 / 0 IS NULL) + (NULL + 1 IS NULL) FROM t",
    ] {
        let expected: i64 = plain.query_row(sql, [], |row| row.get(0)).unwrap();
        let outcome = outcome(&database, sql);
        assert!(
            outcome.starts_with(&format!("[[{expected}]")),
            "{sql}: {outcome}"
        );
    }
}

#[test]
fn a_mixed_column_is_checked_wherever_it_is_ranked() {
    let sheet = sheet(PENDING);
    for sql in [
        "SELECT count(*) FROM t WHERE amount > (SELECT 50)",
        "SELECT count(*) FROM t WHERE (amount) > '50'",
        "SELECT item FROM t WHERE budget < t.amount",
        "SELECT item, amount FROM t ORDER BY 2 DESC LIMIT 1",
        "SELECT * FROM t ORDER BY 2 DESC LIMIT 1",
        "SELECT item, amount AS a FROM t ORDER BY a DESC LIMIT 1",
        "SELECT item FROM t ORDER BY budget > 0, amount",
        "SELECT rank() OVER (ORDER BY amount) FROM t",
        "SELECT max(a) FROM (SELECT amount a FROM t)",
        "SELECT max(DISTINCT CASE WHEN budget THEN amount END) FROM t",
        "SELECT max(0, amount) FROM t",
        "SELECT count(*) AS amount FROM t WHERE amount > 50 UNION ALL SELECT 0 ORDER BY amount",
    ] {
        expect(&sheet, &[(sql, NOT_A_NUMBER)]);
    }
    expect(
        &sheet,
        &[
            ("SELECT item FROM t WHERE amount >= 'a'", r#"[["b"]]"#),
            (
                "SELECT item FROM t WHERE amount <> 'pending' AND amount > '150'",
                r#"[["d"]]"#,
            ),
            (
                "SELECT amount FROM t WHERE item = 'a' UNION SELECT 5 ORDER BY amount",
                "[[5],[100]]",
            ),
        ],
    );
}

#[test]
fn a_sort_by_an_alias_means_the_output() {
    let sheet = sheet("Customer,Amount / Acme,10 / Acme,900 / Bolt,500 / Core,pending");
    for output in [
        "sum(amount) AS amount",
        "sum(amount) 'amount'",
        "sum(amount) + 0 \"Amount\"",
    ] {
        let sql = format!(
            "SELECT customer, {output} FROM t WHERE amount <> 'pending' GROUP BY customer ORDER BY amount DESC LIMIT 1"
        );
        expect(&sheet, &[(&sql, r#"[["Acme",910]]"#)]);
        let bracketed = sql.replace("BY amount", "BY (amount)");
        expect(&sheet, &[(&bracketed, r#"[["Acme",910]]"#)]);
    }
}

#[test]
fn labels_can_be_sorted() {
    let sizes = sheet("Name,Size / a,10 / b,12 / c,XL / d,8");
    for sql in [
        "SELECT size FROM t GROUP BY size ORDER BY size",
        "SELECT t.size AS s FROM t GROUP BY 1 ORDER BY s",
        "SELECT DISTINCT size FROM t ORDER BY 1",
    ] {
        expect(&sizes, &[(sql, r#"[[8],[10],[12],["XL"]]"#)]);
    }
    expect(
        &sheet("Name,Version / a,1.1 / b,1.10 / c,2.0.1 / d,1.9"),
        &[
            (
                "SELECT name FROM t ORDER BY version",
                r#"[["a"],["d"],["b"],["c"]]"#,
            ),
            (
                "SELECT max(version), count(*) FROM t WHERE version > 1.9",
                r#"[["2.0.1",2]]"#,
            ),
        ],
    );
}

#[test]
fn amounts_that_look_like_codes_are_guarded() {
    let sheet = sheet("Region;Y2024 / N;120 500 000 / S;340 250 000");
    expect(&sheet, &[("SELECT max(y2024) FROM t", NOT_A_NUMBER)]);
}

#[test]
fn a_databases_own_columns_compare_as_numbers() {
    expect(
        &database(),
        &[
            (
                "SELECT sum(CASE WHEN m > 100 THEN 1 ELSE 0 END) FROM t",
                NOT_A_NUMBER,
            ),
            (
                "SELECT count(*) FILTER (WHERE 100 < m) FROM t",
                NOT_A_NUMBER,
            ),
            ("SELECT count(*) FROM t WHERE m > :n", NOT_A_NUMBER),
            (
                "SELECT id FROM t WHERE m > (SELECT avg(qty) FROM t)",
                NOT_A_NUMBER,
            ),
            (
                "SELECT id FROM t WHERE m > 100 AND typeof(m) <> 'text'",
                "[[3]]",
            ),
            ("SELECT id FROM t WHERE price > 20", "[[2],[3]]"),
            (
                "SELECT id FROM t WHERE price BETWEEN '5' AND '30'",
                "[[1],[3]]",
            ),
            ("SELECT id FROM t WHERE strftime('%Y', day) > 2024", "[[3]]"),
            ("SELECT id FROM t WHERE day >= :since", "[[3]]"),
            (
                "SELECT max(price), min(price), max(day) FROM t",
                r#"[["100.00","9.50","2025-02-01"]]"#,
            ),
            (
                "SELECT id, price FROM t ORDER BY 2 DESC LIMIT 1",
                r#"[[2,"100.00"]]"#,
            ),
        ],
    );
}

#[test]
fn a_blank_is_not_the_greatest_of_numbers_held_as_text() {
    let connection = plain_database();
    connection
        .execute_batch("UPDATE t SET price = '' WHERE id = 1")
        .unwrap();
    let database = ReadOnlyConnection::new(connection, Vec::new()).unwrap();
    expect(
        &database,
        &[("SELECT max(price) FROM t", r#"[["100.00"]]"#)],
    );
}

#[test]
fn indexes_still_serve_filters_and_extremes() {
    let connection = plain_database();
    crate::functions::install(
        &connection,
        &Arc::new(crate::functions::Decimals::new(Vec::new())),
    )
    .unwrap();
    for sql in [
        "SELECT w FROM t WHERE id > 1 + 1",
        "SELECT w FROM t WHERE (m >= 5 AND m < 50)",
        "SELECT w FROM t WHERE m BETWEEN 5 AND 50",
        "SELECT w FROM t WHERE day > date('now', '-7 days') ORDER BY day",
        "SELECT max(id) FROM t",
        "SELECT max(day) FROM t",
    ] {
        let query = WrittenQuery {
            sql,
            arguments: &[],
            result_names: &[],
        };
        let checked = checked(&query, &connection, &[]).unwrap();
        let explain = format!("EXPLAIN QUERY PLAN {}", checked.as_deref().unwrap_or(sql));
        let plan: String = connection
            .query_row(&explain, [], |row| row.get(3))
            .unwrap();
        assert!(plan.starts_with("SEARCH"), "{sql}: {plan}");
    }
}

#[test]
fn arithmetic_on_short_decimals_is_exact() {
    expect(
        &sheet(
            "Item,Rev,Cost,Price / a,100.10,100.00,19.99 / b,5000.35,4999.15,0.29 / c,250.20,250.00,1.15",
        ),
        &[
            (
                "SELECT sum(rev - cost), sum(rev) - sum(cost) FROM t",
                "[[1.5,1.5]]",
            ),
            ("SELECT count(*) FROM t WHERE rev - cost >= 0.10", "[[3]]"),
            (
                "SELECT sum(CAST(price * 100 AS integer)), sum(floor(price * 100)) FROM t",
                "[[2143,2143.0]]",
            ),
            (
                "SELECT group_concat(price * 3) FROM t",
                r#"[["59.97,0.87,3.45"]]"#,
            ),
            (
                "SELECT 10010 / 100.0 - 10000 / 100.0, 0.1 + 0.2 - 0.3, 0.3 / 0.1 = 3",
                "[[0.1,0.0,1]]",
            ),
            (
                "SELECT 9000000000000.01 - 9000000000000, ceil(power(1.1, 2) * 100)",
                "[[0.01,121.0]]",
            ),
        ],
    );
}

#[test]
fn a_json_patch_is_json_to_other_functions() {
    let sql = r#"SELECT json_object('a', json_patch('{}', '{"x":1}')) ->> '$.a.x', json_patch(NULL, '{}')"#;
    expect(&database(), &[(sql, "[[1,null]]")]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_difference_of_cents_is_exact(a in any::<i64>(), b in any::<i64>(), shift in 16..60) {
        let (a, b) = (a >> shift, b >> shift);
        let sql = format!("SELECT {a} / 100.0 - {b} / 100.0 = {}e-2", a - b);
        prop_assert_eq!(outcome(&database(), &sql), "[[1]]");
    }
}
