//! Ranks texts by how well they fit a question, with BM25.
//!
//! Names are split into their words, and case, accents and English endings are ignored. So "invoiced lines" finds
//! `InvoiceLine`.

use bm25::{Embedder, EmbedderBuilder, Scorer, Tokenizer};
use rust_stemmers::{Algorithm, Stemmer};

/// These say nothing of a question's subject, but are rare among names and so would count for much.
const COMMON_WORDS: [&str; 62] = [
    "a", "all", "also", "an", "and", "any", "are", "as", "at", "be", "been", "by", "can", "could",
    "did", "do", "does", "each", "for", "from", "had", "has", "have", "how", "i", "if", "in", "is",
    "it", "its", "many", "me", "much", "not", "of", "on", "only", "or", "our", "per", "please",
    "than", "that", "the", "their", "then", "there", "these", "this", "those", "to", "was", "we",
    "were", "what", "which", "who", "whom", "why", "with", "you", "your",
];
/// A word in a title counts as this many in the body.
const TITLE_WEIGHT: usize = 3;

/// One thing that can be found.
pub struct SearchEntry {
    pub title: String,
    pub body: String,
}

/// Entries, ready to be searched.
pub struct RankedIndex {
    embedder: Embedder<u32, SplitOnSpaces>,
    scorer: Scorer<usize>,
    length: usize,
}

/// The library is handed terms that are already made, so that each text is stemmed once.
#[derive(Default)]
struct SplitOnSpaces;

impl Tokenizer for SplitOnSpaces {
    fn tokenize(&self, terms: &str) -> Vec<String> {
        terms.split_whitespace().map(str::to_owned).collect()
    }
}

impl RankedIndex {
    pub fn new(entries: impl IntoIterator<Item = SearchEntry>) -> Self {
        let mut documents = Vec::new();
        let mut term_count = 0;
        for entry in entries {
            let mut document = vec![terms(&entry.title); TITLE_WEIGHT].concat();
            document.extend(terms(&entry.body));
            term_count += document.len();
            documents.push(document.join(" "));
        }
        let mean_length = term_count.max(1) as f32 / documents.len().max(1) as f32;
        let embedder = EmbedderBuilder::with_avgdl(mean_length).build();
        let mut scorer = Scorer::new();
        for (position, document) in documents.iter().enumerate() {
            scorer.upsert(&position, embedder.embed(document));
        }
        Self {
            embedder,
            scorer,
            length: documents.len(),
        }
    }

    /// The positions of the entries that score above this share of the best one's score, best first.
    pub fn best_first(&self, question: &str, min_share: f32) -> Vec<usize> {
        let scores = self.scores(question);
        let mut positions: Vec<usize> = (0..scores.len())
            .filter(|&at| scores[at] > min_share)
            .collect();
        positions.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        positions
    }

    /// A score for each entry, in their order. The best has 1, and one that shares no word with the question has 0.
    pub fn scores(&self, question: &str) -> Vec<f32> {
        let mut terms = terms(question);
        // A long question repeats its least telling words, such as "name" and "total".
        terms.sort_unstable();
        terms.dedup();
        let matches = self.scorer.matches(&self.embedder.embed(&terms.join(" ")));
        let mut scores = vec![0.0; self.length];
        for found in &matches {
            scores[found.id] = found.score / matches[0].score;
        }
        scores
    }
}

/// The stems of a text's telling words, in order.
pub fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Vec::new();
    for word in text::words_of_name(text) {
        // Folding gives each Chinese or Japanese character as a word of its own.
        for part in text::fold(&word).split_whitespace() {
            if !COMMON_WORDS.contains(&part) {
                terms.push(stemmer.stem(part).into_owned());
            }
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(entries: &[(&str, &str)], question: &str) -> Vec<f32> {
        let entries = entries.iter().map(|&(title, body)| SearchEntry {
            title: title.into(),
            body: body.into(),
        });
        RankedIndex::new(entries).scores(question)
    }

    #[test]
    fn case_accents_and_endings_are_ignored() {
        let entries = [
            ("InvoiceLine", ""),
            ("pöntun", ""),
            ("refunds", ""),
            ("顧客名簿", ""),
        ];
        assert_eq!(scores(&entries, "the invoiced lines"), [1.0, 0.0, 0.0, 0.0]);
        assert_eq!(scores(&entries, "PONTUN"), [0.0, 1.0, 0.0, 0.0]);
        assert_eq!(scores(&entries, "Who is refunding?"), [0.0, 0.0, 1.0, 0.0]);
        assert_eq!(scores(&entries, "顧客"), [0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn a_title_counts_for_more_than_a_body() {
        let scores = scores(
            &[("payment", "order_id"), ("order", "payment_id")],
            "orders",
        );
        assert!(0.0 < scores[0] && scores[0] < scores[1], "{scores:?}");
    }

    #[test]
    fn nothing_to_go_on_scores_nothing() {
        assert_eq!(scores(&[("", ""), ("the", "")], "what is the"), [0.0, 0.0]);
        assert!(scores(&[], "orders").is_empty());
    }
}
