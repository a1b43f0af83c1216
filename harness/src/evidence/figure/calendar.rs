//! Dates and times of day.

use std::ops::RangeInclusive;

use jiff::civil::{ISOWeekDate, Weekday};

use super::words::{
    Sense, Word, {self},
};
use super::{Clock, Day, Dimension, Figure, Meaning, Quantity, Reader, SECOND, Unit};
use crate::evidence::fixed::{Fixed, ONE};

/// A whole number, and where it ends.
type Field = (i16, usize);

impl Reader<'_> {
    /// Adds the date or time whose first digit is at `at`, if there is one.
    pub(super) fn calendar(&self, floor: usize, at: usize, figures: &mut Vec<Figure>) -> bool {
        if let Some(date) = self.year_first(at) {
            let end = date.span.end;
            figures.push(date);
            figures.extend(self.stamped_time(at, end));
            return true;
        }
        let found = (self.iso_week(at))
            .or_else(|| self.in_digits(at))
            .or_else(|| self.with_markers(at))
            .or_else(|| self.time(at))
            .or_else(|| self.day_first(at))
            .or_else(|| self.month_first(floor, at));
        found.map(|figure| figures.push(figure)).is_some()
    }

    fn field(
        &self,
        at: usize,
        digits: RangeInclusive<usize>,
        values: RangeInclusive<i16>,
    ) -> Option<Field> {
        let end = self.digits_end(at);
        let value = self
            .text
            .get(at..end)
            .filter(|text| digits.contains(&text.len()))?
            .parse()
            .ok()?;
        values.contains(&value).then_some((value, end))
    }

    fn year(&self, at: usize) -> Option<Field> {
        self.field(at, 4..=4, 1800..=2200)
    }

    /// Whether more of a number follows, as in `2.5` or `2,500`.
    fn continues(&self, end: usize) -> bool {
        matches!(self.byte(end), b'.' | b',') && self.byte(end + 1).is_ascii_digit()
            || self.byte(end) == b'%'
    }

    /// `2026-03-02`, `2026/3/2`, `2026-03`.
    fn year_first(&self, at: usize) -> Option<Figure> {
        let (year, end) = self.year(at)?;
        let sign = Some(self.byte(end)).filter(|sign| matches!(sign, b'-' | b'/' | b'.'))?;
        let (month, end) = self.field(end + 1, 1..=2, 1..=12)?;
        if self.byte(end) == sign && self.byte(end + 1).is_ascii_digit() {
            let (day, end) = self.field(end + 1, 1..=2, 1..=31)?;
            return Some(Figure::new(
                at..end,
                vec![date(Some(year), month, Some(day))],
            ));
        }
        (sign != b'.' && end - at == 7)
            .then(|| Figure::new(at..end, vec![date(Some(year), month, None)]))
    }

    /// The time that follows a date in `2026-03-02T11:10:00.250+01:00`.
    fn stamped_time(&self, start: usize, date_end: usize) -> Option<Figure> {
        let at = matches!(self.byte(date_end), b'T' | b' ').then_some(date_end + 1)?;
        let (clock, mut end) = self.clock(at, b":")?;
        if self.meridiem(end).is_some() {
            return None;
        }
        if self.byte(end) == b'.' && self.byte(end + 1).is_ascii_digit() {
            end = self.digits_end(end + 1);
        }
        let is_offset =
            self.byte(end) == b'+' || (self.byte(end) == b'-' && clock.second.is_some());
        if self.byte(end) == b'Z' {
            end += 1;
        } else if is_offset && self.byte(end + 1).is_ascii_digit() {
            end = self
                .clock(end + 1, b":")
                .map_or(self.digits_end(end + 1), |(_, end)| end);
        }
        let instant = self.text[start..end].parse().ok().map(Meaning::Instant);
        Some(Figure::new(
            at..end,
            [Meaning::Time(clock)].into_iter().chain(instant).collect(),
        ))
    }

    /// `2026-W53`: its name, its number, and its first and last days.
    fn iso_week(&self, at: usize) -> Option<Figure> {
        let (year, end) = self
            .year(at)
            .filter(|(_, end)| self.text[*end..].starts_with("-W"))?;
        let (week, end) = self.field(end + 2, 1..=2, 1..=53)?;
        let day = |weekday| {
            Some(Meaning::Date(
                ISOWeekDate::new(year, week as i8, weekday)
                    .ok()?
                    .date()
                    .into(),
            ))
        };
        let name = Meaning::Name(self.text[at..end].to_lowercase());
        Some(Figure::new(
            at..end,
            vec![name, day(Weekday::Monday)?, day(Weekday::Sunday)?],
        ))
    }

    /// `02/03/2026` in either order, `2.3.`, `3/2`, `03/2026`.
    fn in_digits(&self, at: usize) -> Option<Figure> {
        let (first, end) = self.field(at, 1..=2, 1..=31)?;
        let sign = Some(self.byte(end)).filter(|sign| matches!(sign, b'-' | b'/' | b'.'))?;
        if let Some((year, end)) = self.year(end + 1).filter(|_| sign == b'/' && first <= 12) {
            let parts = self.pieces(at, end, |sign| sign == '/');
            return Some(Figure {
                parts,
                ..Figure::new(at..end, vec![date(Some(year), first, None)])
            });
        }
        let (second, mut end) = self.field(end + 1, 1..=2, 1..=31)?;
        let short_year = || {
            self.field(end + 1, 2..=2, 0..=99)
                .map(|(year, end)| (2000 + year, end))
        };
        let year = (self.byte(end) == sign)
            .then(|| self.year(end + 1).or_else(short_year))
            .flatten();
        let long = year.is_some_and(|(_, year_end)| year_end - end == 5);
        let mut others = Vec::new();
        match (year, sign) {
            (Some((_, year_end)), _) if self.continues(year_end) => return None,
            (Some((_, year_end)), _) => {
                end = year_end;
                others.extend((!long).then(|| Meaning::Name(self.text[at..end].to_owned())));
            }
            (None, b'/') if !self.continues(end) => {}
            (None, b'.') if !self.english && self.byte(end) == b'.' && !self.continues(end) => {
                others = self
                    .time(at)
                    .unwrap_or_else(|| self.number(at, at))
                    .meanings;
            }
            _ => return None,
        }
        let orders = [(second, first), (first, second)]
            .into_iter()
            .take(if sign == b'.' { 1 } else { 2 });
        let dates = orders.filter(|(month, _)| *month <= 12);
        let dates = dates.map(|(month, day)| date(year.map(|(year, _)| year), month, Some(day)));
        let mut figure = Figure::new(at..end, others.into_iter().chain(dates).collect());
        if year.is_none() && sign == b'/' {
            figure.parts = self.pieces(at, end, |sign| sign == '/');
        }
        (!figure.meanings.is_empty()).then_some(figure)
    }

    /// `2026年3月2日`, `3월 2일`.
    fn with_markers(&self, at: usize) -> Option<Figure> {
        let marked = |field: Option<Field>, markers: [char; 2]| {
            let (value, end) = field?;
            let rest = self.text[end..]
                .trim_start_matches(' ')
                .strip_prefix(markers)?;
            Some((value, self.text.len() - rest.len()))
        };
        let next = |end: usize| end + usize::from(self.byte(end) == b' ');
        let year = marked(self.year(at), ['年', '년']);
        let month_at = year.map_or(at, |(_, end)| next(end));
        let (month, end) = marked(self.field(month_at, 1..=2, 1..=12), ['月', '월'])?;
        let day = marked(self.field(next(end), 1..=2, 1..=31), ['日', '일']);
        let meaning = date(year.map(|(year, _)| year), month, day.map(|(day, _)| day));
        Some(Figure::new(
            at..day.map_or(end, |(_, end)| end),
            vec![meaning],
        ))
    }

    /// `2 March`, `2. mars 2026`, `2nd of March`, `2 de marzo de 2026`, `02-Mar-2026`.
    fn day_first(&self, at: usize) -> Option<Figure> {
        let (day, digits_end) = self
            .field(at, 1..=2, 1..=31)
            .filter(|(_, end)| !self.continues(*end))?;
        let mut word = words::after(self.text, digits_end);
        if word.is(Sense::Ordinal)
            || matches!(word.text, "." | "°")
            || word.text == "-" && word.edge == digits_end + 1
        {
            word = words::after(self.text, word.edge);
        }
        // `3 of March's orders` is no date.
        if word.text == "de" || (word.text == "of" && word.edge > digits_end + 3) {
            word = words::after(self.text, word.edge);
        }
        let month = word.month()?;
        let year = self.year_after(word.edge);
        let meaning = date(year.map(|(year, _)| year), month.into(), Some(day));
        let mut figure = Figure::new(at..year.map_or(word.edge, |(_, end)| end), vec![meaning]);
        let ends_sentence = self.byte(digits_end) == b'.' && self.english;
        if year.is_none() && (is_doubtful(word) || ends_sentence) {
            figure.meanings.push(count(day.into(), Unit::None));
        }
        Some(figure)
    }

    /// `March 2`, `Mar. 2nd, 2026`, `March 2026`.
    fn month_first(&self, floor: usize, at: usize) -> Option<Figure> {
        let mut word = words::before_stop(self.text, at);
        if word.text == "de" {
            word = words::before(self.text, word.edge);
        }
        let month = word.month().filter(|_| word.edge >= floor)?.into();
        if let Some((year, end)) = self.year(at).filter(|(_, end)| !self.continues(*end)) {
            return Some(Figure::new(
                word.edge..end,
                vec![date(Some(year), month, None)],
            ));
        }
        let (day, digits_end) = self
            .field(at, 1..=2, 1..=31)
            .filter(|(_, end)| !self.continues(*end))?;
        let next = words::after(self.text, digits_end);
        let end = if next.is(Sense::Ordinal) {
            next.edge
        } else {
            digits_end
        };
        let year = self.year_after(end);
        let meaning = date(year.map(|(year, _)| year), month, Some(day));
        let mut figure = Figure::new(word.edge..year.map_or(end, |(_, end)| end), vec![meaning]);
        // `In March 12 orders were late.`
        let lead = words::before(self.text, word.edge).text.to_lowercase();
        let counts = next.text.starts_with(char::is_lowercase)
            && !next.is(Sense::Range)
            && next.text != "at";
        let counts = counts
            && !matches!(
                &*lead,
                "on" | "by" | "since" | "until" | "from" | "to" | "was" | "is"
            );
        if figure.span.end == digits_end && (counts || word.text.starts_with(char::is_lowercase)) {
            let number = self.number(at, at);
            if number.span.end > digits_end {
                return None;
            }
            figure.meanings.extend(number.meanings);
        }
        Some(figure)
    }

    fn year_after(&self, end: usize) -> Option<Field> {
        let rest = &self.text[end..];
        let gap = [", ", ". ", " de ", " ", "-"]
            .into_iter()
            .find(|gap| rest.starts_with(gap))?;
        self.year(end + gap.len())
            .filter(|(_, end)| !self.continues(*end))
    }

    fn clock(&self, at: usize, signs: &[u8]) -> Option<(Clock, usize)> {
        let (hour, end) = self
            .field(at, 1..=2, 0..=59)
            .filter(|(_, end)| signs.contains(&self.byte(*end)))?;
        let (minute, end) = self.field(end + 1, 2..=2, 0..=59)?;
        let second = self
            .field(end + 1, 2..=2, 0..=59)
            .filter(|_| self.byte(end) == b':');
        let clock = Clock {
            hour: hour as i8,
            minute: minute as i8,
            second: second.map(|(value, _)| value as i8),
        };
        Some((clock, second.map_or(end, |(_, end)| end)))
    }

    /// The hours that `am` or `p.m.` adds, and where it ends.
    fn meridiem(&self, end: usize) -> Option<(i8, usize)> {
        let word = words::after(self.text, end);
        let dotted =
            self.text[word.edge..].starts_with(".m") || self.text[word.edge..].starts_with(".M");
        // In German, `12 am Montag` is a count.
        let german =
            word.text == "am" && !self.english && words::after(self.text, word.edge).text.len() > 4;
        match word.text {
            _ if word.is(Sense::Am) && !german => Some((0, word.edge)),
            _ if word.is(Sense::Pm) => Some((12, word.edge)),
            "a" | "A" if dotted => Some((0, word.edge + 2)),
            "p" | "P" if dotted => Some((12, word.edge + 2)),
            _ => None,
        }
    }

    /// `14:30`, `2:30 pm`, `2pm`, `kl. 14.30`, `14h30`, `14時30分`.
    fn time(&self, at: usize) -> Option<Figure> {
        let (hour, hour_end) = self.field(at, 1..=2, 0..=59)?;
        let whole_hour = (
            Clock {
                hour: hour as i8,
                minute: 0,
                second: None,
            },
            hour_end,
        );
        let (mut clock, mut end) = self.clock(at, b":.h").unwrap_or(whole_hour);
        if self.continues(end) && clock.second.is_none() {
            return None;
        }
        if let Some((added, end)) = self.meridiem(end).filter(|_| hour <= 12) {
            clock.hour = clock.hour % 12 + added;
            return Some(Figure::new(at..end, vec![Meaning::Time(clock)]));
        }
        let (lead, next) = (
            words::before_stop(self.text, at),
            words::after(self.text, end),
        );
        let punctuated = end > hour_end && self.byte(hour_end) != b'.';
        let announced =
            lead.is(Sense::Clock) || next.is(Sense::Clock) || (next.text == "h" && !self.english);
        if !(punctuated || (announced && hour <= 24)) {
            return None;
        }
        let mut others = if punctuated {
            Vec::new()
        } else {
            self.number(at, at).meanings
        };
        if next.is(Sense::Clock) && !next.text.is_ascii() && end == hour_end {
            let minute = self.field(
                next.edge + usize::from(self.byte(next.edge) == b' '),
                1..=2,
                0..=59,
            );
            (clock.minute, end) = minute.map_or((0, end), |(minute, end)| (minute as i8, end));
        } else if matches!(&*lead.text.to_lowercase(), "kl" | "klukkan" | "klo")
            || next.text == "Uhr"
        {
            others.clear();
        }
        let mut meanings = Vec::new();
        if hour <= 24 {
            meanings.push(Meaning::Time(Clock {
                hour: clock.hour % 24,
                ..clock
            }));
        }
        // An afternoon hour may go without its `pm`, but not with a leading zero.
        if (1..12).contains(&hour) && self.byte(at) != b'0' {
            meanings.push(Meaning::Time(Clock {
                hour: clock.hour + 12,
                ..clock
            }));
        }
        if punctuated {
            let sixtieths = i64::from(hour) * 60 + i64::from(clock.minute);
            match clock.second {
                Some(second) => others.push(count(sixtieths * 60 + i64::from(second), SECOND)),
                None => others.extend([SECOND, MINUTE].map(|unit| count(sixtieths, unit))),
            }
        }
        meanings.extend(others);
        Some(Figure::new(at..end, meanings))
    }
}

const MINUTE: Unit = Unit::Measure(Dimension::Time, 60_000);

fn date(year: Option<i16>, month: i16, day: Option<i16>) -> Meaning {
    Meaning::Date(Day {
        year,
        month: month as i8,
        day: day.map(|day| day as i8),
    })
}

fn count(value: i64, unit: Unit) -> Meaning {
    Meaning::Number(Quantity {
        value: Fixed::from(value) * ONE,
        step: ONE,
        unit,
    })
}

fn is_doubtful(word: Word) -> bool {
    word.is(Sense::Doubtful) && word.text.starts_with(char::is_lowercase)
}
