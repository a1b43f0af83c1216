//! PostgreSQL: one statement, in a READ ONLY transaction that is always rolled back.
//!
//! The statement is declared as a cursor through the extended protocol, which takes one statement, and a
//! cursor takes only a SELECT without writing parts. Fetching from it gives every type as exact text.

mod catalogue;
mod cursor;
mod definers;
mod grants;
mod role;
mod row_security;
mod screen;
mod stand_ins;

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};
use tabular::{QueryError, QueryLimits};

use super::database::SqlDatabase;
use super::dialect::SqlDialect;
use super::lexer::{self, TokenKind};
use super::listed_table::ListedTable;
use super::pool::ConnectionPool;
use super::schema::Schema;
use crate::found::FoundRows;
use crate::params::{Arguments, ParamType};
use crate::unreachable::Unreachable;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// The error code of a statement that ran out of time.
const QUERY_CANCELED: &str = "57014";
/// The error code of a statement that the role has no right to run.
const NOT_PERMITTED: &str = "42501";
/// The classes of error codes for a server that is out of resources, and one that is starting or stopping.
const OUTAGE_CLASSES: [&str; 2] = ["53", "57"];

/// The classes for a query that is unsupported, gives too many rows, meets a bad value, or does not compile.
const MISTAKE_CLASSES: [&str; 4] = ["0A", "21", "22", "42"];

struct PostgresDatabase {
    options: PgConnectOptions,
    zone_name: String,
    /// Set if a model writes the SQL, and not the admin.
    listed: Option<Vec<Arc<ListedTable>>>,
    /// The names of the listed tables that a model's SQL may not read for now.
    broken: Vec<String>,
    pool: ConnectionPool<PgConnection>,
}

/// A transaction whose cursor is declared.
struct OpenQuery {
    connection: PgConnection,
    /// The SELECT as it was sent.
    select: String,
}

/// The role lacks a right, or row-level security applies where it was told not to.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotPermitted(String);

/// What a transaction does about row-level security.
#[derive(Clone, Copy, PartialEq)]
enum Policies {
    /// A query fails if any policy would apply to it.
    Refuse,
    Apply,
}

