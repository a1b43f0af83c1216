//! The SQL functions that every query gets in place of SQLite's own, or beside them.
//!
//! SQLite takes `1,200 kg` as 1 and `n/a` as 0, and adds floats. These refuse such text, and add decimals.

mod arithmetic;
mod decimals;
mod maths;
mod sum;
mod text;

use std::sync::Arc;

use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, Result};

pub(crate) use self::arithmetic::Operator;
pub(crate) use self::decimals::{Decimals, without_rounding_error};
use self::decimals::{number_in, refuse_text};
use self::sum::{ExactSum, SumKind};

/// The SQL function that gives its argument as a number, or fails.
pub const AS_NUMBER: &str = "checked_number";
/// Fails if its argument is text, even of digits.
pub(crate) const REFUSE_TEXT: &str = "refuse_text";

/// These may be used in a database's own views and generated columns too.
pub(crate) const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);

pub(crate) fn install(connection: &Connection, decimals: &Arc<Decimals>) -> Result<()> {
    for (name, kind) in [
        ("sum", SumKind::Sum),
        ("total", SumKind::Total),
        ("avg", SumKind::Mean),
    ] {
        let decimals = Arc::clone(decimals);
        connection.create_window_function(name, 1, PURE, ExactSum { decimals, kind })?;
    }
    for arity in [1, 2] {
        let decimals = Arc::clone(decimals);
        connection.create_scalar_function("round", arity, PURE, move |call| {
            let places = if arity == 2 {
                maths::float_argument(call, 1)?
            } else {
                Some(0.0)
            };
            match places {
                Some(places) => decimals.round(call.get_raw(0), places as i64),
                None => Ok(None),
            }
        })?;
    }
    connection.create_scalar_function(AS_NUMBER, 1, PURE, |call| number_in(call.get_raw(0)))?;
    connection.create_scalar_function(REFUSE_TEXT, 1, PURE, |call| refuse_text(call.get_raw(0)))?;
    arithmetic::install(connection)?;
    maths::install(connection)?;
    text::install(connection)
}

fn failure(message: String) -> rusqlite::Error {
    rusqlite::Error::UserFunctionError(message.into())
}
