//! From Slack's messages and commands to questions.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use harness::question::{Question, Standing, Terms};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use slack_morphism::prelude::SlackCommandEvent;
use tokio::time::timeout;

use super::surface::{Address, since_now};
use super::{Ack, Slack};
use crate::adapter::quote;
use crate::desk;

/// Extras must not cost the question its acknowledgement, which is due in 3 s.
const PATIENCE_FOR_EXTRAS: Duration = Duration::from_millis(1500);

/// slack-morphism's own event types drop `user_team`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Posted {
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
    blocks: Value,
    attachments: Value,
}

/// Payloads with the same line are handled in the order that they came.
pub(super) fn line_of(payload: &Value) -> String {
    let event = &payload["event"];
    let is_direct = event["channel_type"] == "im";
    let parts = match payload["command"].is_string() {
        true => [&payload["channel_id"], &payload["user_id"]],
        false if is_direct => [&event["channel"], &event["thread_ts"]],
        false => [&payload["trigger_id"], event.get("thread_ts").unwrap_or(&event["ts"])],
    };
    parts.map(|part| part.as_str().unwrap_or_default()).concat()
}

impl Slack {
    pub(super) async fn on_event(&self, payload: Value, ack: Ack) -> Result<()> {
        let event = &payload["event"];
        match event["type"].as_str().unwrap_or_default() {
            "app_mention" | "message" => self.on_message(Posted::deserialize(event)?, &payload, ack).await,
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
        let (url, can_share) = (command.response_url.0.to_string(), !channel.starts_with('D'));
        let to =
            Address::Response { url, user: user.clone(), since: since_now(), can_share, of_button: false };
        if command.command.0 == "/onlooker" {
            drop(ack);
            let asker = self.asker(&user, &channel, None, true).await;
            let reply = desk::command(&self.driver.harness, &asker, &text).await;
            self.driver.say(to, &reply).await;
            return Ok(());
        }
        let question = Question {
            origin: format!("slack:command:{}", command.trigger_id.0),
            asker: self.asker(&user, &channel, None, true).await,
            conversation: format!("slack:{channel}:private:{user}"),
            text,
            terms: Terms { ends_when_idle: true, ..Terms::default() },
            ..Question::default()
        };
        self.driver.take(question, to, async { drop(ack) }).await;
        Ok(())
    }

    async fn on_message(&self, posted: Posted, payload: &Value, ack: Ack) -> Result<()> {
        let me = self.directory.me(self.api()).await?;
        let is_direct =
            posted.channel_type.as_deref().map_or(posted.channel.starts_with('D'), |kind| kind == "im");
        let thread = posted.thread_ts.as_ref().filter(|thread| **thread != posted.ts);
        let conversation = match (is_direct, thread) {
            (true, None) => format!("slack:{}:private:{}", posted.channel, posted.user),
            _ => format!("slack:{}:{}", posted.channel, thread.unwrap_or(&posted.ts)),
        };
        if !posted.is_from_a_person(&me.user_id) {
            return Ok(());
        }
        let is_for_us =
            is_direct || payload["event"]["type"] == "app_mention" || mentions(&posted.text, &me.user_id);
        let may_follow = self.follow_threads
            && thread.is_some()
            && !posted.text.starts_with("<@")
            && !posted.text.is_empty();
        if !(is_for_us || may_follow && self.driver.harness.store.knows_conversation(&conversation).await?) {
            return Ok(());
        }
        let shared = payload["is_ext_shared_channel"].as_bool();
        let (mut asker, quoted) = tokio::join!(
            self.asker(&posted.user, &posted.channel, shared, is_direct),
            self.quoted(&posted, &me.user_id)
        );
        if shared == Some(true)
            || (shared.is_none() && posted.user_team.as_ref().is_some_and(|team| *team != me.team_id))
        {
            asker.standing = asker.standing.min(Standing::Outsider);
        }
        let to = Address::Channel {
            channel: posted.channel.clone(),
            thread: if is_direct { thread.cloned() } else { Some(thread.unwrap_or(&posted.ts).clone()) },
            since: posted.ts.clone(),
            asker: (!is_direct).then(|| posted.user.clone()),
        };
        let opens = !is_direct && thread.is_none();
        let question = Question {
            origin: format!("slack:{}:{}", posted.channel, posted.ts),
            asker,
            conversation,
            text: plain_text(&posted.text, &me.user_id),
            quoted,
            terms: Terms {
                opens,
                ends_when_idle: is_direct && thread.is_none(),
                attachments: posted.files.len(),
                ..Terms::default()
            },
            ..Question::default()
        };
        let acknowledge = async {
            drop(ack);
            if is_direct && thread.is_some() {
                self.show_status(&posted).await;
            }
        };
        self.driver.take(question, to, acknowledge).await;
        Ok(())
    }

    /// What others said in the thread. The bot's own exchanges there come from the store.
    async fn quoted(&self, posted: &Posted, me: &str) -> String {
        let Some(thread) = posted.thread_ts.as_deref().filter(|thread| *thread != posted.ts) else {
            return String::new();
        };
        let read = async {
            let query =
                [("channel", &*posted.channel), ("ts", thread), ("latest", &*posted.ts), ("limit", "999")];
            let mut page: Value = self.api().get("conversations.replies", &query).await?;
            let mut said = Vec::new();
            for message in serde_json::from_value::<Vec<Posted>>(page["messages"].take())? {
                // A thread may begin on a post of the bot's, such as a report, which is no part of its conversation.
                let is_exchange = match message.ts == thread {
                    true => {
                        mentions(&message.text, me)
                            || message.subtype.as_deref() == Some("assistant_app_thread")
                    }
                    false => {
                        message.user == me || mentions(&message.text, me) || posted.channel.starts_with('D')
                    }
                };
                if !is_exchange && message.ts != posted.ts {
                    let author = if message.bot_id.is_some() {
                        None
                    } else {
                        self.directory.person(self.api(), &message.user).await.ok()
                    };
                    said.push((
                        author.map_or_else(|| "an app".into(), |author| author.shown_name()),
                        plain_text(&message.shown(), me),
                    ));
                }
            }
            anyhow::Ok(quote(said.into_iter()))
        };
        timeout(PATIENCE_FOR_EXTRAS, read).await.map_err(Into::into).flatten().unwrap_or_else(|error| {
            tracing::warn!("the thread was not read: {error:#}");
            String::new()
        })
    }

    /// The agent view's status line. Slack clears it at the bot's next post.
    async fn show_status(&self, posted: &Posted) {
        let status = self.driver.harness.policy().wording.say("agent_status", &[]);
        let body = json!({"channel_id": posted.channel, "thread_ts": posted.thread_ts, "status": status});
        if self.driver.is_first(format!("status {} {}", posted.channel, posted.ts)) {
            let _ =
                timeout(PATIENCE_FOR_EXTRAS, self.api().post::<Value>("assistant.threads.setStatus", &body))
                    .await;
        }
    }

    async fn suggest(&self, channel: &Value, thread: &Value) -> Result<()> {
        let fallback = [self.driver.harness.policy().wording.say("suggestion", &[])];
        let suggestions = if self.suggestions.is_empty() { &fallback[..] } else { &self.suggestions };
        let prompts: Value =
            suggestions.iter().take(4).map(|text| json!({"title": text, "message": text})).collect();
        let mut body = json!({"channel_id": channel, "prompts": prompts});
        if !thread.is_null() {
            body["thread_ts"] = thread.clone();
        }
        Ok(self.api().post::<Value>("assistant.threads.setSuggestedPrompts", &body).await.map(drop)?)
    }
}

impl Posted {
    /// An app's `text` is only its notification, if it sends blocks or attachments.
    fn shown(&self) -> String {
        let rich = if self.bot_id.is_some() {
            [&self.blocks, &self.attachments].map(texts).concat()
        } else {
            Vec::new()
        };
        if rich.is_empty() { self.text.clone() } else { rich.join("\n") }
    }

