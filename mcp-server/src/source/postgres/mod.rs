//! PostgreSQL: one statement, in a READ ONLY transaction that is always rolled back.
//!
//! The statement is declared as a cursor through the extended protocol, which takes one statement, and a
//! cursor takes only a SELECT without writing parts. Fetching from it gives every type as exact text.

mod cursor;
mod definers;
mod role;
mod screen;

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};
use tabular::{QueryError, QueryLimits, Table};

use super::database::SqlDatabase;
use super::lexer::{self, TokenKind};
use super::pool::ConnectionPool;
use super::schema::Schema;
use crate::age::Aged;
use crate::params::{Arguments, ParamType};
use crate::unreachable::Unreachable;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// The error code of a statement that ran out of time.
const QUERY_CANCELED: &str = "57014";
/// The classes of error codes for a server that is out of resources, and one that is starting or stopping.
const OUTAGE_CLASSES: [&str; 2] = ["53", "57"];

/// The classes for a query that is unsupported, gives too many rows, meets a bad value, or does not compile.
const MISTAKE_CLASSES: [&str; 4] = ["0A", "21", "22", "42"];

struct PostgresDatabase {
    options: PgConnectOptions,
    /// Whether a model writes the SQL, and not the admin.
    is_untrusted: bool,
    pool: ConnectionPool<PgConnection>,
}

/// Nothing connects until the first query.
pub(super) fn open(url: &str) -> Result<Arc<dyn SqlDatabase>> {
    let options = PgConnectOptions::from_str(url)
        .context("the PostgreSQL URL")?
        .application_name("onlooker")
        .statement_cache_capacity(0)
        // A logged statement would show what a model asked.
        .disable_statement_logging();
    Ok(Arc::new(PostgresDatabase {
        options,
        is_untrusted: false,
        pool: ConnectionPool::new(),
    }))
}

#[async_trait]
impl SqlDatabase for PostgresDatabase {
    async fn select(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Aged<Table>> {
        let _slot = self.pool.slot().await?;
        let mut connection = self.begin_with_cursor(sql, arguments, limits).await?;
        let table = cursor::fetch(&mut connection, limits)
            .await
            .map_err(|error| explain(error, limits))?;
        // Otherwise the connection is closed. That also rolls back, without waiting for rows that nobody wants.
        if !table.truncated {
            self.roll_back(connection).await;
        }
        Ok(Aged::fresh(table))
    }

    async fn check(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Vec<String>> {
        let _slot = self.pool.slot().await?;
        let mut connection = self.begin_with_cursor(sql, arguments, limits).await?;
        let columns = cursor::columns(&mut connection).await?;
        self.roll_back(connection).await;
        Ok(columns)
    }

    async fn schema(&self) -> Result<Schema> {
        let mut connection = self.begin(&QueryLimits::default()).await?;
        role::read_schema(&mut connection).await
    }

    /// Grants are what enforce it, so the role must be able to read `listed` and do nothing more.
    async fn restricted_to(&self, listed: &Schema) -> Result<Arc<dyn SqlDatabase>> {
        let mut connection = self.begin(&QueryLimits::default()).await?;
        role::check(&mut connection, listed).await?;
        Ok(Arc::new(Self {
            options: self.options.clone(),
            is_untrusted: true,
            pool: ConnectionPool::new(),
        }))
    }

    fn dialect(&self) -> &'static str {
        "PostgreSQL SELECT (name the columns, not *)"
    }
}

impl PostgresDatabase {
    /// A connection in a READ ONLY transaction.
    async fn begin(&self, limits: &QueryLimits) -> Result<PgConnection> {
        let milliseconds = limits.time.as_millis().clamp(1, i32::MAX as u128);
        let begin = format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds}; SET LOCAL cursor_tuple_fraction = 1; \
             SET LOCAL standard_conforming_strings = on; SET LOCAL intervalstyle = iso_8601"
        );
        // An idle connection may have been closed by a restart.
        while let Some(mut idle) = self.pool.take() {
            if idle.execute(AssertSqlSafe(begin.as_str())).await.is_ok() {
                return Ok(idle);
            }
        }
        let mut connection = tokio::time::timeout(CONNECT_TIME, self.options.connect())
            .await
            .map_err(|_| Unreachable("PostgreSQL does not answer".into()))?
            .map_err(|error| explain(error, limits))?;
        connection
            .execute(AssertSqlSafe(begin))
            .await
            .map_err(|error| explain(error, limits))?;
        Ok(connection)
    }

    /// Begins a transaction, screens `sql`, and declares the cursor for it.
    async fn begin_with_cursor(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<PgConnection> {
        let mut connection = self.begin(limits).await?;
        let mut select = with_numbered_parameters(lexer::without_ending(sql), arguments);
        if self.is_untrusted {
            screen::check_text(&select)?;
        }
        screen::check_functions(&mut connection, &select, self.is_untrusted).await?;
        if self.is_untrusted {
            select = screen::with_row_cap(&select, limits.bytes);
        }
        cursor::declare(&mut connection, &select, arguments)
            .await
            .map_err(|error| explain(error, limits))?;
        Ok(connection)
    }

    async fn roll_back(&self, mut connection: PgConnection) {
        // Advisory locks outlive a rollback.
        let reset = "ROLLBACK; SELECT pg_advisory_unlock_all()";
        if connection.execute(reset).await.is_ok() {
            self.pool.give_back(connection);
        }
    }
}

/// `sql` with each `:name` as a numbered parameter, cast to its type.
fn with_numbered_parameters(sql: &str, arguments: &Arguments) -> String {
    let mut numbered = String::with_capacity(sql.len());
    for (kind, text) in lexer::tokens(sql) {
        if kind == TokenKind::Parameter
            && let Some(at) = arguments
                .values
                .iter()
                .position(|(name, _)| *name == text[1..])
        {
            numbered += &format!("(${}::{})", at + 1, sql_type(arguments.types[at]));
        } else {
            numbered += text;
        }
    }
    numbered
}

fn sql_type(param_type: ParamType) -> &'static str {
    match param_type {
        ParamType::String => "text",
        ParamType::Integer => "bigint",
        ParamType::Number => "numeric",
        ParamType::Boolean => "boolean",
        ParamType::Date => "date",
    }
}

fn explain(error: sqlx::Error, limits: &QueryLimits) -> anyhow::Error {
    let Some(refusal) = error.as_database_error() else {
        return Unreachable(format!("PostgreSQL cannot be reached: {error}")).into();
    };
    let code = refusal.code().unwrap_or_default();
    if code == QUERY_CANCELED {
        QueryError::Time(limits.time).into()
    } else if OUTAGE_CLASSES.iter().any(|class| code.starts_with(class)) {
        Unreachable(refusal.message().into()).into()
    } else if refusal.message().contains(screen::ROW_TOO_BIG) {
        anyhow!("one row is over {} bytes", limits.bytes)
    } else if MISTAKE_CLASSES.iter().any(|class| code.starts_with(class)) {
        QueryError::Sql(refusal.message().into()).into()
    } else {
        anyhow!("{}", refusal.message())
    }
}
