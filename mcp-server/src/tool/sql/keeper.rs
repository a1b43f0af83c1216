//! Keeps a `sql` tool's tables true to its database. A table that breaks fails only the queries that name it, and comes
//! back when it is mended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tabular::{QueryError, QueryLimits};

use super::description::DescriptionContext;
use super::open_tables::{OpenTables, ReadableTables};
use super::resolver::{Resolution, TableResolver, TableSource, broken_table};
use super::table_set::TableSet;
use crate::fault::ToolFault;
use crate::params::Arguments;
use crate::source::lexer::Mentions;
use crate::source::listed_table::ListedTable;

/// A call finds out first whether the role or the tables have changed, if that was last done this long ago.
const CHECK_EVERY: Duration = Duration::from_mins(1);
/// The same, for a call that needs what is broken.
const CHECK_BROKEN_EVERY: Duration = Duration::from_secs(1);
/// How many tables' conditions are compiled in one query.
const FILTERS_AT_ONCE: usize = 50;

/// The current tables of one `sql` tool, which its `describe_NAME` shares.
pub(in crate::tool) struct TableKeeper {
    source: TableSource,
    context: DescriptionContext,
    state: Mutex<KeeperState>,
    /// Held during a check, so that calls which arrive together share one.
    resolver: tokio::sync::Mutex<TableResolver>,
}

/// What the last check found.
#[derive(Clone)]
struct KeeperState {
    tables: Arc<OpenTables>,
    /// Why no query may run.
    refusal: Option<ToolFault>,
    /// The listed tables that cannot be read, by their keys in `columns`.
    broken: Vec<(String, ToolFault)>,
    /// Faults that stop no query.
    warnings: Vec<ToolFault>,
    /// Whether row-level security applies to any table, listed or not.
    has_policies: bool,
    /// When the check began. None until there has been one.
    checked_at: Option<Instant>,
}

