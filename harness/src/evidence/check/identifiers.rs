//! Whether the facts support an identifier, such as `ORD-1042` or a commit's hash.

use super::search::FactSearch;
use crate::evidence::figure::digit_runs;

/// The families of names such as `SHA-256`, which are vocabulary and not data.
const STANDARDS: [&str; 7] = ["sha", "iso", "rfc", "aes", "utf", "p.", "fy"];
/// Git shortens a hash to seven characters.
const MIN_ABBREVIATION: usize = 7;
/// An identifier of this length may be abbreviated even if it is no hash.
const LONG_IDENTIFIER: usize = 20;
const MAX_DIGITS_IN_WORD: usize = 2;

/// `written` is in lower case, as the known identifiers are.
pub fn is_supported(written: &str, search: FactSearch) -> bool {
    if search.facts().any(|facts| facts.has_identifier(written)) {
        return true;
    }
    let known = || search.facts().flat_map(|facts| &facts.identifiers);
    if known().any(|known| essence(known).eq(essence(written)) || abbreviates(written, known)) {
        return true;
    }

    // `8MP` may be the data's `8 MP`.
    let unit = written.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_measure = unit.len() > 1 && unit.chars().all(char::is_alphabetic);
    if is_measure
        && written[..written.len() - unit.len()]
            .parse()
            .is_ok_and(|number| search.has_exactly(number))
    {
        return true;
    }

    // If the data has others of its family, such as `ORD-1041`, then this one is a mistake.
    let family: String = family_of(written).collect();
    if known().any(|known| family_of(known).eq(family.chars())) {
        return false;
    }

    // Otherwise it may be a word such as `B2B` or `Q3`, or a standard.
    let digits: usize = digit_runs(written).map(str::len).sum();
    let is_word = digits <= MAX_DIGITS_IN_WORD && written.contains(char::is_alphabetic);
    if is_word || STANDARDS.contains(&family.as_str()) {
        return true;
    }

    // Or the answer added a prefix to a number of the data, and wrote `INV-1042` for invoice 1042.
    digit_runs(written).all(|run| run.parse().is_ok_and(|number| search.has_exactly(number)))
}

/// The identifier without its separators, and without the `v` of a version.
fn essence(identifier: &str) -> impl Iterator<Item = char> {
    identifier
        .strip_prefix('v')
        .unwrap_or(identifier)
        .chars()
        .filter(|c| !matches!(c, '-' | '_'))
}

/// What is left of an identifier without its digits: `ord` for `ord-1042`.
fn family_of(identifier: &str) -> impl Iterator<Item = char> {
    essence(identifier).filter(|c| !c.is_ascii_digit())
}

/// Whether `short` is the start of a hash, or one end of a longer identifier, as `W52` is of `2026-W52`.
fn abbreviates(short: &str, whole: &str) -> bool {
    let Some(rest) = whole.strip_prefix(short).or(whole.strip_suffix(short)) else {
        return false;
    };
    if rest.starts_with(['-', '_']) || rest.ends_with(['-', '_']) {
        return true;
    }
    short.len() >= MIN_ABBREVIATION
        && (whole.len() >= LONG_IDENTIFIER || (is_hash(whole) && whole.starts_with(short)))
}

/// A hash is hexadecimal, with a letter after a digit. So `3fa9c21be07d` is one, and `ab1234567` a serial number.
fn is_hash(identifier: &str) -> bool {
    identifier.bytes().all(|byte| byte.is_ascii_hexdigit())
        && identifier
            .trim_start_matches(char::is_alphabetic)
            .contains(char::is_alphabetic)
}
