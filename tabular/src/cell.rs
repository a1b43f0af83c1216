//! One value of a table.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

/// One value. A number is held as its decimal digits, never as a float.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub enum Cell {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
}

/// A [`Cell`] that is borrowed from wherever its text lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellRef<'a> {
    Null,
    Bool(bool),
    /// Digits as JSON writes them.
    Number(&'a str),
    Text(&'a str),
}

impl Cell {
    pub fn borrowed(&self) -> CellRef<'_> {
        match self {
            Self::Null => CellRef::Null,
            Self::Bool(flag) => CellRef::Bool(*flag),
            Self::Number(number) => CellRef::Number(number.as_str()),
            Self::Text(text) => CellRef::Text(text),
        }
    }
}

impl<'a> CellRef<'a> {
    pub fn as_text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_digits(self) -> Option<&'a str> {
        match self {
            Self::Number(digits) => Some(digits),
            _ => None,
        }
    }
}

impl From<CellRef<'_>> for Cell {
    fn from(cell: CellRef<'_>) -> Self {
        match cell {
            CellRef::Null => Self::Null,
            CellRef::Bool(flag) => Self::Bool(flag),
            CellRef::Number(digits) => digits
                .parse()
                .map_or_else(|_| Self::Text(digits.into()), Self::Number),
            CellRef::Text(text) => Self::Text(text.into()),
        }
    }
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(flag),
            Value::Number(number) => Self::Number(number),
            Value::String(text) => Self::Text(text),
            nested => Self::Text(nested.to_string()),
        }
    }
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Null => Self::Null,
            Cell::Bool(flag) => Self::Bool(flag),
            Cell::Number(number) => Self::Number(number),
            Cell::Text(text) => Self::String(text),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.borrowed().fmt(f)
    }
}

impl fmt::Display for CellRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(text) | Self::Text(text) => text.fmt(f),
        }
    }
}
