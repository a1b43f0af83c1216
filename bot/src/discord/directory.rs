//! Who a Discord user is, and which channel a thread belongs to.

use std::sync::Arc;
use std::time::Duration;

use harness::platform::Platform;
use harness::question::{Asker, Standing};
use moka::future::Cache;
use serenity::all::{ChannelId, GuildChannel, GuildId, Http, Member, RoleId, User, UserId};
use tokio::time::timeout;

use super::api::{UNKNOWN_MEMBER, UNKNOWN_USER, call_as, call_unless};
use crate::chat::retry::retry_briefly;
use crate::chat::{COMMAND_LOOKUP_TIMEOUT, CallKind, SendError};

/// The member flag of someone who joined by a guest invite.
const IS_GUEST: u32 = 1 << 4;
const MAX_CACHED_CHANNELS: u64 = 8192;
const MAX_CACHED_USERS: u64 = 4096;
const CHANNEL_LIFE: Duration = Duration::from_hours(1);
const FLAGS_LIFE: Duration = Duration::from_mins(10);
const MEMBERSHIP_LIFE: Duration = Duration::from_mins(1);

/// Looks up members and channels, and caches what Discord says of them.
pub struct DiscordDirectory {
    pub guilds: Vec<GuildId>,
    channels: Cache<ChannelId, Arc<DiscordChannel>>,
    members: Cache<UserId, Membership>,
    flags: Cache<(GuildId, UserId), u32>,
}

/// What the bot needs to know of a channel or thread.
#[derive(Default)]
pub struct DiscordChannel {
    pub guild: Option<GuildId>,
    pub name: String,
    /// For a thread or a forum post, the channel that it is in.
    pub parent: Option<ChannelId>,
}

/// What a user is in a server. The default is for a user who could not be looked up.
#[derive(Clone, Default)]
pub struct Membership {
    standing: Standing,
    roles: Vec<String>,
    nick: Option<String>,
}

impl Membership {
    /// `pending` is for someone who has yet to pass the server's screening.
    pub fn new(
        guild: GuildId,
        roles: &[RoleId],
        nick: Option<String>,
        pending: bool,
        flags: u32,
    ) -> Self {
        let standing = if pending || flags & IS_GUEST != 0 {
            Standing::Outsider
        } else {
            Standing::Member
        };
        let mut roles: Vec<_> = roles.iter().map(RoleId::to_string).collect();
        // The @everyone role has the server's id.
        roles.push(guild.to_string());
        Self {
            standing,
            roles,
            nick,
        }
    }

    pub fn of(guild: GuildId, member: &Member) -> Self {
        Self::new(
            guild,
            &member.roles,
            member.nick.clone(),
            member.pending,
            member.flags.bits(),
        )
    }

    pub fn stranger() -> Self {
        Self {
            standing: Standing::Stranger,
            ..Self::default()
        }
    }
}

impl DiscordDirectory {
    pub fn new(guilds: Vec<GuildId>) -> Self {
        Self {
            guilds,
            channels: Cache::builder()
                .max_capacity(MAX_CACHED_CHANNELS)
                .time_to_live(CHANNEL_LIFE)
                .build(),
            flags: Cache::builder()
                .max_capacity(MAX_CACHED_USERS)
                .time_to_live(FLAGS_LIFE)
                .build(),
            members: Cache::builder()
                .max_capacity(MAX_CACHED_USERS)
                .time_to_live(MEMBERSHIP_LIFE)
                .build(),
        }
    }

    pub async fn learn(&self, channel: &GuildChannel) {
        self.channels
            .insert(channel.id, Arc::new(channel.into()))
            .await;
    }

    pub async fn channel(
        &self,
        http: &Http,
        id: ChannelId,
    ) -> Result<Arc<DiscordChannel>, Arc<SendError>> {
        let fetch = async {
            let found = retry_briefly(|| {
                call_as(
                    CallKind::Directory,
                    "describe a channel",
                    http.get_channel(id),
                )
            })
            .await?
            .guild();
            Ok(Arc::new(
                found.as_ref().map(DiscordChannel::from).unwrap_or_default(),
            ))
        };
        self.channels.try_get_with(id, fetch).await
    }

    /// A member's flags, which mark a guest. serenity drops them from the member that comes with a message.
    pub async fn flags(&self, http: &Http, guild: GuildId, user: UserId) -> Option<u32> {
        let find = retry_briefly(|| {
            call_as(
                CallKind::Directory,
                "find a member",
                http.get_member(guild, user),
            )
        });
        let flags = self.flags.try_get_with((guild, user), async {
            find.await.map(|member| member.flags.bits())
        });
        flags
            .await
            .inspect_err(|error| tracing::warn!("cannot tell whether an asker is a guest: {error}"))
            .ok()
    }

    /// What a user is in all the listed servers together, for someone who writes from outside them.
    pub async fn membership(&self, http: &Http, user: UserId) -> Membership {
        let fetch = self.fetch_membership(http, user);
        match self.members.try_get_with(user, fetch).await {
            Ok(membership) => membership,
            Err(error) => {
                tracing::warn!("cannot tell whether an asker is a member: {error}");
                Membership::default()
            }
        }
    }

    async fn fetch_membership(&self, http: &Http, user: UserId) -> Result<Membership, SendError> {
        let not_a_member = [UNKNOWN_MEMBER, UNKNOWN_USER];
        let mut combined = Membership::stranger();
        for &guild in &self.guilds {
            let find = || {
                call_unless(
                    CallKind::Directory,
                    "find a member",
                    &not_a_member,
                    http.get_member(guild, user),
                )
            };
            match retry_briefly(find).await {
                Ok(Some(member)) => {
                    let in_guild = Membership::of(guild, &member);
                    combined.standing = combined.standing.max(in_guild.standing);
                    combined.roles.extend(in_guild.roles);
                }
                Ok(None) => {}
                Err(SendError::Refused(why)) => {
                    tracing::warn!("{why}; is the bot in the server {guild}?");
                }
                Err(error) => return Err(error),
            }
        }
        Ok(combined)
    }

    /// `place` is None in a direct message, and where the bot cannot see the channel.
    pub async fn asker(
        &self,
        http: &Http,
        user: &User,
        member: Membership,
        id: ChannelId,
        place: Option<&DiscordChannel>,
    ) -> Asker {
        let mut channel = id;
        let mut channel_name = String::new();
        // Rules name channels, so a thread counts as the channel that it is in.
        if let Some(parent) = place.and_then(|place| place.parent) {
            channel = parent;
            // Only the audit uses the name, so no acknowledgement waits long for it.
            if let Ok(Ok(parent)) =
                timeout(COMMAND_LOOKUP_TIMEOUT, self.channel(http, parent)).await
            {
                channel_name.clone_from(&parent.name);
            }
        } else if let Some(place) = place {
            channel_name.clone_from(&place.name);
        }
        Asker {
            platform: Platform::Discord,
            user: user.id.to_string(),
            name: member
                .nick
                .unwrap_or_else(|| user.display_name().to_owned()),
            groups: member.roles,
            standing: member.standing,
            channel: channel.to_string(),
            channel_name,
            private: false,
        }
    }
}

impl From<&GuildChannel> for DiscordChannel {
    fn from(channel: &GuildChannel) -> Self {
        // An ordinary channel's parent is its category.
        let is_thread = channel.thread_metadata.is_some();
        let parent = if is_thread { channel.parent_id } else { None };
        Self {
            guild: Some(channel.guild_id),
            name: channel.name.clone(),
            parent,
        }
    }
}
