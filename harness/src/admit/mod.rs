//! Admission: one transaction records a question and decides whether it may run.

pub mod access;
pub mod limits;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::exchange::{Exchange, Outcome};
use crate::policy::Policy;
use crate::question::{Asker, Terms};
use crate::store::allowance::{Allowance, Spent};
use crate::store::record::Record;
use crate::store::{Tx, Write};

/// The same refusal is not shown to one person twice within this time.
const QUIET_MS: i64 = 60_000;

pub(crate) struct Admit {
    pub policy: Arc<Policy>,
    pub exchange: Exchange,
    pub origin: String,
    pub salt: String,
    pub asker: Asker,
    pub terms: Terms,
    pub reply: String,
    pub needs_reply: bool,
    pub owner: String,
    pub too_long: bool,
    pub busy: bool,
}

pub(crate) enum Admission {
    /// It was delivered before.
    Duplicate,
    Accepted {
        seq: i64,
        spent: Spent,
    },
    Refused {
        exchange: Box<Exchange>,
        shown: bool,
    },
}

struct Refusal {
    outcome: Outcome,
    /// Refusals with one cause are shown once to someone who floods.
    cause: String,
    reason: String,
}

impl Write for Admit {
    type Output = Admission;

    async fn apply(&self, tx: &mut Tx) -> Result<Admission> {
        let Some(seq) = tx.ask(&self.exchange, &self.origin, &self.salt).await? else {
            return Ok(Admission::Duplicate);
        };
        let (key, now) = (self.asker.key(), Timestamp::now());
        let mut allowance = tx.allowance(&key, &self.policy.today()).await?;
        let admission = match self.judge(&mut allowance, now) {
            Ok(()) => Admission::Accepted {
                seq,
                spent: allowance.spent,
            },
            Err(Refusal {
                outcome,
                cause,
                reason,
            }) => {
                let exchange = Box::new(Exchange {
                    outcome,
                    reason: Some(reason),
                    ..self.exchange.clone()
                });
                tx.end(&exchange.id, &Record::ended(&exchange, &self.salt))
                    .await?;
                let repeated = allowance.refusal == cause
                    && now.as_millisecond() - allowance.refused_at < QUIET_MS;
                if !repeated {
                    (allowance.refusal, allowance.refused_at) = (cause, now.as_millisecond());
                }
                Admission::Refused {
                    exchange,
                    shown: self.needs_reply || !repeated,
                }
            }
        };
        tx.save_allowance(&key, &allowance).await?;
        if !matches!(admission, Admission::Refused { shown: false, .. }) {
            let terms = serde_json::to_string(&(&self.asker, &self.terms))?;
            tx.enqueue(&self.exchange, seq, &self.owner, &terms, &self.reply)
                .await?;
        }
        Ok(admission)
    }
}

impl Admit {
    /// Only a question that is let through uses up the asker's rate.
    fn judge(&self, allowance: &mut Allowance, now: Timestamp) -> Result<(), Refusal> {
        let Policy {
            rules,
            limits,
            wording,
            ..
        } = &*self.policy;
        let refuse =
            |outcome, key: &'static str, blanks: &[(&str, &dyn std::fmt::Display)]| Refusal {
                outcome,
                cause: key.into(),
                reason: wording.say(key, blanks),
            };
        if let Err(denial) = access::decide(rules, &self.asker) {
            let cause = format!("{} {}", denial.phrase(), self.asker.channel);
            return Err(Refusal {
                outcome: Outcome::Denied,
                cause,
                reason: self.policy.referral(denial.phrase()),
            });
        }
        if allowance.paused {
            return Err(refuse(Outcome::Unavailable, "paused", &[]));
        }
        if self.too_long {
            return Err(refuse(
                Outcome::Failed,
                "too_long",
                &[("limit", &limits::MAX_QUESTION_CHARS)],
            ));
        }
        let limits_user = self.terms.limits_user(&self.asker);
        if let Some(key) = limits.spent_budget(allowance.spent, limits_user) {
            return Err(refuse(
                Outcome::RateLimited,
                key,
                &[("wait", &until_tomorrow(&self.policy, now))],
            ));
        }
        if self.busy {
            return Err(refuse(Outcome::RateLimited, "busy", &[]));
        }
        if limits_user {
            let taken = limits.questions_per_user.take(allowance.rate_state, now);
            let too_fast = |wait| {
                refuse(
                    Outcome::RateLimited,
                    "rate_limited",
                    &[("wait", &spoken(wait))],
                )
            };
            allowance.rate_state = taken.map_err(too_fast)?.state;
            // After an answer, the next refusal is news again.
            allowance.refusal.clear();
        }
        Ok(())
    }
}

/// How long until the budgets start afresh.
pub(crate) fn until_tomorrow(policy: &Policy, now: Timestamp) -> String {
    let midnight = now
        .to_zoned_datetime(policy.timezone.clone())
        .tomorrow()
        .and_then(|day| day.start_of_day());
    spoken(
        midnight
            .map_or(SignedDuration::ZERO, |midnight| {
                midnight.timestamp().duration_since(now)
            })
            .unsigned_abs(),
    )
}

/// A wait, rounded up, in unit symbols that need no translation.
pub(crate) fn spoken(wait: Duration) -> String {
    let seconds = wait.as_millis().div_ceil(1000);
    match (seconds, seconds.div_ceil(60)) {
        (0..60, _) => format!("{seconds} s"),
        (_, minutes @ 0..60) => format!("{minutes} min"),
        (_, minutes) => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}
