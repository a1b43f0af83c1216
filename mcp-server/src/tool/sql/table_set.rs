//! The tables of one `sql` tool, and how they join.

use std::collections::HashMap;
use std::sync::Arc;

use crate::source::database::SqlDatabase;
use crate::source::lexer::Mentions;
use crate::source::listed_table::{ListedColumn, ListedTable};
use crate::source::schema::ForeignKey;

/// The listed tables that can be read.
pub(super) struct TableSet {
    pub tables: Vec<Arc<ListedTable>>,
    /// For each of `tables`, the keys that lead from it.
    pub joins: Vec<Vec<TableJoin>>,
    /// It reaches only `tables`.
    pub database: Arc<dyn SqlDatabase>,
}

/// A foreign key of which every column is listed, by the names that the model uses.
#[derive(PartialEq)]
pub(super) struct TableJoin {
    pub columns: Vec<String>,
    /// A position in the set's tables.
    pub target: usize,
    pub target_columns: Vec<String>,
}

impl TableSet {
    pub fn new(
        tables: Vec<Arc<ListedTable>>,
        broken: &[String],
        unrestricted: &dyn SqlDatabase,
    ) -> Self {
        // SQLite keeps a key's target in whatever case it was written.
        let mut positions = HashMap::new();
        for (at, table) in tables.iter().enumerate() {
            positions
                .entry(table.stored.name.to_lowercase())
                .or_insert(at);
            positions.insert(table.stored.name.clone(), at);
        }
        let mut joins = Vec::new();
        for table in &tables {
            let mut own = Vec::new();
            for key in &table.foreign_keys {
                let name = &key.target_table;
                if let Some(&target) = positions
                    .get(name)
                    .or_else(|| positions.get(&name.to_lowercase()))
                    && let Some(join) = TableJoin::of(key, table, target, &tables[target])
                    && !own.contains(&join)
                {
                    own.push(join);
                }
            }
            joins.push(own);
        }
        Self {
            database: unrestricted.restricted_to(&tables, broken),
            tables,
            joins,
        }
    }

    /// The positions of the tables that `sql` may read.
    pub fn mentioned_in(&self, sql: &str) -> Vec<usize> {
        let mentions = Mentions::new(sql);
        (0..self.tables.len())
            .filter(|&at| self.tables[at].is_mentioned_in(&mentions))
            .collect()
    }
}

impl TableJoin {
    fn of(
        key: &ForeignKey,
        own: &ListedTable,
        target: usize,
        target_table: &ListedTable,
    ) -> Option<Self> {
        Some(Self {
            columns: listed_names(own, &key.columns)?,
            target,
            target_columns: listed_names(target_table, &key.target_columns)?,
        })
    }
}

/// None if one of these columns is not listed.
fn listed_names(table: &ListedTable, stored_names: &[String]) -> Option<Vec<String>> {
    let sql_name = |column: &ListedColumn| column.sql_name.clone();
    stored_names
        .iter()
        .map(|name| table.stored_column(name).map(sql_name))
        .collect()
}
