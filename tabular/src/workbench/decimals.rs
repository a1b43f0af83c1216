//! Exact decimals in SQLite, which has only 64-bit floats.
//!
//! A decimal that no float holds gets a stand-in: a float beside it, which sorts and compares as the
//! decimal should. The stand-in is swapped back for sums and in the result.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bigdecimal::{BigDecimal, RoundingMode};
use rusqlite::types::ValueRef;
use serde_json::Number;

use crate::load::MAX_WHOLE_FLOAT;

/// Stand-ins live outside SQLite's memory cap, so they need a cap of their own.
const MAX_STAND_INS: usize = 1_000_000;
/// How far from a decimal to look for a float that is free.
const MAX_FLOATS_TRIED: usize = 1_000;
const MAX_ROUNDING_PLACES: i64 = 30;
const MAX_NUMBER_BYTES: usize = 200;
const MAX_EXPONENT: i64 = 400;

/// The decimals that floats stand in for, by the bits of the float. Clones share them.
#[derive(Clone, Default)]
pub(super) struct StandIns(Arc<Mutex<HashMap<u64, BigDecimal>>>);

impl StandIns {
    /// Puts a stand-in in place of a fraction that may be too long for a float.
    pub fn replace_if_long(&self, number: &mut Number) {
        let digits = number.as_str();
        if digits.len() > f64::DIGITS as usize
            && digits.contains('.')
            && let Some(exact) = parse(digits)
            && let Some(float) = self.float_for(exact)
            && let Ok(stand_in) = format!("{float:e}").parse()
        {
            *number = stand_in;
        }
    }

    /// Puts the decimal that it means in place of a float of the result.
    pub fn restore(&self, number: &mut Number) {
        if number.is_f64()
            && let Some(float) = number.as_f64()
            && let Some(exact) = self.decimal_for(float)
            && let Ok(restored) = exact.to_plain_string().parse()
        {
            *number = restored;
        }
    }

    /// The float that holds `exact` or stands in for it. None if it is too big for a float.
    pub fn float_for(&self, exact: BigDecimal) -> Option<f64> {
        let exact = exact.normalized();
        let mut float: f64 = exact.to_string().parse().ok()?;
        if !float.is_finite() {
            return None;
        }
        let mut stand_ins = self.lock();
        if exact.digits() <= f64::DIGITS.into() || stand_ins.len() >= MAX_STAND_INS {
            return Some(float);
        }

        // A float that holds a short decimal must go on meaning that decimal. So the search for a free
        // float leads away from it, on the side where `exact` lies.
        let short = format!("{float:.14e}");
        let is_below = parse(&short).is_some_and(|short| exact < short);
        let next = if is_below {
            f64::next_down
        } else {
            f64::next_up
        };
        if short.parse() == Ok(float) {
            float = next(float);
        }
        // Decimals that share their nearest float take the next free ones.
        for _ in 0..MAX_FLOATS_TRIED {
            let owner = stand_ins
                .entry(float.to_bits())
                .or_insert_with(|| exact.clone());
            if *owner == exact {
                break;
            }
            float = next(float);
        }
        Some(float)
    }

    /// The decimal that a function's argument means. None if it is null or empty.
    pub fn read(&self, value: ValueRef<'_>) -> rusqlite::Result<Option<BigDecimal>> {
        match value {
            ValueRef::Null | ValueRef::Text(b"") => Ok(None),
            ValueRef::Integer(whole) => Ok(Some(whole.into())),
            ValueRef::Real(float) => Ok(self.decimal_for(float)),
            // SQLite would take `12 kg` as 12 and `n/a` as 0, and give a wrong total without a word.
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NUMBER_BYTES)]);
                let Some(exact) = parse(text.trim()) else {
                    let message = format!("{text:?} is not a number; filter or CAST it");
                    return Err(rusqlite::Error::UserFunctionError(message.into()));
                };
                Ok(Some(exact))
            }
        }
    }

    /// SQL's `round`, done on the decimal and not on its float.
    pub fn round(&self, value: ValueRef<'_>, places: i64) -> rusqlite::Result<Option<f64>> {
        let Some(exact) = self.read(value)? else {
            return Ok(None);
        };
        let places = places.clamp(0, MAX_ROUNDING_PLACES);
        Ok(self.float_for(exact.with_scale_round(places, RoundingMode::HalfUp)))
    }

    /// What the float stands in for, or else its 15 true digits, so that `0.1 * 3` is 0.3.
    fn decimal_for(&self, float: f64) -> Option<BigDecimal> {
        if let Some(exact) = self.lock().get(&float.to_bits()) {
            return Some(exact.clone());
        }
        // Whole numbers are true up to 2^53, which has 16 digits.
        let is_true_whole = float.fract() == 0.0 && float.abs() <= MAX_WHOLE_FLOAT as f64;
        let true_digits = if is_true_whole { 16 } else { 15 };
        let places = true_digits - 1;
        Some(parse(&format!("{float:.places$e}"))?.normalized())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u64, BigDecimal>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Refuses a number such as `1e999999999`, whose sum with 1 would fill the memory.
fn parse(text: &str) -> Option<BigDecimal> {
    if text.len() >= MAX_NUMBER_BYTES {
        return None;
    }
    let exact: BigDecimal = text.parse().ok()?;
    (exact.fractional_digit_count().abs() < MAX_EXPONENT).then_some(exact)
}
