//! A bound that an answer states, such as "more than 50".

use super::binding::IndexedTable;
use crate::evidence::fields::FieldHints;
use crate::evidence::figure::{Figure, Hedge, Unit};
use crate::evidence::fixed::Fixed;

/// A figure with "over", "under" or the like.
#[derive(Clone, Copy)]
pub struct Threshold {
    value: Fixed,
    unit: Unit,
    is_floor: bool,
}

impl Threshold {
    pub fn of(figure: &Figure) -> Option<Self> {
        let quantity = figure.quantities().next()?;
        let is_floor = match figure.hedge {
            Hedge::Over => true,
            Hedge::Under => false,
            _ => return None,
        };
        Some(Self {
            value: quantity.value,
            unit: quantity.unit,
            is_floor,
        })
    }

    /// Whether the column's values can be set against it as they stand.
    pub fn suits(self, table: &IndexedTable, column: usize) -> bool {
        let hints = FieldHints::from_name(&table.source.table.columns[column]);
        let is_same_unit = matches!(self.unit, Unit::None | Unit::Money) || self.unit == hints.unit;
        // A bound outside all the values is more likely in another unit, or about another measure.
        let mut values = table.values_of(column).map(|(_, value)| value);
        let is_in_scale = values.any(|value| value <= self.value * 2 && self.value <= value * 2);
        is_same_unit && hints.power == 0 && is_in_scale
    }

    /// "At least 50" and "over 50" are read alike, so the bound itself neither meets nor misses it.
    pub fn is_surely_missed_by(self, value: Fixed) -> bool {
        if self.is_floor {
            value < self.value
        } else {
            value > self.value
        }
    }

    /// How many of the values meet it, without and with those that equal it.
    pub fn counts(self, values: impl Iterator<Item = Fixed>) -> [usize; 2] {
        let met: Vec<Fixed> = values
            .filter(|value| !self.is_surely_missed_by(*value))
            .collect();
        [
            met.iter().filter(|value| **value != self.value).count(),
            met.len(),
        ]
    }
}
