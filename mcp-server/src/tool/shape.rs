//! Does the arithmetic and conversions that a model would get wrong.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bigdecimal::{BigDecimal, ToPrimitive};
use jiff::Timestamp;
use tabular::{Cell, Limits, ReadOnlyConnection, Table};

use crate::config::{Conversion, EpochUnit};

/// How much may be read for a result that `cut` will shorten.
const BYTES_BEFORE_CUT: usize = 64 << 20;
/// Past this, a number is neither money nor a time, and writing it out could take all memory.
const MAX_EXPONENT: i64 = 100;

pub(super) struct Shape {
    /// New columns, as SQLite expressions over the others.
    pub derive: BTreeMap<String, String>,
    pub convert: BTreeMap<String, Conversion>,
}

impl Shape {
    pub fn is_empty(&self) -> bool {
        self.derive.is_empty() && self.convert.is_empty()
    }

    /// The limits for reading what will be shaped.
    pub fn limits_before(&self, limits: Limits) -> Limits {
        let cuts = self
            .convert
            .values()
            .any(|conversion| matches!(conversion, Conversion::Cut(_)));
        Limits {
            bytes: if cuts {
                limits.bytes.max(BYTES_BEFORE_CUT)
            } else {
                limits.bytes
            },
            ..limits
        }
    }

    pub fn apply(&self, mut table: Table, limits: &Limits) -> Result<Table> {
        if !self.derive.is_empty() {
            self.add_derived(&mut table, limits).context("`derive`")?;
        }
        for (name, conversion) in &self.convert {
            let at =
                (table.columns.iter().position(|column| column == name)).with_context(|| {
                    format!("`convert`: there is no `{name}` among {:?}", table.columns)
                })?;
            for cell in table
                .rows
                .iter_mut()
                .map(|row| &mut row[at])
                .filter(|cell| **cell != Cell::Null)
            {
                // A raw value among converted ones would be read in the wrong unit.
                *cell = conversion
                    .apply(cell)
                    .with_context(|| format!("`{name}` holds a value that cannot be converted"))?;
            }
        }
        Ok(table)
    }

    fn add_derived(&self, table: &mut Table, limits: &Limits) -> Result<()> {
        let connection = tabular::in_memory()?;
        tabular::load(&connection, "result", table)?;
        let expressions: Vec<String> = self
            .derive
            .values()
            .map(|expression| format!("({expression})"))
            .collect();
        let sql = format!(
            "SELECT {} FROM result ORDER BY _rowid_",
            expressions.join(", ")
        );
        let derived = ReadOnlyConnection::new(connection)?.select(&sql, &[], limits)?;
        ensure!(
            derived.truncated || derived.rows.len() == table.rows.len(),
            "a total needs `OVER ()`"
        );
        table.rows.truncate(derived.rows.len());
        table.truncated |= derived.truncated;
        table.columns.extend(self.derive.keys().cloned());
        for (row, cells) in table.rows.iter_mut().zip(derived.rows) {
            row.extend(cells);
        }
        Ok(())
    }
}

impl Conversion {
    fn apply(self, cell: &Cell) -> Option<Cell> {
        let text = cell.to_string();
        let number = || {
            text.parse::<BigDecimal>()
                .ok()
                .filter(|n| n.fractional_digit_count().abs() <= MAX_EXPONENT)
        };
        match self {
            Self::MinorUnits(places) => {
                let (digits, scale) = number()?.normalized().into_bigint_and_exponent();
                let money = BigDecimal::new(digits, scale + i64::from(places))
                    .with_scale(scale.max(0) + i64::from(places));
                money.to_plain_string().parse().ok().map(Cell::Number)
            }
            Self::Epoch(unit) => {
                let per_unit = if matches!(unit, EpochUnit::Seconds) {
                    1_000_000
                } else {
                    1_000
                };
                let microseconds = (number()? * BigDecimal::from(per_unit)).to_i64()?;
                Some(Cell::Text(
                    Timestamp::from_microsecond(microseconds).ok()?.to_string(),
                ))
            }
            Self::Cut(length) => Some(match (cell, text.char_indices().nth(length)) {
                (Cell::Text(_), Some((end, _))) => Cell::Text(format!("{}… [cut]", &text[..end])),
                _ => cell.clone(),
            }),
        }
    }
}
