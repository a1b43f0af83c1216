//! The client that the MCP conformance suite drives: `.ci/conformance` runs it once for each scenario.
//! It plays the admin (sign in, approve), the browser, and a model that calls every tool on offer.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use anyhow::{Context, ensure};
use mcp_client::{
    Identity, LOCK_FILE, Login, Permit, ServerConfig, Servers, Tool, ToolServers, ToolState,
};
use serde_json::{Value, json};

const NAME: &str = "suite";
/// A first sign-in, and one more for wider scopes or a new authorization server.
const LOGINS: usize = 2;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value =
        serde_json::from_str(&env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into()))?;
    let config = configure(
        &scenario,
        &context,
        &env::args().next_back().context("no address")?,
    )?;
    let home = tempfile::tempdir()?;
    let logins = if config.oauth.as_ref().is_some_and(|oauth| oauth.login) {
        LOGINS
    } else {
        0
    };
    let mut outcome = use_tools(&config, &context, home.path()).await;
    for _ in 0..logins {
        if outcome.is_err() {
            let login = Login::new(NAME, &config, home.path())?.begin().await?;
            reqwest::get(login.url()).await?;
            login.finish(std::future::pending()).await?;
            outcome = use_tools(&config, &context, home.path()).await;
        }
    }
    outcome
}

fn configure(scenario: &str, context: &Value, url: &str) -> anyhow::Result<ServerConfig> {
    let mut oauth = Value::Null;
    if scenario.starts_with("auth/") {
        oauth = json!({
            "login": !scenario.contains("client-credentials"),
            "client_id": context["client_id"],
            "client_secret": context["client_secret"],
            "private_key": context["private_key_pem"],
            "algorithm": context["signing_algorithm"].as_str().unwrap_or("RS256"),
            "client_metadata_url": scenario.contains("cimd").then_some("https://conformance-test.local/client-metadata.json"),
            "port": 0,
        });
    }
    Ok(serde_json::from_value(
        json!({"url": url, "allow": ["*", "add_numbers"], "oauth": oauth}),
    )?)
}

async fn use_tools(config: &ServerConfig, context: &Value, home: &Path) -> anyhow::Result<()> {
    let servers =
        Servers::start_for_review(BTreeMap::from([(NAME.to_owned(), config.clone())]), home)?;
    let status = servers.for_question().await.servers[0].clone();
    ensure!(status.down.is_none(), "{status:?}");
    servers.approve(&servers.changes())?;
    let lock: Value = serde_json::from_slice(&std::fs::read(home.join(LOCK_FILE))?)?;
    let mut offered = servers.catalog().tools.clone();
    offered.retain(|tool| tool.state == ToolState::Approved);
    for tool in &offered {
        if let Some(arguments) = arguments(tool, context, &lock["servers"][NAME]["tools"]) {
            let permit = Permit::issue(&servers.catalog(), tool, &arguments, Identity::default())?;
            servers
                .call(permit, &offload::MemoryShare::default())
                .await?;
        }
    }
    servers.shutdown().await;
    Ok(())
}

fn arguments(tool: &Tool, context: &Value, pins: &Value) -> Option<Value> {
    if let Some(calls) = context["toolCalls"].as_array() {
        return calls
            .iter()
            .find(|call| call["name"] == tool.name)
            .map(|call| call["arguments"].clone());
    }
    match tool.name.as_str() {
        "add_numbers" => Some(json!({"a": 2, "b": 3})),
        "json_schema_echo" => {
            Some(json!({"schema": pins["json_schema_2020_12_tool"]["inputSchema"]}))
        }
        "json_schema_2020_12_tool" => None,
        _ => {
            let required = tool.input_schema["required"]
                .as_array()
                .into_iter()
                .flatten();
            Some(
                required
                    .filter_map(Value::as_str)
                    .map(|name| (name, "text"))
                    .collect(),
            )
        }
    }
}
