//! The page of notes, verified lookups and proposals, and the forms that change them.

use std::sync::Arc;

use anyhow::{Result, ensure};
use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use harness::knowledge::{EVERYONE, Knowledge, MAX_NOTE_CHARS, audience_name};
use harness::store::lessons::Lesson;
use harness::teaching::Vouching;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::{Console, FormToken, PageResult, Viewer, render};
use crate::audit::clipped;
use crate::lessons::{LessonEditor, audiences, origin_of};
use crate::render::readable_arguments;

/// How many notes and lookups from files are shown. All that are in the store are, since they can be removed here.
const MAX_FILES_SHOWN: usize = 200;
const NOTE_CHARS: usize = 4_000;

#[derive(Template)]
#[template(path = "knowledge.html")]
struct KnowledgePage {
    knowledge: Arc<Knowledge>,
    proposals: Vec<Lesson>,
    audiences: Vec<String>,
    form_token: String,
    problem: String,
}

/// One form on the knowledge page, or on an exchange's.
#[derive(Deserialize)]
pub(super) struct DecisionForm {
    #[serde(default)]
    form_token: String,
    action: DecisionKind,
    /// A lesson's name, or an exchange's id.
    subject: String,
    text: Option<String>,
    audience: Option<String>,
    lookup: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum DecisionKind {
    Approve,
    Reject,
    Remove,
    Verify,
}

type Session = (State<Arc<Console>>, Extension<Viewer>, Extension<FormToken>);

pub(super) async fn page(
    (State(console), Extension(viewer), Extension(token)): Session,
) -> PageResult {
    let page = console
        .record_view(&viewer, "knowledge", read_page(&console, token))
        .await?;
    render(StatusCode::OK, &page)
}

pub(super) async fn decide(
    (State(console), Extension(viewer), Extension(token)): Session,
    Form(form): Form<DecisionForm>,
) -> PageResult {
    if !bool::from(form.form_token.as_bytes().ct_eq(token.0.as_bytes())) {
        return Ok((
            StatusCode::FORBIDDEN,
            "That form is not from this session. Load its page again.\n",
        )
            .into_response());
    }
    let policy = console.bot.policy();
    let outcome = carry_out(
        &LessonEditor {
            store: console.bot.store(),
            policy: &policy,
            admin: &viewer.0,
        },
        form,
    )
    .await;
    console.bot.harness().note_lessons_changed().await;
    let Err(error) = outcome else {
        return Ok(Redirect::to("/knowledge").into_response());
    };
    let mut page = read_page(&console, token).await?;
    page.problem = crate::log::scrubbed(&format!("Nothing changed: {error:#}."));
    render(StatusCode::BAD_REQUEST, &page)
}

async fn carry_out(editor: &LessonEditor<'_>, form: DecisionForm) -> Result<()> {
    let audience = form.audience.as_deref().unwrap_or(EVERYONE);
    match form.action {
        DecisionKind::Approve => drop(
            editor
                .approve(&form.subject, form.text.as_deref(), audience)
                .await?,
        ),
        DecisionKind::Reject => drop(editor.reject(&form.subject).await?),
        DecisionKind::Remove => ensure!(
            editor.remove(&form.subject).await?,
            "it was removed already"
        ),
        DecisionKind::Verify => {
            let vouching = Vouching {
                lookup: form.lookup,
                question: form.text,
                vary: Vec::new(),
            };
            editor.verify(&form.subject, vouching, audience).await?;
        }
    }
    Ok(())
}

async fn read_page(console: &Console, FormToken(form_token): FormToken) -> Result<KnowledgePage> {
    let bot = &console.bot;
    let mut proposals = bot.store().lessons().all().await?;
    proposals.retain(|lesson| !lesson.is_approved);
    Ok(KnowledgePage {
        knowledge: bot.harness().knowledge().await,
        proposals,
        audiences: audiences(&bot.policy()),
        form_token,
        problem: String::new(),
    })
}
