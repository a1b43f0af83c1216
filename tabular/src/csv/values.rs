//! Gives each column of a sheet its type.

use super::read::Row;
use super::{CsvError, DateOrder, Options, dates};
use crate::numbers::Decimal;
use crate::{Cell, numbers};

/// What sheets put among numbers and dates where there is none.
const MISSING: [&str; 8] = ["", "-", "–", "n/a", "#n/a", "na", "null", "nan"];

pub(super) fn cells(
    rows: &[Row],
    positions: &[usize],
    names: &[String],
    delimiter: u8,
    options: &Options,
) -> Result<Vec<Vec<Cell>>, CsvError> {
    let columns: Vec<Column> = positions
        .iter()
        .zip(names)
        .map(|(&at, name)| Column { rows, at, name })
        .collect();
    let typed = |column: &&Column| !options.text.iter().any(|name| name == column.name);
    let numbers: Vec<_> = columns
        .iter()
        .map(|c| c.readings(typed(&c), &Decimal::ALL, number))
        .collect();
    let dates: Vec<_> = columns
        .iter()
        .map(|c| c.readings(typed(&c), &DateOrder::ALL, dates::parse))
        .collect();
    // A column that reads only one way shows how the others were written.
    let decimal = options.decimal.or_else(|| only_way(&numbers));
    let order = options.dates.or_else(|| only_way(&dates));

    let mut table = vec![Vec::with_capacity(columns.len()); rows.len()];
    for ((column, numbers), dates) in columns.iter().zip(numbers).zip(dates) {
        if !numbers.is_empty() {
            column.check_currencies()?;
        }
        let plain = delimiter != b';' && !column.fields().any(|field| field.contains(','));
        let decimal = decimal.or(plain.then_some(Decimal::Point));
        let cells = (column.choose(numbers, decimal, r#"`decimal` to "." or ",""#)?)
            .or(column.choose(dates, order, r#"`dates` to "dmy" or "mdy""#)?)
            .or_else(|| {
                column
                    .readings(typed(&column), &[()], boolean)
                    .pop()
                    .map(|(_, cells)| cells)
            });
        if cells.is_none() && typed(&column) {
            column.check_strays()?;
        }
        let cells = cells.unwrap_or_else(|| column.fields().map(text).collect());
        table
            .iter_mut()
            .zip(cells)
            .for_each(|(row, cell)| row.push(cell));
    }
    Ok(table)
}

/// The cells of a column, for each convention under which all of it can be read.
type Readings<Way> = Vec<(Way, Vec<Cell>)>;

struct Column<'a> {
    rows: &'a [Row],
    at: usize,
    name: &'a str,
}

impl Column<'_> {
    fn fields(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(|row| row.field(self.at))
    }

    fn readings<Way: Copy>(
        &self,
        typed: bool,
        ways: &[Way],
        parse: fn(&str, Way) -> Option<Cell>,
    ) -> Readings<Way> {
        let read = |&way: &Way| {
            let cell = |field| {
                if is_missing(field) {
                    Some(Cell::Null)
                } else {
                    parse(field, way)
                }
            };
            let cells: Vec<Cell> = self.fields().map(cell).collect::<Option<_>>()?;
            cells
                .iter()
                .any(|cell| *cell != Cell::Null)
                .then_some((way, cells))
        };
        ways.iter().filter(|_| typed).filter_map(read).collect()
    }

    /// A few words among numbers would make the column text, which SQL would then compare and sort wrongly.
    fn check_strays(&self) -> Result<(), CsvError> {
        let filled = self
            .rows
            .iter()
            .filter(|row| !is_missing(row.field(self.at)));
        let (numbers, strays): (Vec<&Row>, Vec<&Row>) =
            filled.partition(|row| is_number(row.field(self.at)));
        if numbers.len() < 3 * strays.len() || strays.iter().any(|row| is_code(row.field(self.at)))
        {
            return Ok(());
        }
        let with_comma = numbers
            .iter()
            .find(|row| number(row.field(self.at), Decimal::Point).is_none());
        match (strays.first(), with_comma) {
            (Some(row), _) => Err(self.problem(row, "is not a number, as the others are")),
            (None, Some(row)) => {
                Err(self.problem(row, "has a decimal comma, where others have a point"))
            }
            (None, None) => Ok(()),
        }
    }

    /// Numbers lose their currency signs, so dollars would be added to euros.
    fn check_currencies(&self) -> Result<(), CsvError> {
        let mut signs = self
            .rows
            .iter()
            .filter_map(|row| Some((row, currency(row.field(self.at))?)));
        match signs
            .next()
            .and_then(|(_, first)| signs.find(|(_, sign)| *sign != first))
        {
            Some((row, _)) => Err(self.problem(row, "is in another currency than those above")),
            None => Ok(()),
        }
    }

    fn problem(&self, row: &Row, what: &str) -> CsvError {
        let (field, name) = (row.field(self.at), self.name);
        row.error(format!(
            "`{field}` in column `{name}` {what}; correct it, or list the column in `text`"
        ))
    }

    fn choose<Way: PartialEq>(
        &self,
        mut readings: Readings<Way>,
        known: Option<Way>,
        setting: &str,
    ) -> Result<Option<Vec<Cell>>, CsvError> {
        if let Some(at) = readings
            .iter()
            .position(|(way, _)| Some(way) == known.as_ref())
        {
            return Ok(Some(readings.swap_remove(at).1));
        }
        if let [(_, one), (_, other)] = &readings[..]
            && let Some(at) = one.iter().zip(other).position(|(a, b)| a != b)
        {
            let (row, name) = (&self.rows[at], self.name);
            let (field, one, other) = (row.field(self.at), &one[at], &other[at]);
            return Err(row.error(format!(
                "`{field}` in column `{name}` may be {one} or {other}; set {setting}"
            )));
        }
        Ok(readings.pop().map(|(_, cells)| cells))
    }
}

fn only_way<Way: Copy + PartialEq>(columns: &[Readings<Way>]) -> Option<Way> {
    let mut ways = columns
        .iter()
        .filter(|readings| readings.len() == 1)
        .map(|readings| readings[0].0);
    ways.next().filter(|first| ways.all(|way| way == *first))
}

fn number(field: &str, decimal: Decimal) -> Option<Cell> {
    let amount = numbers::amount(field, decimal)?;
    amount
        .is_bare_or_signed()
        .then_some(Cell::Number(amount.number))
}

pub(super) fn is_number(field: &str) -> bool {
    Decimal::ALL
        .into_iter()
        .any(|decimal| number(field, decimal).is_some())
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

/// Such as `0101`, `12B` or `+354`, among which some plain numbers are to be expected.
fn is_code(field: &str) -> bool {
    field.contains(|c: char| c.is_ascii_digit())
        && field
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
}

fn boolean(field: &str, (): ()) -> Option<Cell> {
    field.to_ascii_lowercase().parse().ok().map(Cell::Bool)
}

fn text(field: &str) -> Cell {
    // `="007"` is how exports stop Excel from dropping zeros.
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
