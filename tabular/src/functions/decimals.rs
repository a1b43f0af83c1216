//! The decimals that SQLite's values mean.

use std::sync::Arc;

use bigdecimal::{BigDecimal, RoundingMode};
use parking_lot::Mutex;
use rusqlite::Result;
use rusqlite::types::{Value, ValueRef};

use super::failure;
use crate::load::LoadedValues;
use crate::stand_ins::{CENTS_AT_RISK, StandIns, parse_decimal};

/// A float holds every power of ten up to this one.
pub(super) const MAX_PLACES: usize = 22;
/// A float holds every whole number up to this one.
const MAX_WHOLE_FLOAT: f64 = (1_u64 << 53) as f64;
const MAX_QUOTED_BYTES: usize = 60;

/// One connection's stand-ins: those of its tables, and those that the running query has made.
pub(crate) struct Decimals {
    loaded: Vec<Arc<LoadedValues>>,
    computed: Mutex<StandIns>,
}

/// What one value means, in the cheapest form that loses nothing.
pub(super) enum NumericValue {
    /// `digits` with the decimal point moved left by `places`.
    Short {
        digits: i64,
        places: usize,
    },
    Long(BigDecimal),
    /// A float that is no short decimal, such as a third.
    Inexact(f64),
}

impl Decimals {
    pub fn new(loaded: Vec<Arc<LoadedValues>>) -> Self {
        Self {
            loaded,
            computed: Mutex::default(),
        }
    }

    pub fn loaded(&self) -> &[Arc<LoadedValues>] {
        &self.loaded
    }

    /// Forgets what the last query computed.
    pub fn start_query(&self) {
        self.computed.lock().clear();
    }

    /// The digits that `float` stands in for, if it does.
    pub fn digits_of(&self, float: f64) -> Option<String> {
        match self.loaded_digits(float) {
            Some(digits) => Some(digits.to_owned()),
            None => self.computed.lock().digits_of(float).map(str::to_owned),
        }
    }

    pub(super) fn float_for(&self, exact: &BigDecimal) -> Option<f64> {
        self.computed
            .lock()
            .float_for(&exact.to_plain_string(), |float| self.loaded_digits(float))
    }

    /// None if the value is null or blank.
    pub(super) fn operand(&self, value: ValueRef<'_>) -> Result<Option<NumericValue>> {
        Ok(match value {
            ValueRef::Null => None,
            ValueRef::Integer(digits) => Some(NumericValue::Short { digits, places: 0 }),
            ValueRef::Real(float) => Some(self.operand_of_float(float)),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                decimal_in(bytes)?.map(NumericValue::Long)
            }
        })
    }

    /// SQL's `round`, done on the decimal and not on its float, so that 2.675 becomes 2.68.
    pub(super) fn round(&self, value: ValueRef<'_>, wanted_places: i64) -> Result<Option<f64>> {
        // SQLite takes negative places as none, where its callers mean hundreds or thousands.
        let wanted = wanted_places.clamp(-(MAX_PLACES as i64), MAX_PLACES as i64);
        let exact = match self.operand(value)? {
            None => return Ok(None),
            Some(NumericValue::Short { digits, places }) if wanted >= 0 && is_short(digits) => {
                return Ok(Some(round_short(digits, places, wanted as usize)));
            }
            Some(NumericValue::Short { digits, places }) => {
                BigDecimal::new(digits.into(), places as i64)
            }
            Some(NumericValue::Long(exact)) => exact,
            Some(NumericValue::Inexact(float)) => match parse_decimal(&format!("{float:e}")) {
                Some(exact) => exact,
                None => return Ok(Some(float)),
            },
        };
        Ok(self.float_for(&exact.with_scale_round(wanted, RoundingMode::HalfUp)))
    }

    fn operand_of_float(&self, float: f64) -> NumericValue {
        if let Some(exact) = self
            .digits_of(float)
            .and_then(|digits| parse_decimal(&digits))
        {
            return NumericValue::Long(exact);
        }
        let size = float.abs();
        if size <= MAX_WHOLE_FLOAT && float as i64 as f64 == float {
            return NumericValue::Short {
                digits: float as i64,
                places: 0,
            };
        }
        if size >= CENTS_AT_RISK {
            return parse_decimal(&format!("{float:e}"))
                .map_or(NumericValue::Inexact(float), NumericValue::Long);
        }
        let Some(places) = places_for_15_digits(size) else {
            return NumericValue::Inexact(float);
        };
        let digits = (float * power_of_ten(places)).round() as i64;
        // If they end in zeros, what follows is rounding error, as in the result of `0.1 * 3`.
        if digits % 100 == 0 || digits as f64 / power_of_ten(places) == float {
            NumericValue::Short { digits, places }
        } else {
            NumericValue::Inexact(float)
        }
    }

    fn loaded_digits(&self, float: f64) -> Option<&str> {
        self.loaded
            .iter()
            .find_map(|loaded| loaded.stand_ins.digits_of(float))
    }
}

