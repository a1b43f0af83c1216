//! Reads a few rows of each table. They are looked at, and are never written or shown.

use std::time::Duration;

use anyhow::Result;
use tabular::{CellRef, QueryError, QueryLimits};

use super::plan::{Currencies, PlannedColumn, PlannedTable, Reason};
use crate::params::Arguments;
use crate::source::database::SqlDatabase;
use crate::source::schema::{TableSchema, TypeFamily};
use crate::unreachable::Unreachable;

const SAMPLE_ROWS: usize = 200;
/// No column of flags or currencies has this many values.
const MAX_DISTINCT: usize = SAMPLE_ROWS - 1;
const MAX_VALUE_CHARS: usize = 2_000;
const LIMITS: QueryLimits = QueryLimits {
    time: Duration::from_secs(3),
    memory: 64 << 20,
    rows: SAMPLE_ROWS,
    bytes: 2 << 20,
};

/// The table with its sample. What the role may not read is left out, if `has_grants` says that it may read anything.
pub(super) async fn plan(
    database: &dyn SqlDatabase,
    stored: TableSchema,
    has_grants: bool,
) -> Result<PlannedTable> {
    let mut columns = Vec::new();
    for column in &stored.columns {
        let is_foreign_key = stored
            .foreign_keys
            .iter()
            .any(|key| key.columns.contains(&column.name));
        columns.push(PlannedColumn {
            stored: column.clone(),
            values: Vec::new(),
            is_in_key: column.is_key || is_foreign_key,
            is_id: false,
            deletion: None,
            left_out: (has_grants && !column.is_granted).then_some(Reason::NotGranted),
        });
    }
    let mut table = PlannedTable {
        stored,
        columns,
        sampled_rows: 0,
        sampling_error: None,
        currencies: Currencies::NoColumn,
    };
    if let Err(error) = sample(database, &mut table).await {
        if error.is::<Unreachable>() {
            return Err(error);
        }
        // A slow view can still be queried, and a policy can be added later.
        let is_slow = matches!(error.downcast_ref(), Some(QueryError::Time(_)));
        if !is_slow && !table.stored.has_row_security {
            table.leave_out(Reason::Unreadable);
        }
        table.sampling_error = Some(format!("{error:#}"));
    }
    Ok(table)
}

async fn sample(database: &dyn SqlDatabase, table: &mut PlannedTable) -> Result<()> {
    let is_readable = |column: &&mut PlannedColumn| {
        column.stored.is_granted && column.stored.family() != TypeFamily::Bytes
    };
    let columns: Vec<&mut PlannedColumn> = table.columns.iter_mut().filter(is_readable).collect();
    if columns.is_empty() {
        return Ok(());
    }
    let as_text = |column: &&mut PlannedColumn| {
        format!(
            "substr(CAST({} AS text), 1, {MAX_VALUE_CHARS})",
            column.stored.sql_name
        )
    };
    let items: Vec<String> = columns.iter().map(as_text).collect();
    let sql = format!(
        "SELECT {} FROM {} LIMIT {SAMPLE_ROWS}",
        items.join(", "),
        table.stored.sql_name
    );
    let rows = database
        .select(&sql, &Arguments::default(), &LIMITS)
        .await?
        .table;
    for (at, column) in columns.into_iter().enumerate() {
        column.values = rows
            .column(at)
            .filter_map(CellRef::as_text)
            .map(str::to_owned)
            .collect();
    }
    table.sampled_rows = rows.rows.len();
    Ok(())
}

/// Whether any row meets the condition. It is None if that cannot be told in time.
pub(super) async fn has_row(
    database: &dyn SqlDatabase,
    table: &PlannedTable,
    condition: &str,
) -> Option<bool> {
    let from = &table.stored.sql_name;
    let sql = format!("SELECT 1 FROM {from} WHERE {condition} LIMIT 1");
    let found = database.select(&sql, &Arguments::default(), &LIMITS).await;
    Some(!found.ok()?.table.rows.is_empty())
}

/// Every value of a column that has few, in lower case. It is None if it has many, or they cannot be read in time.
pub(super) async fn all_values(
    database: &dyn SqlDatabase,
    table: &PlannedTable,
    column: &PlannedColumn,
) -> Option<Vec<String>> {
    let name = &column.stored.sql_name;
    let from = &table.stored.sql_name;
    let sql = format!(
        "SELECT lower(CAST(found AS text)) \
         FROM (SELECT DISTINCT {name} AS found FROM {from} WHERE {name} IS NOT NULL LIMIT {MAX_DISTINCT}) AS few"
    );
    let found = database.select(&sql, &Arguments::default(), &LIMITS).await;
    let rows = found.ok()?.table;
    if rows.truncated || rows.rows.len() == MAX_DISTINCT {
        return None;
    }
    let values = rows.column(0).filter_map(CellRef::as_text);
    Some(values.map(str::to_owned).collect())
}
