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
/// One time-out is longer than that, and says nothing of the piece. Two still leave time for the notice.
const SUSPECT_AFTER_FAILURES: usize = 2;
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

/// The form of a piece that the asker has.
struct Posted {
    form: usize,
    /// None for a notice that was left out, since the asker has it already.
    id: Option<String>,
}

/// What to do about one piece after a round of attempts.
enum Next {
    Done(Posted),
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
    /// The form that was last sent. If the piece is found to be posted, it is in this form.
    last_sent: usize,
    /// One notice does for all of a reply's files.
    has_notice_already: bool,
    failures: usize,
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
        let is_file = matches!(piece.body, PieceBody::File(_));
        let lacks_a_file = self.state.shortfalls.iter().any(|earlier| earlier.is_file);
        let mut posting = Posting {
            piece,
            substitutes: Vec::new(),
            best: 0,
            last_sent: 0,
            has_notice_already: is_file && lacks_a_file,
            failures: 0,
            failing_since: None,
            cause: String::new(),
        };
        let pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_factor(1.5)
            .with_max_delay(LONGEST_PAUSE);
        let mut pauses = pauses.without_max_times().build();
        let posted = loop {
            match self
                .try_forms(&mut posting, &substitutes, &first_address)
                .await?
            {
                Next::Done(posted) => break posted,
                Next::Again => {}
                Next::Pause(asked) => sleep(asked.or(pauses.next()).unwrap_or(LONGEST_PAUSE)).await,
            }
        };
        let form = self.mend(&posting, posted).await;
        Ok((form > 0).then(|| Shortfall {
            is_missing: form == posting.notice(),
            is_file,
            cause: posting.cause,
        }))
    }

    /// Sends one form, unless the form that was last sent turns out to have been posted.
    async fn attempt(
        &mut self,
        posting: &mut Posting<'_>,
        mut form: usize,
    ) -> Result<Posted, SendError> {
        let last_sent = posting.last_sent;
        if let Some(id) = self.look_for(&posting.form(last_sent)).await? {
            if posting.piece.index > 0 {
                return Ok(Posted {
                    form: last_sent,
                    id: Some(id),
                });
            }
            // What was found may be only the placeholder, so it is edited, but never into a lesser form.
            form = form.min(last_sent).max(posting.best);
        }
        if posting.has_notice_already && form > 0 {
            return Ok(Posted { form, id: None });
        }
        posting.last_sent = form;
        let id = self.send(&posting.form(form)).await?;
        Ok(Posted { form, id: Some(id) })
    }

    /// A lesser form may have gone through only because an outage had just ended, so the best is tried once more.
    /// Returns the form that the asker is left with.
    async fn mend(&mut self, posting: &Posting<'_>, posted: Posted) -> usize {
        let is_first = posting.piece.index == 0;
        // Only the first piece can be edited everywhere. A later one is not posted twice for the sake of its looks.
        let is_worth_it =
            posted.form > posting.best && (is_first || posted.form == posting.notice());
        if !is_worth_it {
            return posted.form;
        }
        let Some(lesser) = posted.id else {
            return posted.form;
        };
        let best = Piece {
            replaces_notice: !is_first,
            ..posting.form(posting.best)
        };
        if self.send(&best).await.is_err() {
            return posted.form;
        }
        if !is_first {
            let _ = self.surface.delete(&self.state.to, &lesser).await;
        }
        posting.best
    }

    /// Tries the best form that is left and, once that is suspect, the lesser ones too.
    async fn try_forms(
        &mut self,
        posting: &mut Posting<'_>,
        substitutes: impl Fn(PieceBody) -> Vec<ChatMessage>,
        first_address: &S::Address,
    ) -> Result<Next> {
        let started = Instant::now();
        let error = match self.attempt(posting, posting.best).await {
            Ok(posted) => return Ok(Next::Done(posted)),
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
                posting.failures += 1;
                let failing_for = posting.failing_since.get_or_insert(started).elapsed();
                if posting.failures < SUSPECT_AFTER_FAILURES || failing_for < SUSPECT_AFTER {
                    return Ok(Next::Pause(None));
                }
                for form in posting.best + 1..=posting.notice() {
                    let has_time = form == posting.notice() || started.elapsed() < SLOW_FAILURE;
                    if has_time && let Ok(posted) = self.attempt(posting, form).await {
                        return Ok(Next::Done(posted));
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
                format!("the asker got a notice in place of a file: {cause}"),
            ),
        }
    }
}
