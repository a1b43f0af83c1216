//! Replaces known secrets in text and in JSON.

use std::borrow::Cow;
use std::cmp::Reverse;

use regex::{NoExpand, Regex};
use serde_json::Value;

/// What stands in a secret's place.
pub const MASK: &str = "[redacted]";
/// A shorter value, such as the key `ollama`, would mask ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Masks a fixed set of secrets, in each form that they may be written in.
#[derive(Clone, Default)]
pub struct Masker {
    forms: Option<Regex>,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Result<Self, regex::Error> {
        let mut secrets: Vec<_> = secrets
            .iter()
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .collect();
        if secrets.is_empty() {
            return Ok(Self::default());
        }
        // The first that matches is taken, and one secret may be the start of another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        let patterns: Vec<_> = secrets
            .into_iter()
            .map(|secret| written_forms(secret))
            .collect();
        Ok(Self {
            forms: Some(Regex::new(&patterns.join("|"))?),
        })
    }

    pub fn text<'a>(&self, text: impl Into<Cow<'a, str>>) -> String {
        let text = text.into();
        match &self.forms {
            Some(forms) if forms.is_match(&text) => {
                forms.replace_all(&text, NoExpand(MASK)).into_owned()
            }
            _ => text.into_owned(),
        }
    }

    /// Masks every string in a value, at any depth.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            _ => {}
        }
    }
}

/// A pattern for a secret as it stands in text, in JSON and in a URL.
fn written_forms(secret: &str) -> String {
    let in_text: String = secret.chars().map(character_forms).collect();
    let in_url: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    format!("{}|{in_text}", regex::escape(&in_url))
}

/// Writers of JSON differ in which characters they escape, and how. JSON within a JSON string has more backslashes.
fn character_forms(character: char) -> String {
    let plain = regex::escape(character.encode_utf8(&mut [0; 4]));
    if character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.') {
        return plain;
    }
    let mut by_number = String::new();
    for unit in character.encode_utf16(&mut [0; 2]) {
        by_number += &format!(r"\\+u(?i-u:{unit:04x})");
    }
    let short = match character {
        '"' | '/' => format!(r"\\+{character}|"),
        '\\' => r"\\{4}|\\{2}|".to_owned(),
        '\n' => r"\\+n|".to_owned(),
        '\r' => r"\\+r|".to_owned(),
        '\t' => r"\\+t|".to_owned(),
        '\u{8}' => r"\\+b|".to_owned(),
        '\u{c}' => r"\\+f|".to_owned(),
        _ => String::new(),
    };
    format!("(?:{by_number}|{short}{plain})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_however_it_is_escaped() {
        let secrets = ["Zq&a/\"é😀\\z".to_owned(), "Zq&a/\"é😀".to_owned()];
        let masker = Masker::new(&secrets).unwrap();
        for written in [
            r#"Zq&a/"é😀\z"#,
            r#"Zq&a/\"é😀\\z"#,
            r#"Zq\u0026a/\"é😀\\z"#,
            r#"Zq&a\/\"\u00e9\ud83d\ude00\\z"#,
            r"Zq\u0026a/\u0022\u00E9\uD83D\uDE00\\z",
            r#"Zq\\u0026a/\\\"é😀\\\\z"#,
            "Zq%26a%2F%22%C3%A9%F0%9F%98%80%5Cz",
        ] {
            assert_eq!(
                masker.text(format!("<{written}>")),
                "<[redacted]>",
                "{written}"
            );
        }
    }
}
