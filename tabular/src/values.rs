//! SQLite's values as cells.

use rusqlite::types::ValueRef;
use serde_json::Number;

use crate::Cell;
use crate::load::DIGITS;

/// From here up, a float's sixteenth digit may be a cent.
const TOO_BIG_TO_TIDY: f64 = 1e11;

/// Where a result's column came from.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Stored,
    Digits,
    Computed,
}

impl Kind {
    pub(crate) fn of(declared_type: &str) -> Self {
        if declared_type == DIGITS {
            Self::Digits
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
                    without_noise(real)
                } else {
                    real
                };
                Number::from_f64(real).map_or_else(|| Cell::Text(real.to_string()), Cell::Number)
            }
            ValueRef::Text(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                let number = matches!(self, Self::Digits)
                    .then(|| text.parse().ok())
                    .flatten();
                number.map_or_else(|| Cell::Text(text.into_owned()), Cell::Number)
            }
            ValueRef::Blob(bytes) => Cell::Text(format!("<{} bytes>", bytes.len())),
        }
    }
}

/// 0.3 for `0.1 + 0.2`: a float whose first 15 digits end in zeros has only rounding error after them.
fn without_noise(real: f64) -> f64 {
    let rounded = format!("{real:.14e}");
    let is_short = real.abs() < TOO_BIG_TO_TIDY && rounded.contains("00e");
    is_short
        .then(|| rounded.parse().ok())
        .flatten()
        .unwrap_or(real)
}
