//! Reads a tool's result, whatever its shape.
//!
//! ```text
//! result -> rows -> view -> facts
//! ```
//!
//! - `rows` takes the result apart into prose, JSON and tables. `json`, `python`, `records` and `sheets`
//!   each find one way of writing rows.
//! - `partial` says whether those rows are all that matched.
//! - `view` writes what the model is shown. Only what it writes becomes a fact.

mod json;
pub(super) mod partial;
mod python;
mod records;
pub(super) mod rows;
pub(super) mod sheets;
pub(super) mod view;

use serde_json::Value;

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
