//! PostgreSQL: one statement, in a READ ONLY transaction that is always rolled back.
//!
//! The statement is declared as a cursor through the extended protocol, which takes one statement, and a
//! cursor takes only a SELECT without writing parts. Fetching from it gives every type as exact text.

mod role;
mod screen;

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Executor, Row, SqlSafeStr, Statement};
use tabular::{Cell, Limits, QueryError, RowCollector, Table};

use super::lexer::{
    TokenKind, {self},
};
use super::pool::Pool;
use super::schema::Schema;
use crate::params::{Arguments, ParamType, without_nulls};
use crate::unreachable::Unreachable;

const CONNECT_TIME: Duration = Duration::from_secs(5);
const QUERY_CANCELED: &str = "57014";

pub(crate) struct Postgres {
    options: PgConnectOptions,
    /// Whether a model writes the SQL, and not the admin.
    untrusted: bool,
    pool: Pool<PgConnection>,
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let options = PgConnectOptions::from_str(url).context("the PostgreSQL URL")?;
        // A logged statement would show what a model asked.
        let options = options
            .application_name("onlooker")
            .statement_cache_capacity(0)
            .disable_statement_logging();
        Ok(Self {
            options,
            untrusted: false,
            pool: Pool::new(),
        })
    }

    /// The same database for a model's own SQL, provided that the role can read `listed` and do nothing more.
    pub async fn restricted_to(&self, listed: &Schema) -> Result<Self> {
        let mut connection = self.begin(&Limits::default()).await?;
        role::check(&mut connection, listed).await?;
        Ok(Self {
            options: self.options.clone(),
            untrusted: true,
            pool: Pool::new(),
        })
    }

    pub async fn schema(&self) -> Result<Schema> {
        role::read_schema(&mut self.begin(&Limits::default()).await?).await
    }

    pub async fn check(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &Limits,
    ) -> Result<Vec<String>> {
        let mut connection = self.begin(limits).await?;
        self.declare(&mut connection, sql, arguments, limits)
            .await?;
        let columns = cursor_columns(&mut connection).await?;
        self.roll_back(connection).await;
        Ok(columns)
    }

    pub async fn select(&self, sql: &str, arguments: &Arguments, limits: &Limits) -> Result<Table> {
        let _slot = self.pool.slot().await?;
        let mut connection = self.begin(limits).await?;
        self.declare(&mut connection, sql, arguments, limits)
            .await?;
        let table = fetch(&mut connection, limits)
            .await
            .map_err(|error| explain(error, limits))?;
        // Closing also rolls back, and does not wait for rows that nobody wants.
        if !table.truncated {
            self.roll_back(connection).await;
        }
        Ok(table)
    }

    async fn begin(&self, limits: &Limits) -> Result<PgConnection> {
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
        let mut connection = (tokio::time::timeout(CONNECT_TIME, self.options.connect()).await)
            .map_err(|_| Unreachable("PostgreSQL does not answer".into()))?
            .map_err(|error| explain(error, limits))?;
        connection
            .execute(AssertSqlSafe(begin))
            .await
            .map_err(|error| explain(error, limits))?;
        Ok(connection)
    }

    async fn declare(
        &self,
        connection: &mut PgConnection,
        sql: &str,
        arguments: &Arguments,
        limits: &Limits,
    ) -> Result<()> {
        let mut select = numbered(lexer::without_ending(sql), arguments);
        if self.untrusted {
            screen::check_text(&select)?;
        }
        screen::check_functions(connection, &select, self.untrusted).await?;
        if self.untrusted {
            select = screen::with_row_cap(&select, limits.bytes);
        }
        let mut declare = sqlx::query(AssertSqlSafe(format!(
            "DECLARE answer NO SCROLL CURSOR FOR {select}"
        )));
        for (_, value) in &arguments.values {
            declare = declare.bind((*value != Cell::Null).then(|| value.to_string()));
        }
        connection
            .execute(declare.persistent(false))
            .await
            .map(drop)
            .map_err(|error| explain(error, limits))
    }

    async fn roll_back(&self, mut connection: PgConnection) {
        // Advisory locks outlive a rollback.
        if connection
            .execute("ROLLBACK; SELECT pg_advisory_unlock_all()")
            .await
            .is_ok()
        {
            self.pool.give_back(connection);
        }
    }
}

