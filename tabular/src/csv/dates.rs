//! Dates as sheets format them, rewritten in ISO 8601 so that SQL can compare them.

use jiff::civil::{Date, Time};
use serde::Deserialize;

use crate::Cell;

const NAMED_MONTHS: [&str; 6] = [
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
];
const TIMES: [&str; 4] = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// `%Y` also takes a year of fewer than four digits, which is not what such a date means.
const MIN_YEAR: i16 = 1000;

/// Whether `01/02/2024` starts with its day or its month.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

impl DateOrder {
    pub(super) const ALL: [Self; 2] = [Self::Dmy, Self::Mdy];
}

/// Reads a date, which may be followed by a time.
pub(super) fn parse(field: &str, order: DateOrder) -> Option<Cell> {
    let Some(colon) = field.find(':') else {
        return Some(Cell::Text(date(field, order)?.to_string()));
    };
    let space_before_time = field[..colon].rfind(' ')?;
    let (day, time) = field.split_at(space_before_time);
    let time = TIMES
        .iter()
        .find_map(|format| Time::strptime(format, time.trim()).ok())?;
    Some(Cell::Text(format!("{} {time}", date(day, order)?)))
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    if text.contains(char::is_alphabetic) {
        return NAMED_MONTHS
            .into_iter()
            .find_map(|format| date_in_format(text, format));
    }
    let mark = text.chars().find(|c| "/.-".contains(*c))?;
    // Nobody puts the month first with dots.
    let [first, second] = if order == DateOrder::Dmy || mark == '.' {
        ["%d", "%m"]
    } else {
        ["%m", "%d"]
    };
    let lengths: Vec<usize> = text.split(mark).map(str::len).collect();
    let format = match lengths[..] {
        [4, 1..=2, 1..=2] => format!("%Y{mark}%m{mark}%d"),
        [1..=2, 1..=2, 4] => format!("{first}{mark}{second}{mark}%Y"),
        // With other marks this may as well be a version or a bank's sort code.
        [1..=2, 1..=2, 2] if mark == '/' => format!("{first}/{second}/%y"),
        _ => return None,
    };
    date_in_format(text, &format)
}

fn date_in_format(text: &str, format: &str) -> Option<Date> {
    let date = Date::strptime(format, text).ok()?;
    (date.year() >= MIN_YEAR).then_some(date)
}
