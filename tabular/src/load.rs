//! Puts tables into SQLite.

use std::collections::HashSet;

use bigdecimal::BigDecimal;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use serde_json::Number;

use crate::{Cell, Table};

/// An empty database, in which a misspelt `"column"` is an error and not a string.
pub fn in_memory() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    Ok(connection)
}

/// Creates the table `name`, with the columns that [`unique_names`] gives. Short rows end in nulls.
///
/// A number is stored as INTEGER or REAL where that reads back the same, and otherwise as its digits.
pub fn load(connection: &Connection, name: &str, table: &Table) -> rusqlite::Result<()> {
    load_collated(connection, name, table, "binary")
}

pub(crate) fn load_collated(
    connection: &Connection,
    name: &str,
    table: &Table,
    collation: &str,
) -> rusqlite::Result<()> {
    let columns: Vec<String> = (unique_names(&table.columns).iter().enumerate())
        .map(|(at, name)| format!("{} {} COLLATE {collation}", quote(name), affinity(table, at)))
        .collect();
    let transaction = connection.unchecked_transaction()?;
    transaction.execute(&format!("CREATE TABLE {} ({})", quote(name), columns.join(", ")), [])?;
    let slots = vec!["?"; columns.len()].join(", ");
    let mut insert = transaction.prepare(&format!("INSERT INTO {} VALUES ({slots})", quote(name)))?;
    for row in &table.rows {
        insert.execute(params_from_iter((0..columns.len()).map(|at| row.get(at))))?;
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
    let mut taken = HashSet::new();
    let unique = |(at, name): (usize, &String)| {
        let base = if name.is_empty() { format!("column_{}", at + 1) } else { name.replace('\0', " ") };
        let (mut name, mut count) = (base.clone(), 1);
        while !taken.insert(name.to_ascii_lowercase()) {
            count += 1;
            name = format!("{base}_{count}");
        }
        name
    };
    names.iter().enumerate().map(unique).collect()
}

impl ToSql for Cell {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(stored(self)))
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

pub(crate) fn exact_float(number: &Number) -> Option<f64> {
    let (digits, float) = (number.as_str(), number.as_f64()?);
    let short = digits.len() <= f64::DIGITS as usize && float.is_normal();
    let reads_back =
        || Some(digits.parse::<BigDecimal>().ok()? == format!("{float:e}").parse::<BigDecimal>().ok()?);
    (short || reads_back()?).then_some(float)
}

/// The type that lets `= '7'` and `= 7` both match, unless it would change one of the column's values.
fn affinity(table: &Table, column: usize) -> &'static str {
    let (mut text, mut integer, mut real, mut wide) = (false, false, false, false);
    for value in table.rows.iter().filter_map(|row| row.get(column)).map(stored) {
        match value {
            ValueRef::Integer(whole) => (integer, wide) = (true, wide || whole.unsigned_abs() > 1 << 53),
            ValueRef::Real(_) => real = true,
            ValueRef::Text(_) => text = true,
            ValueRef::Null | ValueRef::Blob(_) => {}
        }
    }
    match (text, integer, real) {
        (true, false, false) => "TEXT",
        (false, true, false) => "INTEGER",
        (false, _, true) if !wide => "REAL",
        _ => "",
    }
}
