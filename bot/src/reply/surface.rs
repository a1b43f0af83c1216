//! What the driver needs from a platform.

use std::time::Duration;

use harness::exchange::{Exchange, LookupStatus, Outcome};
use harness::wording::Wording;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::render::{Dialect, File, Message};

/// Each method makes one attempt. Waiting and trying again are the driver's.
pub trait Surface: Send + Sync + 'static {
    /// Where a reply goes. It is kept in the queue, so its JSON is a stored format.
    type Address: Clone + Serialize + DeserializeOwned + Send + Sync;

    const DIALECT: Dialect;

    fn room(&self, to: &Self::Address) -> Room;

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

/// How much one address takes.
pub struct Room {
    pub messages: usize,
    /// How many times progress may be shown, the placeholder included.
    pub updates: usize,
    /// It is an ephemeral reply in a channel that others can read.
    pub can_share: bool,
}

/// One message or file of a reply.
pub struct Piece<'a> {
    /// The exchange's id, or one made for a message of the host's.
    pub reply_id: &'a str,
    pub index: usize,
    pub body: Body<'a>,
    pub buttons: &'a [Button],
    /// Whether files come after the reply's messages, of which this is the last.
    pub files_follow: bool,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Message(&'a Message),
    File(&'a File),
}

pub struct Button {
    /// `VERB:EXCHANGE_ID`
    pub id: String,
    pub label: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Stop,
    Helpful,
    Unhelpful,
    Sources,
    Share,
    /// The form that "not helpful" opens.
    Reason,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("rate limited")]
    RateLimited(Option<Duration>),
    /// It may or may not have been done.
    #[error("{0}")]
    Uncertain(String),
    #[error("the message is gone")]
    Gone,
    /// It will not work at this address. The text names the cause and the fix.
    #[error("{0}")]
    Refused(String),
    /// The bot's token does not work, so nothing will until an admin mends it. The text says how.
    #[error("{0}")]
    SignedOut(String),
}

impl Piece<'_> {
    /// The same for every attempt at this piece, and at most 25 characters.
    pub fn key(&self) -> String {
        format!("{}-{}", self.reply_id, self.index)
    }
}

impl Verb {
    const NAMES: [(Self, &str); 6] = [
        (Self::Stop, "stop"),
        (Self::Helpful, "helpful"),
        (Self::Unhelpful, "unhelpful"),
        (Self::Sources, "sources"),
        (Self::Share, "share"),
        (Self::Reason, "reason"),
    ];

    /// Splits a button's id into its verb and its exchange's id.
    pub fn parse(button_id: &str) -> Option<(Self, &str)> {
        let (name, id) = button_id.split_once(':')?;
        Some((Self::NAMES.iter().find(|(_, known)| *known == name)?.0, id))
    }

    /// Its name is also the key of its label.
    pub fn button(self, exchange_id: &str, wording: &Wording) -> Button {
        let name = Self::NAMES[self as usize].1;
        // Discord's forms take 45 characters, and its buttons 80.
        Button {
            id: format!("{name}:{exchange_id}"),
            label: wording.say(name, &[]).chars().take(45).collect(),
        }
    }
}

impl Button {
    pub(super) fn under(exchange: &Exchange, can_share: bool, wording: &Wording) -> Vec<Self> {
        let answered = exchange.outcome == Outcome::Answered;
        let looked_up = exchange
            .lookups
            .iter()
            .any(|lookup| lookup.status != LookupStatus::Refused);
        let verbs = [
            (Verb::Helpful, answered),
            (Verb::Unhelpful, answered),
            (Verb::Sources, looked_up),
            (Verb::Share, answered && can_share),
        ];
        verbs
            .into_iter()
            .filter(|(_, wanted)| *wanted)
            .map(|(verb, _)| verb.button(&exchange.id, wording))
            .collect()
    }
}
