//! What a caller can settle about a sheet, and what is reported about one.

use serde::Deserialize;

use super::dates::DateOrder;
use super::file::FileFormat;
use crate::numbers::Decimal;

const MAX_NOTES: usize = 30;

/// Settles what a file leaves open.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SheetOptions {
    pub delimiter: Option<char>,
    /// The header's line, counted from 1.
    pub header_line: Option<usize>,
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// Columns to keep as they are written.
    pub text: Vec<String>,
    pub totals: Option<TotalRows>,
}

/// What to do with rows that may be totals.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TotalRows {
    /// Every row is data.
    Keep,
    /// A row that is called a total is left out, even if it is not the sum of others.
    Drop,
}

/// Why a sheet was refused, in words for whoever can correct it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SheetError(pub String);

/// What was done to a sheet that its owner should know of.
pub(super) struct Findings {
    format: FileFormat,
    pub notes: Vec<String>,
}

impl Findings {
    pub fn new(format: FileFormat) -> Self {
        Self {
            format,
            notes: Vec::new(),
        }
    }

    pub fn error(&self, line: usize, problem: impl AsRef<str>) -> SheetError {
        let place = match self.format {
            FileFormat::Delimited => format!("line {line}"),
            FileFormat::Workbook => format!("row {line}"),
            // Its text has a header that the file lacks.
            FileFormat::JsonLines => format!("line {}", line.saturating_sub(1)),
        };
        SheetError(format!("{place}: {}", problem.as_ref()))
    }

    pub fn note(&mut self, line: usize, note: impl AsRef<str>) {
        self.note_on_sheet(self.error(line, note).0);
    }

    pub fn note_on_sheet(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES {
            self.notes.push(note);
        }
    }
}
