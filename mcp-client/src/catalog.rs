//! Works out each tool's state from its server's listing, `allow` and the lock. It does no I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::allowlist::Allowlist;
use crate::definition::{Definition, Listing, ToolReport};
use crate::lock::Pins;
use crate::schema::{self, LazyValidator};
use crate::tool_id::ToolId;

const MAX_ALIAS_BYTES: usize = 64;
const MAX_NAME_BYTES: usize = 256;
const MAX_DEFINITION_BYTES: usize = 128 << 10;
const DIGEST_DIGITS: usize = 10;

/// Every server and tool, sorted by name. A server that is down has its pinned tools.
#[derive(Debug, Default)]
pub struct Catalog {
    pub servers: Vec<ServerStatus>,
    pub tools: Vec<Arc<Tool>>,
}

/// Whether a server is up, and what else askers and admins need to know of it.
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

/// One tool of a server, with whether it may be offered.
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
    /// Why it has that state, for the admin.
    pub reason: String,
    /// It is allowed and in the lock, so askers had it.
    pub pinned: bool,
    pub report: ToolReport,
    /// The definition in the lock.
    pub(crate) pin: Option<Definition>,
    /// The definition that the server lists.
    pub(crate) live: Option<Definition>,
    /// Parameters that the tool has gained under `on_change = "keep"`. Nobody reviewed them, so no call may
    /// set them.
    pub(crate) unreviewed: Vec<String>,
    pub(crate) input: LazyValidator,
    pub(crate) output: LazyValidator,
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

    /// As it was reviewed. It is null if there is none.
    pub fn output_schema(&self) -> &Value {
        self.pin
            .as_ref()
            .map_or(&Value::Null, |pin| &pin.output_schema)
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
    let mut tools = Vec::new();
    for name in names {
        let pin = pins.tools.get(name);
        let live: &[Definition] = match listing {
            Some(listing) => listing.tools.get(name).map(Vec::as_slice),
            None => pin.map(std::slice::from_ref),
        }
        .unwrap_or_default();
        let report = listing
            .and_then(|listing| listing.reports.get(name))
            .cloned()
            .unwrap_or_default();
        tools.push(Arc::new(assess_tool(
            server, name, allowlist, pin, live, report,
        )));
    }
    tools
}

/// `live` holds each distinct definition that the server lists under this name.
fn assess_tool(
    server: &str,
    name: &str,
    allowlist: &Allowlist,
    pin: Option<&Definition>,
    live: &[Definition],
    report: ToolReport,
) -> Tool {
    // A tool with a fault may be unable to describe itself. Its pinned words are offered, as if nothing had changed, so
    // that askers are told of the fault and not of a review.
    let keeps_wording = allowlist.keep_on_change || report.fault.is_some();
    let judgement = judge(allowlist, name, pin, live, keeps_wording);
    let blank = Definition::default();
    let shown = pin.or(live.first()).unwrap_or(&blank);
    Tool {
        server: server.to_owned(),
        name: name.to_owned(),
        alias: alias(server, name),
        description: shown.description.as_str().unwrap_or_default().to_owned(),
        input_schema: schema::portable(&shown.input_schema),
        state: judgement.state,
        reason: judgement.reason,
        pinned: allowlist.allows(name)
            && pin.is_some_and(|pin| allowlist.sign_of_writing(name, pin).is_none()),
        report,
        pin: pin.cloned(),
        live: live.first().cloned(),
        unreviewed: judgement.unreviewed,
        input: LazyValidator::default(),
        output: LazyValidator::default(),
    }
}

/// The fields of a [`Tool`] that say whether it may be offered.
struct Judgement {
    state: ToolState,
    reason: String,
    unreviewed: Vec<String>,
}

impl Judgement {
    fn new(state: ToolState, reason: &str) -> Self {
        Self {
            state,
            reason: reason.to_owned(),
            unreviewed: Vec::new(),
        }
    }
}

fn judge(
    allowlist: &Allowlist,
    name: &str,
    pin: Option<&Definition>,
    live: &[Definition],
    keeps_wording: bool,
) -> Judgement {
    if !allowlist.allows(name) {
        return Judgement::new(ToolState::NotAllowed, "nothing in `allow` matches it");
    }
    if live.is_empty() {
        let reason = "it is in the lock, but the server no longer lists it";
        return Judgement::new(ToolState::Missing, reason);
    }
    let [live] = live else {
        let reason = "the server lists different tools under this name";
        return Judgement::new(ToolState::Invalid, reason);
    };
    if let Some(sign) = allowlist.sign_of_writing(name, live) {
        return Judgement::new(ToolState::Writes, &sign);
    }
    // A pin was checked for faults when it was approved.
    if pin == Some(live) {
        return Judgement::new(ToolState::Approved, "it matches the lock");
    }
    if keeps_wording
        && let Some(pin) = pin
        && let Some(added) = pin.harmless_additions(live)
    {
        return Judgement {
            state: ToolState::Approved,
            reason: "it changed harmlessly; the pinned definition is offered".into(),
            unreviewed: added,
        };
    }
    match (fault(name, live), pin) {
        (Some(fault), _) => Judgement::new(ToolState::Invalid, &fault),
        (None, Some(_)) => Judgement::new(ToolState::Changed, "it differs from the lock"),
        (None, None) => Judgement::new(ToolState::New, "it is not in the lock"),
    }
}

fn fault(name: &str, definition: &Definition) -> Option<String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Some(format!(
            "its name is empty, over {MAX_NAME_BYTES} bytes or has a control character"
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

/// The name that the model sees. It is `SERVER__TOOL` if providers accept that and no other tool could have it.
/// Otherwise it is as much of that as is safe, and a digest.
/// It depends on no other tool, so a newcomer can never take over a name.
fn alias(server: &str, name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let plain = format!("{server}__{name}");
    let imitates_digest = plain.rsplit_once('_').is_some_and(|(_, end)| {
        end.len() == DIGEST_DIGITS && end.chars().all(|c| c.is_ascii_hexdigit())
    });
    let splits_one_way = plain.find("__") == Some(server.len());
    if plain.len() <= MAX_ALIAS_BYTES
        && plain.chars().all(is_safe)
        && splits_one_way
        && !imitates_digest
    {
        return plain;
    }
    let safe_start: String = plain
        .chars()
        .map(|c| if is_safe(c) { c } else { '_' })
        .take(MAX_ALIAS_BYTES - DIGEST_DIGITS - 1)
        .collect();
    let digest = hex::encode(Sha256::digest(ToolId::new(server, name).to_string()));
    format!("{safe_start}_{}", &digest[..DIGEST_DIGITS])
}
