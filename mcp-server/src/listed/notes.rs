//! Makes notes and comments fit for the model: true of what it sees, and silent on what it may not read.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const HIDDEN: &str = "…";
const UNITS: &str = "(?i:cents|pence|pennies|minor units?|micros)";

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
static DOTTED_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\w+(?:["`]?\.["`]?\w+)+"#));
/// A clause that ends by naming the unit: "in cents", "(cents)", "USD cents", or the bare word.
static UNIT_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?:\b(?<currency>[A-Z]{{3}}) {UNITS}|(?:^|,? )(?i:(?:stored )?in) {UNITS}|^{UNITS}| ?\((?i:in )?{UNITS}\))(?<end>[.,;)]|$)"
    ))
});
static OF_MINOR_UNITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?i)\b(?:{UNITS}|cent|hundredths?|divide|divided|dividing)\b|[/*×] ?100"
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The admin's note and then the comments. The comments were not written for this audience, so the names of unlisted
/// columns are taken out of them.
pub(super) fn gather(
    note: &str,
    comments: [&str; 2],
    is_unlisted: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut parts = vec![on_one_line(note)];
    for comment in comments {
        let comment = WORD.replace_all(comment, |word: &Captures| {
            if is_unlisted(&word[0]) {
                HIDDEN.to_owned()
            } else {
                word[0].to_owned()
            }
        });
        let comment = on_one_line(&comment);
        // dbt can copy its descriptions into the database.
        if !parts.contains(&comment) {
            parts.push(comment);
        }
    }
    parts
}

pub(super) fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `comment` without the column of each `table.column` for which `is_unlisted` holds.
pub(crate) fn without_dotted_names(
    comment: &str,
    is_unlisted: impl Fn(&str, &str) -> bool,
) -> String {
    let hide = |dotted: &Captures| {
        let mut previous = String::new();
        let name = WORD.replace_all(&dotted[0], |word: &Captures| {
            let table = std::mem::replace(&mut previous, word[0].to_owned());
            if is_unlisted(&table, &word[0]) {
                HIDDEN.to_owned()
            } else {
                word[0].to_owned()
            }
        });
        name.into_owned()
    };
    DOTTED_NAME.replace_all(comment, hide).into_owned()
}

/// What to say of a column that `minor_units` converts. A note that still claimed cents would have the model divide
/// again, and one that was reworded could become false.
pub(super) fn after_conversion(note: &str) -> String {
    if !OF_MINOR_UNITS.is_match(note) {
        return note.to_owned();
    }
    let rest = UNIT_PHRASE.replace(note, "${currency}${end}");
    // A figure beside the unit is likely to be in that unit.
    if OF_MINOR_UNITS.is_match(&rest) || rest.contains(|c: char| c.is_ascii_digit()) {
        return format!("Said of the stored value, before it was converted: \"{note}\"");
    }
    rest.trim_start_matches(['.', ',', ';', ' ']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_unit_phrase_is_dropped() {
        for (note, expected) in [
            ("With tax, in cents", "With tax"),
            ("Price in USD cents.", "Price in USD."),
            ("Fee (cents), before tax", "Fee, before tax"),
            ("In cents. Never negative.", "Never negative."),
            ("cents", ""),
            ("Up to 30 percent", "Up to 30 percent"),
        ] {
            assert_eq!(after_conversion(note), expected);
        }
        for note in [
            "Credit in cents; divide by 100 for dollars. 500 cents is the minimum.",
            "In cents. The minimum is 500.",
            "Divide by 100",
            "Rounded to cents",
        ] {
            let said = after_conversion(note);
            assert!(said.starts_with("Said of the stored") && said.contains(note));
        }
    }
}
