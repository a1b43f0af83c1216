//! From Slack's messages and commands to questions.

use std::pin::pin;

use anyhow::Result;
use harness::platform::Platform;
use harness::question::{Asker, Question, QuestionOptions, Standing};
use harness::wording::Phrase;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use slack_morphism::prelude::SlackCommandEvent;
use tokio::time::{timeout, timeout_at};

use super::markup::{mentions, plain_text};
use super::surface::{SlackAddress, since_now};
use super::{Ack, EXTRAS_TIMEOUT, Slack, is_direct_channel, origin};
use crate::chat::intake::Redelivery;
use crate::chat::{COMMAND_LOOKUP_TIMEOUT, commands, intake};

/// Slack shows no more than this many in its agent view.
const MAX_SUGGESTIONS: usize = 4;
const HOST_COMMAND: &str = "/onlooker";

/// A `message` or `app_mention` event. slack-morphism's own types for them drop `user_team`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageEvent {
    subtype: Option<String>,
    bot_id: Option<String>,
    edited: Option<IgnoredAny>,
    user: String,
    user_team: Option<String>,
    text: String,
    ts: String,
    thread_ts: Option<String>,
    channel: String,
    channel_type: Option<String>,
    files: Vec<IgnoredAny>,
}

/// Questions with the same key are recorded in the order that they came. What is no question has no key.
pub(super) fn order_key(payload: &Value) -> Option<String> {
    let event = &payload["event"];
    let parts = if payload["command"]
        .as_str()
        .is_some_and(|command| command != HOST_COMMAND)
    {
        [&payload["channel_id"], &payload["user_id"]]
    } else if event["channel_type"] == "im" {
        [&event["channel"], &event["thread_ts"]]
    } else {
        [
            &event["channel"],
            event.get("thread_ts").or(event.get("ts"))?,
        ]
    };
    Some(parts.map(|part| part.as_str().unwrap_or_default()).concat())
}

