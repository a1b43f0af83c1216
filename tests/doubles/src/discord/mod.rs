//! Discord: REST v10, and the gateway with one shard.

mod gateway;
mod interactions;
mod objects;
mod people;
mod rest;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::routing::{any, get};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::chat::Names;
use crate::chat_state::{ChatState, unique_micros};
use crate::server::Server;
use crate::{Chat, Port, Post, merged};

pub const TOKEN: &str = "MTAwMDAwMDAwMDAwMDAwMDAx.Gx4Kq2.Zp8vLm3TcW7nYb5RdH9s";
pub const GUILD: &str = "100000000000000002";
/// The role that Discord made for the bot.
pub const BOT_ROLE: &str = "100000000000000008";
pub const FORUM: &str = "100000000000000009";
const NAMES: Names = Names {
    platform: "discord",
    bot: "100000000000000001",
    channel: "100000000000000003",
    alice: "100000000000000004",
    bob: "100000000000000005",
    team: "100000000000000006",
    other_channel: "100000000000000007",
    post_call: "POST /channels/:id/messages",
    edit_call: "PATCH /channels/:id/messages/:id",
};

/// What only Discord has. For the rest, see [`Discord::chat`].
pub struct Discord {
    shared: Arc<Shared>,
    server: Server,
}

/// What a test may change, through [`Discord::set`].
#[derive(Clone)]
pub struct Settings {
    /// The privileged Message Content intent is switched on in the developer portal.
    pub message_content: bool,
    pub heartbeat_ms: u64,
    pub denied: Vec<Permission>,
    /// Users who are in no server with the bot.
    pub strangers: Vec<String>,
    /// Users who came by a guest invite.
    pub guests: Vec<String>,
    /// People accept no direct message from the bot.
    pub closed_direct_messages: bool,
    /// The gateway lists no threads when the bot connects, as it does not list archived ones.
    pub hides_threads: bool,
}

/// A permission that a test can deny. Its value is its bit in Discord's sets of permissions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Send = 11,
    SendInThreads = 38,
    CreateThreads = 35,
    AttachFiles = 15,
    ReadHistory = 16,
}

#[derive(Default)]
struct Shared {
    origin: String,
    chat_state: ChatState,
    settings: Mutex<Settings>,
    session: Mutex<gateway::Session>,
    /// Channels and threads, by id.
    channels: Mutex<HashMap<String, Value>>,
    team: Mutex<Vec<String>>,
    commands: Mutex<Vec<Value>>,
    /// By token.
    interactions: Mutex<HashMap<String, interactions::Interaction>>,
    /// Message ids, by nonce.
    nonces: Mutex<HashMap<String, String>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            message_content: false,
            heartbeat_ms: 41_250,
            denied: Vec::new(),
            strangers: Vec::new(),
            guests: Vec::new(),
            closed_direct_messages: false,
            hides_threads: false,
        }
    }
}

impl Default for Discord {
    fn default() -> Self {
        let port = Port::reserve();
        let shared = Arc::new(Shared {
            origin: port.origin(),
            ..Shared::default()
        });
        for (id, name, kind) in [
            (NAMES.channel, "support", 0),
            (NAMES.other_channel, "random", 0),
            (FORUM, "help", 15),
        ] {
            shared
                .channels
                .lock()
                .insert(id.into(), objects::channel(id, name, kind));
        }
        let router = Router::new()
            .route("/", get(gateway::connect))
            .route("/api/v10/{*path}", any(rest::api));
        Self {
            server: Server::http(port, router.with_state(shared.clone())),
            shared,
        }
    }
}

impl Discord {
    pub fn chat(&self) -> Chat {
        Chat::new(self.shared.clone(), &NAMES)
    }

    pub fn api_url(&self) -> String {
        self.shared.origin.clone()
    }

