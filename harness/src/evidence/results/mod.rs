//! Reads a tool's result, whatever its shape.
//!
//! ```text
//! result -> parse -> render -> facts
//! ```
//!
//! - `parse` takes the result apart into prose, JSON and tables. `json` and `python` find the values in its text.
//!   `records`, `json_tables` and `text_tables` each know some ways of writing rows.
//! - `partial` says whether those rows are all that matched, `pages` which result they go on from, and `stale`
//!   whether they are out of date.
//! - `render` writes what the model is shown, within the `budget`. Only what it writes becomes a fact.
//! - `amounts` reads and sums the numbers in a column.

pub(super) mod amounts;
pub(super) mod budget;
mod json;
mod json_tables;
pub(super) mod pages;
pub(super) mod parse;
pub(super) mod partial;
mod python;
mod records;
pub(super) mod render;
pub(super) mod stale;
mod text_tables;

use serde_json::Value;

const MAX_COLUMNS: usize = 500;
const MAX_TABLES: usize = 12;
/// Objects under a longer path of keys stay JSON.
const MAX_PATH_BYTES: usize = 200;

/// A call that succeeded, with what it returned.
#[derive(Clone, Copy)]
pub struct ToolResult<'a> {
    /// The tool's name, without its server.
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub text: &'a str,
    /// The result's `structuredContent`, as JSON text.
    pub structured: Option<&'a str>,
}
