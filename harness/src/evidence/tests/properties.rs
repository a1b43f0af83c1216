//! What must hold for any text and any number.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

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
        let mut evidence = evidence_of(&json!({"sql": format!("SELECT {other}"), "q": text}).to_string(), &other);
        evidence.add(lookup("{}", &json!([{"a_ms": text, "b": other}]).to_string()).as_result());
        let flagged = evidence.check(&format!("{text} {other}")).unverified;
        prop_assert!(flagged.iter().all(|figure| figure.contains(|c: char| c.is_ascii_digit())));
        evidence.earlier_answer(&text, &[]);
        prop_assert_eq!(evidence.check(&text).unverified, Vec::<String>::new());
    }

    #[test]
    fn an_amount_is_read_in_any_style_and_a_cent_matters(whole in 1_u64..1 << 60, cents in 1..98, style in 0..5_usize) {
        let (group, point) = [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ".")][style];
        let evidence = evidence_of("{}", &format!(r#"{{"amount": {whole}.{cents:02}}}"#));
        let passes = |cents| evidence.check(&format!("Alls {}{point}{cents:02} kr.", grouped(whole, group))).unverified.is_empty();
        prop_assert!(passes(cents) && !passes(cents + 1));
    }

    #[test]
    fn sums_are_exact(cents in prop::collection::vec(-(1_i128 << 62)..1 << 62, 1..20)) {
        let text = |cents: i128| fixed::text(cents * fixed::ONE / 100);
        let rows: Vec<_> = cents.iter().map(|cents| format!(r#"{{"n": {}}}"#, text(*cents))).collect();
        let sum = query(&mut evidence_of("{}", &format!("[{}]", rows.join(","))), "SELECT sum(n) FROM r1");
        prop_assert_eq!(sum, format!("|{}|", text(cents.iter().sum())));
    }

    #[test]
    fn every_row_becomes_one_row(cells in prop::collection::vec(fragments(), 1..8)) {
        let rows: Vec<Value> = cells.iter().map(|cell| json!({"note": cell, "n": 1})).collect();
        let seen = Evidence::default().add(lookup("{}", &json!(rows).to_string()).as_result());
        prop_assert_eq!(preview(lookup("{}", &seen.text).as_result(), 10).map(|table| table.rows.len()), Some(cells.len()));
    }
}
