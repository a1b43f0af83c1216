//! What people do in Slack, as the payloads that an app gets for it.

use std::time::Instant;

use serde_json::{Value, json};

use super::{APP, BOT_ID, NAMES, Shared, Trigger, WORKSPACE, direct_with, timestamp};
use crate::chat::{Platform, Speaker};
use crate::chat_state::ChatState;
use crate::socket::Socket;
use crate::{Post, items, merged, text};

impl Platform for Shared {
    fn chat_state(&self) -> &ChatState {
        &self.chat_state
    }

    fn settings(&self) -> Value {
        json!({"bot_token": "${SLACK_BOT_TOKEN}", "app_token": "${SLACK_APP_TOKEN}", "api_url": format!("{}/api", self.origin)})
    }

    fn link(&self) -> (usize, bool) {
        let link = self.link.lock();
        (link.connections, link.sockets.iter().any(Socket::is_open))
    }

    fn drop_socket(&self) {
        self.link
            .lock()
            .sockets
            .drain(..)
            .for_each(|socket| socket.cut());
    }

    fn mute_socket(&self) {
        self.link
            .lock()
            .sockets
            .drain(..)
            .for_each(|socket| socket.mute());
    }

    fn direct_channel(&self, user: &str) -> String {
        user.replacen('U', "D", 1)
    }

    /// A thread begins with its first reply.
    fn start_thread(&self, _: &Post) {}

    fn join_team(&self, user: &str) {
        self.team.lock().push(user.into());
    }

    fn write(&self, speaker: &Speaker, text: &str, extra: Value) -> Post {
        let post = speaker.post(timestamp(), direct_with(&speaker.channel), text, extra);
        self.chat_state.save_post(post.clone());
        self.event(self.events(&post).swap_remove(0), 0);
        post
    }

    fn attachment(&self, name: &str) -> Value {
        json!({"subtype": "file_share", "files": [{"id": "F0ATTACHED", "name": name, "title": name,
            "mimetype": "application/octet-stream", "size": 1234}]})
    }

    fn redeliver(&self, post: &Post) {
        self.events(post)
            .into_iter()
            .for_each(|event| self.event(event, 1));
    }

    fn edit(&self, post: &Post, text: &str) {
        let edited = json!({"text": text, "edited": {"user": post.user, "ts": timestamp()}});
        let now = timestamp();
        let changed = json!({"type": "message", "subtype": "message_changed", "hidden": true, "channel": post.channel,
            "ts": now, "event_ts": now, "message": merged(message(post), edited.clone()), "previous_message": message(post)});
        self.event(changed, 0);
        // An edit that adds a mention also fires app_mention.
        let mut events = self.events(&Post {
            text: text.into(),
            ..post.clone()
        });
        if events.len() > 1 {
            self.event(merged(events.swap_remove(0), edited), 0);
        }
    }

    fn ask_command(&self, speaker: &Speaker, question: &str, _: bool) {
        self.command(speaker, "/ask", question);
    }

    fn own_command(&self, speaker: &Speaker, words: &str) {
        self.command(speaker, "/onlooker", words);
    }

    fn press(&self, user: &str, post: &Post, button: &str) {
        let holds = |block: &&Value| block.to_string().contains(button);
        let block = items(&post.body["blocks"])
            .iter()
            .find(holds)
            .cloned()
            .unwrap_or_default();
        let element = items(&block["elements"])
            .iter()
            .find(holds)
            .cloned()
            .unwrap_or_default();
        let action = merged(
            element,
            json!({"block_id": block["block_id"].as_str().unwrap_or("b1"), "action_ts": timestamp()}),
        );
        let trigger = self.trigger(user, &post.channel, Some(&post.id));
        let payload = json!({
            "type": "block_actions", "actions": [action], "trigger_id": trigger,
            "response_url": format!("{}/respond/{trigger}", self.origin),
            "channel": {"id": post.channel, "name": self.channel_name(&post.channel)},
            "container": {"type": "message", "message_ts": post.id, "channel_id": post.channel,
                "is_ephemeral": post.ephemeral, "thread_ts": post.thread},
            "message": (!post.ephemeral).then(|| message(post)),
        });
        self.deliver("interactive", merged(self.interaction(user), payload), 0);
    }

