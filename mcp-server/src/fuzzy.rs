//! Finds rows by a rough name: whatever its case, accents, typos, spacing or word order.
//!
//! Each word of the query is compared with the distinct words of the table, not with its rows, and a mask
//! of letters rules out most of those before any edit distance is worked out.

use std::collections::HashMap;

use rapidfuzz::distance::osa;

/// A longer word is cut. Up to this length the edit distance fits one machine word, and is fast.
const MAX_WORD_LETTERS: usize = 64;
const MAX_QUERY_WORDS: usize = 12;
const MIN_SCORE: f32 = 0.3;
/// A match that is much worse than the best one is noise.
const MIN_SHARE_OF_BEST: f32 = 0.7;

/// Of rows that match alike, the one whose length is nearest to the query's wins.
const MATCH_WEIGHT: f32 = 0.9;
const LENGTH_WEIGHT: f32 = 0.1;
/// After that, the one with its words in the query's order wins.
const ORDER_WEIGHT: f32 = 0.01;

/// A word that starts a term scores the base, and more by the share of the term that it covers.
const PREFIX_BASE: f32 = 0.7;
const PREFIX_WEIGHT: f32 = 0.2;
/// A word further inside a term scores less, and a short one nothing.
const INFIX_BASE: f32 = 0.5;
const INFIX_WEIGHT: f32 = 0.3;
const MIN_INFIX_LETTERS: usize = 4;

/// The names of a table's rows, ready to be searched.
pub(crate) struct NameIndex {
    words: TermList,
    /// Names without their spaces, so that `acdc` finds `AC/DC`.
    joined_names: TermList,
    letters_by_row: Vec<usize>,
}

/// Distinct terms, each with the rows that have it. A term is a word, or a name's words joined.
struct TermList {
    /// One for each term. They are kept apart from the terms so that a scan stays in the CPU's cache.
    outlines: Vec<TermOutline>,
    terms: Vec<(String, Vec<u32>)>,
}

/// Enough about a term to rule it out without reading it.
struct TermOutline {
    letters: u64,
    length: usize,
}

type RowsByTerm = HashMap<String, Vec<u32>>;

impl NameIndex {
    /// Each row is given as the texts that it may be found by.
    pub fn new(rows: impl Iterator<Item = Vec<String>>) -> Self {
        let mut by_word = RowsByTerm::new();
        let mut by_joined_name = RowsByTerm::new();
        let mut letters_by_row = Vec::new();
        for (row, texts) in (0..).zip(rows) {
            let mut letters = 0;
            for text in texts {
                let name = words(&text);
                by_joined_name.entry(join(&name)).or_default().push(row);
                for word in name {
                    letters += word.len();
                    by_word.entry(word).or_default().push(row);
                }
            }
            letters_by_row.push(letters);
        }
        Self {
            words: TermList::new(by_word),
            joined_names: TermList::new(by_joined_name),
            letters_by_row,
        }
    }

    /// The best `limit` rows, best first, and whether there were more.
    pub fn search(&self, query: &str, limit: usize) -> (Vec<usize>, bool) {
        let mut words = words(query);
        words.truncate(MAX_QUERY_WORDS);
        let scores = self.scores(&words);
        let best_score = scores.iter().copied().fold(0.0, f32::max);
        let floor = MIN_SCORE.max(best_score * MIN_SHARE_OF_BEST);
        let mut rows: Vec<usize> = (0..scores.len())
            .filter(|&row| scores[row] >= floor)
            .collect();
        let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        let has_more = rows.len() > limit;
        if has_more {
            rows.select_nth_unstable_by(limit, best_first);
            rows.truncate(limit);
        }
        rows.sort_unstable_by(best_first);
        (rows, has_more)
    }

    /// Each row's score. A word counts by its share of the query's letters.
    fn scores(&self, words: &[String]) -> Vec<f32> {
        let query_letters = words.iter().map(String::len).sum::<usize>().max(1) as f32;
        let mut scores = vec![0.0; self.letters_by_row.len()];
        let mut likenesses = vec![0.0; self.letters_by_row.len()];
        for word in words {
            // One letter is an initial beside other words, but alone it would match everything.
            let may_be_part = word.len() > 1 || words.len() > 1;
            self.words.compare(word, may_be_part, &mut likenesses);
            for (score, likeness) in scores.iter_mut().zip(&mut likenesses) {
                *score += *likeness * word.len() as f32 / query_letters;
                *likeness = 0.0;
            }
        }

        self.joined_names
            .compare(&join(words), false, &mut likenesses);
        let rows = scores.iter_mut().zip(likenesses).zip(&self.letters_by_row);
        for ((score, joined_likeness), &row_letters) in rows {
            let row_letters = row_letters as f32;
            let length_fit = query_letters.min(row_letters) / query_letters.max(row_letters);
            *score = score.max(joined_likeness) * (MATCH_WEIGHT + LENGTH_WEIGHT * length_fit)
                + ORDER_WEIGHT * joined_likeness;
        }
        scores
    }
}

