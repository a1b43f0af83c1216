//! One question and all that came of it: what is stored, exported and rendered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabular::Table;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub id: String,
    pub asked_at: Timestamp,
    pub platform: Platform,
    pub channel: String,
    pub channel_name: String,
    pub user: String,
    pub user_name: String,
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
    pub model: String,
    pub tokens: Tokens,
    pub duration_ms: i64,
    pub ratings: Vec<Rating>,
    /// The content was removed, on request or by retention.
    pub erased: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lookup {
    /// Empty for the host's own tools, and for a name that the model invented.
    pub server: String,
    pub tool: String,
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

/// Something that the host tells the asker, whatever the model says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub text: String,
}

/// Rows that the host draws beside the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exhibit {
    pub form: Form,
    pub title: String,
    pub table: Table,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerState {
    pub server: String,
    pub up: bool,
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// Input that was not read from the provider's cache.
    pub input: i64,
    pub cached: i64,
    pub output: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rating {
    pub user: String,
    pub helpful: bool,
    pub reason: String,
    pub at: Timestamp,
}

/// Declares an enum whose variants are stored and exported under these names. The first is the default.
macro_rules! named {
    ($kind:ident { $first:ident = $first_name:literal $(, $variant:ident = $name:literal)* $(,)? }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $kind {
            #[default]
            #[serde(rename = $first_name)]
            $first,
            $(#[serde(rename = $name)] $variant),*
        }

        impl $kind {
            pub const NAMES: &[&str] = &[$first_name $(, $name)*];

            pub fn as_str(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $kind {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> anyhow::Result<Self> {
                match text {
                    $first_name => Ok(Self::$first),
                    $($name => Ok(Self::$variant),)*
                    _ => anyhow::bail!("{text:?} is not one of {}", Self::NAMES.join(", ")),
                }
            }
        }
    };
}

named!(Platform { Terminal = "terminal", Slack = "slack", Discord = "discord" });
named!(Outcome {
    Pending = "pending",
    Answered = "answered",
    Denied = "denied",
    RateLimited = "rate_limited",
    Unavailable = "unavailable",
    Failed = "failed",
    Stopped = "stopped",
});
named!(LookupStatus { Pending = "pending", Ok = "ok", Error = "error", Refused = "refused" });
named!(NoticeKind {
    ServerDown = "server_down",
    ToolHeld = "tool_held",
    ToolError = "tool_error",
    Truncated = "truncated",
    Unverified = "unverified",
    Limit = "limit",
    NoLookup = "no_lookup",
});
named!(Form { Table = "table", Csv = "csv", Bar = "bar", Line = "line" });

impl Lookup {
    /// The size of its result.
    pub fn bytes(&self) -> usize {
        self.result.len() + self.structured.as_ref().map_or(0, String::len)
    }
}

impl Tokens {
    /// What counts against a budget: cached input counts a tenth.
    pub fn billed(self) -> i64 {
        self.input + self.cached / 10 + self.output
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
    }
}
