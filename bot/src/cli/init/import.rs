//! The `mcpServers` JSON of other MCP hosts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use mcp_client::ServerConfig;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::drafts::string_fields;
use crate::config::file::read_text;

/// `${env:NAME}`, `${input:some-id}` and `${NAME:-default}`, as other hosts write a variable.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(env:|input:)?([A-Za-z_][\w.-]*)(?::-([^}]*))?\}").expect("a valid pattern")
});

#[derive(Deserialize)]
struct McpJson {
    #[serde(rename = "mcpServers", alias = "servers", default)]
    servers: BTreeMap<String, ImportedServer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImportedServer {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

pub fn read(path: &Path) -> Result<Vec<(String, ServerConfig)>> {
    // serde's message may quote a value, which may be a secret.
    let malformed = |error: serde_json::Error| {
        let what = if error.is_data() {
            "is not a server as MCP hosts write one"
        } else {
            "is not plain JSON"
        };
        anyhow::anyhow!("{}, line {}: this {what}", path.display(), error.line())
    };
    let mut file: McpJson = serde_json::from_str(&read_text(path)?).map_err(malformed)?;
    file.servers.retain(|_, server| !server.disabled);
    ensure!(
        !file.servers.is_empty(),
        "{} has no server under `mcpServers`",
        path.display()
    );
    let convert = |(name, server): (String, ImportedServer)| {
        let config = server
            .into_config()
            .with_context(|| format!("{name:?} has neither a `command` nor a `url`"))?;
        Ok((name, config))
    };
    file.servers.into_iter().map(convert).collect()
}

impl ImportedServer {
    fn into_config(self) -> Option<ServerConfig> {
        let text = |value: Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let mut config = match self.command {
            Some(program) => ServerConfig {
                command: std::iter::once(program)
                    .chain(self.args.into_iter().map(text))
                    .collect(),
                env: self
                    .env
                    .into_iter()
                    .map(|(name, value)| (name, text(value)))
                    .collect(),
                ..Default::default()
            },
            None => ServerConfig {
                url: Some(self.url?),
                headers: self.headers,
                ..Default::default()
            },
        };
        for (_, value) in string_fields(&mut config) {
            *value = VARIABLE.replace_all(value, ours).into_owned();
        }
        Some(config)
    }
}

fn ours(variable: &Captures) -> String {
    match (
        variable.get(1).map(|kind| kind.as_str()),
        &variable[2],
        variable.get(3),
    ) {
        (_, name, Some(default)) if std::env::var_os(name).is_none() => default.as_str().into(),
        (Some("input:"), id, _) => format!("${{{}}}", id.to_uppercase().replace(['-', '.'], "_")),
        (None, "workspaceFolder", _) => ".".into(),
        (None, "userHome", _) => "${HOME}".into(),
        (_, name, _) => format!("${{{name}}}"),
    }
}
