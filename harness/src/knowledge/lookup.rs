//! A verified lookup, and its TOML.

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::Date;
use mcp_client::ToolId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Three of them go with a question.
const MAX_BYTES: usize = 24 << 10;

/// A call that the team knows to answer a question rightly.
#[derive(Clone, Debug, PartialEq)]
pub struct VerifiedLookup {
    pub question: String,
    /// The day that a word such as "yesterday" in the question counts from.
    pub date: Option<Date>,
    pub tool: ToolId,
    pub arguments: Value,
    /// The values in `arguments` that may be replaced by others.
    pub vary: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LookupFile {
    question: String,
    date: Option<toml::Value>,
    tool: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    vary: Vec<toml::Value>,
    arguments: Option<toml::Value>,
}

impl VerifiedLookup {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_BYTES, "it is over {} KB", MAX_BYTES >> 10);
        let file: LookupFile = toml::from_str(text)?;
        ensure!(!file.question.trim().is_empty(), "`question` is empty");
        let (server, name) = file
            .tool
            .split_once('/')
            .context("`tool` must be written as \"SERVER/TOOL\"")?;
        let date = file
            .date
            .as_ref()
            .map(|date| plain_text(date).parse())
            .transpose();
        let lookup = Self {
            question: file.question.trim().to_owned(),
            date: date.context("`date` must be written as 2027-01-31")?,
            tool: ToolId::new(server, name),
            arguments: file
                .arguments
                .as_ref()
                .map_or(Ok(Map::new().into()), arguments_from_toml)?,
            vary: file.vary.iter().map(plain_text).collect(),
        };
        let all_arguments = lookup.arguments.to_string().replace("''", "'");
        for value in &lookup.vary {
            let in_json = Value::from(value.as_str()).to_string();
            let is_used = !value.is_empty() && all_arguments.contains(in_json.trim_matches('"'));
            ensure!(is_used, "`vary` has {value:?}, which is not in `arguments`");
        }
        Ok(lookup)
    }

    pub fn to_toml(&self) -> Result<String> {
        let text = toml::to_string(&LookupFile {
            question: self.question.clone(),
            date: self.date.map(|date| date.to_string().into()),
            tool: self.tool.to_string(),
            vary: self
                .vary
                .iter()
                .map(|value| value.as_str().into())
                .collect(),
            arguments: Some(arguments_to_toml(&self.arguments)),
        })?;
        Self::parse(&text)?;
        Ok(text)
    }
}

/// A call's arguments, from a table or from a string of JSON.
pub fn arguments_from_toml(written: &toml::Value) -> Result<Value> {
    match written {
        toml::Value::Table(_) => Ok(json_of(written)),
        toml::Value::String(json) => {
            let object: Map<String, Value> =
                serde_json::from_str(json).context("`arguments` is not a JSON object")?;
            Ok(object.into())
        }
        _ => bail!("`arguments` must be a table"),
    }
}

/// A table if TOML can hold the arguments exactly, which it cannot with a null or a very long number. Otherwise JSON.
pub fn arguments_to_toml(arguments: &Value) -> toml::Value {
    let exact_table = toml_of(arguments).filter(|table| json_of(table) == *arguments);
    exact_table.unwrap_or_else(|| arguments.to_string().into())
}

fn plain_text(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    }
}

/// Serde's own conversion would turn a date, and each of our exact numbers, into an object.
fn json_of(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(_) | toml::Value::Datetime(_) => plain_text(value).into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::Array(items) => items.iter().map(json_of).collect(),
        toml::Value::Table(table) => table
            .iter()
            .map(|(key, value)| (key.clone(), json_of(value)))
            .collect(),
    }
}

fn toml_of(value: &Value) -> Option<toml::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number
            .as_i64()
            .map(Into::into)
            .or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items
            .iter()
            .map(toml_of)
            .collect::<Option<Vec<_>>>()?
            .into(),
        Value::Object(fields) => {
            let entries = fields
                .iter()
                .map(|(key, value)| Some((key.clone(), toml_of(value)?)));
            entries.collect::<Option<toml::Table>>()?.into()
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_arguments_survive_being_written() {
        let long: Value =
            serde_json::from_str(r#"{"id": 123456789012345678901234567890, "x": 1.10}"#).unwrap();
        for arguments in [
            json!({"sql": "SELECT 'a'\n  \"b\" \\"}),
            json!({"a": [1, null]}),
            json!({}),
            long,
        ] {
            let lookup = VerifiedLookup {
                question: "Why?".into(),
                date: Some(Date::constant(2027, 1, 4)),
                tool: ToolId::new("data", "a/b"),
                arguments,
                vary: Vec::new(),
            };
            assert_eq!(
                VerifiedLookup::parse(&lookup.to_toml().unwrap()).unwrap(),
                lookup
            );
        }
    }

    #[test]
    fn a_mistake_is_named_and_a_bare_date_is_text() {
        let parse = |rest: &str| VerifiedLookup::parse(&format!("question = 'Why?'\n{rest}"));
        assert_eq!(
            parse("tool = 'a/b'\narguments.day = 2027-01-04")
                .unwrap()
                .arguments,
            json!({"day": "2027-01-04"})
        );
        for (rest, cause) in [
            ("tool = 'b'", "SERVER/TOOL"),
            ("tool = 'a/b'\nvary = ['SMB']", "not in `arguments`"),
        ] {
            assert!(
                parse(rest).unwrap_err().to_string().contains(cause),
                "{rest}"
            );
        }
    }
}
