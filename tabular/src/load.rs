//! Puts tables into SQLite.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Result, Statement, ToSql};

use crate::column_names::NamedAs;
use crate::column_type::{ColumnTally, ColumnType};
use crate::stand_ins::{StandIns, parse_decimal};
use crate::{Cell, CellRef, Table};

/// The collation that sorts digits that are held as text.
pub(crate) const DIGITS_COLLATION: &str = "by_value";
/// The collation that sorts versions and sections, so that `1.10` follows `1.9`.
pub(crate) const PARTS_COLLATION: &str = "by_parts";

/// What a query must know about loaded tables, and SQLite cannot hold.
#[derive(Default)]
pub struct LoadedValues {
    pub(crate) stand_ins: StandIns,
    /// The columns in which some or all amounts are text, in lower case.
    pub(crate) mixed_columns: HashSet<String>,
}

/// One column of a table that is to be made.
pub struct NewColumn<'a> {
    pub name: &'a str,
    pub column_type: ColumnType,
    /// How its text compares.
    pub collation: &'a str,
}

/// Fills a new table, one row at a time.
pub struct TableWriter<'a> {
    connection: &'a Connection,
    insert: Statement<'a>,
    types: Vec<ColumnType>,
    loaded: &'a mut LoadedValues,
}

/// An empty database, in which a misspelt `"column"` is an error and not a string.
pub fn in_memory() -> Result<Connection> {
    let connection = Connection::open_in_memory()?;
    refuse_quoted_strings(&connection)?;
    add_collations(&connection)?;
    Ok(connection)
}

pub(crate) fn refuse_quoted_strings(connection: &Connection) -> Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    Ok(())
}

/// Creates the table `name`, with the columns that [`unique_names`] gives. Short rows end in nulls.
pub fn load(
    connection: &Connection,
    name: &str,
    table: &Table,
    loaded: &mut LoadedValues,
) -> Result<()> {
    load_collated(connection, name, table, loaded, |_| "binary")
}

/// As [`load`], with a collation for the text of each column.
pub(crate) fn load_collated(
    connection: &Connection,
    name: &str,
    table: &Table,
    loaded: &mut LoadedValues,
    collation: impl Fn(usize) -> &'static str,
) -> Result<()> {
    let names = unique_names(&table.columns);
    let mut columns = Vec::new();
    for (at, name) in names.iter().enumerate() {
        let mut tally = ColumnTally::default();
        table.column(at).for_each(|cell| tally.add(cell));
        columns.push(NewColumn {
            name,
            column_type: tally.column_type(),
            collation: collation(at),
        });
    }
    let mut writer = TableWriter::create(connection, name, &columns, loaded)?;
    for row in table.rows.iter() {
        writer.push(row.cells())?;
    }
    writer.finish()
}

impl<'a> TableWriter<'a> {
    pub fn create(
        connection: &'a Connection,
        name: &str,
        columns: &[NewColumn],
        loaded: &'a mut LoadedValues,
    ) -> Result<Self> {
        add_collations(connection)?;
        let mut definitions = Vec::new();
        for column in columns {
            let collation = match column.column_type {
                ColumnType::Keys if NamedAs::of(column.name) == NamedAs::Key => PARTS_COLLATION,
                ColumnType::LongIds | ColumnType::Keys => DIGITS_COLLATION,
                _ => column.collation,
            };
            let declared = column.column_type.declared();
            definitions.push(format!(
                "{} {declared} COLLATE {collation}",
                quote(column.name)
            ));
            if column.column_type.has_amounts_as_text() {
                loaded.mixed_columns.insert(column.name.to_lowercase());
            }
        }
        let name = quote(name);
        connection.execute(
            &format!("CREATE TABLE {name} ({})", definitions.join(", ")),
            [],
        )?;
        connection.execute_batch("BEGIN")?;
        let placeholders = vec!["?"; columns.len()].join(", ");
        Ok(Self {
            connection,
            insert: connection.prepare(&format!("INSERT INTO {name} VALUES ({placeholders})"))?,
            types: columns.iter().map(|column| column.column_type).collect(),
            loaded,
        })
    }

    pub fn push<'c>(&mut self, mut cells: impl Iterator<Item = CellRef<'c>>) -> Result<()> {
        for (at, &column_type) in self.types.iter().enumerate() {
            let value = match cells.next().unwrap_or(CellRef::Null) {
                CellRef::Null => ValueRef::Null,
                CellRef::Bool(flag) => ValueRef::Integer(flag.into()),
                CellRef::Text(text) => ValueRef::Text(text.as_bytes()),
                CellRef::Number(digits) => {
                    stored_number(digits, column_type, &mut self.loaded.stand_ins)
                }
            };
            self.insert
                .raw_bind_parameter(at + 1, ToSqlOutput::Borrowed(value))?;
        }
        self.insert.raw_execute()?;
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.connection.execute_batch("COMMIT")
    }
}

/// The SQLite value that loses nothing of the number.
fn stored_number<'a>(
    digits: &'a str,
    column_type: ColumnType,
    stand_ins: &mut StandIns,
) -> ValueRef<'a> {
    let as_text = ValueRef::Text(digits.as_bytes());
    if column_type == ColumnType::LongIds {
        return as_text;
    }
    if !column_type.is_real()
        && let Ok(whole) = digits.parse()
    {
        return ValueRef::Integer(whole);
    }
    stand_ins
        .float_for(digits, |_| None)
        .map_or(as_text, ValueRef::Real)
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
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Null => ValueRef::Null,
            Self::Bool(flag) => ValueRef::Integer((*flag).into()),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(whole), _) => ValueRef::Integer(whole),
                // A long fraction is rounded, as a literal would be.
                (None, Some(rounded)) if number.is_f64() => ValueRef::Real(rounded),
                // A long whole number is an id, which is stored as text.
                _ => ValueRef::Text(number.as_str().as_bytes()),
            },
        }))
    }
}

/// Any connection that makes or reads a loaded table needs these.
pub fn add_collations(connection: &Connection) -> Result<()> {
    connection.create_collation(DIGITS_COLLATION, compare_by_value)?;
    connection.create_collation(PARTS_COLLATION, |a, b| {
        let mut pairs = a.split('.').zip(b.split('.'));
        match pairs.find(|(a, b)| a != b) {
            Some((a, b)) => compare_by_value(a, b),
            None => a.len().cmp(&b.len()),
        }
    })
}

/// Numbers come after a blank and before other text. Equal ones are told apart by their spelling,
/// so that `1.1` and `1.10` are two keys.
fn compare_by_value(a: &str, b: &str) -> Ordering {
    let float = |text: &str| text.parse().ok().filter(|float: &f64| float.is_finite());
    let by_value = match (float(a), float(b)) {
        (Some(one), Some(other)) if one != other => one.total_cmp(&other),
        // Long numbers may share a float.
        (Some(_), Some(_)) if a != b => parse_decimal(a).cmp(&parse_decimal(b)),
        _ if a.is_empty() || b.is_empty() => Ordering::Equal,
        (one, other) => one.is_none().cmp(&other.is_none()),
    };
    by_value.then_with(|| a.cmp(b))
}
