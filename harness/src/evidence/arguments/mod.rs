//! What the model put into a call: filters that an answer may restate, and literals that prove nothing.

pub(super) mod sql;
mod sql_visitor;

use std::borrow::Cow;

use serde_json::Value;

use self::sql::{Item, Select, Usage};
use crate::evidence::check::support::Support;
use crate::evidence::facts::{Facts, Role};
use crate::evidence::fields::{Field, is_limit};
use crate::evidence::figure::{
    Meaning, Quantity, Unit, {self},
};
use crate::evidence::fixed::{
    ONE, {self},
};

/// Factors that convert units, and so are nobody's invention.
const CONSTANTS: [usize; 14] = [
    0, 1, 7, 12, 24, 60, 100, 365, 1000, 1024, 3600, 60_000, 86_400, 1_000_000,
];

#[derive(Default)]
pub struct Call {
    pub filters: Facts,
    /// Figures with no support that the result may hand back.
    pub invented: Facts,
    /// The unsupported literals that a query selects, as written.
    pub selected: Vec<String>,
    /// The names that a query uses, in lower case.
    pub names: Vec<String>,
    /// Columns whose name does not tell what they hold. `None` marks one made from invented figures.
    columns: Vec<(String, Option<Field>)>,
    /// A query of invented figures that reads no table.
    baseless: bool,
    /// The arguments that cap the rows.
    limits: Vec<(String, Value)>,
}

impl Call {
    pub fn read(arguments: &Value, support: Support) -> Self {
        let mut call = Self::default();
        call.argument("", arguments, support);
        call.filters.seal();
        call.invented.seal();
        call
    }

    /// What a column of the result holds, or `None` if it vouches for nothing.
    pub fn column(&self, name: &str) -> Option<Field> {
        let known = self
            .columns
            .iter()
            .find(|(known, _)| is_same_name(known, name));
        known
            .map_or_else(|| Some(Field::named(name)), |(_, field)| *field)
            .filter(|_| !self.baseless)
    }

