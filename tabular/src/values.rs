//! SQLite's values as cells.

use rusqlite::types::ValueRef;
use serde_json::Number;

use crate::Cell;
use crate::column_type::LONG_IDS_TYPE;
use crate::functions::{Decimals, without_rounding_error};

/// Where a result's column came from, which decides how its values are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnOrigin {
    /// A table's column, whose values are given as they are.
    Stored,
    /// A table's column of long ids, which SQLite holds as text.
    StoredDigits,
    /// An expression, whose floats may have rounding error.
    Computed,
}

impl ColumnOrigin {
    pub(crate) fn of(declared_type: Option<&str>) -> Self {
        match declared_type {
            Some(LONG_IDS_TYPE) => Self::StoredDigits,
            Some(_) => Self::Stored,
            None => Self::Computed,
        }
    }

    pub(crate) fn cell(self, value: ValueRef<'_>, decimals: &Decimals) -> Cell {
        match value {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(whole) => Cell::Number(whole.into()),
            ValueRef::Real(real) => {
                if let Some(number) = decimals
                    .digits_of(real)
                    .and_then(|digits| digits.parse().ok())
                {
                    return Cell::Number(number);
                }
                let real = if self == Self::Computed {
                    without_rounding_error(real)
                } else {
                    real
                };
                Number::from_f64(real).map_or_else(|| Cell::Text(real.to_string()), Cell::Number)
            }
            ValueRef::Text(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                if self == Self::StoredDigits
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
