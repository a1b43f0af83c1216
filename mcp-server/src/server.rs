//! The MCP face of the tools.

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

use crate::config::DataConfig;
use crate::environment::Environment;
use crate::live::StartupLoads;
use crate::tool::{DataTool, SourceRegistry};
use crate::unreachable::Unreachable;

const MAX_NAME_LENGTH: usize = 64;
/// Each takes a connection, which then stays open.
const CHECKS_AT_ONCE: usize = 8;
/// A database's error can quote a value, which no limit on results has counted.
const MAX_ERROR_BYTES: usize = 2_000;

#[derive(Clone)]
pub struct DataServer {
    tools: Arc<BTreeMap<String, Arc<DataTool>>>,
}

impl DataServer {
    /// Checks the configuration against its sources, and loads what is small.
    pub async fn start(config: &DataConfig, environment: &Environment) -> Result<Self> {
        let limits = config.limits.apply_to(tabular::Limits::default());
        let mut loads = StartupLoads::default();
        let registry = SourceRegistry::open(config, environment, &mut loads)?;
        let mut tools = BTreeMap::new();
        for (name, tool) in &config.tools {
            let built = DataTool::build(name, tool, &registry, limits, &mut loads).await;
            for tool in built.with_context(|| format!("tools.{name}"))? {
                let name = tool.definition.name.to_string();
                let plain = name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                let fits = (1..=MAX_NAME_LENGTH).contains(&name.len());
                ensure!(
                    plain && fits,
                    "tools.{name}: a name is up to {MAX_NAME_LENGTH} letters, digits, _ and -"
                );
                ensure!(
                    tools.insert(name.clone(), Arc::new(tool)).is_none(),
                    "two tools are named `{name}`"
                );
            }
        }
        loads.wait().await?;
        let check = async |(name, tool): (&String, &Arc<DataTool>)| {
            Unreachable::tolerate(tool.check().await).with_context(|| format!("tools.{name}"))
        };
        futures::stream::iter(&tools)
            .map(Ok)
            .try_for_each_concurrent(CHECKS_AT_ONCE, check)
            .await?;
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
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(
            Implementation::new("onlooker-data", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools
                .values()
                .map(|tool| tool.definition.clone())
                .collect(),
        ))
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
        let (started, arguments) = (Instant::now(), request.arguments.unwrap_or_default());
        let outcome = context.ct.run_until_cancelled(tool.call(&arguments)).await;
        let micros = started.elapsed().as_micros();
        let result = match outcome.unwrap_or_else(|| Err(anyhow!("the call was cancelled"))) {
            Ok(answer) => {
                tracing::info!(
                    tool = name,
                    micros,
                    rows = answer["rows"].as_array().map(Vec::len),
                    "answered"
                );
                CallToolResult::structured(answer)
            }
            Err(error) => {
                // The message is for the caller alone, since it may quote an argument.
                tracing::info!(
                    tool = name,
                    micros,
                    source_down = error.is::<Unreachable>(),
                    "failed"
                );
                let message = format!("{error:#}");
                let shown = &message[..message.floor_char_boundary(MAX_ERROR_BYTES)];
                CallToolResult::error(vec![ContentBlock::text(shown)])
            }
        };
        Ok(result.into())
    }
}
