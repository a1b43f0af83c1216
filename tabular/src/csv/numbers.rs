//! Numbers as sheets format them.

use serde::Deserialize;

use crate::Cell;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl Decimal {
    pub(super) const ALL: [Self; 2] = [Self::Point, Self::Comma];
}

/// Codes such as `007`, `+354` and `12E3` are not numbers.
pub(super) fn parse(field: &str, decimal: Decimal) -> Option<Cell> {
    let (mark, group) = if decimal == Decimal::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    let (sign, unsigned) = split_sign(bare(field));
    let (digits, exponent) = match bare(unsigned).split_once(['e', 'E']) {
        Some((digits, power)) if power.starts_with(['+', '-']) && power.len() <= 4 => {
            (digits, format!("e{power}"))
        }
        Some(_) => return None,
        None => (bare(unsigned), String::new()),
    };
    let (whole, fraction) = match digits.split_once(mark) {
        Some((whole, fraction)) => (
            if whole.is_empty() { "0" } else { whole },
            format!(".{fraction}"),
        ),
        None => (digits, String::new()),
    };
    let groups: Vec<&str> = whole
        .split(|c| c == group || GROUP_MARKS.contains(&c))
        .collect();
    let grouped =
        (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    let number = format!("{sign}{}{fraction}{exponent}", groups.concat());
    (groups.len() == 1 || grouped).then(|| number.parse().ok().map(Cell::Number))?
}

pub(super) fn is_number(field: &str) -> bool {
    Decimal::ALL
        .into_iter()
        .any(|decimal| parse(field, decimal).is_some())
}

pub(super) fn currency(field: &str) -> Option<char> {
    field.chars().find(|c| CURRENCIES.contains(c))
}

fn bare(field: &str) -> &str {
    field.trim_matches(|c: char| c.is_whitespace() || CURRENCIES.contains(&c))
}

fn split_sign(field: &str) -> (&'static str, &str) {
    (field.strip_prefix(['-', '−']))
        .or_else(|| field.strip_suffix('-'))
        .or_else(|| field.strip_prefix('(')?.strip_suffix(')'))
        .map_or(("", field), |rest| ("-", rest))
}
