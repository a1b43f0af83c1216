//! Listing + allow + lock -> each tool's state. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::allowlist::Allowlist;
use crate::definition::{Definition, Listing};
use crate::lock::Pins;
use crate::schema::{
    Checker, {self},
};
use crate::tool_id::ToolId;

const MAX_ALIAS: usize = 64;
const MAX_NAME: usize = 256;
const MAX_DEFINITION_BYTES: usize = 128 << 10;
const DIGEST_DIGITS: usize = 10;

/// Every server and tool, sorted by name. A server that is down has its pinned tools.
#[derive(Debug, Default)]
pub struct Catalog {
    pub servers: Vec<ServerStatus>,
    pub tools: Vec<Arc<Tool>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServerStatus {
    pub name: String,
    pub required: bool,
    /// The cause, in the host's words and safe for chat.
    pub down: Option<String>,
    /// More about the cause, for admins only: it may quote the server.
    pub detail: Option<String>,
    pub since: jiff::Timestamp,
    /// The pinned instructions.
    pub instructions: Option<String>,
    /// The server now sends other instructions, which wait for review.
    pub instructions_changed: bool,
    pub metadata_only: bool,
}

#[derive(Debug)]
pub struct Tool {
    pub server: String,
    pub name: String,
    /// The name that the model sees.
    pub alias: String,
    pub description: String,
    /// The schema that the model sees.
    pub input_schema: Value,
    pub state: ToolState,
    pub reason: String,
    /// It is allowed and in the lock, so askers had it.
    pub pinned: bool,
    pub(crate) pin: Option<Definition>,
    pub(crate) live: Option<Definition>,
    /// Parameters that a kept tool has gained. Nobody reviewed them, so no call may set them.
    pub(crate) unreviewed: Vec<String>,
    pub(crate) input: Checker,
    pub(crate) output: Checker,
}

/// Whether a tool may be offered, or why not.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ToolState {
    Approved,
    NotAllowed,
    Writes,
    New,
    Changed,
    Missing,
    Invalid,
}

impl Catalog {
    pub fn tool(&self, id: &ToolId) -> Option<&Arc<Tool>> {
        self.tools
            .iter()
            .find(|tool| tool.name == id.name && tool.server == id.server)
    }

    pub fn tools_of<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a Arc<Tool>> {
        self.tools.iter().filter(move |tool| tool.server == server)
    }
}

impl Tool {
    pub fn id(&self) -> ToolId {
        ToolId::new(&self.server, &self.name)
    }

    /// Whether anything says that it only reads. A tool that writes may show no sign of it.
    pub fn shows_reading(&self) -> bool {
        self.live
            .as_ref()
            .is_some_and(|live| crate::allowlist::shows_reading(&self.name, live))
    }

    /// Whether it waits for an admin: it is new, or askers had it and now do not.
    pub fn is_held(&self) -> bool {
        self.state == ToolState::New || (self.pinned && self.state != ToolState::Approved)
    }
}

/// One server's tools. Without a listing the server is down, and its pins stand in for one.
pub(crate) fn assess(
    server: &str,
    allowlist: &Allowlist,
    pins: &Pins,
    listing: Option<&Listing>,
) -> Vec<Arc<Tool>> {
    let listed = listing.into_iter().flat_map(|listing| listing.tools.keys());
    let names: BTreeSet<&String> = listed.chain(pins.tools.keys()).collect();
    let tool = |name: &String| {
        let pin = pins.tools.get(name);
        let live = match listing {
            Some(listing) => listing.tools.get(name).map_or(&[][..], Vec::as_slice),
            None => pin.map_or(&[][..], std::slice::from_ref),
        };
        let (state, reason, unreviewed) = judge(allowlist, name, pin, live);
        let blank = Definition::default();
        let shown = pin.or(live.first()).unwrap_or(&blank);
        Arc::new(Tool {
            server: server.to_owned(),
            name: name.clone(),
            alias: alias(server, name),
            description: shown.description.as_str().unwrap_or_default().to_owned(),
            input_schema: schema::portable(&shown.input_schema),
            state,
            reason,
            pinned: allowlist.allows(name)
                && pin.is_some_and(|pin| allowlist.sign_of_writing(name, pin).is_none()),
            pin: pin.cloned(),
            live: live.first().cloned(),
            unreviewed,
            input: Checker::default(),
            output: Checker::default(),
        })
    };
    names.into_iter().map(tool).collect()
}

fn judge(
    allowlist: &Allowlist,
    name: &str,
    pin: Option<&Definition>,
    live: &[Definition],
) -> (ToolState, String, Vec<String>) {
    let verdict = |state, reason: &str| (state, reason.to_owned(), Vec::new());
    if !allowlist.allows(name) {
        return verdict(ToolState::NotAllowed, "nothing in `allow` matches it");
    }
    let live = match live {
        [] => {
            return verdict(
                ToolState::Missing,
                "it is in the lock, but the server no longer lists it",
            );
        }
        [live] => live,
        _ => {
            return verdict(
                ToolState::Invalid,
                "the server lists different tools under this name",
            );
        }
    };
    if let Some(sign) = allowlist.sign_of_writing(name, live) {
        return verdict(ToolState::Writes, &sign);
    }
    // A pin was checked for faults when it was approved.
    if pin == Some(live) {
        return verdict(ToolState::Approved, "it matches the lock");
    }
    if let Some(added) = pin
        .filter(|_| allowlist.keep_on_change)
        .and_then(|pin| pin.harmless_additions(live))
    {
        return (
            ToolState::Approved,
            "it changed harmlessly; the pinned definition is offered".into(),
            added,
        );
    }
    match (fault(name, live), pin) {
        (Some(fault), _) => verdict(ToolState::Invalid, &fault),
        (None, Some(_)) => verdict(ToolState::Changed, "it differs from the lock"),
        (None, None) => verdict(ToolState::New, "it is not in the lock"),
    }
}

fn fault(name: &str, definition: &Definition) -> Option<String> {
    if name.is_empty() || name.len() > MAX_NAME || name.contains(char::is_control) {
        return Some(format!(
            "its name is empty, over {MAX_NAME} bytes or has a control character"
        ));
    }
    if serde_json::to_vec(definition).is_ok_and(|json| json.len() > MAX_DEFINITION_BYTES) {
        return Some(format!(
            "its definition is over {} KiB",
            MAX_DEFINITION_BYTES >> 10
        ));
    }
    schema::fault(&definition.input_schema)
}

/// `SERVER__TOOL` where that is safe and reads only one way; otherwise a likeness and a digest.
/// It depends on no other tool, so a newcomer can never take over a name.
fn alias(server: &str, name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let plain = format!("{server}__{name}");
    let imitates_digest = plain.rsplit_once('_').is_some_and(|(_, end)| {
        end.len() == DIGEST_DIGITS && end.chars().all(|c| c.is_ascii_hexdigit())
    });
    let splits_one_way = plain.find("__") == Some(server.len());
    if plain.len() <= MAX_ALIAS && plain.chars().all(is_safe) && splits_one_way && !imitates_digest
    {
        return plain;
    }
    let likeness = plain
        .chars()
        .map(|c| if is_safe(c) { c } else { '_' })
        .take(MAX_ALIAS - DIGEST_DIGITS - 1);
    let digest = hex::encode(Sha256::digest(ToolId::new(server, name).to_string()));
    format!(
        "{}_{}",
        likeness.collect::<String>(),
        &digest[..DIGEST_DIGITS]
    )
}
