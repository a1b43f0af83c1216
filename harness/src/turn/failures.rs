//! Keeps track of the lookups that went wrong, and of which the model went on to put right.

use mcp_client::CallErrorKind;
use serde_json::Value;

use crate::notice::{Notice, NoticeKind};
use crate::tools::{FailedLookup, Lookup, ToolRef};
use crate::wording::{Phrase, Wording};

/// The failed lookups of one turn that still stand.
#[derive(Default)]
pub struct Failures {
    round: usize,
    standing: Vec<StandingFailure>,
    /// Whether any server's tool gave data.
    has_data: bool,
}

struct StandingFailure {
    round: usize,
    tool: ToolRef,
    arguments: Value,
    failure: FailedLookup,
}

impl Failures {
    pub(super) fn next_round(&mut self) {
        self.round += 1;
    }

    pub(super) fn note(&mut self, lookup: &Lookup, failure: Option<FailedLookup>) {
        match failure {
            Some(failure) => self.standing.push(StandingFailure {
                round: self.round,
                tool: lookup.tool.clone(),
                arguments: lookup.arguments.clone(),
                failure,
            }),
            None => self.note_success(lookup),
        }
    }

    pub fn has_data(&self) -> bool {
        self.has_data
    }

    pub fn notices(&self, wording: &Wording) -> Vec<Notice> {
        let mut notices = Vec::new();
        for standing in &self.standing {
            let text = wording.say(standing.phrase(), &[("tool", &standing.tool)]);
            let notice = Notice {
                kind: NoticeKind::ToolError,
                text,
            };
            if !notices.contains(&notice) {
                notices.push(notice);
            }
        }
        notices
    }

    /// Only a failure from an earlier round can be put right, since the model must have seen it.
    fn note_success(&mut self, success: &Lookup) {
        if success.tool.on_server().is_some() {
            self.has_data = true;
        }
        let round = self.round;
        let count_before = self.standing.len();
        self.standing
            .retain(|earlier| !(earlier.round < round && earlier.is_redone_by(success)));
        if self.standing.len() < count_before {
            return;
        }
        // A query may take several tries. So a success with other arguments puts right one slip with its tool
        // from each earlier round.
        let mut corrected_round = None;
        self.standing.retain(|earlier| {
            let is_corrected = earlier.round < round
                && earlier.tool == success.tool
                && earlier.failure.is_slip()
                && corrected_round != Some(earlier.round);
            if is_corrected {
                corrected_round = Some(earlier.round);
            }
            !is_corrected
        });
    }
}

impl StandingFailure {
    fn is_redone_by(&self, success: &Lookup) -> bool {
        match &self.tool {
            ToolRef::Unknown(_) => true,
            ToolRef::Host(_) => self.tool == success.tool,
            ToolRef::Server(_) => self.tool == success.tool && self.arguments == success.arguments,
        }
    }

    fn phrase(&self) -> Phrase {
        if !self.tool.is_known() {
            return Phrase::UnknownTool;
        }
        match self.failure {
            FailedLookup::Refused | FailedLookup::BadArguments => Phrase::ToolRefused,
            FailedLookup::Error(CallErrorKind::Timeout) => Phrase::ToolTimedOut,
            FailedLookup::Error(CallErrorKind::TooLarge) => Phrase::ToolTooLarge,
            FailedLookup::Error(_) => Phrase::ToolFailed,
        }
    }
}

#[cfg(test)]
mod tests {
    use mcp_client::ToolId;
    use serde_json::json;

    use super::*;

    /// Each round is a list of (argument, failure) for one tool. Returns how many notices remain.
    fn check(rounds: &[&[(&str, Option<FailedLookup>)]]) -> usize {
        let mut failures = Failures::default();
        for round in rounds {
            failures.next_round();
            for (argument, failure) in *round {
                let lookup = Lookup::new(ToolRef::Server(ToolId::new("s", "t")), json!(argument));
                failures.note(&lookup, *failure);
            }
        }
        failures.notices(&Wording::default()).len()
    }

    #[test]
    fn only_a_corrected_mistake_goes_unmentioned() {
        let rejected = Some(FailedLookup::Error(CallErrorKind::Mistake));
        let offline = Some(FailedLookup::Error(CallErrorKind::Reported));
        let timeout = Some(FailedLookup::Error(CallErrorKind::Timeout));
        assert_eq!(
            check(&[&[("a", rejected)], &[("b", rejected)], &[("c", None)]]),
            0
        );
        assert_eq!(check(&[&[("a", offline)], &[("a", None)]]), 0);
        assert_eq!(check(&[&[("a", offline)], &[("b", None)]]), 1);
        assert_eq!(check(&[&[("a", timeout)], &[("b", None)]]), 1);
        assert_eq!(check(&[&[("a", rejected), ("b", None)]]), 1);
        assert_eq!(
            check(&[&[("a", rejected), ("b", rejected)], &[("c", None)]]),
            1
        );
        assert_eq!(check(&[&[("a", None)], &[("b", rejected)]]), 1);
    }
}
