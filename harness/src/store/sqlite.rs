//! The writer's connection to SQLite. sqlx would hand each statement to another thread and wait for it, and
//! that waiting was a fifth of an exchange's time. So the writer has a thread, and runs its statements there.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use anyhow::Result;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::Dialect;
use super::sql::{Field, Row, Statement};

const CACHED_STATEMENTS: usize = 64;
/// SQLite's default: a commit that leaves this many pages in the log moves them to the main file.
const CHECKPOINT_PAGES: i64 = 1000;
const LARGE_COMMIT_BYTES: usize = 1 << 20;

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    /// How much text the open transaction was given.
    bytes: usize,
    /// Moves a large commit to the main file, while the writer goes on.
    checkpoint: Option<JoinHandle<()>>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let connection = connect(path)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(Self {
            connection,
            path: path.into(),
            bytes: 0,
            checkpoint: None,
        })
    }

    /// The rows that it returned, and how many it changed.
    pub fn run(&mut self, statement: &Statement) -> Result<(Vec<Row>, u64)> {
        // SQLite numbers `$2` by where it first stands, and `?2` as it is written.
        let mut prepared = self
            .connection
            .prepare_cached(&statement.text.as_str().replace('$', "?"))?;
        let values = statement.values.iter().map(|value| {
            ToSqlOutput::Borrowed(match &**value {
                Field::Int(Some(number)) => ValueRef::Integer(*number),
                Field::Text(Some(text)) => {
                    self.bytes += text.len();
                    text.as_str().into()
                }
                Field::Int(None) | Field::Text(None) => ValueRef::Null,
            })
        });
        let rows = prepared
            .query_map(params_from_iter(values), read)?
            .collect::<rusqlite::Result<_>>()?;
        Ok((rows, self.connection.changes()))
    }

    pub fn commit(&mut self) -> Result<()> {
        let is_large = std::mem::take(&mut self.bytes) > LARGE_COMMIT_BYTES;
        // The commit after a checkpoint makes its own, so that the log cannot grow without end.
        let checkpoints_aside = is_large && self.checkpoint.is_none();
        if checkpoints_aside {
            self.connection
                .pragma_update(None, "wal_autocheckpoint", 0)?;
        } else if self
            .checkpoint
            .take_if(|thread| thread.is_finished())
            .is_some()
        {
            self.connection
                .pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES)?;
        }
        let committed = self
            .connection
            .prepare_cached("COMMIT")
            .and_then(|mut commit| commit.execute([]));
        if checkpoints_aside {
            let path = self.path.clone();
            self.checkpoint = Some(std::thread::spawn(move || {
                // What this leaves undone, the next checkpoint does.
                let _ = connect(&path)
                    .and_then(|other| other.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"));
            }));
        }
        Ok(committed.map(drop)?)
    }
}

impl Drop for Sqlite {
    /// Only the last connection to close folds the log into the main file.
    fn drop(&mut self) {
        let _ = self.checkpoint.take().map(JoinHandle::join);
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.execute_batch(Dialect::Sqlite.settings())?;
    Ok(connection)
}

fn read(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let field = |column| match row.get_ref(column)? {
        ValueRef::Integer(number) => Ok(Field::from(number)),
        _ => row.get(column).map(Field::Text),
    };
    (0..row.as_ref().column_count())
        .map(field)
        .collect::<rusqlite::Result<_>>()
        .map(Row)
}
