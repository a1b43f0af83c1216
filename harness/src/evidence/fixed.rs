//! Decimal numbers in fixed point, which compare exactly and cost no allocation.

/// A number times 10^12. Later decimals are dropped.
pub type Fixed = i128;

pub const ONE: Fixed = 10_i128.pow(DECIMALS as u32);
const DECIMALS: i32 = 12;
/// Leaves room to add and to convert units without overflow.
const LIMIT: Fixed = 10_i128.pow(34);

/// Reads a number as JSON writes it. `None` from 10^22 up.
pub fn parse(text: &str) -> Option<Fixed> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (digits, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], i32::from(text[at + 1..].parse::<i16>().ok()?)),
        None => (text, 0),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (mut value, mut power): (Fixed, i32) =
        (0, DECIMALS + exponent + i32::try_from(whole.len()).ok()?);
    for byte in whole.bytes().chain(fraction.bytes()) {
        if !byte.is_ascii_digit() || value >= LIMIT {
            return None;
        }
        if power > 0 {
            value = value * 10 + Fixed::from(byte - b'0');
            power -= 1;
        }
    }
    let value = scale(value, 10_i128.checked_pow(power.max(0).unsigned_abs())?)?;
    (!whole.is_empty()).then_some(sign * value)
}

/// Multiplies by a whole number. `None` if the product is out of range.
pub fn scale(value: Fixed, factor: i128) -> Option<Fixed> {
    value
        .checked_mul(factor)
        .filter(|product| product.unsigned_abs() < LIMIT.unsigned_abs())
}

/// `a / b`, to a float's precision.
pub fn ratio(a: Fixed, b: Fixed) -> Option<Fixed> {
    let quotient = (a as f64 / b as f64 * ONE as f64).round();
    (quotient.abs() < LIMIT as f64).then_some(quotient as Fixed)
}

pub fn of(count: usize) -> Fixed {
    count as Fixed * ONE
}

/// The value, if it is a whole number in this range.
pub fn whole(value: Fixed, range: std::ops::RangeInclusive<i64>) -> Option<i64> {
    let within =
        (Fixed::from(*range.start()) * ONE..=Fixed::from(*range.end()) * ONE).contains(&value);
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
