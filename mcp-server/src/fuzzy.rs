//! Finds rows by a rough name: whatever its case, accents, typos, spacing or word order.
//!
//! Each word of the query is compared with the distinct words of the table, not with its rows, and a mask
//! of letters rules out most of those before any edit distance is worked out.

use std::collections::HashMap;

/// The width of the edit distance's bit vectors.
const MAX_WORD: usize = 64;
const MAX_QUERY_WORDS: usize = 12;
const MIN_SCORE: f32 = 0.3;
/// A match that is much worse than the best one is noise.
const MIN_SHARE_OF_BEST: f32 = 0.7;

pub(crate) struct NameIndex {
    words: Terms,
    /// Names without their spaces, so that `acdc` finds `AC/DC`.
    joined: Terms,
    /// How many letters each row has.
    lengths: Vec<usize>,
}

impl NameIndex {
    /// Each row is given as the texts that it may be found by.
    pub fn new(rows: impl Iterator<Item = Vec<String>>) -> Self {
        let (mut by_word, mut by_name, mut lengths) =
            (Postings::new(), Postings::new(), Vec::new());
        for (row, texts) in (0..).zip(rows) {
            let names: Vec<Vec<String>> = texts.iter().map(|text| words(text)).collect();
            lengths.push(names.iter().flatten().map(String::len).sum());
            for name in names {
                by_name.entry(join(&name)).or_default().push(row);
                name.into_iter()
                    .for_each(|word| by_word.entry(word).or_default().push(row));
            }
        }
        Self {
            words: Terms::new(by_word),
            joined: Terms::new(by_name),
            lengths,
        }
    }

    /// The best `limit` rows, best first, and whether there were more.
    pub fn search(&self, query: &str, limit: usize) -> (Vec<usize>, bool) {
        let mut words = words(query);
        words.truncate(MAX_QUERY_WORDS);
        let scores = self.scores(&words);
        let floor = MIN_SCORE.max(scores.iter().copied().fold(0.0, f32::max) * MIN_SHARE_OF_BEST);
        let mut rows: Vec<usize> = (0..scores.len())
            .filter(|&row| scores[row] >= floor)
            .collect();
        let better = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        let more = rows.len() > limit;
        if more {
            rows.select_nth_unstable_by(limit, better);
            rows.truncate(limit);
        }
        rows.sort_unstable_by(better);
        (rows, more)
    }

    fn scores(&self, words: &[String]) -> Vec<f32> {
        let letters = words.iter().map(String::len).sum::<usize>().max(1) as f32;
        let (mut scores, mut best) = (vec![0.0; self.lengths.len()], vec![0.0; self.lengths.len()]);
        for word in words {
            // One letter is an initial beside other words, but alone it would match everything.
            self.words
                .raise(&mut best, word, word.len() > 1 || words.len() > 1);
            for (score, best) in scores.iter_mut().zip(&mut best) {
                *score += std::mem::take(best) * word.len() as f32 / letters;
            }
        }
        self.joined.raise(&mut best, &join(words), false);
        for ((score, joined), &length) in scores.iter_mut().zip(best).zip(&self.lengths) {
            // Of rows that match alike, the one with the least left over wins, and then the one in order.
            let fit = letters.min(length as f32) / letters.max(length as f32);
            *score = score.max(joined) * (0.9 + 0.1 * fit) + 0.01 * joined;
        }
        scores
    }
}

type Postings = HashMap<String, Vec<u32>>;

struct Terms {
    /// Each term's letters and length, apart from the rest so that the scan stays in the cache.
    outlines: Vec<(u64, usize)>,
    terms: Vec<(String, Vec<u32>)>,
}

impl Terms {
    fn new(postings: Postings) -> Self {
        let terms: Vec<_> = postings
            .into_iter()
            .filter(|(term, _)| !term.is_empty())
            .collect();
        Self {
            outlines: terms
                .iter()
                .map(|(term, _)| (mask(term), term.len()))
                .collect(),
            terms,
        }
    }