/// Nothing connects until the first query.
pub(super) fn open(url: &str, zone_name: &str) -> Result<Arc<dyn SqlDatabase>> {
    let options = PgConnectOptions::from_str(url)
        .context("the PostgreSQL URL")?
        .application_name("onlooker")
        .statement_cache_capacity(0)
        // A logged statement would show what a model asked.
        .disable_statement_logging();
    Ok(Arc::new(PostgresDatabase {
        options,
        zone_name: zone_name.to_owned(),
        listed: None,
        broken: Vec::new(),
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
    ) -> Result<FoundRows> {
        let _slot = self.pool.slot().await?;
        // Refusing policies at first tells, at no cost to other queries, whether any applies.
        match self.fetch(sql, arguments, limits, Policies::Refuse).await {
            Err(error) if error.is::<NotPermitted>() => self
                .fetch(sql, arguments, limits, Policies::Apply)
                .await
                .map_err(explain_under_policies),
            outcome => outcome,
        }
    }

    async fn check(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Vec<String>> {
        let _slot = self.pool.slot().await?;
        let OpenQuery { mut connection, .. } = self
            .begin_with_cursor(sql, arguments, limits, Policies::Apply)
            .await?;
        let columns = cursor::columns(&mut connection).await?;
        self.roll_back(connection).await;
        Ok(columns)
    }

    async fn schema(&self) -> Result<Schema> {
        let mut connection = self.begin_in_catalogue().await?;
        let schema = catalogue::read_schema(&mut connection).await?;
        self.roll_back(connection).await;
        Ok(schema)
    }

    /// Grants are what enforce it, so the role must be able to read `listed` and do nothing more.
    async fn check_access(&self, listed: &[Arc<ListedTable>], source_name: &str) -> Result<()> {
        let mut connection = self.begin_in_catalogue().await?;
        let outcome = role::check(&mut connection, listed, source_name).await;
        self.roll_back(connection).await;
        outcome
    }

    fn restricted_to(
        &self,
        listed: &[Arc<ListedTable>],
        broken: &[String],
    ) -> Arc<dyn SqlDatabase> {
        Arc::new(Self {
            options: self.options.clone(),
            zone_name: self.zone_name.clone(),
            listed: Some(listed.to_vec()),
            broken: broken.to_vec(),
            pool: ConnectionPool::new(),
        })
    }

    fn dialect(&self) -> SqlDialect {
        SqlDialect::Postgres
    }
}

impl PostgresDatabase {
    async fn fetch(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
        policies: Policies,
    ) -> Result<FoundRows> {
        let OpenQuery {
            mut connection,
            select,
        } = self
            .begin_with_cursor(sql, arguments, limits, policies)
            .await?;
        let mut found = FoundRows::default();
        if policies == Policies::Apply {
            let names = stand_ins::table_names(&select);
            let note = row_security::note_on_open_query(&mut connection, &names).await?;
            found.notes.extend(note);
        }
        found.table = cursor::fetch(&mut connection, limits)
            .await
            .map_err(|error| explain(error, limits))?;
        // Otherwise the connection is closed. That also rolls back, without waiting for rows that nobody wants.
        if !found.table.truncated {
            self.roll_back(connection).await;
        }
        Ok(found)
    }

    /// The planner guesses high for queries of the catalogue, and would spend far longer compiling them than running them.
    async fn begin_in_catalogue(&self) -> Result<PgConnection> {
        let limits = QueryLimits::default();
        let mut connection = self.begin(&limits, Policies::Apply).await?;
        connection
            .execute("SET LOCAL jit = off")
            .await
            .map_err(|error| explain(error, &limits))?;
        Ok(connection)
    }

    /// A connection in a READ ONLY transaction.
    async fn begin(&self, limits: &QueryLimits, policies: Policies) -> Result<PgConnection> {
        let milliseconds = limits.time.as_millis().clamp(1, i32::MAX as u128);
        let begin = format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds}; SET LOCAL cursor_tuple_fraction = 1; \
             SET LOCAL standard_conforming_strings = on; SET LOCAL intervalstyle = iso_8601; \
             SET LOCAL timezone = '{}'; SET LOCAL row_security = {}",
            self.zone_name,
            policies == Policies::Apply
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
        policies: Policies,
    ) -> Result<OpenQuery> {
        let select = with_numbered_parameters(lexer::without_ending(sql), arguments);
        let Some(listed) = &self.listed else {
            return self
                .declare(&select, select.clone(), arguments, limits, policies)
                .await;
        };
        screen::check_text(&select)?;
        let tables = stand_ins::tables_named(&select, listed, &self.broken)?;
        let declare_with = |hidden: &[&ListedTable]| {
            let rewritten = screen::with_row_cap(&stand_ins::apply(&select, hidden), limits.bytes);
            self.declare(&select, rewritten, arguments, limits, policies)
        };
        let error = match declare_with(&tables).await {
            Err(error) if needs_stored_table(&error) => error,
            outcome => return outcome,
        };

        // A table with no rule has a stand-in only to hide columns, which its grants may do as well.
        let (with_rules, plain): (Vec<_>, Vec<_>) =
            tables.into_iter().partition(|table| table.has_rule());
        match declare_with(&with_rules).await {
            Ok(mut open) => {
                // The cursor has locked the tables, so no column can be added after this.
                if role::reads_only_listed(&mut open.connection, &plain).await? {
                    return Ok(open);
                }
                self.roll_back(open.connection).await;
                Err(error)
            }
            Err(other) if other.is::<NotPermitted>() && policies == Policies::Refuse => Err(other),
            Err(_) => Err(error),
        }
    }

    /// `written` is the caller's own SQL, and `select` is what runs in its place.
    async fn declare(
        &self,
        written: &str,
        select: String,
        arguments: &Arguments,
        limits: &QueryLimits,
        policies: Policies,
    ) -> Result<OpenQuery> {
        let mut connection = self.begin(limits, policies).await?;
        screen::check_functions(&mut connection, written, self.listed.is_some()).await?;
        match cursor::declare(&mut connection, &select, arguments).await {
            Ok(()) => Ok(OpenQuery { connection, select }),
            Err(error) => {
                self.roll_back(connection).await;
                Err(explain(error, limits))
            }
        }
    }

    async fn roll_back(&self, mut connection: PgConnection) {
        // Advisory locks outlive a rollback.
        let reset = "ROLLBACK; SELECT pg_advisory_unlock_all()";
        if connection.execute(reset).await.is_ok() {
            self.pool.give_back(connection);
        }
    }
}

/// A stand-in has no primary key to group by, and cannot be sampled.
fn needs_stored_table(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(QueryError::Sql(message)) => {
            message.contains("GROUP BY") || message.contains("TABLESAMPLE")
        }
        _ => false,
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
        ParamType::String | ParamType::List => "text",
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
    } else if code == NOT_PERMITTED {
        NotPermitted(refusal.message().into()).into()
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

/// The error of a query that failed without policies, and then with them.
fn explain_under_policies(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(QueryError::Sql(message)) if message.contains("configuration parameter") => {
            row_security::failing_policy(message)
        }
        // No policy was in the way. The query reads what the role may not.
        _ if error.is::<NotPermitted>() => QueryError::Sql(error.to_string()).into(),
        _ => error,
    }
}
