//! Posting, editing and finding a reply's pieces in Discord.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serenity::all::{
    ActionRowComponent, ButtonKind, ChannelId, CreateAttachment, CurrentUser, Http, Message,
    MessageFlags, MessageId, MessagePagination, UserId,
};
use tokio::sync::OnceCell;

use super::DiscordDialect;
use super::api::{THREAD_EXISTS, UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, call, call_unless};
use crate::chat::SendError;
use crate::chat::buttons::ButtonAction;
use crate::chat::reply::{Capacity, Piece, PieceBody, Surface};
use crate::render::ChatDialect;

const PAGE: u8 = 100;
const MAX_PAGES: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiscordAddress {
    /// A thread to start on the question, which gives the thread its id.
    Thread {
        channel: ChannelId,
        question: MessageId,
        title: String,
        started: bool,
    },
    /// After the message `since`, and as a reply to it if `replies`.
    Channel {
        channel: ChannelId,
        since: MessageId,
        replies: bool,
    },
    /// A deferred command or press. Its token lasts 15 minutes.
    Interaction {
        token: String,
        channel: ChannelId,
        since: MessageId,
        user: UserId,
        ephemeral: bool,
        can_share: bool,
    },
    /// A direct message whose channel has yet to be opened.
    Direct { user: UserId, since: MessageId },
}

pub struct DiscordSurface {
    pub http: Http,
    me: OnceCell<CurrentUser>,
}

impl DiscordAddress {
    /// Where a message that was posted in a channel is.
    fn posted(&self, id: &str) -> Result<(ChannelId, MessageId), SendError> {
        let channel = match self {
            Self::Thread { question, .. } => ChannelId::new(question.get()),
            Self::Channel { channel, .. } => *channel,
            Self::Interaction { .. } | Self::Direct { .. } => return Err(SendError::Gone),
        };
        Ok((channel, id.parse().map_err(|_| SendError::Gone)?))
    }

    pub fn channel(channel: ChannelId) -> Self {
        const DISCORD_EPOCH_MS: i64 = 1_420_070_400_000;
        let a_minute_ago = jiff::Timestamp::now().as_millisecond() - DISCORD_EPOCH_MS - 60_000;
        Self::Channel {
            channel,
            since: MessageId::new(a_minute_ago.max(1).unsigned_abs() << 22),
            replies: false,
        }
    }
}

impl Surface for DiscordSurface {
    type Address = DiscordAddress;

    const DIALECT: &'static dyn ChatDialect = &DiscordDialect;

    fn capacity(&self, to: &DiscordAddress) -> Capacity {
        Capacity {
            messages: 4,
            updates: usize::MAX,
            can_share: matches!(
                to,
                DiscordAddress::Interaction {
                    can_share: true,
                    ..
                }
            ),
        }
    }

    async fn post(&self, to: &mut DiscordAddress, piece: &Piece<'_>) -> Result<String, SendError> {
        let (mut body, files) = body(piece);
        if let DiscordAddress::Interaction {
            token, ephemeral, ..
        } = &*to
        {
            if piece.index == 0 {
                return self.edit(to, "", piece).await.map(|()| String::new());
            }
            if *ephemeral {
                body["flags"] = (MessageFlags::SUPPRESS_EMBEDS | MessageFlags::EPHEMERAL)
                    .bits()
                    .into();
            }
            self.me().await?;
            return Ok(call(
                "follow up a command",
                self.http.create_followup_message(token, &body, files),
            )
            .await?
            .id
            .to_string());
        }
        self.start_thread(to).await?;
        let (channel, since) = self.place(to).await?;
        body["enforce_nonce"] = true.into();
        if piece.index == 0 && matches!(to, DiscordAddress::Channel { replies: true, .. }) {
            body["message_reference"] = json!({"message_id": since, "fail_if_not_exists": false});
        }
        // A nonce that Discord has seen gives back the earlier message, which may be a placeholder or be at
        // another address. If that message was deleted, it gives "Unknown Message".
        for suffix in ["", "a", "b", "c"] {
            body["nonce"] = (piece.key() + suffix).into();
            let send = self.http.send_message(channel, files.clone(), &body);
            let sent = call_unless("post a message", &[UNKNOWN_MESSAGE], send).await?;
            let Some(sent) = sent.filter(|sent| sent.channel_id == channel) else {
                continue;
            };
            let (id, wanted) = (
                sent.id.to_string(),
                body["content"].as_str().unwrap_or_default(),
            );
            if piece.index > 0 || sent.content.trim() == wanted.trim() {
                return Ok(id);
            }
            match self.edit(to, &id, piece).await {
                Err(SendError::Gone) => {}
                edited => return edited.map(|()| id),
            }
        }
        Err(SendError::Gone)
    }

