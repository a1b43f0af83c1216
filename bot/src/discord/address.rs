//! Where a reply goes in Discord.

use serde::{Deserialize, Serialize};
use serenity::all::{ChannelId, MessageId, UserId};

use crate::chat::SendError;

// An id is a count of milliseconds since Discord's epoch, followed by 22 other bits.
const DISCORD_EPOCH_MS: i64 = 1_420_070_400_000;
const ID_TIME_SHIFT: u32 = 22;
/// How far Discord's clock may be behind ours.
const CLOCK_MARGIN_MS: i64 = 60_000;

/// Where a reply goes. Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiscordAddress {
    /// A thread to start on the question, which gives the thread its id.
    Thread {
        channel: ChannelId,
        question: MessageId,
        title: String,
        started: bool,
        /// Whether an attempt to start it has failed.
        #[serde(skip)]
        has_failed: bool,
    },
    /// After the message `since`, and as a reply to it if `replies`.
    Channel {
        channel: ChannelId,
        since: MessageId,
        replies: bool,
    },
    /// A deferred command or press. Its token lasts 15 minutes.
    Interaction {
        token: String,
        channel: ChannelId,
        since: MessageId,
        user: UserId,
        ephemeral: bool,
        can_share: bool,
    },
    /// A direct message whose channel has yet to be opened.
    Direct { user: UserId, since: MessageId },
}

impl DiscordAddress {
    /// For a post that replies to no message.
    pub fn channel(channel: ChannelId) -> Self {
        let since_ms = jiff::Timestamp::now().as_millisecond() - DISCORD_EPOCH_MS - CLOCK_MARGIN_MS;
        Self::Channel {
            channel,
            since: MessageId::new(since_ms.max(1).unsigned_abs() << ID_TIME_SHIFT),
            replies: false,
        }
    }

    /// The channel and id of a message that was posted at this address.
    pub fn locate(&self, id: &str) -> Result<(ChannelId, MessageId), SendError> {
        let channel = match self {
            Self::Thread { question, .. } => ChannelId::new(question.get()),
            Self::Channel { channel, .. } => *channel,
            Self::Interaction { .. } | Self::Direct { .. } => return Err(SendError::Gone),
        };
        Ok((channel, id.parse().map_err(|_| SendError::Gone)?))
    }

    /// Where to go if this address is refused.
    pub fn fallback(&self) -> Option<Self> {
        match *self {
            Self::Thread {
                channel, question, ..
            } => Some(Self::Channel {
                channel,
                since: question,
                replies: true,
            }),
            Self::Interaction {
                user,
                since,
                ephemeral: true,
                ..
            } => Some(Self::Direct { user, since }),
            Self::Interaction { channel, since, .. }
            | Self::Channel {
                channel,
                since,
                replies: true,
            } => Some(Self::Channel {
                channel,
                since,
                replies: false,
            }),
            Self::Channel { .. } | Self::Direct { .. } => None,
        }
    }
}
