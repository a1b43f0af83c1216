//! Finds the rows that are deleted and the amounts that are in cents, so that the server can deal with both.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::plan::{PlannedColumn, PlannedTable, is_among};
use crate::config::{ColumnConfig, TableConfig};
use crate::source::schema::TypeFamily;

const DELETED_TIMES: &str =
    "deleted_at deleted_on deleted_date deleted_time date_deleted deleted_ts discarded_at";
const DELETED_FLAGS: &str =
    "deleted is_deleted isdeleted deleted_flag is_removed fivetran_deleted soft_deleted";
const CENT_WORDS: &str = "cents pence pennies centavos paise";
const CURRENCY_COLUMNS: &str = "currency currency_code ccy";
/// Their smallest units are not hundredths.
const OTHER_CURRENCIES: &str =
    "bif clp djf gnf isk jpy kmf krw pyg rwf ugx vnd vuv xaf xof xpf bhd jod kwd omr tnd";
const CENT_PLACES: u8 = 2;
/// Where some amounts are known to be in cents, a whole number with one of these words may be too.
const AMOUNT_WORDS: &str = "amount amt price cost fee balance spend revenue subtotal";

static SAYS_CENTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(?:cents|pence|pennies)\b").expect("a valid pattern"));
static DENIES_CENTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:not|no|never|and|without|with|from|than|of|was|were|to)\b(?: in| the)? (?:cents|pence|pennies)\b";
    Regex::new(pattern).expect("a valid pattern")
});

/// What `init` writes under one table's name.
#[derive(Default)]
pub(super) struct TableRules {
    pub config: TableConfig,
    /// The columns that may be in cents, and are not converted.
    pub doubtful: Vec<String>,
}

pub(super) fn of_each(tables: &[PlannedTable]) -> Vec<TableRules> {
    let mut in_cents = HashSet::new();
    for table in tables {
        in_cents.extend(
            table
                .offered()
                .filter(|column| is_in_cents(column))
                .map(PlannedColumn::words),
        );
    }
    tables
        .iter()
        .map(|table| of_table(table, &in_cents))
        .collect()
}

/// `in_cents` has the names of the columns, in any table, that are known to be in cents.
fn of_table(table: &PlannedTable, in_cents: &HashSet<Vec<String>>) -> TableRules {
    let mut rules = TableRules::default();
    // A view's owner has already chosen its rows.
    if table.stored.view_sql.is_none() {
        let conditions: Vec<String> = table
            .offered()
            .filter_map(|column| live_rows(column, table))
            .collect();
        rules.config.filter = (!conditions.is_empty()).then(|| conditions.join(" AND "));
    }
    let has_other_currency = table.columns.iter().any(|column| {
        is_among(CURRENCY_COLUMNS, &column.words().join("_"))
            && column
                .values
                .iter()
                .any(|code| is_among(OTHER_CURRENCIES, code.to_lowercase().trim()))
    });
    for column in table.offered() {
        let mut config = ColumnConfig::default();
        if is_in_cents(column) && !has_other_currency {
            config.minor_units = Some(CENT_PLACES);
        } else if is_in_cents(column) {
            config.note =
                "Not converted: in each currency's smallest unit, which is not always a hundredth."
                    .into();
        } else if may_be_in_cents(column, in_cents) {
            config.note = "Not converted, but probably in cents like other stored amounts.".into();
        } else {
            continue;
        }
        if config.minor_units.is_none() {
            rules.doubtful.push(column.stored.name.clone());
        }
        rules
            .config
            .columns
            .insert(column.stored.name.clone(), config);
    }
    rules
}

/// The condition for rows that are not deleted, if this column marks those that are.
fn live_rows(column: &PlannedColumn, table: &PlannedTable) -> Option<String> {
    let name = &column.stored.sql_name;
    let plain_name = column.words().join("_");
    let is_flag = is_among(DELETED_FLAGS, &plain_name);
    if !is_flag && !is_among(DELETED_TIMES, &plain_name) {
        return None;
    }
    let are_all = |list: &str| {
        column
            .values
            .iter()
            .all(|value| is_among(list, &value.to_lowercase()))
    };
    let has_nulls = column.values.len() < table.sampled_rows || column.values.is_empty();
    match column.family() {
        TypeFamily::Boolean if are_all("0 1 true false") => Some(format!("{name} IS NOT TRUE")),
        // A column called `deleted` may also count what was deleted.
        TypeFamily::Number if is_flag && !are_all("0 1") => None,
        TypeFamily::Number => Some(format!("coalesce({name}, 0) = 0")),
        TypeFamily::Boolean | TypeFamily::Text
            if is_flag && are_all("0 1 t f y n true false yes no") =>
        {
            Some(format!(
                "coalesce(lower({name}), '') NOT IN ('1', 't', 'y', 'true', 'yes')"
            ))
        }
        TypeFamily::Text if column.values.iter().any(String::is_empty) => {
            Some(format!("coalesce({name}, '') = ''"))
        }
        // Some programs mark live rows with a date such as 0001-01-01, and then `IS NULL` would hide them all.
        TypeFamily::Date | TypeFamily::Text if has_nulls => Some(format!("{name} IS NULL")),
        _ => None,
    }
}

fn is_in_cents(column: &PlannedColumn) -> bool {
    let comment = &column.stored.comment;
    let is_said = column.words().iter().any(|word| is_among(CENT_WORDS, word))
        || (SAYS_CENTS.is_match(comment) && !DENIES_CENTS.is_match(comment));
    is_said && column.family() == TypeFamily::Number && !column.is_in_key
}

fn may_be_in_cents(column: &PlannedColumn, in_cents: &HashSet<Vec<String>>) -> bool {
    let words = column.words();
    let is_whole_number = column.family() == TypeFamily::Number
        && column.values.iter().all(|value| !value.contains('.'))
        && (!column.values.is_empty() || column.stored.sql_type.to_lowercase().contains("int"));
    let is_amount = in_cents.contains(&words)
        || (words.iter().any(|word| is_among(AMOUNT_WORDS, word))
            && !words.iter().any(|word| is_among("id count type", word)));
    !in_cents.is_empty()
        && is_whole_number
        && is_amount
        && !column.is_in_key
        && column.stored.comment.is_empty()
}
