//! The tools, and the one path that every call takes: check, cache, run, shape, cap.

mod cache;
mod query;
mod registry;
mod search;
mod shape;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value};
use tabular::{Limits, QueryError, RowCollector, Table};

use self::cache::OutputCache;
use self::query::QueryTool;
pub(crate) use self::registry::SourceRegistry;
use self::search::SearchTool;
use self::shape::Shape;
use self::sql::SqlTool;
use crate::age::ToolOutput;
use crate::config::{
    ToolKind, {self},
};
use crate::live::{Live, StartupLoads};
use crate::params::{Arguments, Params};
use crate::source::api::ApiRequest;
use crate::source::documents::{DocumentAction, Library};

/// How long past its limit a source has to report the time-out itself.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct DataTool {
    pub definition: rmcp::model::Tool,
    params: Params,
    action: Action,
    shape: Arc<Shape>,
    as_objects: bool,
    limits: Limits,
    cache: Option<OutputCache>,
    prewarm: Vec<Arguments>,
}

enum Action {
    Query(QueryTool),
    Search(SearchTool),
    Http(Box<ApiRequest>),
    Sql(SqlTool),
    Documents(Live<Library>, DocumentAction),
}

/// What each kind of tool settles for itself.
struct Plan {
    name: String,
    /// Follows the admin's description.
    note: String,
    params: Params,
    action: Action,
}

impl DataTool {
    /// The tools of one `[tools.NAME]`: one, or three for documents.
    pub async fn build(
        name: &str,
        config: &config::ToolConfig,
        registry: &SourceRegistry,
        limits: Limits,
        loads: &mut StartupLoads,
    ) -> Result<Vec<Self>> {
        config.check_keys()?;
        let (source, limits) = (registry.source_of(config)?, config.limits.over(limits));
        let plan = |note: &str, params, action| Plan {
            name: name.into(),
            note: note.into(),
            params,
            action,
        };
        let plans = match (config.kind, &source) {
            (ToolKind::Query, _) => {
                let query = QueryTool::new(config, source.database()?, registry)?;
                vec![plan("", config.params.clone(), Action::Query(query))]
            }
            (ToolKind::Search, _) => {
                let index = SearchTool::start(name, config, &source, loads)?;
                vec![plan(search::NOTE, search::params(), Action::Search(index))]
            }
            (ToolKind::Http, _) => {
                let request = source
                    .api()?
                    .request(config.get.as_ref().context("`get` is missing")?)?;
                config.params.check_use(&request.parameters())?;
                vec![plan(
                    "",
                    config.params.clone(),
                    Action::Http(Box::new(request)),
                )]
            }
            (ToolKind::Sql, _) => {
                let (tool, note) =
                    SqlTool::new(source.database()?, &config.columns, &limits).await?;
                vec![plan(&note, sql::params(), Action::Sql(tool))]
            }
            (ToolKind::Documents, _) => {
                let library = source.documents()?;
                Vec::from(DocumentAction::ALL.map(|verb| Plan {
                    name: format!("{}_{name}", verb.name()),
                    ..plan(
                        verb.note(),
                        verb.params(),
                        Action::Documents(library.clone(), verb),
                    )
                }))
            }
        };
        plans
            .into_iter()
            .map(|plan| Self::new(plan, config, limits))
            .collect()
    }

    fn new(
        Plan {
            name,
            note,
            params,
            action,
        }: Plan,
        config: &config::ToolConfig,
        limits: Limits,
    ) -> Result<Self> {
        let description = format!("{}\n\n{note}", config.description)
            .trim_end()
            .to_owned();
        let hints = ToolAnnotations::new()
            .read_only(true)
            .destructive(false)
            .idempotent(true)
            .open_world(false);
        let prewarm: Result<_> = config
            .prewarm
            .iter()
            .map(|given| params.accept(given))
            .collect();
        Ok(Self {
            definition: rmcp::model::Tool::new(name, description, params.schema())
                .with_annotations(hints),
            params,
            action,
            shape: Arc::new(Shape {
                derive: config.derive.clone(),
                convert: config.convert.clone(),
            }),
            as_objects: config.objects,
            limits,
            cache: config.cache.map(|ttl| OutputCache::new(ttl.0)),
            prewarm: prewarm.context("`prewarm`")?,
        })
    }

