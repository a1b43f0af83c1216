//! CSV as spreadsheets save it and open it.

mod dates;
mod read;
mod values;

use std::borrow::Cow;

pub use dates::DateOrder;
pub use read::{CsvError, Options, likeliest_delimiter, read};

use crate::{Cell, Table};

/// The table as UTF-8 with a byte order mark, without which Excel garbles accents.
pub fn write(table: &Table) -> Vec<u8> {
    let mut writer = ::csv::WriterBuilder::new()
        .flexible(true)
        .from_writer("\u{feff}".as_bytes().to_vec());
    let field = |cell: &Cell| match cell {
        Cell::Text(text) => safe_text(text).into_owned(),
        other => other.to_string(),
    };
    let header: Vec<String> = table
        .columns
        .iter()
        .map(|name| safe_text(name).into_owned())
        .collect();
    for record in
        std::iter::once(header).chain(table.rows.iter().map(|row| row.iter().map(field).collect()))
    {
        writer
            .write_record(record)
            .expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

/// `text`, behind an apostrophe if a spreadsheet would run it as a formula.
pub fn safe_text(text: &str) -> Cow<'_, str> {
    let visible =
        text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let runs = visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || text.starts_with(['\t', '\r']);
    let negative_number = text
        .strip_prefix('-')
        .is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
    if runs && !negative_number {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests;
