//! One call and its result, as the audit holds them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{AsRefStr, Display, EnumString, VariantNames};

use super::ToolRef;
use crate::evidence::ToolResult;

/// One call that the model asked for, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lookup {
    #[serde(flatten)]
    pub tool: ToolRef,
    pub arguments: Value,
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
