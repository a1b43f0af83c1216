//! The SQLite type that suits a column's values.

use crate::CellRef;
use crate::numbers::{self, Decimal};

/// The declared type of [`ColumnType::LongIds`], by which a result knows to give them back as numbers.
pub(crate) const LONG_IDS_TYPE: &str = "DECIMAL_TEXT";
/// Nothing that is counted has this many digits.
const MIN_LONG_ID_DIGITS: usize = 16;

/// How a column is stored. Where it can, the type lets both `= '7'` and `= 7` match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Integer,
    Real,
    Text,
    /// Whole numbers past 64 bits, which are held as text so that one can be looked up exactly.
    LongIds,
    /// Text such as `1.1` and `1.10`, which sorts by value, or part by part in a column such as `Version`.
    Keys,
    /// Amounts that could not be made numbers, such as dollars and euros together.
    AmountsAsText,
    /// Numbers with fractions, and some text that is nothing like a number.
    RealWithText,
    /// Numbers and text, each as it came.
    Mixed,
    /// It holds only nulls.
    Empty,
}

/// What has been seen of a column so far.
#[derive(Clone, Default)]
pub struct ColumnTally {
    has_text: bool,
    /// Text other than an amount with a unit or with grouped thousands.
    has_other_text: bool,
    has_number: bool,
    has_fraction: bool,
    has_past_64_bits: bool,
    /// A number that is short, negative or has a fraction.
    has_other_than_long_id: bool,
}

impl ColumnType {
    pub(crate) fn declared(self) -> &'static str {
        match self {
            Self::Integer => "INTEGER",
            Self::Real | Self::RealWithText => "REAL",
            Self::Text | Self::Keys | Self::AmountsAsText => "TEXT",
            Self::LongIds => LONG_IDS_TYPE,
            Self::Mixed | Self::Empty => "",
        }
    }

    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::Real | Self::RealWithText)
    }

    pub(crate) fn has_amounts_as_text(self) -> bool {
        matches!(self, Self::AmountsAsText | Self::RealWithText | Self::Mixed)
    }
}

impl ColumnTally {
    pub fn add(&mut self, cell: CellRef<'_>) {
        match cell {
            CellRef::Null => {}
            CellRef::Bool(_) => self.add_number("1"),
            CellRef::Number(digits) => self.add_number(digits),
            CellRef::Text(text) => {
                self.has_text = true;
                self.has_other_text = self.has_other_text || !is_formatted_amount(text);
            }
        }
    }

    pub fn column_type(&self) -> ColumnType {
        match (self.has_text, self.has_number) {
            (true, true) => ColumnType::Mixed,
            (true, false) if self.has_other_text => ColumnType::Text,
            (true, false) => ColumnType::AmountsAsText,
            (false, false) => ColumnType::Empty,
            (false, true) if self.has_past_64_bits && !self.has_other_than_long_id => {
                ColumnType::LongIds
            }
            (false, true) if self.has_fraction => ColumnType::Real,
            (false, true) => ColumnType::Integer,
        }
    }

    /// As [`Self::add`], for a number that is known to be short.
    pub(crate) fn add_short_number(&mut self, has_fraction: bool) {
        self.has_number = true;
        self.has_other_than_long_id = true;
        self.has_fraction = self.has_fraction || has_fraction;
    }

    fn add_number(&mut self, digits: &str) {
        self.has_number = true;
        if digits
            .bytes()
            .any(|byte| matches!(byte, b'.' | b'e' | b'E'))
        {
            self.has_fraction = true;
            self.has_other_than_long_id = true;
        } else if digits.len() < MIN_LONG_ID_DIGITS || digits.starts_with('-') {
            self.has_other_than_long_id = true;
        } else if digits.parse::<i64>().is_err() {
            self.has_past_64_bits = true;
        }
    }
}

fn is_formatted_amount(text: &str) -> bool {
    let mut readings = Decimal::ALL
        .into_iter()
        .filter_map(|decimal| numbers::amount(text, decimal));
    readings.any(|amount| amount.unit.is_some() || text.contains(','))
        || numbers::is_rough_amount(text)
}
