//! One SELECT that can neither write nor run away.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{CachedStatement, Connection, ErrorCode, Statement};

use crate::memory::{MemoryBudget, NoMemoryCap};
use crate::values::ColumnOrigin;
use crate::{Cell, Limits, RowCollector, Table, quadratic};

const MAX_SQL_BYTES: i32 = 100_000;
const MAX_SEMICOLONS: usize = 200;
const MAX_PATTERN_BYTES: i32 = 500;
const STEPS_BETWEEN_CLOCK_READS: i32 = 200;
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
    #[error("{0}")]
    Sql(String),
}

impl From<NoMemoryCap> for QueryError {
    fn from(error: NoMemoryCap) -> Self {
        Self::Sql(error.to_string())
    }
}

/// A connection that only reads, within limits. Load tables and register functions before making one.
pub struct ReadOnlyConnection {
    connection: Connection,
    opened: Instant,
    /// When the running query must stop, in microseconds after `opened`.
    deadline: Arc<AtomicU64>,
    /// How a column that the query works out is read.
    expressions: ColumnOrigin,
}

impl ReadOnlyConnection {
    pub fn new(mut connection: Connection) -> rusqlite::Result<Self> {
        // Sorting in memory puts it under the memory cap, where it cannot fill a disk. Changing
        // `temp_store` drops temporary views, so a caller that makes some sets it the same way first.
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA query_only = ON")?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, MAX_SQL_BYTES)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        quadratic::replace_functions(&mut connection)?;
        connection.authorizer(Some(authorize))?;

        let opened = Instant::now();
        let deadline = Arc::new(AtomicU64::new(u64::MAX));
        let shared_deadline = Arc::clone(&deadline);
        let is_overdue =
            move || opened.elapsed().as_micros() > shared_deadline.load(Relaxed).into();
        connection.progress_handler(STEPS_BETWEEN_CLOCK_READS, Some(is_overdue))?;
        Ok(Self {
            connection,
            opened,
            deadline,
            expressions: ColumnOrigin::Computed,
        })
    }

    /// Gives every float bit for bit, with its rounding error.
    pub(crate) fn with_raw_floats(self) -> Self {
        Self {
            expressions: ColumnOrigin::Stored,
            ..self
        }
    }

    /// Runs `sql`, with each `:name` in it bound to the argument `name`. This blocks.
    pub fn select(
        &self,
        sql: &str,
        arguments: &[(String, Cell)],
        limits: &Limits,
    ) -> Result<Table, QueryError> {
        let mut budget = MemoryBudget::new(limits.memory)?;
        self.start_clock(limits);
        self.run(sql, arguments, limits, &mut budget)
            .map_err(|error| explain(error, limits))
    }

    /// The columns that `sql` would give, or why it would be refused. Nothing is run.
    pub fn check(&self, sql: &str, limits: &Limits) -> Result<Vec<String>, QueryError> {
        let mut budget = MemoryBudget::new(limits.memory)?;
        self.start_clock(limits);
        let statement = self
            .prepare(sql, &mut budget)
            .map_err(|error| explain(error, limits))?;
        Ok(column_names(&statement))
    }

    fn start_clock(&self, limits: &Limits) {
        let deadline = self.opened.elapsed().saturating_add(limits.time);
        let microseconds = deadline.as_micros().try_into().unwrap_or(u64::MAX);
        self.deadline.store(microseconds, Relaxed);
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
        limits: &Limits,
        budget: &mut MemoryBudget,
    ) -> rusqlite::Result<Table> {
        let longest_value = limits.bytes.clamp(MIN_VALUE_CAP, MAX_VALUE_CAP) as i32;
        self.connection
            .set_limit(Limit::SQLITE_LIMIT_LENGTH, longest_value)?;
        let mut statement = self.prepare(sql, budget)?;
        bind(&mut statement, arguments)?;

        // The first step compiles a cached statement anew if the schema has changed. So the columns'
        // types and names are read only after it.
        let mut collector = RowCollector::new(limits);
        let mut rows = statement.raw_query();
        let mut origins = Vec::new();
        while let Some(row) = budget.charge(|| rows.next())? {
            if origins.is_empty() {
                origins = self.column_origins(row.as_ref());
            }
            let cells = origins.iter().enumerate().map(|(at, origin)| {
                row.get_ref(at)
                    .map_or(Cell::Null, |value| origin.cell(value))
            });
            if !collector.push(cells) {
                break;
            }
        }
        drop(rows);
        Ok(collector.finish(column_names(&statement)))
    }

