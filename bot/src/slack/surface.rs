//! Posting, editing and finding a reply's pieces in Slack.

use harness::wording::Phrase;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SlackDialect;
use super::api::SlackApi;
use crate::chat::SendError;
use crate::chat::buttons::Button;
use crate::chat::reply::{Capacity, Piece, PieceBody, Surface};
use crate::render::{Attachment, ChatDialect, ChatMessage};

/// A longer answer goes in a file.
const MAX_MESSAGES: usize = 4;
const PAGE_SIZE: &str = "200";
const MAX_PAGES: usize = 10;
/// How far Slack's clock may be behind ours.
const CLOCK_MARGIN_SECONDS: i64 = 60;

/// Where a reply goes. Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlackAddress {
    /// `since` is the time of the question, as Slack writes it. If the channel refuses, `asker` gets a direct message.
    Channel {
        channel: String,
        thread: Option<String>,
        since: String,
        asker: Option<String>,
    },
    /// A command's `response_url`: ephemeral, and good for five uses in 30 minutes.
    Response {
        url: String,
        user: String,
        since: String,
        can_share: bool,
        /// Whether the URL came with a press of a button, and not with a command.
        #[serde(default)]
        of_button: bool,
    },
    /// A direct message whose channel has yet to be opened.
    Direct { user: String, since: String },
    /// A message in a channel or thread that only `user` sees.
    Ephemeral {
        channel: String,
        thread: Option<String>,
        user: String,
    },
}

/// Posts replies through Slack's Web API.
pub struct SlackSurface {
    pub api: SlackApi,
    pub harness: std::sync::Arc<harness::Harness>,
}

#[derive(Deserialize)]
struct Sent {
    #[serde(default, alias = "message_ts")]
    ts: String,
}

/// A time just before now, as Slack writes times. What is posted from here on comes after it.
pub fn since_now() -> String {
    format!(
        "{}.000000",
        jiff::Timestamp::now().as_second() - CLOCK_MARGIN_SECONDS
    )
}

impl SlackAddress {
    pub fn channel(channel: &str) -> Self {
        Self::Channel {
            channel: channel.into(),
            thread: None,
            since: since_now(),
            asker: None,
        }
    }
}

impl Surface for SlackSurface {
    type Address = SlackAddress;

    const DIALECT: &'static dyn ChatDialect = &SlackDialect;

    fn capacity(&self, to: &SlackAddress) -> Capacity {
        match to {
            // Two uses for progress and two for the answer leave one for a second attempt.
            SlackAddress::Response { can_share, .. } => Capacity {
                messages: 2,
                updates: 2,
                can_share: *can_share,
            },
            _ => Capacity {
                messages: MAX_MESSAGES,
                updates: usize::MAX,
                can_share: false,
            },
        }
    }

    async fn post(&self, to: &mut SlackAddress, piece: &Piece<'_>) -> Result<String, SendError> {
        let message = match piece.body {
            PieceBody::Message(message) => message,
            PieceBody::File(file) => return self.upload(to, piece, file).await,
        };
        let mut body = self.body(to, message, piece);
        let method = match to {
            SlackAddress::Response { url, .. } => {
                body["response_type"] = "ephemeral".into();
                body["replace_original"] = false.into();
                return self.api.respond(url, &body).await.map(|()| String::new());
            }
            SlackAddress::Ephemeral { user, .. } => {
                body["user"] = user.as_str().into();
                "chat.postEphemeral"
            }
            _ => "chat.postMessage",
        };
        if method == "chat.postMessage" && body.get("blocks").is_none() {
            body["metadata"] = key_as_metadata(piece);
        }
        let (channel, thread) = self.place(to).await?;
        body["channel"] = channel.into();
        if let Some(thread) = thread {
            body["thread_ts"] = thread.into();
        }
        Ok(self.api.post::<Sent>(method, &body).await?.ts)
    }

