//! Finds the figures in a text, with every way to read each. Answers and results share this parser.

mod calendar;
mod number;
pub mod words;

use std::borrow::Cow;
use std::ops::Range;

use self::words::{Sense, is_letter};
use super::fixed::{
    Fixed, ONE, {self},
};

#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub span: Range<usize>,
    /// One true meaning is enough.
    pub meanings: Vec<Meaning>,
    /// The figure may really be these, side by side: `5 412`, `3/5`.
    pub parts: Vec<Figure>,
    pub hedge: Hedge,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Number(Quantity),
    /// `3rd`: a rank, or a day of the month.
    Ordinal(i64),
    Date(Day),
    Time(Clock),
    /// A time with an offset, which an answer may give in the team's zone.
    Instant(jiff::Timestamp),
    /// An identifier or a version, in lower case.
    Name(String),
}

/// A number without its sign, since prose says "down 5" for -5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub value: Fixed,
    /// The worth of the last digit shown.
    pub step: Fixed,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Unit {
    #[default]
    None,
    Percent,
    Times,
    Money,
    /// Hundredths of a currency.
    Minor,
    /// So many of the dimension's smallest unit.
    Measure(Dimension, i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    Time,
    Bytes,
    Length,
    Mass,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hedge {
    #[default]
    None,
    About,
    Over,
    Under,
    /// `top 5`, `last 30`.
    Rank,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Day {
    pub year: Option<i16>,
    pub month: i8,
    pub day: Option<i8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    pub hour: i8,
    pub minute: i8,
    pub second: Option<i8>,
}

/// A text being read.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    /// `1,250` is surely a whole number, and `1.250` surely not.
    english: bool,
}

const LONGEST_NAME: usize = 200;
pub const SECOND: Unit = Unit::Measure(Dimension::Time, 1000);
pub const DAY: Unit = Unit::Measure(Dimension::Time, 86_400_000);

/// The figures of a text that `plain` has prepared, in order.
pub fn scan(text: &str, english: bool) -> Vec<Figure> {
    let reader = Reader { text, english };
    let (mut figures, mut done) = (Vec::new(), 0);
    while let Some(offset) = text.as_bytes()[done..].iter().position(u8::is_ascii_digit) {
        let at = done + offset;
        let start = reader.word_start(done, at);
        if start < at {
            figures.push(reader.name(start));
        } else if !reader.calendar(done, at, &mut figures) {
            figures.push(reader.code(at).unwrap_or_else(|| reader.number(done, at)));
        }
        done = figures.last().map_or(text.len(), |figure| figure.span.end);
    }
    reader.join_neighbours(figures)
}

/// The text with ASCII digits, and without the marks of emphasis that can part a figure from its unit.
pub fn plain(text: &str) -> Cow<'_, str> {
    const ZEROS: [u32; 6] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];
    let simple = |sign: char| match sign {
        '*' | '`' | '\\' => None,
        _ if sign.is_ascii() => Some(sign),
        '\u{2011}' => Some('-'),
        '٫' => Some('.'),
        '٬' => Some(','),
        _ => (ZEROS
            .iter()
            .find_map(|zero| char::from_digit(u32::from(sign).checked_sub(*zero)?, 10)))
        .or(Some(sign)),
    };
    if text.chars().all(|sign| simple(sign) == Some(sign)) {
        return Cow::Borrowed(text);
    }
    // The star of `3*4` is no emphasis.
    let digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let kept = |(at, sign): (usize, char)| {
        simple(sign).or((sign == '*' && digit(at.wrapping_sub(1)) && digit(at + 1)).then_some(sign))
    };
    Cow::Owned(text.char_indices().filter_map(kept).collect())
}

pub fn is_english(text: &str) -> bool {
    text.split(' ')
        .take(200)
        .any(|word| word.len() < 6 && words::senses(word).contains(&Sense::English))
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

    /// The figure's value, if it is a small whole number and nothing more.
    pub fn small(&self, most: i64) -> Option<i64> {
        match self.meanings.first()? {
            Meaning::Number(Quantity {
                value,
                step: ONE,
                unit: Unit::None,
            }) => fixed::whole(*value, 0..=most),
            Meaning::Ordinal(place) => Some(*place).filter(|place| *place <= most),
            _ => None,
        }
    }
}

impl From<jiff::civil::Date> for Day {
    fn from(date: jiff::civil::Date) -> Self {
        Self {
            year: Some(date.year()),
            month: date.month(),
            day: Some(date.day()),
        }
    }
}

