//! The words around a figure, in many languages.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{Dimension, Hedge, Unit};

/// One thing that a word may mean beside a figure. `words.txt` lists the words for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sense {
    Month(i8),
    /// A month's name that is also an everyday word, such as "may".
    Doubtful,
    /// A power of ten.
    Scale(u32),
    Unit(Unit),
    /// The ending of an ordinal, such as "rd".
    Ordinal,
    Am,
    Pm,
    /// It stands before or after an hour, as "Uhr" does.
    Clock,
    Hedge(Hedge),
    /// It stands between a hedge and its figure, as "than" does.
    Filler,
    /// It joins the ends of a range.
    Range,
    /// It is common in English, and in no other language.
    English,
    /// It stands before a place in an order, as "rank" does.
    Place,
    Rise,
    Fall,
    /// A number that is written as a word.
    Number(i64),
    Cue(Cue),
}

/// What a word does in a sentence about rows. `words.txt` explains those that are not plain.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Cue {
    Break,
    Negation,
    Total,
    Mean,
    WorkedBefore,
    WorkedAfter,
    Baseline,
    Beside,
    Period,
    Each,
    Lengthy,
    Length,
    Most,
    Least,
    More,
    Less,
    Than,
    Rose,
    Fell,
    From,
    To,
    Limited,
    Condition,
    Measure,
    Ranking,
    Vague,
    Counting,
}

/// A word or a sign in a text, with all that it may mean.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
    pub senses: &'static [Sense],
}

const MAX_WORD_CHARS: usize = 24;
/// A stem in `words.txt`, which stands for every word that starts with it, is at least this long.
const MIN_STEM_BYTES: usize = 4;
/// In a script without spaces, no known word after a figure is longer than this.
const MAX_UNSPACED_CHARS_AFTER: usize = 3;
/// The same for a word before a figure.
const MAX_UNSPACED_CHARS_BEFORE: usize = 2;
const MAX_ABBREVIATION_CHARS: usize = 4;

static SENSES: LazyLock<HashMap<&str, Vec<Sense>>> = LazyLock::new(|| {
    let mut senses: HashMap<_, Vec<_>> = HashMap::new();
    for line in include_str!("words.txt").lines() {
        let Some((name, words)) = line.split_once(" = ") else {
            continue;
        };
        let sense = sense_named(name).expect("words.txt names only known senses");
        for word in words.split(' ') {
            senses.entry(word).or_default().push(sense);
        }
    }
    senses
});

impl<'a> Word<'a> {
    pub fn new(text: &'a str, start: usize) -> Self {
        Self {
            text,
            start,
            senses: senses(text),
        }
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is(&self, sense: Sense) -> bool {
        self.senses.contains(&sense)
    }

    pub fn has_cue(&self, cue: Cue) -> bool {
        self.is(Sense::Cue(cue))
    }

    /// Whether its first letter is in lower case.
    pub fn is_lowercase(&self) -> bool {
        self.text.starts_with(char::is_lowercase)
    }

    pub fn month(&self) -> Option<i8> {
        self.senses.iter().find_map(|sense| match sense {
            Sense::Month(month) => Some(*month),
            _ => None,
        })
    }

    pub fn hedge(&self) -> Option<Hedge> {
        self.senses.iter().find_map(|sense| match sense {
            Sense::Hedge(hedge) => Some(*hedge),
            _ => None,
        })
    }

    pub fn scales(&self) -> impl Iterator<Item = u32> + use<> {
        self.senses.iter().filter_map(|sense| match sense {
            Sense::Scale(power) => Some(*power),
            _ => None,
        })
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> + use<> {
        self.senses.iter().filter_map(|sense| match sense {
            Sense::Unit(unit) => Some(*unit),
            _ => None,
        })
    }
}

/// The senses of the word itself, or else of its longest known stem.
pub fn senses(word: &str) -> &'static [Sense] {
    // Letters outside ASCII mostly take two bytes.
    if word.is_empty() || word.len() > 2 * MAX_WORD_CHARS {
        return &[];
    }
    let mut key = word.to_lowercase();
    if let Some(found) = SENSES.get(key.as_str()) {
        return found;
    }
    while key.len() >= MIN_STEM_BYTES {
        key.push('*');
        if let Some(found) = SENSES.get(key.as_str()) {
            return found;
        }
        // Drop the star, and one more letter.
        key.pop();
        key.pop();
    }
    &[]
}

/// The word or sign that follows `at`, after at most one space.
pub fn after(text: &str, at: usize) -> Word<'_> {
    let rest = text[at..].strip_prefix(is_space).unwrap_or(&text[at..]);
    Word::new(first_word(rest), text.len() - rest.len())
}

