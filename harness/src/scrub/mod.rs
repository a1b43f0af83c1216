//! Keeps configured secrets, and whatever `[redact]` names, from the model, the store and the log.

mod aliases;
mod exposure;
mod syntax;
mod whole_rows;

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use secrets::{MASK, Masker};
use serde::Deserialize;
use serde_json::{Map, Value};
use tabular::csv::likeliest_delimiter;

const MAX_FIELD_NAME_BYTES: usize = 128;

/// A name and the `:` or `=` after it, with any quotes or emphasis between.
static PAIR_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w-]+)([\\"'*]*)[ \t]*[:=]\**[ \t]*"#).expect("a valid pattern")
});
/// A quoted string, in which a quote may be doubled, or else all up to the end of the line or of the dict.
static PAIR_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:(?:"(?:\\.|[^"\\])*")+|(?:'(?:\\.|[^'\\])*')+|[^\n}]*)"#)
        .expect("a valid pattern")
});

/// The `[redact]` table, which says what to mask in results.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    pub fields: Vec<String>,
    pub patterns: Vec<String>,
}

/// Masks the configured secrets in any text, and what `[redact]` names in results.
#[derive(Clone, Default)]
pub struct Scrubber {
    secrets: Masker,
    fields: Vec<String>,
    patterns: Vec<Regex>,
}

/// Where a table has its `key` and `value` columns, as when a function such as `jsonb_each` gives a row for each field.
#[derive(Clone, Copy)]
struct PairColumns {
    key: usize,
    value: usize,
}

impl PairColumns {
    fn among<'a>(names: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut key = None;
        let mut value = None;
        for (at, name) in names.enumerate() {
            if name.trim().eq_ignore_ascii_case("key") {
                key = Some(at);
            } else if name.trim().eq_ignore_ascii_case("value") {
                value = Some(at);
            }
        }
        Some(Self {
            key: key?,
            value: value?,
        })
    }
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
                // The data server drops a unit from the name of a column that it converts.
                .flat_map(|field| {
                    [
                        plain_name(field),
                        plain_name(&text::without_minor_unit(field)),
                    ]
                })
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

    /// Why a call must not go out: its SQL would give a redacted field under a name that is not masked.
    pub fn refusal(&self, arguments: &Value) -> Option<String> {
        if self.fields.is_empty() {
            return None;
        }
        match arguments {
            Value::String(text) => aliases::refusal(text, &|name| self.is_hidden(name)),
            Value::Array(items) => items.iter().find_map(|item| self.refusal(item)),
            Value::Object(fields) => fields.values().find_map(|field| self.refusal(field)),
            _ => None,
        }
    }

    fn redact(&self, mut text: String) -> String {
        if let Ok(mut json @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(&text) {
            self.redact_json(&mut json);
            return json.to_string();
        }
        if !self.fields.is_empty() {
            text = self.redact_pairs(&self.redact_table(text));
        }
        for pattern in &self.patterns {
            text = pattern.replace_all(&text, MASK).into_owned();
        }
        text
    }

    fn redact_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.redact(std::mem::take(text)),
            Value::Number(number) if self.matches_a_pattern(number.as_str()) => *json = MASK.into(),
            Value::Array(items) => {
                for item in items {
                    self.redact_json(item);
                }
            }
            Value::Object(object) => self.redact_object(object),
            _ => {}
        }
    }

    /// Masks each hidden field. If the object is a table with `columns`, also masks those that are hidden in its rows.
    fn redact_object(&self, object: &mut Map<String, Value>) {
        let columns = object.get("columns").and_then(Value::as_array);
        let names = columns.into_iter().flatten().map(column_name);
        let hidden_columns = self.which_are_hidden(names.clone());
        let pair_columns = PairColumns::among(names);
        let is_hidden_pair = self.names_hidden_field(object.get("key"));
        for (name, value) in object {
            if self.is_hidden(name) || (is_hidden_pair && name == "value") {
                *value = MASK.into();
            }
            if let Value::Array(rows) = value {
                mask_columns(rows, &hidden_columns);
                if let Some(columns) = pair_columns {
                    self.mask_pairs(rows, columns);
                }
            }
            self.redact_json(value);
        }
    }

    fn mask_pairs(&self, rows: &mut [Value], columns: PairColumns) {
        for row in rows {
            if self.names_hidden_field(row.get(columns.key))
                && let Some(value) = row.get_mut(columns.value)
            {
                *value = MASK.into();
            }
        }
    }

    fn names_hidden_field(&self, key: Option<&Value>) -> bool {
        key.and_then(Value::as_str)
            .is_some_and(|name| self.is_hidden(name))
    }

    fn matches_a_pattern(&self, text: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.is_match(text))
    }

    /// CSV and Markdown tables: from a line that names a hidden column, that column is masked in each row.
    /// So is a `value` whose `key` is hidden.
    fn redact_table(&self, text: String) -> String {
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let is_header = |delimiter: u8| {
                let delimiter = char::from(delimiter);
                line.contains(delimiter)
                    && (line.split(delimiter).any(|name| self.is_hidden(name))
                        || PairColumns::among(line.split(delimiter)).is_some())
            };
            let mut delimiter = likeliest_delimiter(&text[start..], is_header);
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
        let quote_style = if delimiter == b'|' {
            csv::QuoteStyle::Never
        } else {
            csv::QuoteStyle::Necessary
        };
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .quote_style(quote_style)
            .flexible(true)
            .from_writer(Vec::new());
        let mut hidden_columns = Vec::new();
        let mut pair_columns: Option<PairColumns> = None;
        for row in reader.from_reader(table.as_bytes()).records().flatten() {
            let is_hidden_name = self.which_are_hidden(row.iter());
            let hidden_value = match pair_columns {
                Some(pair) if is_hidden_name.get(pair.key) == Some(&true) => Some(pair.value),
                _ => None,
            };
            let masked = row.iter().enumerate().map(|(index, cell)| {
                let is_in_hidden_column = hidden_columns.get(index) == Some(&true);
                if hidden_value == Some(index)
                    || (is_in_hidden_column && !is_hidden_name[index] && !is_markdown_rule(cell))
                {
                    MASK
                } else {
                    cell
                }
            });
            // Writing to memory cannot fail.
            let _ = writer.write_record(masked);
            // A row that names a hidden column is the header of the rows after it.
            if hidden_value.is_none() && is_hidden_name.contains(&true) {
                hidden_columns = is_hidden_name;
            }
            pair_columns = PairColumns::among(row.iter()).or(pair_columns);
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }

    /// Masks `name: value` and `name = value` in other text, such as YAML or a printed Python dict.
    fn redact_pairs(&self, text: &str) -> String {
        let mut masked = String::new();
        let mut rest = text;
        while let Some(name) = PAIR_NAME
            .captures_iter(rest)
            .find(|found| self.is_hidden(&found[1]))
        {
            let (before, value) = rest.split_at(name.get_match().end());
            masked.extend([before, MASK]);
            rest = &value[value_length(value, &name[2])..];
        }
        masked + rest
    }

    fn which_are_hidden<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<bool> {
        names.map(|name| self.is_hidden(name)).collect()
    }

    /// Servers call a column `p.phone`, and a second one of its name `phone:1` or `phone_2`.
    fn is_hidden(&self, name: &str) -> bool {
        let is_field = |name: &str| self.fields.contains(&plain_name(name));
        let is_repeat = || {
            let parts = name.rsplit_once([':', '_']);
            parts.is_some_and(|(first, number)| number.parse::<u16>().is_ok() && is_field(first))
        };
        let is_qualified = || {
            name.split_once('.')
                .is_some_and(|(table, column)| !table.contains(' ') && is_field(column))
        };
        name.len() <= MAX_FIELD_NAME_BYTES && (is_field(name) || is_repeat() || is_qualified())
    }
}

