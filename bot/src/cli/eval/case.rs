//! A saved question: what its lookups returned, and what a good answer to it holds.

use anyhow::{Context, Result, ensure};
use harness::exchange::{Exchange, Outcome};
use harness::knowledge::{
    Taught, VerifiedLookup, are_same_arguments, arguments_from_toml, arguments_to_toml,
};
use harness::platform::Platform;
use harness::question::{Asker, Standing, Trial};
use harness::tools::{LookupStatus, ToolRef};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mcp_client::{CallError, CallErrorKind, Output, ToolId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::compare::{has_figure, has_phrase, shown_text, unsupported};

/// One file of `evals/`: a question, its recorded results, and what its answer must hold.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub question: String,
    /// What was said before the question.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
    /// The time that the model is told. Without it, that is now.
    pub asked_at: Option<Timestamp>,
    /// Its failure is reported, and is no regression.
    #[serde(default)]
    pub known_failure: bool,
    pub asker: Option<CaseAsker>,
    #[serde(default)]
    expect: Expectations,
    pub reference: Option<ReferenceCall>,
    #[serde(default)]
    results: Vec<Recorded>,
    /// The verified lookup that it was made from, which the model is not shown.
    #[serde(skip)]
    pub verified_as: Option<String>,
}

/// Who asked, and where.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseAsker {
    platform: Platform,
    user: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    channel: String,
    #[serde(default)]
    private: bool,
    /// Without them the access rules cannot be applied, and the case has every tool.
    groups: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outsider: bool,
}

/// A call that gives the right rows.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceCall {
    tool: String,
    arguments: toml::Value,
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
            asked_at: Some(exchange.asked_at),
            asker: Some(CaseAsker::of(exchange)),
            expect,
            results: results.collect(),
            ..Self::default()
        }
    }

    /// Expects the rows of the lookup.
    pub fn of_verified(lookup: &Taught<VerifiedLookup>, zone: &TimeZone) -> Self {
        let VerifiedLookup {
            question,
            date,
            tool,
            arguments,
            ..
        } = &lookup.content;
        let noon = date.and_then(|date| zone.to_timestamp(date.at(12, 0, 0, 0)).ok());
        Self {
            question: question.clone(),
            asked_at: noon,
            reference: Some(ReferenceCall::new(tool, arguments)),
            verified_as: Some(lookup.shown().name),
            ..Self::default()
        }
    }

    pub fn trial(&self) -> Trial {
        Trial {
            asker: self.asker.as_ref().and_then(CaseAsker::under_the_rules),
            asker_name: self.asker.as_ref().map(|asker| asker.name.clone()),
            asked_at: self.asked_at,
            without: self.verified_as.clone(),
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.question.trim().is_empty(), "`question` is empty");
        if let Some(reference) = &self.reference {
            reference.call().context("[reference]")?;
        }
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

    /// The result of the same call. Any other call would have had other rows, so it gets none.
    pub fn replay(&self, tool: &ToolId, arguments: &Value) -> Result<Output, CallError> {
        let failure = |message: &str| CallError {
            kind: CallErrorKind::Reported,
            message: message.into(),
        };
        let is_of_tool =
            |result: &&Recorded| is_name_of(&result.tool, &ToolRef::Server(tool.clone()));
        let result = self
            .results
            .iter()
            .filter(is_of_tool)
            .find(|result| result.answers(arguments))
            .ok_or_else(|| {
                failure("this case has no recorded result of a call with these arguments")
            })?;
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
    /// A result that was written without arguments answers any call that has no SQL.
    fn answers(&self, arguments: &Value) -> bool {
        match serde_json::from_str(&self.arguments) {
            Ok(recorded) => are_same_arguments(&recorded, arguments),
            Err(_) => {
                let mut values = arguments
                    .as_object()
                    .into_iter()
                    .flat_map(|fields| fields.values());
                !values.any(|value| value.as_str().is_some_and(harness::sql::is_select))
            }
        }
    }
}

impl CaseAsker {
    fn of(exchange: &Exchange) -> Self {
        let membership = exchange.membership.as_ref();
        Self {
            platform: exchange.platform,
            user: exchange.user.clone(),
            name: exchange.user_name.clone(),
            channel: exchange.channel.clone(),
            private: exchange.private,
            groups: membership.map(|membership| membership.groups.clone()),
            outsider: membership.is_some_and(|membership| membership.standing != Standing::Member),
        }
    }

    fn under_the_rules(&self) -> Option<Asker> {
        Some(Asker {
            platform: self.platform,
            user: self.user.clone(),
            name: self.name.clone(),
            groups: self.groups.clone()?,
            standing: if self.outsider {
                Standing::Outsider
            } else {
                Standing::Member
            },
            channel: self.channel.clone(),
            channel_name: String::new(),
            private: self.private,
        })
    }
}

impl ReferenceCall {
    pub fn new(tool: &ToolId, arguments: &Value) -> Self {
        Self {
            tool: tool.to_string(),
            arguments: arguments_to_toml(arguments),
        }
    }

    pub fn call(&self) -> Result<(ToolId, Value)> {
        let (server, name) = self
            .tool
            .split_once('/')
            .context("`tool` must be written as \"SERVER/TOOL\"")?;
        Ok((
            ToolId::new(server, name),
            arguments_from_toml(&self.arguments)?,
        ))
    }
}

fn was_called(tool: &str, exchange: &Exchange) -> bool {
    exchange
        .lookups
        .iter()
        .any(|lookup| lookup.status == LookupStatus::Ok && is_name_of(tool, &lookup.tool))
}

/// Whether a case means this tool, by its label or by its bare name.
fn is_name_of(written: &str, tool: &ToolRef) -> bool {
    written == tool.name() || written == tool.to_string()
}
