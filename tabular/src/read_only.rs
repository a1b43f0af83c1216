//! One SELECT that can neither write nor run away.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{CachedStatement, Connection, ErrorCode, Statement};

use crate::functions::{self, Decimals};
use crate::load::{LoadedValues, add_collations, refuse_quoted_strings};
use crate::memory::{MemoryBudget, NoMemoryCap};
use crate::operands::{Unchecked, WrittenQuery};
use crate::values::ColumnOrigin;
use crate::writers::WriterWatch;
use crate::{Cell, QueryLimits, RowCollector, Table, operands};

const MAX_SQL_BYTES: i32 = 100_000;
const MAX_SEMICOLONS: usize = 200;
const MAX_PATTERN_BYTES: i32 = 500;
const STEPS_BETWEEN_CLOCK_READS: i32 = 200;
/// How long a query may keep a writer waiting, and so how often it looks for one.
const WRITER_WAIT: Duration = Duration::from_millis(500);
/// One value may be as long as the whole result, but that cap is kept between these two.
const MIN_VALUE_CAP: usize = 1 << 20;
const MAX_VALUE_CAP: usize = 1 << 29;

/// Why a query gave no table, in words for whoever wrote it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum QueryError {
    #[error("only a single SELECT that reads the listed tables is allowed")]
    Refused,
    #[error("the query was stopped at its time limit of {0:?}; narrow it or aggregate")]
    Time(Duration),
    #[error("the query was stopped at its memory limit; narrow it or aggregate")]
    Memory,
    #[error(
        "the query had to make way for another program's writes until its time ran out; narrow it, or have \
         the database's owner run PRAGMA journal_mode = WAL"
    )]
    KeptWriterWaiting,
    #[error("{0}")]
    Sql(String),
    /// The database failed, through no fault in the query.
    #[error("{0}")]
    Failed(String),
}

impl From<NoMemoryCap> for QueryError {
    fn from(error: NoMemoryCap) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A connection that only reads, within limits. Load tables and register functions before making one.
pub struct ReadOnlyConnection {
    connection: Connection,
    decimals: Arc<Decimals>,
    clock: Arc<Mutex<QueryClock>>,
}

/// When the running query must stop.
struct QueryClock {
    /// None if the limit is beyond what the clock can tell.
    deadline: Option<Instant>,
    next_look_for_writers: Instant,
    has_made_way: bool,
}

impl ReadOnlyConnection {
    /// `loaded` is what [`load`](crate::load) noted of the tables that the connection can read.
    pub fn new(
        mut connection: Connection,
        loaded: Vec<Arc<LoadedValues>>,
    ) -> rusqlite::Result<Self> {
        // Sorting in memory puts it under the memory cap, where it cannot fill a disk.
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA query_only = ON")?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, MAX_SQL_BYTES)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        refuse_quoted_strings(&connection)?;
        add_collations(&connection)?;
        let decimals = Arc::new(Decimals::new(loaded));
        functions::install(&connection, &decimals)?;
        connection.authorizer(Some(authorize))?;

        let clock = Arc::new(Mutex::new(QueryClock::start(None)));
        let shared_clock = Arc::clone(&clock);
        // SAFETY: only this connection's progress handler gets the watch.
        let writers = unsafe { WriterWatch::of(&connection) };
        let must_stop = move || shared_clock.lock().must_stop(writers.as_ref());
        connection.progress_handler(STEPS_BETWEEN_CLOCK_READS, Some(must_stop))?;
        Ok(Self {
            connection,
            decimals,
            clock,
        })
    }

