//! Tells the admin what `init` offers, what it left out, and what the server will apply.

use strum::IntoEnumIterator;

use super::plan::{Deletion, PlannedTable, Reason};
use crate::config::TableConfig;

/// Past this, only the file names the tables that are offered.
const MAX_TABLES_NAMED: usize = 100;

/// `rules` has an entry for each of `tables`.
pub(super) fn write(tables: &[PlannedTable], rules: &[TableConfig]) -> String {
    let offered: Vec<_> = tables
        .iter()
        .zip(rules)
        .filter(|(table, _)| table.is_offered())
        .collect();
    let mut names: Vec<String> = offered
        .iter()
        .map(|(table, _)| table.stored.name.clone())
        .collect();
    if names.len() > MAX_TABLES_NAMED {
        names = vec![format!("{} tables", names.len())];
    }
    let mut report = paragraph("Askers will be able to read", &names);
    for reason in Reason::iter() {
        let names: Vec<String> = tables
            .iter()
            .flat_map(|table| left_out_for(table, reason))
            .collect();
        report += &paragraph(&format!("Left out, since {reason}"), &names);
    }

    let mut filtered = Vec::new();
    let mut unfiltered = Vec::new();
    let mut guarded = Vec::new();
    let mut converted = Vec::new();
    let mut dates = Vec::new();
    let mut doubtful = Vec::new();
    let mut unsampled = Vec::new();
    for (table, rules) in offered {
        let name = &table.stored.name;
        if let Some(filter) = &rules.filter {
            filtered.push(format!("{name} ({filter})"));
        }
        for column in &table.columns {
            if let Some(Deletion::Doubtful) = column.deletion {
                unfiltered.push(format!("{name}.{}", column.stored.name));
            }
        }
        if table.stored.enables_row_security {
            guarded.push(name.clone());
        }
        for (column, config) in &rules.columns {
            let list = if config.minor_units.is_some() {
                &mut converted
            } else if config.stored_in.is_some() {
                &mut dates
            } else {
                &mut doubtful
            };
            list.push(format!("{name}.{column}"));
        }
        if let Some(error) = &table.sampling_error {
            unsampled.push(format!("{name} ({error})"));
        }
    }
    report += &paragraph("Deleted rows are left out of", &filtered);
    report += &paragraph(
        "These may mark deleted rows, and were not applied; if they do, write a `where` for their tables",
        &unfiltered,
    );
    report += &paragraph("Cents are turned into major units in", &converted);
    report += &paragraph(
        "These hold only midnights, so they are read as dates and not as times in UTC",
        &dates,
    );
    report += &paragraph(
        "These may be in cents or another small unit; if so, give them `minor_units` in data.toml",
        &doubtful,
    );
    report += &paragraph(
        "Row-level security hides these tables' rows from a role that no policy lets read them",
        &guarded,
    );
    report + &paragraph("These were judged without a look at their rows", &unsampled)
}

/// The policies that the role which `advice` creates may need. They are comments, since each would show it every row.
pub(super) fn policies(tables: &[PlannedTable], advice: &str) -> String {
    let after_create = advice.rsplit_once("CREATE ROLE ");
    let Some((role, _)) = after_create.and_then(|(_, rest)| rest.split_once(' ')) else {
        return String::new();
    };
    let mut lines = String::new();
    for table in tables {
        if table.is_offered() && table.stored.enables_row_security {
            // A line break in the name would end the comment.
            let name = table.stored.sql_name.replace(['\n', '\r'], " ");
            lines +=
                &format!("-- CREATE POLICY {role} ON {name} FOR SELECT TO {role} USING (true);\n");
        }
    }
    if lines.is_empty() {
        return lines;
    }
    format!(
        "-- These tables have row-level security. If askers may see every row of one, run its line too:\n{lines}"
    )
}

/// The table's name if all of it is left out for this reason, and otherwise those of its columns that are.
fn left_out_for(table: &PlannedTable, reason: Reason) -> Vec<String> {
    let name = &table.stored.name;
    let columns: Vec<_> = table
        .columns
        .iter()
        .filter(|column| column.left_out == Some(reason))
        .collect();
    if columns.is_empty() || columns.len() < table.columns.len() {
        return columns
            .iter()
            .map(|column| format!("{name}.{}", column.stored.name))
            .collect();
    }
    match &table.sampling_error {
        Some(error) if reason == Reason::Unreadable => vec![format!("{name} ({error})")],
        _ => vec![name.clone()],
    }
}

fn paragraph(heading: &str, items: &[String]) -> String {
    if items.is_empty() {
        String::new()
    } else {
        format!("{heading}:\n  {}\n", items.join(", "))
    }
}
