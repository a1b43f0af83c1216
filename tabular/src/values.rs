//! SQLite's values as cells.

use rusqlite::types::ValueRef;
use serde_json::Number;

use crate::Cell;
use crate::load::DIGITS_TYPE;

/// From here up, a float's sixteenth digit may be a cent, so it is not dropped as rounding error.
const TOO_BIG_TO_TIDY: f64 = 1e11;

/// Where a result's column came from, which decides how its values are read.
#[derive(Clone, Copy)]
pub(crate) enum ColumnOrigin {
    /// A table's column, whose values are given as they are.
    Stored,
    /// A table's column of long numbers, which SQLite holds as text.
    StoredDigits,
    /// An expression, whose floats may have rounding error.
    Computed,
}

impl ColumnOrigin {
    pub(crate) fn of_declared_type(declared_type: &str) -> Self {
        if declared_type == DIGITS_TYPE {
            Self::StoredDigits
        } else {
            Self::Stored
        }
    }

    pub(crate) fn cell(self, value: ValueRef<'_>) -> Cell {
        match value {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(whole) => Cell::Number(whole.into()),
            ValueRef::Real(real) => {
                let real = if matches!(self, Self::Computed) {
                    without_rounding_error(real)
                } else {
                    real
                };
                Number::from_f64(real).map_or_else(|| Cell::Text(real.to_string()), Cell::Number)
            }
            ValueRef::Text(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                if matches!(self, Self::StoredDigits)
                    && let Ok(number) = text.parse()
                {
                    return Cell::Number(number);
                }
                Cell::Text(text.into_owned())
            }
            ValueRef::Blob(bytes) => Cell::Text(format!("<{} bytes>", bytes.len())),
        }
    }
}

/// A float whose first 15 digits end in zeros has only rounding error after them, and that is dropped.
/// So `0.1 + 0.2` gives 0.3.
fn without_rounding_error(real: f64) -> f64 {
    let rounded = format!("{real:.14e}");
    if real.abs() < TOO_BIG_TO_TIDY && rounded.contains("00e") {
        rounded.parse().unwrap_or(real)
    } else {
        real
    }
}
