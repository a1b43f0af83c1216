//! The kinds of tool: how each is set up, and how it gets its rows.

use std::sync::Arc;

use anyhow::{Context, Result};
use strum::IntoEnumIterator;
use tabular::QueryLimits;

use super::documents::{DocumentAction, DocumentTool};
use super::query::QueryTool;
use super::registry::SourceRegistry;
use super::search::{self, SearchTool};
use super::sql::{DescribeTool, DescriptionContext, SqlTool, TableKeeper};
use crate::config::{ToolConfig, ToolKind};
use crate::found::FoundRows;
use crate::live::{Live, StartupLoads};
use crate::params::{Arguments, Params};
use crate::source::api::ApiRequest;
use crate::source::documents::Library;

/// What parts the admin's own words from the rest of a description.
pub(super) const BEFORE_NOTE: &str = "\n\n";

/// The part of a tool that gets its rows.
pub(super) enum ToolRunner {
    Query(QueryTool),
    Search(SearchTool),
    Http(Box<ApiRequest>),
    Sql(SqlTool),
    Describe(DescribeTool),
    Documents(DocumentTool),
}

/// What each kind of tool settles for itself.
pub(super) struct ToolParts {
    pub name: String,
    /// What the tool's description says after the admin's own words.
    pub note: String,
    pub params: Params,
    pub runner: ToolRunner,
}

/// The parts of each tool that one `[tools.NAME]` gives: one, two for `sql`, or three for documents.
pub(super) fn set_up(
    name: &str,
    config: &ToolConfig,
    registry: &SourceRegistry,
    limits: &QueryLimits,
    loads: &mut StartupLoads,
) -> Result<Vec<ToolParts>> {
    let source = registry.source_of(config)?;
    let name = name.to_owned();
    let parts = match config.kind {
        ToolKind::Query => ToolParts {
            name,
            note: String::new(),
            params: config.params.clone(),
            runner: ToolRunner::Query(QueryTool::new(config, source.database()?, registry)?),
        },
        ToolKind::Search => {
            let tool = SearchTool::start(&name, config, &source, loads)?;
            ToolParts {
                name,
                note: search::NOTE.into(),
                params: search::params(),
                runner: ToolRunner::Search(tool),
            }
        }
        ToolKind::Http => {
            let api = source.api()?;
            let request = api.request(config.get.as_ref().context("`get` is missing")?)?;
            config.params.check_use(&request.parameters())?;
            ToolParts {
                name,
                note: String::new(),
                params: config.params.clone(),
                runner: ToolRunner::Http(Box::new(request)),
            }
        }
        ToolKind::Sql => return sql_tools(name, config, registry, limits),
        ToolKind::Documents => return Ok(document_tools(&name, source.documents()?)),
    };
    Ok(vec![parts])
}

fn sql_tools(
    name: String,
    config: &ToolConfig,
    registry: &SourceRegistry,
    limits: &QueryLimits,
) -> Result<Vec<ToolParts>> {
    let describe_name = format!("describe_{name}");
    let context = DescriptionContext {
        describe_tool: describe_name.clone(),
        zone_name: registry.zone.name.clone(),
        max_rows: limits.rows,
        bytes_taken: config.description.len() + BEFORE_NOTE.len(),
    };
    let keeper = Arc::new(TableKeeper::new(registry.table_source(config)?, context));
    let describe = ToolParts {
        name: describe_name,
        note: DescribeTool::description(&name),
        params: DescribeTool::params(),
        runner: ToolRunner::Describe(DescribeTool {
            keeper: Arc::clone(&keeper),
        }),
    };
    let sql = ToolParts {
        name,
        // Its tables are known only once it has been checked.
        note: String::new(),
        params: SqlTool::params(),
        runner: ToolRunner::Sql(SqlTool { keeper }),
    };
    Ok(vec![sql, describe])
}

fn document_tools(name: &str, library: &Live<Library>) -> Vec<ToolParts> {
    let mut tools = Vec::new();
    for action in DocumentAction::iter() {
        let library = library.clone();
        tools.push(ToolParts {
            name: format!("{action}_{name}"),
            note: action.note().into(),
            params: action.params(),
            runner: ToolRunner::Documents(DocumentTool { library, action }),
        });
    }
    tools
}

impl ToolRunner {
    pub async fn run(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<FoundRows> {
        match self {
            Self::Query(tool) => tool.run(arguments, limits).await,
            Self::Search(tool) => tool.run(arguments).await,
            Self::Http(request) => request.fetch(arguments, limits).await.map(FoundRows::fresh),
            Self::Sql(tool) => tool.run(arguments, limits).await,
            Self::Describe(tool) => tool.run(arguments, limits).await,
            Self::Documents(tool) => tool.run(arguments, limits).await,
        }
    }

    pub fn is_loaded(&self) -> bool {
        match self {
            Self::Query(tool) => tool.is_loaded(),
            Self::Search(tool) => tool.is_loaded(),
            Self::Http(_) => true,
            Self::Sql(SqlTool { keeper }) | Self::Describe(DescribeTool { keeper }) => {
                keeper.is_loaded()
            }
            Self::Documents(tool) => tool.is_loaded(),
        }
    }
}
