//! Decimals that are too long for a float.
//!
//! SQLite has no decimal type, and as text such a number would be greater than any other. So a float beside
//! it stands in for it: it compares and sorts as a number, and its digits are put back in sums and results.

use std::collections::HashMap;

use bigdecimal::BigDecimal;

/// From here up, a float's sixteenth digit may be a cent.
pub(crate) const CENTS_AT_RISK: f64 = 1e11;
/// Stand-ins live outside SQLite's memory cap, so they need a cap of their own. Past it, numbers are rounded.
const MAX_STAND_INS: usize = 1_000_000;
/// How far from a decimal to look for a float that is free.
const MAX_FLOATS_TRIED: usize = 1_000;
const MAX_NUMBER_BYTES: usize = 200;
const MAX_EXPONENT: i64 = 400;

/// The digits that floats stand in for, by the bits of the float.
#[derive(Default)]
pub(crate) struct StandIns(HashMap<u64, Box<str>>);

impl StandIns {
    pub fn digits_of(&self, float: f64) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&float.to_bits()).map(|digits| &**digits)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The float that holds the number or stands in for it. None if it is too big for a float.
    /// `taken` gives the digits of floats that stand in elsewhere.
    pub fn float_for<'a>(
        &mut self,
        digits: &str,
        taken: impl Fn(f64) -> Option<&'a str>,
    ) -> Option<f64> {
        let nearest: f64 = digits.parse().ok()?;
        if !nearest.is_finite() {
            return None;
        }
        if digits.len() <= f64::DIGITS as usize || self.0.len() >= MAX_STAND_INS {
            return Some(nearest);
        }
        // Programs print floats with up to 17 digits, and a column of those would fill the map for nothing.
        if nearest.abs() < CENTS_AT_RISK && nearest.to_string() == digits {
            return Some(nearest);
        }
        let exact = parse_decimal(digits)?.normalized();
        if exact.digits() <= f64::DIGITS.into() {
            return Some(nearest);
        }

        // A float that holds a short decimal must go on meaning that decimal. So the search for a free
        // float leads away from it, on the side where the long one lies.
        let short = format!("{nearest:.14e}");
        let is_below = parse_decimal(&short).is_some_and(|short| exact < short);
        let next = if is_below {
            f64::next_down
        } else {
            f64::next_up
        };
        let mut float = nearest;
        if short.parse() == Ok(nearest) {
            float = next(float);
        }
        // Decimals that share their nearest float take the next free ones.
        let plain = exact.to_plain_string();
        for _ in 0..MAX_FLOATS_TRIED {
            match taken(float).or_else(|| self.digits_of(float)) {
                Some(owner) if owner == plain => return Some(float),
                Some(_) => float = next(float),
                None => {
                    self.0.insert(float.to_bits(), plain.into());
                    return Some(float);
                }
            }
        }
        Some(nearest)
    }
}

/// Refuses a number such as `1e999999999`, whose sum with 1 would fill the memory.
pub(crate) fn parse_decimal(text: &str) -> Option<BigDecimal> {
    // The library also takes `1_000`, which is a code.
    if text.len() >= MAX_NUMBER_BYTES || text.contains('_') {
        return None;
    }
    let exact: BigDecimal = text.parse().ok()?;
    (exact.fractional_digit_count().abs() < MAX_EXPONENT).then_some(exact)
}
