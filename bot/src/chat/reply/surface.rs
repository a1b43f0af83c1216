//! What the driver needs from a platform.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::chat::SendError;
use crate::chat::buttons::Button;
use crate::render::{Attachment, ChatDialect, ChatMessage};

/// The calls that post on one platform. Each makes one attempt, and the driver does any waiting and retrying.
pub trait Surface: Send + Sync + 'static {
    /// Where a reply goes. It is kept in the queue, so its JSON is a stored format.
    type Address: Clone + Serialize + DeserializeOwned + Send + Sync;

    const DIALECT: &'static dyn ChatDialect;

    fn capacity(&self, to: &Self::Address) -> Capacity;

    /// Returns the message's id.
    fn post(
        &self,
        to: &mut Self::Address,
        piece: &Piece,
    ) -> impl Future<Output = Result<String, SendError>> + Send;

    /// Only a reply's first piece is ever edited.
    fn edit(
        &self,
        to: &Self::Address,
        id: &str,
        piece: &Piece,
    ) -> impl Future<Output = Result<(), SendError>> + Send;

    fn delete(
        &self,
        to: &Self::Address,
        id: &str,
    ) -> impl Future<Output = Result<(), SendError>> + Send;

    /// The id of this piece, if an earlier attempt posted it. For the first piece, its placeholder counts.
    fn find(
        &self,
        to: &mut Self::Address,
        piece: &Piece,
    ) -> impl Future<Output = Result<Option<String>, SendError>> + Send;

    /// Where to go after a refusal. For a private reply that is only ever a direct message.
    fn fall_back(&self, to: &Self::Address) -> Option<Self::Address>;
}

/// How much can be posted at one address.
pub struct Capacity {
    pub messages: usize,
    /// How many times progress may be shown, the placeholder included.
    pub updates: usize,
    /// Whether the reply is ephemeral in a channel that others can read, where its asker may share it.
    pub can_share: bool,
}

/// One message or file of a reply.
pub struct Piece<'a> {
    /// The exchange's id, or one made for a message of the host's.
    pub reply_id: &'a str,
    pub index: usize,
    pub body: PieceBody<'a>,
    pub buttons: &'a [Button],
    /// Whether files come after the reply's messages, of which this is the last.
    pub files_follow: bool,
    /// Whether the host's notice was posted under this piece's key, and this is to be posted even so.
    pub replaces_notice: bool,
}

/// What a [`Piece`] holds.
#[derive(Clone, Copy)]
pub enum PieceBody<'a> {
    Message(&'a ChatMessage),
    File(&'a Attachment),
}

impl Piece<'_> {
    /// The same for every attempt at this piece, and at most 25 characters.
    pub fn key(&self) -> String {
        format!("{}-{}", self.reply_id, self.index)
    }
}
