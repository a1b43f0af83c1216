//! Posts each piece of a reply once, through rate limits, outages and restarts.
//!
//! The question's queue row is the record of the intent to post, and each piece's key follows from the exchange's
//! id. So after a restart or an uncertain send, the piece is looked for before it is posted again.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use harness::Ticket;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::forms::Shortfall;
use super::{Piece, PieceBody, Surface};
use crate::chat::SendError;
use crate::chat::buttons::Button;
use crate::render::{ChatMessage, RenderedReply};

pub(super) const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// A reply is kept through an outage of this length.
const GIVE_UP_AFTER: Duration = Duration::from_hours(24);

/// How far a reply has got. It is kept in the question's queue row, so its JSON is a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct DeliveryState<A> {
    pub to: A,
    /// The id of the first message, which may still be a placeholder.
    pub first: Option<String>,
    /// How many pieces are final.
    done: usize,
    /// What the asker got in place of those that could not be posted as they were written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shortfalls: Vec<Shortfall>,
}

/// One reply while it is being posted.
pub(super) struct Delivery<'a, S: Surface> {
    pub surface: &'a S,
    /// The exchange's id, or one made for a message of the host's.
    pub id: &'a str,
    pub state: DeliveryState<S::Address>,
    ticket: Option<&'a Ticket>,
    /// Whether the next piece may have been posted already, and must be looked for first.
    unsure: bool,
    /// When the rate limit that a placeholder met is over.
    pub not_before: Option<Instant>,
}

impl<A: Serialize> DeliveryState<A> {
    pub fn nothing_yet(to: A) -> Self {
        Self {
            to,
            first: None,
            done: 0,
            shortfalls: Vec::new(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl<'a, S: Surface> Delivery<'a, S> {
    pub fn new(
        surface: &'a S,
        id: &'a str,
        state: DeliveryState<S::Address>,
        ticket: Option<&'a Ticket>,
    ) -> Self {
        Self {
            surface,
            id,
            state,
            ticket,
            unsure: ticket.is_some_and(|ticket| ticket.resumed),
            not_before: None,
        }
    }

    pub fn is_resumed(&self) -> bool {
        self.ticket.is_some_and(|ticket| ticket.resumed)
    }

    /// Posts or edits the placeholder, and returns whether that worked. It is not tried again, since the answer will
    /// follow.
    pub async fn show_placeholder(&mut self, message: &ChatMessage, buttons: &[Button]) -> bool {
        let piece = Piece {
            reply_id: self.id,
            index: 0,
            body: PieceBody::Message(message),
            buttons,
            files_follow: false,
            replaces_notice: false,
        };
        let is_new = self.state.first.is_none();
        let outcome = match self.look_for(&piece).await {
            Ok(_) => self.send(&piece).await,
            Err(error) => Err(error),
        };
        match &outcome {
            Ok(_) if is_new => self.save().await,
            Err(SendError::RateLimited(wait)) => {
                self.not_before = Some(Instant::now() + wait.unwrap_or(FIRST_PAUSE));
            }
            Err(SendError::Refused(why)) if is_new => {
                let _ = self.fall_back(why).await;
            }
            _ => {}
        }
        outcome.is_ok()
    }

    /// Posts each piece that is not final yet. It fails only if not even the host's notice can be posted.
    ///
    /// `substitutes` gives what may stand in for a piece: its plainer forms, and last the notice.
    pub async fn finish(
        &mut self,
        reply: &RenderedReply,
        buttons: &[Button],
        substitutes: impl Fn(PieceBody) -> Vec<ChatMessage>,
    ) -> Result<Vec<Shortfall>> {
        let pieces = pieces(self.id, reply, buttons);

        while let Some(piece) = pieces.get(self.state.done) {
            let posting = timeout(GIVE_UP_AFTER, self.post_some_form(piece, &substitutes));
            let shortfall = posting.await.context("the platform failed for a day")??;
            self.state.shortfalls.extend(shortfall);
            self.state.done += 1;
            if self.state.done < pieces.len() {
                // The last process may have got further than it managed to save.
                self.unsure = self.is_resumed();
                self.save().await;
            }
        }
        Ok(std::mem::take(&mut self.state.shortfalls))
    }

    /// The id of the piece, if it may have been posted already and is found. A first piece is edited from then on.
    pub(super) async fn look_for(
        &mut self,
        piece: &Piece<'_>,
    ) -> Result<Option<String>, SendError> {
        let is_first = piece.index == 0;
        // An edit is safe to repeat, so nothing is looked for before one.
        let is_edit = is_first && self.state.first.is_some();
        if !self.unsure || is_edit {
            return Ok(None);
        }
        let found = self.find_posted(piece).await?;
        self.unsure = false;
        if is_first {
            self.state.first.clone_from(&found);
        }
        Ok(found)
    }

    /// Posts the piece, or edits the first message into it. Returns its id.
    pub(super) async fn send(&mut self, piece: &Piece<'_>) -> Result<String, SendError> {
        let is_first = piece.index == 0;
        if let Some(ticket) = self.ticket {
            ticket.fence().await;
        }
        if is_first && let Some(id) = &self.state.first {
            self.surface.edit(&self.state.to, id, piece).await?;
            return Ok(id.clone());
        }
        let posted = self.surface.post(&mut self.state.to, piece).await;
        self.unsure = matches!(posted, Err(SendError::Uncertain(_)));
        let id = posted?;
        if is_first {
            self.state.first = Some(id.clone());
        }
        Ok(id)
    }

    /// The piece's id, if an earlier attempt is known to have posted it.
    async fn find_posted(&mut self, piece: &Piece<'_>) -> Result<Option<String>, SendError> {
        match self.surface.find(&mut self.state.to, piece).await {
            Err(SendError::Refused(why)) => {
                tracing::warn!(
                    "cannot check whether the reply was posted already, so it may appear twice: {why}"
                );
                Ok(None)
            }
            Err(SendError::Gone) => Ok(None),
            found => found,
        }
    }

    pub(super) async fn fall_back(&mut self, why: &str) -> Result<()> {
        let Some(to) = self.surface.fall_back(&self.state.to) else {
            bail!("{why}")
        };
        tracing::warn!("{why}; replying another way");
        self.state.to = to;
        self.state.first = None;
        self.save().await;
        Ok(())
    }

    /// If this fails, a restart finds the posts by their keys instead.
    async fn save(&self) {
        if let Some(ticket) = self.ticket {
            let _ = ticket.save(self.state.to_json()).await;
        }
    }
}

/// The reply's messages, and then its files. The last message carries the buttons.
fn pieces<'a>(
    reply_id: &'a str,
    reply: &'a RenderedReply,
    buttons: &'a [Button],
) -> Vec<Piece<'a>> {
    let messages = reply.messages.iter().map(PieceBody::Message);
    let files = reply.files.iter().map(PieceBody::File);
    let mut pieces = Vec::new();
    for (index, body) in messages.chain(files).enumerate() {
        let is_last_message = index + 1 == reply.messages.len();
        pieces.push(Piece {
            reply_id,
            index,
            body,
            buttons: if is_last_message { buttons } else { &[] },
            files_follow: is_last_message && !reply.files.is_empty(),
            replaces_notice: false,
        });
    }
    pieces
}