    async fn delete(&self, to: &DiscordAddress, id: &str) -> Result<(), SendError> {
        let (channel, id) = to.posted(id)?;
        call(
            "delete a message",
            self.http.delete_message(channel, id, None),
        )
        .await
    }

    async fn edit(
        &self,
        to: &DiscordAddress,
        id: &str,
        piece: &Piece<'_>,
    ) -> Result<(), SendError> {
        let (body, files) = body(piece);
        if let DiscordAddress::Interaction { token, .. } = to {
            self.me().await?;
            let edit = self
                .http
                .edit_original_interaction_response(token, &body, files);
            return call("answer a command", edit).await.map(drop);
        }
        let (channel, id) = to.posted(id)?;
        call(
            "edit a message",
            self.http.edit_message(channel, id, &body, files),
        )
        .await
        .map(drop)
    }

    /// Discord forgets a nonce after a few minutes and never shows it, so a piece is known by its place or its text.
    async fn find(
        &self,
        to: &mut DiscordAddress,
        piece: &Piece<'_>,
    ) -> Result<Option<String>, SendError> {
        // A command's first piece is an edit, which is safe to repeat, and ephemeral ones cannot be read back.
        if matches!(to, DiscordAddress::Interaction { ephemeral, .. } if *ephemeral || piece.index == 0)
        {
            return Ok(None);
        }
        let (me, (channel, since)) = (self.me().await?.id, self.place(to).await?);
        let (mut after, mut seen_first) = (
            since,
            !matches!(
                to,
                DiscordAddress::Thread { .. } | DiscordAddress::Channel { replies: true, .. }
            ),
        );
        for _ in 0..MAX_PAGES {
            let read =
                self.http
                    .get_messages(channel, Some(MessagePagination::After(after)), Some(PAGE));
            let mut page = call_unless("read a channel", &[UNKNOWN_CHANNEL], read)
                .await?
                .unwrap_or_default();
            page.sort_by_key(|message| message.id);
            for message in page
                .iter()
                .filter(|message| message.author.id == me && is_post(message))
            {
                let replied_to = message
                    .message_reference
                    .as_ref()
                    .and_then(|reference| reference.message_id);
                let is_first = replied_to == Some(since)
                    || (matches!(to, DiscordAddress::Thread { .. }) && replied_to.is_none());
                let is_it = match piece.body {
                    _ if piece.index == 0
                        && (is_first || exchange_of(message) == Some(piece.reply_id)) =>
                    {
                        true
                    }
                    PieceBody::Message(wanted) => {
                        seen_first
                            && message.content.trim()
                                == wanted.fields["content"].as_str().unwrap_or_default().trim()
                            && exchange_of(message).is_none_or(|id| id == piece.reply_id)
                    }
                    PieceBody::File(file) => {
                        seen_first
                            && message.attachments.iter().any(|sent| {
                                sent.filename == file.name && sent.size as usize == file.bytes.len()
                            })
                    }
                };
                if is_it {
                    return Ok(Some(message.id.to_string()));
                }
                seen_first |= is_first;
            }
            match page.last() {
                Some(last) if page.len() == usize::from(PAGE) => after = last.id,
                _ => break,
            }
        }
        Ok(None)
    }

