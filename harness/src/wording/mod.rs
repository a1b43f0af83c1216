//! The host's sentences, as `[wording]` may have translated them.

mod phrase;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

pub use phrase::Phrase;
use regex::{Captures, Regex};
use serde::Deserialize;
use strum::IntoEnumIterator;

static BLANK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("a valid pattern"));

/// The phrases that an admin has replaced. The rest are said in English.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Wording(Arc<HashMap<Phrase, String>>);

impl Wording {
    /// The phrase, with its blanks filled in.
    pub fn say(&self, phrase: Phrase, blanks: &[(&str, &dyn Display)]) -> String {
        let text = self.0.get(&phrase).map_or(phrase.english(), String::as_str);
        let fill = |found: &Captures| match blanks.iter().find(|(name, _)| *name == &found[1]) {
            Some((_, value)) => value.to_string(),
            None => found[0].to_owned(),
        };
        BLANK.replace_all(text, fill).into_owned()
    }

    /// Each key with its English phrase, sorted.
    pub fn english() -> BTreeMap<&'static str, &'static str> {
        Phrase::iter()
            .map(|phrase| (phrase.key(), phrase.english()))
            .collect()
    }
}

impl TryFrom<BTreeMap<String, String>> for Wording {
    type Error = String;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self, String> {
        let mut phrases = HashMap::new();
        for (key, text) in written {
            let Ok(phrase) = key.parse::<Phrase>() else {
                return Err(format!(
                    "there is no phrase `{key}`; `onlooker wording` lists them"
                ));
            };
            if text.trim().is_empty() {
                return Err(format!("the phrase `{key}` is empty"));
            }
            let english = phrase.english();
            if let Some(blank) = BLANK
                .find_iter(&text)
                .find(|blank| !english.contains(blank.as_str()))
            {
                return Err(format!(
                    "`{key}` has no {}; in English it is {english:?}",
                    blank.as_str()
                ));
            }
            phrases.insert(phrase, text);
        }
        Ok(Self(Arc::new(phrases)))
    }
}

/// A length of time in its two largest units, as symbols that need no translation. A wait is rounded up.
pub fn format_wait(wait: Duration) -> String {
    let seconds = wait.as_millis().div_ceil(1000);
    let minutes = seconds.div_ceil(60);
    let parts = if seconds < 10 * 60 {
        [(seconds / 60, "min"), (seconds % 60, "s")]
    } else if minutes < 48 * 60 {
        [(minutes / 60, "h"), (minutes % 60, "min")]
    } else {
        [(minutes / (24 * 60), "d"), (minutes / 60 % 24, "h")]
    };
    match parts {
        [(0, _), (count, unit)] | [(count, unit), (0, _)] => format!("{count} {unit}"),
        [(large, large_unit), (small, small_unit)] => {
            format!("{large} {large_unit} {small} {small_unit}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_is_told_truly() {
        let told = [0, 75, 180, 3_601, 5 * 86_400 + 1]
            .map(|seconds| format_wait(Duration::from_secs(seconds)));
        assert_eq!(told, ["0 s", "1 min 15 s", "3 min", "1 h 1 min", "5 d"]);
    }
}
