//! Compares text without regard to case or accents.

use std::cmp::Ordering;

use rusqlite::types::ValueRef;

const MAX_PATTERN_CHARS: usize = 500;

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    // Most text is ASCII, which can be compared without a copy.
    if a.is_ascii() && b.is_ascii() {
        let a = a.bytes().map(|byte| byte.to_ascii_lowercase());
        let b = b.bytes().map(|byte| byte.to_ascii_lowercase());
        return a.cmp(b);
    }
    fold_latin(a).cmp(&fold_latin(b))
}

/// SQL's `LIKE`. None if either side is null or a blob.
pub(super) fn like(pattern: ValueRef<'_>, text: ValueRef<'_>) -> rusqlite::Result<Option<bool>> {
    let (Some(pattern), Some(text)) = (folded_chars(pattern), folded_chars(text)) else {
        return Ok(None);
    };
    if pattern.len() > MAX_PATTERN_CHARS {
        let message = "the LIKE pattern is too long";
        return Err(rusqlite::Error::UserFunctionError(message.into()));
    }
    Ok(Some(matches_pattern(&pattern, &text)))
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

fn matches_pattern(pattern: &[char], text: &[char]) -> bool {
    let mut pattern_at = 0;
    let mut text_at = 0;
    // Where the pattern and the text went on after the latest `%`.
    let mut after_wildcard = None;
    while text_at < text.len() {
        match pattern.get(pattern_at) {
            Some('%') => {
                pattern_at += 1;
                after_wildcard = Some((pattern_at, text_at));
            }
            Some(&sign) if sign == '_' || sign == text[text_at] => {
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
    pattern[pattern_at..].iter().all(|sign| *sign == '%')
}
