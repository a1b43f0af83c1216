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

/// A wait, rounded up, in unit symbols that need no translation.
pub fn format_wait(wait: Duration) -> String {
    let seconds = wait.as_millis().div_ceil(1000);
    let minutes = seconds.div_ceil(60);
    if seconds < 60 {
        format!("{seconds} s")
    } else if minutes < 60 {
        format!("{minutes} min")
    } else {
        format!("{} h {} min", minutes / 60, minutes % 60)
    }
}
