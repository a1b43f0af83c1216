//! Times of day, and lengths of time that are written like them.

use super::words::{self, Sense};
use super::{CalendarField, Figure, FigureScanner, MINUTE, Meaning, SECOND, TimeOfDay};

/// In German, "12 am Montag" is a count. A word after "am" that is longer than this is taken for such a noun.
const MAX_WORD_AFTER_AM: usize = 4;

impl FigureScanner<'_> {
    /// Reads the time that follows the date in `2026-03-02T11:10:00.250+01:00`.
    pub(super) fn time_of_timestamp(&self, date_start: usize, date_end: usize) -> Option<Figure> {
        if !matches!(self.byte(date_end), b'T' | b' ') {
            return None;
        }
        let at = date_end + 1;
        let (time, mut end) = self.punctuated_time(at, b":")?;
        // A time with "am" or "pm" is left for `time` to read.
        if self.meridiem(end).is_some() {
            return None;
        }
        if self.byte(end) == b'.' && self.is_digit(end + 1) {
            end = self.digits_end(end + 1);
        }
        // Without seconds, a hyphen more likely starts a range, as in `11:10-12:00`.
        let has_offset =
            self.byte(end) == b'+' || (self.byte(end) == b'-' && time.second.is_some());
        if self.byte(end) == b'Z' {
            end += 1;
        } else if has_offset && self.is_digit(end + 1) {
            end = match self.punctuated_time(end + 1, b":") {
                Some((_, offset_end)) => offset_end,
                None => self.digits_end(end + 1),
            };
        }
        let mut meanings = vec![Meaning::Time(time)];
        if let Ok(instant) = self.text[date_start..end].parse() {
            meanings.push(Meaning::Instant(instant));
        }
        Some(Figure::new(at..end, meanings))
    }

    /// Reads `14:30`, `2:30 pm`, `2pm`, `kl. 14.30`, `14h30` or `14時30分`.
    pub(super) fn time(&self, at: usize) -> Option<Figure> {
        let hour = self.first_time_field(at)?;
        let (mut time, end) = self
            .punctuated_time(at, b":.h")
            .unwrap_or((TimeOfDay::on_the_hour(hour.value as i8), hour.end));
        if time.second.is_none() && self.number_continues(end) {
            return None;
        }
        if time.hour <= 12
            && let Some((added_hours, end)) = self.meridiem(end)
        {
            time.hour = time.hour % 12 + added_hours;
            return Some(Figure::new(at..end, vec![Meaning::Time(time)]));
        }

        // `14:30` and `14h30` are times or lengths of time. `14` and `14.30` are mostly plain numbers.
        let is_surely_time = end > hour.end && self.byte(hour.end) != b'.';
        let previous = words::before_abbreviation(self.text, at);
        let next = words::after(self.text, end);
        let is_announced = previous.is(Sense::Clock)
            || next.is(Sense::Clock)
            || (next.text == "h" && !self.is_english);
        if !(is_surely_time || (is_announced && time.hour <= 24)) {
            return None;
        }

        let mut figure = Figure::new(at..end, Vec::new());
        let has_hour_marker = next.is(Sense::Clock) && !next.text.is_ascii() && end == hour.end;
        if has_hour_marker
            && let Some(minute) = self.field(self.skip(b' ', next.end()), 1..=2, 0..=59)
        {
            time.minute = minute.value as i8;
            figure.span.end = minute.end;
        }
        figure.meanings = times_of_day(time, self.byte(at) == b'0');
        if is_surely_time {
            figure.meanings.extend(lengths_of_time(time));
        } else if has_hour_marker || !only_announce_times(previous.text, next.text) {
            figure.meanings.extend(self.number(at, at).meanings);
        }
        Some(figure)
    }

    /// It may be over 24, since `45:10` is minutes and seconds.
    fn first_time_field(&self, at: usize) -> Option<CalendarField> {
        self.field(at, 1..=2, 0..=59)
    }

    /// Hours, one of the separators, minutes and perhaps seconds. Also returns where they end.
    fn punctuated_time(&self, at: usize, separators: &[u8]) -> Option<(TimeOfDay, usize)> {
        let hour = self.first_time_field(at)?;
        if !separators.contains(&self.byte(hour.end)) {
            return None;
        }
        let minute = self.field(hour.end + 1, 2..=2, 0..=59)?;
        let second = match self.byte(minute.end) {
            b':' => self.field(minute.end + 1, 2..=2, 0..=59),
            _ => None,
        };
        let time = TimeOfDay {
            hour: hour.value as i8,
            minute: minute.value as i8,
            second: second.map(|second| second.value as i8),
        };
        Some((time, second.unwrap_or(minute).end))
    }

    /// The hours that an `am` or a `p.m.` after `end` adds, and where it ends.
    fn meridiem(&self, end: usize) -> Option<(i8, usize)> {
        let word = words::after(self.text, end);
        if word.is(Sense::Am) {
            let is_german = word.text == "am"
                && !self.is_english
                && words::after(self.text, word.end()).text.len() > MAX_WORD_AFTER_AM;
            return (!is_german).then_some((0, word.end()));
        }
        if word.is(Sense::Pm) {
            return Some((12, word.end()));
        }
        let rest = &self.text[word.end()..];
        if !rest.starts_with(".m") && !rest.starts_with(".M") {
            return None;
        }
        let end = word.end() + ".m".len();
        match word.text {
            "a" | "A" => Some((0, end)),
            "p" | "P" => Some((12, end)),
            _ => None,
        }
    }
}

/// Whether one of these words goes only with a time, so that the figure between them is no plain number.
fn only_announce_times(previous: &str, next: &str) -> bool {
    next == "Uhr" || matches!(previous.to_lowercase().as_str(), "kl" | "klukkan" | "klo")
}

/// An afternoon hour may go without its "pm", but not with a leading zero.
fn times_of_day(time: TimeOfDay, has_leading_zero: bool) -> Vec<Meaning> {
    let at_hour = |hour| Meaning::Time(TimeOfDay { hour, ..time });
    let mut meanings = Vec::new();
    if time.hour <= 24 {
        meanings.push(at_hour(time.hour % 24));
    }
    if (1..12).contains(&time.hour) && !has_leading_zero {
        meanings.push(at_hour(time.hour + 12));
    }
    meanings
}

/// `5:44` may be minutes and seconds, or hours and minutes. With a third field there is only one reading.
fn lengths_of_time(time: TimeOfDay) -> impl Iterator<Item = Meaning> {
    let (count, units) = match time.second {
        Some(second) => (time.minute_of_day() * 60 + i64::from(second), &[SECOND][..]),
        None => (time.minute_of_day(), &[SECOND, MINUTE][..]),
    };
    units
        .iter()
        .map(move |unit| Meaning::whole_number(count, *unit))
}
