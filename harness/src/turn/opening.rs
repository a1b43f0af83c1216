//! The start of a transcript: what was said earlier in the conversation, then the question.

use crate::evidence::Evidence;
use crate::exchange::{EarlierAnswer, Exchange};
use crate::model::Message;
use crate::prompt::{self, QuestionContext};
use crate::tools::{Lookup, Toolbox};

/// What a question inherits from its conversation.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub answers: Vec<EarlierAnswer>,
    /// The results that this caller may use again, oldest first.
    pub lookups: Vec<Lookup>,
}

/// Builds the messages before the model's first reply, and makes what they hold count as evidence.
pub async fn open_transcript(
    toolbox: &Toolbox,
    exchange: &Exchange,
    attachments: usize,
    history: History,
) -> Vec<Message> {
    let policy = toolbox.policy();
    let mut transcript = Vec::new();
    for earlier in history.answers {
        let stamp = prompt::stamp(earlier.asked_at, &policy.timezone, &earlier.user_name);
        let question = prompt::user(&stamp, &QuestionContext::default(), &earlier.question);
        transcript.push(Message::User(question.clone()));
        transcript.push(Message::Earlier(prompt::earlier_answer(&earlier.answer)));
        let bytes = question.len() + earlier.answer.len();
        let add_to_evidence = move |evidence: &mut Evidence| {
            evidence.given(&question);
            evidence.earlier_answer(&earlier.answer, &earlier.unverified);
        };
        toolbox.evidence().add(bytes, add_to_evidence).await;
    }
    let earlier_tables = toolbox.recall(history.lookups).await;

    let stamp = prompt::stamp(exchange.asked_at, &policy.timezone, &exchange.user_name);
    let given = [
        &stamp,
        &exchange.question,
        &exchange.quoted,
        &policy.instructions,
    ]
    .map(String::clone);
    let bytes = given.iter().map(String::len).sum();
    let add_to_evidence = move |evidence: &mut Evidence| {
        for text in &given {
            evidence.given(text);
        }
    };
    toolbox.evidence().add(bytes, add_to_evidence).await;
    let context = QuestionContext {
        servers_down: &toolbox.offer().down,
        earlier_tables: &earlier_tables,
        attachments,
        quoted: &exchange.quoted,
    };
    transcript.push(Message::User(prompt::user(
        &stamp,
        &context,
        &exchange.question,
    )));
    transcript
}

/// Drops the older half of the history, and returns whether there was any to drop.
/// That is safe only before the model's first reply.
pub(super) fn forget_history(transcript: &mut Vec<Message>) -> bool {
    let has_replied = transcript
        .iter()
        .any(|message| matches!(message, Message::Assistant(_)));
    let earlier_questions = transcript.len() / 2;
    if has_replied || earlier_questions == 0 {
        return false;
    }
    transcript.drain(..2 * earlier_questions.div_ceil(2));
    true
}
