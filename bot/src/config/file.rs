//! Reads a TOML file whose strings may name environment variables.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// Matches `${NAME}`, and `$${NAME}`, which stands for the literal text `${NAME}`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("a valid pattern"));

/// Matches the value that serde quotes when it finds a string where another type should be.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"string "(?:[^"\\]|\\.)*""#).expect("a valid pattern"));

/// The values of variables: the environment's, or else those of a `.env` file.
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
        let mut table = DeTable::parse(&self.text).map_err(|error| self.safe_error(&error))?;
        let mut incomplete = Vec::new();
        for (key, value) in table.get_mut().iter_mut() {
            let Some((name, offset)) = self.variables.expand(value) else {
                continue;
            };
            if is_used(key.get_ref()) {
                bail!(
                    "{}: the variable {name} is not set; export it, or put it in .env beside this file",
                    self.location(offset)
                );
            }
            incomplete.push(key.get_ref().to_string());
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
        T::deserialize(Deserializer::from(table)).map_err(|error| self.safe_error(&error))
    }

    /// The error without the line that toml quotes or the value that serde does. Either may hold a secret.
    fn safe_error(&self, error: &toml::de::Error) -> anyhow::Error {
        let location = match error.span() {
            Some(span) if span != (0..0) => self.location(span.start),
            _ => self.path.display().to_string(),
        };
        anyhow!(
            "{location}: {}",
            QUOTED.replace_all(error.message(), "string")
        )
    }

    fn location(&self, offset: usize) -> String {
        let line = self.text[..offset].split('\n').count();
        format!("{}, line {line}", self.path.display())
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
            // dotenvy's own error quotes the line, which may hold a secret.
            let Ok((name, value)) = pair else {
                bail!(
                    "{}: entry {} is not NAME=value; quote a value that has spaces",
                    path.display(),
                    index + 1
                );
            };
            values.insert(name, value);
        }
        Ok(Self(values))
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<String> {
        if let Ok(value) = std::env::var(name)
            && !value.is_empty()
        {
            return Some(value);
        }
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }

    /// The value in `.env` alone.
    pub fn in_file(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Sets a value as if `.env` held it. The file is not written.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    /// The text with its variables' values, and the first of them that is unset.
    pub fn fill(&self, text: &str) -> (String, Option<String>) {
        let mut unset = None;
        let filled = VARIABLE.replace_all(text, |found: &Captures| {
            let (whole, [escape, name]) = found.extract();
            if !escape.is_empty() {
                return whole[escape.len()..].to_owned();
            }
            self.get(name).unwrap_or_else(|| {
                unset.get_or_insert(name.to_owned());
                whole.to_owned()
            })
        });
        (filled.into_owned(), unset)
    }

    /// Fills in the variables of every string in a value. Returns the first that is unset, with its string's offset.
    fn expand(&self, value: &mut Spanned<DeValue>) -> Option<(String, usize)> {
        let offset = value.span().start;
        let mut first_unset = None;
        match value.get_mut() {
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    let unset = self.expand(item);
                    first_unset = first_unset.or(unset);
                }
            }
            DeValue::Table(table) => {
                for (_, child) in table.iter_mut() {
                    let unset = self.expand(child);
                    first_unset = first_unset.or(unset);
                }
            }
            DeValue::String(text) if text.contains("${") => {
                let (filled, unset) = self.fill(text);
                *text = filled.into();
                first_unset = unset.map(|name| (name, offset));
            }
            _ => {}
        }
        first_unset
    }
}
