//! Starts the tools, and offers them over MCP.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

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
use crate::live::StartupLoads;
use crate::mistake::{self, Mistake};
use crate::tool::{DataTool, SourceRegistry};
use crate::unreachable::Unreachable;

const MAX_NAME_LENGTH: usize = 64;
/// Each check of a tool takes a connection, which then stays open.
const CHECKS_AT_ONCE: usize = 8;
/// A database's error can quote a value, which no limit on results has counted.
const MAX_ERROR_BYTES: usize = 2_000;

/// The MCP server of one `data.toml`. Clones share the tools.
#[derive(Clone)]
pub struct DataServer {
    tools: Arc<ToolsByName>,
}

type ToolsByName = BTreeMap<String, Arc<DataTool>>;

impl DataServer {
    /// Checks the configuration against its sources, and loads what is small.
    pub async fn start(config: &DataConfig, environment: &Environment) -> Result<Self> {
        let mut loads = StartupLoads::default();
        let registry = SourceRegistry::open(config, environment, &mut loads)?;
        let tools = build_tools(config, &registry, &mut loads).await?;
        loads.wait().await?;
        check_tools(&tools).await?;
        for tool in tools.values() {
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
        let definitions = self.tools.values().map(|tool| tool.definition.clone());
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

async fn build_tools(
    config: &DataConfig,
    registry: &SourceRegistry,
    loads: &mut StartupLoads,
) -> Result<ToolsByName> {
    let limits = config.limits.apply_to(QueryLimits::default());
    let mut tools = ToolsByName::new();
    for (key, tool_config) in &config.tools {
        let built = DataTool::build(key, tool_config, registry, limits, loads)
            .await
            .with_context(|| format!("tools.{key}"))?;
        for tool in built {
            let name = tool.definition.name.to_string();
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

async fn check_tools(tools: &ToolsByName) -> Result<()> {
    let check = async |(name, tool): (&String, &Arc<DataTool>)| {
        Unreachable::tolerate(tool.check().await).with_context(|| format!("tools.{name}"))
    };
    futures::stream::iter(tools)
        .map(Ok)
        .try_for_each_concurrent(CHECKS_AT_ONCE, check)
        .await
}
