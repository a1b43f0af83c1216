//! The tool loop: the model asks for lookups until it has an answer that has been checked.

mod history;
mod lookups;
mod notices;
pub(crate) mod trail;

use std::sync::Arc;

use jiff::Timestamp;
use notices::Setbacks;
use offload::{Load, offload};
use trail::Trail;

use crate::admit::{spoken, until_tomorrow};
use crate::evidence::{
    Evidence, Verdict, {self},
};
use crate::exchange::{Notice, NoticeKind, Outcome};
use crate::model::{Fault, Message, Reply};
use crate::offer::Offer;

pub(crate) struct Turn<'a> {
    trail: &'a mut Trail,
    offer: Arc<Offer>,
    /// Only ever appended to: providers bind a model's thinking to what came before it.
    transcript: Vec<Message>,
    evidence: Evidence,
    /// The size of the results from earlier in the conversation that are in `evidence`.
    recalled_bytes: usize,
    result_bytes: usize,
    setbacks: Setbacks,
    /// The latest checked answer. It stands if the round to repair it comes to nothing.
    answer: Option<Answer>,
}

struct Answer {
    text: String,
    verdict: Verdict,
    cut_off: bool,
}

/// Why a question ended early.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Halt {
    Rounds,
    Deadline,
    Budget(&'static str),
    Model(Fault),
    Stopped,
    /// A bug, or a store that cannot be read.
    Broken,
}

impl<'a> Turn<'a> {
    pub fn new(trail: &'a mut Trail, offer: Arc<Offer>) -> Self {
        Self {
            trail,
            offer,
            transcript: Vec::new(),
            evidence: Evidence::default(),
            recalled_bytes: 0,
            result_bytes: 0,
            setbacks: Setbacks::default(),
            answer: None,
        }
    }

    pub async fn run(&mut self) -> Result<(), Halt> {
        self.open_transcript().await?;
        for rounds_left in (0..self.trail.policy.limits.rounds.get()).rev() {
            let reply = self.ask_model().await?;
            let next = if reply.calls.is_empty() {
                let is_repair = self.answer.is_some();
                let unverified = self.check(&reply).await?;
                if unverified.is_empty() || is_repair {
                    return Ok(());
                }
                Message::User(evidence::correction(&unverified))
            } else if rounds_left > 0 {
                Message::Results(self.look_up(&reply.calls).await)
            } else {
                break;
            };
            self.transcript.extend([Message::Assistant(reply), next]);
        }
        Err(Halt::Rounds)
    }

    /// Writes how it ended into the exchange.
    pub fn conclude(mut self, ending: Result<(), Halt>) {
        let mut notices = self.setbacks.notices(&self.trail.policy.wording);
        let data_is_missing = !notices.is_empty() || !self.offer.notices.is_empty();
        match (self.answer.take(), ending) {
            (_, Err(Halt::Stopped)) => self.trail.halt(Halt::Stopped),
            (None, ending) => self.trail.halt(ending.err().unwrap_or(Halt::Broken)),
            (Some(_), _) if self.trail.terms.scheduled && data_is_missing => {
                self.trail.end(Outcome::Failed, "report_withheld");
            }
            (Some(answer), _) => {
                notices.extend(self.notices_about(&answer, !notices.is_empty()));
                let exchange = &mut self.trail.exchange;
                exchange.outcome = Outcome::Answered;
                exchange.answer = Some(answer.text);
                exchange.unverified = answer.verdict.unverified;
                exchange.exhibits = self.evidence.exhibits();
            }
        }
        self.trail.exchange.notices.extend(notices);
        if Load::of(self.result_bytes + self.recalled_bytes) > Load::Light {
            // Freeing a large table cell by cell takes milliseconds.
            let evidence = self.evidence;
            tokio::task::spawn_blocking(move || drop(evidence));
        }
    }

    async fn ask_model(&mut self) -> Result<Reply, Halt> {
        let harness = self.trail.harness.clone();
        loop {
            self.trail.check_budget().await?;
            let asking = harness.model.complete(&self.offer.prefix, &self.transcript);
            match self.trail.saving_meanwhile(asking).await {
                Ok(reply) => {
                    self.trail.count(reply.tokens);
                    return Ok(reply);
                }
                Err(error) if error.fault == Fault::TooLong && self.forget_history() => {}
                Err(error) => {
                    tracing::error!("{error}");
                    return Err(Halt::Model(error.fault));
                }
            }
        }
    }

    /// Keeps the reply as the answer, and returns the figures in it that nothing supports.
    async fn check(&mut self, reply: &Reply) -> Result<Vec<String>, Halt> {
        let text = self.trail.policy.scrubber.text(reply.text.trim());
        if text.is_empty() && self.evidence.exhibits().is_empty() {
            tracing::error!(
                "the model's reply was empty; if it thinks at length, raise [model] max_tokens"
            );
            return Err(Halt::Model(Fault::Broken));
        }
        let load = Load::of(self.result_bytes + text.len()).min(Load::Heavy);
        let (verdict, text) = self
            .with_evidence(load, |evidence| (evidence.check(&text), text))
            .await;
        let unverified = verdict.unverified.clone();
        self.answer = Some(Answer {
            text,
            verdict,
            cut_off: reply.cut_off,
        });
        Ok(unverified)
    }

    async fn with_evidence<T: Send + 'static>(
        &mut self,
        load: Load,
        work: impl FnOnce(&mut Evidence) -> T + Send + 'static,
    ) -> T {
        let mut evidence = std::mem::take(&mut self.evidence);
        let output;
        (output, self.evidence) = offload(load, move || (work(&mut evidence), evidence)).await;
        output
    }
}

impl Trail {
    /// Ends the exchange without an answer, in the host's words.
    pub fn halt(&mut self, halt: Halt) {
        let policy = self.policy.clone();
        let (limits, wording) = (&policy.limits, &policy.wording);
        match halt {
            Halt::Stopped => self.end(Outcome::Stopped, "stopped"),
            Halt::Broken => self.end(Outcome::Failed, "not_finished"),
            Halt::Model(fault) => self.end(Outcome::Failed, notices::fault_phrase(fault)),
            Halt::Budget(key) => {
                self.exchange.outcome = Outcome::RateLimited;
                self.exchange.reason =
                    Some(wording.say(key, &[("wait", &until_tomorrow(&policy, Timestamp::now()))]));
            }
            Halt::Rounds | Halt::Deadline => {
                let key = if halt == Halt::Rounds {
                    "round_limit"
                } else {
                    "deadline"
                };
                let text = wording.say(
                    key,
                    &[
                        ("rounds", &limits.rounds),
                        ("deadline", &spoken(limits.deadline)),
                    ],
                );
                self.exchange.notices.push(Notice {
                    kind: NoticeKind::Limit,
                    text,
                });
                self.end(Outcome::Failed, "not_finished");
            }
        }
    }

    pub fn end(&mut self, outcome: Outcome, phrase: &'static str) {
        self.exchange.outcome = outcome;
        self.exchange.reason = Some(self.policy.referral(phrase));
    }
}
