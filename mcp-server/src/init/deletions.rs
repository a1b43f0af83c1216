//! Finds the columns that mark deleted rows, and the condition for the rows that are left.

use std::sync::LazyLock;

use regex::Regex;

use super::plan::{Deletion, PlannedColumn, PlannedTable, is_among, regex};
use super::sample::{all_values, has_row};
use crate::source::database::SqlDatabase;
use crate::source::dialect::SqlDialect;
use crate::source::schema::TypeFamily;

/// Beside one of these, a column called `deleted` counts what was deleted.
const OTHER_COUNTS: &str = "added inserted insertions additions";
const NUMBER_FLAGS: &str = "0 1 -1";
const TEXT_FLAGS: &str = "0 1 -1 t f y n true false yes no";
const TEXT_FOR_DELETED: &str = "'1', '-1', 't', 'y', 'true', 'yes'";
/// How the dates start that some programs give a live row in place of a null.
const PLACEHOLDER_DATES: &str =
    "'0', '0000-', '0001-', '1753-', '1899-', '1900-', '1969-', '1970-', '9999-', 'infin', '-infi'";

// These match the words of a name, run together.
static TIME_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)^(?:soft|sdc|abcdc)?
          (?: (?:deleted|removed|discarded|trashed)(?:at|on|date|time|datetime|timestamp|ts)
            | (?:delete|deletion)(?:time|timestamp) | datedeleted )
          (?:utc|gmt)?$",
    )
});
static FLAG_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:(?:is)?(?:soft|fivetran|sdc)?deleted|is(?:del|delete|removed)|del(?:eted?)?(?:flag|flg))$",
    )
});
/// Such a column may as well hold a plan to delete, or mark rows that still count.
static UNSURE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:is)?(?:archived|removed|trashed|destroyed)$|(?:delete|deleted|deletion|archived|destroyed)(?:at|on|date)(?:utc)?$",
    )
});

/// What to do about this column, if it seems to mark deleted rows.
pub(super) async fn judge(
    database: &dyn SqlDatabase,
    table: &PlannedTable,
    column: &PlannedColumn,
) -> Option<Deletion> {
    let name = column.words().concat();
    let is_flag = FLAG_NAME.is_match(&name);
    if !is_flag && !TIME_NAME.is_match(&name) {
        return UNSURE_NAME.is_match(&name).then_some(Deletion::Doubtful);
    }
    // A view's owner may have meant to show its deleted rows.
    if table.stored.view_sql.is_some() || !column.stored.is_granted {
        return Some(Deletion::Doubtful);
    }
    let condition = if is_flag && column.family() != TypeFamily::Date {
        flag_is_unset(database, table, column).await
    } else {
        time_is_unset(database, table, column).await
    };
    match condition {
        Some(condition) if leaves_rows(database, table, &condition).await => {
            Some(Deletion::LiveRows(condition))
        }
        _ => Some(Deletion::Doubtful),
    }
}

/// A condition that hides every row has misread the column, or the table is a record of deletions.
async fn leaves_rows(database: &dyn SqlDatabase, table: &PlannedTable, condition: &str) -> bool {
    let is_empty = table.sampled_rows == 0 && table.sampling_error.is_none();
    is_empty || has_row(database, table, condition).await == Some(true)
}

async fn flag_is_unset(
    database: &dyn SqlDatabase,
    table: &PlannedTable,
    column: &PlannedColumn,
) -> Option<String> {
    let name = &column.stored.sql_name;
    let family = column.family();
    // SQLite keeps any value in a column of any type.
    if family == TypeFamily::Boolean && database.dialect() == SqlDialect::Postgres {
        return Some(format!("{name} IS NOT TRUE"));
    }
    if family == TypeFamily::Number && table.has_column(OTHER_COUNTS) {
        return None;
    }
    let values = all_values(database, table, column).await?;
    let are_all = |list: &str| values.iter().all(|value| is_among(list, value));
    match family {
        TypeFamily::Boolean if are_all(NUMBER_FLAGS) => Some(format!("{name} IS NOT TRUE")),
        TypeFamily::Number if are_all(NUMBER_FLAGS) => Some(format!("coalesce({name}, 0) = 0")),
        _ if are_all(TEXT_FLAGS) => Some(format!(
            "coalesce(lower(CAST({name} AS text)), '') NOT IN ({TEXT_FOR_DELETED})"
        )),
        _ => None,
    }
}

async fn time_is_unset(
    database: &dyn SqlDatabase,
    table: &PlannedTable,
    column: &PlannedColumn,
) -> Option<String> {
    let name = &column.stored.sql_name;
    match column.family() {
        TypeFamily::Number => return Some(format!("coalesce({name}, 0) = 0")),
        TypeFamily::Date | TypeFamily::Text => {}
        _ => return None,
    }
    // A placeholder would be on most rows, so a search that runs out of time has shown that there is none.
    let start = format!("substr(CAST({name} AS text), 1, 5)");
    let is_placeholder = format!("{start} IN ({PLACEHOLDER_DATES})");
    if has_row(database, table, &is_placeholder).await == Some(true) {
        None
    } else if has_row(database, table, &format!("{start} = ''")).await == Some(true) {
        Some(format!("coalesce({name}, '') = ''"))
    } else if column.stored.is_not_null {
        None
    } else {
        Some(format!("{name} IS NULL"))
    }
}