/// The length of the value that `text` starts with. `quote` is what closed its name, and is doubled or escaped if the
/// pair is itself within quotes.
fn value_length(text: &str, quote: &str) -> usize {
    if quote.len() > 1
        && let Some(inside) = text.strip_prefix(quote)
    {
        let mut ends = inside.match_indices(quote).map(|(at, _)| at);
        let end = ends.find(|&at| !inside[..at].ends_with('\\'));
        return end.map_or(text.len(), |at| at + 2 * quote.len());
    }
    PAIR_VALUE.find(text).map_or(0, |found| found.end())
}

/// A column is given by its name, or by an object with a `name`.
fn column_name(column: &Value) -> &str {
    column.get("name").unwrap_or(column).as_str().unwrap_or("")
}

fn mask_columns(rows: &mut [Value], is_hidden: &[bool]) {
    for row in rows.iter_mut().filter_map(Value::as_array_mut) {
        for (cell, is_hidden) in row.iter_mut().zip(is_hidden) {
            if *is_hidden {
                *cell = MASK.into();
            }
        }
    }
}

fn is_markdown_rule(cell: &str) -> bool {
    cell.contains('-') && cell.chars().all(|c| " :-".contains(c))
}

/// Drops case and punctuation, so that `Card Number`, `card_number` and `cardNumber` are one name.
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
            "|key|value|\n|---|---|\n|email_address|gone@x.is|\n|Kept|1|\n",
            "id,key,value\n1,email_address,gone@x.is\n1,name,Kept\n",
            r#"{"columns": ["key", "value"], "rows": [["email_address", "gone"], ["name", "Kept"]]}"#,
            r#"[{"key": "email_address", "value": "gone"}, {"key": "name", "value": "Kept"}]"#,
            r#"(1,"{""email_address"": ""a\""gone"", ""name"": ""Kept""}")"#,
            r#"Got "{\"email_address\": \"gone\", \"name\": \"Kept\"}""#,
            "email_address = 'o''gone', name = 'Kept'",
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
            let scrubber = scrubber(&secret);
            let text = format!("{before}{secret}{after}");
            prop_assert!(!scrubber.text(&text).contains(&secret));
            let in_json = scrubber.result(serde_json::json!([text]).to_string());
            prop_assert!(in_json.contains(MASK) && !in_json.contains(&secret));
        }
    }
}
