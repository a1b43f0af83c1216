//! Does the arithmetic and conversions that a model would get wrong.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use bigdecimal::{BigDecimal, ToPrimitive};
use jiff::Timestamp;
use tabular::{Cell, CellRef, LoadedValues, QueryLimits, ReadOnlyConnection, Rows, Table};

use crate::config::{Conversion, EpochUnit, ToolConfig};
use crate::listed::converted_name;

/// How much may be read for a result that `cut` will shorten.
const BYTES_BEFORE_CUT: usize = 64 << 20;
/// Past this, a number is neither money nor a time, and writing it out could take all memory.
const MAX_EXPONENT: i64 = 100;

/// Applies a tool's `derive` and `convert` to its rows.
pub(super) struct Shaper {
    /// New columns, as SQLite expressions over the others.
    derive: BTreeMap<String, String>,
    convert: BTreeMap<String, Conversion>,
}

impl Shaper {
    pub fn new(config: &ToolConfig) -> Self {
        Self {
            derive: config.derive.clone(),
            convert: config.convert.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.derive.is_empty() && self.convert.is_empty()
    }

    /// The limits for reading what will be shaped, given those on the result.
    pub fn limits_for_reading(&self, mut limits: QueryLimits) -> QueryLimits {
        let is_cut = |conversion: &Conversion| matches!(conversion, Conversion::Cut(_));
        if self.convert.values().any(is_cut) {
            limits.bytes = limits.bytes.max(BYTES_BEFORE_CUT);
        }
        limits
    }

    pub fn apply(&self, mut table: Table, limits: &QueryLimits) -> Result<Table> {
        if !self.derive.is_empty() {
            self.add_derived(&mut table, limits).context("`derive`")?;
        }
        for (name, conversion) in &self.convert {
            convert_column(&mut table, name, *conversion)?;
        }
        // A name that still said cents would have the host take the right amount for one a hundred times too large.
        for at in 0..table.columns.len() {
            if let Some(Conversion::MinorUnits(_)) = self.convert.get(&table.columns[at]) {
                table.columns[at] =
                    converted_name(&table.columns[at], &Vec::from_iter(&table.columns));
            }
        }
        Ok(table)
    }

    fn add_derived(&self, table: &mut Table, limits: &QueryLimits) -> Result<()> {
        let connection = tabular::in_memory()?;
        let mut loaded = LoadedValues::default();
        tabular::load(&connection, "result", table, &mut loaded)?;
        let expressions: Vec<String> = self
            .derive
            .values()
            .map(|expression| format!("({expression})"))
            .collect();
        let sql = format!(
            "SELECT {} FROM result ORDER BY _rowid_",
            expressions.join(", ")
        );
        let derived =
            ReadOnlyConnection::new(connection, vec![loaded.into()])?.select(&sql, &[], limits)?;
        if derived.truncated {
            table.rows.truncate(derived.rows.len());
            table.truncated = true;
        } else {
            // An aggregate such as `sum(x)` folds all the rows into one.
            ensure!(
                derived.rows.len() == table.rows.len(),
                "a total needs `OVER ()`"
            );
        }
        table.columns.extend(self.derive.keys().cloned());
        let mut rows = Rows::default();
        for (row, added) in table.rows.iter().zip(derived.rows.iter()) {
            rows.push(row.cells().chain(added.cells()));
        }
        table.rows = rows;
        Ok(())
    }
}

fn convert_column(table: &mut Table, name: &str, conversion: Conversion) -> Result<()> {
    let Some(at) = table.columns.iter().position(|column| column == name) else {
        bail!("`convert`: there is no `{name}` among {:?}", table.columns);
    };
    table.replace_cells(|column, cell| {
        if column != at || cell == CellRef::Null {
            return Ok(None);
        }
        let cell = &Cell::from(cell);
        let converted = match conversion {
            Conversion::MinorUnits(places) => from_minor_units(cell, places),
            Conversion::Epoch(unit) => from_epoch(cell, unit),
            Conversion::Cut(length) => Some(cut(cell, length)),
        };
        // The call fails, since a raw value among converted ones would be read in the wrong unit.
        ensure!(
            converted.is_some(),
            "`{name}` holds a value that cannot be converted"
        );
        Ok(converted)
    })
}

/// Moves the decimal point left by `places`, and writes at least that many decimals.
fn from_minor_units(cell: &Cell, places: u8) -> Option<Cell> {
    let places = i64::from(places);
    let (digits, scale) = decimal(cell)?.normalized().into_bigint_and_exponent();
    let money = BigDecimal::new(digits, scale + places).with_scale(scale.max(0) + places);
    money.to_plain_string().parse().ok().map(Cell::Number)
}

fn from_epoch(cell: &Cell, unit: EpochUnit) -> Option<Cell> {
    let microseconds_per_unit = match unit {
        EpochUnit::Seconds => 1_000_000,
        EpochUnit::Milliseconds => 1_000,
    };
    let microseconds = decimal(cell)? * BigDecimal::from(microseconds_per_unit);
    let time = Timestamp::from_microsecond(microseconds.to_i64()?).ok()?;
    Some(Cell::Text(time.to_string()))
}

fn cut(cell: &Cell, length: usize) -> Cell {
    if let Cell::Text(text) = cell
        && let Some((end, _)) = text.char_indices().nth(length)
    {
        return Cell::Text(format!("{}… [cut]", &text[..end]));
    }
    cell.clone()
}

fn decimal(cell: &Cell) -> Option<BigDecimal> {
    let number: BigDecimal = cell.to_string().parse().ok()?;
    (number.fractional_digit_count().abs() <= MAX_EXPONENT).then_some(number)
}
