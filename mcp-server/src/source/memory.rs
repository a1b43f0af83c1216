//! Tables held in an embedded SQLite in memory, which any connection of this process can attach.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::Connection;
use tabular::sheet::Sheet;
use tabular::{LoadedValues, NewColumn, TableWriter, quote};

use super::lexer::Mentions;
use super::schema::find_by_name;
use crate::age::Age;
use crate::fault::ToolFault;
use crate::found::FoundRows;
use crate::live::Live;

/// How often to look for a change where looking costs nothing.
pub(crate) const WATCH_EVERY: Duration = Duration::from_secs(1);

/// One load of a snapshot or of a source's sheets. It never changes once it is shared: a reload makes another.
#[derive(Clone)]
pub(crate) struct MemoryDatabase {
    /// What to attach. No two loads have the same one.
    pub uri: String,
    pub tables: Vec<MemoryTable>,
    /// The sheets that have never loaded, by the name that their tables would have.
    pub unreadable: Vec<(String, ToolFault)>,
    /// The database lasts while any connection has it open.
    connection: Arc<Mutex<Connection>>,
}

/// What is known of a table in memory, beyond its rows.
#[derive(Clone)]
pub(crate) struct MemoryTable {
    pub name: String,
    pub loaded: Arc<LoadedValues>,
    /// What each column of a sheet holds. A snapshot has none, since it may be described before it has loaded.
    pub column_types: Vec<String>,
    /// Set if its file has changed, and could not be read again.
    pub stale_age: Option<Age>,
    /// What its source said of the rows, which holds for any query of them.
    notes: Vec<String>,
}

/// The snapshots or sheets of one database, at one moment.
#[derive(Clone, Default)]
pub(crate) struct MemoryVersion {
    pub parts: Vec<Arc<MemoryDatabase>>,
    age: Option<Age>,
}

impl MemoryDatabase {
    /// An empty one, to be filled before it is shared.
    pub fn new() -> Result<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let uri = format!("file:/stored-{number}?vfs=memdb");
        let connection = Connection::open(&uri)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF")?;
        tabular::add_collations(&connection)?;
        Ok(Self {
            uri,
            tables: Vec::new(),
            unreadable: Vec::new(),
            connection: Arc::new(Mutex::new(connection)),
        })
    }

    pub fn table(&self, name: &str) -> Option<&MemoryTable> {
        self.tables
            .iter()
            .find(|table| table.name.eq_ignore_ascii_case(name))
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
        let connection = self.connection.lock();
        let mut loaded = LoadedValues::default();
        let mut writer = TableWriter::create(&connection, name, &columns, &mut loaded)?;
        sheet.each_row(|cells| writer.push(cells))?;
        writer.finish()?;
        self.tables.push(MemoryTable {
            name: name.to_owned(),
            loaded: Arc::new(loaded),
            column_types: sheet
                .columns
                .iter()
                .map(|column| column.description())
                .collect(),
            stale_age: None,
            notes: Vec::new(),
        });
        Ok(())
    }

    /// Each of `indexes` is a list of column names.
    pub fn add_table(
        &mut self,
        name: &str,
        found: &FoundRows,
        indexes: &[Vec<String>],
    ) -> Result<()> {
        let table = &found.table;
        let connection = self.connection.lock();
        let mut loaded = LoadedValues::default();
        tabular::load(&connection, name, table, &mut loaded)?;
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
        self.tables.push(MemoryTable {
            name: name.to_owned(),
            loaded: Arc::new(loaded),
            column_types: Vec::new(),
            stale_age: None,
            notes: found.notes.clone(),
        });
        Ok(())
    }

    /// Takes over a table of an earlier load, which is much quicker than reading its file again.
    pub fn copy_table(&mut self, earlier: &Self, table: MemoryTable) -> Result<()> {
        let connection = self.connection.lock();
        connection.execute("ATTACH ?1 AS earlier", [format!("{}&mode=ro", earlier.uri)])?;
        let definition = "SELECT sql FROM earlier.sqlite_schema WHERE name = ?1";
        let create: String = connection.query_row(definition, [&table.name], |row| row.get(0))?;
        let name = quote(&table.name);
        connection.execute_batch(&format!(
            "{create}; INSERT INTO main.{name} SELECT * FROM earlier.{name}; DETACH earlier"
        ))?;
        self.tables.push(table);
        Ok(())
    }
}

impl MemoryVersion {
    /// Waits for each part's first load.
    pub async fn of(parts: &[Live<MemoryDatabase>]) -> Result<Self> {
        let mut version = Self::default();
        for part in parts {
            let (database, age) = part.get().await?;
            version.parts.push(database);
            version.age = Some(version.age.map_or(age, |other| other.combine(age)));
        }
        Ok(version)
    }

    /// Text that differs for each load.
    pub fn stamp(&self) -> String {
        self.parts.iter().map(|part| part.uri.as_str()).collect()
    }

    pub fn tables(&self) -> impl Iterator<Item = &MemoryTable> {
        self.parts.iter().flat_map(|part| &part.tables)
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &(String, ToolFault)> {
        self.parts.iter().flat_map(|part| &part.unreadable)
    }

    /// The age of what `sql` reads.
    pub fn age_for(&self, sql: &str) -> Option<Age> {
        let mut age = self.age?;
        for table in self.tables() {
            if let Some(stale_age) = table.stale_age
                && Mentions::new(sql).has(&table.name)
            {
                age = age.combine(stale_age);
            }
        }
        Some(age)
    }

    /// The notes on the tables that `sql` reads.
    pub fn notes_for(&self, sql: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for table in self.tables() {
            if !table.notes.is_empty() && Mentions::new(sql).has(&table.name) {
                notes.extend_from_slice(&table.notes);
            }
        }
        notes
    }

    /// Why a sheet that `sql` names has no table.
    pub fn fault_for(&self, sql: &str) -> Option<&ToolFault> {
        let mentions = Mentions::new(sql);
        let (_, fault) = self.unreadable().find(|(name, _)| mentions.has(name))?;
        Some(fault)
    }
}
