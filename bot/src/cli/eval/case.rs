//! A saved question: what its lookups returned, and what a good answer to it holds.

use anyhow::{Result, ensure};
use harness::evidence::Evidence;
use harness::exchange::{Exchange, Outcome};
use harness::tools::{LookupStatus, ToolRef};
use mcp_client::{CallError, CallErrorKind, Output, ToolId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One file of `evals/`: a question, its recorded results, and what its answer must hold.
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
    /// Tools that must be called, each as `server/tool` or a bare name.
    tools: Vec<String>,
    /// Figures that must be stated, however the answer writes them.
    figures: Vec<String>,
    /// Phrases that must appear, whatever their case and accents.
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
        let calls: Vec<_> = exchange
            .lookups
            .iter()
            .filter(|lookup| lookup.tool.on_server().is_some())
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
        let is_json = |text: &str| text.is_empty() || serde_json::from_str::<Value>(text).is_ok();
        for result in &self.results {
            ensure!(
                is_json(&result.arguments) && result.structured.as_deref().is_none_or(is_json),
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
        // `max_by_key` takes the last of equals, so reversing makes the earliest call win a tie.
        let candidates = self
            .results
            .iter()
            .rev()
            .filter(|result| is_name_of(&result.tool, &ToolRef::Server(tool.clone())));
        let result = candidates
            .max_by_key(|result| result.likeness(arguments))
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
        let shown = shown_text(exchange);
        let mut faults = Vec::new();
        for tool in &self.expect.tools {
            if !was_called(tool, exchange) {
                faults.push(format!("did not look up {tool}"));
            }
        }
        for figure in &self.expect.figures {
            if !has_figure(&shown, figure) {
                faults.push(format!("does not say {figure}"));
            }
        }
        for phrase in &self.expect.phrases {
            if !has_phrase(&shown, phrase) {
                faults.push(format!("does not say {phrase}"));
            }
        }
        for figure in &exchange.unverified {
            faults.push(format!("states {figure} without support"));
        }
        faults
    }
}

impl Recorded {
    /// Whether it had exactly these arguments, and how many of them it had.
    fn likeness(&self, arguments: &Value) -> (bool, usize) {
        let recorded: Value = serde_json::from_str(&self.arguments).unwrap_or_default();
        let given = arguments.as_object().into_iter().flatten();
        let shared = given.filter(|(name, value)| recorded[name] == **value);
        (recorded == *arguments, shared.count())
    }
}

/// The answer, and then each cell of its exhibits on a line of its own.
fn shown_text(exchange: &Exchange) -> String {
    let mut shown = exchange.answer.clone().unwrap_or_default();
    for exhibit in &exchange.exhibits {
        for cell in exhibit.table.rows.cells() {
            shown.push('\n');
            shown += &cell.to_string();
        }
    }
    shown
}

fn was_called(tool: &str, exchange: &Exchange) -> bool {
    exchange
        .lookups
        .iter()
        .any(|lookup| lookup.status == LookupStatus::Ok && is_name_of(tool, &lookup.tool))
}

fn has_phrase(shown: &str, phrase: &str) -> bool {
    text::fold(shown).contains(&text::fold(phrase))
}

fn has_figure(shown: &str, figure: &str) -> bool {
    // What the figure check does not count as a figure can only be sought as it is written.
    if unsupported(figure, "").is_empty() {
        return has_phrase(shown, figure);
    }
    unsupported(figure, shown).is_empty()
}

/// Whether a case means this tool, by its label or by its bare name.
fn is_name_of(written: &str, tool: &ToolRef) -> bool {
    written == tool.name() || written == tool.to_string()
}

/// The figures in `text` that `support` does not hold.
fn unsupported(text: &str, support: &str) -> Vec<String> {
    let mut evidence = Evidence::default();
    evidence.given(support);
    evidence.check(text).unverified
}
