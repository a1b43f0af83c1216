//! A `sql` tool's tables, with all that is worked out from them once.

use std::sync::{Arc, OnceLock};

use super::description::{DescriptionContext, SqlDescription};
use super::profile::ProfileCache;
use super::search::TableSearch;
use super::table_set::TableSet;
use crate::source::database::SqlDatabase;
use crate::source::listed_table::ListedTable;

/// The tables that one check could make sense of, with their keys in `columns`.
pub(super) type ReadableTables = Vec<(String, Arc<ListedTable>)>;

/// A set of tables, and what is worked out from it.
pub(super) struct OpenTables {
    set: TableSet,
    pub description: SqlDescription,
    pub profiles: ProfileCache,
    search: OnceLock<TableSearch>,
    /// The keys in the tool's `columns` of the tables that are refused.
    pub broken: Vec<String>,
}

impl OpenTables {
    pub fn new(
        readable: ReadableTables,
        broken: Vec<String>,
        database: &dyn SqlDatabase,
        context: &DescriptionContext,
    ) -> Self {
        let tables = readable.into_iter().map(|(_, table)| table).collect();
        let set = TableSet::new(tables, &broken, database);
        Self {
            description: SqlDescription::new(&set, context),
            set,
            profiles: ProfileCache::new(),
            search: OnceLock::new(),
            broken,
        }
    }

    /// It is built at its first use, which blocks.
    pub fn search(&self) -> &TableSearch {
        self.search.get_or_init(|| TableSearch::new(&self.set))
    }
}

impl std::ops::Deref for OpenTables {
    type Target = TableSet;

    fn deref(&self) -> &TableSet {
        &self.set
    }
}
