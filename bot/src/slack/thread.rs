//! What others said in a thread, for the model to read.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::markup::{mentions, plain_text};
use super::{EXTRAS_TIMEOUT, Slack, is_direct_channel, origin};
use crate::chat::quote;

/// More than this would not fit in a quotation.
const MAX_MESSAGES: usize = 500;

#[derive(Deserialize)]
struct ThreadPage {
    messages: Vec<ThreadMessage>,
    #[serde(default)]
    response_metadata: Paging,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Paging {
    next_cursor: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ThreadMessage {
    subtype: Option<String>,
    bot_id: Option<String>,
    user: String,
    text: String,
    ts: String,
    blocks: Value,
    attachments: Value,
}

impl Slack {
    /// Quotes the thread up to the message `asked`. The bot's own exchanges are left out, since they
    /// come from the store.
    pub(super) async fn quoted(
        &self,
        channel: &str,
        thread: &str,
        asked: &str,
        me: &str,
        conversation: &str,
    ) -> Result<String> {
        let deadline = Instant::now() + EXTRAS_TIMEOUT;
        let messages = timeout_at(deadline, self.latest_messages(channel, thread, asked)).await??;
        let questions = self.driver.harness().origins_in(conversation).await?;
        let mut said = Vec::new();
        for message in messages {
            let is_exchange = if mentions(&message.text, me)
                || questions.contains(&origin(channel, &message.ts))
            {
                true
            } else if message.ts == thread {
                // A thread may begin on a post of the bot's, such as a report, which is no part of its conversation.
                message.subtype.as_deref() == Some("assistant_app_thread")
            } else {
                message.user == me || is_direct_channel(channel)
            };
            if !is_exchange && message.ts != asked {
                let author = self.author(&message, deadline).await;
                said.push((author, plain_text(&message.shown(), me)));
            }
        }
        Ok(quote(&said))
    }

    /// Slack gives a thread from its start, so a long one is read to its end.
    async fn latest_messages(
        &self,
        channel: &str,
        thread: &str,
        before: &str,
    ) -> Result<Vec<ThreadMessage>> {
        let mut messages = Vec::new();
        let mut cursor = String::new();
        loop {
            let mut query = vec![
                ("channel", channel),
                ("ts", thread),
                ("latest", before),
                ("limit", "999"),
            ];
            if !cursor.is_empty() {
                query.push(("cursor", &cursor));
            }
            let page: ThreadPage = self.api().get("conversations.replies", &query).await?;
            // The thread's first message comes again with each page.
            let is_first_page = cursor.is_empty();
            messages.extend(
                page.messages
                    .into_iter()
                    .filter(|message| is_first_page || message.ts != thread),
            );
            messages.drain(..messages.len().saturating_sub(MAX_MESSAGES));
            cursor = page.response_metadata.next_cursor;
            if cursor.is_empty() {
                return Ok(messages);
            }
        }
    }

    /// The author's name, or their id if the name does not come in time.
    async fn author(&self, message: &ThreadMessage, deadline: Instant) -> String {
        if message.bot_id.is_some() {
            return "an app".into();
        }
        if Instant::now() < deadline
            && let Ok(Ok(person)) =
                timeout_at(deadline, self.directory.person(self.api(), &message.user)).await
        {
            return person.shown_name();
        }
        message.user.clone()
    }
}

impl ThreadMessage {
    /// The text that a reader sees. If an app sends blocks or attachments, its `text` is only the notification.
    fn shown(&self) -> String {
        if self.bot_id.is_some() {
            let rich = [texts(&self.blocks), texts(&self.attachments)].concat();
            if !rich.is_empty() {
                return rich.join("\n");
            }
        }
        self.text.clone()
    }
}

/// Each text in Block Kit or in attachments, but for the labels of buttons.
fn texts(node: &Value) -> Vec<String> {
    match node {
        Value::String(text) => vec![text.clone()],
        Value::Array(nodes) => nodes.iter().flat_map(texts).collect(),
        Value::Object(_) if node["type"] != "actions" => {
            let keys = [
                "pretext", "title", "text", "value", "fields", "elements", "rows", "blocks",
            ];
            keys.iter().flat_map(|key| texts(&node[key])).collect()
        }
        _ => Vec::new(),
    }
}
