//! Numbers as people write them, with grouped thousands, either decimal mark, and a unit.

mod plain;
mod units;

use serde::Deserialize;
use serde_json::Number;

pub(crate) use self::plain::Plain;
pub use self::units::UnitFamily;
pub(crate) use self::units::is_written_with_a_point;
use self::units::split_unit;

/// What sheets put among numbers and dates where there is none.
const BLANK_MARKS: [&str; 31] = [
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    "...",
    "?",
    "*",
    "**",
    "\\n",
    "n/a",
    "n.a.",
    "na",
    "nan",
    "nil",
    "none",
    "null",
    "tba",
    "tbc",
    "tbd",
    "unknown",
    "(blank)",
    "not available",
    "#n/a",
    "#div/0!",
    "#name?",
    "#null!",
    "#num!",
    "#ref!",
    "#value!",
];
const MAX_AMOUNT_BYTES: usize = 200;
/// With a plus, this many digits are a phone number.
const MIN_PHONE_DIGITS: usize = 7;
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
pub struct Amount<'a> {
    pub number: Number,
    /// As it is written. See [`UnitFamily`].
    pub unit: Option<&'a str>,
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

impl Amount<'_> {
    pub fn value(&self) -> f64 {
        self.number.as_f64().unwrap_or(f64::NAN)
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

/// Reads a whole field, such as `-$1,200.50`, `(7,25 €)`, `45%` or `1.5E+09`.
/// Codes such as `007`, `+3545551234` and `12E3` are not numbers.
pub fn amount(field: &str, decimal: Decimal) -> Option<Amount<'_>> {
    if field.len() > MAX_AMOUNT_BYTES
        || !field.contains(|sign: char| sign.is_ascii_digit() || "-–—".contains(sign))
    {
        return None;
    }
    let field = field.trim_end_matches(['*', '†', '‡']);
    // The unit may stand outside the sign or inside it, as in `$-5` and `-$5`.
    let (outer_unit, signed) = split_unit(field);
    // Accounting formats write a dash for zero.
    if outer_unit.is_some() && ["-", "–", "—"].contains(&signed) {
        return Some(Amount {
            number: 0.into(),
            unit: outer_unit,
        });
    }
    let (sign, unsigned) = split_sign(signed);
    let (inner_unit, numeral) = split_unit(unsigned);
    let unit = outer_unit.or(inner_unit);
    let (numeral, exponent) = split_exponent(numeral)?;
    let mut digits = ungroup(numeral, decimal)?;
    if digits.contains('.') {
        // Beside a fraction, a leading zero is padding and not part of a code.
        while digits.starts_with('0') && !digits.starts_with("0.") {
            digits.remove(0);
        }
    } else if signed.starts_with('+')
        && unit.is_none()
        && digits.len() >= MIN_PHONE_DIGITS
        && !numeral.contains(',')
    {
        return None;
    }
    // JSON's grammar refuses a leading zero.
    Some(Amount {
        number: format!("{sign}{digits}{exponent}").parse().ok()?,
        unit,
    })
}

/// Whether it is an amount that cannot be read exactly, such as `$1.2M`, `<5` or `120.00 CR`.
pub fn is_rough_amount(field: &str) -> bool {
    let bounded = field.trim_start_matches(['~', '≈', '<', '>', '≤', '≥', '=']);
    let endings = [
        "k", "K", "m", "M", "mn", "bn", " million", " billion", "+", "CR", "DR", "Cr", "Dr",
    ];
    let core = endings
        .iter()
        .find_map(|ending| bounded.strip_suffix(ending))
        .unwrap_or(bounded);
    core != field
        && Decimal::ALL
            .into_iter()
            .any(|decimal| amount(core, decimal).is_some())
}

/// Whether it stands for no value, among numbers or dates.
pub fn is_blank_mark(field: &str) -> bool {
    field.is_empty()
        || BLANK_MARKS
            .iter()
            .any(|mark| mark.eq_ignore_ascii_case(field))
}

pub(crate) fn is_digits(text: &str) -> bool {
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

fn split_sign(field: &str) -> (&'static str, &str) {
    let negated = field
        .strip_prefix(['-', '−'])
        .or_else(|| field.strip_suffix('-'))
        .or_else(|| field.strip_prefix('(')?.strip_suffix(')'));
    match negated {
        Some(rest) => ("-", rest),
        None => ("", field.strip_prefix('+').unwrap_or(field)),
    }
}

/// Sheets write an exponent with its sign. With neither that nor a fraction, the letter is part of a code.
fn split_exponent(numeral: &str) -> Option<(&str, &str)> {
    let Some(at) = numeral.find(['e', 'E']) else {
        return Some((numeral, ""));
    };
    let (digits, exponent) = numeral.split_at(at);
    let is_signed = exponent[1..].starts_with(['+', '-']);
    ((is_signed || digits.contains(['.', ','])) && exponent.len() <= "e+308".len())
        .then_some((digits, exponent))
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
            ("$.50", Decimal::Point, "0.50$"),
            ("R$ 1.200,5", Decimal::Comma, "1200.5R$"),
            ("USD -5", Decimal::Point, "-5USD"),
            ("Rs. 1,200", Decimal::Point, "1200Rs"),
            ("$ -", Decimal::Point, "0$"),
            ("+5", Decimal::Point, "5"),
            ("09.50", Decimal::Point, "9.50"),
            ("12**", Decimal::Point, "12"),
            ("1,200 kg", Decimal::Point, "1200kg"),
            ("45 zł", Decimal::Point, "45zł"),
        ] {
            assert_eq!(read(field, decimal).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_code_is_no_amount() {
        for field in [
            "007",
            "+3545551234",
            "R12",
            "5m",
            "12E3",
            "1,23",
            "0,123",
            "1.2.3",
            "5.",
            "$",
            "",
        ] {
            assert_eq!(read(field, Decimal::Point), None, "{field}");
        }
    }
}
