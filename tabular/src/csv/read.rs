//! Finds the table in a saved sheet: its delimiter, its header and its rows.

use super::options::{CsvError, Options};
use super::rows::{SAMPLE_ROWS, SheetRow, likeliest_delimiter, split_rows};
use super::values::{self, is_number};
use crate::{Table, unique_names};

const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// Reads a sheet, skipping titles and empty rows. Numbers and dates are told by whole columns.
pub fn read(bytes: &[u8], options: &Options) -> Result<Table, CsvError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(CsvError::Encoding);
    }
    // Excel lets the first line declare the delimiter.
    let declared = text
        .strip_prefix("sep=")
        .and_then(|rest| rest.chars().next());
    let delimiter = match options.delimiter.or(declared) {
        Some(given) if given.is_ascii() => given as u8,
        Some(_) => return Err(CsvError::Delimiter),
        None => likeliest_delimiter(&text, |_| true).unwrap_or(b','),
    };
    let first_line = match options.header_line {
        Some(line) => line,
        None if declared.is_some() => 2,
        None => 1,
    };
    let mut rows: Vec<SheetRow> = split_rows(&text, delimiter)
        .filter(|row| row.line >= first_line)
        .collect();
    check_quotes(&text, delimiter, &rows)?;

    let header = take_header(&mut rows, options)?;
    // Exports that were joined together repeat their header.
    rows.retain(|row| header.width == 1 || row.fields != header.fields);
    check_widths(&header, &rows)?;
    check_last_row(&header, &rows)?;

    let mut positions = Vec::new();
    let mut names = Vec::new();
    for (at, name) in header.fields.iter().enumerate() {
        if !name.is_empty() || rows.iter().any(|row| !row.field(at).is_empty()) {
            positions.push(at);
            names.push(name.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }
    let columns = unique_names(&names);
    let rows = values::cells(&rows, &positions, &columns, delimiter, options)?;
    Ok(Table {
        columns,
        rows,
        truncated: false,
    })
}

/// Removes the header from `rows`, with any titles above it.
fn take_header(rows: &mut Vec<SheetRow>, options: &Options) -> Result<SheetRow, CsvError> {
    let titles = if options.header_line.is_some() {
        0
    } else {
        count_titles(rows)
    };
    let taken = rows.len().min(titles + 1);
    let header = rows.drain(..taken).next_back().ok_or(CsvError::Empty)?;
    if titles > 0 && header.fields.iter().all(is_number) {
        return Err(header.error(
            "it looks like data and not a header; set `header_line` or `delimiter`".into(),
        ));
    }
    Ok(header)
}

/// Titles and notes above the header fill one cell, or up to half of what the rows below do.
fn count_titles(rows: &[SheetRow]) -> usize {
    let sample = rows.iter().take(SAMPLE_ROWS);
    let widest = sample.map(SheetRow::filled_fields).max().unwrap_or(0);
    let widest_title = (widest / 2).max(1);
    // A header may leave its first cell empty, above the rows' labels.
    let is_header =
        |row: &SheetRow| row.filled_fields() + usize::from(row.field(0).is_empty()) >= widest;
    rows.iter()
        .take_while(|row| !is_header(row) && row.filled_fields() <= widest_title)
        .count()
}

/// A quote that is never closed would swallow the rest of the file into the last row. That shows when a
/// line that is added after it is swallowed too.
fn check_quotes(text: &str, delimiter: u8, rows: &[SheetRow]) -> Result<(), CsvError> {
    let Some(last) = rows.last() else {
        return Ok(());
    };
    let start = last
        .fields
        .position()
        .map_or(0, |position| position.byte() as usize);
    let extended = format!("{}\nend", &text[start..]);
    if split_rows(&extended, delimiter).count() > 1 {
        return Ok(());
    }
    Err(last.error("a quotation mark is opened and never closed".into()))
}

fn check_widths(header: &SheetRow, rows: &[SheetRow]) -> Result<(), CsvError> {
    let width = header.fields.len();
    if let Some(row) = rows.iter().find(|row| row.width > width) {
        return Err(row.error(format!(
            "it has {} fields, but the header on line {} has {width}; quote fields that hold the delimiter, \
             or set `header_line` or `delimiter`",
            row.width, header.line
        )));
    }
    Ok(())
}

/// Refuses a total or a note at the foot of the sheet.
fn check_last_row(header: &SheetRow, rows: &[SheetRow]) -> Result<(), CsvError> {
    let Some((last, above)) = rows.split_last() else {
        return Ok(());
    };
    let width = header.fields.len();
    let label = last
        .fields
        .iter()
        .find(|field| !field.is_empty())
        .unwrap_or("");
    let is_total = TOTAL_LABELS.contains(&label.trim_end_matches(':').to_lowercase().as_str());
    let follows_gap = above.last().is_some_and(|row| row.line + 1 < last.line);
    let is_set_apart = last.fields.len() < width || follows_gap;
    let is_note = width > 1 && last.filled_fields() == 1 && is_set_apart && !is_number(label);
    if is_total || is_note {
        return Err(last.error(format!(
            "`{label}` starts a total or a note, which would count as data; delete that row"
        )));
    }
    Ok(())
}
