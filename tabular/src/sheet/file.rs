//! The kinds of file that hold sheets, and each sheet as delimited text.

use std::borrow::Cow;

use super::options::{SheetError, SheetOptions};
use super::{json_lines, workbook};
use crate::csv::{Splitting, close_up_quotes, first_stray_quote, likeliest_delimiter};

/// A kind of file that holds sheets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileFormat {
    Delimited,
    Workbook,
    JsonLines,
}

/// One sheet of a file, as delimited text.
pub struct SheetText<'a> {
    /// Its name in a workbook that has several.
    pub name: Option<String>,
    pub(super) format: FileFormat,
    pub(super) text: Cow<'a, str>,
    pub(super) splitting: Splitting,
    /// The first line that may be the header.
    pub(super) first_line: usize,
}

impl FileFormat {
    /// The endings of the files that can be read, for a message.
    pub const ENDINGS: &str = ".csv, .tsv, .xlsx, .xls, .ods or .jsonl";

    pub fn of(file_name: &str) -> Option<Self> {
        match file_name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "csv" | "tsv" => Some(Self::Delimited),
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Some(Self::Workbook),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }

    /// The file's sheets. Those of a workbook that are empty are left out.
    pub fn sheets<'a>(
        self,
        bytes: &'a [u8],
        options: &SheetOptions,
    ) -> Result<Vec<SheetText<'a>>, SheetError> {
        let decode = || text::decode(bytes).map_err(|error| SheetError(error.to_string()));
        match self {
            Self::Delimited => Ok(vec![delimited(decode()?, options)?]),
            Self::JsonLines => Ok(vec![SheetText::written(
                None,
                self,
                json_lines::to_csv(&decode()?)?,
            )]),
            Self::Workbook => {
                let sheets = workbook::to_csv(bytes)?;
                let has_several = sheets.len() > 1;
                let sheet =
                    |(name, text)| SheetText::written(has_several.then_some(name), self, text);
                Ok(sheets.into_iter().map(sheet).collect())
            }
        }
    }
}

impl SheetText<'_> {
    /// CSV that this crate wrote from a file of another kind.
    fn written(name: Option<String>, format: FileFormat, text: String) -> Self {
        let splitting = Splitting {
            delimiter: b',',
            has_quoting: true,
        };
        Self {
            name,
            format,
            text: text.into(),
            splitting,
            first_line: 1,
        }
    }
}

fn delimited<'a>(text: Cow<'a, str>, options: &SheetOptions) -> Result<SheetText<'a>, SheetError> {
    // Excel lets the first line declare the delimiter.
    let declared = text
        .strip_prefix("sep=")
        .and_then(|rest| rest.chars().next());
    let delimiter = match options.delimiter.or(declared) {
        Some(given) if given.is_ascii() => given as u8,
        Some(_) => return Err(SheetError("`delimiter` must be an ASCII character".into())),
        None => likeliest_delimiter(&text, |_| true).unwrap_or(b','),
    };
    let text = close_up_quotes(text, delimiter);
    let has_quoting = match first_stray_quote(&text, delimiter) {
        None => true,
        // Tabs are rare in text, so many programs that write them quote nothing.
        Some(_) if delimiter == b'\t' => false,
        Some(line) => {
            return Err(SheetError(format!(
                "line {line}: a quotation mark opens a field, and none closes it at its end"
            )));
        }
    };
    let first_line = if declared.is_some() { 2 } else { 1 };
    let splitting = Splitting {
        delimiter,
        has_quoting,
    };
    Ok(SheetText {
        name: None,
        format: FileFormat::Delimited,
        text,
        splitting,
        first_line,
    })
}

/// Appends a field of CSV, with the comma that follows it. A line break in it is kept as U+2028, so that
/// lines can be counted as the original's rows are.
pub(super) fn push_field(csv: &mut String, field: &str) {
    if field.contains([',', '"', '\r', '\n']) {
        let one_line = field
            .replace("\r\n", "\n")
            .replace(['\r', '\n'], LINE_BREAK);
        *csv += &format!("\"{}\"", one_line.replace('"', "\"\""));
    } else {
        *csv += field;
    }
    csv.push(',');
}

pub(super) const LINE_BREAK: &str = "\u{2028}";
