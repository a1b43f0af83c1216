//! A saved question: what its lookups returned, and what a good answer to it holds.

use anyhow::{Result, ensure};
use harness::evidence::Evidence;
use harness::exchange::{Exchange, Outcome};
use harness::tools::{LookupStatus, ToolRef};
use mcp_client::{CallError, CallErrorKind, Output, ToolId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub question: String,
    /// What was said before the question.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
    /// Its failure is reported, and is no regression.
    #[serde(default)]
    pub known_failure: bool,
    #[serde(default)]
    expect: Expectations,
    #[serde(default)]
    results: Vec<Recorded>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expectations {
    /// As `server/tool`, or a bare name.
    tools: Vec<String>,
    /// However the answer writes them.
    figures: Vec<String>,
    /// Whatever their case and accents.
    phrases: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Recorded {
    tool: String,
    /// JSON, like `structured`.
    arguments: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    error: bool,
    text: String,
    structured: Option<String>,
}

impl Case {
    /// Expects what this exchange did, but for the figures that were flagged in it.
    pub fn of(exchange: &Exchange, context: String) -> Self {
        let calls = exchange
            .lookups
            .iter()
            .filter(|lookup| lookup.tool.on_server().is_some());
        let calls: Vec<_> = calls
            .filter(|lookup| matches!(lookup.status, LookupStatus::Ok | LookupStatus::Error))
            .collect();
        let mut tools: Vec<_> = calls
            .iter()
            .filter(|lookup| lookup.status == LookupStatus::Ok)
            .map(|lookup| lookup.tool.to_string())
            .collect();
        tools.sort();
        tools.dedup();
        let mut figures = unsupported(
            exchange.answer.as_deref().unwrap_or_default(),
            &exchange.question,
        );
        figures.retain(|figure| !exchange.unverified.contains(figure));
        let results = calls.iter().map(|lookup| Recorded {
            tool: lookup.tool.to_string(),
            arguments: lookup.arguments.to_string(),
            error: lookup.status == LookupStatus::Error,
            text: lookup.result.clone(),
            structured: lookup.structured.clone(),
        });
        let expect = Expectations {
            tools,
            figures,
            phrases: Vec::new(),
        };
        Self {
            question: exchange.question.clone(),
            context,
            known_failure: false,
            expect,
            results: results.collect(),
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.question.trim().is_empty(), "`question` is empty");
        for result in &self.results {
            let is_json =
                |text: &String| text.is_empty() || serde_json::from_str::<Value>(text).is_ok();
            ensure!(
                result
                    .structured
                    .iter()
                    .chain([&result.arguments])
                    .all(is_json),
                "`arguments` or `structured` of {} is not JSON",
                result.tool
            );
        }
        Ok(())
    }

    /// The result of the same call, or else of the call to this tool that has the most arguments in common.
    pub fn replay(&self, tool: &ToolId, arguments: &Value) -> Result<Output, CallError> {
        let failure = |message: &str| CallError {
            kind: CallErrorKind::Reported,
            message: message.into(),
        };
        let likeness = |result: &&Recorded| {
            let recorded: Value = serde_json::from_str(&result.arguments).unwrap_or_default();
            let shared = arguments
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, value)| recorded[name] == **value);
            (recorded == *arguments, shared.count())
        };
        let candidates = self
            .results
            .iter()
            .rev()
            .filter(|result| names(&result.tool, &ToolRef::Server(tool.clone())));
        let result = candidates
            .max_by_key(likeness)
            .ok_or_else(|| failure("this case has no recorded result of this tool"))?;
        if result.error {
            return Err(failure(&result.text));
        }
        let structured = result.structured.clone().filter(|json| !json.is_empty());
        Ok(Output {
            text: result.text.clone(),
            structured,
        })
    }

    /// Each way in which the exchange falls short.
    pub fn faults(&self, exchange: &Exchange) -> Vec<String> {
        if exchange.outcome != Outcome::Answered {
            return vec![format!(
                "{}: {}",
                exchange.outcome,
                exchange.reason.as_deref().unwrap_or_default()
            )];
        }
        let cells = exchange
            .exhibits
            .iter()
            .flat_map(|exhibit| exhibit.table.rows.iter().flatten());
        let shown = cells.fold(
            exchange.answer.clone().unwrap_or_default(),
            |shown, cell| shown + "\n" + &cell.to_string(),
        );
        let was_called = |tool: &str| {
            exchange
                .lookups
                .iter()
                .any(|lookup| lookup.status == LookupStatus::Ok && names(tool, &lookup.tool))
        };
        let has_phrase = |phrase: &str| text::fold(&shown).contains(&text::fold(phrase));
        let has_figure = |figure: &str| match unsupported(figure, "").is_empty() {
            // The figure check passes over it, so it can only be sought as it is written.
            true => has_phrase(figure),
            false => unsupported(figure, &shown).is_empty(),
        };
        let Expectations {
            tools,
            figures,
            phrases,
        } = &self.expect;
        let uncalled = tools
            .iter()
            .filter(|tool| !was_called(tool))
            .map(|tool| format!("did not look up {tool}"));
        let absent = figures
            .iter()
            .filter(|figure| !has_figure(figure))
            .chain(phrases.iter().filter(|phrase| !has_phrase(phrase)));
        let unverified = exchange
            .unverified
            .iter()
            .map(|figure| format!("states {figure} without support"));
        uncalled
            .chain(absent.map(|text| format!("does not say {text}")))
            .chain(unverified)
            .collect()
    }
}

/// Whether a case means this tool, by its label or by its bare name.
fn names(written: &str, tool: &ToolRef) -> bool {
    written == tool.name() || written == tool.to_string()
}

/// The figures in `text` that `source` does not hold.
fn unsupported(text: &str, source: &str) -> Vec<String> {
    let mut evidence = Evidence::default();
    evidence.given(source);
    evidence.check(text).unverified
}