    /// Runs `sql`, with each `:name` in it bound to the argument `name`. This blocks.
    pub fn select(
        &self,
        sql: &str,
        arguments: &[(String, Cell)],
        limits: &QueryLimits,
    ) -> Result<Table, QueryError> {
        let deadline = Instant::now().checked_add(limits.time);
        let mut has_made_way = false;
        loop {
            let mut budget = MemoryBudget::new(limits.memory)?;
            *self.clock.lock() = QueryClock::start(deadline);
            let error = match self.run(sql, arguments, limits, &mut budget) {
                Ok(table) => return Ok(table),
                Err(error) => explain(error, limits),
            };
            // The writer's lock holds the next try back until it has committed.
            if self.clock.lock().has_made_way {
                has_made_way = true;
            } else if has_made_way && matches!(error, QueryError::Time(_)) {
                return Err(QueryError::KeptWriterWaiting);
            } else {
                return Err(error);
            }
        }
    }

    /// Lets our own SQL read the catalogue and make temporary tables and views, which no query may do.
    pub fn define<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        *self.clock.lock() = QueryClock::start(None);
        self.connection
            .authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        let unlocked = self.connection.execute_batch("PRAGMA query_only = OFF");
        let outcome = unlocked.and_then(|()| work(&self.connection));
        let locked = self.connection.execute_batch("PRAGMA query_only = ON");
        self.connection.authorizer(Some(authorize))?;
        locked.and(outcome)
    }

    /// The columns that `sql` would give, or why it would be refused. Nothing is run.
    pub fn check(&self, sql: &str, limits: &QueryLimits) -> Result<Vec<String>, QueryError> {
        let mut budget = MemoryBudget::new(limits.memory)?;
        *self.clock.lock() = QueryClock::start(Instant::now().checked_add(limits.time));
        let statement = self
            .prepare(sql, &mut budget)
            .map_err(|error| explain(error, limits))?;
        Ok(column_names(&statement))
    }

    /// The statement with its numbers checked. None if it needs no checks.
    fn prepare_checked(
        &self,
        query: &WrittenQuery,
        budget: &mut MemoryBudget,
    ) -> rusqlite::Result<Option<CachedStatement<'_>>> {
        let refusal = |cause: Unchecked| rusqlite::Error::UserFunctionError(cause.into());
        let loaded = self.decimals.loaded();
        let checked = budget.charge(|| operands::checked(query, &self.connection, loaded));
        let Some(sql) = checked.map_err(refusal)? else {
            return Ok(None);
        };
        match self.prepare(&sql, budget) {
            Err(rusqlite::Error::SqlInputError { msg, .. }) => {
                Err(refusal(Unchecked::DoesNotCompile(msg)))
            }
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) => {
                Err(refusal(Unchecked::DoesNotCompile(error.to_string())))
            }
            prepared => prepared.map(Some),
        }
    }

    fn prepare(
        &self,
        sql: &str,
        budget: &mut MemoryBudget,
    ) -> rusqlite::Result<CachedStatement<'_>> {
        // rusqlite recurses once for each further statement, before it refuses them.
        if sql.contains('\0') || sql.matches(';').count() > MAX_SEMICOLONS {
            return Err(rusqlite::Error::InvalidQuery);
        }
        let statement = budget.charge(|| self.connection.prepare_cached(sql))?;
        // The authorizer is not enough, since VACUUM never asks it.
        let is_select =
            statement.readonly() && statement.is_explain() == 0 && statement.column_count() > 0;
        if is_select {
            Ok(statement)
        } else {
            Err(rusqlite::Error::InvalidQuery)
        }
    }

    fn run(
        &self,
        sql: &str,
        arguments: &[(String, Cell)],
        limits: &QueryLimits,
        budget: &mut MemoryBudget,
    ) -> rusqlite::Result<Table> {
        let longest_value = limits.bytes.clamp(MIN_VALUE_CAP, MAX_VALUE_CAP) as i32;
        self.connection
            .set_limit(Limit::SQLITE_LIMIT_LENGTH, longest_value)?;
        self.decimals.start_query();
        let mut statement = self.prepare(sql, budget)?;
        // A column without an alias is named by its text, so the names come from the query as it was written.
        let mut written_names = None;
        let result_names = column_names(&statement);
        let query = WrittenQuery {
            sql,
            arguments,
            result_names: &result_names,
        };
        if let Some(checked) = self.prepare_checked(&query, budget)? {
            written_names = Some(result_names);
            statement = checked;
        }
        bind(&mut statement, arguments)?;

        // The first step compiles a cached statement anew if the schema has changed. So the columns'
        // types and names are read only after it.
        let mut collector = RowCollector::new(limits);
        let mut rows = statement.raw_query();
        let mut origins = Vec::new();
        while let Some(row) = budget.charge(|| rows.next())? {
            if origins.is_empty() {
                origins = column_origins(row.as_ref());
            }
            let cells = origins.iter().enumerate().map(|(at, origin)| {
                row.get_ref(at)
                    .map_or(Cell::Null, |value| origin.cell(value, &self.decimals))
            });
            if !collector.push(cells) {
                break;
            }
        }
        drop(rows);
        let names = column_names(&statement);
        let written_names = written_names.filter(|written| written.len() == names.len());
        Ok(collector.finish(written_names.unwrap_or(names)))
    }
}

