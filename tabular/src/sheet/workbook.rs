//! The sheets of an Excel or OpenDocument workbook, with each cell as the program shows it.

use std::io::{Cursor, Read, Seek};

use calamine::{
    Data, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets, Xlsx,
    open_workbook_auto_from_rs,
};

use super::MAX_COLUMNS;
use super::file::push_field;
use super::options::SheetError;

/// A workbook is compressed, so its own size says little.
const MAX_UNPACKED_MIB: u128 = 1_024;
const MAX_TEXT_MIB: usize = 256;
const MAX_ROWS: u32 = 1 << 20;
/// Only headers have their merged cells spread sideways, and they are no further down than this.
const HEADER_ROWS: u32 = 20;
const MAX_MERGES_AT_ONCE: usize = 1_000;

/// Writes a sheet's cells as CSV, with a line for each row.
struct Grid {
    csv: String,
    row: u32,
    cells: Vec<String>,
    /// Which of `cells` are text.
    is_text: Vec<bool>,
    /// The merged ranges that are still to come, last first.
    merges: Vec<Dimensions>,
    /// The merged ranges that reach this row, with their text.
    open_merges: Vec<(Dimensions, String)>,
}

/// The name and text of each sheet that is shown and holds anything.
pub(super) fn to_csv(bytes: &[u8]) -> Result<Vec<(String, String)>, SheetError> {
    let unpacked = zip::ZipArchive::new(Cursor::new(bytes))
        .ok()
        .and_then(|zip| zip.decompressed_size());
    if unpacked.is_some_and(|size| size > MAX_UNPACKED_MIB << 20) {
        return Err(SheetError(format!(
            "it is over {MAX_UNPACKED_MIB} MiB when unpacked"
        )));
    }
    let mut workbook = open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| {
        SheetError("it is damaged, has a password, or is not a workbook; save it again".into())
    })?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let name = sheet.name;
        let csv = read_sheet(&mut workbook, &name)
            .map_err(|error| SheetError(format!("sheet `{name}`: {error}")))?;
        if csv.contains(|sign: char| sign != ',' && !sign.is_whitespace()) {
            sheets.push((name, csv));
        }
    }
    if sheets.is_empty() {
        return Err(SheetError("it has no sheet with anything in it".into()));
    }
    Ok(sheets)
}

type Fault = Box<dyn std::error::Error>;

fn read_sheet<R: Read + Seek>(workbook: &mut Sheets<R>, name: &str) -> Result<String, Fault> {
    let merges = match workbook {
        Sheets::Xlsx(xlsx) => return read_xlsx_sheet(xlsx, name),
        Sheets::Xls(xls) => xls.merge_cells_by_sheet_name(name)?,
        Sheets::Xlsb(_) | Sheets::Ods(_) => Vec::new(),
    };
    let mut grid = Grid::new(merges);
    let range = workbook.worksheet_range(name)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        grid.put((top + row as u32, left + column as u32), value, "")?;
    }
    Ok(grid.finish())
}

/// This is read cell by cell, since one stray cell far from the others would make a range fill the memory.
fn read_xlsx_sheet<R: Read + Seek>(xlsx: &mut Xlsx<R>, name: &str) -> Result<String, Fault> {
    let mut grid = Grid::new(xlsx.merge_cells_by_sheet_name(name)?);
    let mut cells = xlsx.worksheet_cells_reader(name)?;
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let format = cells
            .styles()
            .get(style)
            .and_then(|style| style.number_format.as_ref());
        let value = Data::from(cell.get_value().clone());
        grid.put(
            cell.get_position(),
            &value,
            format.map_or("", |format| &format.format_code),
        )?;
    }
    Ok(grid.finish())
}

impl Grid {
    fn new(mut merges: Vec<Dimensions>) -> Self {
        merges.sort_by_key(|merge| std::cmp::Reverse(merge.start));
        Self {
            csv: String::new(),
            row: 0,
            cells: Vec::new(),
            is_text: Vec::new(),
            merges,
            open_merges: Vec::new(),
        }
    }