    /// Finds mistakes in SQL and column names at start-up and not at the first call.
    pub async fn check(&self) -> Result<()> {
        let columns = match &self.action {
            Action::Query(query) if self.action.is_loaded() => {
                query.columns(&self.params.nulls(), &self.limits).await?
            }
            Action::Search(index) if self.action.is_loaded() => index.columns().await?,
            Action::Http(request) => request.columns(),
            Action::Sql(sql) => return sql.check().await,
            _ => return Ok(()),
        };
        self.shape
            .apply(
                Table {
                    columns,
                    ..Table::default()
                },
                &self.limits,
            )
            .map(drop)
    }

    pub async fn call(&self, given: &Map<String, Value>) -> Result<Value> {
        Ok(self
            .answer(&self.params.accept(given)?)
            .await?
            .into_json(self.as_objects))
    }

    /// Fetches the `prewarm` calls now, and again whenever they have expired.
    pub async fn keep_warm(self: Arc<Self>) {
        let Some(cache) = self.cache.as_ref().filter(|_| !self.prewarm.is_empty()) else {
            return;
        };
        loop {
            for arguments in &self.prewarm {
                if self.answer(arguments).await.is_err() {
                    tracing::warn!(tool = %self.definition.name, "a prewarm call failed");
                }
            }
            tokio::time::sleep(cache.ttl).await;
        }
    }

    async fn answer(&self, arguments: &Arguments) -> Result<ToolOutput> {
        // Boxed, since the future of every kind of source together is too big to keep moving.
        let fetch = Box::pin(self.fetch(arguments));
        match &self.cache {
            Some(cache) => Box::pin(cache.get(arguments, fetch)).await,
            None => fetch.await,
        }
    }

    async fn fetch(&self, arguments: &Arguments) -> Result<ToolOutput> {
        let limits = self.shape.limits_before(self.limits);
        let Ok(answer) =
            tokio::time::timeout(limits.time + GRACE, self.action.run(arguments, &limits)).await
        else {
            if self.action.is_loaded() {
                bail!(QueryError::Time(limits.time));
            }
            bail!("the data is still loading; try again shortly");
        };
        let ToolOutput {
            value: mut table,
            age,
        } = answer?;
        if !self.shape.is_empty() {
            let shape = Arc::clone(&self.shape);
            table = tokio::task::spawn_blocking(move || shape.apply(table, &limits)).await??;
        }
        Ok(ToolOutput {
            value: capped(table, &self.limits),
            age,
        })
    }
}

impl Action {
    async fn run(&self, arguments: &Arguments, limits: &Limits) -> Result<ToolOutput> {
        match self {
            Self::Query(query) => query.run(arguments, limits).await,
            Self::Search(index) => index.run(arguments).await,
            Self::Http(request) => request
                .fetch(arguments, limits)
                .await
                .map(ToolOutput::fresh),
            Self::Sql(sql) => sql.run(arguments, limits).await,
            Self::Documents(library, verb) => verb.run(library, arguments, limits).await,
        }
    }

    fn is_loaded(&self) -> bool {
        match self {
            Self::Query(query) => query.is_loaded(),
            Self::Sql(sql) => sql.is_loaded(),
            Self::Search(index) => index.is_loaded(),
            Self::Documents(library, _) => library.is_loaded(),
            Self::Http(_) => true,
        }
    }
}

fn capped(table: Table, limits: &Limits) -> Table {
    let mut collector = RowCollector::new(limits);
    let whole = table.rows.into_iter().all(|row| collector.push(row));
    Table {
        truncated: table.truncated || !whole,
        ..collector.finish(table.columns)
    }
}