impl QueryClock {
    fn start(deadline: Option<Instant>) -> Self {
        Self {
            deadline,
            next_look_for_writers: Instant::now() + WRITER_WAIT,
            has_made_way: false,
        }
    }

    fn must_stop(&mut self, writers: Option<&WriterWatch>) -> bool {
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now > deadline) {
            return true;
        }
        if now > self.next_look_for_writers {
            self.next_look_for_writers = now + WRITER_WAIT;
            self.has_made_way = writers.is_some_and(WriterWatch::is_writer_waiting);
        }
        self.has_made_way
    }
}

fn column_origins(statement: &Statement<'_>) -> Vec<ColumnOrigin> {
    statement
        .columns()
        .map(|column| ColumnOrigin::of(column.decl_type()))
        .collect()
}

fn bind(statement: &mut Statement<'_>, arguments: &[(String, Cell)]) -> rusqlite::Result<()> {
    for number in 1..=statement.parameter_count() {
        let parameter = statement.parameter_name(number).unwrap_or("?");
        let wanted = parameter.strip_prefix(':');
        let Some((_, value)) = arguments.iter().find(|(name, _)| wanted == Some(name)) else {
            return Err(rusqlite::Error::InvalidParameterName(parameter.to_owned()));
        };
        statement.raw_bind_parameter(number, value)?;
    }
    Ok(())
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let allowed = match context.action {
        AuthAction::Select | AuthAction::Recursive => true,
        AuthAction::Read { table_name, .. } => !table_name.starts_with("sqlite_"),
        AuthAction::Function { function_name } => {
            !matches!(function_name, "load_extension" | "fts3_tokenizer")
        }
        // Full-text tables ask for this themselves.
        AuthAction::Pragma {
            pragma_name: "data_version",
            pragma_value: None,
        } => true,
        _ => false,
    };
    if allowed {
        Authorization::Allow
    } else {
        Authorization::Deny
    }
}

fn column_names(statement: &Statement<'_>) -> Vec<String> {
    statement.column_names().map(str::to_owned).collect()
}

fn explain(error: rusqlite::Error, limits: &QueryLimits) -> QueryError {
    use rusqlite::Error::{Empty, InvalidQuery, MultipleStatement, SqlInputError};
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => QueryError::Time(limits.time),
        Some(ErrorCode::OutOfMemory) => QueryError::Memory,
        Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
            QueryError::Refused
        }
        Some(code) if !matches!(code, ErrorCode::Unknown | ErrorCode::TypeMismatch) => {
            QueryError::Failed(error.to_string())
        }
        _ => match error {
            Empty | InvalidQuery | MultipleStatement => QueryError::Refused,
            SqlInputError { msg, .. } => QueryError::Sql(msg),
            other => QueryError::Sql(other.to_string()),
        },
    }
}