/// `sql` with each `:name` as a numbered parameter of its type.
fn numbered(sql: &str, arguments: &Arguments) -> String {
    let piece = |(token, text): (TokenKind, &str)| {
        let named =
            |(name, _): &(String, Cell)| token == TokenKind::Parameter && *name == text[1..];
        let Some(at) = arguments.values.iter().position(named) else {
            return text.to_owned();
        };
        let kind = match arguments.types[at] {
            ParamType::String => "text",
            ParamType::Integer => "bigint",
            ParamType::Number => "numeric",
            ParamType::Boolean => "boolean",
            ParamType::Date => "date",
        };
        format!("(${}::{kind})", at + 1)
    };
    lexer::tokens(sql).map(piece).collect()
}

async fn fetch(connection: &mut PgConnection, limits: &Limits) -> sqlx::Result<Table> {
    let count = limits.rows.saturating_add(1).min(i32::MAX as usize);
    let (mut collector, mut columns) = (RowCollector::new(limits), None);
    let mut rows = connection.fetch(AssertSqlSafe(format!("FETCH {count} FROM answer")));
    while let Some(row) = rows.try_next().await? {
        columns.get_or_insert_with(|| names(row.columns()));
        if !collector.push((0..row.len()).map(|at| cell(&row, at))) {
            break;
        }
    }
    drop(rows);
    Ok(collector.finish(match columns {
        Some(columns) => columns,
        None => cursor_columns(connection).await?,
    }))
}

async fn cursor_columns(connection: &mut PgConnection) -> sqlx::Result<Vec<String>> {
    Ok(names(
        connection
            .prepare("FETCH 1 FROM answer".into_sql_str())
            .await?
            .columns(),
    ))
}

fn names(columns: &[impl Column]) -> Vec<String> {
    columns
        .iter()
        .map(|column| column.name().to_owned())
        .collect()
}

fn cell(row: &PgRow, at: usize) -> Cell {
    const BOOLEAN: u32 = 16;
    const NUMBERS: [u32; 7] = [20, 21, 23, 26, 700, 701, 1700];
    const JSON: [u32; 2] = [114, 3802];
    const BYTES: u32 = 17;
    const TIMESTAMPS: [u32; 2] = [1114, 1184];

    let Ok(Some(text)) = row.try_get_unchecked::<Option<&str>, _>(at) else {
        return Cell::Null;
    };
    let typed = match row.column(at).type_info().oid().map_or(0, |oid| oid.0) {
        BOOLEAN => Some(Cell::Bool(text == "t")),
        BYTES => Some(Cell::Text(format!(
            "<{} bytes>",
            text.len().saturating_sub(2) / 2
        ))),
        oid if NUMBERS.contains(&oid) => text.parse().ok().map(Cell::Number),
        oid if JSON.contains(&oid) => serde_json::from_str(text)
            .ok()
            .map(|json| without_nulls(json).into()),
        oid if TIMESTAMPS.contains(&oid) => {
            let iso = text.replacen(' ', "T", 1);
            Some(Cell::Text(
                iso.strip_suffix("+00")
                    .map(|utc| format!("{utc}Z"))
                    .unwrap_or(iso),
            ))
        }
        _ => None,
    };
    typed.unwrap_or_else(|| Cell::Text(text.to_owned()))
}

fn explain(error: sqlx::Error, limits: &Limits) -> anyhow::Error {
    let Some(refusal) = error.as_database_error() else {
        return Unreachable(format!("PostgreSQL cannot be reached: {error}")).into();
    };
    match refusal.code().as_deref().unwrap_or("") {
        QUERY_CANCELED => QueryError::Time(limits.time).into(),
        // Out of resources, or starting or stopping.
        code if code.starts_with("53") || code.starts_with("57") => {
            Unreachable(refusal.message().into()).into()
        }
        _ if refusal.message().contains(screen::ROW_TOO_BIG) => {
            anyhow!("one row is over {} bytes", limits.bytes)
        }
        _ => anyhow!("{}", refusal.message()),
    }
}
