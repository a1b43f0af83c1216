//! Tables and columns: all that a database has, or those that a `sql` tool lists.

use anyhow::{Context, Result, bail, ensure};

use crate::config::ListedColumns;

/// Tables and views, with their columns.
#[derive(Clone)]
pub(crate) struct Schema {
    pub tables: Vec<TableSchema>,
}

/// One table or view.
#[derive(Clone)]
pub(crate) struct TableSchema {
    /// As the configuration names it.
    pub name: String,
    /// As a query must name it.
    pub sql_name: String,
    pub columns: Vec<ColumnSchema>,
}

/// One column of a table or view.
#[derive(Clone)]
pub(crate) struct ColumnSchema {
    pub name: String,
    pub sql_name: String,
    /// Empty if it has none, or it is not to be shown.
    pub sql_type: String,
    /// Whether it is part of the primary key.
    pub is_key: bool,
    /// Whether the connection's role may read it.
    pub is_granted: bool,
}

impl Schema {
    /// The part that `listed` names.
    pub fn narrow(&self, listed: &ListedColumns) -> Result<Self> {
        ensure!(
            !listed.is_empty(),
            "`columns` must list the tables and columns that may be read"
        );
        let mut tables = Vec::new();
        for (name, columns) in listed {
            let table =
                find_by_name(&self.tables, name, |table| &table.name).context("`columns`")?;
            ensure!(!columns.is_empty(), "`columns` lists no column of `{name}`");
            let narrowed = table
                .narrow(columns)
                .with_context(|| format!("`columns.{name}`"))?;
            tables.push(narrowed);
        }
        Ok(Self { tables })
    }

    /// One line for each table, for a tool's description.
    pub fn describe(&self) -> String {
        let lines: Vec<String> = self.tables.iter().map(TableSchema::describe).collect();
        lines.join("\n")
    }
}

impl TableSchema {
    /// Its columns as a SELECT would list them.
    pub fn column_list(&self) -> String {
        let names: Vec<&str> = self.columns.iter().map(|it| it.sql_name.as_str()).collect();
        names.join(", ")
    }

    fn narrow(&self, listed: &[String]) -> Result<Self> {
        let mut narrowed = self.clone();
        if !listed.iter().any(|name| name == "*") {
            narrowed.columns = listed
                .iter()
                .map(|name| find_by_name(&self.columns, name, |column| &column.name).cloned())
                .collect::<Result<_>>()?;
        }
        Ok(narrowed)
    }

    fn describe(&self) -> String {
        let mut columns = Vec::new();
        for column in &self.columns {
            let with_type = format!("{} {}", column.sql_name, column.sql_type);
            columns.push(with_type.trim_end().to_owned());
        }
        format!("{}({})", self.sql_name, columns.join(", "))
    }
}

/// The item of that name, or else of that name in another case.
pub(crate) fn find_by_name<'a, T>(
    items: &'a [T],
    wanted: &str,
    name_of: fn(&T) -> &String,
) -> Result<&'a T> {
    if let Some(item) = items.iter().find(|item| name_of(item) == wanted) {
        return Ok(item);
    }
    if let Some(item) = items
        .iter()
        .find(|item| name_of(item).eq_ignore_ascii_case(wanted))
    {
        return Ok(item);
    }
    let names: Vec<&String> = items.iter().map(name_of).collect();
    bail!("there is no `{wanted}` among {names:?}")
}
