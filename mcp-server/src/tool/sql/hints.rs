//! Tells a model what it would otherwise need another call to find out: the real values when it misspelt one, and the
//! real columns when it guessed.

use std::time::Duration;

use anyhow::Result;
use tabular::{CellRef, QueryLimits, Table};

use super::description::{literal, type_of};
use super::open_tables::OpenTables;
use super::profile::distinct_values_sql;
use crate::found::FoundRows;
use crate::fuzzy::NameIndex;
use crate::params::Arguments;
use crate::source::lexer::{self, TokenKind};
use crate::source::listed_table::{ListedColumn, ListedTable};
use crate::source::schema::TypeFamily;

const MAX_COMPARISONS: usize = 12;
const MAX_DISTINCT_VALUES: usize = 20_000;
const MAX_NEAREST: usize = 5;
/// A column with up to this many values has them all shown, if none is near.
const MAX_ALL_VALUES: usize = 25;
const MAX_VALUE_CHARS: usize = 200;
const MAX_TIME: Duration = Duration::from_secs(2);
const OPERATORS: [&str; 4] = ["=", "in", "like", "ilike"];

/// A place where a query looks for a string in a column.
#[derive(Debug, PartialEq)]
struct Comparison {
    column: String,
    /// One of `=`, `like` and `ilike`.
    operator: String,
    value: String,
    /// Whether the column is inside a call, which is nearly always to change its case.
    ignores_case: bool,
}

/// If the query found nothing, looks for the values in it that no row has. It gives up quietly when that is slow.
pub(super) async fn add_nearest_values(
    found: &mut FoundRows,
    sql: &str,
    tables: &OpenTables,
    limits: &QueryLimits,
) {
    if !is_nothing(&found.table) {
        return;
    }
    let time = MAX_TIME.min(limits.time / 4);
    let limits = QueryLimits {
        time,
        rows: MAX_DISTINCT_VALUES,
        ..QueryLimits::default()
    };
    let mentioned = tables.mentioned_in(sql);
    let add_all = async {
        for comparison in comparisons(sql).iter().take(MAX_COMPARISONS) {
            let columns = text_columns(tables, &mentioned, &comparison.column);
            let Some((_, column)) = columns.first() else {
                continue;
            };
            let nearest = nearest_if_absent(tables, &columns, comparison, &limits)
                .await
                .unwrap_or_default();
            if !nearest.is_empty() {
                let value = format!("{:.MAX_VALUE_CHARS$}", comparison.value);
                found.notes.push(format!(
                    "No row has {} in {}; see nearest_values.",
                    literal(&value),
                    column.name
                ));
                let known = found.nearest_values.entry(column.name.clone()).or_default();
                known.extend(nearest);
                known.dedup();
            }
        }
    };
    let _ = tokio::time::timeout(time, add_all).await;
}

/// What to say after the database's own words on a query that failed.
pub(super) fn after_error(message: &str, sql: &str, tables: &OpenTables) -> String {
    let mentioned = tables.mentioned_in(sql);
    let mut hint = String::new();
    for comparison in comparisons(sql)
        .iter()
        .filter(|comparison| message.contains(&comparison.value))
    {
        for &at in &mentioned {
            if let Some(column) = column_named(&tables.tables[at], &comparison.column)
                && !column.labels.is_empty()
                && !column.labels.contains(&comparison.value)
            {
                hint += &format!("\n{} is {}", column.sql_name, type_of(column));
            }
        }
    }
    if message.contains("no such column")
        || (message.starts_with("column") && message.contains("does not exist"))
    {
        for table in mentioned.iter().map(|&at| &tables.tables[at]) {
            let names: Vec<&str> = table
                .columns
                .iter()
                .map(|column| column.sql_name.as_str())
                .collect();
            hint += &format!("\n{} has {}", table.stored.sql_name, names.join(" "));
        }
    }
    if message.contains("must appear in the GROUP BY") {
        hint += "\nGROUP BY every column that you select, even beside a primary key.";
    }
    if message.starts_with("TABLESAMPLE") {
        hint += "\nUse ORDER BY random() with a LIMIT instead.";
    }
    hint
}

/// Whether it has no rows, or is one row in which some count or total is empty.
fn is_nothing(table: &Table) -> bool {
    let is_empty = |cell: CellRef<'_>| {
        cell == CellRef::Null
            || cell
                .as_digits()
                .is_some_and(|digits| digits.parse() == Ok(0.0))
    };
    match table.rows.len() {
        0 => true,
        1 => table.rows.row(0).cells().any(is_empty),
        _ => false,
    }
}

fn column_named<'a>(table: &'a ListedTable, name: &str) -> Option<&'a ListedColumn> {
    table
        .columns
        .iter()
        .find(|column| column.name.eq_ignore_ascii_case(name))
}

