//! The one cursor of a transaction, and its rows as cells.

use futures::TryStreamExt;
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Column, Executor, Row, SqlSafeStr, Statement};
use tabular::{Cell, QueryLimits, RowCollector, Table};

use crate::json::without_nulls;
use crate::params::Arguments;

/// PostgreSQL's ids of its built-in types, which never change.
mod oid {
    pub const BOOL: u32 = 16;
    pub const BYTEA: u32 = 17;
    pub const INT8: u32 = 20;
    pub const INT2: u32 = 21;
    pub const INT4: u32 = 23;
    pub const OID: u32 = 26;
    pub const JSON: u32 = 114;
    pub const FLOAT4: u32 = 700;
    pub const FLOAT8: u32 = 701;
    pub const MONEY: u32 = 790;
    pub const TIMESTAMP: u32 = 1114;
    pub const TIMESTAMPTZ: u32 = 1184;
    pub const NUMERIC: u32 = 1700;
    pub const JSONB: u32 = 3802;
}

/// Arguments are bound as text, so `select` must cast each to its type.
pub(super) async fn declare(
    connection: &mut PgConnection,
    select: &str,
    arguments: &Arguments,
) -> sqlx::Result<()> {
    let sql = format!("DECLARE answer NO SCROLL CURSOR FOR {select}");
    let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
    for (_, value) in &arguments.values {
        let text = match value {
            Cell::Null => None,
            value => Some(value.to_string()),
        };
        query = query.bind(text);
    }
    connection.execute(query).await?;
    Ok(())
}

pub(super) async fn fetch(
    connection: &mut PgConnection,
    limits: &QueryLimits,
) -> sqlx::Result<Table> {
    // One row more than the cap shows whether any was left out.
    let count = limits.rows.saturating_add(1).min(i32::MAX as usize);
    let mut collector = RowCollector::new(limits);
    let mut names = None;
    let mut rows = connection.fetch(AssertSqlSafe(format!("FETCH {count} FROM answer")));
    while let Some(row) = rows.try_next().await? {
        if names.is_none() {
            names = Some(column_names(row.columns()));
        }
        if !collector.push((0..row.len()).map(|at| cell(&row, at))) {
            break;
        }
    }
    drop(rows);
    let names = match names {
        Some(names) => names,
        None => columns(connection).await?,
    };
    Ok(collector.finish(names))
}

/// The names of the cursor's columns. No row is fetched.
pub(super) async fn columns(connection: &mut PgConnection) -> sqlx::Result<Vec<String>> {
    let statement = connection
        .prepare("FETCH 1 FROM answer".into_sql_str())
        .await?;
    Ok(column_names(statement.columns()))
}

fn column_names(columns: &[impl Column]) -> Vec<String> {
    columns
        .iter()
        .map(|column| column.name().to_owned())
        .collect()
}

fn cell(row: &PgRow, at: usize) -> Cell {
    let Ok(Some(text)) = row.try_get_unchecked::<Option<&str>, _>(at) else {
        return Cell::Null;
    };
    let type_id = row.column(at).type_info().oid();
    type_id
        .and_then(|type_id| typed_cell(text, type_id.0))
        .unwrap_or_else(|| Cell::Text(text.to_owned()))
}

/// None if the value is best left as the text that it is.
fn typed_cell(text: &str, type_id: u32) -> Option<Cell> {
    match type_id {
        oid::BOOL => Some(Cell::Bool(text == "t")),
        oid::BYTEA => {
            let hex_digits = text.len().saturating_sub(r"\x".len());
            Some(Cell::Text(format!("<{} bytes>", hex_digits / 2)))
        }
        oid::INT2 | oid::INT4 | oid::INT8 | oid::OID | oid::FLOAT4 | oid::FLOAT8 | oid::NUMERIC => {
            text.parse().ok().map(Cell::Number)
        }
        oid::JSON | oid::JSONB => {
            let json = serde_json::from_str(text).ok()?;
            Some(without_nulls(json).into())
        }
        oid::MONEY => money(text),
        oid::TIMESTAMP => Some(Cell::Text(text.replacen(' ', "T", 1))),
        oid::TIMESTAMPTZ => Some(Cell::Text(with_whole_offset(text.replacen(' ', "T", 1)))),
        _ => None,
    }
}

/// PostgreSQL leaves the minutes out of an offset such as `-05`, and SQLite cannot read a time without them.
fn with_whole_offset(time: String) -> String {
    if let Some(utc) = time.strip_suffix("+00") {
        return format!("{utc}Z");
    }
    let lacks_minutes = time
        .rfind(['+', '-'])
        .is_some_and(|sign| time.len() - sign == "-05".len());
    if lacks_minutes { time + ":00" } else { time }
}

/// The number in an amount such as `-$1,234.50` or `1.234,50 €`. None if it has no cents, since a point before three
/// digits means thousands in some places and a fraction in others.
fn money(text: &str) -> Option<Cell> {
    let amount = text.trim_matches(|c: char| !c.is_ascii_digit());
    let (whole, cents) = amount.rsplit_once(['.', ','])?;
    if cents.len() != 2 {
        return None;
    }
    let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
    let sign = if text.contains(['-', '(']) { "-" } else { "" };
    format!("{sign}{whole}.{cents}")
        .parse()
        .ok()
        .map(Cell::Number)
}
