use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::tools::{Lookup, ToolRef};

pub const STAMP: &str =
    "[Saturday 2027-01-02 13:05, week 2026-W53, Atlantic/Reykjavik. Asked by Alice]";
const SALES: &str = r#"[{"restaurant": "Green Spoon", "orders": 412, "fee_cents": 70025},
    {"restaurant": "Kaffi Þórs", "orders": 377, "fee_cents": 61000},
    {"restaurant": "Noodle Barn", "orders": 158, "fee_cents": 20450}]"#;

pub fn lookup(arguments: &str, result: &str) -> Lookup {
    let tool = ToolRef::Server(mcp_client::ToolId::new("lunch", "report"));
    Lookup {
        result: result.into(),
        ..Lookup::new(tool, serde_json::from_str(arguments).unwrap())
    }
}

fn after(arguments: &str, result: &str) -> Evidence {
    let mut evidence = Evidence::default();
    evidence.add(lookup(arguments, result).as_result());
    evidence
}

/// The rows of a query's result, as the model sees them.
fn query(evidence: &mut Evidence, sql: &str) -> String {
    let text = evidence.query(sql).unwrap().text;
    text.split_once("-|\n")
        .map_or("", |(_, rows)| rows)
        .to_owned()
}

fn show(evidence: &mut Evidence, form: &str, title: &str, sql: &str) -> Result<Seen, String> {
    evidence.show(sql, form.parse().unwrap(), title.into())
}

#[track_caller]
fn flags(evidence: &Evidence, answer: &str, expected: &[&str]) {
    assert_eq!(evidence.check(answer).unverified, expected, "{answer}");
}

#[test]
fn rows_are_found_in_every_shape() {
    for result in [
        r#"{"data": {"page": [{"a": "x", "n": 1.5}, {"n": 2, "a": "y"}]}}"#,
        r#"{"columns": [{"name": "a"}, {"name": "n"}], "rows": [["x", "1.5"], ["y", "2"]]}"#,
        r#"[["a", "n"], ["x", 1.5], ["y", 2]]"#,
        r#"{"x": {"n": 1.5}, "y": {"n": 2}}"#,
        r#"{"result": "[{\"n\": 1.5}, {\"n\": 2}]"}"#,
        r#"{"format": "csv", "data": "a,n\nx,1.5\ny,2\n"}"#,
        "[{'a': \"it's\", 'n': 1.5, 'ok': True}, {'a': None, 'n': 2, 'ok': False}]",
        "Found these:\n```json\n[{\"n\": 1.5},\n {\"n\": 2}]\n```",
        "{\n \"n\": 1.5\n}\n{\n \"n\": 2\n}",
        "\u{feff}a,n\r\n\"x, or\r\nz\",1.5\r\ny,2\r\n",
        "a;n\nx;1,5\ny;2",
        "Results:\na\tn\nx\t$1.50\ny\t$2.00\n\nDone.",
        "## Report\n| a | n |\n|:--|--:|\n| x\\|z | 1.5 |\n| y | 2 |\nThat is all.",
    ] {
        assert_eq!(
            query(&mut after("{}", result), "SELECT sum(n), count(*) FROM r1"),
            "|3.5|2|",
            "{result}"
        );
    }
}

#[test]
fn a_large_result_gives_the_tables_that_a_small_one_does() {
    for count in [3, 3000] {
        let rows =
            vec![json!({"n": 2, "who": {"name": "Ann"}, "items": [{"n": 1}, {"n": 3}]}); count];
        let (wrapped, pretty) = (json!({"page": {"rows": rows}, "day": 4}), |json| {
            format!("{json:#}")
        });
        let lines = rows.iter().map(|row| format!("{row}\n")).collect();
        for (result, structured) in [
            (pretty(json!(rows)), None),
            (format!("Found:\n{wrapped}\nDone."), None),
            (pretty(wrapped.clone()), Some(wrapped.clone())),
            ("See the data.".into(), Some(wrapped)),
            (lines, Some(json!({"result": rows}))),
        ] {
            let (mut evidence, structured) =
                (Evidence::default(), structured.map(|json| json.to_string()));
            evidence.add(
                Lookup {
                    structured,
                    ..lookup("{}", &result)
                }
                .as_result(),
            );

            let sql = "SELECT sum(n), max(who_name), (SELECT sum(n) FROM r1_items) FROM r1";
            assert_eq!(evidence.tables.len(), 2);
            assert_eq!(
                query(&mut evidence, sql),
                format!("|{}|Ann|{}|", 2 * count, 4 * count)
            );
        }
    }
}

