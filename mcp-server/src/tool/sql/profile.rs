//! What a table's rows hold: how many there are, the values of columns that have few, ranges of dates, and JSON keys.
//!
//! It reads as a model's SQL does, so it sees only listed columns and wanted rows. Each line about a column is
//! `name: …`, which is a form that a host's `[redact] fields` masks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::civil::Date;
use moka::future::Cache;
use serde_json::{Map, Value};
use tabular::{CellRef, QueryLimits, Table};

use super::description::literal;
use super::table_set::TableSet;
use crate::params::Arguments;
use crate::source::listed_table::{ListedColumn, ListedTable};
use crate::source::schema::TypeFamily;

const KEPT_FOR: Duration = Duration::from_mins(5);
const MAX_KEPT: u64 = 5_000;
const SAMPLE_ROWS: usize = 1_000;
/// How many rows are read for the values that the sample missed.
const SCAN_ROWS: u64 = 250_000;
/// A larger table is not counted, since that would only run out of time.
const MAX_ROWS_TO_COUNT: u64 = 3_000_000;
const MAX_SAMPLED_CHARS: usize = 2_000;
const MAX_VALUES: usize = 25;
const MAX_VALUE_CHARS: usize = 60;
const MAX_JSON_KEYS: usize = 40;
const DATE_LENGTH: usize = "2000-01-01".len();
const LIMITS: QueryLimits = QueryLimits {
    time: Duration::from_secs(1),
    memory: 64 << 20,
    rows: SAMPLE_ROWS,
    bytes: 4 << 20,
};

/// Recent profiles, by the table's position and the version of the sheets or snapshots.
pub(super) struct ProfileCache(Cache<(usize, String), Arc<str>>);

/// The first rows of a table, as text.
struct TableSample<'a> {
    columns: Vec<&'a ListedColumn>,
    rows: Table,
    /// Whether they are all that the table has.
    is_whole: bool,
    /// What the database says of them, such as that policies may hide some.
    notes: Vec<String>,
}

/// What a column's sampled values are.
enum SampledValues {
    Dates { first: String, last: String },
    JsonKeys(BTreeSet<String>),
    Few(BTreeSet<String>),
}

impl ProfileCache {
    pub fn new() -> Self {
        Self(
            Cache::builder()
                .time_to_live(KEPT_FOR)
                .max_capacity(MAX_KEPT)
                .build(),
        )
    }

    /// The profile of the table at this position, or why there is none.
    pub async fn lines(&self, set: &TableSet, at: usize) -> Arc<str> {
        let version = set
            .database
            .memory_version()
            .await
            .unwrap_or_default()
            .stamp();
        let profile = Box::pin(async { profile(set, &set.tables[at]).await.map(Arc::from) });
        let kept = self.0.try_get_with((at, version), profile).await;
        // An error can quote a value, but only of a listed column.
        kept.unwrap_or_else(|error| {
            format!(
                "Its rows could not be sampled: {:.300}",
                format!("{error:#}")
            )
            .into()
        })
    }
}

async fn profile(set: &TableSet, table: &ListedTable) -> Result<String> {
    let sample = TableSample::take(set, table).await?;
    let mut found = Vec::new();
    for (at, column) in sample.columns.iter().enumerate() {
        let values: Vec<&str> = sample
            .rows
            .column(at)
            .filter_map(CellRef::as_text)
            .collect();
        if let Some(values) = SampledValues::of(&values) {
            found.push((*column, values));
        }
    }

    let mut row_count = Some(sample.rows.rows.len() as u64);
    if !sample.is_whole {
        row_count = count_and_widen_dates(set, table, &mut found).await;
    }
    let mut lines = vec![match (row_count, table.stored.estimated_rows) {
        (Some(1), _) => "1 row.".to_owned(),
        (Some(count), _) => format!("{count} rows."),
        (None, Some(estimate)) => format!("About {estimate} rows."),
        (None, None) => format!("Over {} rows.", sample.rows.rows.len()),
    }];
    lines.extend_from_slice(&sample.notes);
    for (column, values) in found {
        let said = match values {
            SampledValues::Dates { first, last } if row_count.is_some() => {
                format!("from {first} to {last}")
            }
            SampledValues::Dates { first, last } => {
                format!("from {first} to {last} in a sample, and maybe beyond")
            }
            SampledValues::JsonKeys(keys) => format!("JSON with keys such as {}", listed(&keys)),
            SampledValues::Few(values) if sample.is_whole => format!("one of {}", listed(&values)),
            SampledValues::Few(sampled) => match scan_values(set, table, column).await {
                Some(values) if values.len() > MAX_VALUES => continue,
                Some(values) if row_count.is_some_and(|count| count <= SCAN_ROWS) => {
                    format!("one of {}", listed(&values))
                }
                values => format!("in a sample, {}", listed(&values.unwrap_or(sampled))),
            },
        };
        lines.push(format!(
            "{}: {said}",
            column.name.replace(|c: char| !c.is_alphanumeric(), "_")
        ));
    }
    Ok(lines.join("\n"))
}

