//! SQLite reads the clock only between functions, and these take time in the product of two arguments'
//! lengths: days, for a few megabytes. Each is replaced by one that checks the lengths and then calls it.

use std::cell::Cell;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, Error, Result, params_from_iter};

const MAX_PRODUCT: usize = 100_000_000;
const FUNCTIONS: [(&str, usize); 8] = [
    ("instr", 2),
    ("replace", 3),
    ("trim", 2),
    ("ltrim", 2),
    ("rtrim", 2),
    ("unhex", 2),
    ("json_patch", 2),
    ("jsonb_patch", 2),
];

thread_local! {
    /// A connection that still has the originals.
    static PLAIN: Cell<Option<Connection>> = const { Cell::new(None) };
}

pub(crate) fn bound(connection: &mut Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, arity) in FUNCTIONS {
        let sql = format!("SELECT {name}({})", vec!["?"; arity].join(", "));
        connection.create_scalar_function(name, arity as i32, flags, move |call| {
            if length(call, 0).saturating_mul(length(call, 1)) > MAX_PRODUCT {
                return Err(Error::UserFunctionError(
                    format!("the arguments of {name} are too long").into(),
                ));
            }
            let plain = PLAIN.take().map_or_else(Connection::open_in_memory, Ok)?;
            let arguments = (0..arity).map(|at| ToSqlOutput::Borrowed(call.get_raw(at)));
            let result = plain
                .prepare_cached(&sql)?
                .query_row(params_from_iter(arguments), |row| row.get::<_, Value>(0));
            PLAIN.set(Some(plain));
            result
        })?;
    }
    Ok(())
}

fn length(call: &Context<'_>, at: usize) -> usize {
    match call.get_raw(at) {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.len(),
        _ => 1,
    }
}
