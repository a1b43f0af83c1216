//! A tool's parameters: their schema, and the check that every call's arguments pass.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::Date;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Number, Value, json};
use tabular::Cell;

use crate::json::without_nulls;

const DEFAULT_MAX_LENGTH: usize = 500;
/// How much of an unknown name an error repeats.
const MAX_NAME_SHOWN: usize = 60;

/// A tool's parameters, by name.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Params(BTreeMap<String, Param>);

/// One parameter: its type, and the values that it takes.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Param {
    #[serde(rename = "type")]
    pub kind: ParamType,
    pub description: Option<String>,
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub max_length: Option<usize>,
    pub pattern: Option<Pattern>,
    #[serde(default)]
    pub values: Vec<Value>,
    pub default: Option<Value>,
    /// Whether the argument may be left out even without a default. It is then null.
    #[serde(default)]
    pub optional: bool,
}

/// A parameter's `type`.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ParamType {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    Date,
    /// Names, for the server's own tools. They are held as one text, a line each.
    #[serde(skip)]
    List,
}

/// A regular expression that the whole argument must match.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(Regex);

/// Checked arguments: one for every parameter, in the order of their names.
#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub values: Vec<(String, Cell)>,
    /// The type of each of `values`, which a null does not show.
    pub types: Vec<ParamType>,
}

impl Params {
    pub fn of<const N: usize>(params: [(&str, Param); N]) -> Self {
        Self(
            params
                .into_iter()
                .map(|(name, param)| (name.to_owned(), param))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks that the parameters are exactly those that are `used`, and that their defaults are valid.
    pub fn check_use(&self, used: &[&str]) -> Result<()> {
        if let Some(name) = used.iter().find(|name| !self.0.contains_key(**name)) {
            bail!("the parameter `{name}` is used, but is not in `params`");
        }
        for (name, param) in &self.0 {
            ensure!(
                used.contains(&name.as_str()),
                "the parameter `{name}` is never used"
            );
            let has_bounds = param.min.is_some() || param.max.is_some();
            ensure!(
                !has_bounds || matches!(param.kind, ParamType::Integer | ParamType::Number),
                "`{name}`: only numbers have `min` and `max`"
            );
            if let Some(default) = &param.default {
                param
                    .accept(default)
                    .with_context(|| format!("the default of `{name}`"))?;
            }
        }
        Ok(())
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Map<String, Value> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, param) in &self.0 {
            properties.insert(name.clone(), param.schema());
            if param.is_required() {
                required.push(name);
            }
        }
        Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties.into()),
            ("required".into(), json!(required)),
            ("additionalProperties".into(), false.into()),
        ])
    }

    /// Checks the arguments of a call, and fills in defaults.
    pub fn accept(&self, given: &Map<String, Value>) -> Result<Arguments> {
        if let Some(unknown) = given.keys().find(|name| !self.0.contains_key(*name)) {
            bail!(
                "there is no argument `{unknown:.MAX_NAME_SHOWN$}`; the arguments are {:?}",
                self.0.keys()
            );
        }
        let mut arguments = Arguments::default();
        for (name, param) in &self.0 {
            let value = given.get(name).filter(|value| !value.is_null());
            let cell = match value.or(param.default.as_ref()) {
                Some(value) => param
                    .accept(value)
                    .with_context(|| format!("the argument `{name}`"))?,
                None if param.optional => Cell::Null,
                None => bail!("the argument `{name}` is required"),
            };
            arguments.push(name, cell, param.kind);
        }
        Ok(arguments)
    }

    /// A null for each parameter, which is enough to compile a statement with.
    pub fn nulls(&self) -> Arguments {
        let mut arguments = Arguments::default();
        for (name, param) in &self.0 {
            arguments.push(name, Cell::Null, param.kind);
        }
        arguments
    }
}

impl Param {
    pub fn text(description: &str) -> Self {
        Self {
            description: Some(description.into()),
            ..Self::default()
        }
    }

    pub fn optional_text(description: &str) -> Self {
        Self {
            optional: true,
            ..Self::text(description)
        }
    }

    pub fn optional_list(description: &str, max_length: usize) -> Self {
        Self {
            kind: ParamType::List,
            max_length: Some(max_length),
            ..Self::optional_text(description)
        }
    }

    /// An integer from 1 to `max`.
    pub fn count(description: &str, default: usize, max: Option<usize>) -> Self {
        Self {
            kind: ParamType::Integer,
            min: Some(1.into()),
            max: max.map(Number::from),
            default: Some(default.into()),
            ..Self::text(description)
        }
    }

    fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    fn max_length(&self) -> usize {
        self.max_length.unwrap_or(DEFAULT_MAX_LENGTH)
    }

    fn schema(&self) -> Value {
        let json_type = match self.kind {
            ParamType::String | ParamType::Date => "string",
            ParamType::Integer => "integer",
            ParamType::Number => "number",
            ParamType::Boolean => "boolean",
            ParamType::List => "array",
        };
        without_nulls(json!({
            "type": json_type,
            "items": (self.kind == ParamType::List).then(|| json!({"type": "string"})),
            "format": (self.kind == ParamType::Date).then_some("date"),
            "description": self.description,
            "minimum": self.min,
            "maximum": self.max,
            "maxLength": (self.kind == ParamType::String).then(|| self.max_length()),
            "pattern": self.pattern.as_ref().map(|pattern| pattern.0.as_str()),
            "enum": (!self.values.is_empty()).then_some(&self.values),
            "default": self.default,
        }))
    }

    /// Models mix up `2023` and `"2023"`, so both are read by their text.
    fn accept(&self, value: &Value) -> Result<Cell> {
        if let (ParamType::List, Value::Array(items)) = (self.kind, value) {
            let lines: Vec<String> = items.iter().map(text_of).collect();
            return self.accept(&lines.join("\n").into());
        }
        ensure!(
            !value.is_array() && !value.is_object(),
            "must be a single value"
        );
        let text = text_of(value);
        self.check_text(&text)?;
        match self.kind {
            ParamType::String | ParamType::List => Ok(Cell::Text(text)),
            ParamType::Boolean => {
                let flag = text.parse().ok().context("must be true or false")?;
                Ok(Cell::Bool(flag))
            }
            ParamType::Date => {
                let date = parse_date(&text).context("must be a date, as YYYY-MM-DD")?;
                Ok(Cell::Text(date.to_string()))
            }
            ParamType::Integer => {
                let digits = text.strip_suffix(".0").unwrap_or(&text);
                let whole: i64 = digits
                    .parse()
                    .ok()
                    .context("must be a whole number of at most 64 bits")?;
                self.accept_number(whole.into())
            }
            ParamType::Number => self.accept_number(text.parse().ok().context("must be a number")?),
        }
    }

    fn check_text(&self, text: &str) -> Result<()> {
        ensure!(
            text.chars().count() <= self.max_length(),
            "must be at most {} characters",
            self.max_length()
        );
        ensure!(!text.contains('\0'), "must not hold a NUL character");
        if let Some(Pattern(pattern)) = &self.pattern {
            ensure!(pattern.is_match(text), "must match {pattern}");
        }
        ensure!(
            self.values.is_empty() || self.values.iter().any(|value| text_of(value) == text),
            "must be one of {}",
            json!(self.values)
        );
        Ok(())
    }

    fn accept_number(&self, number: Number) -> Result<Cell> {
        ensure!(number.as_f64().is_some(), "is too large");
        if let Some(min) = &self.min {
            ensure!(
                compare(&number, min).is_some_and(Ordering::is_ge),
                "must be at least {min}"
            );
        }
        if let Some(max) = &self.max {
            ensure!(
                compare(&number, max).is_some_and(Ordering::is_le),
                "must be at most {max}"
            );
        }
        Ok(Cell::Number(number))
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        Regex::new(&format!("^(?:{pattern})$")).map(Self)
    }
}

impl Arguments {
    pub fn list(&self, name: &str) -> Vec<String> {
        self.text(name)
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }
    /// The argument as text. None if it was left out.
    pub fn text(&self, name: &str) -> Option<String> {
        let (_, value) = self.values.iter().find(|(given, _)| given == name)?;
        match value {
            Cell::Null => None,
            value => Some(value.to_string()),
        }
    }

    /// The value of a [`Param::count`].
    pub fn count(&self, name: &str) -> usize {
        self.text(name)
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(1)
    }

    fn push(&mut self, name: &str, value: Cell, param_type: ParamType) {
        self.values.push((name.to_owned(), value));
        self.types.push(param_type);
    }
}

fn text_of(value: &Value) -> String {
    Cell::from(value.clone()).to_string()
}

fn parse_date(text: &str) -> Option<Date> {
    // `%Y` alone would take `24-03-15` for the year 24.
    if text.find('-') != Some("YYYY".len()) {
        return None;
    }
    Date::strptime("%Y-%m-%d", text).ok()
}

/// Whole numbers are compared as they are, since floats cannot tell large ones apart.
fn compare(a: &Number, b: &Number) -> Option<Ordering> {
    match (a.as_i64(), b.as_i64()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64().partial_cmp(&b.as_f64()),
    }
}
