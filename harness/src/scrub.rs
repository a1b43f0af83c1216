//! Keeps configured secrets, and whatever `[redact]` names, from the model, the store and the log.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use secrets::{MASK, Masker};
use serde::Deserialize;
use serde_json::Value;
use tabular::csv::likeliest_delimiter;

/// `[redact]`: what to mask in results.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    pub fields: Vec<String>,
    pub patterns: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Scrubber {
    secrets: Masker,
    fields: Vec<String>,
    patterns: Vec<Regex>,
}

impl Scrubber {
    pub fn new(secrets: &[String], redact: &Redact) -> Result<Self> {
        let compile = |pattern: &String| {
            Regex::new(pattern).with_context(|| format!("[redact] pattern {pattern:?}"))
        };
        Ok(Self {
            secrets: Masker::new(secrets)?,
            fields: redact
                .fields
                .iter()
                .map(|field| plain_name(field))
                .collect(),
            patterns: redact.patterns.iter().map(compile).collect::<Result<_>>()?,
        })
    }

    /// Masks secrets.
    pub fn text<'a>(&self, text: impl Into<Cow<'a, str>>) -> String {
        self.secrets.text(text)
    }

    /// Masks secrets in every string of a value.
    pub fn value(&self, value: &mut Value) {
        self.secrets.json(value);
    }

    /// Masks secrets, and what `[redact]` names, in a tool's result.
    pub fn result(&self, text: String) -> String {
        let text = self.text(text);
        if self.fields.is_empty() && self.patterns.is_empty() {
            text
        } else {
            self.redact(text)
        }
    }

    fn redact(&self, text: String) -> String {
        if let Ok(mut json @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(&text) {
            self.redact_json(&mut json);
            return json.to_string();
        }
        let text = if self.fields.is_empty() {
            text
        } else {
            self.redact_pairs(&self.redact_table(text))
        };
        self.patterns.iter().fold(text, |text, pattern| {
            pattern.replace_all(&text, MASK).into_owned()
        })
    }

    fn redact_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.redact(std::mem::take(text)),
            Value::Number(number)
                if self
                    .patterns
                    .iter()
                    .any(|pattern| pattern.is_match(number.as_str())) =>
            {
                *json = MASK.into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                let hidden = fields.get("columns").and_then(Value::as_array).map_or_else(
                    Vec::new,
                    |columns| {
                        self.hidden(columns.iter().map(|column| {
                            column.get("name").unwrap_or(column).as_str().unwrap_or("")
                        }))
                    },
                );
                for (name, value) in fields {
                    if self.is_hidden(name) {
                        *value = MASK.into();
                    }
                    for row in value
                        .as_array_mut()
                        .into_iter()
                        .flatten()
                        .filter_map(Value::as_array_mut)
                    {
                        row.iter_mut()
                            .zip(&hidden)
                            .filter(|(_, hide)| **hide)
                            .for_each(|(cell, _)| *cell = MASK.into());
                    }
                    self.redact_json(value);
                }
            }
            _ => {}
        }
    }

    /// CSV and Markdown tables: from a line that names a hidden column, that column is masked in each row.
    fn redact_table(&self, text: String) -> String {
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let names_hidden_column = |delimiter: u8| {
                let delimiter = char::from(delimiter);
                line.contains(delimiter) && line.split(delimiter).any(|name| self.is_hidden(name))
            };
            let mut delimiter = likeliest_delimiter(&text[start..], names_hidden_column);
            let is_lone_header = self.is_hidden(line) && start + line.len() < text.len();
            if delimiter.is_none() && is_lone_header {
                delimiter = Some(b',');
            }
            if let Some(delimiter) = delimiter {
                return format!(
                    "{}{}",
                    &text[..start],
                    self.redact_rows(&text[start..], delimiter)
                );
            }
            start += line.len();
        }
        text
    }

    fn redact_rows(&self, table: &str, delimiter: u8) -> String {
        let mut reader = csv::ReaderBuilder::new();
        reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .quoting(delimiter != b'|');
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .flexible(true)
            .from_writer(Vec::new());
        let mut hidden = Vec::new();
        for row in reader.from_reader(table.as_bytes()).records().flatten() {
            let names = self.hidden(row.iter());
            let is_rule =
                |cell: &str| cell.contains('-') && cell.chars().all(|c| " :-".contains(c));
            let masked = row.iter().enumerate().map(|(index, cell)| {
                let hide = hidden.get(index) == Some(&true) && !names[index] && !is_rule(cell);
                if hide { MASK } else { cell }
            });
            // Writing to memory cannot fail.
            let _ = writer.write_record(masked);
            if names.contains(&true) {
                hidden = names;
            }
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }

    /// `name: value` and `name = value` in other text, such as YAML or a printed Python dict.
    fn redact_pairs(&self, text: &str) -> String {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"([\w-]+)["'*]*[ \t]*[:=]\**[ \t]*"#).expect("a valid pattern")
        });
        static VALUE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\n}]*)"#)
                .expect("a valid pattern")
        });
        let (mut masked, mut rest) = (String::new(), text);
        while let Some(name) = NAME
            .captures_iter(rest)
            .find(|found: &Captures| self.is_hidden(&found[1]))
        {
            let (before, value) = rest.split_at(name.get_match().end());
            masked.extend([before, MASK]);
            rest = &value[VALUE.find(value).map_or(0, |found| found.end())..];
        }
        masked + rest
    }

    fn hidden<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<bool> {
        names.map(|name| self.is_hidden(name)).collect()
    }

    fn is_hidden(&self, name: &str) -> bool {
        name.len() <= 128 && self.fields.contains(&plain_name(name))
    }
}

/// `Card Number`, `card_number` and `cardNumber` are one name.
fn plain_name(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn scrubber(secret: &str) -> Scrubber {
        let redact = Redact {
            fields: vec!["email_address".into()],
            patterns: vec![r"\d{6}-?\d{4}".into()],
        };
        Scrubber::new(&[secret.to_owned()], &redact).unwrap()
    }

    #[test]
    fn a_named_field_is_masked_in_every_shape_of_result() {
        for result in [
            r#"[{"name": "Kept", "emailAddress": "gone@x.is"}]"#,
            r#"{"columns": ["name", "EMAIL_ADDRESS"], "rows": [["Kept", "gone@x.is"]]}"#,
            r#"{"text": "{\"email_address\": {\"work\": \"gone@x.is\"}, \"name\": \"Kept\"}"}"#,
            "name,Email Address\n\"Kept, Jr\",gone@x.is\n",
            "Found:\n| name | email_address |\n|---|---|\n| Kept | gone@x.is |\n",
            "[{'email_address': 'gone@x.is', 'name': 'Kept'}]",
            "name: Kept\nemail-address: gone@x.is\n",
            r#"{"name": "Kept", "id": 1203992319, "note": "was 120399-2319"}"#,
        ] {
            let masked = scrubber("").result(result.to_owned());
            assert!(
                masked.contains("Kept") && !masked.contains("gone") && !masked.contains("2319"),
                "{masked}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_secret_never_survives(secret in "Z[ -~]{8,20}Z", before in "\\PC{0,20}", after in "\\PC{0,20}") {
            let (scrubber, text) = (scrubber(&secret), format!("{before}{secret}{after}"));
            prop_assert!(!scrubber.text(&text).contains(&secret));
            let in_json = scrubber.result(serde_json::json!([text]).to_string());
            prop_assert!(in_json.contains(MASK) && !in_json.contains(&secret));
        }
    }
}
