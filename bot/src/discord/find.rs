//! Finds a piece that an earlier attempt may have posted.
//!
//! Discord forgets a nonce after a few minutes and never shows it, so a piece is known by its position or its content.

use serenity::all::{
    ActionRowComponent, ButtonKind, ChannelId, Http, Message, MessageId, MessagePagination,
    MessageType, UserId,
};

use super::address::DiscordAddress;
use super::api::{UNKNOWN_CHANNEL, call_unless};
use crate::chat::buttons::ButtonAction;
use crate::chat::reply::{Piece, PieceBody};
use crate::chat::{CallKind, SendError};

const PAGE_SIZE: u8 = 100;
const MAX_PAGES: usize = 10;

/// The id of the piece, if it is among the messages that `me` posted in `channel` after `since`.
pub async fn find_piece(
    http: &Http,
    me: UserId,
    to: &DiscordAddress,
    channel: ChannelId,
    since: MessageId,
    piece: &Piece<'_>,
) -> Result<Option<MessageId>, SendError> {
    let in_own_thread = matches!(to, DiscordAddress::Thread { .. });
    let is_reply = matches!(to, DiscordAddress::Channel { replies: true, .. });
    // Where the reply's first message can be recognised, what comes before it belongs to other replies.
    let mut reply_has_begun = !in_own_thread && !is_reply;
    let mut after = since;
    for _ in 0..MAX_PAGES {
        let page = read_page(http, channel, after).await?;
        for message in &page {
            if message.author.id != me || !is_post(message) {
                continue;
            }
            let begins_reply = match replied_to(message) {
                Some(question) => question == since,
                None => in_own_thread,
            };
            let is_first_piece =
                piece.index == 0 && (begins_reply || exchange_of(message) == Some(piece.reply_id));
            if is_first_piece || (reply_has_begun && has_content_of(message, piece)) {
                return Ok(Some(message.id));
            }
            if begins_reply {
                reply_has_begun = true;
            }
        }
        match page.last() {
            Some(last) if page.len() == usize::from(PAGE_SIZE) => after = last.id,
            _ => break,
        }
    }
    Ok(None)
}

/// The exchange that one of the bot's messages belongs to, as its buttons tell.
pub fn exchange_of(message: &Message) -> Option<&str> {
    for component in message.components.iter().flat_map(|row| &row.components) {
        if let ActionRowComponent::Button(button) = component
            && let ButtonKind::NonLink { custom_id, .. } = &button.data
            && let Some((_, exchange_id)) = ButtonAction::parse(custom_id)
        {
            return Some(exchange_id);
        }
    }
    None
}

/// False for what Discord itself writes in a user's name, such as the start of a thread.
pub fn is_post(message: &Message) -> bool {
    matches!(
        message.kind,
        MessageType::Regular | MessageType::InlineReply
    )
}

/// The next messages, oldest first. A thread that was never started has none.
async fn read_page(
    http: &Http,
    channel: ChannelId,
    after: MessageId,
) -> Result<Vec<Message>, SendError> {
    let after = MessagePagination::After(after);
    let read = http.get_messages(channel, Some(after), Some(PAGE_SIZE));
    let mut page = call_unless(CallKind::Post, "read a channel", &[UNKNOWN_CHANNEL], read)
        .await?
        .unwrap_or_default();
    page.sort_by_key(|message| message.id);
    Ok(page)
}

fn replied_to(message: &Message) -> Option<MessageId> {
    message.message_reference.as_ref()?.message_id
}

fn has_content_of(message: &Message, piece: &Piece) -> bool {
    match piece.body {
        PieceBody::Message(wanted) => {
            let content = wanted.fields["content"].as_str().unwrap_or_default();
            message.content.trim() == content.trim()
                && exchange_of(message).is_none_or(|id| id == piece.reply_id)
        }
        PieceBody::File(file) => message
            .attachments
            .iter()
            .any(|sent| sent.filename == file.name && sent.size as usize == file.bytes.len()),
    }
}
