//! Bounds the SQLite functions whose time grows with the product of two arguments' lengths.
//!
//! SQLite reads the clock only between functions, and on a few megabytes these would take days. Each is
//! replaced by one that checks the lengths first.

use std::cell::Cell;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, Result, params_from_iter};

use super::{PURE, failure};

const MAX_PRODUCT: usize = 100_000_000;
/// SQLite's mark on text that is JSON, without which another JSON function would quote it.
const JSON_SUBTYPE: u32 = b'J' as u32;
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

pub(super) fn install(connection: &Connection) -> Result<()> {
    for (name, arity) in FUNCTIONS {
        let (flags, subtype) = if name == "json_patch" {
            (
                PURE | FunctionFlags::SQLITE_RESULT_SUBTYPE,
                Some(JSON_SUBTYPE),
            )
        } else {
            (PURE, None)
        };
        connection.create_scalar_function(name, arity as i32, flags, move |call| {
            let longest_other = (1..arity).map(|at| length(call, at)).max().unwrap_or(0);
            if length(call, 0).saturating_mul(longest_other) > MAX_PRODUCT {
                return Err(failure(format!("the arguments of {name} are too long")));
            }
            let value = match on_text(name, call) {
                Some(value) => value,
                None => call_original(name, call)?,
            };
            Ok((value, subtype))
        })?;
    }
    Ok(())
}

/// The usual case, in which every argument is text. It takes a tenth of the time of a nested query.
fn on_text(name: &str, call: &Context<'_>) -> Option<Value> {
    let argument = |at| call.get_raw(at).as_str().ok();
    let text = argument(0)?;
    let other = argument(1)?;
    let is_listed = |sign| other.contains(sign);
    let changed = match name {
        "instr" => {
            let position = text
                .find(other)
                .map_or(0, |at| text[..at].chars().count() + 1);
            return Some(Value::Integer(position as i64));
        }
        "replace" if !other.is_empty() => text.replace(other, argument(2)?),
        "trim" => text.trim_matches(is_listed).to_owned(),
        "ltrim" => text.trim_start_matches(is_listed).to_owned(),
        "rtrim" => text.trim_end_matches(is_listed).to_owned(),
        _ => return None,
    };
    Some(Value::Text(changed))
}

fn call_original(name: &str, call: &Context<'_>) -> Result<Value> {
    let connection = match WITH_ORIGINALS.take() {
        Some(connection) => connection,
        None => Connection::open_in_memory()?,
    };
    let sql = format!("SELECT {name}({})", vec!["?"; call.len()].join(", "));
    let arguments = (0..call.len()).map(|at| ToSqlOutput::Borrowed(call.get_raw(at)));
    let result = connection
        .prepare_cached(&sql)?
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
