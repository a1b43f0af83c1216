//! Dates as people type them.

use anyhow::{Context, Result, anyhow, bail};
use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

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

fn moment(typed: &str, text: &str, now: &ZonedDateTime) -> Result<Timestamp> {
    if text == "now" {
        Ok(now.timestamp())
    } else if let Ok(moment) = typed.parse() {
        Ok(moment)
    } else if let Ok(local) = typed.parse::<DateTime>() {
        Ok(local
            .to_zoned_datetime(now.time_zone().clone())?
            .timestamp())
    } else if let Ok(span) = text.trim_start_matches("last ").parse::<Span>() {
        Ok(now
            .checked_sub(span.abs())
            .with_context(|| format!("{typed:?} is too long ago"))?
            .timestamp())
    } else if text
        .split(['/', '.', '-'])
        .filter(|part| part.parse::<u8>().is_ok_and(|n| n <= 31))
        .count()
        >= 2
        && text
            .get(..4)
            .is_none_or(|year| year.parse::<u16>().is_err())
    {
        bail!(
            "in {typed:?} the day and month could be either way round; write it as 2027-01-31 or 31 Jan 2027"
        )
    } else {
        Err(anyhow!(
            "{typed:?} is not a date; try 2027-01-31, \"2027-01-31 14:30\", 31 Jan, 2027-W04, yesterday, monday, \"last month\" or 7d"
        ))
    }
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

/// The latest such day, up to `latest`.
fn weekday(text: &str, latest: Date) -> Option<(Date, Span)> {
    let days = latest.series((-1).day()).take(7);
    let mut named = days.filter(|day| {
        ["%A", "%a"]
            .iter()
            .any(|form| day.strftime(form).to_string().eq_ignore_ascii_case(text))
    });
    Some((named.next()?, 1.day()))
}

fn week(text: &str) -> Option<(Date, Span)> {
    let (year, week) = text.split_once("-w")?;
    Some((
        ISOWeekDate::new(year.parse().ok()?, week.parse().ok()?, Weekday::Monday)
            .ok()?
            .date(),
        1.week(),
    ))
}

fn written(text: &str, today: Date) -> Option<(Date, Span)> {
    let read = |text: &str| {
        let day = [
            "%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y",
        ];
        let forms = day.map(|form| (form, "", 1.day())).into_iter().chain([
            ("%Y-%m %d", " 1", 1.month()),
            ("%B %Y %d", " 1", 1.month()),
            ("%b %Y %d", " 1", 1.month()),
            ("%Y %m %d", " 1 1", 1.year()),
        ]);
        let mut dates = forms.filter_map(|(form, rest, length)| {
            Some((Date::strptime(form, format!("{text}{rest}")).ok()?, length))
        });
        dates.find(|(date, _)| date.year() >= 1970 && text.contains(&date.year().to_string()))
    };
    // With no year, it is the latest that has begun.
    let in_year = |year: i16| {
        read(&format!("{text} {year}")).filter(|(start, _)| *start <= today && !text.is_empty())
    };
    read(text)
        .or_else(|| in_year(today.year()))
        .or_else(|| in_year(today.year() - 1))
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