    async fn edit(&self, to: &SlackAddress, id: &str, piece: &Piece<'_>) -> Result<(), SendError> {
        let PieceBody::Message(message) = piece.body else {
            return Err(SendError::Gone);
        };
        let mut body = self.body(to, message, piece);
        match to {
            SlackAddress::Response { url, .. } => {
                body["response_type"] = "ephemeral".into();
                body["replace_original"] = true.into();
                self.api.respond(url, &body).await
            }
            SlackAddress::Channel { channel, .. } => {
                let mut edit = json!({"channel": channel, "ts": id, "text": body["text"].take()});
                // An edit keeps the old blocks unless it is given others.
                edit["blocks"] = body.get_mut("blocks").map_or(json!([]), Value::take);
                if edit["blocks"] == json!([]) {
                    edit["metadata"] = key_as_metadata(piece);
                }
                self.api.post::<Sent>("chat.update", &edit).await.map(drop)
            }
            _ => Err(SendError::Gone),
        }
    }

    async fn delete(&self, to: &SlackAddress, id: &str) -> Result<(), SendError> {
        let SlackAddress::Channel { channel, .. } = to else {
            return Ok(());
        };
        self.api
            .post::<Sent>("chat.delete", &json!({"channel": channel, "ts": id}))
            .await
            .map(drop)
    }

    async fn find(
        &self,
        to: &mut SlackAddress,
        piece: &Piece<'_>,
    ) -> Result<Option<String>, SendError> {
        let is_message = matches!(piece.body, PieceBody::Message(_));
        let since = match &*to {
            // Ephemeral messages cannot be read back. Replacing the first is safe whether or not it is there, so it
            // counts as found. But a button's `response_url` would replace the message that holds the button, which
            // others may see.
            SlackAddress::Response { of_button, .. } if is_message => {
                let can_replace = piece.index == 0 && !of_button;
                return Ok(can_replace.then(String::new));
            }
            SlackAddress::Ephemeral { .. } => return Ok(None),
            SlackAddress::Channel { since, .. }
            | SlackAddress::Response { since, .. }
            | SlackAddress::Direct { since, .. } => since.clone(),
        };
        let (channel, thread) = self.place(to).await?;
        self.find_by_key(&channel, thread.as_deref(), &since, &piece.key())
            .await
    }

    fn fall_back(&self, to: &SlackAddress) -> Option<SlackAddress> {
        match to.clone() {
            SlackAddress::Channel { asker, since, .. } => {
                asker.map(|user| SlackAddress::Direct { user, since })
            }
            SlackAddress::Response { user, since, .. } => {
                Some(SlackAddress::Direct { user, since })
            }
            SlackAddress::Ephemeral { user, .. } => Some(SlackAddress::Direct {
                user,
                since: since_now(),
            }),
            SlackAddress::Direct { .. } => None,
        }
    }
}

impl SlackSurface {
    /// The channel and thread for a lasting post. What an ephemeral reply cannot hold goes in a direct message.
    async fn place(&self, to: &mut SlackAddress) -> Result<(String, Option<String>), SendError> {
        match to {
            SlackAddress::Channel {
                channel, thread, ..
            }
            | SlackAddress::Ephemeral {
                channel, thread, ..
            } => Ok((channel.clone(), thread.clone())),
            SlackAddress::Response { user, .. } => Ok((self.open_direct(user).await?, None)),
            SlackAddress::Direct { user, since } => {
                let channel = self.open_direct(user).await?;
                *to = SlackAddress::Channel {
                    channel: channel.clone(),
                    thread: None,
                    since: since.clone(),
                    asker: None,
                };
                Ok((channel, None))
            }
        }
    }

    async fn open_direct(&self, user: &str) -> Result<String, SendError> {
        let opened: Value = self
            .api
            .post("conversations.open", &json!({"users": user}))
            .await?;
        let channel = opened["channel"]["id"].as_str().map(str::to_owned);
        channel.ok_or_else(|| SendError::Refused("Slack opened no direct message".into()))
    }

