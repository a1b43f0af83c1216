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
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value};
use tabular::{QueryError, QueryLimits, RowCollector, Table};

use self::cache::OutputCache;
pub(crate) use self::registry::SourceRegistry;
use self::runner::{BEFORE_NOTE, ToolParts, ToolRunner};
use self::shape::Shaper;
use crate::config::ToolConfig;
use crate::fault::{self, ToolFault};
use crate::found::FoundRows;
use crate::live::StartupLoads;
use crate::mistake::Mistake;
use crate::params::{Arguments, Params};
use crate::zone;

/// How long past its limit a source has to report the time-out itself.
const TIME_OUT_GRACE: Duration = Duration::from_millis(500);

/// One tool that the server offers.
pub(crate) struct DataTool {
    definition: Tool,
    params: Params,
    runner: ToolRunner,
    shaper: Arc<Shaper>,
    as_objects: bool,
    limits: QueryLimits,
    cache: Option<OutputCache>,
    prewarm: Vec<Arguments>,
    /// What its last check found.
    fault: Mutex<Option<ToolFault>>,
    logged_fault: Mutex<Option<String>>,
    /// Set if it was still loading then, or a call has failed since through no mistake of the caller's.
    wants_check: AtomicBool,
}

impl DataTool {
    /// The tools of one `[tools.NAME]`: one, two for `sql`, or three for documents.
    pub fn build(
        name: &str,
        config: &ToolConfig,
        registry: &SourceRegistry,
        default_limits: QueryLimits,
        loads: &mut StartupLoads,
    ) -> Result<Vec<Self>> {
        config.check_keys()?;
        let limits = config.limits.apply_to(default_limits);
        let mut tools = Vec::new();
        for parts in runner::set_up(name, config, registry, &limits, loads)? {
            let mut tool = Self::new(parts, config, limits)?;
            if matches!(tool.runner, ToolRunner::Query(_) | ToolRunner::Sql(_)) {
                let meta = tool.definition.meta.get_or_insert_default();
                meta.insert(zone::META_KEY.into(), registry.zone.name.clone().into());
            }
            tools.push(tool);
        }
        Ok(tools)
    }

