//! The tools, and the one path that every call takes: check, cache, run, shape, cap.

mod cache;
mod documents;
mod output;
mod query;
mod registry;
mod runner;
mod search;
mod shape;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value};
use tabular::{QueryError, QueryLimits, RowCollector, Table};

use self::cache::OutputCache;
use self::output::ToolOutput;
pub(crate) use self::registry::SourceRegistry;
use self::runner::{ToolParts, ToolRunner};
use self::shape::Shaper;
use crate::config::ToolConfig;
use crate::live::StartupLoads;
use crate::mistake::Mistake;
use crate::params::{Arguments, Params};

/// How long past its limit a source has to report the time-out itself.
const TIME_OUT_GRACE: Duration = Duration::from_millis(500);

/// One tool that the server offers.
pub(crate) struct DataTool {
    pub definition: Tool,
    params: Params,
    runner: ToolRunner,
    shaper: Arc<Shaper>,
    as_objects: bool,
    limits: QueryLimits,
    cache: Option<OutputCache>,
    prewarm: Vec<Arguments>,
}

impl DataTool {
    /// The tools of one `[tools.NAME]`: one, or three for documents.
    pub async fn build(
        name: &str,
        config: &ToolConfig,
        registry: &SourceRegistry,
        default_limits: QueryLimits,
        loads: &mut StartupLoads,
    ) -> Result<Vec<Self>> {
        config.check_keys()?;
        let limits = config.limits.apply_to(default_limits);
        let mut tools = Vec::new();
        for parts in runner::set_up(name, config, registry, &limits, loads).await? {
            tools.push(Self::new(parts, config, limits)?);
        }
        Ok(tools)
    }

    fn new(parts: ToolParts, config: &ToolConfig, limits: QueryLimits) -> Result<Self> {
        let description = format!("{}\n\n{}", config.description, parts.note);
        let description = description.trim_end().to_owned();
        let annotations = ToolAnnotations::new()
            .read_only(true)
            .destructive(false)
            .idempotent(true)
            .open_world(false);
        let definition =
            Tool::new(parts.name, description, parts.params.schema()).with_annotations(annotations);
        let mut prewarm = Vec::new();
        for given in &config.prewarm {
            prewarm.push(parts.params.accept(given).context("`prewarm`")?);
        }
        Ok(Self {
            definition,
            params: parts.params,
            runner: parts.runner,
            shaper: Arc::new(Shaper::new(config)),
            as_objects: config.objects,
            limits,
            cache: config.cache.map(|interval| OutputCache::new(interval.0)),
            prewarm,
        })
    }

    /// Finds mistakes in SQL and column names at start-up and not at the first call. What is still loading
    /// cannot be checked.
    pub async fn check(&self) -> Result<()> {
        if !self.runner.is_loaded() {
            return Ok(());
        }
        let columns = match &self.runner {
            ToolRunner::Query(tool) => tool.columns(&self.params.nulls(), &self.limits).await?,
            ToolRunner::Search(tool) => tool.columns().await?,
            ToolRunner::Http(request) => request.columns(),
            ToolRunner::Sql(tool) => return tool.check().await,
            ToolRunner::Documents(_) => return Ok(()),
        };
        let no_rows = Table {
            columns,
            ..Table::default()
        };
        self.shaper.apply(no_rows, &self.limits)?;
        Ok(())
    }

    pub async fn call(&self, given: &Map<String, Value>) -> Result<Value> {
        let arguments = self.params.accept(given).map_err(Mistake::of)?;
        let output = self.fetch_through_cache(&arguments).await?;
        Ok(output::to_json(output, self.as_objects))
    }

    /// Makes the `prewarm` calls at once, and again whenever they have expired.
    pub async fn keep_warm(self: Arc<Self>) {
        let Some(cache) = &self.cache else { return };
        if self.prewarm.is_empty() {
            return;
        }
        loop {
            for arguments in &self.prewarm {
                if self.fetch_through_cache(arguments).await.is_err() {
                    tracing::warn!(tool = %self.definition.name, "a prewarm call failed");
                }
            }
            tokio::time::sleep(cache.time_to_live).await;
        }
    }

    async fn fetch_through_cache(&self, arguments: &Arguments) -> Result<ToolOutput> {
        // The futures are boxed, since one that holds every kind of source is too big to keep moving.
        let fetch = Box::pin(self.fetch(arguments));
        match &self.cache {
            Some(cache) => Box::pin(cache.get(arguments, fetch)).await,
            None => fetch.await,
        }
    }

    async fn fetch(&self, arguments: &Arguments) -> Result<ToolOutput> {
        let limits = self.shaper.limits_for_reading(self.limits);
        let run = self.runner.run(arguments, &limits);
        let output = match tokio::time::timeout(limits.time + TIME_OUT_GRACE, run).await {
            Ok(output) => output?,
            Err(_) if self.runner.is_loaded() => bail!(QueryError::Time(limits.time)),
            Err(_) => bail!("the data is still loading; try again shortly"),
        };
        let mut table = output.value;
        if !self.shaper.is_empty() {
            let shaper = Arc::clone(&self.shaper);
            table = tokio::task::spawn_blocking(move || shaper.apply(table, &limits)).await??;
        }
        Ok(ToolOutput {
            value: capped(table, &self.limits),
            age: output.age,
        })
    }
}

fn capped(table: Table, limits: &QueryLimits) -> Table {
    let mut collector = RowCollector::new(limits);
    for row in table.rows.iter() {
        if !collector.push_borrowed(row.cells()) {
            break;
        }
    }
    let capped = collector.finish(table.columns);
    Table {
        truncated: table.truncated || capped.truncated,
        ..capped
    }
}
