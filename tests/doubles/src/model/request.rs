//! A request to the model, read the same way whichever API it came by.

use std::time::Instant;

use axum::http::HeaderMap;
use serde_json::Value;

use crate::{items, text};

/// Which of the three APIs a request came by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Anthropic,
    Responses,
    Chat,
}

/// One request that the model received.
#[derive(Debug)]
pub struct Request {
    pub api: Api,
    pub headers: HeaderMap,
    pub raw: String,
    pub body: Value,
    pub at: Instant,
    /// The names on offer, the host's own included.
    pub tools: Vec<String>,
    /// Each message's role (`system`, `user`, `assistant` or `tool`) and text.
    pub transcript: Vec<(&'static str, String)>,
}

impl Request {
    /// The servers' tools on offer.
    pub fn offered(&self) -> Vec<&str> {
        self.tools
            .iter()
            .map(String::as_str)
            .filter(|name| !super::is_host_tool(name))
            .collect()
    }

    /// The text of each message in this role.
    pub fn texts(&self, role: &str) -> Vec<&str> {
        self.transcript
            .iter()
            .filter(|entry| entry.0 == role)
            .map(|entry| entry.1.as_str())
            .collect()
    }

    /// All text in this role.
    pub fn seen(&self, role: &str) -> String {
        self.texts(role).join("\n")
    }

    /// What the double bills as input.
    pub fn tokens(&self) -> usize {
        self.raw.len() / 4
    }

    pub(super) fn messages(&self) -> &[Value] {
        items(
            &self.body[if self.api == Api::Responses {
                "input"
            } else {
                "messages"
            }],
        )
    }

    pub(super) fn read(api: Api, headers: HeaderMap, bytes: &[u8]) -> Self {
        let raw = String::from_utf8_lossy(bytes).into_owned();
        let body: Value = serde_json::from_str(&raw).unwrap_or_default();
        let name = |tool: &Value| text(&tool.get("function").unwrap_or(tool)["name"]).to_owned();
        let tools = items(&body["tools"]).iter().map(name).collect();
        let mut request = Self {
            api,
            headers,
            raw,
            body,
            at: Instant::now(),
            tools,
            transcript: Vec::new(),
        };
        let system = ["system", "instructions"]
            .into_iter()
            .filter_map(|key| request.body.get(key));
        let system = system.map(|content| ("system", prose(content)));
        request.transcript = system
            .chain(request.messages().iter().flat_map(entries))
            .collect();
        request
    }
}

/// The text of a string, or of a list of parts.
pub(super) fn prose(content: &Value) -> String {
    let parts = || {
        items(content)
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n")
    };
    content.as_str().map_or_else(parts, Into::into)
}

/// A message as entries of the transcript. Each tool result in it is an entry of its own.
pub(super) fn entries(message: &Value) -> Vec<(&'static str, String)> {
    let role = match text(&message["role"]) {
        "system" | "developer" => "system",
        "user" => "user",
        "assistant" => "assistant",
        "tool" => "tool",
        _ if message["type"] == "function_call_output" => {
            return vec![("tool", prose(&message["output"]))];
        }
        _ => return Vec::new(),
    };
    let results = items(&message["content"])
        .iter()
        .filter(|part| part["type"] == "tool_result");
    let mut entries: Vec<_> = results
        .map(|result| ("tool", prose(&result["content"])))
        .collect();
    let said = prose(&message["content"]);
    if entries.is_empty() || !said.is_empty() {
        entries.push((role, said));
    }
    entries
}