/// The value as a number, or null if it is blank. Text must be a number and nothing else.
pub(super) fn number_in(value: ValueRef<'_>) -> Result<Value> {
    let bytes = match value {
        ValueRef::Null => return Ok(Value::Null),
        ValueRef::Integer(whole) => return Ok(Value::Integer(whole)),
        ValueRef::Real(float) => return Ok(Value::Real(float)),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.trim_ascii(),
    };
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    let text = String::from_utf8_lossy(bytes);
    if let Ok(whole) = text.parse() {
        return Ok(Value::Integer(whole));
    }
    match text.parse::<f64>() {
        Ok(float) if float.is_finite() => Ok(Value::Real(float)),
        _ => Err(not_a_number(bytes)),
    }
}

fn decimal_in(bytes: &[u8]) -> Result<Option<BigDecimal>> {
    let bytes = bytes.trim_ascii();
    if bytes.is_empty() {
        return Ok(None);
    }
    match parse_decimal(&String::from_utf8_lossy(bytes)) {
        Some(exact) => Ok(Some(exact)),
        None => Err(not_a_number(bytes)),
    }
}

/// Fails on any text but a blank, for which it gives null.
pub(super) fn refuse_text(value: ValueRef<'_>) -> Result<Option<bool>> {
    match number_in(value)? {
        Value::Null => Ok(None),
        _ => Err(failure(
            "digits that are held as text were compared with a number; put CAST(… AS REAL) around them".into(),
        )),
    }
}

fn not_a_number(bytes: &[u8]) -> rusqlite::Error {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_QUOTED_BYTES)]);
    let is_date = matches!(bytes, [b'1' | b'2', _, _, _, b'-', b'0' | b'1', _, ..]);
    let fix = if is_date {
        "for a date, use date(), julianday() or strftime(), or compare it with a date in quotes"
    } else {
        "leave such rows out first and say so, or make plain digits of it with replace() if every row has \
         the same unit"
    };
    failure(format!("{text:?} is text, not a number; {fix}"))
}

fn is_short(digits: i64) -> bool {
    digits.unsigned_abs() <= 10_u64.pow(f64::DIGITS)
}

fn round_short(digits: i64, places: usize, wanted: usize) -> f64 {
    if places <= wanted {
        return digits as f64 / power_of_ten(places);
    }
    let unit = 10_i128.pow((places - wanted) as u32);
    let half = unit / 2 * i128::from(digits.signum());
    ((i128::from(digits) + half) / unit) as f64 / power_of_ten(wanted)
}

/// A float whose first 15 digits end in zeros has only rounding error after them, and that is dropped.
/// So `0.29 * 100` gives 29.
pub(crate) fn without_rounding_error(float: f64) -> f64 {
    let size = float.abs();
    if size >= CENTS_AT_RISK || float as i64 as f64 == float {
        return float;
    }
    let Some(places) = places_for_15_digits(size) else {
        return float;
    };
    let digits = (float * power_of_ten(places)).round();
    if digits as i64 % 100 == 0 {
        digits / power_of_ten(places)
    } else {
        float
    }
}

/// How many places give a number of this size the 15 digits that a float always holds truly.
/// None if it has more before its point, or is too small.
pub(super) fn places_for_15_digits(size: f64) -> Option<usize> {
    if size >= 1e15 {
        return None;
    }
    (0..=MAX_PLACES).find(|&places| size * power_of_ten(places) >= 1e14)
}

pub(super) fn power_of_ten(exponent: usize) -> f64 {
    const POWERS: [f64; MAX_PLACES + 1] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    ];
    POWERS[exponent]
}
