//! How knowledge gets into the store and back out: proposing, verifying, loading, and trying a lookup.

mod loader;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mcp_client::{Identity, Permit, ToolId, ToolServers};
use serde_json::Value;

pub use self::loader::{KnowledgeLoader, load};
use crate::exchange::{Exchange, Outcome};
use crate::knowledge::{KnowledgeKind, MAX_NOTE_CHARS, VerifiedLookup};
use crate::platform::Platform;
use crate::question::Asker;
use crate::store::Store;
use crate::store::lessons::{Addition, Lesson, LessonOrigin};
use crate::tools::{Lookup, LookupStatus, ToolRef};

/// An admin's word that one lookup of an exchange answers its question rightly.
#[derive(Default)]
pub struct Vouching {
    /// Counted from 1. None is the last that gave data.
    pub lookup: Option<usize>,
    /// In place of the asker's words, which in a follow-up do not stand alone.
    pub question: Option<String>,
    pub vary: Vec<String>,
}

/// Files a note for the admins to decide on. `exchange_id` may be empty.
pub async fn propose(
    store: &Store,
    text: &str,
    origin: LessonOrigin,
    author: &Asker,
    exchange_id: &str,
) -> Result<Addition> {
    let lesson = Lesson {
        name: new_name(KnowledgeKind::Note),
        kind: KnowledgeKind::Note,
        is_approved: false,
        audience: String::new(),
        body: text::without_hidden(text)
            .trim()
            .chars()
            .take(MAX_NOTE_CHARS)
            .collect(),
        origin,
        exchange_id: exchange_id.to_owned(),
        author_id: author.user.clone(),
        author_name: author.name.clone(),
        at: Timestamp::now(),
    };
    store.lessons().add(lesson, "").await
}

/// The positions of the lookups that could be verified. A call that only describes tables answers no question.
pub fn verifiable(exchange: &Exchange) -> Vec<usize> {
    let gave_data = |lookup: &Lookup| {
        let is_on_data = lookup
            .tool
            .on_server()
            .is_some_and(|tool| !tool.name.starts_with("describe_"));
        is_on_data && lookup.status == LookupStatus::Ok && lookup.arguments.is_object()
    };
    if exchange.outcome != Outcome::Answered || exchange.erased {
        return Vec::new();
    }
    (0..exchange.lookups.len())
        .filter(|&at| gave_data(&exchange.lookups[at]))
        .collect()
}

/// The verified lookup that `vouching` would make of the exchange. An error is for the admin.
pub fn lookup_to_verify(
    exchange: &Exchange,
    vouching: &Vouching,
    zone: &TimeZone,
) -> Result<VerifiedLookup> {
    let id = &exchange.id;
    let positions = verifiable(exchange);
    let last = positions
        .last()
        .with_context(|| format!("exchange {id} has no answer from a lookup that is on record"))?;
    let at = vouching
        .lookup
        .map_or(*last, |number| number.wrapping_sub(1));
    ensure!(
        positions.contains(&at),
        "that lookup of {id} gave no data from a server; `audit show {id}` numbers them"
    );
    let lookup = &exchange.lookups[at];
    let arguments = lookup.arguments.to_string();
    ensure!(
        text::without_hidden(&arguments) == arguments,
        "that call has characters that cannot be seen"
    );
    let question = vouching.question.as_ref().unwrap_or(&exchange.question);
    let verified = VerifiedLookup {
        question: text::without_hidden(question).trim().to_owned(),
        date: Some(zone.to_datetime(exchange.asked_at).date()),
        tool: lookup
            .tool
            .on_server()
            .cloned()
            .context("it is no server's tool")?,
        arguments: lookup.arguments.clone(),
        vary: vouching.vary.clone(),
    };
    verified.to_toml()?;
    Ok(verified)
}

/// Stores it, and returns its name.
pub async fn verify(
    store: &Store,
    exchange: &Exchange,
    lookup: &VerifiedLookup,
    audience: &str,
    admin: &str,
) -> Result<String> {
    let lesson = Lesson {
        name: new_name(KnowledgeKind::Lookup),
        kind: KnowledgeKind::Lookup,
        is_approved: true,
        audience: audience.to_owned(),
        body: lookup.to_toml()?,
        origin: LessonOrigin::Answer,
        exchange_id: exchange.id.clone(),
        author_id: exchange.user.clone(),
        author_name: exchange.user_name.clone(),
        at: Timestamp::now(),
    };
    match store.lessons().add(lesson, admin).await? {
        Addition::Stored(name) => Ok(name),
        Addition::TooMany => anyhow::bail!("it could not be stored"),
    }
}

/// Makes one call for an admin's test, through the gate. It is an event, since it belongs to no exchange.
pub async fn try_call(
    servers: &dyn ToolServers,
    store: &Store,
    tool: &ToolId,
    arguments: &Value,
) -> Result<Lookup> {
    let catalog = servers.for_question().await;
    let known = catalog
        .tool(tool)
        .with_context(|| format!("there is no tool {tool}"))?;
    let caller = Identity {
        platform: Platform::Terminal.to_string(),
        id: String::new(),
        groups: Vec::new(),
    };
    let permit = Permit::issue(&catalog, known, arguments, caller)?;
    store
        .events()
        .record("lookup_tried", &tool.server, &tool.name)
        .await?;
    let output = servers.call(permit, &Default::default()).await?;
    Ok(Lookup {
        status: LookupStatus::Ok,
        result: output.text,
        structured: output.structured,
        ..Lookup::new(ToolRef::Server(tool.clone()), arguments.clone())
    })
}

/// It holds none of the asker's words, since events and other people's exchanges keep it after an erasure.
fn new_name(kind: KnowledgeKind) -> String {
    format!("{kind}-{:08x}", rand::random::<u32>())
}
