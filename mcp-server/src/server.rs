//! Starts the tools, and offers them over MCP.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tabular::QueryLimits;

use crate::config::DataConfig;
use crate::environment::Environment;
use crate::fault::ToolFault;
use crate::live::StartupLoads;
use crate::mistake::{self, Mistake};
use crate::tool::{DataTool, SourceRegistry};
use crate::unreachable::Unreachable;
use crate::zone::NamedZone;

const MAX_NAME_LENGTH: usize = 64;
/// Each check of a tool takes a connection, which then stays open.
const CHECKS_AT_ONCE: usize = 8;
const CHECK_WAIT_IN_LISTING: Duration = Duration::from_secs(1);
/// A database's error can quote a value, which no limit on results has counted.
const MAX_ERROR_BYTES: usize = 2_000;

/// The MCP server of one `data.toml`. Clones share the tools.
#[derive(Clone)]
pub struct DataServer {
    tools: Arc<ToolsByName>,
}

type ToolsByName = BTreeMap<String, Arc<DataTool>>;

impl DataServer {
    /// Checks the configuration against its sources, and loads what is small. It fails for a mistake in the
    /// configuration, or if no tool can answer.
    pub async fn start(config: &DataConfig, environment: &Environment) -> Result<Self> {
        let zone = NamedZone::find(config.timezone.as_deref())?;
        tabular::set_local_zone(zone.zone.clone());
        let mut loads = StartupLoads::default();
        let registry = SourceRegistry::open(config, environment, zone, &mut loads)?;
        let tools = build_tools(config, &registry, &mut loads)?;
        loads.wait().await;
        check_tools(tools.values().cloned().collect()).await?;
        if !tools.values().any(|tool| tool.is_of_use())
            && let Some(error) = every_fault(&tools)
        {
            return Err(error);
        }
        for tool in tools.values() {
            tool.log_fault();
            tokio::spawn(Arc::clone(tool).keep_warm());
        }
        Ok(Self {
            tools: Arc::new(tools),
        })
    }
}

impl ServerHandler for DataServer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        let implementation = Implementation::new("onlooker-data", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities).with_server_info(implementation)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // The list says which tools have faults. A slow check goes on, and the next list has its result.
        let in_doubt: Vec<_> = self
            .tools
            .values()
            .filter(|tool| tool.is_in_doubt())
            .cloned()
            .collect();
        if !in_doubt.is_empty() {
            let _ =
                tokio::time::timeout(CHECK_WAIT_IN_LISTING, tokio::spawn(check_tools(in_doubt)))
                    .await;
        }
        for tool in self.tools.values() {
            tool.log_fault();
        }
        let definitions = self.tools.values().map(|tool| tool.definition());
        Ok(ListToolsResult::with_all_items(definitions.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &*request.name;
        let tool = self
            .tools
            .get(name)
            .ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))?;
        let arguments = request.arguments.unwrap_or_default();
        let started = Instant::now();
        let outcome = context
            .ct
            .run_until_cancelled(tool.call(&arguments))
            .await
            .unwrap_or_else(|| Err(anyhow!("the call was cancelled")));
        let micros = started.elapsed().as_micros();
        let result = match outcome {
            Ok(output) => {
                let rows = output["rows"].as_array().map(Vec::len);
                tracing::info!(tool = name, micros, rows, "answered");
                CallToolResult::structured(output)
            }
            Err(error) => {
                // The message is not logged, since it may quote an argument.
                let source_down = error.is::<Unreachable>();
                tracing::info!(tool = name, micros, source_down, "failed");
                let message = format!("{error:#}");
                let shown = &message[..message.floor_char_boundary(MAX_ERROR_BYTES)];
                let mut result = CallToolResult::error(vec![ContentBlock::text(shown)]);
                if error.is::<Mistake>() {
                    result
                        .meta
                        .get_or_insert_default()
                        .insert(mistake::META_KEY.into(), true.into());
                }
                result
            }
        };
        Ok(result.into())
    }
}

fn build_tools(
    config: &DataConfig,
    registry: &SourceRegistry,
    loads: &mut StartupLoads,
) -> Result<ToolsByName> {
    let limits = config.limits.apply_to(QueryLimits::default());
    let mut tools = ToolsByName::new();
    for (key, tool_config) in &config.tools {
        let built = DataTool::build(key, tool_config, registry, limits, loads)
            .with_context(|| format!("tools.{key}"))?;
        for tool in built {
            let name = tool.name().to_owned();
            // The `sql` tool itself can describe its tables too.
            if tool.is_companion() && (config.tools.contains_key(&name) || !is_valid_name(&name)) {
                tracing::warn!("tools.{key} gets no {name}, since that name is taken or too long");
                continue;
            }
            ensure!(
                is_valid_name(&name),
                "tools.{name}: a name is up to {MAX_NAME_LENGTH} letters, digits, _ and -"
            );
            ensure!(!tools.contains_key(&name), "two tools are named `{name}`");
            tools.insert(name, Arc::new(tool));
        }
    }
    Ok(tools)
}

fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_allowed)
}

async fn check_tools(tools: Vec<Arc<DataTool>>) -> Result<()> {
    let check = |tool: Arc<DataTool>| async move {
        tool.check()
            .await
            .with_context(|| format!("tools.{}", tool.name()))
    };
    futures::stream::iter(tools)
        .map(Ok)
        .try_for_each_concurrent(CHECKS_AT_ONCE, check)
        .await
}

/// Each tool's fault, for the admin who started the server.
fn every_fault(tools: &ToolsByName) -> Option<anyhow::Error> {
    let mut faults = Vec::new();
    for (name, tool) in tools {
        if let Some(mut fault) = tool.fault() {
            fault.for_caller = format!("tools.{name}: {}", fault.for_admin);
            faults.push(fault);
        }
    }
    ToolFault::joined(&faults).map(ToolFault::into_error)
}
