//! What a caller can settle about a sheet, and what is reported when it cannot be read.

use serde::Deserialize;

use super::dates::DateOrder;
use crate::numbers::Decimal;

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

/// Why a sheet was refused, in words for whoever can correct it.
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
