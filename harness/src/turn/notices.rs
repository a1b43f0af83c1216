//! What the host tells the asker about lookups and figures, from what it saw and not from what the model says.

use mcp_client::CallErrorKind;
use serde_json::Value;

use super::{Answer, Turn};
use crate::evidence::{QUERY_TOOL, SHOW_TOOL};
use crate::exchange::{Lookup, Notice, NoticeKind};
use crate::model::Fault;
use crate::wording::Wording;

/// A message made only of these words asks nothing, so its reply needs no lookup.
const PLEASANTRIES: &str = "thanks thank thx ty you so very much a lot many cheers great nice cool perfect awesome \
    excellent good job work got it ok okay that that's helps helped is all hello hi hey there morning afternoon \
    evening bye again takk kærlega fyrir hæ halló góðan dag daginn flott frábært danke vielen dank schön hallo merci \
    beaucoup bonjour salut gracias muchas hola obrigado obrigada olá grazie mille ciao tack tak hej hei kiitos \
    bedankt dziękuję dzięki спасибо привет дякую ありがとう ありがとうございます 谢谢 你好 감사합니다";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setback {
    Refused,
    Failed(CallErrorKind),
}

/// The lookups that went wrong and were not put right.
#[derive(Default)]
pub(super) struct Setbacks {
    round: usize,
    open: Vec<Open>,
    /// Whether any server's tool gave data.
    has_data: bool,
}

struct Open {
    round: usize,
    /// None for a name that the model invented.
    tool: Option<String>,
    arguments: Value,
    setback: Setback,
}

impl Setbacks {
    pub fn next_round(&mut self) {
        self.round += 1;
    }

    pub fn add(&mut self, lookup: &Lookup, setback: Setback) {
        self.open.push(Open {
            round: self.round,
            tool: label(lookup),
            arguments: lookup.arguments.clone(),
            setback,
        });
    }

    /// A success in a later round puts right the same call, every call of that tool that never left the host,
    /// and one rejected call from each earlier round. A time-out or an outage with other arguments is no mistake, and stays.
    pub fn succeeded(&mut self, lookup: &Lookup) {
        let (tool, round, is_host) = (label(lookup), self.round, lookup.server.is_empty());
        self.has_data |= !is_host;
        let before = self.open.len();
        self.open.retain(|open| {
            let redone = open.tool == tool
                && (is_host
                    || open.setback == Setback::Refused
                    || open.arguments == lookup.arguments);
            !(open.round < round && (redone || open.tool.is_none()))
        });
        let is_mistake = |open: &Open| {
            let rejected = matches!(
                open.setback,
                Setback::Failed(CallErrorKind::Reported | CallErrorKind::TooLarge)
            );
            open.round < round && open.tool == tool && rejected
        };
        if self.open.len() == before {
            let mut corrected_round = None;
            self.open.retain(|open| {
                !is_mistake(open) || corrected_round.replace(open.round) == Some(open.round)
            });
        }
    }

