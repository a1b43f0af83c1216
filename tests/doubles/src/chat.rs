//! One interface to the Slack and Discord doubles, from the point of view of a person in the chat.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use crate::chat_state::ChatState;
use crate::{File, Order, Post, Traffic, eventually, until};

/// One person in one place: at first, Alice in `channel`. `by`, `at`, `under` and `direct` give another.
#[derive(Clone)]
pub struct Chat {
    double: Arc<dyn Platform>,
    names: &'static Names,
    speaker: Speaker,
}

/// What things are called on one platform. A [`Chat`] has these as its fields.
pub struct Names {
    pub platform: &'static str,
    pub alice: &'static str,
    pub bob: &'static str,
    pub bot: &'static str,
    /// A user group or a role.
    pub team: &'static str,
    pub channel: &'static str,
    pub other_channel: &'static str,
    /// The names of the calls that post and edit a message, for [`Traffic`].
    pub post_call: &'static str,
    pub edit_call: &'static str,
}

/// Who is writing, and in which channel or thread.
#[derive(Clone)]
pub(crate) struct Speaker {
    pub user: String,
    pub channel: String,
    pub thread: Option<String>,
}

/// What [`Chat`] needs from the Slack or Discord double.
pub(crate) trait Platform: Send + Sync {
    fn chat_state(&self) -> &ChatState;
    fn settings(&self) -> Value;
    /// How many times the bot has connected, and whether it is connected now.
    fn link(&self) -> (usize, bool);
    fn drop_socket(&self);
    fn mute_socket(&self);
    fn direct_channel(&self, user: &str) -> String;
    fn start_thread(&self, post: &Post);
    fn join_team(&self, user: &str);
    /// `extra` is laid over the event's message.
    fn write(&self, speaker: &Speaker, text: &str, extra: Value) -> Post;
    fn attachment(&self, name: &str) -> Value;
    fn redeliver(&self, post: &Post);
    fn edit(&self, post: &Post, text: &str);
    fn ask_command(&self, speaker: &Speaker, question: &str, private: bool);
    fn own_command(&self, speaker: &Speaker, words: &str);
    fn press(&self, user: &str, post: &Post, button: &str);
    fn submit(&self, speaker: &Speaker, modal: &Value, text: &str);
}

impl Speaker {
    pub fn post(&self, id: String, only_for: Option<String>, text: &str, body: Value) -> Post {
        let Self {
            user,
            channel,
            thread,
        } = self.clone();
        Post {
            id,
            channel,
            thread,
            user,
            only_for,
            text: text.into(),
            body,
            ..Post::default()
        }
    }
}

impl Deref for Chat {
    type Target = Names;

    fn deref(&self) -> &Names {
        self.names
    }
}

/// Who and where.
impl Chat {
    pub fn by(&self, user: &str) -> Self {
        self.with_speaker(Speaker {
            user: user.into(),
            ..self.speaker.clone()
        })
    }

    pub fn at(&self, channel: &str) -> Self {
        self.with_speaker(Speaker {
            channel: channel.into(),
            thread: None,
            ..self.speaker.clone()
        })
    }

    /// In the thread that holds `post`, or else in a new thread on it.
    pub fn under(&self, post: &Post) -> Self {
        if post.thread.is_none() {
            self.double.start_thread(post);
        }
        let thread = post.thread.clone().or_else(|| Some(post.id.clone()));
        self.with_speaker(Speaker {
            channel: post.channel.clone(),
            thread,
            ..self.speaker.clone()
        })
    }

    /// In this person's direct messages with the bot.
    pub fn direct(&self) -> Self {
        self.at(&self.double.direct_channel(&self.speaker.user))
    }

    /// As another member. Each number gives a different one.
    pub fn by_member(&self, number: usize) -> Self {
        self.by(&format!(
            "{}{number:08}",
            if self.platform == "slack" {
                "U1"
            } else {
                "3000000000"
            }
        ))
    }

    pub fn user(&self) -> &str {
        &self.speaker.user
    }

    pub fn join_team(&self) {
        self.double.join_team(&self.speaker.user);
    }

    pub(crate) fn new(double: Arc<dyn Platform>, names: &'static Names) -> Self {
        Self {
            double,
            names,
            speaker: Speaker {
                user: names.alice.into(),
                channel: names.channel.into(),
                thread: None,
            },
        }
    }

    fn with_speaker(&self, speaker: Speaker) -> Self {
        Self {
            double: self.double.clone(),
            names: self.names,
            speaker,
        }
    }
}

/// What the person does.
impl Chat {
    pub fn say(&self, text: &str) -> Post {
        self.say_with(text, Value::Object(Default::default()))
    }

    /// A message with `fields` laid over the platform's message object.
    pub fn say_with(&self, text: &str, fields: Value) -> Post {
        self.double.write(&self.speaker, text, fields)
    }

    pub fn mention(&self, text: &str) -> Post {
        self.say(&format!("<@{}> {text}", self.bot))
    }

