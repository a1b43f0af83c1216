//! Gets some form of one piece to the asker: as it was written, plainer, or at least the host's notice.

use std::time::Duration;

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use super::delivery::{Delivery, FIRST_PAUSE};
use super::{Piece, PieceBody, Surface};
use crate::chat::SendError;
use crate::render::ChatMessage;

const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// Discord blocks an address that keeps sending a bad token.
const SIGNED_OUT_PAUSE: Duration = Duration::from_secs(60);
/// A piece that has failed for this long may be at fault itself, so its plainer forms are tried beside it.
const SUSPECT_AFTER: Duration = Duration::from_secs(12);
/// After failures this slow, only the notice is still tried, so that the asker hears within a minute.
const SLOW_FAILURE: Duration = Duration::from_secs(5);

/// The kinds of audit event for a reply that was not posted as it was written.
pub(super) const REPLY_FAILED: &str = "reply_failed";
const REPLY_PLAINER: &str = "reply_plainer";

/// What the asker got in place of a piece as it was written.
#[derive(Serialize, Deserialize)]
pub(super) struct Shortfall {
    /// Whether they got only the host's notice, and not a plainer form.
    pub is_missing: bool,
    pub is_file: bool,
    pub cause: String,
}

/// What to do about one piece after a round of attempts.
enum Next {
    /// This form was posted.
    Done(usize),
    Again,
    Pause(Option<Duration>),
}

/// One piece while it is being posted.
struct Posting<'a> {
    piece: &'a Piece<'a>,
    /// The plainer forms and the host's notice. They are written only once the piece has failed.
    substitutes: Vec<ChatMessage>,
    /// The first form that has not been refused. Zero is the piece itself.
    best: usize,
    failing_since: Option<Instant>,
    cause: String,
}

impl<S: Surface> Delivery<'_, S> {
    pub(super) async fn post_some_form(
        &mut self,
        piece: &Piece<'_>,
        substitutes: impl Fn(PieceBody) -> Vec<ChatMessage>,
    ) -> Result<Option<Shortfall>> {
        if let Some(time) = self.not_before.take() {
            sleep_until(time).await;
        }
        let first_address = self.state.to.clone();
        let mut posting = Posting {
            piece,
            substitutes: Vec::new(),
            best: 0,
            failing_since: None,
            cause: String::new(),
        };
        let pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_factor(1.5)
            .with_max_delay(LONGEST_PAUSE);
        let mut pauses = pauses.without_max_times().build();
        let form = loop {
            match self
                .try_forms(&mut posting, &substitutes, &first_address)
                .await?
            {
                Next::Done(form) => break form,
                Next::Again => {}
                Next::Pause(asked) => sleep(asked.or(pauses.next()).unwrap_or(LONGEST_PAUSE)).await,
            }
        };
        // If a lesser form went through only because an outage had just ended, the better one now will too.
        let can_edit = piece.index == 0 && form > posting.best;
        let is_mended = can_edit && self.attempt(&posting.form(posting.best)).await.is_ok();
        let form = if is_mended { posting.best } else { form };
        Ok((form > 0).then(|| Shortfall {
            is_missing: form == posting.notice(),
            is_file: matches!(piece.body, PieceBody::File(_)),
            cause: posting.cause,
        }))
    }

    /// Tries the best form that is left and, once that is suspect, the lesser ones too.
    async fn try_forms(
        &mut self,
        posting: &mut Posting<'_>,
        substitutes: impl Fn(PieceBody) -> Vec<ChatMessage>,
        first_address: &S::Address,
    ) -> Result<Next> {
        let started = Instant::now();
        let error = match self.attempt(&posting.form(posting.best)).await {
            Ok(()) => return Ok(Next::Done(posting.best)),
            Err(error) => error,
        };
        if posting.substitutes.is_empty() {
            posting.substitutes = substitutes(posting.piece.body);
        }
        match error {
            SendError::RateLimited(wait) => Ok(Next::Pause(wait)),
            SendError::SignedOut(why) => {
                tracing::error!("{why}; the reply is kept until then");
                Ok(Next::Pause(Some(SIGNED_OUT_PAUSE)))
            }
            SendError::Uncertain(why) => {
                tracing::warn!("{why}; trying again");
                posting.cause = why;
                if posting.failing_since.get_or_insert(started).elapsed() < SUSPECT_AFTER {
                    return Ok(Next::Pause(None));
                }
                for form in posting.best + 1..=posting.notice() {
                    let has_time = form == posting.notice() || started.elapsed() < SLOW_FAILURE;
                    if has_time && self.attempt(&posting.form(form)).await.is_ok() {
                        return Ok(Next::Done(form));
                    }
                }
                Ok(Next::Pause(None))
            }
            refusal => {
                self.after_refusal(posting, refusal, first_address).await?;
                Ok(Next::Again)
            }
        }
    }

    /// Moves on to a new post, a plainer form or another address. It fails when none is left.
    async fn after_refusal(
        &mut self,
        posting: &mut Posting<'_>,
        refusal: SendError,
        first_address: &S::Address,
    ) -> Result<()> {
        let is_content = matches!(refusal, SendError::BadContent(_));
        let why = refusal.to_string();
        if is_content && posting.best + 1 < posting.notice() {
            tracing::warn!("{why}; trying a plainer form");
            posting.best += 1;
        } else if posting.piece.index == 0
            && let Some(placeholder) = self.state.first.take()
        {
            // A new post may hold more than an edit, and needs no message that may be gone.
            if !matches!(refusal, SendError::Gone) {
                tracing::warn!("{why}; posting the reply in place of its placeholder");
                let _ = self.surface.delete(&self.state.to, &placeholder).await;
            }
            return Ok(());
        } else if is_content && posting.best < posting.notice() {
            posting.best = posting.notice();
        } else if let Err(error) = self.fall_back(&why).await {
            if posting.best == posting.notice() {
                return Err(error);
            }
            // Every address has refused it, so the fault may be in the piece after all.
            self.state.to = first_address.clone();
            posting.best = posting.notice();
        }
        if posting.best < posting.notice() || posting.cause.is_empty() {
            posting.cause = why;
        }
        Ok(())
    }
}

impl Posting<'_> {
    fn form(&self, form: usize) -> Piece<'_> {
        let Some(substitute) = form.checked_sub(1).map(|at| &self.substitutes[at]) else {
            return Piece { ..*self.piece };
        };
        let buttons = if form == self.notice() {
            &[]
        } else {
            self.piece.buttons
        };
        Piece {
            body: PieceBody::Message(substitute),
            buttons,
            ..*self.piece
        }
    }

    /// The number of the last form.
    fn notice(&self) -> usize {
        self.substitutes.len()
    }
}

impl Shortfall {
    /// The kind and detail of its event in the audit.
    pub fn event(&self) -> (&'static str, String) {
        let cause = &self.cause;
        match (self.is_missing, self.is_file) {
            (false, _) => (
                REPLY_PLAINER,
                format!("the asker got a message in a plainer form: {cause}"),
            ),
            (true, false) => (
                REPLY_FAILED,
                format!("the asker got a notice in place of a message: {cause}"),
            ),
            (true, true) => (
                REPLY_FAILED,
                format!("the asker got a notice in place of the files: {cause}"),
            ),
        }
    }
}
