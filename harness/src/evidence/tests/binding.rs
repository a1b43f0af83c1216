//! Sentences that are read against the rows that they name.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{assert_flags, evidence_of, lookup};
use crate::evidence::{Evidence, preview, readable};

const SHOPS: &str = "restaurant,orders,refunds,couriers\nGreen Spoon,412,31,23\nNoodle Barn,377,9,11\nTaco Yard,120,4,17";
const CASH: &str = "month,collected\n2026-09,1581210.55\n2026-10,1657598.04\n2026-11,1324209.60\n2026-12,1702934.18";

/// Each sentence has its right and its wrong part as `{right|wrong}`.
#[track_caller]
fn tells_apart(evidence: &Evidence, sentences: &[&str]) {
    for sentence in sentences {
        let (head, rest) = sentence.split_once('{').unwrap();
        let (parts, tail) = rest.split_once('}').unwrap();
        let (right, wrong) = parts.split_once('|').unwrap();
        assert_flags(evidence, &format!("{head}{right}{tail}"), &[]);
        assert!(
            !evidence
                .check(&format!("{head}{wrong}{tail}"))
                .unverified
                .is_empty(),
            "{sentence}"
        );
    }
}

#[test]
fn a_claim_must_fit_the_row_and_column_that_it_names() {
    tells_apart(
        &evidence_of("{}", SHOPS),
        &[
            "{Green Spoon|Noodle Barn} had 412 orders.",
            "Green Spoon had {412 orders and Noodle Barn 377|377 orders and Noodle Barn 412}.",
            "Noodle Barn had {9|11} refunds.",
            "Noodle Barn had {nine|sixteen} refunds.",
            "{There were 44 refunds|Noodle Barn had 44 orders}.",
            "{Green Spoon|Noodle Barn} had more than 400 orders.",
            "{Green Spoon|Noodle Barn} had the most orders.",
            "Noodle Barn had more orders than {Taco Yard|Green Spoon}.",
        ],
    );
    tells_apart(
        &evidence_of("{}", CASH),
        &[
            "We collected $1,324,209.60 in {November|October}.",
            "Cash collected {fell|rose} from October to November.",
        ],
    );
}

