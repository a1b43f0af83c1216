//! Every sentence that the host says to an asker. `[wording]` replaces any of them.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

/// The English phrases, by key. `{name}` is filled in by the host.
static ENGLISH: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let files = [
        include_str!("wording/host.txt"),
        include_str!("wording/render.txt"),
    ];
    files
        .into_iter()
        .flat_map(str::lines)
        .filter_map(|line| line.split_once(" = "))
        .collect()
});
static BLANK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("a valid pattern"));

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Wording(BTreeMap<String, String>);

impl Wording {
    /// The phrase under `key`, with its blanks filled in.
    pub fn say(&self, key: &'static str, blanks: &[(&str, &dyn Display)]) -> String {
        debug_assert!(ENGLISH.contains_key(key), "no phrase {key}");
        let phrase = self
            .0
            .get(key)
            .map(String::as_str)
            .or(ENGLISH.get(key).copied())
            .unwrap_or(key);
        let fill = |found: &Captures| match blanks.iter().find(|(name, _)| *name == &found[1]) {
            Some((_, value)) => value.to_string(),
            None => found[0].to_owned(),
        };
        BLANK.replace_all(phrase, fill).into_owned()
    }

    /// Each key with its English phrase, sorted.
    pub fn english() -> BTreeMap<&'static str, &'static str> {
        ENGLISH
            .iter()
            .map(|(key, phrase)| (*key, *phrase))
            .collect()
    }
}

impl TryFrom<BTreeMap<String, String>> for Wording {
    type Error = String;

    fn try_from(phrases: BTreeMap<String, String>) -> Result<Self, String> {
        for (key, phrase) in &phrases {
            let Some(english) = ENGLISH.get(key.as_str()) else {
                return Err(format!(
                    "there is no phrase `{key}`; `onlooker wording` lists them"
                ));
            };
            if phrase.trim().is_empty() {
                return Err(format!("the phrase `{key}` is empty"));
            }
            if let Some(blank) = BLANK
                .find_iter(phrase)
                .find(|blank| !english.contains(blank.as_str()))
            {
                return Err(format!(
                    "`{key}` has no {}; in English it is {english:?}",
                    blank.as_str()
                ));
            }
        }
        Ok(Self(phrases))
    }
}
