//! Compares text without regard to case or accents.

use std::cmp::Ordering;
use std::collections::HashMap;

use rusqlite::functions::Context;
use rusqlite::types::ValueRef;

use crate::CellRef;

const MAX_PATTERN_CHARS: usize = 500;
const MIN_ID_BYTES: usize = 6;

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    // Most text is ASCII, which can be compared without a copy.
    if a.is_ascii() && b.is_ascii() {
        let a = a.bytes().map(|byte| byte.to_ascii_lowercase());
        let b = b.bytes().map(|byte| byte.to_ascii_lowercase());
        return a.cmp(b);
    }
    fold_latin(a).cmp(&fold_latin(b))
}

/// Whether a column may be compared loosely: that merges none of its values, and they are not ids in which
/// case counts.
pub(super) fn suits<'a>(column: impl Iterator<Item = CellRef<'a>>) -> bool {
    let mut spellings = HashMap::new();
    for cell in column {
        let CellRef::Text(text) = cell else { continue };
        if is_id_in_mixed_case(text) || *spellings.entry(fold_latin(text)).or_insert(text) != text {
            return false;
        }
    }
    true
}

fn is_id_in_mixed_case(text: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| text.as_bytes().iter().any(kind);
    text.len() >= MIN_ID_BYTES
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_uppercase)
        && !has(u8::is_ascii_whitespace)
}

/// One place in a `LIKE` pattern.
#[derive(PartialEq)]
enum Wanted {
    Anything,
    AnyOne,
    Exactly(char),
}

/// SQL's `LIKE`, with its `ESCAPE`. None if either side is null or a blob.
pub(super) fn like(call: &Context<'_>) -> rusqlite::Result<Option<bool>> {
    let (Some(pattern), Some(text)) =
        (folded_chars(call.get_raw(0)), folded_chars(call.get_raw(1)))
    else {
        return Ok(None);
    };
    if pattern.len() > MAX_PATTERN_CHARS {
        let message = "the LIKE pattern is too long";
        return Err(rusqlite::Error::UserFunctionError(message.into()));
    }
    let escape = match call.len() {
        3 => folded_chars(call.get_raw(2)).and_then(|signs| signs.first().copied()),
        _ => None,
    };
    let mut wanted = Vec::new();
    let mut signs = pattern.into_iter();
    while let Some(sign) = signs.next() {
        wanted.push(match sign {
            _ if Some(sign) == escape => Wanted::Exactly(signs.next().unwrap_or(sign)),
            '%' => Wanted::Anything,
            '_' => Wanted::AnyOne,
            _ => Wanted::Exactly(sign),
        });
    }
    Ok(Some(matches_pattern(&wanted, &text)))
}

fn folded_chars(value: ValueRef<'_>) -> Option<Vec<char>> {
    let text = match value {
        ValueRef::Text(bytes) => fold_latin(&String::from_utf8_lossy(bytes)),
        ValueRef::Integer(whole) => whole.to_string(),
        ValueRef::Real(float) => float.to_string(),
        ValueRef::Null | ValueRef::Blob(_) => return None,
    };
    Some(text.chars().collect())
}

/// `text` in lower case, with the accents taken off Latin letters only. In other scripts, different words
/// would come to be spelt alike.
fn fold_latin(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            // These are the Latin letters beyond ASCII.
            '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => {
                folded += &text::fold(letter.encode_utf8(&mut [0; 4]));
            }
            // These are accents that combine with the letter before.
            '\u{300}'..='\u{36f}' => {}
            _ => folded.extend(letter.to_lowercase()),
        }
    }
    folded
}

fn matches_pattern(pattern: &[Wanted], text: &[char]) -> bool {
    let mut pattern_at = 0;
    let mut text_at = 0;
    // Where the pattern and the text went on after the latest `%`.
    let mut after_wildcard = None;
    while text_at < text.len() {
        match pattern.get(pattern_at) {
            Some(Wanted::Anything) => {
                pattern_at += 1;
                after_wildcard = Some((pattern_at, text_at));
            }
            Some(wanted)
                if *wanted == Wanted::AnyOne || *wanted == Wanted::Exactly(text[text_at]) =>
            {
                pattern_at += 1;
                text_at += 1;
            }
            _ => {
                // Try again, with that `%` taking one more character.
                let Some((pattern_start, text_start)) = after_wildcard else {
                    return false;
                };
                pattern_at = pattern_start;
                text_at = text_start + 1;
                after_wildcard = Some((pattern_at, text_at));
            }
        }
    }
    pattern[pattern_at..]
        .iter()
        .all(|wanted| *wanted == Wanted::Anything)
}
