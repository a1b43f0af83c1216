//! A query over results is right, or refused with the cause.

use crate::support::*;

/// What the model is told of `sql`, run over one column `x` that holds these values.
fn queried(app: &App, values: &[&str], sql: &str) -> String {
    let rows: Vec<_> = values
        .iter()
        .map(|value| json!({"x": value, "n": 5}))
        .collect();
    app.mcp
        .returns("get_report", mcp::result(json!(rows).to_string()));
    ask_with(app, [report(), query(sql), say("Done.")]);
    results(app).remove(1)
}

#[test]
fn amounts_in_text_are_added_rightly_or_not_at_all() {
    let app = app();
    offer_report(&app, "");
    let weights = ["1,200 kg", "3,400 kg"];
    for (values, sql, expected) in [
        (
            &weights[..],
            r#"SELECT sum(x) AS "total over all" FROM r1"#,
            "4600",
        ),
        (&weights, "SELECT avg(x) FROM r1", "2300"),
        (
            &["1.200 kr", "12.500 kr", "950 kr"],
            "SELECT sum(x) FROM r1",
            "14650",
        ),
        (
            &["$1,200.50", "$99.25"],
            "SELECT sum(x) OVER () FROM r1",
            "1299.75",
        ),
        (&["$100", "€250"], "SELECT sum(x) FROM r1", "not a number"),
        (
            &["12 boxes", "many"],
            "SELECT x * n FROM r1",
            "not a number",
        ),
        (
            &["12 boxes", "many"],
            "SELECT sum(CAST(x AS REAL)) FROM r1",
            "not a number",
        ),
        (&weights, r#"SELECT sum("y") FROM r1"#, "no such column"),
    ] {
        assert_has(&queried(&app, values, sql), expected);
    }
}

#[test]
fn different_keys_stay_apart_and_names_match_loosely() {
    let app = app();
    offer_report(&app, "");
    let distinct = "SELECT 700 + count(DISTINCT x) FROM r1";

    assert_has(&queried(&app, &["1.1", "1.10"], distinct), "702");
    assert_has(
        &queried(&app, &["001A0000006Vm9r", "001A0000006Vm9R"], distinct),
        "702",
    );
    assert_has(
        &queried(
            &app,
            &["Café Rós", "Pie"],
            "SELECT x FROM r1 WHERE x = 'cafe ros'",
        ),
        "Café Rós",
    );
}
