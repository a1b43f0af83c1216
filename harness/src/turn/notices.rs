//! What the host tells the asker about an answer, from what it saw and not from what the model says.

use std::time::Duration;

use super::CheckedAnswer;
use crate::notice::{Notice, NoticeKind};
use crate::wording::{Phrase, Wording, format_wait};

/// A message made only of these words asks nothing, so its answer needs no lookup.
const PLEASANTRIES: &str = "thanks thank thx ty you so very much a lot many cheers great nice cool perfect awesome \
    excellent good job work got it ok okay that that's helps helped is all hello hi hey there morning afternoon \
    evening bye again takk kærlega fyrir hæ halló góðan dag daginn flott frábært danke vielen dank schön hallo merci \
    beaucoup bonjour salut gracias muchas hola obrigado obrigada olá grazie mille ciao tack tak hej hei kiitos \
    bedankt dziękuję dzięki спасибо привет дякую ありがとう ありがとうございます 谢谢 你好 감사합니다";

/// What is known of the question that an answer belongs to.
pub struct AnswerContext<'a> {
    pub question: &'a str,
    pub has_attachments: bool,
    /// A server gave data, or the asker is being told that one did not.
    pub tried_a_server: bool,
    /// The model called some tool, if only one of the host's.
    pub made_a_call: bool,
    /// Results from earlier in the conversation were at hand.
    pub has_earlier_results: bool,
}

impl CheckedAnswer {
    pub fn notices(&self, context: &AnswerContext, wording: &Wording) -> Vec<Notice> {
        let mut notices = self.stale_notices(wording);
        let mut add = |kind, text| notices.push(Notice { kind, text });
        for tool in &self.verdict.truncated {
            add(
                NoticeKind::Truncated,
                wording.say(Phrase::Truncated, &[("tool", tool)]),
            );
        }
        let flagged = [
            (Phrase::Unverified, self.verdict.not_found()),
            (Phrase::Contradicted, self.verdict.contradicted()),
        ];
        for (phrase, figures) in flagged {
            if !figures.is_empty() {
                add(
                    NoticeKind::Unverified,
                    wording.say(phrase, &[("figures", &figures)]),
                );
            }
        }
        if self.cut_off {
            add(NoticeKind::Limit, wording.say(Phrase::CutOff, &[]));
        }
        if context.has_attachments {
            add(NoticeKind::Limit, wording.say(Phrase::Attachments, &[]));
        }
        if self.rests_on_nothing(context) {
            add(NoticeKind::NoLookup, wording.say(Phrase::NoLookup, &[]));
        }
        notices
    }

    pub fn stale_notices(&self, wording: &Wording) -> Vec<Notice> {
        let notice = |(tool, age): &(String, Duration)| Notice {
            kind: NoticeKind::Stale,
            text: wording.say(
                Phrase::Stale,
                &[("tool", tool), ("age", &format_wait(*age))],
            ),
        };
        self.verdict.stale.iter().map(notice).collect()
    }

    fn rests_on_nothing(&self, context: &AnswerContext) -> bool {
        let verdict = &self.verdict;
        let rests_on_earlier = context.has_earlier_results
            && verdict.unverified.is_empty()
            && (verdict.states_figures || context.made_a_call);
        let is_small_talk = !verdict.states_figures
            && (is_pleasantry(context.question) || only_asks_back(&self.text));
        !(context.tried_a_server || rests_on_earlier || is_small_talk)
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

/// Whether the answer only asks, perhaps after a word about the bot itself, and perhaps with a list of choices.
fn only_asks_back(answer: &str) -> bool {
    let starts_by_asking = answer
        .lines()
        .next()
        .is_some_and(|line| line.contains(['?', '？']));
    let prose = answer.lines().filter(|line| {
        !["- ", "* ", "• "]
            .iter()
            .any(|bullet| line.trim_start().starts_with(bullet) && starts_by_asking)
    });
    let mut sentences = prose
        .flat_map(|line| line.split_inclusive(['.', '!', '?', '？']))
        .map(str::trim)
        .filter(|sentence| sentence.contains(char::is_alphabetic));
    let is_about_itself = |sentence: &str| {
        ["I can ", "I could ", "Sure.", "Sure!", "Happy to "]
            .iter()
            .any(|start| sentence.starts_with(start))
    };
    answer.contains(['?', '？'])
        && sentences.all(|sentence| sentence.ends_with(['?', '？']) || is_about_itself(sentence))
}

#[cfg(test)]
mod tests {
    use super::*;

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
