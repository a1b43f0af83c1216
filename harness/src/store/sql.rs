//! Values and SQL text as both databases take them.

use std::sync::Arc;

use jiff::Timestamp;
use sqlx::any::{AnyArguments, AnyRow, AnyTypeInfoKind};
use sqlx::{Any, AssertSqlSafe, Column, Row, SqlSafeStr, SqlStr};

/// A statement with its values bound.
pub type Query<'a> = sqlx::query::Query<'a, Any, AnyArguments>;

/// One column's value. PostgreSQL needs to know the type of a NULL.
#[derive(Clone, Debug, PartialEq)]
pub enum SqlValue {
    Int(Option<i64>),
    Text(Option<String>),
}

/// Binds the values in order, after any that are bound already.
pub fn bind_all<'a>(query: Query<'a>, values: &[SqlValue]) -> Query<'a> {
    values.iter().fold(query, |query, value| match value {
        SqlValue::Int(number) => query.bind(*number),
        SqlValue::Text(text) => query.bind(text.as_deref()),
    })
}

/// PostgreSQL cannot hold a NUL in text.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// SQL that was built from the program's own constants.
pub fn composed(text: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(text)).into_sql_str()
}

/// A list of placeholders such as `$1, $2`, whose numbers start after `skipped`.
pub fn placeholders(skipped: usize, count: usize) -> String {
    (1..=count)
        .map(|number| format!("${}", skipped + number))
        .collect::<Vec<_>>()
        .join(", ")
}

/// A time as it is stored: UTC in whole seconds, so that text order is time order.
pub fn stored_time(time: Timestamp) -> String {
    format!("{time:.0}")
}

impl SqlValue {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Int(None) | Self::Text(None))
    }
    /// A column's value, by the type that its table declares.
    pub fn of(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        match row.column(index).type_info().kind() {
            AnyTypeInfoKind::BigInt | AnyTypeInfoKind::Integer => row.try_get(index).map(Self::Int),
            _ => row.try_get(index).map(Self::Text),
        }
    }
}

impl From<i64> for SqlValue {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl From<Option<&str>> for SqlValue {
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.map(storable))
    }
}

impl From<&str> for SqlValue {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<&String> for SqlValue {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Timestamp> for SqlValue {
    fn from(time: Timestamp) -> Self {
        Self::Text(Some(stored_time(time)))
    }
}