    fn new(parts: ToolParts, config: &ToolConfig, limits: QueryLimits) -> Result<Self> {
        let annotations = ToolAnnotations::new()
            .read_only(true)
            .destructive(false)
            .idempotent(true)
            .open_world(false);
        let definition = Tool::new(parts.name, parts.note.clone(), parts.params.schema())
            .with_annotations(annotations);
        let mut tool = Self {
            definition,
            params: parts.params,
            runner: parts.runner,
            shaper: Arc::new(Shaper::new(config)),
            as_objects: false,
            // The caps on rows and bytes are meant for the team's data, and not for its schema.
            limits: QueryLimits {
                time: limits.time,
                ..QueryLimits::default()
            },
            cache: None,
            prewarm: Vec::new(),
            fault: Mutex::default(),
            logged_fault: Mutex::default(),
            wants_check: AtomicBool::new(false),
        };
        if tool.is_companion() {
            return Ok(tool);
        }
        let description = format!("{}{BEFORE_NOTE}{}", config.description, parts.note);
        tool.definition.description = Some(description.trim_end().to_owned().into());
        tool.as_objects = config.objects;
        tool.limits = limits;
        tool.cache = config.cache.map(|interval| OutputCache::new(interval.0));
        for given in &config.prewarm {
            tool.prewarm
                .push(tool.params.accept(given).context("`prewarm`")?);
        }
        Ok(tool)
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// Whether it is a `describe_NAME`, which has no settings or faults of its own.
    pub fn is_companion(&self) -> bool {
        matches!(self.runner, ToolRunner::Describe(_))
    }

    /// Its entry in the server's list of tools.
    pub fn definition(&self) -> Tool {
        let mut definition = self.definition.clone();
        if let (ToolRunner::Sql(tool), Some(description)) =
            (&self.runner, &mut definition.description)
        {
            *description =
                format!("{description}{BEFORE_NOTE}{}", tool.keeper.description()).into();
        }
        if let Some(fault) = self.fault() {
            definition
                .meta
                .get_or_insert_default()
                .insert(fault::META_KEY.into(), fault.for_admin.into());
        }
        definition
    }

    pub fn fault(&self) -> Option<ToolFault> {
        self.fault.lock().clone()
    }

    /// Whether the server has a reason to run for this tool's sake. A source that is down may come back.
    pub fn is_of_use(&self) -> bool {
        match &self.runner {
            ToolRunner::Sql(tool) => tool.keeper.can_answer(),
            ToolRunner::Describe(_) => false,
            _ => self.fault().is_none_or(|fault| fault.is_outage),
        }
    }

    /// Whether its last check may no longer hold.
    pub fn is_in_doubt(&self) -> bool {
        self.wants_check.load(Ordering::Relaxed) || self.fault.lock().is_some()
    }

    /// Finds out whether it can answer, without waiting for a call. It fails only for a mistake in the tool's own SQL,
    /// which no change in its source could mend.
    pub async fn check(&self) -> Result<()> {
        self.wants_check.store(false, Ordering::Relaxed);
        let fault = match &self.runner {
            ToolRunner::Sql(tool) => tool.keeper.check().await,
            _ => match self.check_columns().await {
                Ok(()) => None,
                Err(error) if is_never_valid(&error) => return Err(error),
                Err(error) => Some(ToolFault::of(&error)),
            },
        };
        *self.fault.lock() = fault;
        Ok(())
    }

    /// Logs its fault, unless that was the last one logged.
    pub fn log_fault(&self) {
        let fault = self.fault().map(|fault| fault.for_admin);
        let mut logged = self.logged_fault.lock();
        if let Some(fault) = &fault
            && logged.as_ref() != Some(fault)
        {
            tracing::warn!("tools.{}: {fault}", self.name());
        }
        *logged = fault;
    }

    /// What is still loading cannot be checked yet.
    async fn check_columns(&self) -> Result<()> {
        let columns = match &self.runner {
            ToolRunner::Query(tool) if !tool.is_loading() => {
                tool.columns(&self.params.nulls(), &self.limits).await?
            }
            ToolRunner::Search(tool) if !tool.is_loading() => tool.columns().await?,
            ToolRunner::Http(request) => request.columns(),
            ToolRunner::Documents(tool) if !tool.library.is_loading() => {
                return tool.library.get().await.map(drop);
            }
            _ => {
                self.wants_check
                    .store(!self.runner.is_loaded(), Ordering::Relaxed);
                return Ok(());
            }
        };
        self.shaper.apply(
            Table {
                columns,
                ..Table::default()
            },
            &self.limits,
        )?;
        Ok(())
    }

    pub async fn call(&self, given: &Map<String, Value>) -> Result<Value> {
        let arguments = self.params.accept(given).map_err(Mistake::of)?;
        let output = self.fetch_through_cache(&arguments).await;
        if output.as_ref().is_err_and(|error| !error.is::<Mistake>()) {
            self.wants_check.store(true, Ordering::Relaxed);
        }
        Ok(output::to_json(output?, self.as_objects))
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

    async fn fetch_through_cache(&self, arguments: &Arguments) -> Result<FoundRows> {
        // The futures are boxed, since one that holds every kind of source is too big to keep moving.
        let fetch = Box::pin(self.fetch(arguments));
        match &self.cache {
            Some(cache) => Box::pin(cache.get(arguments, fetch)).await,
            None => fetch.await,
        }
    }

    async fn fetch(&self, arguments: &Arguments) -> Result<FoundRows> {
        let limits = self.shaper.limits_for_reading(self.limits);
        let run = self.runner.run(arguments, &limits);
        let mut output = match tokio::time::timeout(limits.time + TIME_OUT_GRACE, run).await {
            Ok(output) => output?,
            Err(_) if self.runner.is_loaded() => bail!(QueryError::Time(limits.time)),
            Err(_) => bail!("the data is still loading; try again shortly"),
        };
        let mut table = output.table;
        if !self.shaper.is_empty() {
            let shaper = Arc::clone(&self.shaper);
            table = tokio::task::spawn_blocking(move || shaper.apply(table, &limits)).await??;
        }
        output.table = capped(table, &self.limits);
        Ok(output)
    }
}

fn is_never_valid(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(QueryError::Refused) => true,
        Some(QueryError::Sql(message)) => message.contains("syntax error"),
        _ => false,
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
