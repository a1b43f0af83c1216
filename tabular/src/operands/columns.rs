//! What the columns that a query names hold. They are known by name alone, whichever table is meant.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rusqlite::Connection;

use super::tokens::EditableSql;
use crate::load::{DIGITS_COLLATION, PARTS_COLLATION};
use crate::{LoadedValues, quote};

/// How many of a text column's first rows are read to see whether it holds numbers.
const SAMPLED_ROWS: usize = 100;

/// What a column holds, as far as its order goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnContent {
    /// It was loaded with amounts and text together.
    Mixed,
    /// Labels or long ids, whose collation puts them in order.
    Keys,
    /// It is declared as text, so SQLite would compare a number with it as text.
    Text,
    Other,
}

/// The columns of the tables that one query names.
pub(super) struct NamedColumns<'a> {
    connection: &'a Connection,
    loaded: &'a [Arc<LoadedValues>],
    /// Other names that the query gives to mixed columns.
    mixed_aliases: HashSet<String>,
    /// The query's names that stand where a table's may.
    table_names: BTreeSet<String>,
    tables: OnceCell<Vec<StoredTable>>,
    /// For each column that was sampled, whether it holds numbers.
    sampled: HashMap<String, bool>,
}

struct StoredTable {
    database: String,
    name: String,
}

impl<'a> NamedColumns<'a> {
    pub fn new(
        connection: &'a Connection,
        loaded: &'a [Arc<LoadedValues>],
        tokens: &EditableSql,
    ) -> Self {
        let mut columns = Self {
            connection,
            loaded,
            mixed_aliases: HashSet::new(),
            table_names: BTreeSet::new(),
            tables: OnceCell::new(),
            sampled: HashMap::new(),
        };
        for at in 1..tokens.len() {
            let Some(name) = tokens.name(at) else {
                continue;
            };
            let alias_at = at + 1 + usize::from(tokens.is(at + 1, "as"));
            if tokens.is(at - 1, "select distinct , .")
                && tokens.is(alias_at + 1, ", from")
                && columns.is_mixed(&name)
                && let Some(alias) = tokens.name(alias_at)
            {
                columns.mixed_aliases.insert(alias.to_lowercase());
            }
            if tokens.is(at - 1, "from join , . (") {
                columns.table_names.insert(name);
            }
        }
        columns
    }

    pub fn is_mixed(&self, column: &str) -> bool {
        let column = column.to_lowercase();
        let mut loaded = self.loaded.iter();
        self.mixed_aliases.contains(&column)
            || loaded.any(|loaded| loaded.mixed_columns.contains(&column))
    }

    pub fn content(&self, column: &str) -> ColumnContent {
        if self.is_mixed(column) {
            return ColumnContent::Mixed;
        }
        let mut declared = self
            .tables()
            .iter()
            .map(|table| self.declared(table, column));
        let known = declared.find(|content| *content != ColumnContent::Other);
        known.unwrap_or(ColumnContent::Other)
    }

    /// Whether the column is declared as text, and starts with numbers that would be out of order as text.
    pub fn holds_numbers_as_text(&mut self, column: &str) -> bool {
        if let Some(&known) = self.sampled.get(column) {
            return known;
        }
        let mut holds_numbers = false;
        for table in self.tables() {
            if self.declared(table, column) != ColumnContent::Text {
                continue;
            }
            // If the rows cannot be read, the order of numbers is the safe one, since it suits text too.
            let sample = self.sample(table, column);
            if sample.map_or(true, |sample| are_uneven_numbers(&sample)) {
                holds_numbers = true;
            }
        }
        self.sampled.insert(column.to_owned(), holds_numbers);
        holds_numbers
    }

    /// A table is looked for in each database, since a temporary view of the same name may hide it.
    fn tables(&self) -> &[StoredTable] {
        self.tables.get_or_init(|| {
            let mut tables = Vec::new();
            for database in (0..).map_while(|number| self.connection.db_name(number).ok()) {
                for name in &self.table_names {
                    if self
                        .connection
                        .table_exists(Some(database.as_str()), name.as_str())
                        == Ok(true)
                    {
                        tables.push(StoredTable {
                            database: database.clone(),
                            name: name.clone(),
                        });
                    }
                }
            }
            tables
        })
    }

    fn declared(&self, table: &StoredTable, column: &str) -> ColumnContent {
        let database = Some(table.database.as_str());
        let metadata = self
            .connection
            .column_metadata(database, table.name.as_str(), column);
        let Ok((Some(declared), Some(collation), ..)) = metadata else {
            return ColumnContent::Other;
        };
        let declared = declared.to_string_lossy().to_ascii_lowercase();
        if [DIGITS_COLLATION, PARTS_COLLATION].contains(&&*collation.to_string_lossy()) {
            ColumnContent::Keys
        } else if ["char", "clob", "text"]
            .iter()
            .any(|part| declared.contains(part))
        {
            ColumnContent::Text
        } else {
            ColumnContent::Other
        }
    }

    /// The column's first values that are not blank, up to the first that is no number.
    fn sample(&self, table: &StoredTable, column: &str) -> rusqlite::Result<Vec<String>> {
        let sql = format!(
            "SELECT {} FROM {}.{} NOT INDEXED LIMIT {SAMPLED_ROWS}",
            quote(column),
            quote(&table.database),
            quote(&table.name)
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        let mut rows = statement.query([])?;
        let mut sample = Vec::new();
        while let Some(row) = rows.next()? {
            let bytes = row.get_ref(0)?.as_bytes().unwrap_or_default();
            if bytes.is_empty() {
                continue;
            }
            let value = String::from_utf8_lossy(bytes).into_owned();
            let is_last = !is_number(&value);
            sample.push(value);
            if is_last {
                break;
            }
        }
        Ok(sample)
    }
}

/// Bare digits of one length, such as postcodes, are in order as text, where an index can serve them.
fn are_uneven_numbers(sample: &[String]) -> bool {
    let is_uneven = |value: &String| value.len() != sample[0].len() || value.contains(['.', '-']);
    sample.iter().all(|value| is_number(value)) && sample.iter().any(is_uneven)
}

/// Digits after a leading zero are a code.
fn is_number(text: &str) -> bool {
    let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    !is_padded && text.parse().is_ok_and(f64::is_finite)
}
