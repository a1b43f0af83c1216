//! Looks for one figure among the facts.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::identifiers;
use super::rounding::Bounds;
use crate::evidence::facts::{FactIndex, FactKind, NumberFact};
use crate::evidence::figure::{
    Figure, Hedge, Meaning, PartialDate, Quantity, TimeOfDay, Unit, YEARS,
};
use crate::evidence::fixed::{self, Fixed, ONE};
use crate::evidence::{EvidenceItem, ItemOrigin};

/// "The top N" needs no more than enough rows, up to this N.
const MAX_TOP_ROWS: Fixed = 20 * ONE;
/// Places up to "4th" are everyday words, and need no support.
const MAX_FREE_PLACE: i64 = 4;
/// A model can rank rows by eye only in a table of up to this many.
const MAX_RANKED_ROWS: Fixed = 40 * ONE;

/// A search over the facts of all the evidence so far.
#[derive(Clone, Copy)]
pub struct FactSearch<'a> {
    pub(in crate::evidence) items: &'a [EvidenceItem],
    /// The zones in which an answer may give a time.
    pub zones: &'a [TimeZone],
}

/// A fact that supports a number.
#[derive(Clone, Copy)]
pub struct FactMatch<'a> {
    pub(in crate::evidence) item: &'a EvidenceItem,
    pub fact: NumberFact,
    pub written: Quantity,
    /// The fact's value in the unit that the answer uses.
    pub exact: Fixed,
}

/// The fraction that takes a written number to the unit that a fact may be in.
#[derive(Clone, Copy)]
struct Conversion {
    numerator: i128,
    denominator: i128,
    /// The fact is to be in the written unit itself.
    is_same_unit: bool,
}

impl FactMatch<'_> {
    /// Whether arithmetic on the fact makes sense, as it does not on an id or a filter.
    pub fn is_amount(&self) -> bool {
        !matches!(self.fact.kind, FactKind::Label | FactKind::Filter)
    }
}

impl<'a> FactSearch<'a> {
    /// A figure is supported if any of its meanings is, or else if all of its parts are.
    pub fn supports(self, figure: &Figure) -> bool {
        let mut meanings = figure.meanings.iter();
        if meanings.any(|meaning| self.supports_meaning(meaning, figure.hedge)) {
            return true;
        }
        !figure.parts.is_empty() && figure.parts.iter().all(|part| self.supports(part))
    }

    /// Every fact that may be written as this number.
    pub fn matches(self, written: Quantity, hedge: Hedge) -> impl Iterator<Item = FactMatch<'a>> {
        Conversion::all_from(written.unit)
            .flat_map(move |conversion| self.matches_after(conversion, written, hedge))
    }

    pub fn facts(self) -> impl Iterator<Item = &'a FactIndex> {
        self.items.iter().map(|item| &item.facts)
    }

    pub fn has_exactly(self, number: i64) -> bool {
        self.facts()
            .any(|facts| facts.has(fixed::from_whole(number)))
    }

    fn matches_after(
        self,
        conversion: Conversion,
        written: Quantity,
        hedge: Hedge,
    ) -> impl Iterator<Item = FactMatch<'a>> {
        let bounds = Bounds::of(written, hedge);
        let low = conversion.apply(bounds.low);
        let high = conversion.apply(bounds.high);
        let is_converted = !conversion.is_same_unit;
        self.items
            .iter()
            .flat_map(move |item| {
                item.facts
                    .between(low, high)
                    .iter()
                    .map(move |fact| (item, fact))
            })
            .filter(move |(_, fact)| kind_fits(fact, written, hedge, is_converted))
            .filter(move |(_, fact)| unit_fits(fact, written, is_converted))
            .map(move |(item, fact)| FactMatch {
                item,
                fact: *fact,
                written,
                exact: conversion.undo(fact.value),
            })
    }

    fn supports_meaning(self, meaning: &Meaning, hedge: Hedge) -> bool {
        match meaning {
            Meaning::Number(quantity) => {
                let is_top = hedge == Hedge::Rank && quantity.unit == Unit::None;
                self.matches(*quantity, hedge).next().is_some()
                    || (is_top && self.has_top_rows(quantity.value))
            }
            Meaning::Ordinal(place) => self.has_place(*place),
            Meaning::Date(date) => self.has_date(*date),
            Meaning::Time(time) => self.has_time(*time),
            Meaning::Instant(instant) => self.facts().any(|facts| facts.instants.contains(instant)),
            Meaning::Identifier(identifier) => identifiers::is_supported(identifier, self),
        }
    }

    /// "The top 3" needs a result of three rows or more.
    fn has_top_rows(self, rows: Fixed) -> bool {
        rows <= MAX_TOP_ROWS
            && self
                .facts()
                .any(|facts| facts.has_kind_between(FactKind::Count, rows, Fixed::MAX))
    }

    /// An ordinal may be a low rank, a rank among the rows, or a day of the month. Where a result has dates, it
    /// must be one of their days.
    fn has_place(self, place: i64) -> bool {
        if place <= MAX_FREE_PLACE {
            return true;
        }
        self.facts().any(|facts| {
            if facts.dates.is_empty() {
                facts.has_kind_between(FactKind::Count, fixed::from_whole(place), MAX_RANKED_ROWS)
            } else {
                facts.dates.iter().any(|date| date.day == Some(place as i8))
            }
        })
    }

    fn has_date(self, written: PartialDate) -> bool {
        let mut known = self.facts().flat_map(|facts| &facts.dates);
        known.any(|known| date_fits(*known, written))
            || self.has_month_by_its_year(written)
            || self
                .local_times()
                .any(|local| date_fits(local.date().into(), written))
    }

    /// If no lookup has a date, the year and the month may stand in separate fields. Then the year is enough to
    /// support "March 2026".
    fn has_month_by_its_year(self, written: PartialDate) -> bool {
        let (Some(year), None) = (written.year, written.day) else {
            return false;
        };
        let mut lookups = self
            .items
            .iter()
            .filter(|item| item.origin != ItemOrigin::Given);
        lookups.all(|item| item.facts.dates.is_empty()) && self.has_exactly(year.into())
    }

    fn has_time(self, written: TimeOfDay) -> bool {
        for facts in self.facts() {
            if facts.times.iter().any(|known| time_fits(*known, written))
                || has_hour_label(facts, written)
            {
                return true;
            }
        }
        self.local_times()
            .any(|local| time_fits(local.time().into(), written))
    }

    /// Each known instant, in each known zone.
    fn local_times(self) -> impl Iterator<Item = DateTime> {
        let instants = self.facts().flat_map(|facts| &facts.instants);
        instants.flat_map(move |instant| self.zones.iter().map(|zone| zone.to_datetime(*instant)))
    }
}

