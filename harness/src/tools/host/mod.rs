//! The host's own tools, which work only on what the host already holds.
//!
//! To add one, write its file and give it a variant of [`HostTool`] here. Offering it, calling it,
//! recording it and naming it in a receipt all follow from that.

mod call_tool;
mod propose;
mod query;
mod search_notes;
mod search_tools;
mod show;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use strum::{EnumIter, IntoEnumIterator};

pub(super) use self::call_tool::unwrapped;
pub use self::propose::proposed_note;
use super::Lookup;
use super::directory::ToolDirectory;
use super::shared_evidence::SharedEvidence;
use crate::evidence::{Evidence, ResultForModel};
use crate::knowledge::KnowledgeView;
use crate::model::ToolSpec;
use crate::scrub::Scrubber;

/// Every tool that the host runs itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum HostTool {
    Query,
    Show,
    SearchNotes,
    Propose,
    SearchTools,
    CallTool,
}

/// What decides which host tools can be of use to an audience.
#[derive(Clone, Copy)]
pub(super) struct HostNeeds {
    pub searches_tools: bool,
    pub searches_notes: bool,
    pub takes_proposals: bool,
}

/// What a host tool gave.
pub(super) struct HostOutput {
    pub for_model: ResultForModel,
    /// What the audit keeps, if that is not the same text.
    pub for_audit: Option<String>,
}

/// What a host tool has to work with.
pub(super) struct HostContext<'a> {
    pub evidence: &'a SharedEvidence,
    pub knowledge: &'a Arc<KnowledgeView>,
    pub directory: Option<&'a Arc<ToolDirectory>>,
    pub scrubber: &'a Scrubber,
}

/// What each host tool's file provides.
#[async_trait]
pub(super) trait Behaviour: Sync {
    /// It has no `__`, which marks a server's tool.
    fn name(&self) -> &'static str;

    fn description(&self) -> &'static str;

    /// The schema of each parameter, by name. All are required.
    fn parameters(&self) -> Value;

    fn is_of_use(&self, _needs: HostNeeds) -> bool {
        true
    }

    /// Whether it works on the team's data. Only such a call is among an answer's sources.
    fn reads_data(&self) -> bool {
        true
    }

    /// An error is text for the model, so that it can correct its call.
    async fn run(&self, arguments: &Value, context: HostContext<'_>) -> Result<HostOutput, String>;

    /// None if its results are of no use to later questions.
    fn recaller(&self) -> Option<Recaller> {
        None
    }
}

/// Puts an earlier question's result back into the evidence, and describes the tables that it became.
pub(super) type Recaller = fn(&Lookup, &mut Evidence) -> Option<String>;

impl HostTool {
    pub(super) fn behaviour(self) -> &'static dyn Behaviour {
        match self {
            Self::Query => &query::QueryResults,
            Self::Show => &show::ShowResults,
            Self::SearchNotes => &search_notes::SearchNotes,
            Self::Propose => &propose::ProposeNote,
            Self::SearchTools => &search_tools::SearchTools,
            Self::CallTool => &call_tool::CallTool,
        }
    }

    pub(super) fn offered(needs: HostNeeds) -> Vec<Self> {
        Self::iter()
            .filter(|tool| tool.behaviour().is_of_use(needs))
            .collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::iter().find(|tool| tool.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.behaviour().name()
    }

    pub(super) fn spec(self) -> ToolSpec {
        let behaviour = self.behaviour();
        let parameters = behaviour.parameters();
        let names: Vec<_> = parameters
            .as_object()
            .into_iter()
            .flat_map(|object| object.keys())
            .collect();
        ToolSpec {
            name: behaviour.name().to_owned(),
            description: behaviour.description().to_owned(),
            schema: json!({"type": "object", "required": names, "properties": parameters}),
        }
    }
}

impl From<ResultForModel> for HostOutput {
    fn from(for_model: ResultForModel) -> Self {
        Self {
            for_model,
            for_audit: None,
        }
    }
}

/// An argument that must be text, and not blank.
fn text_argument(arguments: &Value, name: &str) -> Result<String, String> {
    let text = arguments[name]
        .as_str()
        .map(str::trim)
        .filter(|text| !text.is_empty());
    text.map(str::to_owned)
        .ok_or_else(|| format!("`{name}` must be a string that is not empty."))
}
