//! The results of one run of `eval`, and how they differ from those of the run before.

use harness::model::Tokens;
use serde::{Deserialize, Serialize};

use crate::audit::{all_tokens, amount, duration};
use crate::render::one_line;

/// What came of one case.
#[derive(Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    pub verdict: CaseVerdict,
    /// None if it was skipped.
    pub exchange: Option<String>,
    pub faults: Vec<String>,
    pub model_calls: usize,
    pub tokens: Tokens,
    pub duration_ms: i64,
}

/// Whether a case passed. Only `Fail` is a regression.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CaseVerdict {
    Pass,
    #[strum(to_string = "FAIL")]
    Fail,
    Known,
    /// It needs the servers, and the run is a recorded one.
    Skip,
}

/// What some cases came to together.
#[derive(Default, Serialize)]
pub struct RunTotals {
    cases: usize,
    passed: usize,
    model_calls: usize,
    tokens: Tokens,
    /// None without the model's `prices`.
    cost: Option<f64>,
    duration_ms: i64,
}

/// All that `eval --json` prints.
#[derive(Serialize)]
pub struct RunReport {
    pub cases: Vec<CaseResult>,
    totals: RunTotals,
    /// The same cases when each was last run, and this run's totals for just those. None on a first run.
    before: Option<RunComparison>,
}

#[derive(Serialize)]
struct RunComparison {
    then: RunTotals,
    now: RunTotals,
    newly_failing: Vec<String>,
    newly_passing: Vec<String>,
}

impl CaseResult {
    pub fn lines(&self) -> String {
        let mut lines = format!("{:<5}  {}", self.verdict.to_string(), one_line(&self.name));
        if let Some(id) = &self.exchange {
            let tokens = amount(all_tokens(self.tokens));
            lines += &format!(
                "  {} calls, {tokens} tokens, {}, exchange {id}",
                self.model_calls,
                duration(self.duration_ms)
            );
        }
        for fault in &self.faults {
            lines += &format!("\n       {}", one_line(fault));
        }
        lines + "\n"
    }
}

impl RunTotals {
    fn of<'a>(
        results: impl Iterator<Item = &'a CaseResult>,
        cost: &dyn Fn(Tokens) -> Option<f64>,
    ) -> Self {
        let mut totals = Self::default();
        for result in results.filter(|result| result.verdict != CaseVerdict::Skip) {
            totals.cases += 1;
            totals.passed += usize::from(result.verdict == CaseVerdict::Pass);
            totals.model_calls += result.model_calls;
            totals.tokens += result.tokens;
            totals.duration_ms += result.duration_ms;
        }
        totals.cost = cost(totals.tokens);
        totals
    }

    fn line(&self) -> String {
        let cases = self.cases.max(1) as f64;
        let mut line = format!(
            "{} of {} passed ({:.0}%), with {:.1} model calls a question, and {} tokens in {}",
            self.passed,
            self.cases,
            self.passed as f64 / cases * 100.0,
            self.model_calls as f64 / cases,
            amount(all_tokens(self.tokens)),
            duration(self.duration_ms)
        );
        if let Some(cost) = self.cost {
            line += &format!(", at a cost of {cost:.4}");
        }
        line
    }
}

impl RunReport {
    /// `earlier` has the latest result of each case that was run before.
    pub fn new(
        cases: Vec<CaseResult>,
        earlier: &[CaseResult],
        cost: &dyn Fn(Tokens) -> Option<f64>,
    ) -> Self {
        let mut pairs = Vec::new();
        for now in cases.iter().filter(|now| now.verdict != CaseVerdict::Skip) {
            pairs.extend(
                earlier
                    .iter()
                    .find(|then| then.name == now.name)
                    .map(|then| (then, now)),
            );
        }
        let changed_to = |passes: bool| {
            let is_pass = |result: &CaseResult| result.verdict == CaseVerdict::Pass;
            let changed = pairs
                .iter()
                .filter(|(then, now)| is_pass(now) == passes && is_pass(then) != passes);
            changed.map(|(_, now)| now.name.clone()).collect()
        };
        let before = (!pairs.is_empty()).then(|| RunComparison {
            then: RunTotals::of(pairs.iter().map(|(then, _)| *then), cost),
            now: RunTotals::of(pairs.iter().map(|(_, now)| *now), cost),
            newly_failing: changed_to(false),
            newly_passing: changed_to(true),
        });
        Self {
            totals: RunTotals::of(cases.iter(), cost),
            before,
            cases,
        }
    }

    pub fn summary(&self) -> String {
        let mut lines = vec![self.totals.line()];
        if let Some(before) = &self.before {
            lines.push(format!("The run before: {}", before.then.line()));
            for (heading, names) in [
                ("Newly failing", &before.newly_failing),
                ("Newly passing", &before.newly_passing),
            ] {
                if !names.is_empty() {
                    lines.push(format!("{heading}: {}", one_line(&names.join(", "))));
                }
            }
        }
        lines.join("\n") + "\n"
    }
}
