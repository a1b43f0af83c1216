//! Slack: the Web API, response URLs, and events over Socket Mode or signed HTTP requests.

mod blocks;
mod delivery;
mod people;
mod web;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::routing::{any, get, post};
pub use delivery::signed;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::chat::{Names, Platform};
use crate::chat_state::{ChatState, unique_micros};
use crate::server::Server;
use crate::{Chat, File, Port, Post, merged};

pub const BOT_TOKEN: &str = "xoxb-Hn5cVw9LsY3bQe7d";
pub const APP_TOKEN: &str = "xapp-Rf2kPz6GmU8tJa4x";
pub const SIGNING_SECRET: &str = "Bd7yNq3XwK9sLc5vTg1h";
pub const WORKSPACE: &str = "T0LUNCH01";
const APP: &str = "A0LUNCH01";
const BOT_ID: &str = "B0LUNCHBOT";
const NAMES: Names = Names {
    platform: "slack",
    alice: "U0ALICE01",
    bob: "U0BOB0001",
    bot: "U0LUNCHBOT",
    team: "S0KITCHEN1",
    channel: "C0SUPPORT1",
    other_channel: "C0RANDOM01",
    post_call: "chat.postMessage",
    edit_call: "chat.update",
};

/// What only Slack has. For the rest, see [`Slack::chat`].
pub struct Slack {
    shared: Arc<Shared>,
    server: Server,
}

#[derive(Default)]
struct Shared {
    origin: String,
    chat_state: ChatState,
    link: Mutex<delivery::Link>,
    /// Fields laid over the defaults, by user or channel id.
    profiles: Mutex<HashMap<String, Value>>,
    team: Mutex<Vec<String>>,
    withheld_scopes: Mutex<Vec<&'static str>>,
    /// By trigger id, which also ends the response URL.
    triggers: Mutex<HashMap<String, Trigger>>,
    /// Files not yet shared, with their promised length.
    uploads: Mutex<HashMap<String, (File, usize)>>,
}

/// A command or a press, to which the bot may respond.
#[derive(Clone)]
struct Trigger {
    user: String,
    channel: String,
    /// What `replace_original` replaces.
    original: Option<String>,
    is_press: bool,
    uses: usize,
    at: Instant,
}

impl Default for Slack {
    fn default() -> Self {
        let port = Port::reserve();
        let shared = Arc::new(Shared {
            origin: port.origin(),
            ..Shared::default()
        });
        let router = Router::new()
            .route("/api/{*method}", any(web::api))
            .route("/respond/{trigger}", post(web::response_url))
            .route("/upload/{file}", post(web::upload))
            .route("/link", get(delivery::link));
        Self {
            server: Server::http(port, router.with_state(shared.clone())),
            shared,
        }
    }
}

impl Slack {
    pub fn chat(&self) -> Chat {
        Chat::new(self.shared.clone(), &NAMES)
    }

    /// Leaves a scope out of those that replies list. Calls that need it still work.
    pub fn withhold_scope(&self, scope: &'static str) {
        self.shared.withheld_scopes.lock().push(scope);
    }

    pub fn api_url(&self) -> String {
        format!("{}/api", self.shared.origin)
    }

    /// Lays `fields` over a user or channel: `is_restricted`, `team_id`, `is_ext_shared`, `is_member`…
    pub fn describe(&self, id: &str, fields: Value) {
        self.shared.profiles.lock().insert(id.into(), fields);
    }

    /// Sends any event of the Events API.
    pub fn event(&self, event: Value) {
        self.shared.event(event, 0);
    }

    /// Alice opens the agent view, which starts a thread in her direct messages. Returns its first message.
    pub fn open_agent_view(&self) -> Post {
        let id = timestamp();
        let channel = self.shared.direct_channel(NAMES.alice);
        let thread =
            json!({"user_id": NAMES.alice, "context": {}, "channel_id": channel, "thread_ts": id});
        let body = json!({"subtype": "assistant_app_thread"});
        let post = Post {
            id,
            channel,
            user: NAMES.bot.into(),
            text: "New chat".into(),
            body,
            ..Post::default()
        };
        self.shared.chat_state.save_post(post.clone());
        self.event(
            json!({"type": "assistant_thread_started", "assistant_thread": thread, "event_ts": post.id}),
        );
        post
    }

    /// Sends a payload of this Socket Mode type as it is.
    pub fn deliver(&self, kind: &'static str, payload: Value) {
        self.shared.deliver(kind, payload, 0);
    }

    /// From now on, POSTs everything to this URL in place of the socket.
    pub fn deliver_to(&self, url: &str) {
        self.shared.link.lock().request_url = Some(url.into());
    }

    /// How many envelopes the bot has not acknowledged.
    pub fn unacknowledged(&self) -> usize {
        self.shared.link.lock().unacknowledged.len()
    }

    /// Asks the bot to reconnect, as Slack does every few hours, and closes the socket.
    pub fn refresh_socket(&self) {
        for socket in self.shared.link.lock().sockets.drain(..) {
            socket.send(&json!({"type": "disconnect", "reason": "refresh_requested", "debug_info": {"host": "double"}}));
            socket.close(1001);
        }
    }

    /// Ends the life of each response URL so far.
    pub fn expire_response_urls(&self) {
        self.shared.triggers.lock().clear();
    }

    pub fn stop(&self) {
        self.server.stop();
    }

    pub fn start(&self) {
        self.server.start();
    }
}

impl Shared {
    fn user(&self, id: &str) -> Value {
        let name = id.to_lowercase();
        let defaults = json!({"id": id, "team_id": WORKSPACE, "name": name, "real_name": name, "deleted": false,
            "tz": "Europe/London", "profile": {"real_name": name, "display_name": name, "team": WORKSPACE},
            "is_bot": id == NAMES.bot, "is_restricted": false, "is_ultra_restricted": false});
        self.described(id, defaults)
    }

    fn channel(&self, id: &str) -> Value {
        let defaults = match direct_with(id) {
            Some(user) => {
                json!({"id": id, "created": 1, "is_im": true, "is_org_shared": false, "user": user})
            }
            None => {
                json!({"id": id, "created": 1, "name": id.to_lowercase(), "is_channel": true, "is_im": false,
                "is_mpim": false, "is_private": false, "is_archived": false, "is_member": true,
                "is_shared": false, "is_ext_shared": false, "is_org_shared": false})
            }
        };
        self.described(id, defaults)
    }

    fn described(&self, id: &str, defaults: Value) -> Value {
        merged(
            defaults,
            self.profiles.lock().get(id).cloned().unwrap_or(json!({})),
        )
    }

    fn is_marked(&self, id: &str, field: &str, value: bool) -> bool {
        self.profiles
            .lock()
            .get(id)
            .is_some_and(|fields| fields[field] == value)
    }
}

/// The person in a direct-message channel.
fn direct_with(channel: &str) -> Option<String> {
    channel.strip_prefix('D').map(|rest| format!("U{rest}"))
}

fn timestamp() -> String {
    let now = unique_micros();
    format!("{}.{:06}", now / 1_000_000, now % 1_000_000)
}
