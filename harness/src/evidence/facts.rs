//! What one text or result vouches for: the figures that the model saw in it, and its counts and sums.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use tabular::CellRef;

use super::fields::{FieldHints, InCents};
use super::figure::{self, Dimension, Figure, Meaning, PartialDate, TimeOfDay, Unit};
use super::fixed::{self, Fixed, ONE};

/// Seconds since 1970 that fall between 2001 and 2065.
const UNIX_TIMES: RangeInclusive<i64> = 1_000_000_000..=3_000_000_000;
/// An identifier with more runs of digits than this is a hash or the like.
const MAX_DIGIT_RUNS_IN_ID: usize = 3;
const MAX_INTERVAL_BYTES: usize = 40;

/// The numbers, dates, times and identifiers of one text or result. Call [`Self::sort`] before a search.
#[derive(Default)]
pub struct FactIndex {
    /// In order of value, once sorted.
    numbers: Vec<NumberFact>,
    pub dates: Vec<PartialDate>,
    pub times: Vec<TimeOfDay>,
    pub instants: Vec<Timestamp>,
    /// In order, once sorted.
    pub identifiers: Vec<String>,
}

/// One number that an answer may state, without its sign.
#[derive(Clone, Copy, Debug)]
pub struct NumberFact {
    pub value: Fixed,
    pub unit: Unit,
    pub kind: FactKind,
    /// The sum of the column that the value is in, or zero.
    pub column_sum: Fixed,
    pub place: Option<FactPlace>,
}

/// Where a number stands among the evidence's tables.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FactPlace {
    pub table: u16,
    /// None for the column's sum.
    pub row: Option<u16>,
    pub column: u16,
}

/// What a number stands for, which decides how an answer may use it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FactKind {
    Value,
    /// An id or a year: only its exact digits will do.
    Label,
    /// The number of rows or items.
    Count,
    /// The sum of a column, or of an object's values.
    Sum,
    /// A measure in its dimension's smallest unit.
    Converted,
    /// A limit or threshold that the model chose, which an answer may restate as one.
    Filter,
}

impl FactIndex {
    pub fn add_text(&mut self, text: &str, hints: FieldHints) {
        if text.is_ascii() && !figure::has_digit(text) {
            return;
        }
        if let Some(milliseconds) = length_of_interval(text) {
            let hints = FieldHints::with_unit(Unit::Measure(Dimension::Time, 1));
            self.add_number(milliseconds, hints, FactKind::Converted, 0);
        }
        for figure in figure::scan(&figure::normalize(text), false) {
            self.add_figure(&figure, hints);
        }
    }

    pub fn add_cell(&mut self, cell: CellRef, hints: FieldHints, column_sum: Fixed) {
        match cell {
            CellRef::Number(digits) => self.add_digits(digits, hints, column_sum),
            CellRef::Text(text) if text.starts_with(['[', '{']) => match serde_json::from_str(text)
            {
                Ok(value) => self.add_json(&value, hints),
                Err(_) => self.add_text(text, hints),
            },
            CellRef::Text(text) => {
                let first_new = self.numbers.len();
                self.add_text(text, hints);
                for fact in &mut self.numbers[first_new..] {
                    fact.column_sum = column_sum;
                }
            }
            CellRef::Null | CellRef::Bool(_) => {}
        }
    }

    /// Marks all the numbers that `add` adds as being from one place.
    pub fn add_from(&mut self, place: FactPlace, add: impl FnOnce(&mut Self)) {
        let first_new = self.numbers.len();
        add(self);
        for fact in &mut self.numbers[first_new..] {
            fact.place = Some(place);
        }
    }

    /// Adds each of these values as whole money. With `is_sure`, they may no longer be written as they stand.
    pub fn read_as_cents(&mut self, is_meant: impl Fn(&NumberFact) -> bool, is_sure: bool) {
        let mut added = Vec::new();
        for fact in &mut self.numbers {
            if fact.unit == Unit::None
                && matches!(fact.kind, FactKind::Value | FactKind::Sum)
                && is_meant(fact)
            {
                added.push(NumberFact {
                    value: fact.value / 100,
                    unit: Unit::Money,
                    column_sum: fact.column_sum / 100,
                    ..*fact
                });
                if is_sure {
                    fact.unit = Unit::Cents;
                }
            }
        }
        self.numbers.append(&mut added);
        self.sort();
    }

