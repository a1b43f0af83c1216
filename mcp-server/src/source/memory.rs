//! Tables held in an embedded SQLite in memory, which any connection of this process can attach.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::Connection;
use tabular::sheet::Sheet;
use tabular::{LoadedValues, NewColumn, Table, TableWriter, quote};

use super::schema::find_by_name;

/// How often to look for a change where looking costs nothing.
pub(crate) const WATCH_EVERY: Duration = Duration::from_secs(1);

/// One load of a snapshot or of a source's sheets. It never changes once it is shared: a reload makes another.
pub(crate) struct MemoryDatabase {
    /// What to attach. No two loads have the same one.
    pub uri: String,
    pub loaded: Arc<LoadedValues>,
    /// The database lasts while any connection has it open.
    _connection: Mutex<Connection>,
}

/// A [`MemoryDatabase`] that is still being filled.
pub(crate) struct MemoryDatabaseBuilder {
    uri: String,
    connection: Connection,
    loaded: LoadedValues,
}

impl MemoryDatabaseBuilder {
    pub fn new() -> Result<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let uri = format!("file:/stored-{number}?vfs=memdb");
        let connection = Connection::open(&uri)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF")?;
        Ok(Self {
            uri,
            connection,
            loaded: LoadedValues::default(),
        })
    }

    pub fn finish(self) -> MemoryDatabase {
        MemoryDatabase {
            uri: self.uri,
            loaded: Arc::new(self.loaded),
            _connection: Mutex::new(self.connection),
        }
    }

    pub fn add_sheet(&mut self, name: &str, sheet: &Sheet) -> Result<()> {
        let mut columns = Vec::new();
        for column in &sheet.columns {
            columns.push(NewColumn {
                name: &column.name,
                column_type: column.column_type,
                collation: "binary",
            });
        }
        let mut writer = TableWriter::create(&self.connection, name, &columns, &mut self.loaded)?;
        sheet.each_row(|cells| writer.push(cells))?;
        Ok(writer.finish()?)
    }

    /// Each of `indexes` is a list of column names.
    pub fn add_table(&mut self, name: &str, table: &Table, indexes: &[Vec<String>]) -> Result<()> {
        let connection = &self.connection;
        tabular::load(connection, name, table, &mut self.loaded)?;
        for (number, columns) in indexes.iter().enumerate() {
            let mut keys = Vec::new();
            for column in columns {
                keys.push(quote(find_by_name(&table.columns, column, |name| name)?));
            }
            let index = quote(&format!("{name} index {number}"));
            let sql = format!(
                "CREATE INDEX {index} ON {} ({})",
                quote(name),
                keys.join(", ")
            );
            connection.execute(&sql, [])?;
        }
        Ok(())
    }
}
