//! The helpers that the tests of the evidence share.

mod binding;
mod figures;
mod labelled;
mod properties;
mod queries;
mod results;

use super::*;
use crate::tools::{Lookup, ToolRef};

const SALES: &str = r#"[{"restaurant": "Green Spoon", "orders": 412, "fee_cents": 70025},
    {"restaurant": "Kaffi Þórs", "orders": 377, "fee_cents": 61000},
    {"restaurant": "Noodle Barn", "orders": 158, "fee_cents": 20450}]"#;

fn lookup(arguments: &str, result: &str) -> Lookup {
    let tool = ToolRef::Server(mcp_client::ToolId::new("lunch", "report"));
    Lookup {
        result: result.into(),
        ..Lookup::new(tool, serde_json::from_str(arguments).unwrap())
    }
}

fn evidence_of(arguments: &str, result: &str) -> Evidence {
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

fn show(
    evidence: &mut Evidence,
    form: &str,
    title: &str,
    sql: &str,
) -> Result<ResultForModel, String> {
    evidence.show(sql, form.parse().unwrap(), title.into())
}

#[track_caller]
fn assert_flags(evidence: &Evidence, answer: &str, expected: &[&str]) {
    assert_eq!(evidence.check(answer).unverified, expected, "{answer}");
}