    fn submit(&self, speaker: &Speaker, modal: &Value, typed: &str) {
        let inputs = items(&modal["blocks"])
            .iter()
            .filter(|block| block["type"] == "input");
        let value = |block: &Value| json!({text(&block["element"]["action_id"]): {"type": "plain_text_input", "value": (!typed.is_empty()).then_some(typed)}});
        let values: Value = inputs
            .map(|block| (block["block_id"].as_str().unwrap_or("b1"), value(block)))
            .collect();
        let mut payload = merged(
            self.interaction(&speaker.user),
            json!({"type": "view_submission", "trigger_id": timestamp()}),
        );
        payload["view"] = merged(
            modal.clone(),
            json!({"id": "V0MODAL01", "team_id": WORKSPACE, "hash": "1.a"}),
        );
        payload["view"]["state"] = json!({"values": values});
        self.deliver("interactive", payload, 0);
    }
}

impl Shared {
    /// The events for a message: `app_mention` if it mentions the bot, then `message`. A direct message
    /// is never a mention.
    fn events(&self, post: &Post) -> Vec<Value> {
        let team = self.user(&post.user)["team_id"].take();
        let place =
            json!({"channel": post.channel, "event_ts": post.id, "team": team, "user_team": team});
        let event = merged(message(post), place);
        let direct = direct_with(&post.channel).is_some();
        let mentions = !direct && post.text.contains(&format!("<@{}>", NAMES.bot));
        let mention = mentions.then(|| {
            merged(
                event.clone(),
                json!({"type": "app_mention", "subtype": null}),
            )
        });
        mention
            .into_iter()
            .chain([merged(
                event,
                json!({"channel_type": if direct { "im" } else { "channel" }}),
            )])
            .collect()
    }

    /// An app hears its own direct messages.
    pub(super) fn echo(&self, post: &Post) {
        if post.only_for.is_some() && !post.ephemeral && self.link.lock().request_url.is_none() {
            self.event(self.events(post).swap_remove(0), 0);
        }
    }

    fn command(&self, speaker: &Speaker, command: &str, words: &str) {
        let trigger = self.trigger(&speaker.user, &speaker.channel, None);
        let payload = json!({"token": "unused", "team_id": WORKSPACE, "team_domain": "lunch", "api_app_id": APP,
            "channel_id": speaker.channel, "channel_name": self.channel_name(&speaker.channel), "user_id": speaker.user,
            "user_name": speaker.user.to_lowercase(), "command": command, "text": words, "trigger_id": trigger,
            "is_enterprise_install": "false", "response_url": format!("{}/respond/{trigger}", self.origin)});
        self.deliver("slash_commands", payload, 0);
    }

    fn channel_name(&self, channel: &str) -> String {
        self.channel(channel)["name"]
            .as_str()
            .unwrap_or("directmessage")
            .into()
    }

    fn interaction(&self, user: &str) -> Value {
        json!({"api_app_id": APP, "token": "unused", "team": {"id": WORKSPACE, "domain": "lunch"},
            "user": {"id": user, "username": user.to_lowercase(), "team_id": self.user(user)["team_id"]}})
    }

    fn trigger(&self, user: &str, channel: &str, pressed: Option<&String>) -> String {
        let id = timestamp();
        let user = user.into();
        let channel = channel.into();
        let trigger = Trigger {
            user,
            channel,
            original: pressed.cloned(),
            is_press: pressed.is_some(),
            uses: 0,
            at: Instant::now(),
        };
        self.triggers.lock().insert(id.clone(), trigger);
        id
    }
}

/// Slack's message object.
pub(super) fn message(post: &Post) -> Value {
    let body = &post.body;
    let files: Vec<_> = post
        .files
        .iter()
        .map(|file| json!({"name": file.name, "size": file.bytes.len()}))
        .collect();
    let own = if !post.by_bot {
        body.clone()
    } else if files.is_empty() {
        json!({"bot_id": BOT_ID, "app_id": APP, "text": body["text"], "blocks": body["blocks"],
            "metadata": body["metadata"]})
    } else {
        json!({"bot_id": BOT_ID, "files": files})
    };
    let message =
        json!({"type": "message", "user": post.user, "ts": post.id, "text": "", "team": WORKSPACE});
    merged(
        merged(
            message,
            json!({"thread_ts": post.thread, "text": post.text}),
        ),
        own,
    )
}
