//! What the words beside a number say: its scale, its unit, its hedge, and whether it is an ordinal.

use super::words::{self, Sense, Word};
use super::{FigureScanner, Hedge, Unit};

const MAX_ORDINAL: i64 = 100;
/// After a space these are more often other words than scales or units, as in "5 ma" and "3 go".
const DOUBTFUL_SUFFIXES: [&str; 10] = ["ma", "mi", "mia", "bin", "go", "mo", "d", "t", "c", "b"];
/// These are hedges only with a filler after them: "up to 5%" is one, and "up 5%" is not.
const HEDGES_THAT_NEED_A_FILLER: [&str; 8] =
    ["+", "up", "Up", "plus", "higher", "lower", "close", "some"];
/// Signs that may stand between a hedge and its number, and the last letters of the Icelandic "u.þ.b.".
const FILLER_SIGNS: [&str; 6] = ["-", "−", "'", "=", "þ", "b"];
const MAX_FILLERS: usize = 2;
/// After a number these start a phrase of time, as in "50 last week", and rank nothing.
const TIME_WORDS: [&str; 5] = ["last", "next", "first", "past", "previous"];

/// One way to read what follows a number's digits.
#[derive(Clone, Copy)]
pub(super) struct Suffix {
    /// The power of ten that the number is to be multiplied by.
    pub power: u32,
    pub unit: Unit,
}

impl Suffix {
    pub fn unscaled(unit: Unit) -> Self {
        Self { power: 0, unit }
    }
}

impl FigureScanner<'_> {
    /// Each way to read the scale and unit after the digits, and where they end. `leading_unit` is the one that
    /// stands before the digits, if any.
    pub(super) fn suffixes(&self, end: usize, leading_unit: Unit) -> (Vec<Suffix>, usize) {
        // The unit may be joined by a hyphen, as in "a 5-minute wait".
        let has_hyphen = self.byte(end) == b'-' && self.byte(end + 1).is_ascii_alphabetic();
        let word = words::after(self.text, if has_hyphen { end + 1 } else { end });

        let mut suffixes = Vec::new();
        for power in word.scales() {
            suffixes.push(self.scaled_suffix(word, power, leading_unit));
        }
        let is_scale = !suffixes.is_empty();
        for unit in units_of(word, leading_unit) {
            // `mkr` is millions of crowns and never crowns, and a capital `M` is never metres or minutes.
            let is_only_scale = is_scale && (unit == Unit::Money || word.text == "M");
            if !is_only_scale {
                suffixes.push(Suffix::unscaled(unit));
            }
        }
        // "Per cent" is two words, as are "pour cent" and "por ciento".
        if matches!(word.text, "per" | "pour" | "por")
            && words::after(self.text, word.end()).text.contains("ent")
        {
            suffixes.push(Suffix::unscaled(Unit::Percent));
        }

        let is_doubtful = word.start > end && DOUBTFUL_SUFFIXES.contains(&word.text);
        if suffixes.is_empty() || is_doubtful {
            suffixes.push(Suffix::unscaled(leading_unit));
            return (suffixes, end);
        }
        (suffixes, word.end())
    }

    /// A word for a scale, such as "million", with the unit that follows it.
    fn scaled_suffix(&self, scale: Word, mut power: u32, leading_unit: Unit) -> Suffix {
        let mut next = words::after(self.text, self.skip(b'.', scale.end()));
        // Spanish "mil millones" is a thousand millions.
        if power == 3 && next.senses == [Sense::Scale(6)] {
            power += 6;
            next = words::after(self.text, next.end());
        }
        let unit = units_of(next, leading_unit).next().unwrap_or(leading_unit);
        Suffix { power, unit }
    }

    /// Reads the digits from `at` to `end` as in `3rd`, `#3` or `3. sæti`. Returns the place, and where it ends.
    pub(super) fn ordinal(&self, at: usize, end: usize) -> Option<(i64, usize)> {
        let place = self.text[at..end].parse().ok()?;
        if place > MAX_ORDINAL {
            return None;
        }
        let next = words::after(self.text, end);
        if next.is(Sense::Ordinal) && next.start == end {
            return Some((place, next.end()));
        }
        // Many languages mark an ordinal with a full stop. The sentence then goes on in lower case.
        let has_ordinal_stop = !self.is_english
            && next.text == "."
            && self.byte(end + 1) == b' '
            && words::after(self.text, end + 1).is_lowercase();
        if has_ordinal_stop || words::before_abbreviation(self.text, at).is(Sense::Place) {
            return Some((place, end));
        }
        None
    }

    /// The hedge of the number from `start` to `end`.
    pub(super) fn hedge(&self, start: usize, end: usize) -> Hedge {
        self.hedge_before(start)
            .or_else(|| self.hedge_after(end))
            .unwrap_or_default()
    }

    fn hedge_before(&self, start: usize) -> Option<Hedge> {
        let mut word = words::before_abbreviation(self.text, start);
        if HEDGES_THAT_NEED_A_FILLER.contains(&word.text) {
            return None;
        }
        for _ in 0..MAX_FILLERS {
            if word.is(Sense::Filler) || FILLER_SIGNS.contains(&word.text) {
                word = words::before_abbreviation(self.text, word.start);
            }
        }
        word.hedge()
    }

    /// After a number, a rank is a plain word, as in "the 5 biggest". Any other hedge is a sign, as in "50+", or
    /// follows a joining word, as in "50 or more".
    fn hedge_after(&self, end: usize) -> Option<Hedge> {
        let next = words::after(self.text, end);
        let is_joined = next.is(Sense::Range);
        let hedge = if is_joined {
            words::after(self.text, next.end()).hedge()?
        } else {
            next.hedge()?
        };
        let is_plain_word = !is_joined && next.text.starts_with(words::is_letter);
        let applies = match hedge {
            Hedge::Rank => is_plain_word && !TIME_WORDS.contains(&next.text),
            _ => !is_plain_word,
        };
        applies.then_some(hedge)
    }
}

/// The units that the word may stand for. After a currency sign, the number is money whatever follows.
fn units_of(word: Word, leading_unit: Unit) -> impl Iterator<Item = Unit> {
    word.units()
        .filter(move |unit| leading_unit != Unit::Money || *unit == Unit::Money)
}