    fn put(&mut self, (row, column): (u32, u32), value: &Data, format: &str) -> Result<(), Fault> {
        let text = shown(value, format);
        if text.is_empty() {
            return Ok(());
        }
        if row >= MAX_ROWS || column as usize >= MAX_COLUMNS || self.csv.len() > MAX_TEXT_MIB << 20
        {
            return Err(format!(
                "row {}: it is past {MAX_COLUMNS} columns or {MAX_TEXT_MIB} MiB",
                u64::from(row) + 1
            )
            .into());
        }
        while self.row < row {
            self.end_row();
        }
        self.set(column as usize, text);
        self.is_text[column as usize] = !matches!(value, Data::Int(_) | Data::Float(_));
        Ok(())
    }

    fn set(&mut self, column: usize, text: String) {
        let width = self.cells.len().max(column + 1);
        self.cells.resize(width, String::new());
        self.is_text.resize(width, false);
        self.cells[column] = text;
    }

    fn end_row(&mut self) {
        self.spread_merges();
        for cell in self.cells.drain(..) {
            push_field(&mut self.csv, &cell);
        }
        self.is_text.clear();
        self.csv.push('\n');
        self.row += 1;
    }

    /// A merged label stands for each row or column that it spans. A merged amount does not, or it would be
    /// counted more than once.
    fn spread_merges(&mut self) {
        let filled = self.cells.iter().filter(|cell| !cell.is_empty()).count();
        while let Some(merge) = self.merges.pop_if(|merge| merge.start.0 <= self.row) {
            let column = merge.start.1 as usize;
            let is_title = filled == 1 && column == 0 && merge.end.1 > 0;
            let is_year = self.row < HEADER_ROWS && merge.start.0 == merge.end.0;
            if let Some(text) = self.cells.get(column)
                && (self.is_text[column] || (is_year && text.len() == 4 && text.starts_with("20")))
                && !is_title
                && self.open_merges.len() < MAX_MERGES_AT_ONCE
            {
                self.open_merges.push((merge, text.clone()));
            }
        }
        if filled > 0 {
            for (merge, text) in self.open_merges.clone() {
                let last = if self.row < HEADER_ROWS {
                    merge.end.1
                } else {
                    merge.start.1
                };
                for column in merge.start.1..=last.min(MAX_COLUMNS as u32 - 1) {
                    self.set(column as usize, text.clone());
                }
            }
        }
        self.open_merges.retain(|(merge, _)| merge.end.0 > self.row);
    }

    fn finish(mut self) -> String {
        self.end_row();
        self.csv
    }
}

fn shown(value: &Data, format: &str) -> String {
    match value {
        Data::Int(whole) => number(*whole as f64, format),
        Data::Float(float) => number(*float, format),
        Data::DateTime(moment) => date_or_time(moment),
        Data::DateTimeIso(iso) => iso.trim_end_matches("T00:00:00").replace('T', " "),
        other => other.to_string(),
    }
}

/// A format's rounding is not applied, since sums are of the values. What changes their meaning is.
fn number(value: f64, format: &str) -> String {
    let outside_quotes = || format.split('"').step_by(2);
    let is_percent = outside_quotes().any(|part| part.contains('%') && !part.contains("\\%"));
    let value = if is_percent { value * 100.0 } else { value };
    // Excel works to 15 digits, and what a float holds after them is rounding error.
    let value: f64 = format!("{value:.14e}").parse().unwrap_or(value);
    if is_percent {
        format!("{value}%")
    } else if format.len() > 1 && format.bytes().all(|byte| byte == b'0') && value >= 0.0 {
        format!("{value:0width$}", width = format.len())
    } else {
        value.to_string()
    }
}

fn date_or_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!(
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3_600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    if [hour, minute, second] == [0; 3] {
        date
    } else {
        format!("{date} {hour:02}:{minute:02}:{second:02}")
    }
}
