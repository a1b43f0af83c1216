//! Splits a sheet's text into rows and fields.

use std::collections::BTreeMap;
use std::ops::Range;

use ::csv::{Reader, ReaderBuilder, StringRecord};

/// Of two that split a sheet equally well, the later one wins.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// How many rows are looked at to guess a sheet's layout.
pub(crate) const SAMPLE_ROWS: usize = 50;

/// How a sheet's fields are told apart.
#[derive(Clone, Copy)]
pub(crate) struct Splitting {
    pub delimiter: u8,
    pub has_quoting: bool,
}

/// A row as it is written.
#[derive(Clone, Default)]
pub(crate) struct SheetRow {
    /// Where it starts, counted from 1.
    pub line: usize,
    pub follows_gap: bool,
    /// Where it is in the text, without its line end.
    pub bytes: Range<usize>,
    fields: StringRecord,
}

/// Reads the rows that hold anything, one at a time and without allocating.
pub(crate) struct RowReader<'a> {
    text: &'a [u8],
    reader: Reader<&'a [u8]>,
    row: SheetRow,
    /// The line on which the last row that held anything ended.
    last_line: usize,
}

impl SheetRow {
    pub fn field(&self, column: usize) -> &str {
        self.fields.get(column).map_or("", trim)
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(trim)
    }

    /// The number of fields, empty ones included.
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// The number of fields, up to the last that holds something.
    pub fn width(&self) -> usize {
        (0..self.len())
            .rfind(|&at| !self.field(at).is_empty())
            .map_or(0, |last| last + 1)
    }

    pub fn filled_fields(&self) -> impl Iterator<Item = &str> {
        self.fields().filter(|field| !field.is_empty())
    }

    /// Whether it is blank, or only a rule of dashes.
    fn is_empty(&self) -> bool {
        let is_rule =
            |field: &str| field.len() >= 3 && field.bytes().all(|byte| b"-=_+:".contains(&byte));
        self.filled_fields().all(is_rule)
    }
}

impl<'a> RowReader<'a> {
    pub fn new(text: &'a str, splitting: Splitting) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(splitting.delimiter)
            .quoting(splitting.has_quoting)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let row = SheetRow {
            line: 1,
            ..SheetRow::default()
        };
        Self {
            text: text.as_bytes(),
            reader,
            row,
            last_line: 0,
        }
    }

    pub fn next_row(&mut self) -> Option<&SheetRow> {
        // With valid text and flexible widths the reader has no error left to give.
        while self.reader.read_record(&mut self.row.fields).ok()? {
            // Lines are counted here, since the reader's own count misses empty lines and lone carriage returns.
            let is_line_end = |byte: &&u8| matches!(byte, b'\r' | b'\n');
            let after_last = self.row.fields.position()?.byte() as usize;
            let before_next = self.reader.position().byte() as usize;
            let start = after_last
                + self.text[after_last..before_next]
                    .iter()
                    .take_while(is_line_end)
                    .count();
            let end = before_next
                - self.text[start..before_next]
                    .iter()
                    .rev()
                    .take_while(is_line_end)
                    .count();
            let previous = std::mem::replace(&mut self.row.bytes, start..end);
            let was_filled = self.last_line == self.row.line;
            self.row.line += count_line_ends(&self.text[previous.clone()]);
            if was_filled {
                self.last_line = self.row.line;
            }
            self.row.line += count_line_ends(&self.text[previous.end..start]);
            if !self.row.is_empty() {
                self.row.follows_gap = self.row.line > self.last_line + 1;
                self.last_line = self.row.line;
                return Some(&self.row);
            }
        }
        None
    }

    /// The next `count` rows.
    pub fn take(&mut self, count: usize) -> Vec<SheetRow> {
        std::iter::from_fn(|| self.next_row().cloned())
            .take(count)
            .collect()
    }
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
    for row in RowReader::new(
        text,
        Splitting {
            delimiter,
            has_quoting: true,
        },
    )
    .take(SAMPLE_ROWS)
    {
        if row.len() > 1 {
            *rows_by_width.entry(row.len()).or_default() += 1;
        }
    }
    rows_by_width
        .into_iter()
        .map(|(width, rows)| (rows, width))
        .max()
}

/// Most fields start and end in a letter or a digit, which is quicker to see than what `str::trim` looks for.
fn trim(field: &str) -> &str {
    match field.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => field,
        _ => field.trim(),
    }
}

fn count_line_ends(bytes: &[u8]) -> usize {
    let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\r', b'\n', bytes)
        .filter(ends_line)
        .count()
}
