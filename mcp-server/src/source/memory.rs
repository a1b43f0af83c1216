//! Tables held in an embedded SQLite in memory, which any connection of this process can attach.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::Connection;
use tabular::{Table, quote};

use super::schema::find_by_name;

/// How often to look for a change where looking costs nothing.
pub(crate) const WATCH_EVERY: Duration = Duration::from_secs(1);

/// One load of a snapshot or of a source's sheets. It never changes once it is shared: a reload makes another.
pub(crate) struct MemoryDatabase {
    /// What to attach. No two loads have the same one.
    pub uri: String,
    /// The database lasts while any connection has it open.
    connection: Mutex<Connection>,
}

impl MemoryDatabase {
    pub fn new() -> Result<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let uri = format!("file:/stored-{number}?vfs=memdb");
        let connection = Connection::open(&uri)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        Ok(Self {
            uri,
            connection: Mutex::new(connection),
        })
    }

    /// Each of `indexes` is a list of column names.
    pub fn add_table(&mut self, name: &str, table: &Table, indexes: &[Vec<String>]) -> Result<()> {
        let connection = self.connection.get_mut();
        tabular::load(connection, name, table)?;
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
