//! Replaces known secrets in text and in JSON.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use serde_json::Value;

/// What stands in a secret's place.
pub const MASK: &str = "[redacted]";
/// A shorter value, such as the key `ollama`, would mask ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Masks a fixed set of secrets, in each form that they may be written in.
#[derive(Clone, Default)]
pub struct Masker {
    forms: Option<AhoCorasick>,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Result<Self, BuildError> {
        let forms = secrets
            .iter()
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .flat_map(|secret| written_forms(secret));
        let forms = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(forms)?;
        Ok(Self { forms: Some(forms) })
    }

    pub fn text<'a>(&self, text: impl Into<Cow<'a, str>>) -> String {
        let text = text.into();
        match &self.forms {
            Some(forms) if forms.is_match(&*text) => {
                forms.replace_all(&text, &vec![MASK; forms.patterns_len()])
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

/// A secret as it stands in text, in JSON and in a URL.
fn written_forms(secret: &str) -> [String; 4] {
    let quoted = Value::from(secret).to_string();
    let in_json = quoted[1..quoted.len() - 1].to_owned();
    let with_escaped_slashes = in_json.replace('/', "\\/");
    let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    [secret.to_owned(), in_json, with_escaped_slashes, in_url]
}