#[test]
fn what_is_only_unproven_passes() {
    let evidence = evidence_of("{}", SHOPS);
    for answer in [
        "Noodle Barn had 377 orders, behind the leader's 412.",
        "Green Spoon and Noodle Barn had 412 and 377 orders.",
        "Taco Yard has the most loyal regulars.",
        "Noodle Barn had the second most orders.",
        "Noodle Barn did not have the most orders.",
        "Taco Yard had the highest refund rate.",
    ] {
        assert_flags(&evidence, answer, &[]);
    }
    let stages = evidence_of(
        "{}",
        "stage,opps,acv\ns0_lead,67,1812000\ns3_legal,72,1500000",
    );
    assert_flags(
        &stages,
        "Lead holds $1.81M and legal has the most deals (72).",
        &[],
    );
    assert_flags(
        &evidence_of("{}", r#"[{"tickets": 15213, "fast": 7406}]"#),
        "It is 7,406 of 15,213 tickets.",
        &[],
    );
    assert_flags(
        &evidence_of("{}", CASH),
        "It was $1,324,209.60, down from October.",
        &[],
    );
}

#[test]
fn another_lookup_may_bear_a_figure_out() {
    let mut evidence = evidence_of("{}", SHOPS);
    evidence.add(
        lookup(
            r#"{"shop": "Noodle Barn"}"#,
            "year,orders\n2025,412\n2026,377",
        )
        .as_result(),
    );

    assert_flags(&evidence, "Last year Noodle Barn had 412 orders.", &[]);
}

#[test]
fn plain_arithmetic_on_named_rows_is_accepted() {
    tells_apart(
        &evidence_of("{}", SHOPS),
        &[
            "Green Spoon had 412 orders and Noodle Barn 377, an average of {394.5|349.5}.",
            "Green Spoon had {292|229} more orders than Taco Yard.",
            "At Green Spoon, refunds were {7.5%|6.5%} of orders.",
            "The average is {303|330} orders.",
            "Only {2|5} of them have more than 200 orders.",
        ],
    );
    tells_apart(
        &evidence_of("{}", CASH),
        &["Cash collected fell {20.1%|31.6%} in November."],
    );
    tells_apart(
        &evidence_of("{}", r#"{"mrr": 1628463}"#),
        &["MRR is $1,628,463, so ARR is {$19,541,556|$19,451,556} (12 x MRR)."],
    );
}

#[test]
fn groups_and_periods_of_a_long_table_may_be_summed_and_compared() {
    let rows = "region,month,revenue\nEMEA,2026-03,412300\nEMEA,2026-04,455100\nEMEA,2026-05,431000\nAPAC,2026-03,610400\nAPAC,2026-04,587200\nAPAC,2026-05,298700";
    tells_apart(
        &evidence_of("{}", rows),
        &[
            "- EMEA: {$1,298,400|$1,289,400}",
            "EMEA {rose|fell} 10.4% in April.",
            "Q2 came to {$1,772,000|$1,727,000}.",
            "EMEA revenue peaked in {April|May}.",
            "{APAC|EMEA} had the highest revenue.",
        ],
    );
    let customers = "customer,amount\nTotal Wine,90000\nAcme,5400\nAcme,6100\nGlobex,9800";
    tells_apart(
        &evidence_of("{}", customers),
        &["{Total Wine|Acme} owes the highest amount."],
    );
    let budgets = "team,budget,actual\nMarketing,120000,134500\nEngineering,480000,462300\nSales,210000,214000";
    assert_flags(
        &evidence_of("{}", budgets),
        "Marketing had the largest budget overrun, at $14,500.",
        &[],
    );
}

#[test]
fn values_are_read_as_they_are_meant() {
    let tickets: Vec<_> = (1..=300)
        .map(|id| json!({"id": id, "state": "open"}))
        .collect();
    for (result, sentence) in [
        (
            r#"{"wait": "P1DT12H1M40S"}"#,
            "It takes {36 hours (1.5 days)|60 hours}.",
        ),
        (r#"{"wait": "1 day 12:01:40"}"#, "It takes {36|60} hours."),
        (
            "# Prices\n# In dollars\nitem,price\ntea,1.250\nmilk,0.875",
            "The tea is {$1.25|$1,250}.",
        ),
        (
            r#"{"camera": "8 MP", "old": "2MP"}"#,
            "It has an {8MP|6MP} camera.",
        ),
        (
            r#"[{"viewers (million)": 5.24}]"#,
            "It had 5.24 {million|billion}.",
        ),
        (
            r#"{"season": "2008-09", "rate": ".685"}"#,
            "It was .685 in {2008-2009|2008-2011}.",
        ),
        (
            &json!(tickets).to_string(),
            "There are {300|217} tickets, and ticket 218 is open.",
        ),
        (
            "day,visits\nMon,16240\nTue,15110",
            "Visits peaked at over {16,000|30,000}.",
        ),
    ] {
        tells_apart(&evidence_of("{}", result), &[sentence]);
    }
}

#[test]
fn a_declared_unit_holds_unless_the_query_may_have_converted_it() {
    let with_note = |arguments: &str, result: &str| {
        let mut evidence = Evidence::default();
        evidence.declare_for_all("`amt` is in cents.");
        evidence.add(lookup(arguments, result).as_result());
        evidence
    };
    tells_apart(
        &with_note("{}", r#"{"amt": 546048}"#),
        &["They owe {$5,460.48|$546,048}."],
    );
    let bills = r#"[{"firm": "Acme", "amt": 546048}, {"firm": "Acme", "amt": 120075}, {"firm": "Birch", "amt": 99100}]"#;
    tells_apart(
        &with_note("{}", bills),
        &["Acme owes {$6,661.23|$666,123}."],
    );
    let mut asked = Evidence::default();
    asked.asked("Show each amount in cents.");
    asked.add(lookup("{}", r#"{"amount": 5400}"#).as_result());
    assert_flags(&asked, "It is $54.", &["$54"]);
    let divided = r#"{"sql": "SELECT amt / 100 AS amt FROM bills"}"#;
    assert_flags(
        &with_note(divided, r#"[{"amt": 5460}]"#),
        "They owe $5,460.",
        &[],
    );
    assert_flags(
        &with_note("{}", r#"{"amt": 5460.48}"#),
        "They owe $5,460.48.",
        &[],
    );
}

#[test]
fn a_table_groups_amounts_and_leaves_ids_and_years_alone() {
    let rows = r#"[{"account_id": 104217, "year": 2026, "revenue_usd": -410902.5, "kg": 4420.5000, "late_pct": 12},
        {"account_id": 104388, "year": 2025, "revenue_usd": 97, "kg": 17.0000, "late_pct": 0}]"#;
    let table = readable(&preview(lookup("{}", rows).as_result(), 2).unwrap());

    let cells: Vec<String> = table.rows.cells().map(|cell| cell.to_string()).collect();
    assert_eq!(
        cells,
        [
            "104217",
            "2026",
            "-$410,902.50",
            "4,420.5",
            "12%",
            "104388",
            "2025",
            "$97.00",
            "17.0",
            "0%"
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_run_of_words_can_be_checked(
        answer in "(Green Spoon|Noodle Barn|412|9|nine|most|more|than|orders|refunds|rose|from|to|of|and|over|October|%|\\$|-|Þ|[ ,.;?\n|]| | ){0,30}",
    ) {
        for result in [SHOPS, CASH] {
            let verdict = evidence_of("{}", result).check(&answer);
            prop_assert!(verdict.contradictions.iter().all(|found| answer.contains(&found.written)));
        }
    }
}
