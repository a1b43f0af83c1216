//! Turns what is known of deleted rows, units and dates into each table's settings.

use super::plan::{Deletion, PlannedColumn, PlannedTable};
use super::units::{self, AmountUnit, TableUnits};
use crate::config::{ColumnConfig, TableConfig};

const CENT_PLACES: u8 = 2;
/// It names no column, since that may be left out.
const MAY_HAVE_DELETED_ROWS: &str = "Rows that are marked as deleted or archived may be included.";

/// What `init` writes under each table's name.
pub(super) fn of_each(tables: &[PlannedTable]) -> Vec<TableConfig> {
    let with_units = tables.iter().zip(units::of_each(tables));
    with_units
        .map(|(table, units)| of_table(table, units))
        .collect()
}

fn of_table(table: &PlannedTable, units: TableUnits) -> TableConfig {
    let mut config = TableConfig::default();
    // A `where` may read a column that askers cannot.
    let mut conditions = Vec::new();
    for column in &table.columns {
        match &column.deletion {
            Some(Deletion::LiveRows(condition)) => conditions.push(condition.as_str()),
            Some(Deletion::Doubtful) => config.note = MAY_HAVE_DELETED_ROWS.into(),
            None => {}
        }
    }
    if !conditions.is_empty() {
        config.filter = Some(conditions.join(" AND "));
    }
    for (column, unit) in table.columns.iter().zip(units) {
        let (Some(unit), None) = (unit, column.left_out) else {
            continue;
        };
        let mut settings = ColumnConfig::default();
        match unit {
            AmountUnit::Cents => settings.minor_units = Some(CENT_PLACES),
            AmountUnit::Doubtful(doubt) => settings.note = format!("Not converted: {doubt}."),
        }
        config.columns.insert(column.stored.name.clone(), settings);
    }
    for column in table.offered().filter(|column| holds_only_dates(column)) {
        let settings = config
            .columns
            .entry(column.stored.name.clone())
            .or_default();
        settings.stored_in = Some("local".into());
    }
    config
}

/// Taken as UTC, such midnights would fall on the day before anywhere west of it.
fn holds_only_dates(column: &PlannedColumn) -> bool {
    column.stored.lacks_zone
        && !column.values.is_empty()
        && column.values.iter().all(|time| time.ends_with(" 00:00:00"))
}