    pub fn mention_with_file(&self, text: &str, file_name: &str) -> Post {
        self.say_with(
            &format!("<@{}> {text}", self.bot),
            self.double.attachment(file_name),
        )
    }

    /// Mentions the bot, and returns its answer.
    #[track_caller]
    pub fn ask(&self, order: &Order) -> Post {
        self.mention(&order.question);
        self.sees(&order.code)
    }

    /// `/ask`, which is private on Slack and public on Discord.
    pub fn slash(&self, question: &str) {
        self.double.ask_command(&self.speaker, question, false);
    }

    pub fn slash_privately(&self, question: &str) {
        self.double.ask_command(&self.speaker, question, true);
    }

    /// `/onlooker WORDS`.
    pub fn command(&self, words: &str) {
        self.double.own_command(&self.speaker, words);
    }

    pub fn edit(&self, post: &Post, text: &str) {
        self.double.edit(post, text);
    }

    /// Removes a message, as a moderator may.
    pub fn delete(&self, post: &Post) {
        self.double.chat_state().posts.lock().remove(&post.id);
    }

    /// Presses the button `VERB:…` of `post`.
    #[track_caller]
    pub fn press(&self, post: &Post, verb: &str) {
        let button = post
            .button(verb)
            .unwrap_or_else(|| panic!("no {verb} button on {post:#?}"));
        self.double.press(&self.speaker.user, post, button);
    }

    /// Waits for a modal, writes `text` in its input and submits it.
    #[track_caller]
    pub fn submit(&self, text: &str) {
        let modal = eventually("a modal", || {
            self.double
                .chat_state()
                .modals
                .lock()
                .remove(&self.speaker.user)
        });
        self.double.submit(&self.speaker, &modal, text);
    }
}

/// What the bot has shown, to anyone, anywhere.
impl Chat {
    /// The bot's messages, oldest first.
    pub fn said(&self) -> Vec<Post> {
        self.said_with("")
    }

    pub fn said_with(&self, text: &str) -> Vec<Post> {
        self.double
            .chat_state()
            .since("", |post| post.by_bot && post.text.contains(text))
    }

    /// Waits for a message of the bot's that holds `text`.
    #[track_caller]
    pub fn sees(&self, text: &str) -> Post {
        eventually(&format!("{text:?} in {}", self.platform), || {
            self.said_with(text).into_iter().next()
        })
    }

    #[track_caller]
    pub fn sees_post(&self, what: &str, wanted: impl Fn(&Post) -> bool) -> Post {
        eventually(what, || self.said().into_iter().find(&wanted))
    }

    pub fn shown(&self) -> String {
        self.said()
            .into_iter()
            .map(|post| post.text)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// All that the bot ever sent, as JSON, with what it has since edited away.
    pub fn sent(&self) -> String {
        self.traffic()
            .calls()
            .into_iter()
            .map(|call| call.arguments)
            .collect::<Value>()
            .to_string()
    }

    pub fn files(&self) -> Vec<File> {
        self.said()
            .into_iter()
            .flat_map(|post| post.files)
            .collect()
    }

    /// Each mention by the bot that would have notified someone.
    pub fn pings(&self) -> Vec<String> {
        self.double.chat_state().pings.lock().clone()
    }

    /// Each address that the bot posted with previews left on.
    pub fn previews(&self) -> Vec<String> {
        self.double.chat_state().previews.lock().clone()
    }

    /// Calls `watcher` at each post or edit by the bot, before anyone can see it.
    pub fn watch(&self, watcher: impl FnMut(&Post) + Send + 'static) {
        self.double
            .chat_state()
            .watchers
            .lock()
            .push(Box::new(watcher));
    }
}

/// The platform's side.
impl Chat {
    pub fn traffic(&self) -> &Traffic {
        &self.double.chat_state().traffic
    }

    /// Sends a person's message again, as each event that the platform has for it.
    pub fn redeliver(&self, post: &Post) {
        self.double.redeliver(post);
    }

    /// How many times the bot has connected or resumed.
    pub fn connections(&self) -> usize {
        self.double.link().0
    }

    pub fn is_connected(&self) -> bool {
        self.double.link().1
    }

    #[track_caller]
    pub fn wait_for_connection_after(&self, connections: usize) {
        until(&format!("a connection to {}", self.platform), || {
            self.connections() > connections
        });
    }

    /// Refuses a first response that comes more than 3 s after its interaction, as the platforms do. It is
    /// off at first, since a busy machine would fail any test by it.
    pub fn keep_time(&self) {
        self.double
            .chat_state()
            .enforces_deadline
            .store(true, std::sync::atomic::Ordering::SeqCst);
    }

    /// Cuts the socket without a word.
    pub fn drop_socket(&self) {
        self.double.drop_socket();
    }

    /// Leaves the socket open, but nothing passes on it any more.
    pub fn mute_socket(&self) {
        self.double.mute_socket();
    }

    pub(crate) fn settings(&self) -> Value {
        self.double.settings()
    }
}
