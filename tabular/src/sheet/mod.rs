//! Reads the table in a sheet as people save it: CSV, a workbook, or JSON lines.
//!
//! Every kind of file first becomes delimited text. That is read twice, so that no row need be kept:
//!
//! ```text
//! file -> text -> header -> survey (types, totals) -> Sheet -> rows
//! ```

mod column;
mod date_survey;
mod dates;
mod file;
mod header;
mod json_lines;
mod options;
mod survey;
#[cfg(test)]
mod tests;
mod totals;
mod workbook;

use std::borrow::Cow;

pub use self::column::SheetColumn;
use self::column::{ColumnSurvey, Conventions};
pub use self::dates::DateOrder;
pub use self::file::{FileFormat, SheetText};
use self::header::Header;
use self::options::Findings;
pub use self::options::{SheetError, SheetOptions, TotalRows};
use self::survey::SheetSurvey;
use crate::csv::{RowReader, SAMPLE_ROWS, SheetRow, Splitting};
use crate::number_survey::DecimalHint;
use crate::numbers::Decimal;
use crate::{CellRef, Rows, Table, unique_names};

/// SQLite's own limit.
const MAX_COLUMNS: usize = 2_000;

/// A sheet whose layout and types are known.
pub struct Sheet<'a> {
    pub columns: Vec<SheetColumn>,
    pub row_count: usize,
    /// What was left out or kept as text, for whoever owns the file. These quote its cells.
    pub notes: Vec<String>,
    /// Where each of `columns` is among a row's fields.
    positions: Vec<usize>,
    text: Cow<'a, str>,
    splitting: Splitting,
    header: Header,
    /// The lines of totals and notes, in order.
    left_out: Vec<usize>,
}

impl<'a> Sheet<'a> {
    pub fn read(source: SheetText<'a>, options: &SheetOptions) -> Result<Self, SheetError> {
        let mut findings = Findings::new(source.format);
        let mut header = find_header(&source, options, &mut findings)?;
        // A workbook's row ends at its last value, and a column may have values and no name.
        if source.format == FileFormat::Workbook {
            header
                .names
                .resize(header.names.len().max(widest_row(&source)), String::new());
        }
        if header
            .names
            .iter()
            .rposition(|name| !name.is_empty())
            .unwrap_or(header.names.len().saturating_sub(1))
            >= MAX_COLUMNS
        {
            return Err(findings.error(
                header.last_line,
                format!("it has over {MAX_COLUMNS} columns"),
            ));
        }
        let names = unique_names(&header.names);
        let surveys = names
            .iter()
            .map(|name| ColumnSurvey::new(name, options.text.contains(name)));
        let mut survey = SheetSurvey::new(
            &source.text,
            surveys.collect(),
            source.format == FileFormat::JsonLines,
        );
        let mut rows = RowReader::new(&source.text, source.splitting);
        while let Some(row) = rows.next_row() {
            if !is_part_of_header(row, &header) {
                check_width(row, &header, &findings)?;
                survey.add(row);
            }
        }
        let left_out = survey.finish(options.totals, &mut findings)?;
        let row_count = survey.rows;

        let conventions = conventions(&survey.columns, &source, options);
        let mut columns = Vec::new();
        let mut positions = Vec::new();
        for (at, column) in survey.columns.into_iter().enumerate() {
            if !header.names[at].is_empty() || column.filled > 0 {
                columns.push(column.settle(conventions, &mut findings)?);
                positions.push(at);
            }
        }
        let SheetText {
            text, splitting, ..
        } = source;
        Ok(Self {
            columns,
            row_count,
            notes: findings.notes,
            positions,
            text,
            splitting,
            header,
            left_out,
        })
    }

