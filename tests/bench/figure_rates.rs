//! Prints how often the figure check flags each kind of labelled answer.
//!
//! It reads JSON lines with `id`, `kind`, `question`, `arguments`, `result` and `answer`. A wrong answer also has
//! `wrong`, its wrong part, and may have `twin`, the id of the right answer that it was made from.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use harness::evidence::{Evidence, ToolResult, Verdict};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct LabelledAnswer {
    id: String,
    kind: String,
    question: String,
    arguments: Value,
    result: String,
    answer: String,
    wrong: Option<String>,
    twin: Option<String>,
}

fn main() -> Result<()> {
    let path = std::env::args()
        .nth(1)
        .context("name a file of labelled answers")?;
    let lines = std::fs::read_to_string(path)?;
    let cases: Vec<LabelledAnswer> = lines
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let verdicts: HashMap<&str, Verdict> = cases
        .iter()
        .map(|case| (case.id.as_str(), check(case)))
        .collect();

    let mut counts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
    for case in &cases {
        let verdict = &verdicts[case.id.as_str()];
        let twin = case.twin.as_deref().and_then(|twin| verdicts.get(twin));
        let is_flagged = verdict
            .unverified
            .iter()
            .any(|flag| twin.is_none_or(|twin| !twin.unverified.contains(flag)));
        let (flagged, all) = counts.entry(&case.kind).or_default();
        *flagged += usize::from(is_flagged);
        *all += 1;
        if is_flagged != case.wrong.is_some() {
            eprintln!(
                "{} {}: {:?} {} {}",
                case.kind,
                case.id,
                case.answer,
                verdict.not_found(),
                verdict.contradicted()
            );
        }
    }
    for (kind, (flagged, all)) in counts {
        println!(
            "{kind:18} {flagged:4} of {all:4}  {:5.1}%",
            flagged as f64 / all as f64 * 100.0
        );
    }
    Ok(())
}

fn check(case: &LabelledAnswer) -> Verdict {
    let mut evidence = Evidence::default();
    evidence.asked(&case.question);
    evidence.add(ToolResult {
        tool: "report",
        arguments: &case.arguments,
        text: &case.result,
        structured: None,
    });
    evidence.check(&case.answer)
}