    pub fn add_json(&mut self, value: &Value, hints: FieldHints) {
        match value {
            Value::Number(number) => self.add_digits(number.as_str(), hints, 0),
            Value::String(text) => self.add_text(text, hints),
            Value::Array(items) => {
                self.add_count(items.len());
                for item in items {
                    self.add_json(item, hints);
                }
            }
            Value::Object(object) => self.add_object(object, hints),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn add_count(&mut self, count: usize) {
        self.add_number(
            fixed::from_count(count),
            FieldHints::default(),
            FactKind::Count,
            0,
        );
    }

    pub fn add_figure(&mut self, figure: &Figure, hints: FieldHints) {
        for meaning in &figure.meanings {
            self.add_meaning(meaning, hints);
        }
        for part in &figure.parts {
            self.add_figure(part, hints);
        }
    }

    pub fn add_meaning(&mut self, meaning: &Meaning, hints: FieldHints) {
        match meaning {
            Meaning::Number(quantity) if quantity.unit == Unit::None => {
                self.add_value(quantity.value, hints, 0);
            }
            // A unit that is written beside the number counts for more than the field's name.
            Meaning::Number(quantity) => {
                let hints = FieldHints::with_unit(quantity.unit);
                self.add_number(quantity.value, hints, FactKind::Value, 0);
            }
            Meaning::Ordinal(place) => self.add_label(*place),
            Meaning::Date(date) => self.add_date(*date),
            Meaning::Time(time) => self.times.push(*time),
            Meaning::Instant(instant) => self.instants.push(*instant),
            Meaning::Identifier(identifier) => self.add_identifier(identifier),
        }
    }

    /// Also adds the year, which an answer may name alone. A run of dates in one year adds it once.
    pub fn add_date(&mut self, date: PartialDate) {
        if let Some(year) = date.year
            && self.dates.last().is_none_or(|last| last.year != date.year)
        {
            self.add_label(year.into());
        }
        if let Some(year) = date.next_year_of_season() {
            self.add_label(year.into());
        }
        self.dates.push(date);
    }

    /// Adds the number as it stands, and again in each other unit or scale that the hints imply.
    pub fn add_number(
        &mut self,
        value: Fixed,
        hints: FieldHints,
        kind: FactKind,
        column_sum: Fixed,
    ) {
        let value = value.saturating_abs();
        let column_sum = column_sum.saturating_abs();
        self.numbers.push(NumberFact {
            value,
            unit: hints.unit,
            kind,
            column_sum,
            place: None,
        });

        let may_be_cents = hints.unit == Unit::None && hints.may_be_cents && value % ONE == 0;
        if hints.unit == Unit::Cents || may_be_cents {
            self.numbers.push(NumberFact {
                value: value / 100,
                unit: Unit::Money,
                kind,
                column_sum: column_sum / 100,
                place: None,
            });
        }

        if let Unit::Measure(dimension, size) = hints.unit
            && let Some(value) = fixed::scale(value, size.into())
        {
            self.numbers.push(NumberFact {
                value,
                unit: Unit::Measure(dimension, 1),
                kind: FactKind::Converted,
                column_sum: 0,
                place: None,
            });
        }

        if hints.power != 0 {
            let factor = 10_i128.pow(hints.power.unsigned_abs());
            let value = if hints.power < 0 {
                value / factor
            } else {
                value.saturating_mul(factor)
            };
            self.numbers.push(NumberFact {
                value,
                unit: Unit::None,
                kind,
                column_sum: 0,
                place: None,
            });
        }
    }

    /// Forgets what `other` holds too. Counts stay, since the host made them.
    pub fn remove(&mut self, other: &Self) {
        self.numbers.retain(|fact| {
            // An amount of money may have been derived from a number of cents.
            let has_its_cents =
                || fact.unit == Unit::Money && other.has(fact.value.saturating_mul(100));
            fact.kind == FactKind::Count || !(other.has(fact.value) || has_its_cents())
        });
        self.dates.retain(|date| !other.dates.contains(date));
        self.times.retain(|time| !other.times.contains(time));
        self.identifiers
            .retain(|identifier| !other.has_identifier(identifier));
    }

    /// Forgets its counts and sums.
    pub fn forget_totals(&mut self) {
        self.numbers
            .retain(|fact| !matches!(fact.kind, FactKind::Count | FactKind::Sum));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.numbers.extend(&other.numbers);
        self.dates.extend(&other.dates);
        self.times.extend(&other.times);
        self.identifiers.extend_from_slice(&other.identifiers);
        self.sort();
    }

    /// Makes the facts searchable. Call it after the last addition.
    pub fn sort(&mut self) {
        self.numbers.sort_unstable_by_key(|fact| fact.value);
        self.dates.dedup();
        self.identifiers.sort_unstable();
        self.identifiers.dedup();
    }

    /// The numbers from `low` to `high`, both included.
    pub fn between(&self, low: Fixed, high: Fixed) -> &[NumberFact] {
        let start = self.numbers.partition_point(|fact| fact.value < low);
        let rest = &self.numbers[start..];
        &rest[..rest.partition_point(|fact| fact.value <= high)]
    }

    pub fn has(&self, value: Fixed) -> bool {
        !self.between(value, value).is_empty()
    }

    pub fn has_kind_between(&self, kind: FactKind, low: Fixed, high: Fixed) -> bool {
        self.between(low, high).iter().any(|fact| fact.kind == kind)
    }

    pub fn has_identifier(&self, identifier: &str) -> bool {
        self.identifiers
            .binary_search_by(|known| known.as_str().cmp(identifier))
            .is_ok()
    }

    fn add_object(&mut self, object: &Map<String, Value>, parent: FieldHints) {
        let currency = object.get("currency").and_then(Value::as_str);
        let in_cents = InCents::of(
            currency.unwrap_or_default(),
            object.contains_key("livemode"),
        );
        for (key, value) in object {
            self.add_text(&key.replace('_', " "), FieldHints::LABEL);
            // Reading a key's hints takes time, so text with no figure in it is passed over.
            let has_no_figure = value
                .as_str()
                .is_some_and(|text| text.is_ascii() && !figure::has_digit(text));
            if !has_no_figure {
                self.add_json(value, hints_of_key(object, key, in_cents, parent));
            }
        }
        // An object of two or more numbers is a breakdown, such as orders by state, and may be totalled.
        if let Some(second_key) = object.keys().nth(1)
            && let Some(sum) = sum_of_values(object)
        {
            let hints = hints_of_key(object, second_key, in_cents, parent);
            self.add_number(sum, hints, FactKind::Sum, 0);
        }
    }

    /// `ORD-1042` also supports "order 1042". The digits of a hash support nothing.
    fn add_identifier(&mut self, identifier: &str) {
        let runs = figure::digit_runs(identifier).count();
        if runs == 1 || (runs <= MAX_DIGIT_RUNS_IN_ID && identifier.contains(['-', '_'])) {
            for run in figure::digit_runs(identifier) {
                if let Ok(number) = run.parse() {
                    self.add_label(number);
                }
            }
        }
        self.identifiers.push(identifier.to_owned());
    }

    /// A number that is too large to reckon with is kept as an identifier.
    fn add_digits(&mut self, digits: &str, hints: FieldHints, column_sum: Fixed) {
        match fixed::parse(digits) {
            Some(value) => self.add_value(value, hints, column_sum),
            None => self
                .identifiers
                .push(digits.trim_start_matches('-').to_owned()),
        }
    }

    fn add_value(&mut self, value: Fixed, hints: FieldHints, column_sum: Fixed) {
        let kind = if hints.is_label && value % ONE == 0 {
            FactKind::Label
        } else {
            FactKind::Value
        };
        self.add_number(value, hints, kind, column_sum);
        if let Some(instant) = as_unix_time(value) {
            let utc = TimeZone::UTC.to_datetime(instant);
            self.add_date(utc.date().into());
            self.times.push(utc.time().into());
            self.instants.push(instant);
        }
    }

    fn add_label(&mut self, number: i64) {
        self.add_number(
            fixed::from_whole(number),
            FieldHints::default(),
            FactKind::Label,
            0,
        );
    }
}

/// A unit comes from the key, from a sibling as in `{"value": 90000, "unit": "ms"}`, or else from the parent.
fn hints_of_key(
    object: &Map<String, Value>,
    key: &str,
    in_cents: InCents,
    parent: FieldHints,
) -> FieldHints {
    let own = match object.get("unit").and_then(Value::as_str) {
        Some(unit) if matches!(key, "value" | "amount" | "total") => FieldHints::from_name(unit),
        _ => FieldHints::from_name(key).in_record(key, in_cents),
    };
    if own == FieldHints::default() && parent.unit != Unit::None {
        parent
    } else {
        own
    }
}

/// `None` unless every value is a number.
fn sum_of_values(object: &Map<String, Value>) -> Option<Fixed> {
    let mut sum: Fixed = 0;
    for value in object.values() {
        sum = sum.checked_add(fixed::parse(value.as_number()?.as_str())?)?;
    }
    Some(sum)
}

/// The instant, if the number is a plausible Unix time in seconds or in milliseconds.
fn as_unix_time(value: Fixed) -> Option<Timestamp> {
    // Most numbers end here, before any slow division.
    if value < fixed::from_whole(*UNIX_TIMES.start()) {
        return None;
    }
    let whole = i64::try_from(value / ONE).ok()?;
    let seconds = [whole, whole / 1000]
        .into_iter()
        .find(|seconds| UNIX_TIMES.contains(seconds))?;
    Timestamp::from_second(seconds).ok()
}

/// The milliseconds in an interval as ISO 8601 or PostgreSQL writes one: `P1DT12H` or `1 day 12:00:00`.
fn length_of_interval(text: &str) -> Option<Fixed> {
    let may_be_one =
        text.len() <= MAX_INTERVAL_BYTES && (text.starts_with('P') || text.contains(" day"));
    let span: jiff::Span = may_be_one.then(|| text.parse().ok())??;
    let length = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .ok()?;
    fixed::scale(ONE, length.as_millis())
}
