//! Finds the table in a saved sheet: its delimiter, its header and its rows.

use std::collections::BTreeMap;

use ::csv::{ReaderBuilder, StringRecord, Trim};
use serde::Deserialize;

use super::values::is_number;
use super::{DateOrder, values};
use crate::numbers::Decimal;
use crate::{Table, unique_names};

const DELIMITERS: [u8; 4] = *b"|\t;,";
const SAMPLE_ROWS: usize = 50;

/// Settles what a file leaves open.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub delimiter: Option<char>,
    /// The header's line, counted from 1.
    pub header_line: Option<usize>,
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// Columns to keep as they are written.
    pub text: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CsvError {
    #[error("it is not UTF-8 text; save it as \"CSV UTF-8\"")]
    Encoding,
    #[error("it has no header row")]
    Empty,
    #[error("`delimiter` must be an ASCII character")]
    Delimiter,
    #[error("line {line}: {problem}")]
    Line { line: usize, problem: String },
}

pub(super) struct Row {
    pub line: usize,
    pub fields: StringRecord,
    /// Fields up to the last that holds something.
    width: usize,
}

impl Row {
    pub fn field(&self, column: usize) -> &str {
        self.fields.get(column).unwrap_or("")
    }

    pub fn error(&self, problem: String) -> CsvError {
        CsvError::Line {
            line: self.line,
            problem,
        }
    }

    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }
}

/// Reads a sheet, skipping titles and empty rows. Numbers and dates are told by whole columns.
pub fn read(bytes: &[u8], options: &Options) -> Result<Table, CsvError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(CsvError::Encoding);
    }
    let declared = text
        .strip_prefix("sep=")
        .and_then(|rest| rest.chars().next());
    let delimiter = match options.delimiter.or(declared) {
        Some(given) => u8::try_from(given)
            .ok()
            .filter(u8::is_ascii)
            .ok_or(CsvError::Delimiter)?,
        None => likeliest_delimiter(&text, |_| true).unwrap_or(b','),
    };
    let first_line = options
        .header_line
        .unwrap_or(1 + usize::from(declared.is_some()));
    let mut rows: Vec<Row> = rows(&text, delimiter)
        .filter(|row| row.line >= first_line)
        .collect();
    check_quotes(&text, delimiter, &rows)?;
    let titles = if options.header_line.is_some() {
        0
    } else {
        count_titles(&rows)
    };
    let header = rows
        .drain(..rows.len().min(titles + 1))
        .next_back()
        .ok_or(CsvError::Empty)?;
    if titles > 0 && header.fields.iter().all(is_number) {
        return Err(header.error(
            "it looks like data and not a header; set `header_line` or `delimiter`".into(),
        ));
    }
    // Joined exports repeat their header.
    rows.retain(|row| header.width == 1 || row.fields != header.fields);
    check_shape(&header, &rows)?;

    let used = |&at: &usize| {
        !header.field(at).is_empty() || rows.iter().any(|row| !row.field(at).is_empty())
    };
    let kept: Vec<usize> = (0..header.fields.len()).filter(used).collect();
    let name = |&at: &usize| {
        header
            .field(at)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let columns = unique_names(&kept.iter().map(name).collect::<Vec<_>>());
    let rows = values::cells(&rows, &kept, &columns, delimiter, options)?;
    Ok(Table {
        columns,
        rows,
        truncated: false,
    })
}

/// The rows that hold anything.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All);
    let (bytes, mut counted, mut line) = (text.as_bytes(), 0, 1);
    // With valid text and flexible widths the reader has no error left to give.
    builder
        .from_reader(bytes)
        .into_records()
        .map_while(Result::ok)
        .filter_map(move |fields| {
            // The reader's own line numbers miss empty lines and lone carriage returns.
            let after_last = fields.position()?.byte() as usize;
            let start = after_last
                + bytes[after_last..]
                    .iter()
                    .take_while(|b| b"\r\n".contains(b))
                    .count();
            let ends_line = |&at: &usize| {
                bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'))
            };
            line += (counted..start).filter(ends_line).count();
            counted = start;
            let width = (0..fields.len()).rfind(|&at| !fields[at].is_empty())? + 1;
            Some(Row {
                line,
                fields,
                width,
            })
        })
}

/// Of the delimiters that are `allowed`, the one that splits the most rows alike.
/// Decimal commas lose, since they do not split the header.
pub fn likeliest_delimiter(text: &str, allowed: impl Fn(u8) -> bool) -> Option<u8> {
    let score = |delimiter: &u8| {
        let mut counts = BTreeMap::<usize, usize>::new();
        for row in rows(text, *delimiter)
            .take(SAMPLE_ROWS)
            .filter(|row| row.fields.len() > 1)
        {
            *counts.entry(row.fields.len()).or_default() += 1;
        }
        counts.into_iter().map(|(width, rows)| (rows, width)).max()
    };
    DELIMITERS
        .into_iter()
        .filter(|delimiter| allowed(*delimiter))
        .max_by_key(score)
}

/// Titles and notes above the header fill one cell, or under half of what the rows below do.
fn count_titles(rows: &[Row]) -> usize {
    let widest = rows
        .iter()
        .take(SAMPLE_ROWS)
        .map(Row::filled)
        .max()
        .unwrap_or(0);
    // A header may leave its first cell empty, above the rows' labels.
    let is_header = |row: &Row| row.filled() + usize::from(row.field(0).is_empty()) >= widest;
    rows.iter()
        .take_while(|row| !is_header(row) && row.filled() <= (widest / 2).max(1))
        .count()
}

/// A quote that is never closed would swallow the rest of the file into the last row.
fn check_quotes(text: &str, delimiter: u8, rows: &[Row]) -> Result<(), CsvError> {
    let Some(last) = rows.last() else {
        return Ok(());
    };
    let start = last
        .fields
        .position()
        .map_or(0, |position| position.byte() as usize);
    let extended = format!("{}\nend", &text[start..]);
    if self::rows(&extended, delimiter).count() > 1 {
        return Ok(());
    }
    Err(last.error("a quotation mark is opened and never closed".into()))
}

fn check_shape(header: &Row, rows: &[Row]) -> Result<(), CsvError> {
    let width = header.fields.len();
    if let Some(row) = rows.iter().find(|row| row.width > width) {
        return Err(row.error(format!(
            "it has {} fields, but the header on line {} has {width}; quote fields that hold the delimiter, \
             or set `header_line` or `delimiter`",
            row.width, header.line
        )));
    }
    let Some((last, above)) = rows.split_last() else {
        return Ok(());
    };
    let label = last
        .fields
        .iter()
        .find(|field| !field.is_empty())
        .unwrap_or("");
    let total = ["total", "totals", "grand total", "sum"]
        .contains(&label.trim_end_matches(':').to_lowercase().as_str());
    let set_apart =
        last.fields.len() < width || above.last().is_some_and(|row| row.line + 1 < last.line);
    let note = width > 1 && last.filled() == 1 && set_apart && !is_number(label);
    if total || note {
        return Err(last.error(format!(
            "`{label}` starts a total or a note, which would count as data; delete that row"
        )));
    }
    Ok(())
}
