//! What one source vouches for: the figures that the model saw in it, and its counts and sums.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tabular::Cell;

use super::fields::{Cents, Field};
use super::figure::{
    Clock, Day, Figure, Meaning, Unit, {self},
};
use super::fixed::{
    Fixed, ONE, {self},
};

/// Seconds since 1970 that fall between 2001 and 2065.
const EPOCHS: RangeInclusive<i64> = 1_000_000_000..=3_000_000_000;

#[derive(Default)]
pub struct Facts {
    /// In order of value, once sealed.
    numbers: Vec<Fact>,
    pub days: Vec<Day>,
    pub clocks: Vec<Clock>,
    pub instants: Vec<Timestamp>,
    /// In order, once sealed.
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Fact {
    pub value: Fixed,
    pub unit: Unit,
    pub role: Role,
    /// The sum of the column that the value is in, or zero.
    pub total: Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Value,
    /// An id or a year: only its exact digits will do.
    Label,
    Count,
    Sum,
    /// A measure in its dimension's smallest unit.
    Converted,
    /// A limit or threshold that the model chose, which an answer may restate as one.
    Filter,
}

impl Facts {
    pub fn add_text(&mut self, text: &str, field: Field) {
        if text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_digit()) {
            return;
        }
        for figure in figure::scan(&figure::plain(text), false) {
            self.add_figure(&figure, field);
        }
    }

    pub fn add_cell(&mut self, cell: &Cell, field: Field, total: Fixed) {
        match cell {
            Cell::Number(number) => self.add_digits(number.as_str(), field, total),
            Cell::Text(text) if text.starts_with(['[', '{']) => match serde_json::from_str(text) {
                Ok(value) => self.add_json(&value, field),
                Err(_) => self.add_text(text, field),
            },
            Cell::Text(text) => {
                let known = self.numbers.len();
                self.add_text(text, field);
                self.numbers[known..]
                    .iter_mut()
                    .for_each(|fact| fact.total = total);
            }
            Cell::Null | Cell::Bool(_) => {}
        }
    }

