//! Dates as people type them.

use anyhow::{Context, Result, bail};
use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

const DAY_FORMATS: [&str; 6] = [
    "%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y",
];
/// jiff parses only whole dates, so these end in a day, which is added to what was typed.
const MONTH_FORMATS: [&str; 3] = ["%Y-%m %d", "%B %Y %d", "%b %Y %d"];
const EARLIEST_YEAR: i16 = 1970;

/// A day, week, month or year, or one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub start: Timestamp,
    /// The first moment after it.
    pub end: Timestamp,
}

impl Period {
    /// In the time zone of `now`.
    pub fn parse(typed: &str, now: &ZonedDateTime) -> Result<Self> {
        let text = typed
            .to_lowercase()
            .replace(',', " ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        if let Some((day, length)) = calendar(&text, now.date()) {
            let start = day.to_zoned_datetime(now.time_zone().clone())?;
            return Ok(Self {
                start: start.timestamp(),
                end: start.checked_add(length)?.timestamp(),
            });
        }
        let moment = moment(typed.trim(), &text, now)?;
        Ok(Self {
            start: moment,
            end: moment.checked_add(1.second())?,
        })
    }
}

/// `text` is `typed` in lower case, with single spaces and no commas.
fn moment(typed: &str, text: &str, now: &ZonedDateTime) -> Result<Timestamp> {
    if text == "now" {
        return Ok(now.timestamp());
    }
    if let Ok(moment) = typed.parse() {
        return Ok(moment);
    }
    if let Ok(local) = typed.parse::<DateTime>() {
        let zoned = local.to_zoned_datetime(now.time_zone().clone())?;
        return Ok(zoned.timestamp());
    }
    if let Ok(span) = text.trim_start_matches("last ").parse::<Span>() {
        let earlier = now
            .checked_sub(span.abs())
            .with_context(|| format!("{typed:?} is too long ago"))?;
        return Ok(earlier.timestamp());
    }
    if has_ambiguous_order(text) {
        bail!(
            "in {typed:?} the day and month could be either way round; write it as 2027-01-31 or 31 Jan 2027"
        );
    }
    bail!(
        "{typed:?} is not a date; try 2027-01-31, \"2027-01-31 14:30\", 31 Jan, 2027-W04, yesterday, monday, \"last month\" or 7d"
    )
}

/// Whether it is a date like 01/02/2027, which countries read differently.
fn has_ambiguous_order(text: &str) -> bool {
    let could_be_day = |part: &&str| part.parse::<u8>().is_ok_and(|number| number <= 31);
    let small_numbers = text.split(['/', '.', '-']).filter(could_be_day).count();
    let starts_with_year = text
        .get(..4)
        .is_some_and(|year| year.parse::<u16>().is_ok());
    small_numbers >= 2 && !starts_with_year
}

/// The first day of a named period, and its length.
fn calendar(text: &str, today: Date) -> Option<(Date, Span)> {
    let monday = today
        .checked_sub(today.weekday().to_monday_zero_offset().days())
        .ok()?;
    let current = |unit| match unit {
        "week" => Some((monday, 1.week())),
        "month" => Some((today.first_of_month(), 1.month())),
        "year" => Some((today.first_of_year(), 1.year())),
        _ => None,
    };
    let previous = |(start, length): (Date, Span)| Some((start.checked_sub(length).ok()?, length));
    match text.split_once(' ') {
        None if text == "today" => Some((today, 1.day())),
        None if text == "yesterday" => previous((today, 1.day())),
        Some(("this", unit)) => current(unit),
        Some(("last", unit)) => current(unit)
            .and_then(previous)
            .or_else(|| weekday(unit, today.yesterday().ok()?)),
        _ => weekday(text, today)
            .or_else(|| week(text))
            .or_else(|| written(text, today)),
    }
}

/// The last day with this name, such as "monday" or "mon", up to `latest`.
fn weekday(text: &str, latest: Date) -> Option<(Date, Span)> {
    for day in latest.series((-1).day()).take(7) {
        for format in ["%A", "%a"] {
            if day.strftime(format).to_string().eq_ignore_ascii_case(text) {
                return Some((day, 1.day()));
            }
        }
    }
    None
}

/// An ISO week, such as 2027-W04.
fn week(text: &str) -> Option<(Date, Span)> {
    let (year, week) = text.split_once("-w")?;
    let monday = ISOWeekDate::new(year.parse().ok()?, week.parse().ok()?, Weekday::Monday).ok()?;
    Some((monday.date(), 1.week()))
}

/// A day, month or year that is written out. With no year, it is the latest that has begun.
fn written(text: &str, today: Date) -> Option<(Date, Span)> {
    if text.is_empty() {
        return None;
    }
    if let Some(period) = written_with_year(text) {
        return Some(period);
    }
    for year in [today.year(), today.year() - 1] {
        if let Some((start, length)) = written_with_year(&format!("{text} {year}"))
            && start <= today
        {
            return Some((start, length));
        }
    }
    None
}

fn written_with_year(text: &str) -> Option<(Date, Span)> {
    let parse = |format: &str, padding: &str| {
        let date = Date::strptime(format, format!("{text}{padding}")).ok()?;
        let has_full_year = date.year() >= EARLIEST_YEAR && text.contains(&date.year().to_string());
        has_full_year.then_some(date)
    };
    if let Some(day) = DAY_FORMATS.iter().find_map(|format| parse(format, "")) {
        return Some((day, 1.day()));
    }
    if let Some(month) = MONTH_FORMATS.iter().find_map(|format| parse(format, " 1")) {
        return Some((month, 1.month()));
    }
    let year = parse("%Y %m %d", " 1 1")?;
    Some((year, 1.year()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_as_people_type_them() {
        let now = "2027-01-02T10:00[Europe/Berlin]".parse().unwrap();
        for (typed, start, hours) in [
            ("2026-12-31", "2026-12-30T23", 24),
            ("Yesterday", "2026-12-31T23", 24),
            ("monday", "2026-12-27T23", 24),
            ("last sat", "2026-12-25T23", 24),
            ("last month", "2026-11-30T23", 31 * 24),
            ("2026-W53", "2026-12-27T23", 7 * 24),
            ("2026-02", "2026-01-31T23", 28 * 24),
            ("2026", "2025-12-31T23", 365 * 24),
            ("29 March", "2026-03-28T23", 23),
            ("Dec 5, 2025", "2025-12-04T23", 24),
            ("november", "2026-10-31T23", 30 * 24),
            ("2026-12-31 14:00", "2026-12-31T13", 0),
            ("2026-12-31T14:00:00Z", "2026-12-31T14", 0),
            ("7d", "2026-12-26T09", 0),
            ("3 hours ago", "2027-01-02T06", 0),
        ] {
            let period = Period::parse(typed, &now).unwrap();
            assert_eq!(
                (
                    &period.start.to_string()[..13],
                    period.end.duration_since(period.start).as_hours()
                ),
                (start, hours),
                "{typed}"
            );
        }
        assert!(
            Period::parse("01/02/2027", &now)
                .unwrap_err()
                .to_string()
                .contains("either way")
        );
        assert!(
            ["2026-02-30", "", "soon", "1/2/26"]
                .iter()
                .all(|typed| Period::parse(typed, &now).is_err())
        );
    }
}
