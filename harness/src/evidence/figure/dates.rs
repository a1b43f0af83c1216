//! Dates, in digits or with the name of a month.

use jiff::civil::{ISOWeekDate, Weekday};

use super::words::{self, Sense, Word};
use super::{CalendarField, Figure, FigureScanner, Meaning, PartialDate, Unit};

/// After one of these, "March 12" is a date whatever follows it.
const WORDS_BEFORE_DATES: [&str; 8] = ["on", "by", "since", "until", "from", "to", "was", "is"];

impl FigureScanner<'_> {
    /// Reads `2026-03-02`, `2026/3/2` or `2026-03`.
    pub(super) fn year_first_date(&self, at: usize) -> Option<Figure> {
        let year = self.year(at)?;
        let separator = self.date_separator(year.end)?;
        let month = self.month(year.end + 1)?;
        if self.byte(month.end) == separator && self.is_digit(month.end + 1) {
            let day = self.day(month.end + 1)?;
            let meaning = date(Some(year), month.value, Some(day));
            return Some(Figure::new(at..day.end, vec![meaning]));
        }
        // Without a day, `2026.03` is a decimal, and `2026-3` is no date either.
        if separator == b'.' || month.end - at != "2026-03".len() {
            return None;
        }
        Some(Figure::new(
            at..month.end,
            vec![date(Some(year), month.value, None)],
        ))
    }

    /// Reads `2026-W53` as an identifier, and as the first and last days of that week.
    pub(super) fn iso_week(&self, at: usize) -> Option<Figure> {
        let year = self.year(at)?;
        if !self.text[year.end..].starts_with("-W") {
            return None;
        }
        let week = self.field(year.end + "-W".len(), 1..=2, 1..=53)?;
        let mut meanings = vec![Meaning::Identifier(self.text[at..week.end].to_lowercase())];
        for weekday in [Weekday::Monday, Weekday::Sunday] {
            let day = ISOWeekDate::new(year.value, week.value as i8, weekday).ok()?;
            meanings.push(Meaning::Date(day.date().into()));
        }
        Some(Figure::new(at..week.end, meanings))
    }

    /// Reads `02/03/2026`, `2.3.`, `3/2` or `03/2026`. With slashes, each may also be separate numbers.
    pub(super) fn numeric_date(&self, at: usize) -> Option<Figure> {
        let first = self.day(at)?;
        let separator = self.date_separator(first.end)?;
        if separator == b'/'
            && first.value <= 12
            && let Some(year) = self.year(first.end + 1)
        {
            let mut figure = Figure::new(at..year.end, vec![date(Some(year), first.value, None)]);
            figure.parts = self.split_numbers(at, year.end, |c| c == '/');
            return Some(figure);
        }

        let second = self.day(first.end + 1)?;
        let mut year = None;
        if self.byte(second.end) == separator {
            year = self
                .year(second.end + 1)
                .or_else(|| self.short_year(second.end + 1));
        }
        let end = year.unwrap_or(second).end;
        if self.number_continues(end) {
            return None;
        }

        let mut figure = Figure::new(at..end, Vec::new());
        match (year, separator) {
            (Some(year), _) => {
                // With a year of two digits, `1.2.26` may be a version.
                if year.end - second.end == ".26".len() {
                    figure
                        .meanings
                        .push(Meaning::Identifier(self.text[at..end].to_owned()));
                }
            }
            (None, b'/') => figure.parts = self.split_numbers(at, end, |c| c == '/'),
            // `2.3.` may also be a time or a decimal at the end of a sentence. In English it always is.
            (None, b'.') if !self.is_english && self.byte(end) == b'.' => {
                let other = self.time(at).unwrap_or_else(|| self.number(at, at));
                figure.meanings = other.meanings;
            }
            _ => return None,
        }
        if second.value <= 12 {
            figure.meanings.push(date(year, second.value, Some(first)));
        }
        // Nobody who writes dates with dots puts the month first.
        if first.value <= 12 && separator != b'.' {
            figure.meanings.push(date(year, first.value, Some(second)));
        }
        (!figure.meanings.is_empty()).then_some(figure)
    }

    /// Reads `2026年3月2日` or `3월 2일`.
    pub(super) fn east_asian_date(&self, at: usize) -> Option<Figure> {
        let year = self.with_marker(self.year(at), ['年', '년']);
        let month_at = year.map_or(at, |year| self.skip(b' ', year.end));
        let month = self.with_marker(self.month(month_at), ['月', '월'])?;
        let day = self.with_marker(self.day(self.skip(b' ', month.end)), ['日', '일']);
        let end = day.unwrap_or(month).end;
        Some(Figure::new(at..end, vec![date(year, month.value, day)]))
    }

    /// Reads `2 March`, `2. mars 2026`, `2nd of March`, `2 de marzo de 2026` or `02-Mar-2026`.
    pub(super) fn day_then_month(&self, at: usize) -> Option<Figure> {
        let day = self.if_complete(self.day(at))?;
        let mut word = words::after(self.text, day.end);
        let is_hyphen = word.text == "-" && word.start == day.end;
        if word.is(Sense::Ordinal) || matches!(word.text, "." | "°") || is_hyphen {
            word = words::after(self.text, word.end());
        }
        // "Of" needs an ordinal before it, since "3 of March's orders" is no date.
        if word.text == "de" || (word.text == "of" && word.start > day.end + 1) {
            word = words::after(self.text, word.end());
        }
        let month = word.month()?;
        let year = self.year_after(word.end());
        let end = year.map_or(word.end(), |year| year.end);
        let mut figure = Figure::new(at..end, vec![date(year, month.into(), Some(day))]);

        // The number may be a count after all, as in "3 may be late" or "We had 3. March was better".
        let is_everyday_word = word.is(Sense::Doubtful) && word.is_lowercase();
        let ends_sentence = self.is_english && self.byte(day.end) == b'.';
        if year.is_none() && (is_everyday_word || ends_sentence) {
            figure
                .meanings
                .push(Meaning::whole_number(day.value.into(), Unit::None));
        }
        Some(figure)
    }

    /// Reads `March 2`, `Mar. 2nd, 2026` or `March 2026`.
    pub(super) fn month_then_number(&self, floor: usize, at: usize) -> Option<Figure> {
        let mut word = words::before_abbreviation(self.text, at);
        if word.text == "de" {
            word = words::before(self.text, word.start);
        }
        if word.start < floor {
            return None;
        }
        let month = word.month()?.into();
        if let Some(year) = self.if_complete(self.year(at)) {
            return Some(Figure::new(
                word.start..year.end,
                vec![date(Some(year), month, None)],
            ));
        }

        let day = self.if_complete(self.day(at))?;
        let next = words::after(self.text, day.end);
        let day_end = if next.is(Sense::Ordinal) {
            next.end()
        } else {
            day.end
        };
        let year = self.year_after(day_end);
        let end = year.map_or(day_end, |year| year.end);
        let mut figure = Figure::new(word.start..end, vec![date(year, month, Some(day))]);

        if end == day.end && self.may_be_count(word, next) {
            let number = self.number(at, at);
            // With a unit or a scale after it, the number is surely no day.
            if number.span.end > day.end {
                return None;
            }
            figure.meanings.extend(number.meanings);
        }
        Some(figure)
    }

    /// Whether the number between a month and the next word may be a count, as in "In March 12 orders were late".
    fn may_be_count(&self, month: Word, next: Word) -> bool {
        if month.is_lowercase() {
            return true;
        }
        let may_be_noun = next.is_lowercase() && !next.is(Sense::Range) && next.text != "at";
        let previous = words::before(self.text, month.start).text.to_lowercase();
        may_be_noun && !WORDS_BEFORE_DATES.contains(&previous.as_str())
    }

    fn year_after(&self, end: usize) -> Option<CalendarField> {
        let rest = &self.text[end..];
        let gap = [", ", ". ", " de ", " ", "-"]
            .into_iter()
            .find(|gap| rest.starts_with(gap))?;
        self.if_complete(self.year(end + gap.len()))
    }

    fn year(&self, at: usize) -> Option<CalendarField> {
        self.field(at, 4..=4, 1800..=2200)
    }

    fn short_year(&self, at: usize) -> Option<CalendarField> {
        let mut year = self.field(at, 2..=2, 0..=99)?;
        year.value += 2000;
        Some(year)
    }

    fn month(&self, at: usize) -> Option<CalendarField> {
        self.field(at, 1..=2, 1..=12)
    }

    fn day(&self, at: usize) -> Option<CalendarField> {
        self.field(at, 1..=2, 1..=31)
    }

    fn date_separator(&self, at: usize) -> Option<u8> {
        match self.byte(at) {
            separator @ (b'-' | b'/' | b'.') => Some(separator),
            _ => None,
        }
    }

    /// The field, unless it is only the start of a longer number.
    fn if_complete(&self, field: Option<CalendarField>) -> Option<CalendarField> {
        field.filter(|field| !self.number_continues(field.end))
    }

    /// The field, extended over its marker, if one of the markers follows it.
    fn with_marker(
        &self,
        field: Option<CalendarField>,
        markers: [char; 2],
    ) -> Option<CalendarField> {
        let mut field = field?;
        let rest = self.text[field.end..]
            .trim_start_matches(' ')
            .strip_prefix(markers)?;
        field.end = self.text.len() - rest.len();
        Some(field)
    }
}

fn date(year: Option<CalendarField>, month: i16, day: Option<CalendarField>) -> Meaning {
    Meaning::Date(PartialDate {
        year: year.map(|year| year.value),
        month: month as i8,
        day: day.map(|day| day.value as i8),
    })
}
