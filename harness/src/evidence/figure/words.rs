//! The words around a figure, in many languages.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{Dimension, Hedge, Unit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sense {
    Month(i8),
    Doubtful,
    /// A power of ten.
    Scale(u32),
    Unit(Unit),
    Ordinal,
    Am,
    Pm,
    Clock,
    Hedge(Hedge),
    Filler,
    Range,
    English,
    Place,
    Rise,
    Fall,
}

/// A word or sign, and the offset of its far side.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub edge: usize,
    pub senses: &'static [Sense],
}

const LONGEST_WORD: usize = 24;

static SENSES: LazyLock<HashMap<&str, Vec<Sense>>> = LazyLock::new(|| {
    let mut senses: HashMap<_, Vec<_>> = HashMap::new();
    for (name, words) in include_str!("words.txt")
        .lines()
        .filter_map(|line| line.split_once(" = "))
    {
        let sense = named(name).expect("words.txt names only known senses");
        words
            .split(' ')
            .for_each(|word| senses.entry(word).or_default().push(sense));
    }
    senses
});

impl Word<'_> {
    pub fn is(&self, sense: Sense) -> bool {
        self.senses.contains(&sense)
    }

    pub fn month(&self) -> Option<i8> {
        self.senses.iter().find_map(|sense| {
            if let Sense::Month(month) = sense {
                Some(*month)
            } else {
                None
            }
        })
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> + use<> {
        self.senses.iter().filter_map(|sense| {
            if let Sense::Unit(unit) = sense {
                Some(*unit)
            } else {
                None
            }
        })
    }
}

pub fn senses(word: &str) -> &'static [Sense] {
    if word.is_empty() || word.len() > 2 * LONGEST_WORD {
        return &[];
    }
    let mut word = word.to_lowercase();
    if let Some(found) = SENSES.get(word.as_str()) {
        return found;
    }
    while word.len() > 3 {
        word.push('*');
        if let Some(found) = SENSES.get(word.as_str()) {
            return found;
        }
        word.pop();
        word.pop();
    }
    &[]
}

/// The word or sign that follows `at`, after at most one space.
pub fn after(text: &str, at: usize) -> Word<'_> {
    let rest = text[at..].strip_prefix(is_space).unwrap_or(&text[at..]);
    let ends = || {
        rest.char_indices()
            .map(|(at, letter)| (at + letter.len_utf8(), letter))
    };
    let length = match ends()
        .take(LONGEST_WORD)
        .take_while(|(_, letter)| is_letter(*letter))
        .last()
    {
        Some((end, _)) => end,
        // Scripts without spaces: the longest known word, or else one character.
        None => (ends().take(3).take_while(|(_, sign)| is_unspaced(*sign)))
            .filter(|(end, _)| SENSES.contains_key(&rest[..*end]))
            .last()
            .or(ends().next())
            .map_or(0, |(end, _)| end),
    };
    Word {
        text: &rest[..length],
        edge: text.len() - rest.len() + length,
        senses: senses(&rest[..length]),
    }
}

/// The word or sign that precedes `at`, before at most one space.
pub fn before(text: &str, at: usize) -> Word<'_> {
    let head = text[..at].strip_suffix(is_space).unwrap_or(&text[..at]);
    let starts = || head.char_indices().rev();
    let edge = (starts()
        .take(LONGEST_WORD)
        .take_while(|(_, letter)| is_letter(*letter))
        .last())
    .or_else(|| {
        starts()
            .take(2)
            .filter(|(start, _)| SENSES.contains_key(&head[*start..]))
            .last()
    })
    .or(starts().next())
    .map_or(0, |(start, _)| start);
    Word {
        text: &head[edge..],
        edge,
        senses: senses(&head[edge..]),
    }
}

/// Like `before`, but passes over the full stop of an abbreviation.
pub fn before_stop(text: &str, at: usize) -> Word<'_> {
    let word = before(text, at);
    if word.text == "." {
        Some(before(text, word.edge)).filter(|short| short.text.chars().count() <= 4)
    } else {
        None
    }
    .unwrap_or(word)
}

/// A letter of a script that puts spaces between words.
pub fn is_letter(letter: char) -> bool {
    letter.is_alphabetic() && !is_unspaced(letter)
}

pub fn is_space(space: char) -> bool {
    matches!(space, ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}')
}

fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7ff}')
}

fn named(name: &str) -> Option<Sense> {
    let (name, size) = name.split_once(' ').unwrap_or((name, "0"));
    let measure = |dimension| Some(Sense::Unit(Unit::Measure(dimension, size.parse().ok()?)));
    Some(match name {
        "month" => Sense::Month(size.parse().ok()?),
        "doubtful" => Sense::Doubtful,
        "scale" => Sense::Scale(size.parse().ok()?),
        "percent" => Sense::Unit(Unit::Percent),
        "times" => Sense::Unit(Unit::Times),
        "money" => Sense::Unit(Unit::Money),
        "minor" => Sense::Unit(Unit::Minor),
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
        "rise" => Sense::Rise,
        "fall" => Sense::Fall,
        _ => return None,
    })
}
