//! Decimal numbers in fixed point, which compare exactly and cost no allocation.

use std::ops::RangeInclusive;

/// A number times 10^12. Later decimals are dropped.
pub type Fixed = i128;

pub const DECIMALS: u32 = 12;
pub const ONE: Fixed = 10_i128.pow(DECIMALS);
/// Leaves room to add and to convert units without overflow.
const LIMIT: Fixed = 10_i128.pow(34);

/// Reads a number as JSON writes it. `None` from 10^22 up.
pub fn parse(text: &str) -> Option<Fixed> {
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text),
    };
    let (digits, exponent) = match text.bytes().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&text[..at], i32::from(text[at + 1..].parse::<i16>().ok()?)),
        None => (text, 0),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() {
        return None;
    }

    let mut value: Fixed = 0;
    // How many more digits the fixed-point number has. Further digits are dropped, and missing ones are zeros.
    let mut places_left = DECIMALS as i32 + exponent + i32::try_from(whole.len()).ok()?;
    for byte in whole.bytes().chain(fraction.bytes()) {
        if !byte.is_ascii_digit() || value >= LIMIT {
            return None;
        }
        if places_left > 0 {
            value = value * 10 + Fixed::from(byte - b'0');
            places_left -= 1;
        }
    }
    let padding = 10_i128.checked_pow(places_left.max(0).unsigned_abs())?;
    Some(sign * scale(value, padding)?)
}

/// Multiplies by a whole number. `None` if the product is out of range.
pub fn scale(value: Fixed, factor: i128) -> Option<Fixed> {
    value
        .checked_mul(factor)
        .filter(|product| in_range(*product))
}

/// Whether the value is small enough to reckon with.
pub fn in_range(value: Fixed) -> bool {
    value.unsigned_abs() < LIMIT.unsigned_abs()
}

/// Divides `a` by `b`, to a float's precision. `None` if the quotient is out of range.
pub fn ratio(a: Fixed, b: Fixed) -> Option<Fixed> {
    let quotient = (a as f64 / b as f64 * ONE as f64).round();
    (quotient.abs() < LIMIT as f64).then_some(quotient as Fixed)
}

pub fn from_count(count: usize) -> Fixed {
    count as Fixed * ONE
}

pub fn from_whole(number: i64) -> Fixed {
    Fixed::from(number) * ONE
}

/// The value, if it is a whole number in this range.
pub fn whole_in(value: Fixed, range: RangeInclusive<i64>) -> Option<i64> {
    let within = (from_whole(*range.start())..=from_whole(*range.end())).contains(&value);
    (within && value % ONE == 0).then_some((value / ONE) as i64)
}

pub fn text(value: Fixed) -> String {
    let sign = if value < 0 { "-" } else { "" };
    let digits = format!("{sign}{}.{:012}", value.abs() / ONE, value.abs() % ONE);
    digits
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}
