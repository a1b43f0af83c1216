//! Numbers as people write them, with grouped thousands, either decimal mark, and a unit.

use serde::Deserialize;
use serde_json::Number;

const CURRENCY_SIGNS: [&str; 5] = ["$", "€", "£", "¥", "₹"];
/// These stand only after the digits.
const SUFFIXES: [&str; 2] = ["kr", "%"];
/// These group thousands under either decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// A number, with the unit that was written beside it.
#[derive(Debug, PartialEq)]
pub struct Amount {
    pub number: Number,
    /// A currency, or `%`.
    pub unit: Option<&'static str>,
}

impl Decimal {
    pub const ALL: [Self; 2] = [Self::Point, Self::Comma];

    fn mark(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    fn groups_with(self, sign: char) -> bool {
        (matches!(sign, '.' | ',') && sign != self.mark()) || GROUP_MARKS.contains(&sign)
    }
}

impl Amount {
    /// Whether it is a bare number, or has one of the currencies that are written as a sign.
    pub fn is_bare_or_signed(&self) -> bool {
        self.unit.is_none_or(|unit| CURRENCY_SIGNS.contains(&unit))
    }
}

/// The numeral as plain digits: `1.234,50` with a decimal comma is `1234.50`.
/// None if it holds anything else, or its groups are not thousands.
pub fn ungroup(numeral: &str, decimal: Decimal) -> Option<String> {
    let (whole, fraction) = match numeral.split_once(decimal.mark()) {
        Some(("", fraction)) => ("0", Some(fraction)),
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (numeral, None),
    };
    let groups: Vec<&str> = whole.split(|sign| decimal.groups_with(sign)).collect();
    if !groups.iter().copied().chain(fraction).all(is_digits) || !are_thousands(&groups) {
        return None;
    }
    let mut digits = groups.concat();
    if let Some(fraction) = fraction {
        digits.push('.');
        digits.push_str(fraction);
    }
    Some(digits)
}

/// Reads a whole field, such as `-$1,200.50`, `(7,25 €)` or `1.5E+09`.
/// Codes such as `007`, `+354` and `12E3` are not numbers.
pub fn amount(field: &str, decimal: Decimal) -> Option<Amount> {
    // The unit may stand outside the sign or inside it, as in `$-5` and `-$5`.
    let (outer_unit, signed) = split_unit(field);
    let (sign, unsigned) = split_sign(signed);
    let (inner_unit, numeral) = split_unit(unsigned);
    let (numeral, exponent) = split_exponent(numeral)?;
    let digits = ungroup(numeral, decimal)?;
    Some(Amount {
        // JSON's grammar refuses a leading zero.
        number: format!("{sign}{digits}{exponent}").parse().ok()?,
        unit: outer_unit.or(inner_unit),
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn are_thousands(groups: &[&str]) -> bool {
    let [first, middle @ .., last] = groups else {
        return true;
    };
    // India groups in twos above a thousand, as in `12,34,567`.
    let is_even = [2, 3]
        .iter()
        .any(|size| middle.iter().all(|group| group.len() == *size));
    is_even && last.len() == 3 && first.len() <= 3 && !first.starts_with('0')
}

fn split_unit(field: &str) -> (Option<&'static str>, &str) {
    let field = field.trim();
    for unit in CURRENCY_SIGNS {
        if let Some(rest) = field.strip_prefix(unit) {
            return (Some(unit), rest.trim());
        }
    }
    // A unit may end in a full stop, as the abbreviation `kr.` does.
    let without_stop = field.strip_suffix('.').unwrap_or(field);
    for unit in CURRENCY_SIGNS.into_iter().chain(SUFFIXES) {
        if let Some(rest) = without_stop.strip_suffix(unit) {
            return (Some(unit), rest.trim());
        }
    }
    (None, field)
}

fn split_sign(field: &str) -> (&'static str, &str) {
    let negated = field
        .strip_prefix(['-', '−'])
        .or_else(|| field.strip_suffix('-'))
        .or_else(|| field.strip_prefix('(')?.strip_suffix(')'));
    match negated {
        Some(rest) => ("-", rest),
        None => ("", field),
    }
}

/// Sheets write an exponent with its sign. Without one, the letter is part of a code.
fn split_exponent(numeral: &str) -> Option<(&str, &str)> {
    let Some(at) = numeral.find(['e', 'E']) else {
        return Some((numeral, ""));
    };
    let (digits, exponent) = numeral.split_at(at);
    let is_signed = exponent[1..].starts_with(['+', '-']);
    (is_signed && exponent.len() <= "e+308".len()).then_some((digits, exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(field: &str, decimal: Decimal) -> Option<String> {
        let Amount { number, unit } = amount(field, decimal)?;
        Some(format!("{number}{}", unit.unwrap_or_default()))
    }

    #[test]
    fn an_amount_keeps_its_digits_sign_and_unit() {
        for (field, decimal, expected) in [
            ("-$1,200.50", Decimal::Point, "-1200.50$"),
            ("(7,25 €)", Decimal::Comma, "-7.25€"),
            ("12.500 kr.", Decimal::Comma, "12500kr"),
            ("12,34,567", Decimal::Point, "1234567"),
            ("1'234.5", Decimal::Point, "1234.5"),
            (".5%", Decimal::Point, "0.5%"),
        ] {
            assert_eq!(read(field, decimal).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_code_is_no_amount() {
        for field in [
            "007", "+354", "12E3", "1,23", "0,123", "1.2.3", "5.", "$", "",
        ] {
            assert_eq!(read(field, Decimal::Point), None, "{field}");
        }
    }
}
