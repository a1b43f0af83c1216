//! The terms under which an exchange is indexed: its words, and one for each way to filter it.
//!
//! A term is a short digest. An index keeps the beginnings of some terms as signposts even after their
//! removal, and the beginning of a word could be most of a name.

use std::borrow::Cow;
use std::collections::HashSet;

use sha2::{Digest, Sha256};
use text::fold;

use crate::exchange::Exchange;

/// Bounds the time that one exchange holds the write lock.
const MAX_TERMS: usize = 8_000;

/// Separated by spaces, each once.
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

/// 45 bits, as letters and digits.
pub fn term(word: &str) -> impl Iterator<Item = char> + use<> {
    let digest = Sha256::digest(word).into_iter().take(9);
    digest.filter_map(|byte| char::from_digit(u32::from(byte % 32), 32))
}

/// No word has a colon, so no text can pass for a facet.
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
        .flat_map(|exhibit| exhibit.table.rows.iter().flatten());
    said.chain(arguments.map(|json| fold(&unescaped(&json.to_string()))))
        .chain(results.map(|text| fold(&unescaped(text))))
        .chain(cells.map(|cell| fold(&cell.to_string())))
}

/// Many servers write `Sólveig` as `S\u00f3lveig`.
fn unescaped(json: &str) -> Cow<'_, str> {
    let Some((start, escaped)) = json.split_once('\\') else {
        return json.into();
    };
    let mut text = start.to_owned();
    let mut pieces = escaped.split('\\');
    while let Some(piece) = pieces.next() {
        let unit = piece
            .strip_prefix('u')
            .and_then(|rest| u32::from_str_radix(rest.get(..4)?, 16).ok());
        match (unit, piece.chars().next()) {
            (Some(unit), _) => {
                text.extend(char::from_u32(unit).into_iter().chain(piece[5..].chars()))
            }
            (_, Some('n' | 'r' | 't')) => text.extend([" ", &piece[1..]]),
            (_, Some(_)) => text.push_str(piece),
            (_, None) => text.extend(["\\", pieces.next().unwrap_or_default()]),
        }
    }
    text.into()
}
