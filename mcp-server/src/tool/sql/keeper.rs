//! Keeps a `sql` tool's tables true to its database. A table that breaks fails only the queries that name it, and comes
//! back when it is mended.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;
use tabular::{QueryError, QueryLimits};

use super::description::DescriptionContext;
use super::open_tables::{OpenTables, ReadableTables};
use super::table_set::TableSet;
use crate::config::{ListedColumns, TableConfig};
use crate::fault::ToolFault;
use crate::listed::dbt::{self, DbtTable, DbtTables};
use crate::listed::{self, TableSettings};
use crate::params::Arguments;
use crate::source::database::SqlDatabase;
use crate::source::lexer::Mentions;
use crate::source::listed_table::ListedTable;
use crate::source::schema::Schema;
use crate::source::sqlite::untyped_table;

/// A call finds out first whether the role or the tables have changed, if that was last done this long ago.
const CHECK_EVERY: Duration = Duration::from_mins(1);
/// The same, for a call that needs what is broken.
const CHECK_BROKEN_EVERY: Duration = Duration::from_secs(1);
/// How many tables' conditions are compiled in one query.
const FILTERS_AT_ONCE: usize = 50;

/// Where a `sql` tool's tables come from.
pub(in crate::tool) struct TableSource {
    pub database: Arc<dyn SqlDatabase>,
    pub columns: ListedColumns,
    pub settings: TableSettings,
    pub is_snapshots: bool,
}

/// The current tables of one `sql` tool, which its `describe_NAME` shares.
pub(in crate::tool) struct TableKeeper {
    source: TableSource,
    context: DescriptionContext,
    state: Mutex<KeeperState>,
    /// Held during a check, so that calls which arrive together share one.
    checking: tokio::sync::Mutex<()>,
}

/// What the last check found.
#[derive(Clone)]
struct KeeperState {
    tables: Arc<OpenTables>,
    /// Why no query may run.
    refusal: Option<ToolFault>,
    /// The listed tables that cannot be read, by their keys in `columns`.
    broken: Vec<(String, ToolFault)>,
    /// When the check began. None until there has been one.
    checked_at: Option<Instant>,
}

