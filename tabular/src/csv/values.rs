//! Gives each column of a sheet its type.

use super::dates::{self, DateOrder};
use super::options::{CsvError, Options};
use super::rows::SheetRow;
use crate::Cell;
use crate::numbers::{self, Decimal};

/// What sheets put among numbers and dates where there is none.
const MISSING: [&str; 8] = ["", "-", "–", "n/a", "#n/a", "na", "null", "nan"];
/// With at least this many numbers for each word, a column was meant to hold numbers.
const MIN_NUMBERS_PER_WORD: usize = 3;

/// One column's fields, before they have a type.
struct SheetColumn<'a> {
    rows: &'a [SheetRow],
    position: usize,
    name: &'a str,
    /// Whether the `text` option lists it.
    stays_text: bool,
}

/// A whole column, read under one convention: a decimal mark, or an order of day and month.
struct ColumnReading<Convention> {
    convention: Convention,
    cells: Vec<Cell>,
}

/// The typed rows of the columns at `positions`, which have the given `names`.
pub(super) fn cells(
    rows: &[SheetRow],
    positions: &[usize],
    names: &[String],
    delimiter: u8,
    options: &Options,
) -> Result<Vec<Vec<Cell>>, CsvError> {
    let mut columns = Vec::new();
    let mut as_numbers = Vec::new();
    let mut as_dates = Vec::new();
    for (&position, name) in positions.iter().zip(names) {
        let column = SheetColumn {
            rows,
            position,
            name,
            stays_text: options.text.contains(name),
        };
        as_numbers.push(column.readings(&Decimal::ALL, number));
        as_dates.push(column.readings(&DateOrder::ALL, dates::parse));
        columns.push(column);
    }
    let sheet_decimal = options.decimal.or_else(|| evident_convention(&as_numbers));
    let date_order = options.dates.or_else(|| evident_convention(&as_dates));

    let mut table = vec![Vec::with_capacity(columns.len()); rows.len()];
    for ((column, as_numbers), as_dates) in columns.iter().zip(as_numbers).zip(as_dates) {
        if !as_numbers.is_empty() {
            column.check_currencies()?;
        }
        let decimal = sheet_decimal.or_else(|| column.assumed_decimal(delimiter));
        let numbers = column.choose(as_numbers, decimal, r#"`decimal` to "." or ",""#)?;
        let dates = column.choose(as_dates, date_order, r#"`dates` to "dmy" or "mdy""#)?;
        let cells = match numbers.or(dates) {
            Some(cells) => cells,
            None => column.booleans_or_text()?,
        };
        for (row, cell) in table.iter_mut().zip(cells) {
            row.push(cell);
        }
    }
    Ok(table)
}

pub(super) fn is_number(field: &str) -> bool {
    Decimal::ALL
        .into_iter()
        .any(|decimal| number(field, decimal).is_some())
}

impl SheetColumn<'_> {
    fn fields(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(|row| row.field(self.position))
    }

    /// A reading for each convention under which the whole column can be read.
    fn readings<Convention: Copy>(
        &self,
        conventions: &[Convention],
        parse: fn(&str, Convention) -> Option<Cell>,
    ) -> Vec<ColumnReading<Convention>> {
        let mut readings = Vec::new();
        for &convention in conventions {
            if let Some(cells) = self.parse_all(|field| parse(field, convention)) {
                readings.push(ColumnReading { convention, cells });
            }
        }
        readings
    }

    /// None if the column stays text, `parse` fails on a field, or every field is missing.
    fn parse_all(&self, parse: impl Fn(&str) -> Option<Cell>) -> Option<Vec<Cell>> {
        if self.stays_text {
            return None;
        }
        let mut cells = Vec::new();
        for field in self.fields() {
            if is_missing(field) {
                cells.push(Cell::Null);
            } else {
                cells.push(parse(field)?);
            }
        }
        let has_value = cells.iter().any(|cell| *cell != Cell::Null);
        has_value.then_some(cells)
    }

    /// A point is the decimal mark, unless a comma or the semicolons that go with it leave doubt.
    fn assumed_decimal(&self, delimiter: u8) -> Option<Decimal> {
        if delimiter == b';' || self.fields().any(|field| field.contains(',')) {
            None
        } else {
            Some(Decimal::Point)
        }
    }

    /// The cells under the `known` convention, or else under any, provided that they all agree.
    /// If they do not, the error advises `setting`.
    fn choose<Convention: PartialEq>(
        &self,
        mut readings: Vec<ColumnReading<Convention>>,
        known: Option<Convention>,
        setting: &str,
    ) -> Result<Option<Vec<Cell>>, CsvError> {
        if let Some(known) = known
            && let Some(at) = readings.iter().position(|it| it.convention == known)
        {
            return Ok(Some(readings.swap_remove(at).cells));
        }
        if let [one, other] = &readings[..] {
            for ((row, one), other) in self.rows.iter().zip(&one.cells).zip(&other.cells) {
                if one != other {
                    let field = row.field(self.position);
                    let name = self.name;
                    return Err(row.error(format!(
                        "`{field}` in column `{name}` may be {one} or {other}; set {setting}"
                    )));
                }
            }
        }
        Ok(readings.pop().map(|reading| reading.cells))
    }

    fn booleans_or_text(&self) -> Result<Vec<Cell>, CsvError> {
        if let Some(booleans) = self.parse_all(boolean) {
            return Ok(booleans);
        }
        if !self.stays_text {
            self.check_stray_words()?;
        }
        Ok(self.fields().map(text).collect())
    }

    /// A few words among numbers would make the column text, which SQL would then compare and sort wrongly.
    fn check_stray_words(&self) -> Result<(), CsvError> {
        let (numbers, words): (Vec<&SheetRow>, Vec<&SheetRow>) = self
            .rows
            .iter()
            .filter(|row| !is_missing(row.field(self.position)))
            .partition(|row| is_number(row.field(self.position)));
        let is_meant_as_text = numbers.len() < MIN_NUMBERS_PER_WORD * words.len()
            || words.iter().any(|row| is_code(row.field(self.position)));
        if is_meant_as_text {
            return Ok(());
        }
        if let Some(row) = words.first() {
            return Err(self.error(row, "is not a number, as the others are"));
        }
        for row in numbers {
            if number(row.field(self.position), Decimal::Point).is_none() {
                return Err(self.error(row, "has a decimal comma, where others have a point"));
            }
        }
        Ok(())
    }

    /// Numbers lose their currency signs, so dollars would be added to euros.
    fn check_currencies(&self) -> Result<(), CsvError> {
        let mut first_sign = None;
        for row in self.rows {
            let Some(sign) = currency(row.field(self.position)) else {
                continue;
            };
            if sign != *first_sign.get_or_insert(sign) {
                return Err(self.error(row, "is in another currency than those above"));
            }
        }
        Ok(())
    }

    fn error(&self, row: &SheetRow, problem: &str) -> CsvError {
        let field = row.field(self.position);
        let name = self.name;
        row.error(format!(
            "`{field}` in column `{name}` {problem}; correct it, or list the column in `text`"
        ))
    }
}

/// Columns that can be read in only one way show how the others were written, provided that they agree.
fn evident_convention<Convention: Copy + PartialEq>(
    columns: &[Vec<ColumnReading<Convention>>],
) -> Option<Convention> {
    let mut evident = None;
    for readings in columns {
        let [only] = &readings[..] else { continue };
        if only.convention != *evident.get_or_insert(only.convention) {
            return None;
        }
    }
    evident
}

fn number(field: &str, decimal: Decimal) -> Option<Cell> {
    let amount = numbers::amount(field, decimal)?;
    amount
        .is_bare_or_signed()
        .then_some(Cell::Number(amount.number))
}

fn currency(field: &str) -> Option<&'static str> {
    Decimal::ALL
        .into_iter()
        .find_map(|decimal| numbers::amount(field, decimal))?
        .unit
}

fn is_missing(field: &str) -> bool {
    MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(field))
}

/// Whether it is a code such as `0101`, `12B` or `+354`. Some plain numbers are to be expected among those.
fn is_code(field: &str) -> bool {
    field.contains(|c: char| c.is_ascii_digit())
        && field
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
}

fn boolean(field: &str) -> Option<Cell> {
    field.to_ascii_lowercase().parse().ok().map(Cell::Bool)
}

fn text(field: &str) -> Cell {
    // Exports write `="007"` to stop Excel from dropping the zeros.
    let field = field
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(field);
    if field.is_empty() {
        Cell::Null
    } else {
        Cell::Text(field.replace("\r\n", "\n"))
    }
}
