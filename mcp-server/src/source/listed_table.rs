//! A table as a model's SQL sees it: only its listed columns and wanted rows, with amounts in whole units.

use super::dialect::SqlDialect;
use super::lexer;
use super::schema::{ColumnSchema, ForeignKey, TableSchema};

/// One table of a `sql` tool.
pub(crate) struct ListedTable {
    /// The whole table, unlisted columns included.
    pub stored: TableSchema,
    pub columns: Vec<ListedColumn>,
    /// Whether the tool lists it with `*`, which allows any column.
    pub has_star: bool,
    /// The condition of its `where`, over the stored columns.
    pub filter: Option<String>,
    pub note: String,
    /// The database's own and dbt's, by the stored names. Some may concern what is not listed.
    pub foreign_keys: Vec<ForeignKey>,
}

/// One column of a [`ListedTable`].
pub(crate) struct ListedColumn {
    pub stored: ColumnSchema,
    /// What the model calls it.
    pub name: String,
    pub sql_name: String,
    pub minor_units: Option<u8>,
    pub note: String,
    /// The only values that its type, or dbt, allows.
    pub labels: Vec<String>,
}

impl ListedTable {
    /// The SELECT that stands in for the table. `from` names the stored one.
    pub fn select_from(&self, from: &str, dialect: SqlDialect) -> String {
        let mut items = Vec::new();
        for column in &self.columns {
            let stored = &column.stored.sql_name;
            match column.minor_units {
                Some(places) => items.push(format!(
                    "{} AS {}",
                    dialect.in_whole_units(stored, places),
                    column.sql_name
                )),
                None => items.push(stored.clone()),
            }
        }
        let mut select = format!("SELECT {} FROM {from}", items.join(", "));
        if let Some(filter) = &self.filter {
            // The line break ends any comment in the condition.
            select += &format!(" WHERE ({filter}\n)");
        }
        select
    }

    /// The listed column that is stored under this name.
    pub fn stored_column(&self, name: &str) -> Option<&ListedColumn> {
        self.columns
            .iter()
            .find(|column| column.stored.name.eq_ignore_ascii_case(name))
    }

    pub fn unlisted_columns(&self) -> impl Iterator<Item = &ColumnSchema> {
        let is_listed = |column: &ColumnSchema| {
            self.columns
                .iter()
                .any(|listed| listed.stored.name == column.name)
        };
        self.stored
            .columns
            .iter()
            .filter(move |column| !is_listed(column))
    }

    /// Whether `sql` may read it.
    pub fn is_mentioned_in(&self, sql: &lexer::Mentions) -> bool {
        sql.has(&self.stored.bare_name)
    }
}
