//! Finds lines in documents, by words or by a regular expression.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use regex::RegexBuilder;
use tabular::QueryError;

use super::library::Document;

const MAX_WORDS: usize = WordSet::BITS as usize;
const MAX_REGEX_BYTES: usize = 1 << 20;
/// A line that scores much less than the best one is noise.
const MIN_SHARE_OF_BEST: f32 = 0.5;

/// A line that a search found.
pub(crate) struct LineHit<'a> {
    pub document: &'a Document,
    /// Its position among the document's lines, from 0.
    pub line: usize,
    score: f32,
}

/// Which of the query's words a line has, with one bit for each.
type WordSet = u16;

/// The lines with words that start with those of `query`, best first. A rare word counts for more. One on a
/// neighbouring line counts for half, since sentences wrap.
pub(crate) fn by_words<'a>(documents: &'a [Document], query: &str) -> Vec<LineHit<'a>> {
    let folded = text::fold(query);
    let words: Vec<&str> = folded
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(MAX_WORDS)
        .collect();
    let mut sets_by_document: Vec<Vec<WordSet>> = Vec::new();
    for document in documents {
        let sets = document
            .lines
            .iter()
            .map(|line| words_in(&line.folded, &words));
        sets_by_document.push(sets.collect());
    }
    let weights: Vec<f32> = (0..words.len())
        .map(|word| rarity(word, &sets_by_document))
        .collect();

    let mut hits = Vec::new();
    for (document, sets) in documents.iter().zip(&sets_by_document) {
        for (line, &own) in sets.iter().enumerate() {
            if own == 0 {
                continue;
            }
            let with_neighbours = &sets[line.saturating_sub(1)..sets.len().min(line + 2)];
            let nearby = with_neighbours.iter().fold(0, |all, set| all | set);
            // The line's own words are in both sets, and so count twice.
            let score = weight_of(own, &weights) + weight_of(nearby, &weights);
            hits.push(LineHit {
                document,
                line,
                score,
            });
        }
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    let best_score = hits.first().map_or(0.0, |best| best.score);
    hits.retain(|hit| hit.score >= best_score * MIN_SHARE_OF_BEST);
    hits
}

/// The first `max_hits` lines that match, in any case.
pub(crate) fn by_regex<'a>(
    documents: &'a [Document],
    regex: &str,
    max_hits: usize,
    time_limit: Duration,
) -> Result<Vec<LineHit<'a>>> {
    let regex = RegexBuilder::new(regex)
        .case_insensitive(true)
        .size_limit(MAX_REGEX_BYTES)
        .build()?;
    let started = Instant::now();
    let mut hits = Vec::new();
    for document in documents {
        for (line, content) in document.lines.iter().enumerate() {
            ensure!(started.elapsed() < time_limit, QueryError::Time(time_limit));
            if regex.is_match(&content.text) {
                hits.push(LineHit {
                    document,
                    line,
                    score: 0.0,
                });
            }
            if hits.len() == max_hits {
                return Ok(hits);
            }
        }
    }
    Ok(hits)
}

fn words_in(line: &str, words: &[&str]) -> WordSet {
    let mut set = 0;
    for (number, word) in words.iter().enumerate() {
        if has_word_starting_with(line, word) {
            set |= 1 << number;
        }
    }
    set
}

fn has_word_starting_with(line: &str, start: &str) -> bool {
    let is_word_start = |at: usize| !line[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
    // `contains` is quicker than `match_indices`, and rules out most lines.
    line.contains(start) && line.match_indices(start).any(|(at, _)| is_word_start(at))
}

fn contains(set: WordSet, word: usize) -> bool {
    set & (1 << word) != 0
}

/// The word's inverse document frequency, where each line counts as a document.
fn rarity(word: usize, sets_by_document: &[Vec<WordSet>]) -> f32 {
    let all_lines: usize = sets_by_document.iter().map(Vec::len).sum();
    let sets = sets_by_document.iter().flatten();
    let lines_with_word = sets.filter(|set| contains(**set, word)).count();
    (1.0 + all_lines as f32 / lines_with_word.max(1) as f32).ln()
}

fn weight_of(set: WordSet, weights: &[f32]) -> f32 {
    (0..weights.len())
        .filter(|&word| contains(set, word))
        .map(|word| weights[word])
        .sum()
}