    pub fn set(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.shared.settings.lock());
    }

    /// Alice opens a forum post that mentions the bot.
    pub fn forum_post(&self, title: &str, text: &str) -> Post {
        let id = snowflake();
        self.shared.open_thread(&id, FORUM, title);
        let channel = FORUM.into();
        let user = NAMES.alice.into();
        let text = format!("<@{}> {text}", NAMES.bot);
        let post = Post {
            thread: Some(id.clone()),
            id,
            channel,
            user,
            text,
            body: json!({}),
            ..Post::default()
        };
        self.shared.publish(&post);
        post
    }

    /// The fields that make a message a reply to `post`, for [`Chat::say_with`].
    pub fn reply_to(&self, post: &Post) -> Value {
        let reference = json!({"type": 0, "message_id": post.id, "channel_id": place(post)});
        json!({"type": 19, "message_reference": reference, "referenced_message": objects::message(post),
            "mentions": [objects::user(&post.user)]})
    }

    pub fn thread_name(&self, id: &str) -> Option<String> {
        self.shared
            .channels
            .lock()
            .get(id)
            .map(|thread| crate::text(&thread["name"]).into())
    }

    /// Closes the gateway with this code. After 4009, the session cannot be resumed.
    pub fn close_socket(&self, code: u16) {
        self.shared.close(code);
    }

    /// Ends the life of each interaction token so far.
    pub fn expire_interactions(&self) {
        self.shared.interactions.lock().clear();
    }

    /// Forgets the nonces so far, as Discord does after a few minutes.
    pub fn forget_nonces(&self) {
        self.shared.nonces.lock().clear();
    }

    pub fn stop(&self) {
        self.server.stop();
    }

    pub fn start(&self) {
        self.server.start();
    }
}

impl Shared {
    fn member(&self, user: &str) -> Value {
        let role = if user == NAMES.bot {
            Some(BOT_ROLE)
        } else {
            self.team
                .lock()
                .iter()
                .any(|id| id == user)
                .then_some(NAMES.team)
        };
        objects::member(user, role.as_slice())
    }

    fn channel(&self, id: &str) -> Option<Value> {
        direct_with(id)
            .map(|user| objects::direct(id, &user))
            .or_else(|| self.channels.lock().get(id).cloned())
    }

    fn open_thread(&self, id: &str, parent: &str, name: &str) -> Value {
        let thread = objects::thread(id, parent, name);
        self.channels.lock().insert(id.into(), thread.clone());
        self.dispatch(
            "THREAD_CREATE",
            merged(thread.clone(), json!({"newly_created": true})),
        );
        thread
    }

    fn publish(&self, post: &Post) {
        self.chat_state.save_post(post.clone());
        self.announce("MESSAGE_CREATE", post);
    }

    fn announce(&self, kind: &str, post: &Post) {
        let mut event = self.readable(post, self.session.lock().reads_content());
        if direct_with(&post.channel).is_none() {
            let member = merged(self.member(&post.user), json!({"user": null}));
            event = merged(json!({"guild_id": GUILD, "member": member}), event);
        }
        self.dispatch(kind, event);
    }

    /// The message object, emptied if it is not the bot's to read.
    fn readable(&self, post: &Post, privileged: bool) -> Value {
        let message = objects::message(post);
        let mentioned = crate::items(&message["mentions"])
            .iter()
            .any(|user| user["id"] == NAMES.bot);
        if privileged || mentioned || post.by_bot || post.only_for.is_some() {
            return message;
        }
        merged(
            message,
            json!({"content": "", "attachments": [], "embeds": [], "components": []}),
        )
    }
}

/// The id by which Discord knows the channel or thread that holds a message.
fn place(post: &Post) -> &str {
    post.thread.as_ref().unwrap_or(&post.channel)
}

/// The person in a direct-message channel. Such a channel's id is a 9 followed by that person's id.
fn direct_with(channel: &str) -> Option<String> {
    channel
        .strip_prefix('9')
        .filter(|user| user.len() == 18)
        .map(Into::into)
}

fn snowflake() -> String {
    let since_2015 = unique_micros() - 1_420_070_400_000_000;
    (((since_2015 / 1000) << 22) | (since_2015 % 1000)).to_string()
}