    fn fall_back(&self, to: &DiscordAddress) -> Option<DiscordAddress> {
        match *to {
            DiscordAddress::Thread {
                channel, question, ..
            } => Some(DiscordAddress::Channel {
                channel,
                since: question,
                replies: true,
            }),
            DiscordAddress::Interaction {
                user,
                since,
                ephemeral: true,
                ..
            } => Some(DiscordAddress::Direct { user, since }),
            DiscordAddress::Interaction { channel, since, .. }
            | DiscordAddress::Channel {
                channel,
                since,
                replies: true,
            } => Some(DiscordAddress::Channel {
                channel,
                since,
                replies: false,
            }),
            DiscordAddress::Channel { .. } | DiscordAddress::Direct { .. } => None,
        }
    }
}

impl DiscordSurface {
    pub fn new(http: Http) -> Self {
        Self {
            http,
            me: OnceCell::new(),
        }
    }

    /// The bot's user. This also gives the client the application's id, which webhook calls need.
    pub async fn me(&self) -> Result<&CurrentUser, SendError> {
        let sign_in = || async {
            let (me, application) = tokio::join!(
                call("sign in", self.http.get_current_user()),
                call("sign in", self.http.get_current_application_info())
            );
            self.http.set_application_id(application?.id);
            me
        };
        self.me.get_or_try_init(sign_in).await
    }

    async fn start_thread(&self, to: &mut DiscordAddress) -> Result<(), SendError> {
        if let DiscordAddress::Thread {
            channel,
            question,
            title,
            started: started @ false,
        } = to
        {
            let thread = json!({"name": title, "auto_archive_duration": 1440});
            call_unless(
                "start a thread",
                &[THREAD_EXISTS],
                self.http
                    .create_thread_from_message(*channel, *question, &thread, None),
            )
            .await?;
            *started = true;
        }
        Ok(())
    }

    /// The channel that the reply is in, and the message that it comes after.
    async fn place(&self, to: &mut DiscordAddress) -> Result<(ChannelId, MessageId), SendError> {
        match *to {
            DiscordAddress::Thread { question, .. } => {
                Ok((ChannelId::new(question.get()), question))
            }
            DiscordAddress::Channel { channel, since, .. }
            | DiscordAddress::Interaction { channel, since, .. } => Ok((channel, since)),
            DiscordAddress::Direct { user, since } => {
                let channel = call(
                    "open a direct message",
                    self.http
                        .create_private_channel(&json!({"recipient_id": user})),
                )
                .await?
                .id;
                *to = DiscordAddress::Channel {
                    channel,
                    since,
                    replies: false,
                };
                Ok((channel, since))
            }
        }
    }
}

/// The exchange that one of the bot's messages belongs to, as its buttons tell.
pub fn exchange_of(message: &Message) -> Option<&str> {
    message
        .components
        .iter()
        .flat_map(|row| &row.components)
        .find_map(|component| match component {
            ActionRowComponent::Button(button) => match &button.data {
                ButtonKind::NonLink { custom_id, .. } => {
                    ButtonAction::parse(custom_id).map(|(_, id)| id)
                }
                _ => None,
            },
            _ => None,
        })
}

/// False for what Discord itself writes in a user's name, such as the start of a thread.
pub fn is_post(message: &Message) -> bool {
    use serenity::all::MessageType::{InlineReply, Regular};
    matches!(message.kind, Regular | InlineReply)
}

fn body(piece: &Piece) -> (Value, Vec<CreateAttachment>) {
    const ROW: u8 = 1;
    const BUTTON: u8 = 2;
    const SECONDARY: u8 = 2;
    let buttons = piece.buttons.iter().map(
        |button| json!({"type": BUTTON, "style": SECONDARY, "custom_id": button.id, "label": button.label}),
    );
    let rows = (!piece.buttons.is_empty())
        .then(|| json!({"type": ROW, "components": buttons.collect::<Value>()}));
    let mut body = json!({
        "components": Vec::from_iter(rows),
        "allowed_mentions": {"parse": [], "replied_user": false},
        "flags": MessageFlags::SUPPRESS_EMBEDS.bits(),
    });
    match piece.body {
        PieceBody::Message(message) => {
            body["content"] = message.fields["content"].clone();
            (body, Vec::new())
        }
        PieceBody::File(file) => {
            body["attachments"] = json!([{"id": 0, "filename": file.name}]);
            (
                body,
                vec![CreateAttachment::bytes(file.bytes.clone(), &file.name)],
            )
        }
    }
}
