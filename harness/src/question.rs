//! What an adapter hands to the harness.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::platform::Platform;

/// The user that a schedule asks as.
pub const SCHEDULE_USER: &str = "schedule";
/// A private conversation ends after a pause this long.
pub const IDLE: SignedDuration = SignedDuration::from_hours(1);

/// A question that has yet to be recorded.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Names the message or command, so that a second delivery of it is known.
    pub origin: String,
    pub asker: Asker,
    pub conversation: String,
    pub text: String,
    /// What people wrote in the thread before.
    pub quoted: String,
    pub options: QuestionOptions,
    /// The platform shows an error unless this gets a reply, even in a flood.
    pub needs_reply: bool,
    /// Where the reply goes. Only the adapter reads it.
    pub reply: String,
}

/// Who asks, and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Asker {
    pub platform: Platform,
    pub user: String,
    pub name: String,
    /// Slack user groups, or Discord roles.
    pub groups: Vec<String>,
    pub standing: Standing,
    /// A thread counts as its channel.
    pub channel: String,
    pub channel_name: String,
    /// Only the asker sees the reply.
    pub private: bool,
}

/// How far an asker belongs to the team, from the least trusted to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Standing {
    /// The platform would not say.
    #[default]
    Unknown,
    /// In none of the listed Discord servers.
    Stranger,
    /// A guest, someone from another organisation, or anyone in a channel shared with one.
    Outsider,
    Member,
}

/// How a question is to be handled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QuestionOptions {
    /// It starts its conversation, so there is no history to read.
    pub opens: bool,
    /// Its conversation ends after [`IDLE`].
    pub ends_when_idle: bool,
    /// A schedule asked it, so a failed lookup withholds the report.
    pub scheduled: bool,
    /// How many files came with it. None can be read.
    pub attachments: usize,
    /// Set for a test, which is recorded as the terminal's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Box<Trial>>,
}

/// Whom and when a test takes a question to be from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    /// Whose rules apply. None gives every tool.
    pub asker: Option<Asker>,
    pub asker_name: Option<String>,
    pub asked_at: Option<Timestamp>,
    /// A verified lookup that the model is not to be shown.
    pub without: Option<String>,
}

/// What the access rules went by, beside the asker's id and place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskerMembership {
    pub groups: Vec<String>,
    pub standing: Standing,
}

impl Asker {
    /// Whose allowance this question counts against.
    pub fn key(&self) -> String {
        allowance_key(self.platform, &self.user)
    }

    pub fn has_own_limits(&self) -> bool {
        has_own_limits(self.platform, &self.user)
    }
}

impl QuestionOptions {
    /// The pause that ends its conversation, if any does.
    pub fn idle_limit(&self) -> Option<SignedDuration> {
        self.ends_when_idle.then_some(IDLE)
    }
}

/// The name under which one user's rate and tokens are stored.
pub fn allowance_key(platform: Platform, user: &str) -> String {
    format!("{platform}:{user}")
}

/// Whether the per-user limits apply to the user with this [`allowance_key`].
pub fn key_has_own_limits(key: &str) -> bool {
    let Some((platform, user)) = key.split_once(':') else {
        return false;
    };
    platform
        .parse()
        .is_ok_and(|platform| has_own_limits(platform, user))
}

/// The terminal and the schedules are the admin's own, so only the team's budget limits them.
fn has_own_limits(platform: Platform, user: &str) -> bool {
    platform != Platform::Terminal && user != SCHEDULE_USER
}
