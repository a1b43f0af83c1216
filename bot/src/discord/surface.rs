//! Posting, editing and finding a reply's pieces in Discord.

use serde_json::{Value, json};
use serenity::all::{ChannelId, CreateAttachment, CurrentUser, Http, MessageFlags, MessageId};
use tokio::sync::OnceCell;

use super::DiscordDialect;
use super::address::DiscordAddress;
use super::api::{THREAD_EXISTS, UNKNOWN_MESSAGE, call, call_unless};
use super::find::find_piece;
use crate::chat::buttons::Button;
use crate::chat::reply::{Capacity, Piece, PieceBody, Surface};
use crate::chat::{CallKind, SendError};
use crate::render::ChatDialect;

/// A longer answer goes in a file.
const MAX_MESSAGES: usize = 4;
const ARCHIVE_THREAD_AFTER_MINUTES: u32 = 24 * 60;
/// Each is added to a piece's key to make a nonce, for when the one before it is used up.
const NONCE_SUFFIXES: [&str; 4] = ["", "a", "b", "c"];

/// Posts replies through Discord's REST API.
pub struct DiscordSurface {
    pub http: Http,
    me: OnceCell<CurrentUser>,
}

impl Surface for DiscordSurface {
    type Address = DiscordAddress;

    const DIALECT: &'static dyn ChatDialect = &DiscordDialect;

    fn capacity(&self, to: &DiscordAddress) -> Capacity {
        Capacity {
            messages: MAX_MESSAGES,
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
        match &*to {
            // The first piece takes the place of the deferred response, which needs no id.
            DiscordAddress::Interaction { .. } if piece.index == 0 => {
                self.edit(to, "", piece).await?;
                Ok(String::new())
            }
            DiscordAddress::Interaction {
                token, ephemeral, ..
            } => self.follow_up(token, *ephemeral, piece).await,
            _ => self.post_in_channel(to, piece).await,
        }
    }

    async fn delete(&self, to: &DiscordAddress, id: &str) -> Result<(), SendError> {
        let (channel, id) = to.locate(id)?;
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
        let (channel, id) = to.locate(id)?;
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
        if let DiscordAddress::Interaction { ephemeral, .. } = to
            && (*ephemeral || piece.index == 0)
        {
            return Ok(None);
        }
        let me = self.me().await?.id;
        let (channel, since) = self.place(to).await?;
        let found = find_piece(&self.http, me, to, channel, since, piece).await?;
        Ok(found.map(|id| id.to_string()))
    }

    fn fall_back(&self, to: &DiscordAddress) -> Option<DiscordAddress> {
        to.fallback()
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
        self.me.get_or_try_init(|| self.sign_in()).await
    }

    async fn sign_in(&self) -> Result<CurrentUser, SendError> {
        let (me, application) = tokio::join!(
            call("sign in", self.http.get_current_user()),
            call("sign in", self.http.get_current_application_info())
        );
        self.http.set_application_id(application?.id);
        me
    }

    async fn follow_up(
        &self,
        token: &str,
        ephemeral: bool,
        piece: &Piece<'_>,
    ) -> Result<String, SendError> {
        let (mut body, files) = body(piece);
        if ephemeral {
            let flags = MessageFlags::SUPPRESS_EMBEDS | MessageFlags::EPHEMERAL;
            body["flags"] = flags.bits().into();
        }
        self.me().await?;
        let send = self.http.create_followup_message(token, &body, files);
        let sent = call("follow up a command", send).await?;
        Ok(sent.id.to_string())
    }

    async fn post_in_channel(
        &self,
        to: &mut DiscordAddress,
        piece: &Piece<'_>,
    ) -> Result<String, SendError> {
        self.start_thread(to).await?;
        let (channel, since) = self.place(to).await?;
        let (mut body, files) = body(piece);
        body["enforce_nonce"] = true.into();
        if piece.index == 0 && matches!(to, DiscordAddress::Channel { replies: true, .. }) {
            body["message_reference"] = json!({"message_id": since, "fail_if_not_exists": false});
        }
        let mut key = piece.key();
        if piece.replaces_notice {
            key.push('r');
        }
        // A nonce that Discord has seen gives back the earlier message, which may be a placeholder or be at
        // another address. If that message was deleted, it gives "Unknown Message".
        for suffix in NONCE_SUFFIXES {
            body["nonce"] = format!("{key}{suffix}").into();
            let send = self.http.send_message(channel, files.clone(), &body);
            let sent = match call_unless(CallKind::Post, "post a message", &[UNKNOWN_MESSAGE], send)
                .await?
            {
                Some(sent) if sent.channel_id == channel => sent,
                _ => continue,
            };
            let id = sent.id.to_string();
            let wanted = body["content"].as_str().unwrap_or_default();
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

    /// No form of the reply can mend a thread that will not start, so that is a refusal of the address.
    async fn start_thread(&self, to: &mut DiscordAddress) -> Result<(), SendError> {
        if let DiscordAddress::Thread {
            channel,
            question,
            title,
            started,
            has_failed,
        } = to
            && !*started
        {
            let thread =
                json!({"name": title, "auto_archive_duration": ARCHIVE_THREAD_AFTER_MINUTES});
            let start = self
                .http
                .create_thread_from_message(*channel, *question, &thread, None);
            match call_unless(CallKind::Post, "start a thread", &[THREAD_EXISTS], start).await {
                Ok(_) => *started = true,
                // In an outage, the search for the piece fails first. So a second failure here is the thread's own.
                Err(error @ SendError::Uncertain(_)) if !*has_failed => {
                    *has_failed = true;
                    return Err(error);
                }
                Err(SendError::Uncertain(why) | SendError::BadContent(why)) => {
                    return Err(SendError::Refused(why));
                }
                Err(error) => return Err(error),
            }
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
                let recipient = json!({"recipient_id": user});
                let open = self.http.create_private_channel(&recipient);
                let channel = call("open a direct message", open).await?.id;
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

/// The JSON of a request that posts or edits this piece, and the files to upload with it.
fn body(piece: &Piece) -> (Value, Vec<CreateAttachment>) {
    let mut body = json!({
        "components": button_rows(piece.buttons),
        "allowed_mentions": {"parse": [], "replied_user": false},
        "flags": MessageFlags::SUPPRESS_EMBEDS.bits(),
    });
    let mut files = Vec::new();
    match piece.body {
        PieceBody::Message(message) => {
            body["content"] = message.fields["content"].clone();
            if let Some(components) = message.fields.get("components") {
                body["components"] = components.clone();
            }
        }
        PieceBody::File(file) => {
            body["attachments"] = json!([{"id": 0, "filename": file.name}]);
            files.push(CreateAttachment::bytes(file.bytes.clone(), &file.name));
        }
    }
    (body, files)
}

fn button_rows(buttons: &[Button]) -> Value {
    const ROW: u8 = 1;
    const BUTTON: u8 = 2;
    const SECONDARY: u8 = 2;
    if buttons.is_empty() {
        return json!([]);
    }
    let mut components = Vec::new();
    for button in buttons {
        components.push(json!({
            "type": BUTTON,
            "style": SECONDARY,
            "custom_id": button.id,
            "label": button.label,
        }));
    }
    json!([{"type": ROW, "components": components}])
}
