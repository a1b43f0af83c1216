//! What the host tells the asker, whatever the model says.

use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumString, VariantNames};

/// One sentence of the host's, shown beside an answer or in its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub text: String,
}

/// What a notice is about. Scripts rely on these names.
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
pub enum NoticeKind {
    ServerDown,
    ToolHeld,
    ToolError,
    Truncated,
    Stale,
    Unverified,
    Limit,
    NoLookup,
    /// The model proposed a note, which waits for an admin.
    Proposal,
}
