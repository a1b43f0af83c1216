//! One SELECT that can neither write nor run away.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, Statement};

use crate::memory::{MemoryBudget, NoMemoryCap};
use crate::values::Kind;
use crate::{Cell, Table};

const MAX_SQL_BYTES: i32 = 100_000;
const MAX_SEMICOLONS: usize = 200;
const MAX_PATTERN_BYTES: i32 = 500;
const STEPS_BETWEEN_CLOCK_READS: i32 = 200;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Working memory in bytes, for sorting, grouping and values.
    pub memory: usize,
    pub rows: usize,
    /// The size of the result, about as JSON.
    pub bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory: 256 << 20,
            rows: 5_000,
            bytes: 4 << 20,
        }
    }
}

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

/// A connection that from now on only reads. Load tables and register functions before making one.
pub struct Reader {
    connection: Connection,
    opened: Instant,
    /// Microseconds after `opened`.
    deadline: Arc<AtomicU64>,
    /// How a column that the query works out is read.
    computed: Kind,
}

impl Reader {
    pub fn new(mut connection: Connection) -> rusqlite::Result<Self> {
        // Sorting in memory puts it under the memory cap, where it cannot fill a disk. Setting
        // `temp_store` to the value that it has already keeps temporary views.
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA query_only = ON")?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, MAX_SQL_BYTES)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        crate::quadratic::bound(&mut connection)?;
        connection.authorizer(Some(authorize))?;
        let (opened, deadline) = (Instant::now(), Arc::new(AtomicU64::new(u64::MAX)));
        let due = Arc::clone(&deadline);
        let overdue = move || opened.elapsed().as_micros() > due.load(Relaxed).into();
        connection.progress_handler(STEPS_BETWEEN_CLOCK_READS, Some(overdue))?;
        Ok(Self {
            connection,
            opened,
            deadline,
            computed: Kind::Computed,
        })
    }

    /// Gives every float bit for bit, with its rounding error.
    pub(crate) fn with_raw_floats(self) -> Self {
        Self {
            computed: Kind::Stored,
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
        let statement = self.prepare(sql, &mut budget);
        statement
            .map(|statement| column_names(&statement))
            .map_err(|error| explain(error, limits))
    }

    fn start_clock(&self, limits: &Limits) {
        let deadline = self
            .opened
            .elapsed()
            .saturating_add(limits.time)
            .as_micros();
        self.deadline
            .store(deadline.try_into().unwrap_or(u64::MAX), Relaxed);
    }

    fn prepare(
        &self,
        sql: &str,
        budget: &mut MemoryBudget,
    ) -> rusqlite::Result<rusqlite::CachedStatement<'_>> {
        // rusqlite recurses once for each further statement, before it refuses them.
        if sql.contains('\0') || sql.matches(';').count() > MAX_SEMICOLONS {
            return Err(rusqlite::Error::InvalidQuery);
        }
        let statement = budget.charge(|| self.connection.prepare_cached(sql))?;
        // VACUUM never asks the authorizer.
        let selects =
            statement.readonly() && statement.is_explain() == 0 && statement.column_count() > 0;
        if selects {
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
        let longest_value = limits.bytes.clamp(1 << 20, 1 << 29) as i32;
        self.connection
            .set_limit(Limit::SQLITE_LIMIT_LENGTH, longest_value)?;
        let mut statement = self.prepare(sql, budget)?;
        for slot in 1..=statement.parameter_count() {
            let name = statement.parameter_name(slot).unwrap_or("?");
            let (_, value) = (arguments
                .iter()
                .find(|(given, _)| name.strip_prefix(':') == Some(given)))
            .ok_or_else(|| rusqlite::Error::InvalidParameterName(name.to_owned()))?;
            statement.raw_bind_parameter(slot, value)?;
        }
        let mut collector = Collector::new(limits);
        let mut rows = statement.raw_query();
        let mut kinds = Vec::new();
        while let Some(row) = budget.charge(|| rows.next())? {
            if kinds.is_empty() {
                kinds.extend(
                    row.as_ref()
                        .columns()
                        .map(|column| column.decl_type().map_or(self.computed, Kind::of)),
                );
            }
            let cells = kinds
                .iter()
                .enumerate()
                .map(|(at, kind)| row.get_ref(at).map_or(Cell::Null, |value| kind.cell(value)));
            if !collector.push(cells) {
                break;
            }
        }
        drop(rows);
        // Only now: the first step compiles a cached statement anew if the schema has changed.
        Ok(collector.finish(column_names(&statement)))
    }
}

/// Gathers rows up to the row and byte caps. `truncated` is set only when a row was really turned away.
pub struct Collector {
    table: Table,
    max_rows: usize,
    bytes_left: usize,
}

impl Collector {
    pub fn new(limits: &Limits) -> Self {
        Self {
            table: Table::default(),
            max_rows: limits.rows,
            bytes_left: limits.bytes,
        }
    }