#[test]
fn only_a_currency_in_lower_case_hints_at_cents() {
    let invoice = |currency: &str| {
        after(
            "{}",
            &json!({"amount": 129_900, "currency": currency}).to_string(),
        )
    };
    flags(&invoice("usd"), "It is $1,299.00, or $129,900.", &[]);
    flags(
        &invoice("USD"),
        "It is $1,299.00, or $129,900.",
        &["$1,299.00"],
    );
    flags(&invoice("kwd"), "It is KWD 1,299.00.", &["1,299.00"]);
    flags(&invoice("jpy"), "It is ¥1,299, or ¥129,900.", &["¥1,299"]);
}

#[test]
fn nested_rows_point_at_their_parent() {
    let orders = r#"[{"who": {"name": "A"}, "items": [{"n": 2}, {"n": 3}]}, {"who": {"name": "B"}, "items": [{"n": 7}]}]"#;
    let sql = "SELECT who_name, sum(n) FROM r1 JOIN r1_items ON parent_rowid = r1.rowid GROUP BY 1";
    assert_eq!(query(&mut after("{}", orders), sql), "|A|5|\n|B|7|");
}

#[test]
fn prose_with_commas_stays_prose() {
    let prose = "Hello Ann, your order left at noon.\nIt is late, but on its way.";
    assert_eq!(
        Evidence::default()
            .add(lookup("{}", prose).as_result())
            .text,
        prose
    );
}

