//! Writes a table for a spreadsheet to open.

use std::borrow::Cow;

use crate::{CellRef, Table};

const BYTE_ORDER_MARK: char = '\u{feff}';
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
const IN_MEMORY: &str = "writing to memory cannot fail";

/// The table as UTF-8 with a byte order mark, without which Excel garbles accents.
pub fn write(table: &Table) -> Vec<u8> {
    let mut writer = ::csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(BYTE_ORDER_MARK.to_string().into_bytes());
    let header = table
        .columns
        .iter()
        .map(|name| safe_text(name).into_owned());
    writer.write_record(header).expect(IN_MEMORY);
    for row in table.rows.iter() {
        writer
            .write_record(row.cells().map(field))
            .expect(IN_MEMORY);
    }
    writer.into_inner().expect(IN_MEMORY)
}

/// `text`, behind an apostrophe if a spreadsheet would run it as a formula.
pub fn safe_text(text: &str) -> Cow<'_, str> {
    let is_invisible = |c: char| c.is_whitespace() || c.is_control() || c == BYTE_ORDER_MARK;
    let visible = text.trim_start_matches(is_invisible);
    let may_run = visible.starts_with(FORMULA_SIGNS) || text.starts_with(['\t', '\r']);
    let is_negative_number = text
        .strip_prefix('-')
        .is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
    if may_run && !is_negative_number {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

fn field(cell: CellRef) -> String {
    match cell {
        CellRef::Text(text) => safe_text(text).into_owned(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cell;

    #[test]
    fn text_cannot_run_as_a_formula() {
        let rows = vec![vec![
            Cell::Text(" =1+1".into()),
            Cell::Number((-5).into()),
            Cell::Text("-2+A1".into()),
        ]];
        let table = Table {
            columns: vec!["@a".into(), "b".into(), "c".into()],
            rows: rows.into_iter().collect(),
            truncated: false,
        };
        assert_eq!(
            String::from_utf8(write(&table)).unwrap(),
            "\u{feff}'@a,b,c\n' =1+1,-5,'-2+A1\n"
        );
    }
}