    /// The id of the message that carries a piece's key, among those posted after `since`.
    async fn find_by_key(
        &self,
        channel: &str,
        thread: Option<&str>,
        since: &str,
        key: &str,
    ) -> Result<Option<String>, SendError> {
        let method = match thread {
            Some(_) => "conversations.replies",
            None => "conversations.history",
        };
        let mut cursor = String::new();
        for _ in 0..MAX_PAGES {
            let mut query = vec![
                ("channel", channel),
                ("oldest", since),
                ("limit", PAGE_SIZE),
                ("include_all_metadata", "true"),
            ];
            if let Some(thread) = thread {
                query.push(("ts", thread));
            }
            if !cursor.is_empty() {
                query.push(("cursor", &cursor));
            }
            let page: Value = self.api.get(method, &query).await?;
            if let Some(messages) = page["messages"].as_array()
                && let Some(found) = messages.iter().find(|message| carries_key(message, key))
            {
                return Ok(found["ts"].as_str().map(str::to_owned));
            }
            match page["response_metadata"]["next_cursor"].as_str() {
                None | Some("") => break,
                Some(next) => cursor = next.to_owned(),
            }
        }
        Ok(None)
    }

    async fn upload(
        &self,
        to: &mut SlackAddress,
        piece: &Piece<'_>,
        file: &Attachment,
    ) -> Result<String, SendError> {
        if let SlackAddress::Ephemeral { user, .. } = to {
            *to = SlackAddress::Direct {
                user: user.clone(),
                since: since_now(),
            };
        }
        let (channel, thread) = self.place(to).await?;
        // The key goes in the name so that `find` can recognise the file. People see only the title.
        let (stem, extension) = file.name.rsplit_once('.').unwrap_or((&file.name, "txt"));
        let name = format!("{stem}-{}.{extension}", piece.key());
        let length = file.bytes.len().to_string();
        let upload: Value = self
            .api
            .get(
                "files.getUploadURLExternal",
                &[("filename", &name), ("length", &length)],
            )
            .await?;
        self.api
            .upload(
                upload["upload_url"].as_str().unwrap_or_default(),
                &file.bytes,
            )
            .await?;
        let mut share = json!({"files": [{"id": upload["file_id"], "title": file.name}], "channel_id": channel});
        if let Some(thread) = thread {
            share["thread_ts"] = thread.into();
        }
        self.api
            .post::<Value>("files.completeUploadExternal", &share)
            .await
            .map(|_| String::new())
    }

    fn body(&self, to: &SlackAddress, message: &ChatMessage, piece: &Piece) -> Value {
        let mut body = message.fields.clone();
        body["unfurl_links"] = false.into();
        body["unfurl_media"] = false.into();
        // Buttons are blocks, so a message in plain text has none.
        let Some(Value::Array(mut blocks)) = body.get_mut("blocks").map(Value::take) else {
            return body;
        };
        if piece.files_follow
            && matches!(
                to,
                SlackAddress::Response { .. } | SlackAddress::Ephemeral { .. }
            )
        {
            let text = self
                .harness
                .policy()
                .wording
                .say(Phrase::FilesInDirectMessage, &[]);
            blocks.push(json!({"type": "context", "elements": [plain_text_object(&text)]}));
        }
        if !piece.buttons.is_empty() {
            let buttons: Value = piece.buttons.iter().map(button_element).collect();
            blocks.push(json!({"type": "actions", "elements": buttons}));
        }
        if let Some(first) = blocks.first_mut() {
            first["block_id"] = piece.key().into();
        }
        body["blocks"] = blocks.into();
        body
    }
}

pub fn plain_text_object(text: &str) -> Value {
    json!({"type": "plain_text", "text": text})
}

fn button_element(button: &Button) -> Value {
    json!({"type": "button", "action_id": button.id, "text": plain_text_object(&button.label)})
}

fn key_as_metadata(piece: &Piece) -> Value {
    json!({"event_type": "onlooker_reply", "event_payload": {"key": piece.key()}})
}

/// A piece's key is its first block's id, or else is in its metadata or its file's name.
fn carries_key(message: &Value, key: &str) -> bool {
    let file_name = message["files"][0]["name"].as_str().unwrap_or_default();
    message["blocks"][0]["block_id"] == key
        || message["metadata"]["event_payload"]["key"] == key
        || file_name.contains(key)
}