    /// Adds a row, or returns false if it does not fit.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) -> bool {
        let fit = |cell: Cell| {
            self.bytes_left = self.bytes_left.checked_sub(size(&cell))?;
            Some(cell)
        };
        let has_room = !self.table.truncated && self.table.rows.len() < self.max_rows;
        match has_room
            .then(|| cells.into_iter().map(fit).collect())
            .flatten()
        {
            Some(row) => self.table.rows.push(row),
            None => self.table.truncated = true,
        }
        !self.table.truncated
    }

    pub fn finish(self, columns: Vec<String>) -> Table {
        Table {
            columns,
            ..self.table
        }
    }
}

fn size(cell: &Cell) -> usize {
    match cell {
        Cell::Null | Cell::Bool(_) => "false,".len(),
        Cell::Number(number) => number.as_str().len() + ",".len(),
        Cell::Text(text) => text.len() + "\"\",".len(),
    }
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
    match (error.sqlite_error_code(), error) {
        (Some(ErrorCode::OperationInterrupted), _) => QueryError::Time(limits.time),
        (Some(ErrorCode::OutOfMemory), _) => QueryError::Memory,
        (Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly), _)
        | (_, Empty | InvalidQuery | MultipleStatement) => QueryError::Refused,
        (_, SqlInputError { msg, .. }) => QueryError::Sql(msg),
        (_, other) => QueryError::Sql(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

    fn reader() -> Reader {
        let table = r#"{"columns": ["id", "price", "id"], "truncated": false,
            "rows": [[9007199254740993123, 10.10, "007"], [2, 9.12345678901234567890123, null], [3]]}"#;
        let connection = crate::in_memory().unwrap();
        crate::load(&connection, "t", &serde_json::from_str(table).unwrap()).unwrap();
        Reader::new(connection).unwrap()
    }

    fn rows(sql: &str) -> Result<Value, QueryError> {
        reader()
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
    fn the_workbench_gets_every_digit_too() {
        let table =
            r#"{"columns": ["id"], "truncated": false, "rows": [[123456789012345678901234567]]}"#;
        let tables = [("t", serde_json::from_str(table).unwrap())].into_iter();
        let table =
            crate::Workbench::select(tables, "SELECT id FROM t", &Limits::default()).unwrap();
        assert_eq!(
            json!(table.rows).to_string(),
            "[[123456789012345678901234567]]"
        );
    }

    #[test]
    fn the_workbench_tells_a_long_decimal_from_the_short_one_beside_it() {
        let rows = "[[0.999999999999999999],[1],[1.000000000000000001]]";
        let table = r#"{"columns": ["n"], "truncated": false,
            "rows": [[1.000000000000000001], [1.0], [0.999999999999999999]]}"#;
        let tables = [("t", serde_json::from_str(table).unwrap())].into_iter();
        let table =
            crate::Workbench::select(tables, "SELECT n FROM t ORDER BY n", &Limits::default())
                .unwrap();
        assert_eq!(json!(table.rows).to_string(), rows);
    }

    #[test]
    fn the_workbench_sums_a_window_exactly() {
        let table = r#"{"columns": ["n"], "truncated": false, "rows": [[0.1], [0.2], [0.4]]}"#;
        let tables = [("t", serde_json::from_str(table).unwrap())].into_iter();
        let sql = "SELECT sum(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM t";
        let table = crate::Workbench::select(tables, sql, &Limits::default()).unwrap();
        assert_eq!(json!(table.rows).to_string(), "[[0.1],[0.3],[0.6]]");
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
            let table = reader()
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
        let reader = reader();
        let brief = Limits {
            time: Duration::from_millis(20),
            ..Limits::default()
        };
        let small = Limits {
            memory: 4 << 20,
            time: Duration::from_secs(60),
            ..Limits::default()
        };

        let counted = reader.select(&format!("{ENDLESS} SELECT count(*) FROM n"), &[], &brief);
        let sorted = reader.select(
            &format!("{ENDLESS} SELECT hex(zeroblob(999)) FROM n ORDER BY -i"),
            &[],
            &small,
        );

        assert_eq!(
            (counted, sorted),
            (Err(QueryError::Time(brief.time)), Err(QueryError::Memory))
        );
        assert_eq!(
            reader
                .select("SELECT id FROM t", &[], &small)
                .unwrap()
                .rows
                .len(),
            3
        );
    }
}
