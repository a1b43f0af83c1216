//! Facts that equal a figure, and cannot be what it means.

use super::search::FactMatch;
use crate::evidence::facts::FactKind;
use crate::evidence::figure::Figure;
use crate::evidence::figure::words::{self, Cue, Word};
use crate::evidence::{QueryableTable, fields};

/// How many words before a figure are read.
const LEAD_WORDS: usize = 4;

pub fn is_one(found: &FactMatch, figure: &Figure, text: &str, tables: &[QueryableTable]) -> bool {
    match found.fact.kind {
        // "There are 217 tickets" is not borne out by a ticket 217.
        FactKind::Label => is_from_id_column(found, tables) && is_a_count(figure, text),
        // "It peaked at 30,000" is not borne out by the sum of all the days.
        FactKind::Sum => {
            let lead = words_before(figure, text);
            let is_one_value = lead.iter().any(|word| {
                [Cue::Most, Cue::Least, Cue::Mean]
                    .iter()
                    .any(|cue| word.has_cue(*cue))
            });
            let is_a_bound = lead.windows(2).any(|pair| {
                matches!(pair[0].text, "least" | "most") && pair[1].text.eq_ignore_ascii_case("at")
            });
            let says_total = lead
                .iter()
                .any(|word| word.has_cue(Cue::Total) || word.text == "of");
            is_one_value && !says_total && !is_a_bound
        }
        _ => false,
    }
}

fn is_from_id_column(found: &FactMatch, tables: &[QueryableTable]) -> bool {
    let heading = found.fact.place.and_then(|place| {
        tables
            .get(usize::from(place.table))?
            .table
            .columns
            .get(usize::from(place.column))
    });
    heading.is_some_and(|heading| {
        fields::name_words(heading)
            .last()
            .is_some_and(|word| word == "id")
    })
}

/// "Ticket 217 is open" is no count, and neither is "They are 217 and 218".
fn is_a_count(figure: &Figure, text: &str) -> bool {
    let previous = words::before(text, figure.span.start);
    let next = words::after(text, figure.span.end);
    let is_plural = |word: Word| word.text.len() > "was".len() && word.text.ends_with('s');
    let counts_something = next.is_lowercase()
        && !next.has_cue(Cue::Break)
        && (is_plural(next) || is_plural(words::after(text, next.end())));
    counts_something
        && (previous.has_cue(Cue::Counting) || matches!(previous.text, "" | "\n" | "."))
}

/// Nearest first.
fn words_before<'a>(figure: &Figure, text: &'a str) -> Vec<Word<'a>> {
    let earlier = |word: &Word<'a>| Some(words::before(text, word.start));
    let words = std::iter::successors(Some(words::before(text, figure.span.start)), earlier);
    words
        .take(LEAD_WORDS)
        .take_while(|word| word.text.starts_with(char::is_alphabetic))
        .collect()
}
