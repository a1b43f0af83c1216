//! A database's tables and columns, as it stores them.

use anyhow::{Result, bail};

use crate::fault::ToolFault;

/// Tables and views, with their columns.
#[derive(Clone, Default)]
pub(crate) struct Schema {
    pub tables: Vec<TableSchema>,
    /// Sheets that could not be read, by the name that their tables would have.
    pub unreadable: Vec<(String, ToolFault)>,
}

/// One table or view.
#[derive(Clone, Default)]
pub(crate) struct TableSchema {
    /// As the configuration names it: with its namespace only if a query needs that.
    pub name: String,
    /// As a query must name it.
    pub sql_name: String,
    /// What SQL calls its schema.
    pub namespace: String,
    /// Its name within its namespace.
    pub bare_name: String,
    pub comment: String,
    /// The query of a view.
    pub view_sql: Option<String>,
    pub columns: Vec<ColumnSchema>,
    pub foreign_keys: Vec<ForeignKey>,
    pub estimated_rows: Option<u64>,
    /// Whether policies decide which rows the connection's role sees.
    pub has_row_security: bool,
    /// Whether they do so for an ordinary role, even if this one is exempt.
    pub enables_row_security: bool,
}

/// One column of a table or view.
#[derive(Clone, Default)]
pub(crate) struct ColumnSchema {
    pub name: String,
    pub sql_name: String,
    /// Empty if it has none, or it is not to be shown.
    pub sql_type: String,
    pub comment: String,
    /// The only values that its type allows.
    pub labels: Vec<String>,
    /// Whether it is part of the primary key.
    pub is_key: bool,
    /// Whether the connection's role may read it.
    pub is_granted: bool,
    /// Whether it is PostgreSQL's `timestamp` without a zone.
    pub lacks_zone: bool,
    pub is_not_null: bool,
    /// SQL that names what a generated column is computed from.
    pub generated_sql: Option<String>,
}

/// Columns whose values are those of another table's columns.
#[derive(Clone, PartialEq)]
pub(crate) struct ForeignKey {
    pub columns: Vec<String>,
    pub target_table: String,
    pub target_columns: Vec<String>,
}

/// What a column's type says of its values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TypeFamily {
    Text,
    Number,
    Boolean,
    /// A date, with or without a time.
    Date,
    Json,
    Bytes,
    /// It has no type, so only its values can tell.
    Untyped,
    Other,
}

impl Schema {
    /// The table that the configuration calls `wanted`.
    pub fn table(&self, wanted: &str) -> Option<&TableSchema> {
        let exact = self.tables.iter().find(|table| table.name == wanted);
        let with_namespace = || {
            let parts = wanted.split_once('.')?;
            self.tables
                .iter()
                .find(|table| parts == (&table.namespace, &table.bare_name))
        };
        exact
            .or_else(with_namespace)
            .or_else(|| self.tables.iter().find(|table| table.is_called(wanted)))
    }
}

impl TableSchema {
    /// Whether `wanted` is its name in any case, with or without a namespace that it does not need.
    pub fn is_called(&self, wanted: &str) -> bool {
        self.name.eq_ignore_ascii_case(wanted)
            || wanted.split_once('.').is_some_and(|(namespace, name)| {
                self.namespace.eq_ignore_ascii_case(namespace)
                    && self.bare_name.eq_ignore_ascii_case(name)
            })
    }

    pub fn column(&self, wanted: &str) -> Option<&ColumnSchema> {
        named(&self.columns, wanted, |column| &column.name)
    }
}

impl ColumnSchema {
    pub fn family(&self) -> TypeFamily {
        let name = self.sql_type.to_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if name.is_empty() {
            TypeFamily::Untyped
        } else if !self.labels.is_empty() || has(&["[]", "interval", "point", "range"]) {
            TypeFamily::Other
        } else if has(&[
            "int", "numeric", "number", "decimal", "real", "double", "float", "money",
        ]) {
            TypeFamily::Number
        } else if has(&["json"]) {
            TypeFamily::Json
        } else if has(&["char", "text", "clob", "string"]) {
            TypeFamily::Text
        } else if has(&["date", "timestamp"]) {
            TypeFamily::Date
        } else if has(&["bool"]) {
            TypeFamily::Boolean
        } else if has(&["blob", "bytea", "binary"]) {
            TypeFamily::Bytes
        } else {
            TypeFamily::Other
        }
    }
}

/// The item of that name, or else of that name in another case.
pub(crate) fn named<'a, T>(
    items: &'a [T],
    wanted: &str,
    name_of: fn(&T) -> &String,
) -> Option<&'a T> {
    let exact = items.iter().find(|item| name_of(item) == wanted);
    exact.or_else(|| {
        items
            .iter()
            .find(|item| name_of(item).eq_ignore_ascii_case(wanted))
    })
}

/// As [`named`], with an error that lists the names.
pub(crate) fn find_by_name<'a, T>(
    items: &'a [T],
    wanted: &str,
    name_of: fn(&T) -> &String,
) -> Result<&'a T> {
    if let Some(item) = named(items, wanted, name_of) {
        return Ok(item);
    }
    let names: Vec<&String> = items.iter().map(name_of).collect();
    bail!("there is no `{wanted}` among {names:?}")
}
