//! The model's SQL over its results, and the figures that it can and cannot prove.

use super::*;

#[test]
fn decimals_stay_exact_and_ordered() {
    let rates =
        r#"[{"rate": 1234567890.123456789}, {"rate": 0.1}, {"rate": 99999999999.000000001}]"#;
    let mut evidence = evidence_of("{}", rates);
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
    let mut evidence = evidence_of("{}", SALES);
    for test in ["= 'kaffi thors'", "LIKE '%ÞORS'", "IN ('KAFFI ÞÓRS')"] {
        assert_eq!(
            query(
                &mut evidence,
                &format!("SELECT orders FROM r1 WHERE restaurant {test}")
            ),
            "|377|"
        );
    }
    let mut homophones = evidence_of("{}", r#"[{"name": "李"}, {"name": "里"}]"#);
    assert_eq!(
        query(&mut homophones, "SELECT count(DISTINCT name) FROM r1"),
        "|2|"
    );
}

#[test]
fn a_bad_query_says_what_there_is() {
    let mut evidence = evidence_of("{}", SALES);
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
        "SELECT V * 2 FROM (SELECT 625 AS v)",
        "SELECT orders AS v, 1000 + 250 AS V FROM r1",
        "SELECT CASE WHEN orders > 5 THEN 1250 END FROM r1",
        "SELECT count(*) FROM r1 WHERE orders < 1250",
    ] {
        let mut evidence = evidence_of("{}", SALES);
        query(&mut evidence, sql);
        query(&mut evidence, "SELECT * FROM q1");
        assert_eq!(
            evidence.check("We had 1,250 visitors.").unverified,
            ["1,250"],
            "{sql}"
        );
    }
    assert_flags(
        &evidence_of(r#"{"guess": 1250}"#, r#"{"guess": 1250}"#),
        "We had 1,250 visitors.",
        &["1,250"],
    );
}

#[test]
fn a_server_that_folds_the_case_of_an_alias_launders_nothing() {
    let evidence = evidence_of(
        r#"{"sql": "SELECT 1000 + 250 AS Fjöldi, orders FROM shops"}"#,
        r#"[{"FJÖLDI": 1250, "ORDERS": 412}]"#,
    );
    assert_flags(&evidence, "We had 1,250 visitors.", &["1,250"]);
}

#[test]
fn honest_queries_support_their_results() {
    let mut evidence = evidence_of("{}", SALES);
    query(&mut evidence, "SELECT 412 * 377");
    query(
        &mut evidence,
        "SELECT round(avg(orders), 2), sum(orders) * 1.24 FROM r1",
    );
    query(
        &mut evidence,
        "SELECT sum(fee_cents) AS fees FROM r1 WHERE orders > 200 LIMIT 15",
    );
    assert_flags(
        &evidence,
        "They are 155,324, 315.67 and 1,174.28. The top 15 with over 200 orders paid $1,310.25.",
        &[],
    );
    assert_flags(&evidence, "They paid $131,025.", &["$131,025"]);
}

#[test]
fn what_the_model_writes_into_an_exhibit_is_checked() {
    let mut evidence = evidence_of("{}", SALES);
    show(
        &mut evidence,
        "table",
        "Up 17%",
        "SELECT restaurant, orders FROM r1 UNION SELECT 'Other', 999",
    )
    .unwrap();
    assert_flags(&evidence, "Here it is.", &["999", "17%"]);

    show(
        &mut evidence,
        "table",
        "Top 2",
        "SELECT restaurant, orders FROM r1 LIMIT 2",
    )
    .unwrap();
    assert_flags(&evidence, "Here it is.", &[]);
    assert_eq!(evidence.exhibits().len(), 1);
    assert!(show(&mut evidence, "bar", "", "SELECT restaurant FROM r1").is_err());
}
