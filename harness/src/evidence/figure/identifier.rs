//! Identifiers: words with digits in them, such as `ORD-1042`, `4f2a9c` and `1.12.3`.

use super::words::{self, Sense, is_letter};
use super::{Figure, FigureScanner, Hedge, Meaning, Unit, has_digit};
use crate::evidence::fixed;

const MAX_IDENTIFIER_LENGTH: usize = 200;
/// A number of this many digits is too large to reckon with.
const TOO_MANY_DIGITS: usize = 22;
/// A word of numbers and units, such as `1h30m`, is shorter than this.
const MAX_MEASURE_BYTES: usize = 12;
/// A number with a suffix, such as `1990s`, is shorter than this.
const MAX_SUFFIXED_NUMBER_BYTES: usize = 5;
const MIN_HASH_BYTES: usize = 7;

impl FigureScanner<'_> {
    /// Where the word starts whose first digit is at `at`. That is `at` itself if the digits are a number.
    pub(super) fn word_start(&self, floor: usize, at: usize) -> usize {
        let gap = &self.text[floor..at];
        let before_word = gap.trim_end_matches(|c| is_letter(c) || c == '_' || c == '-');
        let prefix = gap[before_word.len()..].trim_start_matches(['_', '-']);
        // Letters that touch the figure before, as the `x` of `3x4` does, belong to neither.
        let touches_previous_figure = floor > 0 && prefix.len() == gap.len();
        if touches_previous_figure || prefix.len() >= MAX_IDENTIFIER_LENGTH || leads_number(prefix)
        {
            return at;
        }
        at - prefix.len()
    }

    /// The letters and digits from `start` on, with the signs that join them.
    pub(super) fn identifier(&self, start: usize) -> Figure {
        let mut end = start;
        let mut chars = self.text[start..]
            .char_indices()
            .take(MAX_IDENTIFIER_LENGTH)
            .peekable();
        while let Some((offset, c)) = chars.next() {
            let after = start + offset + c.len_utf8();
            if is_letter(c) || c.is_ascii_digit() {
                end = after;
                continue;
            }
            let next = chars.peek().map_or(' ', |(_, next)| *next);
            let joins = match c {
                '.' => next.is_ascii_digit(),
                '_' => next.is_alphanumeric(),
                // The tail of `EC1-based` is a word of its own, and the tail of a UUID is not.
                '-' if next.is_alphanumeric() => {
                    !(has_digit(&self.text[start..end]) && starts_with_word(&self.text[after..]))
                }
                _ => false,
            };
            if !joins {
                break;
            }
        }
        let identifier = self.text[start..end].to_lowercase();
        Figure::new(start..end, vec![Meaning::Identifier(identifier)])
    }

    /// An identifier that starts with a digit, such as `4f2a9c`, `1.12.3`, `555-0142` or `14C`.
    pub(super) fn identifier_from_digit(&self, at: usize) -> Option<Figure> {
        let digits_end = self.digits_end(at);
        if digits_end - at >= TOO_MANY_DIGITS {
            return Some(self.identifier(at));
        }
        let next = self.byte(digits_end);
        if !next.is_ascii_alphabetic() && !matches!(next, b'-' | b'.' | b'_') {
            return None;
        }
        let figure = self.identifier(at);
        is_identifier(&self.text[figure.span.clone()]).then_some(figure)
    }
}

/// Whether these letters introduce a number, as in `USD5`, `x3`, `top-5` and `under-18`.
fn leads_number(prefix: &str) -> bool {
    words::senses(prefix.trim_end_matches('-'))
        .iter()
        .any(|sense| {
            matches!(
                sense,
                Sense::Unit(Unit::Money | Unit::Times) | Sense::Hedge(Hedge::Rank | Hedge::Under)
            )
        })
}

/// Whether a word that starts with a digit is an identifier, and not a number or a range.
fn is_identifier(word: &str) -> bool {
    let tail = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let groups = || word.split(['-', '.']);
    if tail.is_empty() {
        // `1.12.3` is a version, but `1.234.567` is a number in groups of three.
        return groups().count() > 2 && groups().skip(1).any(|group| group.len() != 3);
    }
    if word.contains(is_letter) {
        return !is_number_with_letters(word, tail);
    }
    // `10-15` is a range. A third group or a leading zero, as in `555-0142`, makes it a code.
    let has_leading_zero = |group: &str| group.len() > 2 && group.starts_with('0');
    !word.contains('.') && (groups().count() > 2 || groups().any(has_leading_zero))
}

/// Whether the letters in a word are only a suffix, an exponent or units. `tail` follows its first number.
fn is_number_with_letters(word: &str, tail: &str) -> bool {
    let has_suffix = !has_digit(tail)
        && !tail.contains(char::is_uppercase)
        && word.len() - tail.len() < MAX_SUFFIXED_NUMBER_BYTES;
    let has_exponent = word.contains('.') && fixed::parse(word).is_some();
    let is_known = |letters: &str| letters.is_empty() || !words::senses(letters).is_empty();
    let has_units =
        word.len() < MAX_MEASURE_BYTES && tail.split(|c: char| !is_letter(c)).all(is_known);
    has_suffix || has_exponent || (has_units && !may_be_hash(word))
}

/// A hash such as `12d34b5` can look like numbers with units.
fn may_be_hash(word: &str) -> bool {
    word.len() >= MIN_HASH_BYTES
        && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        && has_digit(word.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// Whether the text starts with an ordinary word: one with no digit, which cannot be hexadecimal.
fn starts_with_word(text: &str) -> bool {
    let word = text
        .split(|c: char| !c.is_alphanumeric())
        .next()
        .unwrap_or_default();
    !has_digit(word) && word.contains(|c: char| c.is_lowercase() && !c.is_ascii_hexdigit())
}
