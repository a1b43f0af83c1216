//! Teaching from chat: `/onlooker remember`, the Verify button, and the buttons under a proposal.

use anyhow::{Result, ensure};
use harness::knowledge::{EVERYONE, MAX_NOTE_CHARS};
use harness::question::Asker;
use harness::store::lessons::{Addition, Lesson, LessonOrigin};
use harness::teaching::{self, Vouching};
use harness::tools::Caller;
use harness::wording::Phrase;

use super::outcome::PressOutcome;
use crate::chat::buttons::{Button, ButtonAction};
use crate::chat::form::{ChatForm, FormField, FormValues, shortened};
use crate::lessons::{self, LessonEditor};
use crate::render::{fenced, readable_arguments};
use crate::state::BotState;

const TEXT_FIELD: &str = "text";
const AUDIENCE_FIELD: &str = "audience";
/// Slack takes no longer input.
const MAX_CALL_CHARS: usize = 3_000;
const MAX_AUDIENCE_CHARS: usize = 75;

/// The private reply to `/onlooker remember TEXT`.
pub async fn remember(bot: &BotState, asker: &Asker, text: &str) -> Result<String> {
    let policy = bot.policy();
    if let Err(denial) = Caller::admit(
        Asker {
            private: true,
            ..asker.clone()
        },
        policy.clone(),
    ) {
        return Ok(policy.say_with_contact(denial.phrase()));
    }
    let text = policy.scrubber.text(text.trim());
    if text.is_empty() || text.chars().count() > MAX_NOTE_CHARS {
        return Ok(policy
            .wording
            .say(Phrase::RememberWhat, &[("limit", &MAX_NOTE_CHARS)]));
    }
    let phrase =
        match teaching::propose(bot.store(), &text, LessonOrigin::Command, asker, "").await? {
            Addition::Stored(_) => Phrase::Proposed,
            Addition::TooMany => Phrase::NotProposed,
        };
    Ok(policy.say_with_contact(phrase))
}

/// What the admin channel is shown of a proposal: Markdown, and the buttons under it.
pub fn proposal_card(lesson: &Lesson) -> (String, Vec<Button>) {
    let mut card = format!(
        "A note is proposed. {}\n{}\n",
        lessons::origin_of(lesson),
        fenced(&lesson.body)
    );
    if !lesson.exchange_id.is_empty() {
        card += &format!(
            "Its exchange: `/onlooker audit show {}`\n\n",
            lesson.exchange_id
        );
    }
    card += "If you approve it, the model is told this for **everyone**.";
    let buttons = vec![
        ButtonAction::Approve.button(&lesson.name, "Approve for everyone"),
        ButtonAction::Edit.button(&lesson.name, "Edit text or audience"),
        ButtonAction::Reject.button(&lesson.name, "Reject"),
    ];
    (card, buttons)
}

/// Handles a press that teaches. It gives None for any other.
pub async fn press(
    bot: &BotState,
    presser: &Asker,
    action: ButtonAction,
    id: &str,
    values: &FormValues,
) -> Result<Option<PressOutcome>> {
    use ButtonAction::{Approve, Edit, EditForm, Reject, Verify, VerifyForm};
    if ![Approve, Edit, EditForm, Reject, Verify, VerifyForm].contains(&action) {
        return Ok(None);
    }
    if !bot.settings().is_admin(presser) {
        return Ok(Some(PressOutcome::Tell(
            bot.policy().say_with_contact(Phrase::AdminsOnly),
        )));
    }
    let policy = bot.policy();
    let editor = LessonEditor {
        store: bot.store(),
        policy: &policy,
        admin: &presser.user,
    };
    let text = values.get(TEXT_FIELD).map(String::as_str);
    let audience = values.get(AUDIENCE_FIELD).map_or(EVERYONE, String::as_str);
    let outcome = match action {
        Edit => edit_form(&editor, id).await.map(PressOutcome::Open),
        Verify => verify_form(&editor, id).await.map(PressOutcome::Open),
        Reject => editor.reject(id).await.map(PressOutcome::Tell),
        VerifyForm => verify(&editor, id, text, audience)
            .await
            .map(PressOutcome::Tell),
        _ => editor
            .approve(id, text, audience)
            .await
            .map(PressOutcome::Tell),
    };
    bot.harness().note_lessons_changed().await;
    // The presser is an admin, who can act on the cause.
    let cause = |error| {
        PressOutcome::Tell(fenced(&crate::log::scrubbed(&format!(
            "Nothing changed: {error:#}"
        ))))
    };
    Ok(Some(outcome.unwrap_or_else(cause)))
}

async fn edit_form(editor: &LessonEditor<'_>, name: &str) -> Result<ChatForm> {
    let lesson = editor.proposal(name).await?;
    Ok(form(
        editor,
        ButtonAction::EditForm.id(name),
        "Approve",
        "The note",
        &lesson.body,
    ))
}

async fn verify_form(editor: &LessonEditor<'_>, id: &str) -> Result<ChatForm> {
    let (_, lookup) = editor.lookup_to_verify(id, &Vouching::default()).await?;
    let call = format!("{}\n{}", lookup.tool, readable_arguments(&lookup.arguments));
    ensure!(
        call.chars().count() <= MAX_CALL_CHARS,
        "its call is too long to show here, so verify it in the console"
    );
    let label = "The question that this call answers";
    let mut form = form(
        editor,
        ButtonAction::VerifyForm.id(id),
        "Verify",
        label,
        &lookup.question,
    );
    // Discord's forms hold nothing but inputs.
    form.fields.push(FormField {
        name: "call",
        label: "The call, to read (edits are ignored)".into(),
        value: call,
        max_chars: MAX_CALL_CHARS,
        is_optional: true,
        ..FormField::default()
    });
    Ok(form)
}

async fn verify(
    editor: &LessonEditor<'_>,
    id: &str,
    question: Option<&str>,
    audience: &str,
) -> Result<String> {
    let vouching = Vouching {
        question: question.map(str::to_owned),
        ..Vouching::default()
    };
    let (name, lookup) = editor.verify(id, vouching, audience).await?;
    Ok(format!(
        "That call to `{}` is now verified as `{name}`. You can remove it in the console.",
        lookup.tool
    ))
}

/// A text, and its audience if the rules name any.
fn form(editor: &LessonEditor<'_>, id: String, verb: &str, label: &str, text: &str) -> ChatForm {
    let mut fields = vec![FormField {
        name: TEXT_FIELD,
        label: label.into(),
        value: shortened(text, MAX_NOTE_CHARS),
        max_chars: MAX_NOTE_CHARS,
        ..FormField::default()
    }];
    let choices = lessons::audiences(editor.policy);
    if choices.len() > 1 {
        fields.push(FormField {
            name: AUDIENCE_FIELD,
            label: "Audience".into(),
            value: EVERYONE.into(),
            max_chars: MAX_AUDIENCE_CHARS,
            choices,
            ..FormField::default()
        });
    }
    ChatForm {
        id,
        title: verb.into(),
        submit: verb.into(),
        fields,
    }
}
