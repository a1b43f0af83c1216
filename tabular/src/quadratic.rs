//! Bounds the SQLite functions whose time grows with the product of two arguments' lengths.
//!
//! SQLite reads the clock only between functions, and on a few megabytes these would take days. Each is
//! replaced by one that checks the lengths and then calls the original.

use std::cell::Cell;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, Error, Result, params_from_iter};

const MAX_PRODUCT: usize = 100_000_000;
/// Each function's name and number of arguments.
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
    /// A connection that still has the original functions.
    static WITH_ORIGINALS: Cell<Option<Connection>> = const { Cell::new(None) };
}

pub(crate) fn replace_functions(connection: &mut Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, arity) in FUNCTIONS {
        let sql = format!("SELECT {name}({})", vec!["?"; arity].join(", "));
        connection.create_scalar_function(name, arity as i32, flags, move |call| {
            if length(call, 0).saturating_mul(length(call, 1)) > MAX_PRODUCT {
                let message = format!("the arguments of {name} are too long");
                return Err(Error::UserFunctionError(message.into()));
            }
            call_original(&sql, call)
        })?;
    }
    Ok(())
}

fn call_original(sql: &str, call: &Context<'_>) -> Result<Value> {
    let connection = match WITH_ORIGINALS.take() {
        Some(connection) => connection,
        None => Connection::open_in_memory()?,
    };
    let arguments = (0..call.len()).map(|at| ToSqlOutput::Borrowed(call.get_raw(at)));
    let result = connection
        .prepare_cached(sql)?
        .query_row(params_from_iter(arguments), |row| row.get(0));
    WITH_ORIGINALS.set(Some(connection));
    result
}

fn length(call: &Context<'_>, at: usize) -> usize {
    match call.get_raw(at) {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.len(),
        _ => 1,
    }
}
