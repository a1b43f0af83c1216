//! What people do in Discord, as the events that a bot gets for it.

use serde_json::{Value, json};

use super::interactions::{COMMAND, PRESS, SUBMISSION};
use super::{GUILD, Shared, direct_with, objects, place, rules, snowflake};
use crate::chat::{Platform, Speaker};
use crate::chat_state::ChatState;
use crate::socket::Socket;
use crate::{Post, eventually, items, text};

impl Platform for Shared {
    fn chat_state(&self) -> &ChatState {
        &self.chat_state
    }

    fn settings(&self) -> Value {
        json!({"token": "${DISCORD_TOKEN}", "guilds": [GUILD], "api_url": self.origin})
    }

    fn link(&self) -> (usize, bool) {
        let session = self.session.lock();
        (
            session.connections,
            session.socket.as_ref().is_some_and(Socket::is_open),
        )
    }

    fn drop_socket(&self) {
        self.session
            .lock()
            .socket
            .take()
            .inspect(|socket| socket.cut());
    }

    fn mute_socket(&self) {
        self.session
            .lock()
            .socket
            .take()
            .inspect(|socket| socket.mute());
    }

    fn direct_channel(&self, user: &str) -> String {
        format!("9{user}")
    }

    fn start_thread(&self, post: &Post) {
        if self.channel(&post.id).is_none() {
            self.open_thread(&post.id, &post.channel, "A thread that people began");
        }
    }

    fn join_team(&self, user: &str) {
        self.team.lock().push(user.into());
    }

    fn write(&self, speaker: &Speaker, text: &str, extra: Value) -> Post {
        let post = speaker.post(snowflake(), direct_with(&speaker.channel), text, extra);
        self.publish(&post);
        post
    }

    fn attachment(&self, name: &str) -> Value {
        json!({"attachments": [objects::attachment(name, 1234)]})
    }

    fn redeliver(&self, post: &Post) {
        self.announce("MESSAGE_CREATE", post);
    }

    fn edit(&self, post: &Post, text: &str) {
        self.announce(
            "MESSAGE_UPDATE",
            &Post {
                text: text.into(),
                ..post.clone()
            },
        );
    }

    fn ask_command(&self, speaker: &Speaker, question: &str, private: bool) {
        self.command(speaker, "ask", |command| {
            let options = [("question", json!(question)), ("private", json!(true))];
            options
                .into_iter()
                .take(1 + usize::from(private))
                .map(|(name, value)| option(command, name, value))
                .collect()
        });
    }

    fn own_command(&self, speaker: &Speaker, words: &str) {
        self.command(speaker, "onlooker", |command| {
            (!words.is_empty())
                .then(|| option(command, "command", words.into()))
                .into_iter()
                .collect()
        });
    }

    fn press(&self, user: &str, post: &Post, button: &str) {
        self.interact(
            PRESS,
            user,
            place(post),
            json!({"custom_id": button, "component_type": 2}),
            Some(post),
        );
    }

    fn submit(&self, speaker: &Speaker, modal: &Value, typed: &str) {
        let row = |input: &Value| json!({"type": 1, "components": [{"type": 4, "custom_id": input["custom_id"], "value": typed}]});
        let rows: Value = rules::components(&modal["components"]).map(row).collect();
        let data = json!({"custom_id": modal["custom_id"], "components": rows});
        let pressed = self.chat_state.get(text(&modal["opened_from"]));
        self.interact(
            SUBMISSION,
            &speaker.user,
            pressed.as_ref().map_or(&speaker.channel, place),
            data,
            pressed.as_ref(),
        );
    }
}

impl Shared {
    /// Only a command that the bot has registered can be used.
    fn command(&self, speaker: &Speaker, name: &str, options: impl FnOnce(&Value) -> Value) {
        let registered = || {
            self.commands
                .lock()
                .iter()
                .find(|command| command["name"] == name)
                .cloned()
        };
        let command = eventually(&format!("/{name} to be registered"), registered);
        let data =
            json!({"id": command["id"], "name": name, "type": 1, "options": options(&command)});
        self.interact(
            COMMAND,
            &speaker.user,
            speaker.thread.as_ref().unwrap_or(&speaker.channel),
            data,
            None,
        );
    }
}

fn option(command: &Value, name: &str, value: Value) -> Value {
    let declared = items(&command["options"])
        .iter()
        .find(|option| option["name"] == name);
    let declared = declared.unwrap_or_else(|| panic!("/{} has no {name}", text(&command["name"])));
    json!({"name": name, "type": declared["type"], "value": value})
}
