//! How results become tables, and what the model sees of them.

use serde_json::{Value, json};

use super::*;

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
            query(
                &mut evidence_of("{}", result),
                "SELECT sum(n), count(*) FROM r1"
            ),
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
        let wrapped = json!({"page": {"rows": rows}, "day": 4});
        let pretty = |json| format!("{json:#}");
        let lines = rows.iter().map(|row| format!("{row}\n")).collect();
        for (result, structured) in [
            (pretty(json!(rows)), None),
            (format!("Found:\n{wrapped}\nDone."), None),
            (pretty(wrapped.clone()), Some(wrapped.clone())),
            ("See the data.".into(), Some(wrapped)),
            (lines, Some(json!({"result": rows}))),
        ] {
            let mut evidence = Evidence::default();
            let structured = structured.map(|json| json.to_string());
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
fn nested_rows_point_at_their_parent() {
    let orders = r#"[{"who": {"name": "A"}, "items": [{"n": 2}, {"n": 3}]}, {"who": {"name": "B"}, "items": [{"n": 7}]}]"#;
    let sql = "SELECT who_name, sum(n) FROM r1 JOIN r1_items ON parent_rowid = r1.rowid GROUP BY 1";
    assert_eq!(query(&mut evidence_of("{}", orders), sql), "|A|5|\n|B|7|");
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
fn only_the_rows_that_the_model_saw_support_figures() {
    let rows: Vec<_> = (0..3000)
        .map(|n| json!({"name": "x", "amount": 70_001 + 13 * n}))
        .collect();
    let mut evidence = Evidence::default();
    let seen = evidence.add(lookup("{}", &json!(rows).to_string()).as_result());
    assert!(seen.text.len() < 8192 && !seen.partial);
    assert_flags(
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
fn a_page_is_partial_until_all_pages_are_read() {
    let mut evidence = evidence_of(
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
        ["It totals 137.", "One has 47.", "The mean is 39."].map(truncated),
        [false, false, true]
    );
    assert_eq!(
        evidence.check("It totals 78.").unverified,
        ["78"],
        "one page's sum is no total"
    );
}

/// Whether a first page with these ids and days, and a last page, count as whole together.
fn are_whole(first: Value, last: Value) -> bool {
    let page = |arguments: Value, rows: Value, has_more| {
        let result = json!({"columns": ["id", "day"], "rows": rows, "has_more": has_more});
        lookup(&arguments.to_string(), &result.to_string())
    };
    let first = page(first, json!([[11, "mon"], [12, "tue"], [13, "tue"]]), true);
    let last = page(last, json!([[14, "wed"]]), false);
    !in_whole_runs(vec![(0, first.as_result()), (1, last.as_result())]).is_empty()
}

#[test]
fn numbered_pages_must_be_of_one_size() {
    let page = |page, limit: Option<u32>| json!({"page": page, "limit": limit});
    assert!(are_whole(page(1, Some(3)), page(2, Some(3))));
    assert!(are_whole(page(1, None), page(2, None)));
    assert!(are_whole(page(1, None), page(2, Some(3))));
    assert!(!are_whole(page(1, Some(3)), page(2, Some(500))));
    assert!(!are_whole(page(1, Some(3)), page(2, None)));
}

#[test]
fn a_page_goes_on_only_from_a_unique_key_that_it_is_sorted_by() {
    let sql = |rest| json!({"sql": format!("SELECT id, day FROM t {rest} LIMIT 3")});
    for (first, last, is_whole) in [
        ("ORDER BY id", "WHERE id > 13 ORDER BY id", true),
        (
            "WHERE id > 0 ORDER BY t.id ASC",
            "WHERE ID > 13 ORDER BY t.id ASC",
            true,
        ),
        (
            "WHERE n > 5 ORDER BY id",
            "WHERE n > 5 AND id > 13 ORDER BY id",
            true,
        ),
        (
            "WHERE n > 5 ORDER BY id",
            "WHERE id > 13 ORDER BY id",
            false,
        ),
        ("ORDER BY id", "WHERE id > 14 ORDER BY id", false),
        ("ORDER BY id", "WHERE id < 13 ORDER BY id", false),
        ("ORDER BY day", "WHERE day > 'tue' ORDER BY day", false),
        ("ORDER BY day", "WHERE id > 13 ORDER BY day", false),
        ("", "WHERE id > 13", false),
    ] {
        assert_eq!(are_whole(sql(first), sql(last)), is_whole, "{last}");
    }
    assert!(are_whole(json!({}), json!({"after": 13})));
    assert!(!are_whole(json!({}), json!({"after": "tue"})));
}

#[test]
fn recalled_data_stays_stale_until_the_same_call_is_fresh() {
    let stale = r#"{"rows": [{"n": 350}], "refresh_failed": true, "age_seconds": 900}"#;
    let mut evidence = Evidence::default();
    evidence.recall(lookup(r#"{"zone": "north"}"#, stale).as_result());

    evidence.add(lookup(r#"{"zone": "south"}"#, SALES).as_result());
    assert_eq!(evidence.check("It is 350.").stale.len(), 1);

    evidence.add(lookup(r#"{"zone": "north"}"#, SALES).as_result());
    assert!(evidence.check("It is 412.").stale.is_empty());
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
