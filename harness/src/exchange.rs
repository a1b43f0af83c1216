//! One question and all that came of it: what is stored, exported and rendered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumString, VariantNames};

use crate::exhibit::Exhibit;
use crate::knowledge::ShownKnowledge;
use crate::model::Tokens;
use crate::notice::Notice;
use crate::platform::Platform;
use crate::question::AskerMembership;
use crate::tools::Lookup;

/// One question, with its lookups, its ending and its ratings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub id: String,
    pub asked_at: Timestamp,
    pub platform: Platform,
    pub channel: String,
    pub channel_name: String,
    pub user: String,
    pub user_name: String,
    /// None if there were no access rules.
    #[serde(default)]
    pub membership: Option<AskerMembership>,
    pub conversation: String,
    /// Only the asker sees the reply.
    pub private: bool,
    pub question: String,
    /// What people wrote in the thread before the question.
    pub quoted: String,
    /// The model's checked answer, in Markdown.
    pub answer: Option<String>,
    pub outcome: Outcome,
    /// Why there is no answer, in the host's words.
    pub reason: Option<String>,
    pub lookups: Vec<Lookup>,
    pub notices: Vec<Notice>,
    pub unverified: Vec<String>,
    pub exhibits: Vec<Exhibit>,
    /// The tools on offer, as `server/tool`.
    pub tools: Vec<String>,
    pub servers: Vec<ServerState>,
    /// The notes and verified lookups that the model was shown with the question.
    #[serde(default)]
    pub knowledge: Vec<ShownKnowledge>,
    pub model: String,
    pub tokens: Tokens,
    pub duration_ms: i64,
    pub ratings: Vec<Rating>,
    /// The content was removed, on request or by retention.
    pub erased: bool,
}

/// Whether a server was up when a question ran, and if not, why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerState {
    pub server: String,
    pub up: bool,
    pub cause: Option<String>,
}

/// One person's opinion of an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rating {
    pub user: String,
    pub helpful: bool,
    pub reason: String,
    pub at: Timestamp,
}

/// How a question ended. Scripts rely on these names.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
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
pub enum Outcome {
    #[default]
    Pending,
    Answered,
    Denied,
    RateLimited,
    Unavailable,
    Failed,
    Stopped,
}

/// An earlier question and its answer, as a later question in the conversation is shown them.
pub struct EarlierAnswer {
    pub id: String,
    pub asked_at: Timestamp,
    pub user_name: String,
    pub question: String,
    pub answer: String,
    pub unverified: Vec<String>,
}
