//! What a query or a call gives.

use std::collections::BTreeMap;

use tabular::Table;

use crate::age::Age;

/// Rows, and what their reader must know of them.
#[derive(Clone, Default)]
pub(crate) struct FoundRows {
    pub table: Table,
    /// None for what has just come from its source.
    pub age: Option<Age>,
    pub notes: Vec<String>,
    /// By column, the real values that are most like one that the query asked for in vain.
    pub nearest_values: BTreeMap<String, Vec<String>>,
}

impl FoundRows {
    pub fn fresh(table: Table) -> Self {
        Self::aged(table, None)
    }

    pub fn aged(table: Table, age: Option<Age>) -> Self {
        Self {
            table,
            age,
            ..Self::default()
        }
    }
}
