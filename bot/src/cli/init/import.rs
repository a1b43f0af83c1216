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

/// Matches a variable as other hosts write one: `${env:NAME}`, `${input:some-id}` or `${NAME:-default}`.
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
    let text = read_text(path)?;
    let mut file: McpJson = serde_json::from_str(&text).map_err(|error| malformed(path, &error))?;
    file.servers.retain(|_, server| !server.disabled);
    ensure!(
        !file.servers.is_empty(),
        "{} has no server under `mcpServers`",
        path.display()
    );
    let mut servers = Vec::new();
    for (name, server) in file.servers {
        let config = server
            .into_config()
            .with_context(|| format!("{name:?} has neither a `command` nor a `url`"))?;
        servers.push((name, config));
    }
    Ok(servers)
}

/// serde's own message may quote a value, which may be a secret.
fn malformed(path: &Path, error: &serde_json::Error) -> anyhow::Error {
    let what = if error.is_data() {
        "is not a server as MCP hosts write one"
    } else {
        "is not plain JSON"
    };
    anyhow::anyhow!("{}, line {}: this {what}", path.display(), error.line())
}

impl ImportedServer {
    fn into_config(self) -> Option<ServerConfig> {
        let text = |value: Value| match value {
            Value::String(text) => text,
            other => other.to_string(),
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
            *value = VARIABLE.replace_all(value, translate_variable).into_owned();
        }
        Some(config)
    }
}

/// Rewrites one match of [`VARIABLE`] as `onlooker.toml` would have it.
fn translate_variable(variable: &Captures) -> String {
    let kind = variable.get(1).map(|kind| kind.as_str());
    let name = &variable[2];
    if let Some(default) = variable.get(3)
        && std::env::var_os(name).is_none()
    {
        return default.as_str().into();
    }
    match (kind, name) {
        (Some("input:"), _) => format!("${{{}}}", name.to_uppercase().replace(['-', '.'], "_")),
        (None, "workspaceFolder") => ".".into(),
        (None, "userHome") => "${HOME}".into(),
        _ => format!("${{{name}}}"),
    }
}
