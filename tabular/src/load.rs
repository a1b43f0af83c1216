//! Puts tables into SQLite.

use std::collections::{HashMap, HashSet};

use bigdecimal::BigDecimal;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use serde_json::Number;

use crate::{Cell, Table};

/// The type of a column of numbers that INTEGER and REAL cannot hold. It keeps their digits.
pub(crate) const DIGITS: &str = "DECIMAL_TEXT";

/// An empty database, in which a misspelt `"column"` is an error and not a string.
pub fn in_memory() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    order_digits(&connection)?;
    Ok(connection)
}

/// Creates the table `name`, with the columns that [`unique_names`] gives. Short rows end in nulls.
///
/// A column of numbers is INTEGER or REAL where that reads back the same. Otherwise it holds their digits as
/// text, which compares and sorts by value, and which a [`Reader`](crate::Reader) gives back as numbers.
pub fn load(connection: &Connection, name: &str, table: &Table) -> rusqlite::Result<()> {
    load_collated(connection, name, table, "binary")
}

pub(crate) fn load_collated(
    connection: &Connection,
    name: &str,
    table: &Table,
    collation: &str,
) -> rusqlite::Result<()> {
    order_digits(connection)?;
    let types: Vec<&str> = (0..table.columns.len())
        .map(|at| affinity(table, at))
        .collect();
    let collation = |kind: &str| {
        if kind == DIGITS {
            "by_value"
        } else {
            collation
        }
    };
    let columns: Vec<String> = (unique_names(&table.columns).iter().zip(&types))
        .map(|(name, kind)| format!("{} {kind} COLLATE {}", quote(name), collation(kind)))
        .collect();
    let transaction = connection.unchecked_transaction()?;
    transaction.execute(
        &format!("CREATE TABLE {} ({})", quote(name), columns.join(", ")),
        [],
    )?;
    let slots = vec!["?"; columns.len()].join(", ");
    let mut insert =
        transaction.prepare(&format!("INSERT INTO {} VALUES ({slots})", quote(name)))?;
    for row in &table.rows {
        let value = |(at, kind): (usize, &&str)| match row.get(at) {
            Some(Cell::Number(number)) if *kind == DIGITS => {
                ValueRef::Text(number.as_str().as_bytes())
            }
            cell => cell.map_or(ValueRef::Null, stored),
        };
        insert.execute(params_from_iter(
            types
                .iter()
                .enumerate()
                .map(value)
                .map(ToSqlOutput::Borrowed),
        ))?;
    }
    drop(insert);
    transaction.commit()
}

/// `name` as an SQL identifier.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Names that SQL can tell apart: a repeat of `a` becomes `a_2`, and an empty third name `column_3`.
pub fn unique_names(names: &[String]) -> Vec<String> {
    let (mut taken, mut counts) = (HashSet::new(), HashMap::new());
    let unique = |(at, name): (usize, &String)| {
        let base = if name.is_empty() {
            format!("column_{}", at + 1)
        } else {
            name.replace('\0', " ")
        };
        let (mut name, count) = (
            base.clone(),
            counts.entry(base.to_ascii_lowercase()).or_insert(1),
        );
        while !taken.insert(name.to_ascii_lowercase()) {
            *count += 1;
            name = format!("{base}_{count}");
        }
        name
    };
    names.iter().enumerate().map(unique).collect()
}

impl ToSql for Cell {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        // Text is greater than any number, so a long fraction is rounded as a literal would be.
        let rounded = match self {
            Self::Number(number) if number.is_f64() => number.as_f64().map(ValueRef::Real),
            _ => None,
        };
        Ok(ToSqlOutput::Borrowed(
            rounded.unwrap_or_else(|| stored(self)),
        ))
    }
}

fn stored(cell: &Cell) -> ValueRef<'_> {
    match cell {
        Cell::Null => ValueRef::Null,
        Cell::Bool(flag) => ValueRef::Integer((*flag).into()),
        Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        Cell::Number(number) => (number.as_i64().map(ValueRef::Integer))
            .or_else(|| exact_float(number).map(ValueRef::Real))
            .unwrap_or(ValueRef::Text(number.as_str().as_bytes())),
    }
}

fn exact_float(number: &Number) -> Option<f64> {
    let (digits, float) = (number.as_str(), number.as_f64()?);
    let short = digits.len() <= f64::DIGITS as usize && float.is_normal();
    let reads_back = || {
        Some(
            digits.parse::<BigDecimal>().ok()?
                == format!("{float:e}").parse::<BigDecimal>().ok()?,
        )
    };
    (short || reads_back()?).then_some(float)
}

/// The type that lets `= '7'` and `= 7` both match, unless it would change one of the column's values.
fn affinity(table: &Table, column: usize) -> &'static str {
    let (mut text, mut integer, mut real, mut wide, mut digits) =
        (false, false, false, false, false);
    for cell in table.rows.iter().filter_map(|row| row.get(column)) {
        match (cell, stored(cell)) {
            (_, ValueRef::Integer(whole)) => {
                (integer, wide) = (true, wide || whole.unsigned_abs() > 1 << 53)
            }
            (_, ValueRef::Real(_)) => real = true,
            (Cell::Number(_), _) => digits = true,
            (_, ValueRef::Text(_)) => text = true,
            _ => {}
        }
    }
    match (text, digits, integer, real) {
        (true, _, false, false) => "TEXT",
        (false, true, ..) => DIGITS,
        (false, false, true, false) => "INTEGER",
        (false, false, _, true) if !wide => "REAL",
        _ => "",
    }
}

fn order_digits(connection: &Connection) -> rusqlite::Result<()> {
    // What is no number sorts after all that are, as in SQLite's own order.
    connection.create_collation("by_value", |a, b| {
        a.parse::<BigDecimal>()
            .map_err(|_| a)
            .cmp(&b.parse::<BigDecimal>().map_err(|_| b))
    })
}