    pub fn add_json(&mut self, value: &Value, field: Field) {
        let sum = |mut values: serde_json::map::Values| {
            values.try_fold(0, |sum: Fixed, value| {
                sum.checked_add(fixed::parse(value.as_number()?.as_str())?)
            })
        };
        match value {
            Value::Number(number) => self.add_digits(number.as_str(), field, 0),
            Value::String(text) => self.add_text(text, field),
            Value::Array(items) => {
                self.add_count(items.len());
                items.iter().for_each(|item| self.add_json(item, field));
            }
            Value::Object(object) => {
                let currency = value["currency"].as_str().unwrap_or_default();
                let cents = Cents::of(currency, object.contains_key("livemode"));
                let inherit = |key: &str| {
                    let named = match object.get("unit").and_then(Value::as_str) {
                        // `{"value": 90000, "unit": "ms"}`
                        Some(unit) if matches!(key, "value" | "amount" | "total") => {
                            Field::named(unit)
                        }
                        _ => Field::named(key).among(key, cents),
                    };
                    if named == Field::default() && field.unit != Unit::None {
                        field
                    } else {
                        named
                    }
                };
                for (key, value) in object {
                    self.add_text(
                        &key.replace('_', " "),
                        Field {
                            label: true,
                            ..Field::default()
                        },
                    );
                    if !matches!(value, Value::String(text) if text.is_ascii() && !text.contains(char::is_numeric))
                    {
                        self.add_json(value, inherit(key));
                    }
                }
                // A breakdown, such as orders by state.
                if let (Some(total), Some(key)) = (sum(object.values()), object.keys().nth(1)) {
                    self.add_number(total, inherit(key), Role::Sum, 0);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn add_count(&mut self, count: usize) {
        self.add_number(fixed::of(count), Field::default(), Role::Count, 0);
    }

    pub fn add_figure(&mut self, figure: &Figure, field: Field) {
        for meaning in &figure.meanings {
            self.add_meaning(meaning, field);
        }
        figure
            .parts
            .iter()
            .for_each(|part| self.add_figure(part, field));
    }

    pub fn add_meaning(&mut self, meaning: &Meaning, field: Field) {
        match meaning {
            Meaning::Number(quantity) if quantity.unit == Unit::None => {
                self.add_value(quantity.value, field, 0)
            }
            Meaning::Number(quantity) => {
                self.add_number(
                    quantity.value,
                    Field {
                        unit: quantity.unit,
                        ..Field::default()
                    },
                    Role::Value,
                    0,
                );
            }
            Meaning::Ordinal(place) => self.add_label(*place),
            Meaning::Date(day) => self.add_day(*day),
            Meaning::Time(clock) => self.clocks.push(*clock),
            Meaning::Instant(instant) => self.instants.push(*instant),
            Meaning::Name(name) => {
                // `ORD-1042` is order 1042, but the digits of a hash are nothing.
                let runs = || {
                    name.split(|sign: char| !sign.is_ascii_digit())
                        .filter(|run| !run.is_empty())
                };
                if runs().count() <= 3 && (name.contains(['-', '_']) || runs().count() == 1) {
                    runs()
                        .filter_map(|run| run.parse().ok())
                        .for_each(|number| self.add_label(number));
                }
                self.names.push(name.clone());
            }
        }
    }

    pub fn add_day(&mut self, day: Day) {
        if self.days.last().is_none_or(|last| last.year != day.year) {
            day.year
                .into_iter()
                .for_each(|year| self.add_label(year.into()));
        }
        self.days.push(day);
    }

    pub fn add_number(&mut self, value: Fixed, field: Field, role: Role, total: Fixed) {
        let (value, total) = (value.saturating_abs(), total.saturating_abs());
        let mut push = |value, unit, role, total| {
            self.numbers.push(Fact {
                value,
                unit,
                role,
                total,
            })
        };
        push(value, field.unit, role, total);
        match field.unit {
            Unit::Minor => push(value / 100, Unit::Money, role, total / 100),
            Unit::None if field.may_be_minor && value % ONE == 0 => {
                push(value / 100, Unit::Money, role, total / 100)
            }
            Unit::Measure(dimension, size) => {
                let converted = fixed::scale(value, size.into()).into_iter();
                converted
                    .for_each(|value| push(value, Unit::Measure(dimension, 1), Role::Converted, 0));
            }
            _ => {}
        }
        match field.power {
            0 => {}
            ..0 => push(value / 1_000_000, Unit::None, role, 0),
            power => push(
                value.saturating_mul(10_i128.pow(power.unsigned_abs())),
                Unit::None,
                role,
                0,
            ),
        }
    }

    /// Forgets what `other` holds too.
    pub fn remove(&mut self, other: &Self) {
        self.numbers.retain(|fact| {
            let raw = [fact.value, fact.value.saturating_mul(100)];
            let mut raw = raw
                .into_iter()
                .take(if fact.unit == Unit::Money { 2 } else { 1 });
            fact.role == Role::Count || raw.all(|value| other.between(value, value).is_empty())
        });
        self.days.retain(|day| !other.days.contains(day));
        self.clocks.retain(|clock| !other.clocks.contains(clock));
        self.names
            .retain(|name| other.names.binary_search(name).is_err());
    }

    pub fn absorb(&mut self, other: &Self) {
        self.numbers.extend(&other.numbers);
        self.days.extend(&other.days);
        self.clocks.extend(&other.clocks);
        self.names.extend_from_slice(&other.names);
        self.seal();
    }

    /// Makes the facts searchable. Call it after the last addition.
    pub fn seal(&mut self) {
        self.numbers.sort_unstable_by_key(|fact| fact.value);
        self.days.dedup();
        self.names.sort_unstable();
        self.names.dedup();
    }

    pub fn between(&self, low: Fixed, high: Fixed) -> &[Fact] {
        let from = &self.numbers[self.numbers.partition_point(|fact| fact.value < low)..];
        &from[..from.partition_point(|fact| fact.value <= high)]
    }

    fn add_digits(&mut self, digits: &str, field: Field, total: Fixed) {
        match fixed::parse(digits) {
            Some(value) => self.add_value(value, field, total),
            None => self.names.push(digits.trim_start_matches('-').to_owned()),
        }
    }

    fn add_value(&mut self, value: Fixed, field: Field, total: Fixed) {
        self.add_number(
            value,
            field,
            if field.label && value % ONE == 0 {
                Role::Label
            } else {
                Role::Value
            },
            total,
        );
        if value < Fixed::from(*EPOCHS.start()) * ONE {
            return;
        }
        let seconds = [1, 1000]
            .into_iter()
            .find_map(|per| fixed::whole(value / per / ONE * ONE, EPOCHS));
        if let Some(instant) = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()) {
            let utc = TimeZone::UTC.to_datetime(instant);
            self.add_day(utc.date().into());
            self.clocks.push(utc.time().into());
            self.instants.push(instant);
        }
    }

    fn add_label(&mut self, number: i64) {
        self.add_number(Fixed::from(number) * ONE, Field::default(), Role::Label, 0);
    }
}
