//! What an adapter hands to the harness.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::exchange::Platform;

/// A private conversation ends after a pause this long.
pub const IDLE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Names the message or command, so that a second delivery of it is known.
    pub origin: String,
    pub asker: Asker,
    pub conversation: String,
    pub text: String,
    /// What people wrote in the thread before.
    pub quoted: String,
    pub terms: Terms,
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

/// From the least trusted to the most.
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
pub struct Terms {
    /// It starts its conversation, so there is no history to read.
    pub opens: bool,
    /// Its conversation ends after [`IDLE`].
    pub ends_when_idle: bool,
    /// A schedule asked it: it has no per-user limit, and a failed lookup withholds the report.
    pub scheduled: bool,
    /// How many files came with it. None can be read.
    pub attachments: usize,
}

impl Asker {
    /// Whose allowance this question counts against.
    pub fn key(&self) -> String {
        format!("{}:{}", self.platform, self.user)
    }
}

impl Terms {
    pub fn limits_user(&self, asker: &Asker) -> bool {
        !self.scheduled && asker.platform != Platform::Terminal
    }
}