fn text_columns<'a>(
    tables: &'a OpenTables,
    mentioned: &[usize],
    name: &str,
) -> Vec<(&'a ListedTable, &'a ListedColumn)> {
    let mut columns = Vec::new();
    for table in mentioned.iter().map(|&at| &*tables.tables[at]) {
        if let Some(column) = column_named(table, name)
            && [TypeFamily::Text, TypeFamily::Untyped].contains(&column.stored.family())
        {
            columns.push((table, column));
        }
    }
    columns
}

/// Nothing if one of the columns has the value, since the query may have meant that one.
async fn nearest_if_absent(
    tables: &OpenTables,
    columns: &[(&ListedTable, &ListedColumn)],
    comparison: &Comparison,
    limits: &QueryLimits,
) -> Result<Vec<String>> {
    let no_arguments = Arguments::default();
    for (table, column) in columns {
        let mut sides = [column.sql_name.clone(), literal(&comparison.value)];
        if comparison.ignores_case {
            sides = sides.map(|side| format!("lower(trim({side}))"));
        }
        let condition = sides.join(&format!(" {} ", comparison.operator));
        let sql = format!(
            "SELECT 1 FROM {} WHERE {condition} LIMIT 1",
            table.stored.sql_name
        );
        if !tables
            .database
            .select(&sql, &no_arguments, limits)
            .await?
            .table
            .rows
            .is_empty()
        {
            return Ok(Vec::new());
        }
    }
    let mut values = Vec::new();
    for (table, column) in columns {
        let sql = distinct_values_sql(table, column, MAX_DISTINCT_VALUES);
        let rows = tables
            .database
            .select(&sql, &no_arguments, limits)
            .await?
            .table;
        values.extend(
            rows.column(0)
                .filter_map(CellRef::as_text)
                .map(|value| format!("{value:.MAX_VALUE_CHARS$}")),
        );
    }
    let wanted = comparison.value.clone();
    Ok(tokio::task::spawn_blocking(move || nearest(values, &wanted)).await?)
}

fn nearest(mut values: Vec<String>, wanted: &str) -> Vec<String> {
    values.sort_unstable();
    values.dedup();
    let index = NameIndex::new(values.iter().map(|value| vec![value.clone()]));
    let (best, _) = index.search(wanted, MAX_NEAREST);
    if best.is_empty() && values.len() <= MAX_ALL_VALUES {
        return values;
    }
    best.into_iter().map(|at| values[at].clone()).collect()
}

/// Each string that follows a column and `=`, `IN`, `LIKE` or `ILIKE`.
fn comparisons(sql: &str) -> Vec<Comparison> {
    let tokens: Vec<_> = lexer::tokens(sql)
        .filter(|(kind, _)| *kind != TokenKind::Blank)
        .collect();
    let mut found = Vec::new();
    for (at, (_, text)) in tokens.iter().enumerate() {
        if let Some(value) = text
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''))
            && let Some(comparison) = comparison_before(&tokens[..at], value)
            && !found.contains(&comparison)
        {
            found.push(comparison);
        }
    }
    found
}

fn comparison_before(tokens: &[(TokenKind, &str)], value: &str) -> Option<Comparison> {
    let is_part_of_list = |(kind, text): &&(TokenKind, &str)| {
        *kind == TokenKind::String
            || ["(", ",", "lower", "upper"].contains(&text.to_lowercase().as_str())
    };
    let mut backwards = tokens.iter().rev().skip_while(is_part_of_list).peekable();
    let operator = backwards.next()?.1.to_lowercase();
    if !OPERATORS.contains(&operator.as_str()) {
        return None;
    }
    let mut ignores_case = false;
    while backwards.next_if(|(_, text)| *text == ")").is_some() {
        ignores_case = true;
    }
    let &(kind, text) = backwards.next()?;
    Some(Comparison {
        column: lexer::name(kind, text).filter(|name| name != "not")?,
        operator: if operator == "in" {
            "=".into()
        } else {
            operator
        },
        value: value.replace("''", "'"),
        ignores_case,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn found(sql: &str) -> Vec<String> {
        let show = |it: Comparison| {
            format!(
                "{} {} {} {}",
                it.column, it.operator, it.value, it.ignores_case
            )
        };
        comparisons(sql).into_iter().map(show).collect()
    }

    #[test]
    fn the_strings_that_a_query_looks_for_are_found() {
        assert_eq!(
            found(
                r#"SELECT 'x' WHERE q.a = 'O''B' AND "B c" IN ('1', '2') OR lower(d) LIKE lower('%e%')"#
            ),
            [
                "a = O'B false",
                "B c = 1 false",
                "B c = 2 false",
                "d like %e% true"
            ]
        );
        assert!(
            found(
                "WHERE a <> 'x' AND b >= 'y' AND c NOT IN ('z') AND d != 'w' AND j ->> 'k' = 'v'"
            )
            .is_empty()
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_what_the_query_holds_is_found(sql in r#"([að'"(), =]|in|like){0,20}"#) {
            for comparison in comparisons(&sql) {
                prop_assert!(sql.contains(&comparison.value.replace('\'', "''")) || sql.contains(&comparison.value));
            }
        }
    }
}
