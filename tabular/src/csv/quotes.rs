//! Quotation marks that do not follow the rules of CSV.

use std::borrow::Cow;

use super::rows::{RowReader, Splitting};

/// Takes out the spaces between a delimiter and an opening quote, which would make the quote part of the value.
pub(crate) fn close_up_quotes(text: Cow<'_, str>, delimiter: u8) -> Cow<'_, str> {
    let delimiter = char::from(delimiter);
    if !text.contains(" \"") {
        return text;
    }
    let mut closed = String::with_capacity(text.len());
    let mut rest = &*text;
    while !rest.is_empty() {
        let unspaced = rest.trim_start_matches(' ');
        if let Some(length) = quoted_length(unspaced) {
            closed += &unspaced[..length];
            rest = &unspaced[length..];
        }
        let end = rest
            .find([delimiter, '\n', '\r'])
            .map_or(rest.len(), |at| at + 1);
        closed += &rest[..end];
        rest = &rest[end..];
    }
    closed.into()
}

/// The line of the first quote that opens a field and takes in the rows below it, or is never closed.
///
/// Between tabs, where many programs quote nothing, it is also one that closes in the middle of its field.
pub(crate) fn first_stray_quote(text: &str, delimiter: u8) -> Option<usize> {
    if !text.contains('"') {
        return None;
    }
    let is_tab = delimiter == b'\t';
    let mut rows = RowReader::new(
        text,
        Splitting {
            delimiter,
            has_quoting: true,
        },
    );
    let mut usual_length = 0;
    while let Some(row) = rows.next_row() {
        let written = &text[row.bytes.clone()];
        let has_many_lines = written.contains(['\n', '\r']);
        let is_last = text[row.bytes.end..].trim_start().is_empty();
        if (has_many_lines || is_tab || is_last)
            && !is_well_quoted(written, delimiter.into(), has_many_lines || is_tab)
        {
            return Some(row.line);
        }
        if !has_many_lines {
            usual_length = row.len();
        } else if is_tab
            && usual_length > 1
            && written
                .lines()
                .all(|line| line.split('\t').count() == usual_length)
        {
            return Some(row.line);
        }
    }
    None
}

/// Whether each quoted field is closed and, if `must_end_field`, has nothing after its closing quote.
fn is_well_quoted(row: &str, delimiter: char, must_end_field: bool) -> bool {
    let mut rest = row;
    loop {
        let is_quoted = rest.starts_with('"');
        if is_quoted {
            let Some(length) = quoted_length(rest) else {
                return false;
            };
            rest = &rest[length..];
        }
        let end = rest.find(delimiter).unwrap_or(rest.len());
        if is_quoted && must_end_field && !rest[..end].trim().is_empty() {
            return false;
        }
        match rest.get(end + 1..) {
            Some(after) => rest = after,
            None => return true,
        }
    }
}

/// The length of the quoted text that this starts with, both quotes included.
fn quoted_length(text: &str) -> Option<usize> {
    let mut rest = text.strip_prefix('"')?;
    loop {
        rest = &rest[rest.find('"')? + 1..];
        match rest.strip_prefix('"') {
            Some(after_doubled) => rest = after_doubled,
            None => return Some(text.len() - rest.len()),
        }
    }
}