    pub fn notices(&self, wording: &Wording) -> Vec<Notice> {
        let mut notices = Vec::new();
        for open in &self.open {
            let key = match open.setback {
                _ if open.tool.is_none() => "unknown_tool",
                Setback::Refused => "tool_refused",
                Setback::Failed(CallErrorKind::Timeout) => "tool_timed_out",
                Setback::Failed(CallErrorKind::TooLarge) => "tool_too_large",
                Setback::Failed(_) => "tool_failed",
            };
            let text = wording.say(key, &[("tool", &open.tool.as_deref().unwrap_or_default())]);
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
}

impl Turn<'_> {
    pub(super) fn notices_about(&self, answer: &Answer, lookup_failed: bool) -> Vec<Notice> {
        let (wording, verdict) = (&self.trail.policy.wording, &answer.verdict);
        let mut notices = Vec::new();
        let mut add = |kind, text| notices.push(Notice { kind, text });
        for tool in &verdict.truncated {
            add(
                NoticeKind::Truncated,
                wording.say("truncated", &[("tool", tool)]),
            );
        }
        if !verdict.unverified.is_empty() {
            add(
                NoticeKind::Unverified,
                wording.say("unverified", &[("figures", &verdict.unverified.join("; "))]),
            );
        }
        if answer.cut_off {
            add(NoticeKind::Limit, wording.say("cut_off", &[]));
        }
        if self.trail.terms.attachments > 0 {
            add(NoticeKind::Limit, wording.say("attachments", &[]));
        }
        let rests_on_earlier = self.recalled_bytes > 0
            && verdict.unverified.is_empty()
            && (verdict.states_figures || !self.trail.exchange.lookups.is_empty());
        let is_small_talk = !verdict.states_figures && is_pleasantry(&self.trail.exchange.question);
        if !(self.setbacks.has_data || lookup_failed || rests_on_earlier || is_small_talk) {
            add(NoticeKind::NoLookup, wording.say("no_lookup", &[]));
        }
        notices
    }
}

pub(super) fn fault_phrase(fault: Fault) -> &'static str {
    match fault {
        Fault::Key => "model_key",
        Fault::Unreachable => "model_unreachable",
        Fault::Busy => "model_busy",
        Fault::Quota => "model_quota",
        Fault::TooLong => "model_too_long",
        Fault::Declined => "model_declined",
        Fault::Broken => "model_broken",
        Fault::Rejected => "model_rejected",
    }
}

fn label(lookup: &Lookup) -> Option<String> {
    match lookup.server.as_str() {
        "" => [QUERY_TOOL, SHOW_TOOL]
            .contains(&lookup.tool.as_str())
            .then(|| lookup.tool.clone()),
        server => Some(format!("{server}/{}", lookup.tool)),
    }
}

fn is_pleasantry(question: &str) -> bool {
    let question = question.to_lowercase();
    // Slack writes an emoji as `:name:`.
    let words = question
        .split_whitespace()
        .filter(|word| !(word.starts_with(':') && word.ends_with(':')));
    let words: Vec<_> = words
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    let asks = question.contains('?') && words.len() > 2;
    !asks
        && words
            .iter()
            .all(|word| PLEASANTRIES.split_whitespace().any(|known| known == *word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each round is a list of (argument, setback) for one tool. Returns how many notices remain.
    fn check(rounds: &[&[(&str, Option<Setback>)]]) -> usize {
        let mut setbacks = Setbacks::default();
        for round in rounds {
            setbacks.next_round();
            for (argument, setback) in *round {
                let lookup = Lookup {
                    server: "s".into(),
                    tool: "t".into(),
                    arguments: json!(argument),
                    ..Lookup::default()
                };
                match setback {
                    Some(setback) => setbacks.add(&lookup, *setback),
                    None => setbacks.succeeded(&lookup),
                }
            }
        }
        setbacks.notices(&Wording::default()).len()
    }

    #[test]
    fn only_a_corrected_mistake_goes_unmentioned() {
        let [rejected, timeout] = [CallErrorKind::Reported, CallErrorKind::Timeout]
            .map(|kind| Some(Setback::Failed(kind)));
        assert_eq!(
            check(&[&[("a", rejected)], &[("b", rejected)], &[("c", None)]]),
            0
        );
        assert_eq!(check(&[&[("a", timeout)], &[("a", None)]]), 0);
        assert_eq!(check(&[&[("a", timeout)], &[("b", None)]]), 1);
        assert_eq!(check(&[&[("a", rejected), ("b", None)]]), 1);
        assert_eq!(
            check(&[&[("a", rejected), ("b", rejected)], &[("c", None)]]),
            1
        );
        assert_eq!(check(&[&[("a", None)], &[("b", rejected)]]), 1);
    }

    #[test]
    fn thanks_is_no_question() {
        for text in [
            "Thanks!",
            "thank you so much :pray:",
            "Takk fyrir",
            "👍",
            "Hello?",
        ] {
            assert!(is_pleasantry(text), "{text}");
        }
        for text in [
            "Busiest restaurant",
            "Thanks, and last week?",
            "Is that all?",
        ] {
            assert!(!is_pleasantry(text), "{text}");
        }
    }
}
