//! Puts tables into SQLite.

use std::collections::{HashMap, HashSet};

use bigdecimal::BigDecimal;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use serde_json::Number;

use crate::{Cell, Table};

/// The type of a column of numbers that INTEGER and REAL cannot hold. It keeps their digits as text.
pub(crate) const DIGITS_TYPE: &str = "DECIMAL_TEXT";
/// The collation that sorts such a column by value.
const DIGITS_COLLATION: &str = "by_value";
/// A float holds every whole number up to this one.
pub(crate) const MAX_WHOLE_FLOAT: u64 = 1 << 53;

/// An empty database, in which a misspelt `"column"` is an error and not a string.
pub fn in_memory() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    add_digits_collation(&connection)?;
    Ok(connection)
}

/// Creates the table `name`, with the columns that [`unique_names`] gives. Short rows end in nulls.
///
/// A column of numbers is INTEGER or REAL where that reads back the same. Otherwise it holds their digits as
/// text, which compares and sorts by value, and which a [`ReadOnlyConnection`](crate::ReadOnlyConnection)
/// gives back as numbers.
pub fn load(connection: &Connection, name: &str, table: &Table) -> rusqlite::Result<()> {
    load_collated(connection, name, table, "binary")
}

/// As [`load`], with `collation` for comparing text.
pub(crate) fn load_collated(
    connection: &Connection,
    name: &str,
    table: &Table,
    collation: &str,
) -> rusqlite::Result<()> {
    add_digits_collation(connection)?;
    let types: Vec<&str> = (0..table.columns.len())
        .map(|column| column_type(table, column))
        .collect();
    let mut definitions = Vec::new();
    for (column, &sql_type) in unique_names(&table.columns).iter().zip(&types) {
        let collation = if sql_type == DIGITS_TYPE {
            DIGITS_COLLATION
        } else {
            collation
        };
        definitions.push(format!("{} {sql_type} COLLATE {collation}", quote(column)));
    }

    let transaction = connection.unchecked_transaction()?;
    let create = format!("CREATE TABLE {} ({})", quote(name), definitions.join(", "));
    transaction.execute(&create, [])?;
    insert_rows(&transaction, name, &table.rows, &types)?;
    transaction.commit()
}

/// `name` as an SQL identifier.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Names that SQL can tell apart: a repeat of `a` becomes `a_2`, and an empty third name `column_3`.
pub fn unique_names(names: &[String]) -> Vec<String> {
    let mut unique = Vec::with_capacity(names.len());
    let mut taken = HashSet::new();
    let mut counts = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        let base = if name.is_empty() {
            format!("column_{}", at + 1)
        } else {
            name.replace('\0', " ")
        };
        let count = counts.entry(base.to_ascii_lowercase()).or_insert(1);
        let mut candidate = base.clone();
        while !taken.insert(candidate.to_ascii_lowercase()) {
            *count += 1;
            candidate = format!("{base}_{count}");
        }
        unique.push(candidate);
    }
    unique
}

impl ToSql for Cell {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        // Bound as text, a long fraction would be greater than any number. So it is rounded, as a
        // literal would be.
        if let Self::Number(number) = self
            && number.is_f64()
            && let Some(rounded) = number.as_f64()
        {
            return Ok(ToSqlOutput::Borrowed(ValueRef::Real(rounded)));
        }
        Ok(ToSqlOutput::Borrowed(exact_value(self)))
    }
}

fn insert_rows(
    connection: &Connection,
    name: &str,
    rows: &[Vec<Cell>],
    types: &[&str],
) -> rusqlite::Result<()> {
    let placeholders = vec!["?"; types.len()].join(", ");
    let sql = format!("INSERT INTO {} VALUES ({placeholders})", quote(name));
    let mut insert = connection.prepare(&sql)?;
    for row in rows {
        let values = types
            .iter()
            .enumerate()
            .map(|(at, sql_type)| ToSqlOutput::Borrowed(value_in_column(row.get(at), sql_type)));
        insert.execute(params_from_iter(values))?;
    }
    Ok(())
}

fn value_in_column<'a>(cell: Option<&'a Cell>, sql_type: &str) -> ValueRef<'a> {
    match cell {
        Some(Cell::Number(number)) if sql_type == DIGITS_TYPE => digits_as_text(number),
        Some(cell) => exact_value(cell),
        None => ValueRef::Null,
    }
}

/// The SQLite value that loses nothing of `cell`.
fn exact_value(cell: &Cell) -> ValueRef<'_> {
    match cell {
        Cell::Null => ValueRef::Null,
        Cell::Bool(flag) => ValueRef::Integer((*flag).into()),
        Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        Cell::Number(number) => {
            if let Some(whole) = number.as_i64() {
                ValueRef::Integer(whole)
            } else if let Some(float) = exact_float(number) {
                ValueRef::Real(float)
            } else {
                digits_as_text(number)
            }
        }
    }
}

fn digits_as_text(number: &Number) -> ValueRef<'_> {
    ValueRef::Text(number.as_str().as_bytes())
}

/// The float that reads back as `number`, if there is one.
fn exact_float(number: &Number) -> Option<f64> {
    let digits = number.as_str();
    let float = number.as_f64()?;
    if digits.len() <= f64::DIGITS as usize && float.is_normal() {
        return Some(float);
    }
    let written: BigDecimal = digits.parse().ok()?;
    let read_back: BigDecimal = format!("{float:e}").parse().ok()?;
    (written == read_back).then_some(float)
}

/// The type that lets `= '7'` and `= 7` both match, or none if it would change one of the column's values.
fn column_type(table: &Table, column: usize) -> &'static str {
    let mut has_text = false;
    let mut has_integer = false;
    let mut has_real = false;
    let mut has_integer_beyond_floats = false;
    let mut has_long_number = false;
    for cell in table.rows.iter().filter_map(|row| row.get(column)) {
        match exact_value(cell) {
            ValueRef::Integer(whole) => {
                has_integer = true;
                if whole.unsigned_abs() > MAX_WHOLE_FLOAT {
                    has_integer_beyond_floats = true;
                }
            }
            ValueRef::Real(_) => has_real = true,
            ValueRef::Text(_) if matches!(cell, Cell::Number(_)) => has_long_number = true,
            ValueRef::Text(_) => has_text = true,
            ValueRef::Null | ValueRef::Blob(_) => {}
        }
    }
    if has_text {
        if has_integer || has_real { "" } else { "TEXT" }
    } else if has_long_number {
        DIGITS_TYPE
    } else if has_integer && !has_real {
        "INTEGER"
    } else if has_real && !has_integer_beyond_floats {
        "REAL"
    } else {
        ""
    }
}

fn add_digits_collation(connection: &Connection) -> rusqlite::Result<()> {
    // `Ok` sorts before `Err`, so numbers come before other text, as in SQLite's own order.
    fn sort_key(text: &str) -> Result<BigDecimal, &str> {
        text.parse().map_err(|_| text)
    }
    connection.create_collation(DIGITS_COLLATION, |a, b| sort_key(a).cmp(&sort_key(b)))
}
