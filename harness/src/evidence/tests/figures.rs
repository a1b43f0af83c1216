//! Which figures of an answer the check accepts.

use serde_json::json;

use super::*;

#[test]
fn only_a_currency_in_lower_case_hints_at_cents() {
    let invoice = |currency: &str| {
        evidence_of(
            "{}",
            &json!({"amount": 129_900, "currency": currency}).to_string(),
        )
    };
    assert_flags(&invoice("usd"), "It is $1,299.00, or $129,900.", &[]);
    assert_flags(
        &invoice("USD"),
        "It is $1,299.00, or $129,900.",
        &["$1,299.00"],
    );
    assert_flags(&invoice("kwd"), "It is KWD 1,299.00.", &["1,299.00"]);
    assert_flags(&invoice("jpy"), "It is ¥1,299, or ¥129,900.", &["¥1,299"]);
}

#[test]
fn a_unit_may_be_named_by_the_field_its_parent_or_its_sibling() {
    for wait in [
        r#"{"Milliseconds": 343719}"#,
        r#"{"waitMs": {"median": 343719}}"#,
        r#"{"value": 343719, "unit": "ms"}"#,
    ] {
        assert_flags(
            &evidence_of("{}", wait),
            "It is 5.7 minutes (5:44, or 5 min 44 s), and not 343,719 seconds.",
            &["343,719 seconds"],
        );
    }
}

#[test]
fn a_limit_that_comes_back_is_no_count() {
    let evidence = evidence_of(
        r#"{"limit": 50, "zone": 7}"#,
        r#"{"meta": {"limit": 50}, "rows": [{"a": "x"}]}"#,
    );
    assert_flags(&evidence, "Zone 7 has 50 companies.", &["50"]);
}

#[test]
fn what_only_looks_like_a_claim_raises_no_alarm() {
    let mut evidence = evidence_of(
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
        assert_flags(&evidence, answer, &[]);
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
    assert_flags(
        &evidence,
        "As I said, 863 orders, 412 at Green Spoon, and 1250 in tips.",
        &["1250"],
    );
}

#[test]
fn times_may_be_given_in_the_teams_zone() {
    let mut evidence = evidence_of("{}", r#"{"at": "2026-03-02T23:40:00Z"}"#);
    evidence.given("[Saturday 2027-01-02 13:05, week 2026-W53, Europe/Berlin. Asked by Alice]");
    assert_flags(
        &evidence,
        "It was at 00:40 on 3 March, not at 01:40.",
        &["01:40"],
    );
}

#[test]
fn a_span_of_time_may_pass_midnight() {
    let evidence = evidence_of(
        "{}",
        r#"{"began": "2026-02-17 22:41", "ended": "2026-02-18 01:06"}"#,
    );
    assert_flags(
        &evidence,
        "It ran from 22:41 to 01:06, which is 2 hours 25 minutes.",
        &[],
    );
    assert_flags(
        &evidence,
        "It ran from 22:41 to 01:06, which is 3 hours 25 minutes.",
        &["3 hours 25 minutes"],
    );
}

#[test]
fn a_short_hash_may_be_shortened_further() {
    let evidence = evidence_of("{}", r#"{"sha": "3fa9c21be07d", "serial": "AB12345678"}"#);
    assert_flags(
        &evidence,
        "It is 3fa9c21, and not 3fa9c12 or AB1234567.",
        &["3fa9c12", "AB1234567"],
    );
}

#[test]
fn a_price_times_a_count_is_a_cost() {
    let evidence = evidence_of(
        "{}",
        r#"{"plan": "Team", "seats": 200, "price_cents": 1800}"#,
    );
    assert_flags(&evidence, "At $18 each, 200 seats cost $3,600.", &[]);
    assert_flags(
        &evidence,
        "At $18 each, 200 seats cost $3,800.",
        &["$3,800"],
    );
    assert_flags(
        &evidence,
        "There are 200 seats at $18. Support costs $3,600.",
        &["$3,600"],
    );
}
