//! One call and its result, as the audit holds them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{AsRefStr, Display, EnumString, VariantNames};

use super::ToolRef;
use crate::evidence::{self, ToolResult};

/// One call that the model asked for, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lookup {
    #[serde(flatten)]
    pub tool: ToolRef,
    pub arguments: Value,
    /// The name of the verified lookup that the host found this call to be.
    #[serde(default)]
    pub verified: Option<String>,
    pub status: LookupStatus,
    pub started_at: Timestamp,
    pub duration_ms: i64,
    /// The result's text, or what went wrong.
    pub result: String,
    /// The result's `structuredContent`, as JSON text.
    pub structured: Option<String>,
    pub rows: Option<i64>,
    /// The result is only part of what matched, or was cut short.
    pub partial: bool,
    /// For metrics. It is not stored.
    #[serde(skip)]
    pub timed_out: bool,
}

/// How far a lookup got. Scripts rely on these names.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    AsRefStr,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LookupStatus {
    Pending,
    Ok,
    Error,
    /// It never left the host.
    Refused,
}

impl Lookup {
    /// A call that starts now.
    pub fn new(tool: ToolRef, arguments: Value) -> Self {
        Self {
            tool,
            arguments,
            verified: None,
            status: LookupStatus::Pending,
            started_at: Timestamp::now(),
            duration_ms: 0,
            result: String::new(),
            structured: None,
            rows: None,
            partial: false,
            timed_out: false,
        }
    }

    /// The size of its result.
    pub fn bytes(&self) -> usize {
        self.result.len() + self.structured.as_ref().map_or(0, String::len)
    }

    pub fn as_result(&self) -> ToolResult<'_> {
        ToolResult {
            tool: self.tool.name(),
            arguments: &self.arguments,
            text: &self.result,
            structured: self.structured.as_deref(),
        }
    }
}

/// The positions of the lookups that are pages of a result which was read to its end.
///
/// A page is recorded as partial before the next is asked for, so this is worked out from the results.
pub fn pages_of_whole_results(lookups: &[Lookup]) -> Vec<usize> {
    let is_result = |lookup: &Lookup| {
        lookup.status == LookupStatus::Ok && matches!(lookup.tool, ToolRef::Server(_))
    };
    let mut pages = Vec::new();
    for (position, lookup) in lookups.iter().enumerate() {
        let mut same_tool = lookups
            .iter()
            .filter(|other| other.tool == lookup.tool && is_result(other));
        // Most tools give no pages, and their results are not read again.
        let may_be_paged =
            same_tool.clone().any(|other| other.partial) && same_tool.any(|other| !other.partial);
        if is_result(lookup) && may_be_paged {
            pages.push((position, lookup.as_result()));
        }
    }
    evidence::in_whole_runs(pages)
}
