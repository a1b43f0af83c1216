//! The terms under which an exchange is indexed: its words, and one for each way to filter it.
//!
//! A term is a short digest, and not the word itself. An index keeps the beginnings of some terms in its inner
//! pages even after they are erased, and the beginning of a word could be most of a name.

use std::borrow::Cow;
use std::collections::HashSet;

use sha2::{Digest, Sha256};
use text::fold;

use crate::exchange::Exchange;

/// Bounds the time that one exchange holds the write lock.
const MAX_TERMS: usize = 8_000;
/// Each holds five bits.
const TERM_CHARS: usize = 9;

/// The exchange's terms, each once, separated by spaces.
pub fn of(exchange: &Exchange) -> String {
    let mut facets = vec![
        facet("user", &exchange.user),
        facet("user", &exchange.user_name),
        facet("channel", &exchange.channel),
        facet("channel", &exchange.channel_name),
        facet("platform", exchange.platform.as_ref()),
        facet("outcome", exchange.outcome.as_ref()),
    ];
    facets.extend(
        exchange
            .notices
            .iter()
            .map(|notice| facet("notice", notice.kind.as_ref())),
    );
    facets.extend(exchange.ratings.iter().map(|rating| rated(rating.helpful)));
    for lookup in &exchange.lookups {
        facets.extend([
            facet("tool", lookup.tool.name()),
            facet("tool", &lookup.tool.to_string()),
        ]);
    }
    let texts: Vec<_> = texts(exchange).collect();
    let mut seen = HashSet::new();
    let all = facets
        .iter()
        .map(String::as_str)
        .chain(texts.iter().flat_map(|text| words(text)));
    let mut terms = String::new();
    for word in all.filter(|word| seen.insert(*word)).take(MAX_TERMS) {
        terms.extend(term(word).chain([' ']));
    }
    terms.pop();
    terms
}

/// A digest of the word in 45 bits, as letters and digits.
pub fn term(word: &str) -> impl Iterator<Item = char> + use<> {
    let digest = Sha256::digest(word).into_iter().take(TERM_CHARS);
    digest.filter_map(|byte| char::from_digit(u32::from(byte % 32), 32))
}

/// What a filter looks for. No word has a colon, so no text can pass for a facet.
pub fn facet(name: &str, value: &str) -> String {
    format!("{name}:{}", fold(value.trim_start_matches(['#', '@'])))
}

pub fn rated(helpful: bool) -> String {
    facet("rating", if helpful { "y" } else { "n" })
}

pub fn words(folded: &str) -> impl Iterator<Item = &str> {
    folded
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// All that people, the model and tools wrote in an exchange, folded, with the bulkiest last.
pub fn texts(exchange: &Exchange) -> impl Iterator<Item = String> {
    let said = [&exchange.question]
        .into_iter()
        .chain(&exchange.answer)
        .chain([&exchange.quoted]);
    let said = said
        .chain(exchange.ratings.iter().map(|rating| &rating.reason))
        .map(|text| fold(text));
    let arguments = exchange
        .lookups
        .iter()
        .map(|lookup| &lookup.arguments)
        .filter(|json| !json.is_null());
    let results = exchange
        .lookups
        .iter()
        .flat_map(|lookup| [&lookup.result].into_iter().chain(&lookup.structured));
    let cells = exchange
        .exhibits
        .iter()
        .flat_map(|exhibit| exhibit.table.rows.cells());
    said.chain(arguments.map(|json| fold(&unescaped(&json.to_string()))))
        .chain(results.map(|text| fold(&unescaped(text))))
        .chain(cells.map(|cell| fold(&cell.to_string())))
}

/// Undoes JSON's escapes, since many servers write `Sólveig` as `S\u00f3lveig`.
fn unescaped(json: &str) -> Cow<'_, str> {
    let Some((start, escaped)) = json.split_once('\\') else {
        return json.into();
    };
    let mut text = start.to_owned();
    // Each piece follows a backslash.
    let mut pieces = escaped.split('\\');
    while let Some(piece) = pieces.next() {
        if let Some((code, rest)) = split_unicode_escape(piece) {
            text.extend(char::from_u32(code));
            text.push_str(rest);
        } else if let Some(rest) = piece.strip_prefix(['n', 'r', 't']) {
            text.push(' ');
            text.push_str(rest);
        } else if piece.is_empty() {
            // Two backslashes stand for one, and what follows them is not escaped.
            text.push('\\');
            text.push_str(pieces.next().unwrap_or_default());
        } else {
            text.push_str(piece);
        }
    }
    text.into()
}

/// Splits `u00f3lveig` into its code and the rest.
fn split_unicode_escape(piece: &str) -> Option<(u32, &str)> {
    let (digits, rest) = piece.strip_prefix('u')?.split_at_checked(4)?;
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}
