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

pub(super) fn parse(field: &str, order: DateOrder) -> Option<Cell> {
    let Some(colon) = field.find(':') else {
        return Some(Cell::Text(date(field, order)?.to_string()));
    };
    let (day, time) = field.split_at(field[..colon].rfind(' ')?);
    let time = TIMES
        .iter()
        .find_map(|format| Time::strptime(format, time.trim()).ok())?;
    Some(Cell::Text(format!("{} {time}", date(day, order)?)))
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let read = |format: &str| {
        Date::strptime(format, text)
            .ok()
            .filter(|date| date.year() >= 1000)
    };
    if text.contains(char::is_alphabetic) {
        return NAMED_MONTHS.into_iter().find_map(read);
    }
    let mark = text.chars().find(|c| "/.-".contains(*c))?;
    // Nobody puts the month first with dots.
    let day_first = order == DateOrder::Dmy || mark == '.';
    let (first, second) = if day_first {
        ("%d", "%m")
    } else {
        ("%m", "%d")
    };
    let format = match text.split(mark).map(str::len).collect::<Vec<_>>()[..] {
        [4, 1..=2, 1..=2] => format!("%Y{mark}%m{mark}%d"),
        [1..=2, 1..=2, 4] => format!("{first}{mark}{second}{mark}%Y"),
        // With other marks this may as well be a version or a bank's sort code.
        [1..=2, 1..=2, 2] if mark == '/' => format!("{first}/{second}/%y"),
        _ => return None,
    };
    read(&format)
}
