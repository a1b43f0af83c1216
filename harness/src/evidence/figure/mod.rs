//! Finds the figures in a text, with every way to read each. Answers and results share this scanner.
//!
//! `dates`, `times`, `identifier` and `number` each read one kind of figure. `context` reads the words beside a
//! number, and `neighbours` joins figures that belong together.

mod context;
mod dates;
mod identifier;
mod neighbours;
mod number;
mod times;
pub mod words;

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use self::words::Sense;
use super::fixed::{self, Fixed, ONE};

pub const SECOND: Unit = Unit::Measure(Dimension::Time, 1000);
const MINUTE: Unit = Unit::Measure(Dimension::Time, 60_000);
pub const DAY: Unit = Unit::Measure(Dimension::Time, 86_400_000);
/// A bare number in this range may be a year.
pub const YEARS: RangeInclusive<i64> = 1900..=2100;

/// The zeros of the Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
const ZEROS: [u32; 6] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];
/// How many words are looked at to tell whether a text is English.
const LANGUAGE_SAMPLE_WORDS: usize = 200;
/// None of the words that mark a text as English is longer.
const MAX_ENGLISH_MARKER_BYTES: usize = 5;

/// A number, date, time or identifier that is written with digits.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub span: Range<usize>,
    /// Each way to read it. The figure is supported if any one of them is.
    pub meanings: Vec<Meaning>,
    /// The smaller figures that it may really be, as `5 412` and `3/5` may each be two numbers.
    pub parts: Vec<Figure>,
    pub hedge: Hedge,
}

/// One way to read a figure.
#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Number(Quantity),
    /// A rank or a day of the month, such as "3rd".
    Ordinal(i64),
    Date(PartialDate),
    Time(TimeOfDay),
    /// A time with an offset, which an answer may give in the team's zone.
    Instant(jiff::Timestamp),
    /// An id, a code or a version, in lower case.
    Identifier(String),
}

/// A number without its sign, since prose says "down 5" for -5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub value: Fixed,
    /// The worth of the last digit shown.
    pub step: Fixed,
    pub unit: Unit,
}

/// What a number counts or measures. Currencies are not told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Unit {
    #[default]
    None,
    Percent,
    /// A multiple, as in "3 times".
    Times,
    Money,
    /// Hundredths of any currency.
    Cents,
    /// A unit that is this many of its dimension's smallest unit.
    Measure(Dimension, i64),
}

/// What a unit measures. The smallest units are the millisecond, byte, millimetre and milligram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dimension {
    Time,
    Bytes,
    Length,
    Mass,
}

/// A word beside a number that says how it is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hedge {
    #[default]
    None,
    About,
    Over,
    Under,
    /// The number picks out some rows, as in "the top 5" or "the last 30".
    Rank,
}

/// A date that may lack its year or its day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PartialDate {
    pub year: Option<i16>,
    pub month: i8,
    pub day: Option<i8>,
}

/// A time on the 24-hour clock, in no particular zone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeOfDay {
    pub hour: i8,
    pub minute: i8,
    pub second: Option<i8>,
}

/// A text being scanned for figures.
///
/// Its methods take byte offsets. `at` is a figure's first digit. `floor` is the end of the figure before, so
/// nothing before it can belong to this one.
#[derive(Clone, Copy)]
struct FigureScanner<'a> {
    text: &'a str,
    /// In English, `1,250` is surely a whole number, and `1.250` surely not.
    is_english: bool,
}

/// One field of a date or a time, and where it ends in the text.
#[derive(Clone, Copy)]
struct CalendarField {
    value: i16,
    end: usize,
}

/// The figures of a text that `normalize` has prepared, in order.
pub fn scan(text: &str, is_english: bool) -> Vec<Figure> {
    let scanner = FigureScanner { text, is_english };
    let mut figures = Vec::new();
    let mut floor = 0;
    while let Some(offset) = text.as_bytes()[floor..].iter().position(u8::is_ascii_digit) {
        scanner.read_at(floor, floor + offset, &mut figures);
        floor = figures.last().map_or(text.len(), |figure| figure.span.end);
    }
    scanner.join_neighbours(figures)
}

/// The text with ASCII digits, and without the marks of emphasis that can part a figure from its unit.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| normalize_char(c) == Some(c)) {
        return Cow::Borrowed(text);
    }
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut normalized = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        // The star of `3*4` is no emphasis.
        if c == '*' && at > 0 && is_digit(at - 1) && is_digit(at + 1) {
            normalized.push(c);
        } else if let Some(plain) = normalize_char(c) {
            normalized.push(plain);
        }
    }
    Cow::Owned(normalized)
}

/// `None` for a character that is dropped.
fn normalize_char(c: char) -> Option<char> {
    match c {
        '*' | '`' | '\\' => None,
        _ if c.is_ascii() => Some(c),
        '\u{2011}' => Some('-'),
        '٫' => Some('.'),
        '٬' => Some(','),
        _ => {
            let ascii_digit = ZEROS
                .iter()
                .find_map(|zero| char::from_digit(u32::from(c).checked_sub(*zero)?, 10));
            Some(ascii_digit.unwrap_or(c))
        }
    }
}

