//! Writes how a question ended into its exchange, in the host's words.

use super::OpenQuestion;
use crate::exchange::Outcome;
use crate::model::Fault;
use crate::notice::{Notice, NoticeKind};
use crate::policy::Policy;
use crate::turn::{AnswerContext, Ending, Halt};
use crate::wording::{Phrase, format_wait};

impl OpenQuestion {
    /// Ends it as the loop did. The exchange already has the notices about its servers.
    pub(super) fn conclude(&mut self, ending: Ending, has_earlier_results: bool, policy: &Policy) {
        let mut notices = ending.failures.notices(&policy.wording);
        let lookup_failed = !notices.is_empty();
        let is_data_missing = lookup_failed || !self.exchange.notices.is_empty();
        match ending.answer {
            Err(halt) => self.halt(halt, policy),
            Ok(answer)
                if self.options.scheduled
                    && (is_data_missing || !answer.verdict.stale.is_empty()) =>
            {
                notices.extend(answer.stale_notices(&policy.wording));
                self.end_without_answer(Outcome::Failed, Phrase::ReportWithheld, policy);
            }
            Ok(answer) => {
                let context = AnswerContext {
                    question: &self.exchange.question,
                    has_attachments: self.options.attachments > 0,
                    tried_a_server: ending.failures.has_data() || lookup_failed,
                    made_a_call: !self.exchange.lookups.is_empty(),
                    has_earlier_results,
                };
                notices.extend(answer.notices(&context, &policy.wording));
                self.exchange.outcome = Outcome::Answered;
                self.exchange.answer = Some(answer.text);
                self.exchange.unverified = answer.verdict.unverified;
                self.exchange.exhibits = answer.exhibits;
            }
        }
        self.exchange.notices.extend(notices);
    }

    pub(super) fn halt(&mut self, halt: Halt, policy: &Policy) {
        match halt {
            Halt::Stopped => self.end_without_answer(Outcome::Stopped, Phrase::Stopped, policy),
            Halt::Broken => self.end_without_answer(Outcome::Failed, Phrase::NotFinished, policy),
            Halt::Model(fault) => {
                self.end_without_answer(Outcome::Failed, fault_phrase(fault), policy)
            }
            Halt::Budget(budget) => {
                self.exchange.outcome = Outcome::RateLimited;
                self.exchange.reason = Some(policy.say_spent(budget));
            }
            Halt::Repeating => self.end_at_limit(Phrase::Repeating, policy),
            Halt::Rounds => self.end_at_limit(Phrase::RoundLimit, policy),
            Halt::Deadline => self.end_at_limit(Phrase::Deadline, policy),
        }
    }

    pub(super) fn end_without_answer(&mut self, outcome: Outcome, reason: Phrase, policy: &Policy) {
        self.exchange.outcome = outcome;
        self.exchange.reason = Some(policy.say_with_contact(reason));
    }

    fn end_at_limit(&mut self, limit: Phrase, policy: &Policy) {
        let deadline = format_wait(policy.limits.deadline);
        let text = policy.wording.say(
            limit,
            &[("rounds", &policy.limits.rounds), ("deadline", &deadline)],
        );
        self.exchange.notices.push(Notice {
            kind: NoticeKind::Limit,
            text,
        });
        self.end_without_answer(Outcome::Failed, Phrase::NotFinished, policy);
    }
}

fn fault_phrase(fault: Fault) -> Phrase {
    match fault {
        Fault::Key => Phrase::ModelKey,
        Fault::Unreachable => Phrase::ModelUnreachable,
        Fault::Busy => Phrase::ModelBusy,
        Fault::Quota => Phrase::ModelQuota,
        Fault::TooLong => Phrase::ModelTooLong,
        Fault::Declined => Phrase::ModelDeclined,
        Fault::Broken => Phrase::ModelBroken,
        Fault::Rejected => Phrase::ModelRejected,
    }
}