impl TableKeeper {
    /// It has no tables until its first check.
    pub fn new(source: TableSource, context: DescriptionContext) -> Self {
        let state = KeeperState {
            tables: Arc::new(OpenTables::new(
                Vec::new(),
                source.columns.keys().cloned().collect(),
                &*source.database,
                &context,
            )),
            refusal: None,
            broken: Vec::new(),
            warnings: Vec::new(),
            has_policies: false,
            checked_at: None,
        };
        Self {
            source,
            context,
            state: Mutex::new(state),
            resolver: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn tables(&self) -> Arc<OpenTables> {
        Arc::clone(&self.state.lock().tables)
    }

    pub fn description(&self) -> String {
        self.tables().description.text.clone()
    }

    pub fn is_loaded(&self) -> bool {
        self.source.database.is_loaded()
    }

    /// Whether some query can run.
    pub fn can_answer(&self) -> bool {
        let state = self.state.lock();
        state.refusal.is_none() && !state.tables.tables.is_empty()
    }

    /// Looks at the database now, and gives all that is wrong.
    pub async fn check(self: &Arc<Self>) -> Option<ToolFault> {
        let state = self.checked_within(Duration::ZERO).await;
        let mut faults: Vec<ToolFault> = state
            .broken
            .iter()
            .map(|(_, fault)| fault.clone())
            .collect();
        faults.extend(state.warnings);
        match state.refusal {
            Some(refusal) => faults.push(refusal),
            None => faults.extend(hidden_by_policies(&state.tables, state.has_policies).await),
        }
        ToolFault::joined(&faults)
    }

    /// The tables to run a query on, unless no query may run.
    pub(super) async fn tables_for(self: &Arc<Self>, sql: &Mentions) -> Result<Arc<OpenTables>> {
        let needs_what_is_broken = self.state.lock().fault_for(sql).is_some();
        let state = self
            .checked_within(if needs_what_is_broken {
                CHECK_BROKEN_EVERY
            } else {
                CHECK_EVERY
            })
            .await;
        // A word in the query may only happen to be a broken table's name, so it is the database that refuses the table.
        match state.fault_for(sql) {
            Some(fault) if state.refusal.is_some() => Err(fault.into_error()),
            _ => Ok(state.tables),
        }
    }

    /// Why the listed table of this name cannot be read. Either name may lack the schema.
    pub(super) fn fault_of_table(&self, name: &str) -> Option<ToolFault> {
        let state = self.state.lock();
        let (_, fault) = state
            .broken
            .iter()
            .find(|(key, _)| bare_name(key).eq_ignore_ascii_case(bare_name(name)))?;
        Some(fault.clone())
    }

    /// What has changed in the database that would make this query fail.
    pub(super) async fn fault_behind_error(self: &Arc<Self>, sql: &Mentions) -> Option<ToolFault> {
        self.checked_within(Duration::ZERO).await.fault_for(sql)
    }

    /// The state, from a check that began no longer ago than `age`.
    async fn checked_within(self: &Arc<Self>, age: Duration) -> KeeperState {
        let now = Instant::now();
        let is_recent = move |state: &KeeperState| {
            state
                .checked_at
                .is_some_and(|checked_at| checked_at + age > now)
        };
        if !is_recent(&self.state.lock()) {
            // The check goes on if the call runs out of time, so that the next call need not repeat it.
            let keeper = Arc::clone(self);
            let check = tokio::spawn(async move {
                let mut resolver = keeper.resolver.lock().await;
                let mut state = keeper.state.lock().clone();
                if !is_recent(&state) {
                    state.checked_at = Some(Instant::now());
                    state.refusal = keeper
                        .update(&mut resolver, &mut state)
                        .await
                        .err()
                        .map(|error| ToolFault::of(&error));
                    *keeper.state.lock() = state;
                }
            });
            if let Err(error) = check.await {
                self.state.lock().refusal = Some(ToolFault::of(&error.into()));
            }
        }
        self.state.lock().clone()
    }

    async fn update(&self, resolver: &mut TableResolver, state: &mut KeeperState) -> Result<()> {
        let database = &self.source.database;
        let has_star = self
            .source
            .columns
            .values()
            .flatten()
            .any(|name| name == "*");
        // Snapshots may take long to load, so start-up waits for them only to learn what `*` means.
        if self.source.is_snapshots && !has_star {
            if state.tables.tables.is_empty() {
                let assumed = resolver
                    .resolve(&self.source, &self.source.assumed_schema())
                    .await?;
                self.replace_tables(state, assumed);
            }
            if database.is_loading() {
                return Ok(());
            }
        }

        let schema = database.schema().await?;
        state.has_policies = schema.tables.iter().any(|table| table.has_row_security);
        let mut resolution = resolver.resolve(&self.source, &schema).await?;
        let failing = self.failing_filters(&resolution.readable).await?;
        let is_failing = |key: &String| failing.iter().any(|(other, _)| other == key);
        // A renamed column keeps its grant, which must not count against the other tables.
        let mut granted = std::mem::take(&mut resolution.excused);
        for (key, table) in &resolution.readable {
            if is_failing(key) {
                resolver.forget(key);
                granted.push(Arc::new(ListedTable {
                    has_star: true,
                    ..ListedTable::clone(table)
                }));
            } else {
                granted.push(Arc::clone(table));
            }
        }
        let mut access = Ok(());
        if !granted.is_empty() {
            access = database
                .check_access(&granted, &self.source.settings.source_name)
                .await;
        }
        // Without the right grants, no condition would compile.
        if access.is_ok() {
            resolution.readable.retain(|(key, _)| !is_failing(key));
            resolution.broken.extend(failing);
        }
        self.replace_tables(state, resolution);
        access?;
        state.warnings.extend(self.source.unknown_tables(&schema)?);
        Ok(())
    }

    /// The tables whose `where` does not compile.
    async fn failing_filters(&self, readable: &ReadableTables) -> Result<Vec<(String, ToolFault)>> {
        let filtered: Vec<_> = readable
            .iter()
            .filter(|(_, table)| table.filter.is_some())
            .collect();
        let mut failing = Vec::new();
        for batch in filtered.chunks(FILTERS_AT_ONCE) {
            if self.filter_mistake(batch).await?.is_none() {
                continue;
            }
            for &entry @ (key, _) in batch {
                if let Some(mistake) = self.filter_mistake(&[entry]).await? {
                    let cause = ToolFault::new(
                        "its `where` fails",
                        format!("its `where` fails: {mistake}"),
                    );
                    failing.push(broken_table(key, cause.into()));
                }
            }
        }
        Ok(failing)
    }

    async fn filter_mistake(
        &self,
        tables: &[&(String, Arc<ListedTable>)],
    ) -> Result<Option<anyhow::Error>> {
        let mut tests = Vec::new();
        for (_, table) in tables {
            let filter = table.filter.as_deref().unwrap_or_default();
            tests.push(format!(
                "EXISTS (SELECT 1 FROM {} WHERE ({filter}\n))",
                table.stored.sql_name
            ));
        }
        let sql = format!("SELECT {}", tests.join(", "));
        match self
            .source
            .database
            .check(&sql, &Arguments::default(), &QueryLimits::default())
            .await
        {
            Ok(_) => Ok(None),
            Err(error) if ToolFault::of(&error).is_outage => Err(error),
            Err(error) => Ok(Some(error)),
        }
    }

    /// Tables that are all as they were keep their connections, profiles and search.
    fn replace_tables(&self, state: &mut KeeperState, resolution: Resolution) {
        state.broken = resolution.broken;
        state.warnings = resolution.warnings;
        let readable = resolution.readable;
        let broken: Vec<String> = state.broken.iter().map(|(key, _)| key.clone()).collect();
        let known = &state.tables.tables;
        let are_same = state.tables.broken == broken
            && known.len() == readable.len()
            && known
                .iter()
                .zip(&readable)
                .all(|(known, (_, table))| Arc::ptr_eq(known, table));
        if !are_same {
            state.tables = Arc::new(OpenTables::new(
                readable,
                broken,
                &*self.source.database,
                &self.context,
            ));
        }
    }
}

impl KeeperState {
    /// All that may keep this query from running.
    fn fault_for(&self, sql: &Mentions) -> Option<ToolFault> {
        let mut faults = Vec::new();
        for (key, fault) in &self.broken {
            if sql.has(bare_name(key)) {
                faults.push(fault.clone());
            }
        }
        faults.extend(self.refusal.clone());
        ToolFault::joined(&faults)
    }
}

fn bare_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The tables and views in which row-level security leaves nothing to read. Each query of one fails by itself.
async fn hidden_by_policies(set: &TableSet, has_policies: bool) -> Vec<ToolFault> {
    let mut faults = Vec::new();
    for table in &set.tables {
        let is_view = table.stored.view_sql.is_some();
        if !(table.stored.has_row_security || is_view && has_policies) {
            continue;
        }
        let sql = format!("SELECT 1 FROM {} LIMIT 0", table.stored.sql_name);
        let outcome = set
            .database
            .select(&sql, &Arguments::default(), &QueryLimits::default())
            .await;
        if let Err(error) = outcome
            && !matches!(error.downcast_ref(), Some(QueryError::Time(_)))
        {
            let (_, fault) = broken_table(&table.stored.name, error);
            faults.push(fault);
        }
    }
    faults
}