#[test]
fn structured_content_is_shown_once() {
    let both = Lookup {
        structured: Some(format!(r#"{{"result": {SALES}}}"#)),
        ..lookup("{}", SALES)
    };
    let seen = Evidence::default().add(both.as_result());
    assert_eq!(
        (seen.text.matches("Green Spoon").count(), seen.rows),
        (1, Some(3))
    );
}

#[test]
fn decimals_stay_exact_and_ordered() {
    let rates =
        r#"[{"rate": 1234567890.123456789}, {"rate": 0.1}, {"rate": 99999999999.000000001}]"#;
    let mut evidence = after("{}", rates);
    assert_eq!(
        query(&mut evidence, "SELECT sum(rate) FROM r1"),
        "|101234567889.22345679|"
    );
    assert_eq!(
        query(
            &mut evidence,
            "SELECT rate FROM r1 WHERE rate < 2e9 ORDER BY 1"
        ),
        "|0.1|\n|1234567890.123456789|"
    );
    assert_eq!(
        query(
            &mut evidence,
            "SELECT min(rate) * 3, round(1.005, 2) FROM r1"
        ),
        "|0.3|1.01|"
    );
    assert_eq!(
        query(
            &mut evidence,
            "SELECT sum(rowid) OVER (ORDER BY rowid) FROM r1"
        ),
        "|1|\n|3|\n|6|"
    );
}

#[test]
fn text_compares_across_case_and_accents() {
    let mut evidence = after("{}", SALES);
    for test in ["= 'kaffi thors'", "LIKE '%ÞORS'", "IN ('KAFFI ÞÓRS')"] {
        assert_eq!(
            query(
                &mut evidence,
                &format!("SELECT orders FROM r1 WHERE restaurant {test}")
            ),
            "|377|"
        );
    }
    let mut homophones = after("{}", r#"[{"name": "李"}, {"name": "里"}]"#);
    assert_eq!(
        query(&mut homophones, "SELECT count(DISTINCT name) FROM r1"),
        "|2|"
    );
}

#[test]
fn a_bad_query_says_what_there_is() {
    let mut evidence = after("{}", SALES);
    let mut error = |sql: &str| evidence.query(sql).err().unwrap();
    assert!(error("SELECT visitors FROM r1").contains("r1(restaurant, orders, fee_cents)"));
    assert!(error("SELECT sum(restaurant) FROM r1").contains("not a number"));
    assert!(error("DROP TABLE r1").contains("SELECT"));
}

#[test]
fn literals_cannot_be_laundered() {
    for sql in [
        "SELECT 1250",
        "SELECT 1000 + 250 AS visitors",
        "SELECT 625 * 2 visitors FROM r1",
        "SELECT sum(orders) + 303 AS visitors FROM r1",
        "SELECT orders * 0 + 1250 FROM r1",
        "SELECT '1,250 visitors'",
        "SELECT count(*) AS \"1250 visitors\" FROM r1",
        "WITH t(v) AS (VALUES (1250)) SELECT v FROM t",
        "SELECT v * 2 FROM (SELECT 625 AS v)",
        "SELECT CASE WHEN orders > 5 THEN 1250 END FROM r1",
        "SELECT count(*) FROM r1 WHERE orders < 1250",
    ] {
        let mut evidence = after("{}", SALES);
        query(&mut evidence, sql);
        query(&mut evidence, "SELECT * FROM q1");
        assert_eq!(
            evidence.check("We had 1,250 visitors.").unverified,
            ["1,250"],
            "{sql}"
        );
    }
    flags(
        &after(r#"{"guess": 1250}"#, r#"{"guess": 1250}"#),
        "We had 1,250 visitors.",
        &["1,250"],
    );
}

#[test]
fn a_unit_may_be_named_by_the_field_its_parent_or_its_sibling() {
    for wait in [
        r#"{"Milliseconds": 343719}"#,
        r#"{"waitMs": {"median": 343719}}"#,
        r#"{"value": 343719, "unit": "ms"}"#,
    ] {
        flags(
            &after("{}", wait),
            "It is 5.7 minutes (5:44, or 5 min 44 s), and not 343,719 seconds.",
            &["343,719 seconds"],
        );
    }
}

#[test]
fn a_limit_that_comes_back_is_no_count() {
    let evidence = after(
        r#"{"limit": 50, "zone": 7}"#,
        r#"{"meta": {"limit": 50}, "rows": [{"a": "x"}]}"#,
    );
    flags(&evidence, "Zone 7 has 50 companies.", &["50"]);
}

#[test]
fn what_only_looks_like_a_claim_raises_no_alarm() {
    let mut evidence = after(
        "{}",
        r#"[{"score": 4.6, "late": 0.127, "wait_ms": 90000, "sales": 48210}]"#,
    );
    query(
        &mut evidence,
        "SELECT CASE WHEN score < 20 THEN '0-19' ELSE '20+' END FROM r1",
    );
    for answer in [
        "It scores 4.6/5, or 4.6 out of 5, is open 24/7 (UTC+2), and sells B2B in Q3 with SHA-256 receipts.",
        "| Late (%) | Wait (min) | Sales ($k) |\n|---|---|---|\n| 12.7 | 1.5 | 48.2 |",
        "I ran:\n```sql\nSELECT round(score, 3) FROM r1 GROUP BY 6\n```\nIt is in the band 0-19.",
        "### 1. Score\n٤٫٦\n### 2. Sales\n４８２１０",
    ] {
        flags(&evidence, answer, &[]);
    }
}

#[test]
fn honest_queries_support_their_results() {
    let mut evidence = after("{}", SALES);
    query(&mut evidence, "SELECT 412 * 377");
    query(
        &mut evidence,
        "SELECT round(avg(orders), 2), sum(orders) * 1.24 FROM r1",
    );
    query(
        &mut evidence,
        "SELECT sum(fee_cents) AS fees FROM r1 WHERE orders > 200 LIMIT 15",
    );
    flags(
        &evidence,
        "They are 155,324, 315.67 and 1,174.28. The top 15 with over 200 orders paid $1,310.25.",
        &[],
    );
    flags(&evidence, "They paid $131,025.", &["$131,025"]);
}

#[test]
fn only_the_rows_that_the_model_saw_support_figures() {
    let rows: Vec<_> = (0..3000)
        .map(|n| json!({"name": "x", "amount": 70_001 + 13 * n}))
        .collect();
    let mut evidence = Evidence::default();
    let seen = evidence.add(lookup("{}", &json!(rows).to_string()).as_result());
    assert!(seen.text.len() < 8192 && !seen.partial);
    flags(
        &evidence,
        "3,000 rows total 268,483,500. One is 70,014. Another is 96,001.",
        &["96,001"],
    );
}

#[test]
fn no_shape_of_result_floods_the_model() {
    let lines = [
        "1.1-",
        "a-",
        "a,",
        "7 ",
        "{\"a\": 1}\n[1]\n",
        "|a|\n|-|\n|1|\n\n",
        "[\n",
        "日本1",
        "[{'",
    ];
    let long_key = format!(
        r#"[{{"{}": {{"a": 1, "b": {{"c": 2}}}}}}]"#,
        "k".repeat(200_000)
    );
    for result in lines
        .map(|line| line.repeat(200_000 / line.len()) + "1\nb")
        .into_iter()
        .chain([long_key])
    {
        let text = Evidence::default()
            .add(lookup("{}", &result).as_result())
            .text;
        assert!(
            text.len() < 100_000 && text.split_whitespace().count() < 25_000,
            "{}",
            &result[..14]
        );
    }
}

#[test]
fn earlier_turns_support_what_was_not_flagged() {
    let mut evidence = Evidence::default();
    evidence.earlier_answer(
        "We had 863 orders and $1,250 in tips.",
        &["$1,250".to_owned()],
    );
    let described = evidence.recall(lookup("{}", SALES).as_result()).unwrap();
    assert!(described.starts_with("r1 (restaurant, orders, fee_cents): 3 rows"));
    flags(
        &evidence,
        "As I said, 863 orders, 412 at Green Spoon, and 1250 in tips.",
        &["1250"],
    );
}

#[test]
fn times_may_be_given_in_the_teams_zone() {
    let mut evidence = after("{}", r#"{"at": "2026-03-02T23:40:00Z"}"#);
    evidence.given("[Saturday 2027-01-02 13:05, week 2026-W53, Europe/Berlin. Asked by Alice]");
    flags(
        &evidence,
        "It was at 00:40 on 3 March, not at 01:40.",
        &["01:40"],
    );
}

#[test]
fn a_span_of_time_may_pass_midnight() {
    let evidence = after(
        "{}",
        r#"{"began": "2026-02-17 22:41", "ended": "2026-02-18 01:06"}"#,
    );
    flags(
        &evidence,
        "It ran from 22:41 to 01:06, which is 2 hours 25 minutes.",
        &[],
    );
    flags(
        &evidence,
        "It ran from 22:41 to 01:06, which is 3 hours 25 minutes.",
        &["3 hours 25 minutes"],
    );
}

#[test]
fn a_short_hash_may_be_shortened_further() {
    let evidence = after("{}", r#"{"sha": "3fa9c21be07d", "serial": "AB12345678"}"#);
    flags(
        &evidence,
        "It is 3fa9c21, and not 3fa9c12 or AB1234567.",
        &["3fa9c12", "AB1234567"],
    );
}

#[test]
fn a_price_times_a_count_is_a_cost() {
    let evidence = after(
        "{}",
        r#"{"plan": "Team", "seats": 200, "price_cents": 1800}"#,
    );
    flags(&evidence, "At $18 each, 200 seats cost $3,600.", &[]);
    flags(
        &evidence,
        "At $18 each, 200 seats cost $3,800.",
        &["$3,800"],
    );
    flags(
        &evidence,
        "There are 200 seats at $18. Support costs $3,600.",
        &["$3,600"],
    );
}

#[test]
fn a_page_is_partial_until_all_pages_are_read() {
    let mut evidence = after(
        "{}",
        r#"{"rows": [{"n": 31}, {"n": 47}], "meta": {"nextPageToken": "b"}}"#,
    );
    evidence.add(
        lookup(
            r#"{"pageToken": "b"}"#,
            r#"{"rows": [{"n": 59}], "meta": {"nextPageToken": ""}}"#,
        )
        .as_result(),
    );
    query(
        &mut evidence,
        "SELECT sum(n) FROM (SELECT n FROM r1 UNION ALL SELECT n FROM r2)",
    );
    query(&mut evidence, "SELECT avg(n) FROM r1");
    let truncated = |answer| !evidence.check(answer).truncated.is_empty();
    assert_eq!(
        [
            "It totals 137.",
            "One has 47.",
            "It totals 78.",
            "The mean is 39."
        ]
        .map(truncated),
        [false, false, true, true]
    );
}

#[test]
fn a_bills_total_is_no_row_count() {
    for bill in [
        r#"{"id": 7, "lines": [{"n": 1}], "total": 90}"#,
        r#"{"lines": [{"n": 40}, {"n": 50}], "total": 90}"#,
    ] {
        assert!(
            !Evidence::default()
                .add(lookup("{}", bill).as_result())
                .partial,
            "{bill}"
        );
    }
}

#[test]
fn what_the_model_writes_into_an_exhibit_is_checked() {
    let mut evidence = after("{}", SALES);
    show(
        &mut evidence,
        "table",
        "Up 17%",
        "SELECT restaurant, orders FROM r1 UNION SELECT 'Other', 999",
    )
    .unwrap();
    flags(&evidence, "Here it is.", &["999", "17%"]);

    show(
        &mut evidence,
        "table",
        "Top 2",
        "SELECT restaurant, orders FROM r1 LIMIT 2",
    )
    .unwrap();
    flags(&evidence, "Here it is.", &[]);
    assert_eq!(evidence.exhibits().len(), 1);
    assert!(show(&mut evidence, "bar", "", "SELECT restaurant FROM r1").is_err());
}

fn grouped(number: u64, separator: &str) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(separator)
}

/// Text that is dense in what the parsers look for.
fn fragments() -> impl Strategy<Value = String> {
    let pieces = "0|1|12|31|000|2026|99999999999999999999|.|,|:|-|/| | |\n|\u{a0}|%|$|€|k|m|h|e|T|Z|W|pm|min|March|mars|þús|\
        万|年|月|時|٣|about|to|top|(|)|[|]|{|}|\"|'|*|#|_|é|SELECT |FROM |AS |r1|+|GB|trillion";
    let pieces: Vec<_> = pieces.split('|').chain(["|"]).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_and_supports_itself(text in fragments(), other in fragments()) {
        let mut evidence = after(&json!({"sql": format!("SELECT {other}"), "q": text}).to_string(), &other);
        evidence.add(lookup("{}", &json!([{"a_ms": text, "b": other}]).to_string()).as_result());
        let flagged = evidence.check(&format!("{text} {other}")).unverified;
        prop_assert!(flagged.iter().all(|figure| figure.contains(|sign: char| sign.is_ascii_digit())));
        evidence.earlier_answer(&text, &[]);
        prop_assert_eq!(evidence.check(&text).unverified, Vec::<String>::new());
    }

    #[test]
    fn an_amount_is_read_in_any_style_and_a_cent_matters(whole in 1_u64..1 << 60, cents in 1..98, style in 0..5_usize) {
        let (group, point) = [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ".")][style];
        let evidence = after("{}", &format!(r#"{{"amount": {whole}.{cents:02}}}"#));
        let passes = |cents| evidence.check(&format!("Alls {}{point}{cents:02} kr.", grouped(whole, group))).unverified.is_empty();
        prop_assert!(passes(cents) && !passes(cents + 1));
    }

    #[test]
    fn sums_are_exact(cents in prop::collection::vec(-(1_i128 << 62)..1 << 62, 1..20)) {
        let text = |cents: i128| fixed::text(cents * fixed::ONE / 100);
        let rows: Vec<_> = cents.iter().map(|cents| format!(r#"{{"n": {}}}"#, text(*cents))).collect();
        let sum = query(&mut after("{}", &format!("[{}]", rows.join(","))), "SELECT sum(n) FROM r1");
        prop_assert_eq!(sum, format!("|{}|", text(cents.iter().sum())));
    }

    #[test]
    fn every_row_becomes_one_row(cells in prop::collection::vec(fragments(), 1..8)) {
        let rows: Vec<Value> = cells.iter().map(|cell| json!({"note": cell, "n": 1})).collect();
        let seen = Evidence::default().add(lookup("{}", &json!(rows).to_string()).as_result());
        prop_assert_eq!(preview(lookup("{}", &seen.text).as_result(), 10).map(|table| table.rows.len()), Some(cells.len()));
    }
}