impl Slack {
    pub(super) async fn on_event(&self, payload: Value, ack: Ack) -> Result<()> {
        let event = &payload["event"];
        let kind = event["type"].as_str().unwrap_or_default();
        if matches!(kind, "app_mention" | "message") {
            return self
                .on_message(MessageEvent::deserialize(event)?, &payload, ack)
                .await;
        }
        ack.send();
        match kind {
            "assistant_thread_started" => {
                self.suggest(
                    &event["assistant_thread"]["channel_id"],
                    &event["assistant_thread"]["thread_ts"],
                )
                .await
            }
            "app_home_opened" if event["tab"] == "messages" => {
                self.suggest(&event["channel"], &Value::Null).await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn on_command(&self, payload: Value, mut ack: Ack) -> Result<()> {
        let command: SlackCommandEvent = serde_json::from_value(payload)?;
        let user = command.user_id.0;
        let channel = command.channel_id.0;
        let text = plain_text(command.text.as_deref().unwrap_or_default(), "");
        let to = SlackAddress::Response {
            url: command.response_url.0.to_string(),
            user: user.clone(),
            since: since_now(),
            can_share: !is_direct_channel(&channel),
            of_button: false,
        };
        if command.command.0 == HOST_COMMAND {
            ack.send();
            let asker = self.asker(&user, &channel, None, true).await;
            let reply = commands::command(self.driver.bot(), &asker, &text).await;
            self.driver.say(to, &reply).await;
            return Ok(());
        }
        let mut lookup = pin!(self.asker(&user, &channel, None, true));
        let found = timeout_at(ack.arrived + COMMAND_LOOKUP_TIMEOUT, &mut lookup).await;
        let is_late = found.is_err();
        let question = Question {
            origin: format!("slack:command:{}", command.trigger_id.0),
            asker: found.unwrap_or_else(|_| unknown_asker(&user, &channel)),
            conversation: format!("slack:{channel}:private:{user}"),
            text,
            options: QuestionOptions {
                ends_when_idle: true,
                ..QuestionOptions::default()
            },
            ..Question::default()
        };
        let place = ack.place.take();
        let acknowledge = async { ack.send() };
        intake::take(
            &self.driver,
            question,
            to,
            Redelivery::No,
            place,
            acknowledge,
        )
        .await;
        if is_late {
            tracing::warn!("Slack did not say in time whether an asker is a member");
            // The directory keeps what it finds, for when they ask again.
            lookup.await;
        }
        Ok(())
    }

    async fn on_message(&self, message: MessageEvent, payload: &Value, mut ack: Ack) -> Result<()> {
        let me = self.directory.me(self.api()).await?;
        let is_direct = message.is_direct();
        let thread = message.thread();
        let conversation = message.conversation();
        let is_addressed = is_direct
            || payload["event"]["type"] == "app_mention"
            || mentions(&message.text, &me.user_id);
        let is_question = message.is_from_a_person(&me.user_id)
            && (is_addressed || self.follows_up(&message, &conversation).await?);
        if !is_question {
            ack.send();
            return Ok(());
        }
        let shared = payload["is_ext_shared_channel"].as_bool();
        let (mut asker, quoted) = tokio::join!(
            self.asker(&message.user, &message.channel, shared, is_direct),
            self.quoted_before(&message, &me.user_id)
        );
        // If the event does not say whether the channel is shared, the author's own workspace is the only sign of it.
        let is_from_elsewhere = message
            .user_team
            .as_ref()
            .is_some_and(|team| *team != me.team_id);
        if shared.unwrap_or(is_from_elsewhere) {
            asker.standing = asker.standing.min(Standing::Outsider);
        }
        let question = Question {
            origin: origin(&message.channel, &message.ts),
            asker,
            conversation,
            text: plain_text(&message.text, &me.user_id),
            quoted,
            options: QuestionOptions {
                opens: !is_direct && thread.is_none(),
                ends_when_idle: is_direct && thread.is_none(),
                attachments: message.files.len(),
                ..QuestionOptions::default()
            },
            ..Question::default()
        };
        let place = ack.place.take();
        let acknowledge = async {
            ack.send();
            if is_direct && thread.is_some() {
                self.show_status(&message).await;
            }
        };
        intake::take(
            &self.driver,
            question,
            message.reply_address(),
            Redelivery::Yes,
            place,
            acknowledge,
        )
        .await;
        Ok(())
    }

    /// What was said in the message's thread. It is empty outside a thread, or if the thread cannot be read.
    async fn quoted_before(&self, message: &MessageEvent, me: &str) -> String {
        let Some(thread) = message.thread() else {
            return String::new();
        };
        let read = self
            .quoted(
                &message.channel,
                thread,
                &message.ts,
                me,
                &message.conversation(),
            )
            .await;
        read.unwrap_or_else(|error| {
            tracing::warn!("the thread was not read: {error:#}");
            String::new()
        })
    }

    /// Whether it goes on with one of the bot's threads, and is not meant for someone else.
    async fn follows_up(&self, message: &MessageEvent, conversation: &str) -> Result<bool> {
        let is_for_anyone = !message.text.is_empty() && !message.text.starts_with("<@");
        let may_follow = self.follow_threads && message.thread().is_some() && is_for_anyone;
        if !may_follow {
            return Ok(false);
        }
        self.driver.harness().knows_conversation(conversation).await
    }

    /// The agent view's status line. Slack clears it at the bot's next post.
    async fn show_status(&self, message: &MessageEvent) {
        let key = format!("status {} {}", message.channel, message.ts);
        if !self.driver.is_first_time(key) {
            return;
        }
        let body = json!({
            "channel_id": message.channel,
            "thread_ts": message.thread_ts,
            "status": self.driver.policy().wording.say(Phrase::AgentStatus, &[]),
        });
        let request = self
            .api()
            .post::<Value>("assistant.threads.setStatus", &body);
        let _ = timeout(EXTRAS_TIMEOUT, request).await;
    }

    async fn suggest(&self, channel: &Value, thread: &Value) -> Result<()> {
        let fallback = [self.driver.policy().wording.say(Phrase::Suggestion, &[])];
        let suggestions = if self.suggestions.is_empty() {
            &fallback[..]
        } else {
            &self.suggestions
        };
        let prompts: Value = suggestions
            .iter()
            .take(MAX_SUGGESTIONS)
            .map(|text| json!({"title": text, "message": text}))
            .collect();
        let mut body = json!({"channel_id": channel, "prompts": prompts});
        if !thread.is_null() {
            body["thread_ts"] = thread.clone();
        }
        self.api()
            .post::<Value>("assistant.threads.setSuggestedPrompts", &body)
            .await?;
        Ok(())
    }
}

/// The asker of a command, of whom Slack has said nothing. The rules give such a one no tools.
fn unknown_asker(user: &str, channel: &str) -> Asker {
    Asker {
        platform: Platform::Slack,
        user: user.into(),
        name: user.into(),
        standing: Standing::Unknown,
        channel: channel.into(),
        private: true,
        ..Asker::default()
    }
}

impl MessageEvent {
    /// The thread that it is a reply in.
    fn thread(&self) -> Option<&String> {
        self.thread_ts.as_ref().filter(|thread| **thread != self.ts)
    }

    fn is_direct(&self) -> bool {
        match &self.channel_type {
            Some(kind) => kind == "im",
            None => is_direct_channel(&self.channel),
        }
    }

    fn conversation(&self) -> String {
        let channel = &self.channel;
        match self.thread() {
            Some(thread) => format!("slack:{channel}:{thread}"),
            None if self.is_direct() => format!("slack:{channel}:private:{}", self.user),
            None => format!("slack:{channel}:{}", self.ts),
        }
    }

    /// In a channel the reply always goes in a thread. In a direct message it goes where the question is.
    fn reply_address(&self) -> SlackAddress {
        let mut thread = self.thread().cloned();
        let mut asker = None;
        if !self.is_direct() {
            thread = thread.or_else(|| Some(self.ts.clone()));
            asker = Some(self.user.clone());
        }
        SlackAddress::Channel {
            channel: self.channel.clone(),
            thread,
            since: self.ts.clone(),
            asker,
        }
    }

    /// Bots, edits and Slack's own announcements start nothing.
    fn is_from_a_person(&self, me: &str) -> bool {
        let is_message = matches!(
            self.subtype.as_deref(),
            None | Some("file_share" | "thread_broadcast")
        );
        is_message
            && self.bot_id.is_none()
            && self.edited.is_none()
            && ![me, "", "USLACKBOT"].contains(&&*self.user)
    }
}