impl<'a> TableSample<'a> {
    async fn take(set: &TableSet, table: &'a ListedTable) -> Result<Self> {
        let is_worth_sampling = |column: &&ListedColumn| {
            use TypeFamily::{Date, Json, Text, Untyped};
            column.minor_units.is_none()
                && column.labels.is_empty()
                && [Date, Json, Text, Untyped].contains(&column.stored.family())
        };
        let columns: Vec<&ListedColumn> = table.columns.iter().filter(is_worth_sampling).collect();
        let mut items: Vec<String> = columns.iter().map(|column| as_text(column)).collect();
        items.push("1".into());
        let sql = format!(
            "SELECT {} FROM {} LIMIT {}",
            items.join(", "),
            table.stored.sql_name,
            SAMPLE_ROWS + 1
        );
        let found = set
            .database
            .select(&sql, &Arguments::default(), &LIMITS)
            .await?;
        Ok(Self {
            columns,
            is_whole: !found.table.truncated,
            rows: found.table,
            notes: found.notes,
        })
    }
}

impl SampledValues {
    /// None if there is nothing short to say of them.
    fn of(values: &[&str]) -> Option<Self> {
        let distinct: BTreeSet<&str> = values.iter().copied().collect();
        let first = distinct.first()?;
        let last = distinct.last()?;
        if distinct.iter().all(|value| day_of(value).is_some()) {
            // The first is given whole, to show how they are written.
            return Some(Self::Dates {
                first: format!("{first:.MAX_VALUE_CHARS$}"),
                last: day_of(last)?.to_owned(),
            });
        }
        let mut keys = BTreeSet::new();
        for value in distinct.iter().filter(|value| value.starts_with('{')) {
            let object: Map<String, Value> = serde_json::from_str(value).unwrap_or_default();
            keys.extend(object.into_iter().map(|(key, _)| key));
        }
        if !keys.is_empty() {
            // So many keys are data, such as ids or addresses, and not the names of fields.
            return (keys.len() <= MAX_JSON_KEYS).then_some(Self::JsonKeys(keys));
        }
        let are_few = distinct.len() <= MAX_VALUES
            && distinct
                .iter()
                .all(|value| value.chars().count() <= MAX_VALUE_CHARS);
        are_few.then(|| Self::Few(distinct.into_iter().map(str::to_owned).collect()))
    }
}

/// Counts all the rows, and puts their first and last dates in place of the sample's. None if that takes too long.
async fn count_and_widen_dates(
    set: &TableSet,
    table: &ListedTable,
    found: &mut [(&ListedColumn, SampledValues)],
) -> Option<u64> {
    if table
        .stored
        .estimated_rows
        .is_some_and(|rows| rows > MAX_ROWS_TO_COUNT)
    {
        return None;
    }
    let mut items = vec!["count(*)".to_owned()];
    let mut ends = Vec::new();
    for (column, values) in found {
        if let SampledValues::Dates { first, last } = values {
            items.extend(["min", "max"].map(|end| format!("{end}({})", column.sql_name)));
            ends.extend([first, last]);
        }
    }
    let totals = select(
        set,
        &format!("SELECT {} FROM {}", items.join(", "), table.stored.sql_name),
    )
    .await
    .ok()?;
    let mut cells = totals.rows.iter().next()?.cells();
    let count = cells.next()?.as_digits()?.parse().ok()?;
    for (end, cell) in ends.into_iter().zip(cells) {
        *end = format!("{:.MAX_VALUE_CHARS$}", cell.to_string());
    }
    Some(count)
}

/// The column's values among many rows, up to one more than are shown. None if that takes too long.
async fn scan_values(
    set: &TableSet,
    table: &ListedTable,
    column: &ListedColumn,
) -> Option<BTreeSet<String>> {
    let sql = distinct_values_sql(table, column, MAX_VALUES + 1);
    let rows = select(set, &sql).await.ok()?;
    Some(
        rows.column(0)
            .filter_map(CellRef::as_text)
            .map(str::to_owned)
            .collect(),
    )
}

/// A query for up to `limit` of the column's values, from a bounded number of rows.
pub(super) fn distinct_values_sql(
    table: &ListedTable,
    column: &ListedColumn,
    limit: usize,
) -> String {
    let name = &column.sql_name;
    format!(
        "SELECT DISTINCT {} FROM (SELECT {name} FROM {} LIMIT {SCAN_ROWS}) s WHERE {name} IS NOT NULL LIMIT {limit}",
        as_text(column),
        table.stored.sql_name
    )
}

async fn select(set: &TableSet, sql: &str) -> Result<Table> {
    Ok(set
        .database
        .select(sql, &Arguments::default(), &LIMITS)
        .await?
        .table)
}

fn as_text(column: &ListedColumn) -> String {
    format!(
        "substr(CAST({} AS text), 1, {MAX_SAMPLED_CHARS})",
        column.sql_name
    )
}

fn day_of(value: &str) -> Option<&str> {
    value
        .get(..DATE_LENGTH)
        .filter(|day| day.as_bytes()[4] == b'-' && day.parse::<Date>().is_ok())
}

/// A line break or a closing brace would end the part of the line that a host masks.
fn listed(values: &BTreeSet<String>) -> String {
    let shown = |value: &String| {
        literal(&format!(
            "{:.MAX_VALUE_CHARS$}",
            value.replace(['\n', '\r', '}'], " ")
        ))
    };
    values.iter().map(shown).collect::<Vec<_>>().join(", ")
}
