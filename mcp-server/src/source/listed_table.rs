//! A table as a model's SQL sees it: only its listed columns and wanted rows, with amounts in major units.

use super::dialect::SqlDialect;
use super::lexer;
use super::schema::{ColumnSchema, ForeignKey, TableSchema};

/// One table of a `sql` tool.
#[derive(Clone, Default)]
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
#[derive(Clone)]
pub(crate) struct ListedColumn {
    pub stored: ColumnSchema,
    /// What the model calls it.
    pub name: String,
    pub sql_name: String,
    pub minor_units: Option<u8>,
    /// The zone of its stored times, if they have none and it is not the one that queries run in.
    pub stored_in: Option<String>,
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
            let name = &column.sql_name;
            items.push(match (column.minor_units, &column.stored_in) {
                (Some(places), _) => {
                    format!("{} AS {name}", dialect.in_major_units(stored, places))
                }
                (None, Some(zone)) => format!("{stored} AT TIME ZONE '{zone}' AS {name}"),
                (None, None) => stored.clone(),
            });
        }
        let mut select = format!("SELECT {} FROM {from}", items.join(", "));
        if let Some(filter) = &self.filter {
            // The line break ends any comment in the condition.
            select += &format!(" WHERE ({filter}\n)");
        }
        select
    }

    /// Whether its rows or values differ from the stored ones.
    pub fn has_rule(&self) -> bool {
        let is_converted =
            |column: &ListedColumn| column.minor_units.is_some() || column.stored_in.is_some();
        self.filter.is_some() || self.columns.iter().any(is_converted)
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