    /// Hands each row's cells to `take`.
    pub fn each_row<E>(
        &self,
        mut take: impl FnMut(&mut dyn Iterator<Item = CellRef<'_>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut scratch = vec![String::new(); self.columns.len()];
        let mut left_out = self.left_out.iter().peekable();
        let mut rows = RowReader::new(&self.text, self.splitting);
        while let Some(row) = rows.next_row() {
            if is_part_of_header(row, &self.header) || left_out.next_if_eq(&&row.line).is_some() {
                continue;
            }
            let fields = self.columns.iter().zip(&self.positions).zip(&mut scratch);
            take(&mut fields.map(|((column, &at), scratch)| column.cell(row.field(at), scratch)))?;
        }
        Ok(())
    }

    pub fn to_table(&self) -> Table {
        let mut rows = Rows::default();
        let Ok(()) = self.each_row(|cells| {
            rows.push(cells);
            Ok::<(), std::convert::Infallible>(())
        });
        Table {
            columns: self
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            rows,
            truncated: false,
        }
    }
}

fn find_header(
    source: &SheetText,
    options: &SheetOptions,
    findings: &mut Findings,
) -> Result<Header, SheetError> {
    let given = if source.format == FileFormat::JsonLines {
        Some(1)
    } else {
        options.header_line
    };
    let mut rows = RowReader::new(&source.text, source.splitting);
    let mut top = Vec::new();
    while let (Some(row), true) = (rows.next_row(), top.len() < SAMPLE_ROWS) {
        if row.line >= given.unwrap_or(source.first_line) {
            top.push(row.clone());
        }
    }
    match (top.first(), given) {
        (None, _) => Err(SheetError("it has no header row".into())),
        (Some(row), Some(_)) => Ok(Header::given(row)),
        (Some(_), None) => Header::find(&top, findings),
    }
}

fn widest_row(source: &SheetText) -> usize {
    let mut rows = RowReader::new(&source.text, source.splitting);
    std::iter::from_fn(|| rows.next_row().map(SheetRow::width))
        .max()
        .unwrap_or(0)
}

/// Exports that were joined together repeat their header.
fn is_part_of_header(row: &SheetRow, header: &Header) -> bool {
    let repeats = |first: &SheetRow| {
        first.field(0) == row.field(0) && first.width() > 1 && first.fields().eq(row.fields())
    };
    row.line <= header.last_line || header.row.as_ref().is_some_and(repeats)
}

fn check_width(row: &SheetRow, header: &Header, findings: &Findings) -> Result<(), SheetError> {
    let width = header.names.len();
    if row.len() <= width || row.width() <= width {
        return Ok(());
    }
    let problem = format!(
        "it has {} fields, but the header has {width}; quote fields that hold the delimiter, or set `header_line` \
         or `delimiter`",
        row.width()
    );
    Err(findings.error(row.line, problem))
}

/// Columns that can be read in only one way show how the others were written, provided that they agree.
fn conventions(
    columns: &[ColumnSurvey],
    source: &SheetText,
    options: &SheetOptions,
) -> Conventions {
    let of_numbers = columns.iter().filter(|column| column.is_mostly_numbers());
    let evident = agreed(of_numbers.filter_map(|column| column.numbers.evident_decimal()));
    let decimal = match (
        source.format,
        options.decimal.or(evident),
        source.splitting.delimiter,
    ) {
        // Their own numbers were written out with a point, whatever their text cells have.
        (FileFormat::Workbook | FileFormat::JsonLines, _, _) => DecimalHint::Known(Decimal::Point),
        (_, Some(decimal), _) => DecimalHint::Known(decimal),
        (_, None, b',') => DecimalHint::PointIsUsual,
        (_, None, b';') => DecimalHint::None,
        (_, None, _) => DecimalHint::PointIfNoComma,
    };
    let dates = options.dates.or_else(|| {
        agreed(
            columns
                .iter()
                .filter_map(|column| column.dates.evident_order()),
        )
    });
    Conventions { decimal, dates }
}

fn agreed<T: PartialEq>(mut findings: impl Iterator<Item = T>) -> Option<T> {
    let first = findings.next()?;
    findings.all(|other| other == first).then_some(first)
}