    /// Raises each row's entry in `best` to how much its nearest term is like `word`.
    fn raise(&self, best: &mut [f32], word: &str, or_part: bool) {
        if word.is_empty() {
            return;
        }
        let typos = match word.len() {
            0..=2 => 0,
            3..=5 => 1,
            6..=11 => 2,
            _ => 3,
        };
        let (letters, pattern) = (mask(word), Pattern::new(word));
        for (&(has, length), (term, rows)) in self.outlines.iter().zip(&self.terms) {
            let lacks = (letters & !has).count_ones() as usize;
            if lacks > typos {
                continue;
            }
            let near = length.abs_diff(word.len()) <= typos
                && (has & !letters).count_ones() as usize <= typos;
            let part = or_part && length > word.len() && lacks == 0;
            if !(near || part) {
                continue;
            }
            let mut likeness = if part {
                likeness_of_part(word, term)
            } else {
                0.0
            };
            if let Some(edits) = near
                .then(|| pattern.distance(term))
                .filter(|edits| *edits <= typos)
            {
                likeness = likeness.max(1.0 - edits as f32 / length.max(word.len()) as f32);
            }
            if likeness > 0.0 {
                rows.iter()
                    .for_each(|&row| best[row as usize] = best[row as usize].max(likeness));
            }
        }
    }
}

fn likeness_of_part(word: &str, term: &str) -> f32 {
    let share = word.len() as f32 / term.len() as f32;
    if term.starts_with(word) {
        0.7 + 0.2 * share
    } else if word.len() >= 4 && term.contains(word) {
        0.5 + 0.3 * share
    } else {
        0.0
    }
}

/// A word prepared for Hyyrö's bit-parallel edit distance, in which a swap of neighbours is one edit.
struct Pattern {
    positions: [u64; 256],
    length: usize,
}

impl Pattern {
    fn new(word: &str) -> Self {
        let mut positions = [0; 256];
        word.bytes()
            .enumerate()
            .for_each(|(at, letter)| positions[usize::from(letter)] |= 1 << at);
        Self {
            positions,
            length: word.len(),
        }
    }

    fn distance(&self, term: &str) -> usize {
        let (mut up, mut down, mut same, mut previous) = (u64::MAX, 0, 0, 0);
        let (mut distance, last) = (self.length, 1 << (self.length - 1));
        for equal in term
            .bytes()
            .map(|letter| self.positions[usize::from(letter)])
        {
            let swapped = ((!same & equal) << 1) & previous;
            same = ((equal & up).wrapping_add(up) ^ up) | equal | down | swapped;
            let (more, less) = (down | !(same | up), same & up);
            distance = distance + usize::from(more & last != 0) - usize::from(less & last != 0);
            let more = (more << 1) | 1;
            (up, down, previous) = ((less << 1) | !(same | more), more & same, equal);
        }
        distance
    }
}

fn words(text: &str) -> Vec<String> {
    let folded = text::fold(text).replace('\'', "");
    let words = folded
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .map(|word| word[..word.len().min(MAX_WORD)].to_owned())
        .collect()
}

fn join(words: &[String]) -> String {
    words
        .iter()
        .flat_map(|word| word.chars())
        .take(MAX_WORD)
        .collect()
}

/// A bit for each digit and letter, and another for each letter that comes twice. An edit takes away at most one.
fn mask(word: &str) -> u64 {
    const LETTERS: u64 = ((1 << 26) - 1) << 10;
    word.bytes().fold(0, |mask, letter| {
        let bit = 1 << char::from(letter).to_digit(36).unwrap_or(0);
        mask | bit | (mask & bit & LETTERS) << 26
    })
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
            prop_assert_eq!(Pattern::new(&a).distance(&b), strsim::osa_distance(&a, &b));
        }

        #[test]
        fn a_name_finds_itself_in_any_order(names in prop::collection::vec(("[a-z]{4,9}", "[a-z]{4,9}"), 1..40)) {
            let index = NameIndex::new(names.iter().map(|(first, last)| vec![format!("{first} {last}")]));
            let (first, last) = &names[names.len() - 1];
            prop_assert_eq!(index.search(&format!("{last}, {first}"), 1).0, [names.len() - 1]);
        }
    }
}
