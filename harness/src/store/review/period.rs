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