    fn column_origins(&self, statement: &Statement<'_>) -> Vec<ColumnOrigin> {
        statement
            .columns()
            .map(|column| match column.decl_type() {
                Some(declared_type) => ColumnOrigin::of_declared_type(declared_type),
                None => self.expressions,
            })
            .collect()
    }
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

fn explain(error: rusqlite::Error, limits: &Limits) -> QueryError {
    use rusqlite::Error::{Empty, InvalidQuery, MultipleStatement, SqlInputError};
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => QueryError::Time(limits.time),
        Some(ErrorCode::OutOfMemory) => QueryError::Memory,
        Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
            QueryError::Refused
        }
        _ => match error {
            Empty | InvalidQuery | MultipleStatement => QueryError::Refused,
            SqlInputError { msg, .. } => QueryError::Sql(msg),
            other => QueryError::Sql(other.to_string()),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

    fn connection() -> ReadOnlyConnection {
        let table = r#"{"columns": ["id", "price", "id"], "truncated": false,
            "rows": [[9007199254740993123, 10.10, "007"], [2, 9.12345678901234567890123, null], [3]]}"#;
        let connection = crate::in_memory().unwrap();
        crate::load(&connection, "t", &serde_json::from_str(table).unwrap()).unwrap();
        ReadOnlyConnection::new(connection).unwrap()
    }

    fn rows(sql: &str) -> Result<Value, QueryError> {
        connection()
            .select(sql, &[], &Limits::default())
            .map(|table| json!(table.rows))
    }

    #[test]
    fn loaded_values_keep_every_digit() {
        assert_eq!(
            rows("SELECT id, price, id_2 FROM t").unwrap().to_string(),
            r#"[[9007199254740993123,10.10,"007"],[2,9.12345678901234567890123,null],[3,null,null]]"#
        );
        assert_eq!(
            rows("SELECT count(*) FROM t WHERE id = '2'; -- done"),
            Ok(json!([[1]]))
        );
        assert_eq!(
            rows("SELECT id FROM t WHERE price BETWEEN 9 AND 10"),
            Ok(json!([[2]]))
        );
        assert_eq!(
            rows("SELECT 0.1 + 0.2, 1.0 / 3"),
            Ok(json!([[0.3, 1.0 / 3.0]]))
        );
        assert_eq!(
            rows("SELECT sum(value) FROM json_each('[1, 2]')"),
            Ok(json!([[3]]))
        );
    }

    #[test]
    fn only_one_select_runs() {
        for sql in [
            "DELETE FROM t RETURNING id",
            "WITH x AS (SELECT 1) DELETE FROM t",
            "SELECT 1; SELECT 2",
            "SELECT 1\0; DROP TABLE t",
            "PRAGMA query_only = OFF",
            "ATTACH ':memory:' AS other",
            "VACUUM",
            "BEGIN",
            "EXPLAIN SELECT 1",
            "SELECT sql FROM sqlite_master",
            "SELECT name FROM pragma_table_info('t')",
            "",
            &"SELECT 1;".repeat(11_000),
        ] {
            assert_eq!(rows(sql), Err(QueryError::Refused), "{sql}");
        }
    }

    #[test]
    fn a_function_that_would_outlast_the_clock_is_refused() {
        let long = "hex(zeroblob(500000))";
        let refusal = QueryError::Sql("the arguments of trim are too long".into());
        assert_eq!(rows(&format!("SELECT trim({long}, {long})")), Err(refusal));
        assert_eq!(
            rows("SELECT instr('aðb', 'b'), replace(1.5, '.', ','), trim(NULL, 'x')"),
            Ok(json!([[3, "1,5", null]]))
        );
    }

    #[test]
    fn truncated_is_exact() {
        let cut = |rows, bytes| {
            let limits = Limits {
                rows,
                bytes,
                ..Limits::default()
            };
            let table = connection()
                .select("SELECT 'abc' FROM t", &[], &limits)
                .unwrap();
            (table.rows.len(), table.truncated)
        };
        assert_eq!(
            [cut(3, 18), cut(2, 18), cut(3, 17)],
            [(3, false), (2, true), (2, true)]
        );
    }

    #[test]
    fn a_runaway_query_stops_and_the_next_one_runs() {
        let connection = connection();
        let brief = Limits {
            time: Duration::from_millis(20),
            ..Limits::default()
        };
        let small = Limits {
            memory: 4 << 20,
            time: Duration::from_secs(60),
            ..Limits::default()
        };

        let counted = connection.select(&format!("{ENDLESS} SELECT count(*) FROM n"), &[], &brief);
        let sorted = connection.select(
            &format!("{ENDLESS} SELECT hex(zeroblob(999)) FROM n ORDER BY -i"),
            &[],
            &small,
        );

        assert_eq!(counted, Err(QueryError::Time(brief.time)));
        assert_eq!(sorted, Err(QueryError::Memory));
        assert_eq!(
            connection
                .select("SELECT id FROM t", &[], &small)
                .unwrap()
                .rows
                .len(),
            3
        );
    }
}
