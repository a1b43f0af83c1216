//! The differences between the servers and the lock, for an admin to take or leave.

use serde::Serialize;
use similar::TextDiff;
use text::visible;

use crate::catalog::{Tool, ToolState};
use crate::definition::Definition;
use crate::lock::{Lock, Pins};

/// One edit to the lock. Approving it pins exactly what its diff shows, whatever the server says later.
#[derive(Debug)]
pub struct Change {
    pub server: String,
    /// The tool that it concerns, if it concerns one.
    pub tool: Option<String>,
    /// What approving does, such as `lunch/get_menu: changed`. Like `diff`, it is safe to print.
    pub title: String,
    pub diff: String,
    edit: LockEdit,
}

#[derive(Debug)]
enum LockEdit {
    /// Pins this definition of the tool, or with `None` drops the tool.
    Tool(String, Option<Box<Definition>>),
    Instructions(Option<String>),
    ForgetServer,
}

impl Tool {
    /// How the server's definition differs from the pinned one, with invisible characters escaped.
    pub fn diff(&self) -> Option<String> {
        let reviewable = self.is_held() || self.state == ToolState::Approved;
        (reviewable && self.pin != self.live).then(|| diff(&pretty(&self.pin), &pretty(&self.live)))
    }

    /// The change that is left out of a review because the tool has a fault. An admin may still ask for it.
    pub fn change_during_fault(&self) -> Option<Change> {
        if !self.keeps_pin_for_fault() {
            return None;
        }
        Change::to_match(self)
    }

    /// What a tool says of itself during a fault would replace a good pin.
    fn keeps_pin_for_fault(&self) -> bool {
        self.report.fault.is_some() && self.state == ToolState::Approved
    }
}

impl Change {
    pub(crate) fn of_tool(tool: &Tool) -> Option<Self> {
        if tool.keeps_pin_for_fault() {
            return None;
        }
        Self::to_match(tool)
    }

    /// What makes the lock match the tool as it is listed.
    fn to_match(tool: &Tool) -> Option<Self> {
        let (wanted, what) = match tool.state {
            ToolState::New => (tool.live.as_ref(), "new".to_owned()),
            ToolState::Approved | ToolState::Changed => (tool.live.as_ref(), "changed".to_owned()),
            _ => (None, format!("to be dropped, as {}", tool.reason)),
        };
        if wanted == tool.pin.as_ref() {
            return None;
        }
        Some(Self {
            server: tool.server.clone(),
            tool: Some(tool.name.clone()),
            title: visible(&format!("{}: {what}", tool.id())),
            diff: tool.diff().unwrap_or_default(),
            edit: LockEdit::Tool(tool.name.clone(), wanted.cloned().map(Box::new)),
        })
    }

    pub(crate) fn of_instructions(
        server: &str,
        pinned: Option<&str>,
        live: Option<&str>,
    ) -> Option<Self> {
        if pinned == live {
            return None;
        }
        Some(Self {
            server: server.to_owned(),
            tool: None,
            title: format!("{server}: instructions for the model"),
            diff: diff(pinned.unwrap_or_default(), live.unwrap_or_default()),
            edit: LockEdit::Instructions(live.map(str::to_owned)),
        })
    }

    pub(crate) fn of_removed_server(server: &str) -> Self {
        Self {
            server: server.to_owned(),
            tool: None,
            title: visible(&format!(
                "{server}: to be dropped, as it is no longer configured"
            )),
            diff: String::new(),
            edit: LockEdit::ForgetServer,
        }
    }

    pub(crate) fn apply(&self, lock: &mut Lock) {
        let pins = lock.servers.entry(self.server.clone()).or_default();
        match &self.edit {
            LockEdit::Tool(name, Some(definition)) => {
                pins.tools.insert(name.clone(), *definition.clone());
            }
            LockEdit::Tool(name, None) => {
                pins.tools.remove(name);
            }
            LockEdit::Instructions(text) => pins.instructions.clone_from(text),
            LockEdit::ForgetServer => *pins = Pins::default(),
        }
        lock.servers.retain(|_, pins| *pins != Pins::default());
    }
}

fn pretty(value: &Option<impl Serialize>) -> String {
    value
        .as_ref()
        .and_then(|value| serde_json::to_string_pretty(value).ok())
        .unwrap_or_default()
}

fn diff(old: &str, new: &str) -> String {
    let old = visible(old);
    let new = visible(new);
    TextDiff::from_lines(&old, &new)
        .unified_diff()
        .missing_newline_hint(false)
        .to_string()
}