impl From<jiff::civil::Time> for Clock {
    fn from(time: jiff::civil::Time) -> Self {
        Self {
            hour: time.hour(),
            minute: time.minute(),
            second: Some(time.second()),
        }
    }
}

impl Day {
    pub fn date(self) -> Option<jiff::civil::Date> {
        jiff::civil::Date::new(self.year?, self.month, self.day?).ok()
    }
}

impl Reader<'_> {
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn digits_end(&self, at: usize) -> usize {
        (at..)
            .find(|at| !self.byte(*at).is_ascii_digit())
            .unwrap_or(at)
    }

    /// Where the word starts whose first digit is at `at`. `USD5` and `top-5` are numbers, not words.
    fn word_start(&self, floor: usize, at: usize) -> usize {
        let head = &self.text[floor..at];
        let word = &head[head
            .trim_end_matches(|sign| is_letter(sign) || sign == '_' || sign == '-')
            .len()..];
        let word = word.trim_start_matches(['_', '-']);
        let leads_number = |sense: &Sense| {
            matches!(
                sense,
                Sense::Unit(Unit::Money | Unit::Times) | Sense::Hedge(Hedge::Rank | Hedge::Under)
            )
        };
        let follows_figure = floor > 0 && word.len() == head.len();
        if follows_figure
            || word.len() >= LONGEST_NAME
            || words::senses(word.trim_end_matches('-'))
                .iter()
                .any(leads_number)
        {
            return at;
        }
        at - word.len()
    }

    /// An identifier: letters and digits, and the signs that join them.
    fn name(&self, start: usize) -> Figure {
        let mut end = start;
        let mut signs = self.text[start..]
            .char_indices()
            .take(LONGEST_NAME)
            .peekable();
        while let Some((offset, sign)) = signs.next() {
            let next = signs.peek().map_or(' ', |(_, next)| *next);
            let rest = &self.text[start + offset + sign.len_utf8()..];
            match sign {
                _ if is_letter(sign) || sign.is_ascii_digit() => {
                    end = start + offset + sign.len_utf8()
                }
                '.' if next.is_ascii_digit() => {}
                '_' if next.is_alphanumeric() => {}
                // The tail of `EC1-based` is a word, and that of a UUID is not.
                '-' if next.is_alphanumeric()
                    && !(has_digit(&self.text[start..end]) && starts_word(rest)) => {}
                _ => break,
            }
        }
        Figure::new(
            start..end,
            vec![Meaning::Name(self.text[start..end].to_lowercase())],
        )
    }

    /// An identifier that starts with a digit: `4f2a9c`, `1.12.3`, `555-0142`, `14C`.
    fn code(&self, at: usize) -> Option<Figure> {
        let digits = self.digits_end(at);
        let sign = self.byte(digits);
        if !(sign.is_ascii_alphabetic() || matches!(sign, b'-' | b'.' | b'_')) && digits - at < 22 {
            return None;
        }
        let name = self.name(at);
        let word = &self.text[name.span.clone()];
        let tail = word.trim_start_matches(|sign: char| sign.is_ascii_digit() || sign == '.');
        let groups = || word.split(['-', '.']);
        let is_code = if digits - at >= 22 {
            true
        } else if tail.is_empty() {
            groups().count() > 2 && groups().skip(1).any(|group| group.len() != 3)
        } else if word.contains(is_letter) {
            let is_unit = |letters: &str| letters.is_empty() || !words::senses(letters).is_empty();
            let measures =
                tail.split(|sign: char| !is_letter(sign)).all(is_unit) && word.len() < 12;
            let suffix = !has_digit(tail)
                && !tail.contains(char::is_uppercase)
                && word.len() - tail.len() < 5;
            let exponent = word.contains('.') && fixed::parse(word).is_some();
            !(suffix || exponent || (measures && !is_hash(word)))
        } else {
            !word.contains('.')
                && (groups().count() > 2 || groups().any(|g| g.len() > 2 && g.starts_with('0')))
        };
        is_code.then_some(name)
    }
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_hash(word: &str) -> bool {
    word.len() >= 7
        && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        && has_digit(word.trim_start_matches(|sign: char| sign.is_ascii_digit()))
}

fn starts_word(text: &str) -> bool {
    let word = text
        .split(|sign: char| !sign.is_alphanumeric())
        .next()
        .unwrap_or_default();
    !has_digit(word)
        && word.contains(|letter: char| letter.is_lowercase() && !letter.is_ascii_hexdigit())
}
