//! What others said in a thread, for the model to read.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::markup::{mentions, plain_text};
use super::{PATIENCE_FOR_EXTRAS, Slack};
use crate::chat::quote;

#[derive(Deserialize)]
struct Thread {
    messages: Vec<ThreadMessage>,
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
    /// The thread before the message `asked`, but for the bot's own exchanges, which come from the store.
    pub(super) async fn quoted(
        &self,
        channel: &str,
        thread: &str,
        asked: &str,
        me: &str,
    ) -> Result<String> {
        let deadline = Instant::now() + PATIENCE_FOR_EXTRAS;
        let query = [
            ("channel", channel),
            ("ts", thread),
            ("latest", asked),
            ("limit", "999"),
        ];
        let page: Thread =
            timeout_at(deadline, self.api().get("conversations.replies", &query)).await??;
        let mut said = Vec::new();
        for message in page.messages {
            // A thread may begin on a post of the bot's, such as a report, which is no part of its conversation.
            let is_exchange = mentions(&message.text, me)
                || match message.ts == thread {
                    true => message.subtype.as_deref() == Some("assistant_app_thread"),
                    false => message.user == me || channel.starts_with('D'),
                };
            if !is_exchange && message.ts != asked {
                said.push((
                    self.author(&message, deadline).await,
                    plain_text(&message.shown(), me),
                ));
            }
        }
        Ok(quote(said.into_iter()))
    }

    /// Their id stands in for a name that does not come in time.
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
    /// An app's `text` is only its notification, if it sends blocks or attachments.
    fn shown(&self) -> String {
        let rich = if self.bot_id.is_some() {
            [&self.blocks, &self.attachments].map(texts).concat()
        } else {
            Vec::new()
        };
        if rich.is_empty() {
            self.text.clone()
        } else {
            rich.join("\n")
        }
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
