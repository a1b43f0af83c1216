//! Reads a TOML file whose strings may name environment variables.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// `${NAME}`, or `$${NAME}` for that text itself.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("a valid pattern"));

/// How serde quotes a string that stands where something else should.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"string "(?:[^"\\]|\\.)*""#).expect("a valid pattern"));

/// The environment, over the `.env` file in a folder.
pub struct Variables(HashMap<String, String>);

/// A TOML file as it was read, with the variables that it may name.
pub struct SettingsFile<'a> {
    path: &'a Path,
    text: String,
    variables: Variables,
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    SettingsFile::read(path)?.parse(|_| true)
}

impl<'a> SettingsFile<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        Ok(Self {
            path,
            text: read_text(path)?,
            variables: Variables::beside(path)?,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The values of the variables that it names, where the name says that they are secret.
    pub fn secret_variables(&self) -> Vec<String> {
        let names = names_in(&self.text)
            .into_iter()
            .filter(|name| secrets::is_secret_setting(name));
        names.filter_map(|name| self.variables.get(&name)).collect()
    }

    /// An unset variable is an error only in the top-level keys for which `is_used` holds.
    pub fn parse<T: DeserializeOwned>(&self, is_used: impl Fn(&str) -> bool) -> Result<T> {
        let Self {
            path,
            text,
            variables,
        } = self;
        let at = |offset: usize| {
            format!(
                "{}, line {}",
                path.display(),
                text[..offset].split('\n').count()
            )
        };
        // toml's own message quotes the line, and serde's the value. Either may hold a secret.
        let located = |error: toml::de::Error| {
            let span = error.span().filter(|span| *span != (0..0));
            let place = span.map_or_else(|| path.display().to_string(), |span| at(span.start));
            anyhow!("{place}: {}", QUOTED.replace_all(error.message(), "string"))
        };
        let mut table = DeTable::parse(text).map_err(located)?;
        let mut incomplete = Vec::new();
        for (key, value) in table.get_mut().iter_mut() {
            match variables.expand(value) {
                Some((name, offset)) if is_used(key.get_ref()) => {
                    bail!(
                        "{}: the variable {name} is not set; export it, or put it in .env beside this file",
                        at(offset)
                    )
                }
                Some(_) => incomplete.push(key.get_ref().to_string()),
                None => {}
            }
        }
        if !incomplete.is_empty() {
            if let Ok(whole) = T::deserialize(Deserializer::from(table.clone())) {
                return Ok(whole);
            }
            // An unexpanded `${NAME}` is no valid URL or duration, and this command does not need those sections.
            for name in incomplete {
                table.get_mut().remove(name.as_str());
            }
        }
        T::deserialize(Deserializer::from(table)).map_err(located)
    }
}

/// The variables that a text names.
pub fn names_in(text: &str) -> BTreeSet<String> {
    VARIABLE
        .captures_iter(text)
        .filter(|found| found[1].is_empty())
        .map(|found| found[2].to_owned())
        .collect()
}

/// A UTF-8 text file, without the mark that Windows editors put first.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| anyhow!("{} is not UTF-8; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl Variables {
    pub fn beside(config: &Path) -> Result<Self> {
        let path = config.with_file_name(".env");
        if !path.is_file() {
            return Ok(Self(HashMap::new()));
        }
        let text = read_text(&path)?;
        let mut values = HashMap::new();
        for (index, pair) in dotenvy::from_read_iter(text.as_bytes()).enumerate() {
            // dotenvy's message quotes the line.
            let malformed = |_| {
                anyhow!(
                    "{}: entry {} is not NAME=value; quote a value that has spaces",
                    path.display(),
                    index + 1
                )
            };
            values.extend([pair.map_err(malformed)?]);
        }
        Ok(Self(values))
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<String> {
        let mut values = std::env::var(name)
            .ok()
            .into_iter()
            .chain(self.0.get(name).cloned());
        values.find(|value| !value.is_empty())
    }

    /// The value in `.env` alone.
    pub fn in_file(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// As if `.env` held it.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    /// The text with its variables' values, and the first of them that is unset.
    pub fn fill(&self, text: &str) -> (String, Option<String>) {
        let mut unset = None;
        let fill = |found: &Captures| match (&found[1], self.get(&found[2])) {
            ("$", _) => found[0][1..].to_owned(),
            (_, Some(value)) => value,
            (_, None) => {
                unset.get_or_insert(found[2].to_owned());
                found[0].to_owned()
            }
        };
        (VARIABLE.replace_all(text, fill).into_owned(), unset)
    }

    /// Returns the first variable that is unset, and where it stands.
    fn expand(&self, value: &mut Spanned<DeValue>) -> Option<(String, usize)> {
        let (offset, mut unset) = (value.span().start, None);
        let mut descend =
            |child: &mut Spanned<DeValue>| unset = unset.take().or(self.expand(child));
        match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().for_each(descend),
            DeValue::Table(table) => table.iter_mut().for_each(|(_, child)| descend(child)),
            DeValue::String(text) if text.contains("${") => {
                let (filled, name) = self.fill(text);
                (*text, unset) = (filled.into(), name.map(|name| (name, offset)));
            }
            _ => {}
        }
        unset
    }
}
