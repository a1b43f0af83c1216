//! Which units arithmetic may mix, and how one becomes another.

use crate::evidence::figure::{Dimension, Unit};
use crate::evidence::fixed::{self, Fixed};

/// A unit without its size: cents and dollars are one kind, and so are seconds and hours.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnitKind {
    None,
    Percent,
    Times,
    Money,
    Measure(Dimension),
}

impl UnitKind {
    pub fn of(unit: Unit) -> Self {
        match unit {
            Unit::None => Self::None,
            Unit::Percent => Self::Percent,
            Unit::Times => Self::Times,
            Unit::Money | Unit::Cents => Self::Money,
            Unit::Measure(dimension, _) => Self::Measure(dimension),
        }
    }
}

/// Units of one kind are compatible. So is a bare number with anything but a percentage, since "from 12 to
/// 15 minutes" and "1,200 against 900 kr." name their unit only once.
pub fn are_compatible(a: Unit, b: Unit) -> bool {
    match (UnitKind::of(a), UnitKind::of(b)) {
        (UnitKind::None, other) | (other, UnitKind::None) => other != UnitKind::Percent,
        (a, b) => a == b,
    }
}

pub fn convert(value: Fixed, from: Unit, to: Unit) -> Option<Fixed> {
    match (from, to) {
        (Unit::Measure(a, from_size), Unit::Measure(b, to_size)) if a == b => {
            Some(fixed::scale(value, from_size.into())? / i128::from(to_size))
        }
        (Unit::Cents, Unit::Money) => Some(value / 100),
        (Unit::Money, Unit::Cents) => fixed::scale(value, 100),
        // The difference of two percentages may be written bare, as in "2.5 points".
        (Unit::Percent, Unit::None) => Some(value),
        _ if are_compatible(from, to) => Some(value),
        _ => None,
    }
}