impl TermList {
    fn new(rows_by_term: RowsByTerm) -> Self {
        let terms: Vec<_> = rows_by_term
            .into_iter()
            .filter(|(term, _)| !term.is_empty())
            .collect();
        let outline = |(term, _): &(String, _)| TermOutline {
            letters: letter_mask(term),
            length: term.len(),
        };
        Self {
            outlines: terms.iter().map(outline).collect(),
            terms,
        }
    }

    /// Sets each row's entry in `likenesses`, which start at 0, to how much its nearest term is like `word`.
    fn compare(&self, word: &str, may_be_part: bool, likenesses: &mut [f32]) {
        if word.is_empty() {
            return;
        }
        let typos = typos_allowed(word);
        let letters = letter_mask(word);
        // In this edit distance, a swap of neighbours is one edit.
        let comparator = osa::BatchComparator::new(word.bytes());
        for (outline, (term, rows)) in self.outlines.iter().zip(&self.terms) {
            let missing = (letters & !outline.letters).count_ones() as usize;
            if missing > typos {
                continue;
            }
            let mut likeness = 0.0;
            if may_be_part && missing == 0 && outline.length > word.len() {
                likeness = likeness_as_part(word, term);
            }
            let may_be_misspelt = outline.length.abs_diff(word.len()) <= typos
                && (outline.letters & !letters).count_ones() as usize <= typos;
            if may_be_misspelt {
                let edits = comparator.distance(term.bytes());
                if edits <= typos {
                    let longer = outline.length.max(word.len());
                    likeness = likeness.max(1.0 - edits as f32 / longer as f32);
                }
            }
            if likeness > 0.0 {
                for &row in rows {
                    let best = &mut likenesses[row as usize];
                    *best = best.max(likeness);
                }
            }
        }
    }
}

fn typos_allowed(word: &str) -> usize {
    match word.len() {
        0..=2 => 0,
        3..=5 => 1,
        6..=11 => 2,
        _ => 3,
    }
}

fn likeness_as_part(word: &str, term: &str) -> f32 {
    let share = word.len() as f32 / term.len() as f32;
    if term.starts_with(word) {
        PREFIX_BASE + PREFIX_WEIGHT * share
    } else if word.len() >= MIN_INFIX_LETTERS && term.contains(word) {
        INFIX_BASE + INFIX_WEIGHT * share
    } else {
        0.0
    }
}

/// The words of `text`, in lower-case ASCII letters and digits.
fn words(text: &str) -> Vec<String> {
    text::fold(text)
        .replace('\'', "")
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(|word| word[..word.len().min(MAX_WORD_LETTERS)].to_owned())
        .collect()
}

fn join(words: &[String]) -> String {
    words
        .iter()
        .flat_map(|word| word.chars())
        .take(MAX_WORD_LETTERS)
        .collect()
}

/// A bit for each digit and letter in `word`, and another for each letter that comes twice. An edit takes
/// away at most one bit, so a term that lacks more bits than there may be typos is too far off.
fn letter_mask(word: &str) -> u64 {
    const DIGITS: u32 = 10;
    const LETTERS: u32 = 26;
    let mut mask = 0;
    for sign in word.bytes() {
        let position = char::from(sign).to_digit(DIGITS + LETTERS).unwrap_or(0);
        let bit = 1 << position;
        if position >= DIGITS && mask & bit != 0 {
            mask |= bit << LETTERS;
        }
        mask |= bit;
    }
    mask
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_rough_name_finds_its_row_first() {
        let names = [
            "Guðrún Jónsdóttir",
            "Gudmundur Jonsson",
            "AC/DC",
            "John O'Brien",
            "Joan Brian",
            "Metallica",
            "Apocalyptica Plays Metallica",
            "Санкт-Петербург",
            "Coldplay",
        ];
        let index = NameIndex::new(names.iter().map(|name| vec![name.to_string()]));
        let first = |query| index.search(query, 1).0.first().map(|&row| names[row]);
        for (query, row) in [
            ("gudrun", 0),
            ("JONSDOTIR Gudrun", 0),
            ("gudm", 1),
            ("acdc", 2),
            ("jhon obrien", 3),
            ("j o brien", 3),
            ("metalica", 5),
            ("петербург", 7),
            ("cold play", 8),
        ] {
            assert_eq!(first(query), Some(names[row]), "{query}");
        }
        assert_eq!(
            [first(""), first("%"), first("j"), first("zzyzx")],
            [None; 4]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_distance_is_the_textbook_one(a in "[abc]{1,64}", b in "[abc]{0,64}") {
            let distance = osa::BatchComparator::new(a.bytes()).distance(b.bytes());
            prop_assert_eq!(distance, strsim::osa_distance(&a, &b));
        }

        #[test]
        fn a_name_finds_itself_in_any_order(names in prop::collection::vec(("[a-z]{4,9}", "[a-z]{4,9}"), 1..40)) {
            let index = NameIndex::new(names.iter().map(|(first, last)| vec![format!("{first} {last}")]));
            let (first, last) = &names[names.len() - 1];
            prop_assert_eq!(index.search(&format!("{last}, {first}"), 1).0, [names.len() - 1]);
        }
    }
}