impl TableKeeper {
    /// It has no tables until its first check.
    pub fn new(source: TableSource, context: DescriptionContext) -> Self {
        let state = KeeperState {
            tables: Arc::new(OpenTables::new(Vec::new(), &*source.database, &context)),
            refusal: None,
            broken: Vec::new(),
            checked_at: None,
        };
        Self {
            source,
            context,
            state: Mutex::new(state),
            checking: tokio::sync::Mutex::default(),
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
        state.refusal.is_none() && !state.tables.keys.is_empty()
    }

    /// Looks at the database now, and gives all that is wrong.
    pub async fn check(self: &Arc<Self>) -> Option<ToolFault> {
        let state = self.checked_within(Duration::ZERO).await;
        let mut faults: Vec<ToolFault> = state
            .broken
            .iter()
            .map(|(_, fault)| fault.clone())
            .collect();
        match state.refusal {
            Some(refusal) => faults.push(refusal),
            None => faults.extend(hidden_by_policies(&state.tables).await),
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
        // A word in the query may only happen to be a broken table's name, so the query is tried all the same.
        match state.fault_for(sql) {
            Some(fault) if state.refusal.is_some() => Err(fault.into_error()),
            _ => Ok(state.tables),
        }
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
                let _checking = keeper.checking.lock().await;
                let mut state = keeper.state.lock().clone();
                if !is_recent(&state) {
                    state.checked_at = Some(Instant::now());
                    state.refusal = keeper
                        .update(&mut state)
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

    async fn update(&self, state: &mut KeeperState) -> Result<()> {
        let database = &self.source.database;
        let has_star = self
            .source
            .columns
            .values()
            .flatten()
            .any(|name| name == "*");
        // Snapshots may take long to load, so start-up waits for them only to learn what `*` means.
        if self.source.is_snapshots && !has_star {
            if state.tables.keys.is_empty() {
                let readable = self.resolve(&self.assumed_schema(), state).await?;
                self.replace_tables(state, readable);
            }
            if database.is_loading() {
                return Ok(());
            }
        }

        let schema = database.schema().await?;
        let mut readable = self.resolve(&schema, state).await?;
        let tables: Vec<_> = readable
            .iter()
            .map(|(_, table)| Arc::clone(table))
            .collect();
        let mut access = Ok(());
        if !tables.is_empty() {
            access = database
                .check_access(&tables, &self.source.settings.source_name)
                .await;
        }
        // Without the right grants, no condition would compile.
        if access.is_ok() {
            let failing = self.failing_filters(&readable).await?;
            readable.retain(|(key, _)| failing.iter().all(|(other, _)| other != key));
            state.broken.extend(failing);
        }
        self.replace_tables(state, readable);
        access?;
        for key in &self.source.settings.unlisted_keys {
            let is_known = schema.table(key).is_some() || unreadable_sheet(&schema, key).is_some();
            ensure!(
                is_known,
                "the source's `tables` names `{key}`, and there is no such table"
            );
        }
        Ok(())
    }

    /// Sorts the listed tables into the readable and the broken. One that was readable stays as it was, so that neither
    /// the description nor the meaning of `*` changes while the server runs.
    async fn resolve(&self, schema: &Schema, state: &mut KeeperState) -> Result<ReadableTables> {
        let known: HashMap<_, _> = state.tables.keys.iter().zip(&state.tables.tables).collect();
        let mut from_dbt = DbtTables::new();
        if let Some(path) = self.source.settings.dbt.clone()
            && known.len() < self.source.columns.len()
        {
            let schema = schema.clone();
            from_dbt = tokio::task::spawn_blocking(move || dbt::read(&path, &schema)).await??;
        }
        let mut readable = Vec::new();
        let mut broken = Vec::new();
        for key in self.source.columns.keys() {
            match self.resolve_table(key, schema, known.get(key).copied(), &from_dbt) {
                Ok(table) => readable.push((key.clone(), table)),
                Err(error) => broken.push((key.clone(), broken_table(key, error))),
            }
        }
        state.broken = broken;
        Ok(readable)
    }

    fn resolve_table(
        &self,
        key: &str,
        schema: &Schema,
        known: Option<&Arc<ListedTable>>,
        from_dbt: &DbtTables,
    ) -> Result<Arc<ListedTable>> {
        let Some(stored) = schema.table(key) else {
            let fault = unreadable_sheet(schema, key).cloned();
            return Err(
                fault.map_or_else(|| anyhow!("there is no such table"), ToolFault::into_error)
            );
        };
        let no_settings = TableConfig::default();
        let config = self.source.settings.of(stored).unwrap_or(&no_settings);
        if let Some(known) = known {
            let names = known.columns.iter().map(|column| &column.stored.name);
            if names
                .chain(config.columns.keys())
                .all(|name| stored.column(name).is_some())
            {
                return Ok(Arc::clone(known));
            }
        }
        let nothing_from_dbt = DbtTable::default();
        let dbt = from_dbt.get(&stored.name).unwrap_or(&nothing_from_dbt);
        let dialect = self.source.database.dialect();
        listed::resolve(stored, &self.source.columns[key], config, dbt, dialect).map(Arc::new)
    }

    /// The snapshots as they will be, if the configuration is right about them.
    fn assumed_schema(&self) -> Schema {
        let mut schema = Schema::default();
        for (name, columns) in &self.source.columns {
            let config = self.source.settings.of(&untyped_table(name, &[]));
            let with_settings = config.iter().flat_map(|config| config.columns.keys());
            let names: Vec<&str> = columns
                .iter()
                .chain(with_settings)
                .map(String::as_str)
                .collect();
            schema.tables.push(untyped_table(name, &names));
        }
        schema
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
                    failing.push((key.clone(), broken_table(key, cause.into())));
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
    fn replace_tables(&self, state: &mut KeeperState, readable: ReadableTables) {
        let known = &state.tables.tables;
        let are_same = known.len() == readable.len()
            && known
                .iter()
                .zip(&readable)
                .all(|(known, (_, table))| Arc::ptr_eq(known, table));
        if !are_same {
            state.tables = Arc::new(OpenTables::new(
                readable,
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
            if sql.has(key.rsplit('.').next().unwrap_or(key)) {
                faults.push(fault.clone());
            }
        }
        faults.extend(self.refusal.clone());
        ToolFault::joined(&faults)
    }
}

fn unreadable_sheet<'a>(schema: &'a Schema, key: &str) -> Option<&'a ToolFault> {
    let (_, fault) = schema
        .unreadable
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
    Some(fault)
}

fn broken_table(key: &str, cause: anyhow::Error) -> ToolFault {
    ToolFault::of(&cause.context(format!("the listed table `{key}` cannot be read")))
}

/// The tables in which row-level security leaves nothing to read. Each query of one fails by itself.
async fn hidden_by_policies(set: &TableSet) -> Vec<ToolFault> {
    let mut faults = Vec::new();
    for table in set
        .tables
        .iter()
        .filter(|table| table.stored.has_row_security)
    {
        let sql = format!("SELECT 1 FROM {} LIMIT 0", table.stored.sql_name);
        let outcome = set
            .database
            .select(&sql, &Arguments::default(), &QueryLimits::default())
            .await;
        if let Err(error) = outcome
            && !matches!(error.downcast_ref(), Some(QueryError::Time(_)))
        {
            faults.push(broken_table(&table.stored.name, error));
        }
    }
    faults
}