pub fn is_english(text: &str) -> bool {
    text.split(' ')
        .take(LANGUAGE_SAMPLE_WORDS)
        .filter(|word| word.len() <= MAX_ENGLISH_MARKER_BYTES)
        .any(|word| words::senses(word).contains(&Sense::English))
}

pub fn may_be_year(value: Fixed) -> bool {
    fixed::whole_in(value, YEARS).is_some()
}

pub fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Each unbroken run of digits in the text.
pub fn digit_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|run| !run.is_empty())
}

impl Figure {
    fn new(span: Range<usize>, meanings: Vec<Meaning>) -> Self {
        Self {
            span,
            meanings,
            ..Self::default()
        }
    }

    pub fn quantities(&self) -> impl Iterator<Item = Quantity> {
        self.meanings.iter().filter_map(|meaning| match meaning {
            Meaning::Number(quantity) => Some(*quantity),
            _ => None,
        })
    }

    /// The figure's value, if its first meaning is an ordinal or a bare whole number, of at most `max`.
    pub fn whole_up_to(&self, max: i64) -> Option<i64> {
        match self.meanings.first()? {
            Meaning::Number(Quantity {
                value,
                step: ONE,
                unit: Unit::None,
            }) => fixed::whole_in(*value, 0..=max),
            Meaning::Ordinal(place) if *place <= max => Some(*place),
            _ => None,
        }
    }
}

impl Meaning {
    fn whole_number(number: i64, unit: Unit) -> Self {
        Self::Number(Quantity {
            value: fixed::from_whole(number),
            step: ONE,
            unit,
        })
    }
}

impl PartialDate {
    /// `2008-09` may be a season as well as a month. If so, this is the year in which it ends.
    pub fn next_year_of_season(self) -> Option<i16> {
        let next_year = self.year? + 1;
        (self.day.is_none() && next_year % 100 == i16::from(self.month)).then_some(next_year)
    }
    /// `None` if a part is missing, or there is no such day.
    pub fn to_date(self) -> Option<jiff::civil::Date> {
        jiff::civil::Date::new(self.year?, self.month, self.day?).ok()
    }
}

impl From<jiff::civil::Date> for PartialDate {
    fn from(date: jiff::civil::Date) -> Self {
        Self {
            year: Some(date.year()),
            month: date.month(),
            day: Some(date.day()),
        }
    }
}

impl TimeOfDay {
    fn on_the_hour(hour: i8) -> Self {
        Self {
            hour,
            minute: 0,
            second: None,
        }
    }

    pub fn minute_of_day(self) -> i64 {
        i64::from(self.hour) * 60 + i64::from(self.minute)
    }
}

impl From<jiff::civil::Time> for TimeOfDay {
    fn from(time: jiff::civil::Time) -> Self {
        Self {
            hour: time.hour(),
            minute: time.minute(),
            second: Some(time.second()),
        }
    }
}

impl FigureScanner<'_> {
    /// Adds the figure whose first digit is at `at`. A timestamp adds two: its date and its time.
    fn read_at(&self, floor: usize, at: usize, figures: &mut Vec<Figure>) {
        let word_start = self.word_start(floor, at);
        if word_start < at {
            figures.push(self.identifier(word_start));
            return;
        }
        if let Some(date) = self.year_first_date(at) {
            let time = self.time_of_timestamp(at, date.span.end);
            figures.push(date);
            figures.extend(time);
            return;
        }
        let figure = self
            .iso_week(at)
            .or_else(|| self.numeric_date(at))
            .or_else(|| self.east_asian_date(at))
            .or_else(|| self.time(at))
            .or_else(|| self.day_then_month(at))
            .or_else(|| self.month_then_number(floor, at))
            .or_else(|| self.identifier_from_digit(at))
            .unwrap_or_else(|| self.number(floor, at));
        figures.push(figure);
    }

    /// Zero past the end of the text.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn is_digit(&self, at: usize) -> bool {
        self.byte(at).is_ascii_digit()
    }

    fn digits_end(&self, at: usize) -> usize {
        let mut end = at;
        while self.is_digit(end) {
            end += 1;
        }
        end
    }

    /// The offset after this byte if it is at `at`, and else `at`.
    fn skip(&self, byte: u8, at: usize) -> usize {
        if self.byte(at) == byte { at + 1 } else { at }
    }

    /// The digits at `at`, if their count and their value are in these ranges.
    fn field(
        &self,
        at: usize,
        digit_counts: RangeInclusive<usize>,
        values: RangeInclusive<i16>,
    ) -> Option<CalendarField> {
        let end = self.digits_end(at);
        if !digit_counts.contains(&(end - at)) {
            return None;
        }
        let value = self.text[at..end].parse().ok()?;
        values
            .contains(&value)
            .then_some(CalendarField { value, end })
    }

    /// Whether more of a number follows, as after the 2 of `2.5`, `2,500` or `2%`.
    fn number_continues(&self, end: usize) -> bool {
        match self.byte(end) {
            b'.' | b',' => self.is_digit(end + 1),
            b'%' => true,
            _ => false,
        }
    }
}
