//! The places that questions come from, and the ids that they give people and channels.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumString, VariantNames};

/// Where a question was asked.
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
pub enum Platform {
    #[default]
    Terminal,
    Slack,
    Discord,
}

/// The id of a user, group or channel, with the platform that gave it. It displays as the bare id.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct PlatformId {
    pub platform: Platform,
    pub id: String,
}

impl PlatformId {
    pub fn is(&self, platform: Platform, id: &str) -> bool {
        self.platform == platform && self.id == id
    }
}

impl From<String> for PlatformId {
    /// Admins write bare ids, so this is the one place that tells a platform by the look of its ids.
    /// Discord's are numbers, and Slack's begin with a letter.
    fn from(id: String) -> Self {
        let is_number = id.starts_with(|c: char| c.is_ascii_digit());
        let platform = if is_number {
            Platform::Discord
        } else {
            Platform::Slack
        };
        Self { platform, id }
    }
}

impl fmt::Display for PlatformId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.id)
    }
}