    /// The JSON without the fields that only repeat the call's limit.
    pub fn without_echoes<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        let Some(object) = value.as_object().filter(|_| !self.limits.is_empty()) else {
            return Cow::Borrowed(value);
        };
        let own = object.iter().filter(|field| {
            !self
                .limits
                .iter()
                .any(|(name, limit)| (name, limit) == *field)
        });
        Cow::Owned(
            own.map(|(name, value)| (name.clone(), self.without_echoes(value).into_owned()))
                .collect(),
        )
    }

    fn argument(&mut self, name: &str, value: &Value, support: Support) {
        if value.is_number() && is_limit(name) && name != "count" {
            self.limits.push((name.to_owned(), value.clone()));
        }
        match value {
            Value::Object(object) => object
                .iter()
                .for_each(|(name, value)| self.argument(name, value, support)),
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.argument(name, item, support)),
            Value::String(text) if sql::is_select(text) => self.query(Select::read(text), support),
            Value::String(text) => self.filter(name, text, Some(support)),
            Value::Number(number) => self.filter(name, number.as_str(), Some(support)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// `echoes` is given where the server may repeat the argument in its result.
    fn filter(&mut self, name: &str, text: &str, echoes: Option<Support>) {
        let field = Field::named(name);
        for figure in figure::scan(text, true) {
            for meaning in &figure.meanings {
                match meaning {
                    Meaning::Number(quantity)
                        if !field.label && fixed::whole(quantity.value, 1900..=2100).is_none() =>
                    {
                        self.filters
                            .add_number(quantity.value, field, Role::Filter, 0);
                        // A small number in a result is more likely its own than an echo.
                        let stands_out = quantity.value > 100 * ONE || quantity.step < ONE;
                        if !stands_out && !is_limit(name) {
                            // `zone 3`
                            self.filters.add_number(
                                quantity.value,
                                Field::default(),
                                Role::Label,
                                0,
                            );
                        }
                        if stands_out
                            && !is_limit(name)
                            && echoes.is_some_and(|support| !support.holds(&figure))
                        {
                            self.invented.add_number(
                                quantity.value,
                                Field::default(),
                                Role::Value,
                                0,
                            );
                        }
                    }
                    Meaning::Date(day) => {
                        // `before 1 April` is `up to 31 March`.
                        let eve = day
                            .date()
                            .and_then(|date| date.yesterday().ok())
                            .filter(|_| day.day == Some(1));
                        eve.map(Into::into)
                            .into_iter()
                            .chain([*day])
                            .for_each(|day| self.filters.add_day(day));
                    }
                    _ => self.filters.add_meaning(
                        meaning,
                        Field {
                            label: true,
                            ..Field::default()
                        },
                    ),
                }
            }
        }
    }

    fn query(&mut self, select: Select, support: Support) {
        for (column, literal) in &select.filters {
            self.filter(column, literal, None);
        }
        self.filters.seal();
        let known = self.columns.len();
        for item in &select.items {
            let field = if self.invents(item, support) {
                None
            } else {
                Some(inherited(item))
            };
            self.columns.push((item.name.to_owned(), field));
        }
        // What is worked out from an invented column is invented too, however deep the subqueries.
        for _ in 0..4 {
            let invented: Vec<_> = self
                .columns
                .iter()
                .filter(|(_, field)| field.is_none())
                .map(|(name, _)| name.clone())
                .collect();
            for (item, (_, field)) in select.items.iter().zip(&mut self.columns[known..]) {
                field.take_if(|_| {
                    item.columns
                        .iter()
                        .any(|column| invented.iter().any(|name| name == column))
                });
            }
        }
        let reads = select.items.iter().any(|item| !item.columns.is_empty());
        self.baseless = !reads && self.columns.iter().all(|(_, field)| field.is_none());
        self.names = select.names;
    }

    /// Notes the item's unsupported literals. Returns whether its values are made from them.
    fn invents(&mut self, item: &Item, support: Support) -> bool {
        let mut invents = false;
        for literal in &item.literals {
            let is_constant = |value| {
                CONSTANTS
                    .iter()
                    .any(|constant| fixed::of(*constant) == value)
            };
            let value = fixed::parse(&literal.text);
            let harmless = match literal.usage {
                Usage::Setting => {
                    !item.columns.is_empty() || value.is_some_and(|v| is_constant(v) || v < 7 * ONE)
                }
                Usage::Alone | Usage::Added => {
                    value.is_some_and(|value| value == 0 || value == ONE)
                }
            };
            if harmless {
                continue;
            }
            // `CASE WHEN age < 20 THEN '10-19'` names a band after its bounds.
            let is_bound = |found: Quantity| {
                value.is_none()
                    && (found.value == 0
                        || !self
                            .filters
                            .between(found.value - ONE, found.value + ONE)
                            .is_empty())
            };
            let figures = figure::scan(&literal.text, value.is_some());
            let unsupported = figures
                .iter()
                .filter(|figure| !support.holds(figure) && !figure.quantities().any(is_bound));
            for figure in unsupported {
                self.invented.add_figure(figure, Field::default());
                self.selected
                    .push(literal.text[figure.span.clone()].to_owned());
                invents |=
                    value.is_some() && (item.columns.is_empty() || literal.usage == Usage::Added);
            }
        }
        invents
    }
}

/// `sum(total_cents) AS total` is still in cents, and `total_cents / 100.0` is not.
fn inherited(item: &Item) -> Field {
    let is_alias = item
        .name
        .chars()
        .all(|sign| sign.is_alphanumeric() || matches!(sign, '_' | ' '));
    let named = if is_alias {
        Field::named(&item.name)
    } else {
        Field::default()
    };
    if named.unit != Unit::None || item.rescales {
        return named;
    }
    let units = item.columns.iter().map(|column| Field::named(column).unit);
    Field {
        unit: units
            .into_iter()
            .find(|unit| *unit != Unit::None)
            .unwrap_or_default(),
        ..named
    }
}

/// A column without an alias is named by its expression, which the parser may have spaced in another way.
fn is_same_name(one: &str, other: &str) -> bool {
    let letters = |name| {
        str::bytes(name)
            .filter(|byte| !byte.is_ascii_whitespace())
            .map(|byte| byte.to_ascii_lowercase())
    };
    letters(one).eq(letters(other))
}
