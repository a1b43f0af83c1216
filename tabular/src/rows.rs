//! A table's rows, packed so that they take little more room than their text.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Cell, CellRef};

/// The low bits of a cell's entry say what kind it is, and the rest where its text ends.
const KIND_BITS: u32 = 2;
const NULL: u32 = 0;
const BOOL: u32 = 1;
const NUMBER: u32 = 2;
const TEXT: u32 = 3;

/// Rows of cells. All are as wide as the widest, since a shorter one ends in nulls.
///
/// They can hold 1 GiB of text, which is over every limit on what is read into them.
#[derive(Clone, Default)]
pub struct Rows {
    text: String,
    cells: Vec<u32>,
    /// For each row, how many cells there are up to its end.
    row_ends: Vec<u32>,
    width: usize,
}

/// One of some [`Rows`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    rows: &'a Rows,
    first: usize,
    end: usize,
}

impl Rows {
    /// Reads a JSON array of arrays that are all of one length, without building its tree.
    pub fn from_json(json: &str) -> Option<Self> {
        let mut rows = Self::default();
        for row in serde_json::from_str::<Vec<&RawValue>>(json).ok()? {
            let cells: Vec<&RawValue> = serde_json::from_str(row.get()).ok()?;
            if !rows.is_empty() && cells.len() != rows.width {
                return None;
            }
            for cell in cells {
                match cell.get().as_bytes() {
                    [b'-' | b'0'..=b'9', ..] => rows.push_cell(CellRef::Number(cell.get())),
                    _ => rows.push_cell(serde_json::from_str::<Cell>(cell.get()).ok()?.borrowed()),
                }
            }
            rows.end_row();
        }
        rows.shrink_to_fit();
        Some(rows)
    }

    pub fn len(&self) -> usize {
        self.row_ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.row_ends.is_empty()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The size of all its cells' text.
    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// It panics past the last row, as a slice does.
    pub fn row(&self, at: usize) -> Row<'_> {
        Row {
            rows: self,
            first: self.cells_before_row(at),
            end: self.row_ends[at] as usize,
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Row<'_>> + ExactSizeIterator + Clone {
        (0..self.len()).map(|at| self.row(at))
    }

    /// Every cell, row by row.
    pub fn cells(&self) -> impl Iterator<Item = CellRef<'_>> {
        self.iter().flat_map(Row::cells)
    }

    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = CellRef<'a>>) {
        for cell in cells {
            self.push_cell(cell);
        }
        self.end_row();
    }

    pub fn push_owned(&mut self, cells: &[Cell]) {
        self.push(cells.iter().map(Cell::borrowed));
    }

    /// Adds to the row that [`Self::end_row`] will end.
    pub fn push_cell(&mut self, cell: CellRef<'_>) {
        let (kind, text) = match cell {
            CellRef::Null => (NULL, ""),
            CellRef::Bool(true) => (BOOL, "1"),
            CellRef::Bool(false) => (BOOL, ""),
            CellRef::Number(digits) => (NUMBER, digits),
            CellRef::Text(text) => (TEXT, text),
        };
        self.text.push_str(text);
        let end =
            u32::try_from(self.text.len() << KIND_BITS).expect("rows hold under 1 GiB of text");
        self.cells.push(end | kind);
    }

    pub fn end_row(&mut self) {
        self.width = self
            .width
            .max(self.cells.len() - self.cells_before_row(self.len()));
        self.row_ends
            .push(u32::try_from(self.cells.len()).expect("rows hold under 4 billion cells"));
    }

    /// Keeps the first rows, and drops any that is not ended.
    pub fn truncate(&mut self, rows: usize) {
        self.row_ends.truncate(rows);
        self.cells.truncate(self.cells_before_row(self.len()));
        self.text.truncate(self.text_before_cell(self.cells.len()));
    }

    pub fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.cells.shrink_to_fit();
        self.row_ends.shrink_to_fit();
    }

    fn cells_before_row(&self, row: usize) -> usize {
        row.checked_sub(1)
            .map_or(0, |above| self.row_ends[above] as usize)
    }

    fn text_before_cell(&self, cell: usize) -> usize {
        cell.checked_sub(1)
            .map_or(0, |before| (self.cells[before] >> KIND_BITS) as usize)
    }
}

impl<'a> Row<'a> {
    /// Past the row's end there are nulls.
    pub fn cell(self, column: usize) -> CellRef<'a> {
        let at = self.first + column;
        if at >= self.end {
            return CellRef::Null;
        }
        let entry = self.rows.cells[at];
        let text = &self.rows.text[self.rows.text_before_cell(at)..(entry >> KIND_BITS) as usize];
        match entry % (1 << KIND_BITS) {
            NULL => CellRef::Null,
            BOOL => CellRef::Bool(!text.is_empty()),
            NUMBER => CellRef::Number(text),
            _ => CellRef::Text(text),
        }
    }

    pub fn cells(self) -> impl Iterator<Item = CellRef<'a>> + Clone {
        (0..self.rows.width).map(move |column| self.cell(column))
    }
}

impl<'a> FromIterator<Row<'a>> for Rows {
    fn from_iter<I: IntoIterator<Item = Row<'a>>>(source: I) -> Self {
        let mut rows = Self::default();
        for row in source {
            rows.push(row.cells());
        }
        rows
    }
}

impl FromIterator<Vec<Cell>> for Rows {
    fn from_iter<I: IntoIterator<Item = Vec<Cell>>>(source: I) -> Self {
        let mut rows = Self::default();
        for row in source {
            rows.push_owned(&row);
        }
        rows
    }
}

impl PartialEq for Rows {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.cells().eq(other.cells())
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.iter().map(|row| row.cells().collect::<Vec<_>>()))
            .finish()
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells().map(Cell::from))
    }
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Rows {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Self, A::Error> {
        while let Some(row) = source.next_element::<Vec<Cell>>()? {
            self.push_owned(&row);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            "[aé\"\n]{0,3}".prop_map(Value::from),
        ]
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn rows_give_back_what_they_were_given(given in prop::collection::vec([value(), value(), value()], 0..6), kept in 0..6_usize) {
            let mut rows = Rows::from_json(&json!(given).to_string()).unwrap();
            prop_assert_eq!(json!(rows), json!(given));
            rows.truncate(kept);
            prop_assert_eq!(json!(rows), json!(given[..kept.min(given.len())]));
        }
    }
}