    /// Bots, edits and Slack's own announcements start nothing.
    fn is_from_a_person(&self, me: &str) -> bool {
        let is_message = matches!(self.subtype.as_deref(), None | Some("file_share" | "thread_broadcast"));
        is_message
            && self.bot_id.is_none()
            && self.edited.is_none()
            && ![me, "", "USLACKBOT"].contains(&&*self.user)
    }
}

/// Each text in Block Kit or in attachments, but for the labels of buttons.
fn texts(node: &Value) -> Vec<String> {
    match node {
        Value::String(text) => vec![text.clone()],
        Value::Array(nodes) => nodes.iter().flat_map(texts).collect(),
        Value::Object(_) if node["type"] != "actions" => {
            let keys = ["pretext", "title", "text", "value", "fields", "elements", "rows", "blocks"];
            keys.iter().flat_map(|key| texts(&node[key])).collect()
        }
        _ => Vec::new(),
    }
}

fn mentions(text: &str, user: &str) -> bool {
    text.split("<@")
        .skip(1)
        .any(|rest| rest.strip_prefix(user).is_some_and(|rest| rest.starts_with(['>', '|'])))
}

/// A message as its author typed it, without the mention of the bot.
fn plain_text(text: &str, me: &str) -> String {
    static MARKUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>").expect("a valid pattern"));
    let typed = MARKUP.replace_all(text, |found: &Captures| {
        let (sign, target, label) = (
            &found[1],
            &found[2],
            found.get(3).map(|label| label.as_str()).filter(|label| !label.is_empty()),
        );
        match (sign, label) {
            ("@", _) if target == me => String::new(),
            ("", Some(label)) if !target.ends_with(label) => format!("{label} ({target})"),
            ("", label) | ("!", label @ Some(_)) => label.unwrap_or(target).to_owned(),
            ("!", None) => format!("@{target}"),
            (sign, label) => format!("{sign}{}", label.unwrap_or(target)),
        }
    });
    typed.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_what_was_typed() {
        let text = "<@U0BOT> is <mailto:a@b.is|a@b.is> in <#C1|sales> &lt; <@U2>'s <https://x.is/p|plan> &amp;amp; <!here>?";
        assert_eq!(
            plain_text(text, "U0BOT"),
            "is a@b.is in #sales < @U2's plan (https://x.is/p) &amp; @here?"
        );
        assert!(mentions(text, "U0BOT") && !mentions(text, "U0"));
    }
}