impl Conversion {
    /// A fact may be in the written unit. It may also be a fraction for a percentage, whole money for cents, or
    /// a measure in its smallest unit.
    fn all_from(unit: Unit) -> impl Iterator<Item = Self> {
        let same = Self {
            numerator: 1,
            denominator: 1,
            is_same_unit: true,
        };
        let other = match unit {
            Unit::Percent | Unit::Cents => Some(Self::to_other_unit(1, 100)),
            Unit::Measure(_, size) => Some(Self::to_other_unit(size.into(), 1)),
            _ => None,
        };
        std::iter::once(same).chain(other)
    }

    fn to_other_unit(numerator: i128, denominator: i128) -> Self {
        Self {
            numerator,
            denominator,
            is_same_unit: false,
        }
    }

    fn apply(self, value: Fixed) -> Fixed {
        value.saturating_mul(self.numerator) / self.denominator
    }

    fn undo(self, value: Fixed) -> Fixed {
        value / self.numerator * self.denominator
    }
}

/// Whether a fact of this kind may be written so.
fn kind_fits(fact: &NumberFact, written: Quantity, hedge: Hedge, is_converted: bool) -> bool {
    let is_exact = fact.value == written.value;
    match fact.kind {
        // A label is never rounded or converted. Up to the size of a year, it is too common to support a price.
        FactKind::Label => {
            let is_common = fact.value <= fixed::from_whole(*YEARS.end());
            !is_converted && is_exact && !(is_common && written.unit == Unit::Money)
        }
        // A number of rows is neither money nor a percentage.
        FactKind::Count => {
            !is_converted && !matches!(written.unit, Unit::Money | Unit::Percent | Unit::Cents)
        }
        // A filter is no finding, so it must be restated as a filter: "the last 30 days", but not "30 visitors".
        FactKind::Filter => {
            let is_restated = match hedge {
                Hedge::Over | Hedge::Under | Hedge::Rank => true,
                Hedge::None => matches!(written.unit, Unit::Measure(..) | Unit::Percent),
                Hedge::About => false,
            };
            is_restated && (is_converted || is_exact)
        }
        FactKind::Converted => is_converted,
        FactKind::Value | FactKind::Sum => true,
    }
}

/// Whether a fact in this unit may be written so.
fn unit_fits(fact: &NumberFact, written: Quantity, is_converted: bool) -> bool {
    if is_converted {
        return match written.unit {
            Unit::Measure(dimension, _) => fact.unit == Unit::Measure(dimension, 1),
            Unit::Cents => matches!(fact.unit, Unit::Money | Unit::None),
            _ => fact.unit == Unit::None,
        };
    }
    match (written.unit, fact.unit) {
        // A number of cents must be called cents, or the asker reads it as a hundred times too much.
        (unit, Unit::Cents) => unit == Unit::Cents,
        // A measure without its unit must keep its digits: "3,900 errors" is no rounding of 3875 ms.
        (Unit::None, Unit::Measure(..)) => (fact.value - written.value).abs() <= written.step / 2,
        (Unit::None, _) | (_, Unit::None) => true,
        (written, known) => written == known,
    }
}

/// Either date may leave out its year. A known month also supports its own first and last days.
pub fn date_fits(known: PartialDate, written: PartialDate) -> bool {
    let year_fits = known.year == written.year || known.year.is_none() || written.year.is_none();
    if known.month != written.month || !year_fits {
        return false;
    }
    match (known.day, written.day) {
        (_, None) => true,
        (Some(known), Some(written)) => known == written,
        (None, Some(day)) => {
            day == 1
                || written
                    .to_date()
                    .is_some_and(|date| date == date.last_of_month())
        }
    }
}

/// A time that is written without seconds may have dropped them, or been rounded up to the next minute.
fn time_fits(known: TimeOfDay, written: TimeOfDay) -> bool {
    let known_second = known.second.unwrap_or(0);
    let minutes_later = written.minute_of_day() - known.minute_of_day();
    match written.second {
        Some(second) => minutes_later == 0 && second == known_second,
        None => minutes_later == 0 || (minutes_later == 1 && known_second >= 30),
    }
}

/// In a result with no times, `{"hour": 14}` is the hour from 14:00 to 15:00, and supports both.
fn has_hour_label(facts: &FactIndex, written: TimeOfDay) -> bool {
    let hour = fixed::from_whole(written.hour.into());
    written.minute == 0
        && facts.times.is_empty()
        && facts.has_kind_between(FactKind::Label, hour - ONE, hour)
}
