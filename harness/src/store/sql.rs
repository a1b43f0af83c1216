//! Statements and rows that belong to no one driver, so that each change is written once for both databases.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use sqlx::any::{AnyArguments, AnyRow, AnyTypeInfoKind};
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe, Column, Executor, Row as _, SqlSafeStr, SqlStr};

/// A column's value. PostgreSQL needs to know the type of a NULL.
#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Int(Option<i64>),
    Text(Option<String>),
}

/// SQL with the values of its `$1`, `$2` and so on.
pub struct Statement<'a> {
    pub(super) text: SqlStr,
    pub(super) values: Vec<Cow<'a, Field>>,
}

pub struct Row(pub(super) Vec<Field>);

pub fn sql<'a>(text: impl SqlSafeStr) -> Statement<'a> {
    Statement {
        text: text.into_sql_str(),
        values: Vec::new(),
    }
}

/// SQL that was built from the program's own constants.
pub fn composed(text: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(text)).into_sql_str()
}

/// `$1, $2, …`, starting after `skipped`.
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

impl<'a> Statement<'a> {
    pub fn bind(mut self, value: impl Into<Field>) -> Self {
        self.values.push(Cow::Owned(value.into()));
        self
    }

    pub fn bind_all(mut self, values: &'a [Field]) -> Self {
        self.values.extend(values.iter().map(Cow::Borrowed));
        self
    }

    pub async fn execute(self, on: impl Executor<'_, Database = Any>) -> Result<u64> {
        Ok(self.query().execute(on).await?.rows_affected())
    }

    pub async fn fetch(self, on: impl Executor<'_, Database = Any>) -> Result<Vec<Row>> {
        self.query()
            .fetch_all(on)
            .await?
            .iter()
            .map(Row::of)
            .collect()
    }

    fn query(self) -> Query<'static, Any, AnyArguments> {
        self.values
            .iter()
            .fold(sqlx::query(self.text), |query, value| match &**value {
                Field::Int(number) => query.bind(*number),
                Field::Text(text) => query.bind(text.as_deref()),
            })
    }
}

impl Row {
    pub fn of(row: &AnyRow) -> Result<Self> {
        Ok(Self(
            (0..row.len())
                .map(|index| Field::of(row, index))
                .collect::<sqlx::Result<_>>()?,
        ))
    }

    pub fn int(&self, column: usize) -> Result<i64> {
        let Some(Field::Int(Some(number))) = self.0.get(column) else {
            bail!("column {column} is no integer")
        };
        Ok(*number)
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        let Some(Field::Text(Some(text))) = self.0.get(column) else {
            bail!("column {column} is no text")
        };
        Ok(text)
    }
}

impl Field {
    /// A column's value, by the type that its table declares.
    pub fn of(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        match row.column(index).type_info().kind() {
            AnyTypeInfoKind::BigInt | AnyTypeInfoKind::Integer => row.try_get(index).map(Self::Int),
            _ => row.try_get(index).map(Self::Text),
        }
    }
}

impl From<i64> for Field {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl From<Option<&str>> for Field {
    /// PostgreSQL cannot hold a NUL in text.
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.map(|text| text.replace('\0', "\u{fffd}")))
    }
}

impl From<&str> for Field {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<&String> for Field {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Timestamp> for Field {
    fn from(time: Timestamp) -> Self {
        Self::Text(Some(stored_time(time)))
    }
}
