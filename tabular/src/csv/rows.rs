//! Splits a sheet's text into rows and fields.

use std::collections::BTreeMap;
use std::ops::Range;

use ::csv::{ReaderBuilder, StringRecord, Trim};

use super::options::CsvError;

/// Of two that split a sheet equally well, the later one wins.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// How many rows are looked at to guess a sheet's layout.
pub(super) const SAMPLE_ROWS: usize = 50;

/// A row as it is written, with the line on which it starts.
pub(super) struct SheetRow {
    pub line: usize,
    pub fields: StringRecord,
    /// The number of fields, up to the last that holds something.
    pub width: usize,
}

impl SheetRow {
    pub fn field(&self, column: usize) -> &str {
        self.fields.get(column).unwrap_or("")
    }

    pub fn filled_fields(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    pub fn error(&self, problem: String) -> CsvError {
        CsvError::Line {
            line: self.line,
            problem,
        }
    }
}

/// The rows that hold anything.
pub(super) fn split_rows(text: &str, delimiter: u8) -> impl Iterator<Item = SheetRow> {
    let bytes = text.as_bytes();
    // With valid text and flexible widths the reader has no error left to give.
    let records = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(bytes)
        .into_records()
        .map_while(Result::ok);
    // Lines are counted here, since the reader's own count misses empty lines and lone carriage returns.
    let mut line = 1;
    let mut previous_start = 0;
    records.filter_map(move |fields| {
        let start = skip_line_ends(bytes, fields.position()?.byte() as usize);
        line += count_line_ends(bytes, previous_start..start);
        previous_start = start;
        let last_filled = (0..fields.len()).rfind(|&at| !fields[at].is_empty())?;
        Some(SheetRow {
            line,
            fields,
            width: last_filled + 1,
        })
    })
}

/// Of the delimiters that are `allowed`, the one that splits the most rows alike.
/// Decimal commas lose, since they do not split the header.
pub fn likeliest_delimiter(text: &str, allowed: impl Fn(u8) -> bool) -> Option<u8> {
    DELIMITERS
        .into_iter()
        .filter(|delimiter| allowed(*delimiter))
        .max_by_key(|delimiter| commonest_split(text, *delimiter))
}

/// The most rows that `delimiter` splits into the same number of fields, and that number.
fn commonest_split(text: &str, delimiter: u8) -> Option<(usize, usize)> {
    let mut rows_by_width = BTreeMap::<usize, usize>::new();
    for row in split_rows(text, delimiter).take(SAMPLE_ROWS) {
        if row.fields.len() > 1 {
            *rows_by_width.entry(row.fields.len()).or_default() += 1;
        }
    }
    rows_by_width
        .into_iter()
        .map(|(width, rows)| (rows, width))
        .max()
}

fn skip_line_ends(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b'\r' | b'\n')) {
        at += 1;
    }
    at
}

fn count_line_ends(bytes: &[u8], range: Range<usize>) -> usize {
    let ends_line = |&at: &usize| {
        bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'))
    };
    range.filter(ends_line).count()
}
