//! Tables held in an embedded SQLite in memory, which any connection of this process can attach.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::Connection;
use tabular::{Table, quote};

use super::schema::find;

/// How often to look for a change where looking costs nothing.
pub(crate) const WATCH_EVERY: Duration = Duration::from_secs(1);

/// Never changed once it is made: a reload makes another.
pub(crate) struct MemoryDatabase {
    pub uri: String,
    /// The database lasts while any connection has it open.
    connection: Mutex<Connection>,
}

impl MemoryDatabase {
    pub fn new() -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let uri = format!(
            "file:/stored-{}?vfs=memdb",
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        let connection = Connection::open(&uri)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        Ok(Self {
            uri,
            connection: Mutex::new(connection),
        })
    }

    pub fn add(&mut self, name: &str, table: &Table, indexes: &[Vec<String>]) -> Result<()> {
        let connection = self.connection.get_mut();
        tabular::load(connection, name, table)?;
        for (number, columns) in indexes.iter().enumerate() {
            let quoted =
                |column: &String| find(&table.columns, column, |name| name).map(|name| quote(name));
            let columns = columns
                .iter()
                .map(quoted)
                .collect::<Result<Vec<_>>>()?
                .join(", ");
            let index = quote(&format!("{name} index {number}"));
            connection.execute(
                &format!("CREATE INDEX {index} ON {} ({columns})", quote(name)),
                [],
            )?;
        }
        Ok(())
    }
}
