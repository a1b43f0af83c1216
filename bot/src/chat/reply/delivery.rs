//! Posts each piece of a reply once, through rate limits, outages and restarts.
//!
//! The question's queue row is the record of the intent to post, and each piece's key follows from the exchange's
//! id. So after a restart or an uncertain send, the piece is looked for before it is posted again.

use std::time::Duration;

use anyhow::{Result, bail};
use harness::Ticket;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Piece, PieceBody, Surface};
use crate::chat::SendError;
use crate::chat::buttons::Button;
use crate::render::{ChatMessage, RenderedReply};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Discord blocks an address that keeps sending a bad token.
const SIGNED_OUT_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// How far a reply has got.
#[derive(Serialize, Deserialize)]
pub(super) struct DeliveryState<A> {
    pub to: A,
    /// The id of the first message, which may still be a placeholder.
    first: Option<String>,
    /// How many pieces are final.
    done: usize,
}

pub(super) struct Delivery<'a, S: Surface> {
    pub surface: &'a S,
    pub id: &'a str,
    pub state: DeliveryState<S::Address>,
    ticket: Option<&'a Ticket>,
    /// The next piece may be there already.
    unsure: bool,
    not_before: Option<Instant>,
}

impl<A: Serialize> DeliveryState<A> {
    pub fn nothing_yet(to: A) -> Self {
        Self {
            to,
            first: None,
            done: 0,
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

    /// Shows a message in the first piece's place. A failure is let pass, since the answer will follow.
    pub async fn show(&mut self, message: &ChatMessage, buttons: &[Button]) -> bool {
        let piece = Piece {
            reply_id: self.id,
            index: 0,
            body: PieceBody::Message(message),
            buttons,
            files_follow: false,
        };
        let is_new = self.state.first.is_none();
        let outcome = self.attempt(&piece).await;
        match &outcome {
            Ok(()) if is_new => self.save().await,
            Err(SendError::RateLimited(wait)) => {
                self.not_before = Some(Instant::now() + wait.unwrap_or(FIRST_PAUSE))
            }
            Err(SendError::Refused(why)) if is_new => drop(self.fall_back(why).await),
            _ => {}
        }
        outcome.is_ok()
    }

    /// Fails only if every address refuses a piece. `no_file` then stands in for a file.
    pub async fn finish(
        &mut self,
        reply: &RenderedReply,
        buttons: &[Button],
        no_file: impl Fn() -> ChatMessage,
    ) -> Result<()> {
        let bodies: Vec<_> = reply
            .messages
            .iter()
            .map(PieceBody::Message)
            .chain(reply.files.iter().map(PieceBody::File))
            .collect();
        let mut lost_file = Ok(());
        while let Some(&body) = bodies.get(self.state.done) {
            let (index, address) = (self.state.done, self.state.to.clone());
            let is_last = index + 1 == reply.messages.len();
            let (buttons, files_follow) = if is_last {
                (buttons, !reply.files.is_empty())
            } else {
                (&[][..], false)
            };
            let piece = Piece {
                reply_id: self.id,
                index,
                body,
                buttons,
                files_follow,
            };
            match (self.put(&piece).await, body) {
                (Err(error), PieceBody::File(_)) => {
                    self.state.to = address;
                    if std::mem::replace(&mut lost_file, Err(error)).is_ok() {
                        self.put(&Piece {
                            body: PieceBody::Message(&no_file()),
                            ..piece
                        })
                        .await?;
                    }
                }
                (outcome, _) => outcome?,
            }
            self.state.done += 1;
            if self.state.done < bodies.len() {
                // The last process may have got further than it managed to save.
                self.unsure = self.is_resumed();
                self.save().await;
            }
        }
        lost_file
    }

    async fn put(&mut self, piece: &Piece<'_>) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        if let Some(time) = self.not_before.take() {
            sleep_until(time).await;
        }
        loop {
            match self.attempt(piece).await {
                Ok(()) => return Ok(()),
                Err(SendError::Gone) if self.state.first.take().is_some() => continue,
                Err(SendError::RateLimited(wait)) => sleep(wait.unwrap_or(pause)).await,
                Err(SendError::Uncertain(why)) => {
                    tracing::warn!("{why}; trying again in {pause:?}");
                    sleep(pause).await;
                }
                Err(SendError::SignedOut(why)) => {
                    tracing::error!("{why}; the reply is kept until then");
                    sleep(SIGNED_OUT_PAUSE).await;
                }
                Err(SendError::Refused(why)) if piece.index == 0 && self.state.first.is_some() => {
                    tracing::warn!("{why}; posting the reply in place of its placeholder");
                    let placeholder = self.state.first.take().unwrap_or_default();
                    let _ = self.surface.delete(&self.state.to, &placeholder).await;
                }
                Err(refusal) => self.fall_back(&refusal.to_string()).await?,
            }
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }

    async fn attempt(&mut self, piece: &Piece<'_>) -> Result<(), SendError> {
        let is_first = piece.index == 0;
        if self.unsure && !(is_first && self.state.first.is_some()) {
            let found = match self.surface.find(&mut self.state.to, piece).await {
                Err(SendError::Refused(why)) => {
                    tracing::warn!(
                        "cannot check whether the reply was posted already, so it may appear twice: {why}"
                    );
                    None
                }
                Err(SendError::Gone) => None,
                found => found?,
            };
            self.unsure = false;
            match found {
                Some(id) if is_first => self.state.first = Some(id),
                Some(_) => return Ok(()),
                None => {}
            }
        }
        if let Some(ticket) = self.ticket {
            ticket.fence().await;
        }
        if let (true, Some(id)) = (is_first, &self.state.first) {
            return self.surface.edit(&self.state.to, id, piece).await;
        }
        let posted = self.surface.post(&mut self.state.to, piece).await;
        self.unsure = matches!(posted, Err(SendError::Uncertain(_)));
        let id = posted?;
        if is_first {
            self.state.first = Some(id);
        }
        Ok(())
    }

    async fn fall_back(&mut self, why: &str) -> Result<()> {
        let Some(to) = self.surface.fall_back(&self.state.to) else {
            bail!("{why}")
        };
        tracing::warn!("{why}; replying another way");
        (self.state.to, self.state.first) = (to, None);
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
