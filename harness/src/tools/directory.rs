//! Tools that are too many to send. The model is told of their servers, and searches for the rest.

use std::sync::{Arc, OnceLock};

use mcp_client::{Catalog, ServerStatus, Tool};
use ranking::{RankedIndex, SearchEntry};

use crate::model::ToolSpec;

const TOOLS_FOUND: usize = 5;
/// What all the servers' gists may take together, and what one may.
const ALL_GISTS_BYTES: usize = 9 << 10;
const MAX_GIST_BYTES: usize = 400;
const MAX_INSTRUCTIONS_CHARS: usize = 4_000;
/// A server's own words are the same for all its tools, so more of them would drown out each tool's.
const SERVER_CHARS_INDEXED: usize = 200;

/// The tools of one offer, ready to be searched.
pub(super) struct ToolDirectory {
    tools: Vec<Arc<Tool>>,
    /// Those that have any of the tools.
    servers: Vec<ServerStatus>,
    index: OnceLock<RankedIndex>,
}

impl ToolDirectory {
    pub fn new(tools: &[Arc<Tool>], catalog: &Catalog) -> Self {
        let in_use = catalog
            .servers
            .iter()
            .filter(|server| tools.iter().any(|tool| tool.server == server.name));
        Self {
            tools: tools.to_vec(),
            servers: in_use.cloned().collect(),
            index: OnceLock::new(),
        }
    }

    /// The paragraph that stands in the system prompt in place of the tools.
    pub fn gists(&self) -> String {
        let room = (ALL_GISTS_BYTES / self.servers.len().max(1)).min(MAX_GIST_BYTES);
        let mut text =
            "The team's data is on these servers. Find their tools with tools_search.".to_owned();
        for server in &self.servers {
            let gist = match server.instructions.as_deref().map(str::trim) {
                None | Some("") => {
                    let own = self.tools.iter().filter(|tool| tool.server == server.name);
                    own.map(|tool| tool.name.as_str())
                        .collect::<Vec<_>>()
                        .join(", ")
                }
                Some(instructions) => instructions
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" "),
            };
            let end = gist.floor_char_boundary(room.saturating_sub(server.name.len()));
            let rest = if end < gist.len() { "…" } else { "" };
            text += &format!("\n{}: {}{rest}", server.name, &gist[..end]);
        }
        text
    }

    /// The definitions that best fit these words, a line each, and then their servers' instructions. This blocks.
    pub fn search(&self, words: &str) -> String {
        let index = self
            .index
            .get_or_init(|| RankedIndex::new(self.tools.iter().map(|tool| self.entry_of(tool))));
        let found: Vec<&Tool> = index
            .best_first(words, 0.0)
            .into_iter()
            .take(TOOLS_FOUND)
            .map(|at| &*self.tools[at])
            .collect();
        if found.is_empty() {
            return "No tool has any of these words. Try others.".to_owned();
        }
        let mut lines: Vec<String> = found.iter().map(|tool| spec_of(tool).to_json()).collect();
        for server in self
            .servers
            .iter()
            .filter(|server| found.iter().any(|tool| tool.server == server.name))
        {
            lines.extend(
                instructions_of(server).map(|text| format!("{text:.MAX_INSTRUCTIONS_CHARS$}")),
            );
        }
        lines.join("\n")
    }

    fn entry_of(&self, tool: &Tool) -> SearchEntry {
        let server = self
            .servers
            .iter()
            .find(|server| server.name == tool.server);
        let instructions = server
            .and_then(|server| server.instructions.as_deref())
            .unwrap_or_default();
        let mut body = format!(
            "{} {instructions:.SERVER_CHARS_INDEXED$} {}",
            tool.server, tool.description
        );
        for name in tool.input_schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|parameters| parameters.keys())
        {
            body += &format!(" {name}");
        }
        SearchEntry {
            title: tool.name.clone(),
            body,
        }
    }
}

pub(super) fn spec_of(tool: &Tool) -> ToolSpec {
    ToolSpec {
        name: tool.alias.clone(),
        description: tool.description.clone(),
        schema: tool.input_schema.clone(),
    }
}

/// The paragraph that gives a model a server's pinned instructions.
pub(super) fn instructions_of(server: &ServerStatus) -> Option<String> {
    Some(format!(
        "About the {} server:\n{}",
        server.name,
        server.instructions.as_ref()?
    ))
}
