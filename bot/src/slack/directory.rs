//! Who a Slack user is and what kind of place a channel is, remembered for a minute.

use std::sync::Arc;
use std::time::Duration;

use harness::access::{Rule, Selector};
use harness::platform::{Platform, PlatformId};
use harness::question::{Asker, Standing};
use moka::future::Cache;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::api::SlackApi;
use crate::chat::SendError;
use crate::chat::retry::retry_briefly;

const MAX_CACHED: u64 = 4096;
const CACHE_LIFE: Duration = Duration::from_mins(1);

/// Looks up users, channels and user groups, and caches what Slack says of them.
pub struct SlackDirectory {
    me: OnceCell<BotIdentity>,
    people: Cache<String, Arc<SlackUser>>,
    channels: Cache<String, Arc<SlackChannel>>,
    groups: Cache<String, Arc<Vec<String>>>,
}

/// The bot's own user and workspace, from `auth.test`.
#[derive(Deserialize)]
pub struct BotIdentity {
    pub user_id: String,
    pub team_id: String,
    #[serde(default)]
    pub team: String,
}

/// A user, from `users.info`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SlackUser {
    name: String,
    real_name: Option<String>,
    team_id: String,
    deleted: bool,
    is_restricted: bool,
    is_ultra_restricted: bool,
    is_stranger: bool,
    enterprise_user: Option<EnterpriseUser>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EnterpriseUser {
    teams: Vec<String>,
}

/// A channel, from `conversations.info`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SlackChannel {
    pub name: String,
    is_ext_shared: bool,
    is_pending_ext_shared: bool,
}

/// The response of any of the three methods that [`read`] calls. Each fills one field.
#[derive(Default, Deserialize)]
#[serde(default)]
struct InfoResponse {
    user: SlackUser,
    channel: SlackChannel,
    users: Vec<String>,
}

impl Default for SlackDirectory {
    fn default() -> Self {
        fn cache<V: Clone + Send + Sync + 'static>() -> Cache<String, V> {
            Cache::builder()
                .max_capacity(MAX_CACHED)
                .time_to_live(CACHE_LIFE)
                .build()
        }
        Self {
            me: OnceCell::new(),
            people: cache(),
            channels: cache(),
            groups: cache(),
        }
    }
}

impl SlackDirectory {
    pub async fn me(&self, api: &SlackApi) -> Result<&BotIdentity, SendError> {
        self.me
            .get_or_try_init(|| async { api.post("auth.test", &json!({})).await })
            .await
    }

    /// `shared` is what the event itself said of the channel. `private` is whether the reply will be.
    pub async fn asker(
        &self,
        api: &SlackApi,
        rules: &[Rule],
        user: &str,
        channel: &str,
        shared: Option<bool>,
        private: bool,
    ) -> Asker {
        let (me, person, place, groups) = tokio::join!(
            self.me(api),
            self.person(api, user),
            self.channel(api, channel),
            self.groups(api, rules, user)
        );
        let shared = match &place {
            Ok(place) => Some(place.is_shared() || shared == Some(true)),
            // An ephemeral reply reaches nobody else, even in a channel that the bot cannot see.
            Err(error) if private && matches!(**error, SendError::Refused(_)) => {
                shared.or(Some(false))
            }
            Err(_) => shared,
        };
        let standing = match (me, &person, shared) {
            (Ok(me), Ok(person), Some(false)) if person.is_full_member_of(&me.team_id) => {
                Standing::Member
            }
            (Ok(_), Ok(_), Some(_)) => Standing::Outsider,
            _ => Standing::Unknown,
        };
        if standing == Standing::Unknown {
            for error in [person.as_ref().err(), place.as_ref().err()]
                .into_iter()
                .flatten()
            {
                tracing::warn!("cannot tell whether an asker is a member: {error}");
            }
        }
        Asker {
            platform: Platform::Slack,
            user: user.into(),
            name: person.map_or_else(|_| user.into(), |person| person.shown_name()),
            groups,
            standing,
            channel: channel.into(),
            channel_name: place.map(|place| place.name.clone()).unwrap_or_default(),
            private,
        }
    }

    pub async fn person(
        &self,
        api: &SlackApi,
        user: &str,
    ) -> Result<Arc<SlackUser>, Arc<SendError>> {
        let fetch = async { Ok(Arc::new(read(api, "users.info", "user", user).await?.user)) };
        self.people.try_get_with_by_ref(user, fetch).await
    }

    pub async fn channel(
        &self,
        api: &SlackApi,
        channel: &str,
    ) -> Result<Arc<SlackChannel>, Arc<SendError>> {
        let fetch = async {
            let response = read(api, "conversations.info", "channel", channel).await?;
            Ok(Arc::new(response.channel))
        };
        self.channels.try_get_with_by_ref(channel, fetch).await
    }

    /// Which of the groups that the rules name hold this user.
    async fn groups(&self, api: &SlackApi, rules: &[Rule], user: &str) -> Vec<String> {
        let mut joined = Vec::new();
        let selectors = rules.iter().flat_map(|rule| rule.groups.iter().flatten());
        let named: Vec<_> = selectors
            .filter_map(Selector::id)
            .filter(|group| group.platform == Platform::Slack)
            .collect();
        for PlatformId { id: group, .. } in named {
            let fetch = async {
                let response = read(api, "usergroups.users.list", "usergroup", group).await?;
                Ok::<_, SendError>(Arc::new(response.users))
            };
            match self.groups.try_get_with_by_ref(group, fetch).await {
                Ok(members) if members.iter().any(|member| member == user) => {
                    joined.push(group.clone())
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("the rules for the group {group} match nobody for now: {error}")
                }
            }
        }
        joined
    }
}

impl SlackUser {
    pub fn shown_name(&self) -> String {
        match &self.real_name {
            Some(real_name) if !real_name.is_empty() => real_name.clone(),
            _ => self.name.clone(),
        }
    }

    fn is_full_member_of(&self, team: &str) -> bool {
        let in_team = self.team_id == team
            || self
                .enterprise_user
                .iter()
                .flat_map(|user| &user.teams)
                .any(|joined| joined == team);
        in_team
            && !(self.deleted || self.is_restricted || self.is_ultra_restricted || self.is_stranger)
    }
}

impl SlackChannel {
    pub fn is_shared(&self) -> bool {
        self.is_ext_shared || self.is_pending_ext_shared
    }
}

async fn read(
    api: &SlackApi,
    method: &str,
    key: &str,
    id: &str,
) -> Result<InfoResponse, SendError> {
    let query = [(key, id)];
    retry_briefly(|| api.get(method, &query)).await
}
