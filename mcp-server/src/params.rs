//! A tool's parameters: their schema, and the check that every call's arguments pass.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Number, Value, json};
use tabular::Cell;

use crate::json::without_nulls;

const DEFAULT_MAX_LENGTH: usize = 500;

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Params(BTreeMap<String, Param>);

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
    /// Without a default, a left-out argument is null.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ParamType {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    Date,
}

/// A regular expression that the whole argument must match.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(Regex);

/// Checked arguments: one for every parameter, in the order of their names.
#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub values: Vec<(String, Cell)>,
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
            let bounded = param.min.is_some() || param.max.is_some();
            ensure!(
                !bounded || matches!(param.kind, ParamType::Integer | ParamType::Number),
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

    pub fn schema(&self) -> Map<String, Value> {
        let properties: Map<_, _> = self
            .0
            .iter()
            .map(|(name, param)| (name.clone(), param.schema()))
            .collect();
        let required: Vec<_> = self
            .0
            .iter()
            .filter(|(_, param)| param.is_required())
            .map(|(name, _)| name)
            .collect();
        Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties.into()),
            ("required".into(), json!(required)),
            ("additionalProperties".into(), false.into()),
        ])
    }

    pub fn accept(&self, given: &Map<String, Value>) -> Result<Arguments> {
        if let Some(unknown) = given.keys().find(|name| !self.0.contains_key(*name)) {
            bail!(
                "there is no argument `{unknown:.60}`; the arguments are {:?}",
                self.0.keys()
            );
        }
        let mut arguments = self.nulls();
        for ((name, slot), param) in arguments.values.iter_mut().zip(self.0.values()) {
            match given
                .get(name)
                .filter(|value| !value.is_null())
                .or(param.default.as_ref())
            {
                Some(value) => {
                    *slot = param
                        .accept(value)
                        .with_context(|| format!("the argument `{name}`"))?
                }
                None => ensure!(param.optional, "the argument `{name}` is required"),
            }
        }
        Ok(arguments)
    }

    /// Enough to compile a statement with.
    pub fn nulls(&self) -> Arguments {
        let (values, types) = self
            .0
            .iter()
            .map(|(name, param)| ((name.clone(), Cell::Null), param.kind))
            .unzip();
        Arguments { values, types }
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

    /// An integer from 1 to `max`.
    pub fn count(description: &str, default: usize, max: Option<usize>) -> Self {
        let (min, max, default) = (Some(1.into()), max.map(Number::from), Some(default.into()));
        Self {
            kind: ParamType::Integer,
            min,
            max,
            default,
            ..Self::text(description)
        }
    }

    fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    fn longest(&self) -> usize {
        self.max_length.unwrap_or(DEFAULT_MAX_LENGTH)
    }

    fn schema(&self) -> Value {
        let name = match self.kind {
            ParamType::String | ParamType::Date => "string",
            ParamType::Integer => "integer",
            ParamType::Number => "number",
            ParamType::Boolean => "boolean",
        };
        without_nulls(json!({
            "type": name,
            "format": (self.kind == ParamType::Date).then_some("date"),
            "description": self.description,
            "minimum": self.min,
            "maximum": self.max,
            "maxLength": (self.kind == ParamType::String).then(|| self.longest()),
            "pattern": self.pattern.as_ref().map(|pattern| pattern.0.as_str()),
            "enum": (!self.values.is_empty()).then_some(&self.values),
            "default": self.default,
        }))
    }

    /// Models mix up `2023` and `"2023"`, so both are read by their text.
    fn accept(&self, value: &Value) -> Result<Cell> {
        ensure!(
            !value.is_array() && !value.is_object(),
            "must be a single value"
        );
        let text = Cell::from(value.clone()).to_string();
        ensure!(
            text.chars().count() <= self.longest(),
            "must be at most {} characters",
            self.longest()
        );
        ensure!(!text.contains('\0'), "must not hold a NUL character");
        if let Some(Pattern(pattern)) = &self.pattern {
            ensure!(pattern.is_match(&text), "must match {pattern}");
        }
        let listed = |value: &Value| Cell::from(value.clone()).to_string() == text;
        ensure!(
            self.values.is_empty() || self.values.iter().any(listed),
            "must be one of {}",
            json!(self.values)
        );
        Ok(match self.kind {
            ParamType::String => Cell::Text(text),
            ParamType::Boolean => Cell::Bool(text.parse().ok().context("must be true or false")?),
            ParamType::Date => {
                let date = jiff::civil::Date::strptime("%Y-%m-%d", &text).ok();
                // `%Y` would take `24-03-15` for the year 24.
                let date = date.filter(|_| text.find('-') == Some("YYYY".len()));
                Cell::Text(date.context("must be a date, as YYYY-MM-DD")?.to_string())
            }
            ParamType::Integer => {
                let whole = text.strip_suffix(".0").unwrap_or(&text).parse::<i64>().ok();
                self.bounded(
                    whole
                        .context("must be a whole number of at most 64 bits")?
                        .into(),
                )?
            }
            ParamType::Number => self.bounded(text.parse().ok().context("must be a number")?)?,
        })
    }

    fn bounded(&self, number: Number) -> Result<Cell> {
        ensure!(number.as_f64().is_some(), "is too large");
        let compare = |bound: &Number| match (number.as_i64(), bound.as_i64()) {
            (Some(whole), Some(bound)) => Some(whole.cmp(&bound)),
            _ => number.as_f64().partial_cmp(&bound.as_f64()),
        };
        if let Some(min) = &self.min {
            ensure!(
                compare(min).is_some_and(|order| order.is_ge()),
                "must be at least {min}"
            );
        }
        if let Some(max) = &self.max {
            ensure!(
                compare(max).is_some_and(|order| order.is_le()),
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
    /// None if it was left out.
    pub fn text(&self, name: &str) -> Option<String> {
        let (_, value) = self
            .values
            .iter()
            .find(|(given, value)| given == name && *value != Cell::Null)?;
        Some(value.to_string())
    }

    /// The value of a [`Param::count`].
    pub fn count(&self, name: &str) -> usize {
        self.text(name)
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(1)
    }
}
