//! Admission: one transaction records a question and decides whether it may run.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::OpenQuestion;
use crate::access;
use crate::exchange::{Exchange, Outcome};
use crate::limits::{MAX_QUESTION_CHARS, Spent};
use crate::policy::Policy;
use crate::store::allowances::Allowance;
use crate::store::queue::QueueEntry;
use crate::store::record::Record;
use crate::store::{Tx, Write};
use crate::wording::{Phrase, format_wait};

/// The same refusal is not shown to one person twice within this time.
const REPEAT_REFUSAL_AFTER_MS: i64 = 60_000;

/// The change to the store that admits or refuses one question.
pub(super) struct Admit {
    pub question: OpenQuestion,
    pub origin: String,
    pub reply: String,
    pub needs_reply: bool,
    pub owner: String,
    pub policy: Arc<Policy>,
    pub is_too_long: bool,
    pub is_busy: bool,
}

/// Whether a question was admitted.
pub(super) enum Admission {
    /// It was delivered before.
    Duplicate,
    Accepted {
        seq: i64,
        spent: Spent,
    },
    Refused {
        exchange: Box<Exchange>,
        is_shown: bool,
    },
}

/// Why a question is not admitted.
struct Rejection {
    outcome: Outcome,
    /// Tells a repeat from a new refusal, so that someone who floods is shown each only once.
    cause: String,
    reason: String,
}

impl Write for Admit {
    type Output = Admission;

    async fn apply(&self, tx: &mut Tx) -> Result<Admission> {
        let OpenQuestion {
            exchange,
            asker,
            options,
            salt,
        } = &self.question;
        let Some(seq) = tx.ask(exchange, &self.origin, salt).await? else {
            return Ok(Admission::Duplicate);
        };
        let key = asker.key();
        let mut allowance = tx.allowance(&key, &self.policy.today()).await?;
        let admission = match self.judge(&mut allowance) {
            Ok(()) => Admission::Accepted {
                seq,
                spent: allowance.spent,
            },
            Err(refusal) => self.refuse(tx, refusal, &mut allowance).await?,
        };
        tx.save_allowance(&key, &allowance).await?;
        let needs_reply = match admission {
            Admission::Refused { is_shown, .. } => is_shown,
            _ => true,
        };
        if needs_reply {
            let terms = serde_json::to_string(&(asker, options))?;
            tx.enqueue(QueueEntry {
                exchange,
                seq,
                owner: &self.owner,
                terms: &terms,
                reply: &self.reply,
            })
            .await?;
        }
        Ok(admission)
    }
}

impl Admit {
    /// Only a question that is let through uses up the asker's rate.
    fn judge(&self, allowance: &mut Allowance) -> Result<(), Rejection> {
        let policy = &self.policy;
        let asker = &self.question.asker;
        if let Err(denial) = access::decide(&policy.rules, asker) {
            return Err(Rejection {
                outcome: Outcome::Denied,
                cause: format!("{} {}", denial.phrase().key(), asker.channel),
                reason: policy.say_with_contact(denial.phrase()),
            });
        }
        if allowance.paused {
            return Err(self.rejection(Outcome::Unavailable, Phrase::Paused, &[]));
        }
        if self.is_too_long {
            return Err(self.rejection(
                Outcome::Failed,
                Phrase::TooLong,
                &[("limit", &MAX_QUESTION_CHARS)],
            ));
        }
        if let Some(budget) = policy
            .limits
            .spent_budget(allowance.spent, asker.has_own_limits())
        {
            return Err(Rejection {
                outcome: Outcome::RateLimited,
                cause: budget.phrase().key().into(),
                reason: policy.say_spent(budget),
            });
        }
        if self.is_busy {
            return Err(self.rejection(Outcome::RateLimited, Phrase::Busy, &[]));
        }
        if asker.has_own_limits() {
            let rate = policy.limits.questions_per_user;
            let taken = rate
                .take(allowance.rate_state, Timestamp::now())
                .map_err(|wait| {
                    let wait = format_wait(wait);
                    self.rejection(
                        Outcome::RateLimited,
                        Phrase::RateLimited,
                        &[("wait", &wait)],
                    )
                })?;
            allowance.rate_state = taken.state;
            // Once a question gets through, the next refusal is shown even if it repeats the last.
            allowance.refusal.clear();
        }
        Ok(())
    }

    fn rejection(
        &self,
        outcome: Outcome,
        phrase: Phrase,
        blanks: &[(&str, &dyn std::fmt::Display)],
    ) -> Rejection {
        Rejection {
            outcome,
            cause: phrase.key().into(),
            reason: self.policy.wording.say(phrase, blanks),
        }
    }

    async fn refuse(
        &self,
        tx: &mut Tx,
        refusal: Rejection,
        allowance: &mut Allowance,
    ) -> Result<Admission> {
        let exchange = Box::new(Exchange {
            outcome: refusal.outcome,
            reason: Some(refusal.reason),
            ..self.question.exchange.clone()
        });
        tx.end(&exchange.id, &Record::ended(&exchange, &self.question.salt))
            .await?;
        let now = Timestamp::now().as_millisecond();
        let is_repeat = allowance.refusal == refusal.cause
            && (0..REPEAT_REFUSAL_AFTER_MS).contains(&(now - allowance.refused_at));
        if !is_repeat {
            allowance.refusal = refusal.cause;
            allowance.refused_at = now;
        }
        Ok(Admission::Refused {
            exchange,
            is_shown: self.needs_reply || !is_repeat,
        })
    }
}