/// The word or sign that precedes `at`, before at most one space.
pub fn before(text: &str, at: usize) -> Word<'_> {
    let head = text[..at].strip_suffix(is_space).unwrap_or(&text[..at]);
    let word = last_word(head);
    Word::new(word, head.len() - word.len())
}

/// Like `before`, but passes over the full stop of an abbreviation.
pub fn before_abbreviation(text: &str, at: usize) -> Word<'_> {
    let word = before(text, at);
    if word.text == "." {
        let abbreviation = before(text, word.start);
        if abbreviation.text.chars().count() <= MAX_ABBREVIATION_CHARS {
            return abbreviation;
        }
    }
    word
}

/// The letters at the start. In a script without spaces, the longest known word. Otherwise one character.
fn first_word(text: &str) -> &str {
    let letters = text
        .chars()
        .take(MAX_WORD_CHARS)
        .take_while(|c| is_letter(*c));
    let length: usize = letters.map(char::len_utf8).sum();
    if length > 0 {
        return &text[..length];
    }
    let mut word = &text[..text.chars().next().map_or(0, char::len_utf8)];
    for (offset, c) in text.char_indices().take(MAX_UNSPACED_CHARS_AFTER) {
        if !is_unspaced(c) {
            break;
        }
        let longer = &text[..offset + c.len_utf8()];
        if SENSES.contains_key(longer) {
            word = longer;
        }
    }
    word
}

/// As [`first_word`], from the end.
fn last_word(text: &str) -> &str {
    let letters = text
        .chars()
        .rev()
        .take(MAX_WORD_CHARS)
        .take_while(|c| is_letter(*c));
    let length: usize = letters.map(char::len_utf8).sum();
    if length > 0 {
        return &text[text.len() - length..];
    }
    let mut word = "";
    for (offset, _) in text.char_indices().rev().take(MAX_UNSPACED_CHARS_BEFORE) {
        let longer = &text[offset..];
        if word.is_empty() || SENSES.contains_key(longer) {
            word = longer;
        }
    }
    word
}

/// A letter of a script that puts spaces between words.
pub fn is_letter(letter: char) -> bool {
    letter.is_alphabetic() && !is_unspaced(letter)
}

pub fn is_space(space: char) -> bool {
    matches!(space, ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}')
}

/// A character of Thai, Lao, Chinese, Japanese or Korean.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7ff}')
}

/// Reads the left side of a line of `words.txt`.
fn sense_named(name: &str) -> Option<Sense> {
    let (name, size) = name.split_once(' ').unwrap_or((name, "0"));
    let measure = |dimension| Some(Sense::Unit(Unit::Measure(dimension, size.parse().ok()?)));
    Some(match name {
        "month" => Sense::Month(size.parse().ok()?),
        "doubtful" => Sense::Doubtful,
        "scale" => Sense::Scale(size.parse().ok()?),
        "percent" => Sense::Unit(Unit::Percent),
        "times" => Sense::Unit(Unit::Times),
        "money" => Sense::Unit(Unit::Money),
        "minor" => Sense::Unit(Unit::Cents),
        "time" => measure(Dimension::Time)?,
        "bytes" => measure(Dimension::Bytes)?,
        "length" => measure(Dimension::Length)?,
        "mass" => measure(Dimension::Mass)?,
        "ordinal" => Sense::Ordinal,
        "am" => Sense::Am,
        "pm" => Sense::Pm,
        "clock" => Sense::Clock,
        "about" => Sense::Hedge(Hedge::About),
        "over" => Sense::Hedge(Hedge::Over),
        "under" => Sense::Hedge(Hedge::Under),
        "rank" => Sense::Hedge(Hedge::Rank),
        "filler" => Sense::Filler,
        "range" => Sense::Range,
        "english" => Sense::English,
        "place" => Sense::Place,
        "number" => Sense::Number(size.parse().ok()?),
        "cue" => Sense::Cue(size.parse().ok()?),
        "rise" => Sense::Rise,
        "fall" => Sense::Fall,
        _ => return None,
    })
}
