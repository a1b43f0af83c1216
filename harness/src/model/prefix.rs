//! The part of a request that is the same for every question with the same tools.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// The system prompt and the tools. Each API writes it as the same bytes every time, so providers cache it.
#[derive(Clone, Debug, Default)]
pub struct Prefix {
    system: String,
    tools: Vec<ToolSpec>,
    bytes: usize,
    digest: String,
}

/// A tool as the model is shown it.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

impl ToolSpec {
    pub fn to_json(&self) -> String {
        serde_json::json!({"name": self.name, "description": self.description, "schema": self.schema}).to_string()
    }

    pub fn bytes(&self) -> usize {
        self.to_json().len()
    }
}

impl Prefix {
    pub fn new(system: String, tools: Vec<ToolSpec>) -> Self {
        let mut text = system.clone();
        for tool in &tools {
            text.push_str(&tool.to_json());
        }
        Self {
            system,
            tools,
            bytes: text.len(),
            digest: hex::encode(&Sha256::digest(&text)[..16]),
        }
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// About how much of a request it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A short name that changes whenever the prefix does.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}
