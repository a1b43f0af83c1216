//! The host's own tools, which work only on what the host already holds.
//!
//! To add one, write its file and give it a variant of [`HostTool`] here. Offering it, calling it,
//! recording it and naming it in a receipt all follow from that.

mod query;
mod show;

use async_trait::async_trait;
use serde_json::{Value, json};
use strum::{EnumIter, IntoEnumIterator};

use super::Lookup;
use super::shared_evidence::SharedEvidence;
use crate::evidence::{Evidence, ResultForModel};
use crate::model::ToolSpec;

/// Every tool that the host runs itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum HostTool {
    Query,
    Show,
}

/// What a host tool has to work with.
pub(super) struct HostContext<'a> {
    pub evidence: &'a SharedEvidence,
}

/// What each host tool's file provides.
#[async_trait]
pub(super) trait Behaviour: Sync {
    /// It has no `__`, which marks a server's tool.
    fn name(&self) -> &'static str;

    fn description(&self) -> &'static str;

    /// The schema of each parameter, by name. All are required.
    fn parameters(&self) -> Value;

    /// An error is text for the model, so that it can correct its call.
    async fn run(
        &self,
        arguments: &Value,
        context: HostContext<'_>,
    ) -> Result<ResultForModel, String>;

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
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|tool| tool.name() == name)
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
