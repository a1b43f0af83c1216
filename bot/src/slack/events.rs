//! From Slack's messages and commands to questions.

use anyhow::Result;
use harness::question::{Question, QuestionOptions, Standing};
use harness::wording::Phrase;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use slack_morphism::prelude::SlackCommandEvent;
use tokio::time::timeout;

use super::markup::{mentions, plain_text};
use super::surface::{SlackAddress, since_now};
use super::{Ack, PATIENCE_FOR_EXTRAS, Slack};
use crate::chat::{commands, intake};

/// slack-morphism's own event types drop `user_team`.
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

/// Payloads with the same line are handled in the order that they came.
pub(super) fn order_key(payload: &Value) -> String {
    let event = &payload["event"];
    let is_direct = event["channel_type"] == "im";
    let parts = match payload["command"].is_string() {
        true => [&payload["channel_id"], &payload["user_id"]],
        false if is_direct => [&event["channel"], &event["thread_ts"]],
        false => [
            &payload["trigger_id"],
            event.get("thread_ts").unwrap_or(&event["ts"]),
        ],
    };
    parts.map(|part| part.as_str().unwrap_or_default()).concat()
}

impl Slack {
    pub(super) async fn on_event(&self, payload: Value, ack: Ack) -> Result<()> {
        let event = &payload["event"];
        match event["type"].as_str().unwrap_or_default() {
            "app_mention" | "message" => {
                self.on_message(MessageEvent::deserialize(event)?, &payload, ack)
                    .await
            }
            "assistant_thread_started" => {
                drop(ack);
                self.suggest(
                    &event["assistant_thread"]["channel_id"],
                    &event["assistant_thread"]["thread_ts"],
                )
                .await
            }
            "app_home_opened" if event["tab"] == "messages" => {
                drop(ack);
                self.suggest(&event["channel"], &Value::Null).await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn on_command(&self, payload: Value, ack: Ack) -> Result<()> {
        let command: SlackCommandEvent = serde_json::from_value(payload)?;
        let (user, channel) = (command.user_id.0, command.channel_id.0);
        let text = plain_text(command.text.as_deref().unwrap_or_default(), "");
        let (url, can_share) = (
            command.response_url.0.to_string(),
            !channel.starts_with('D'),
        );
        let to = SlackAddress::Response {
            url,
            user: user.clone(),
            since: since_now(),
            can_share,
            of_button: false,
        };
        if command.command.0 == "/onlooker" {
            drop(ack);
            let asker = self.asker(&user, &channel, None, true).await;
            let reply = commands::command(self.driver.bot(), &asker, &text).await;
            self.driver.say(to, &reply).await;
            return Ok(());
        }
        let question = Question {
            origin: format!("slack:command:{}", command.trigger_id.0),
            asker: self.asker(&user, &channel, None, true).await,
            conversation: format!("slack:{channel}:private:{user}"),
            text,
            options: QuestionOptions {
                ends_when_idle: true,
                ..QuestionOptions::default()
            },
            ..Question::default()
        };
        intake::take(&self.driver, question, to, async { drop(ack) }).await;
        Ok(())
    }

    async fn on_message(&self, message: MessageEvent, payload: &Value, ack: Ack) -> Result<()> {
        let me = self.directory.me(self.api()).await?;
        let is_direct = message
            .channel_type
            .as_deref()
            .map_or(message.channel.starts_with('D'), |kind| kind == "im");
        let thread = message.thread();
        let conversation = match (is_direct, thread) {
            (true, None) => format!("slack:{}:private:{}", message.channel, message.user),
            _ => format!(
                "slack:{}:{}",
                message.channel,
                thread.unwrap_or(&message.ts)
            ),
        };
        let is_addressed = is_direct
            || payload["event"]["type"] == "app_mention"
            || mentions(&message.text, &me.user_id);
        if !(message.is_from_a_person(&me.user_id)
            && (is_addressed || self.follows_up(&message, &conversation).await?))
        {
            return Ok(());
        }
        let shared = payload["is_ext_shared_channel"].as_bool();
        let quoted = async {
            let read = self
                .quoted(&message.channel, thread?, &message.ts, &me.user_id)
                .await;
            read.inspect_err(|error| tracing::warn!("the thread was not read: {error:#}"))
                .ok()
        };
        let (mut asker, quoted) = tokio::join!(
            self.asker(&message.user, &message.channel, shared, is_direct),
            quoted
        );
        if shared == Some(true)
            || (shared.is_none()
                && message
                    .user_team
                    .as_ref()
                    .is_some_and(|team| *team != me.team_id))
        {
            asker.standing = asker.standing.min(Standing::Outsider);
        }
        let to = SlackAddress::Channel {
            channel: message.channel.clone(),
            thread: if is_direct {
                thread.cloned()
            } else {
                Some(thread.unwrap_or(&message.ts).clone())
            },
            since: message.ts.clone(),
            asker: (!is_direct).then(|| message.user.clone()),
        };
        let question = Question {
            origin: format!("slack:{}:{}", message.channel, message.ts),
            asker,
            conversation,
            text: plain_text(&message.text, &me.user_id),
            quoted: quoted.unwrap_or_default(),
            options: QuestionOptions {
                opens: !is_direct && thread.is_none(),
                ends_when_idle: is_direct && thread.is_none(),
                attachments: message.files.len(),
                ..QuestionOptions::default()
            },
            ..Question::default()
        };
        let acknowledge = async {
            drop(ack);
            if is_direct && thread.is_some() {
                self.show_status(&message).await;
            }
        };
        intake::take(&self.driver, question, to, acknowledge).await;
        Ok(())
    }

    /// Whether it goes on with one of the bot's threads, and is not meant for someone else.
    async fn follows_up(&self, message: &MessageEvent, conversation: &str) -> Result<bool> {
        let is_for_anyone = !message.text.is_empty() && !message.text.starts_with("<@");
        let may_follow = self.follow_threads && message.thread().is_some() && is_for_anyone;
        Ok(may_follow
            && self
                .driver
                .harness()
                .knows_conversation(conversation)
                .await?)
    }

    /// The agent view's status line. Slack clears it at the bot's next post.
    async fn show_status(&self, message: &MessageEvent) {
        let status = self.driver.policy().wording.say(Phrase::AgentStatus, &[]);
        let body = json!({"channel_id": message.channel, "thread_ts": message.thread_ts, "status": status});
        if self
            .driver
            .is_first(format!("status {} {}", message.channel, message.ts))
        {
            let _ = timeout(
                PATIENCE_FOR_EXTRAS,
                self.api()
                    .post::<Value>("assistant.threads.setStatus", &body),
            )
            .await;
        }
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
            .take(4)
            .map(|text| json!({"title": text, "message": text}))
            .collect();
        let mut body = json!({"channel_id": channel, "prompts": prompts});
        if !thread.is_null() {
            body["thread_ts"] = thread.clone();
        }
        Ok(self
            .api()
            .post::<Value>("assistant.threads.setSuggestedPrompts", &body)
            .await
            .map(drop)?)
    }
}

impl MessageEvent {
    /// The thread that it is a reply in.
    fn thread(&self) -> Option<&String> {
        self.thread_ts.as_ref().filter(|thread| **thread != self.ts)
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
