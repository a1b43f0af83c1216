//! The start of a transcript: what was said earlier in the conversation, then the question.

use offload::offload;

use crate::evidence::Evidence;
use crate::exchange::{EarlierAnswer, Exchange};
use crate::knowledge::{FittingKnowledge, ShownKnowledge};
use crate::model::Message;
use crate::prompt::{self, QuestionContext};
use crate::question::QuestionOptions;
use crate::tools::{Lookup, Toolbox};

const MAX_EARLIER_ARGUMENT_BYTES: usize = 24 << 10;

/// What a question inherits from its conversation.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub answers: Vec<EarlierAnswer>,
    /// The results that this caller may use again, oldest first.
    pub lookups: Vec<Lookup>,
}

/// The messages before the model's first reply.
pub struct Opening {
    pub transcript: Vec<Message>,
    /// The notes and verified lookups in them, and in the prefix.
    pub knowledge: Vec<ShownKnowledge>,
}

/// Builds the opening, and makes what it holds count as evidence.
pub async fn open_transcript(
    toolbox: &Toolbox,
    exchange: &Exchange,
    options: &QuestionOptions,
    history: History,
) -> Opening {
    let policy = toolbox.policy();
    let trial = options.trial.as_deref();
    // A follow-up such as "And by segment?" has its subject from the question before it.
    let last_question = history
        .answers
        .last()
        .map_or("", |earlier| &earlier.question);
    let subject = format!("{last_question} {}", exchange.question);
    let fitting = fitting_knowledge(
        toolbox,
        subject,
        trial.and_then(|trial| trial.without.clone()),
    )
    .await;
    let knowledge = knowledge_text(toolbox, &fitting);
    let in_prefix = toolbox.offer().knowledge.notes_in_prefix();
    // The notes come first, since the evidence keeps only the latest dates that it is given.
    let notes = in_prefix.iter().map(|note| note.content.clone());
    let taught: Vec<String> = notes
        .chain([knowledge.clone(), policy.instructions.clone()])
        .collect();
    let bytes = taught.iter().map(String::len).sum();
    let add_taught = move |evidence: &mut Evidence| {
        for text in taught.iter().filter(|text| !text.is_empty()) {
            evidence.declare_for_all(text);
            evidence.given(text);
        }
    };
    toolbox.evidence().add(bytes, add_taught).await;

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
    let earlier_lookups = recall(toolbox, history.lookups).await;

    let asked_at = trial
        .and_then(|trial| trial.asked_at)
        .unwrap_or(exchange.asked_at);
    let name = trial
        .and_then(|trial| trial.asker_name.as_ref())
        .unwrap_or(&exchange.user_name);
    let stamp = prompt::stamp(asked_at, &policy.timezone, name);
    let given_stamp = stamp.clone();
    let quoted = exchange.quoted.clone();
    let question = exchange.question.clone();
    let bytes = question.len() + exchange.quoted.len();
    let add_asked = move |evidence: &mut Evidence| {
        evidence.given(&given_stamp);
        evidence.asked(&question);
        evidence.given(&quoted);
    };
    toolbox.evidence().add(bytes, add_asked).await;
    let context = QuestionContext {
        servers_down: &toolbox.offer().down,
        earlier_lookups: &earlier_lookups,
        knowledge: &knowledge,
        attachments: options.attachments,
        quoted: &exchange.quoted,
    };
    transcript.push(Message::User(prompt::user(
        &stamp,
        &context,
        &exchange.question,
    )));
    Opening {
        transcript,
        knowledge: in_prefix
            .iter()
            .map(|note| note.shown())
            .chain(fitting.shown())
            .collect(),
    }
}

async fn fitting_knowledge(
    toolbox: &Toolbox,
    subject: String,
    without: Option<String>,
) -> FittingKnowledge {
    let view = toolbox.offer().knowledge.clone();
    offload(view.load(), move || {
        view.fitting(&subject, without.as_deref())
    })
    .await
}

fn knowledge_text(toolbox: &Toolbox, fitting: &FittingKnowledge) -> String {
    let mut text = String::new();
    for lookup in &fitting.lookups {
        if let Some(tool) = toolbox.offer().catalog.tool(&lookup.content.tool) {
            text += &prompt::verified_lookup(&lookup.content, &tool.alias);
        }
    }
    if !fitting.sections.is_empty() {
        text += &prompt::sections(&fitting.sections);
        text += "[End of the notes]\n";
    }
    toolbox.policy().scrubber.text(text)
}

/// Takes in the earlier results, and gives a line on each. The latest have their arguments, for as long as those fit.
async fn recall(toolbox: &Toolbox, lookups: Vec<Lookup>) -> Vec<String> {
    let call_of = |lookup: &Lookup| (lookup.tool.name().to_owned(), lookup.arguments.to_string());
    let calls: Vec<_> = lookups.iter().map(call_of).collect();
    let tables = toolbox.recall(lookups).await;
    let mut room = MAX_EARLIER_ARGUMENT_BYTES;
    let mut lines = Vec::new();
    for ((tool, arguments), tables) in calls.into_iter().zip(tables).rev() {
        if let Some(left) = room.checked_sub(arguments.len()) {
            room = left;
            lines.push(format!("{}, with {arguments}", tables.unwrap_or(tool)));
        } else {
            lines.extend(tables);
        }
    }
    lines.reverse();
    lines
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
