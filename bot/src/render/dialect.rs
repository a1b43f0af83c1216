//! What differs between platforms in how a message is written. Each adapter provides its own.

use serde_json::Value;

/// One platform's markup and limits.
pub trait ChatDialect: Sync {
    fn markup(&self) -> &'static Markup;

    /// What starts an item of a numbered list, so that the number stays as written.
    fn list_number(&self, number: &str) -> String;

    /// Escapes text, so that it shows as it is.
    fn escape(&self, text: &str) -> String;

    /// As [`Self::escape`], for the inside of a code span or block.
    fn escape_in_code(&self, text: &str) -> String;

    /// The markup for a link. The label is escaped already.
    fn link(&self, url: &str, label: Option<&str>) -> String;

    /// Whether the platform can draw this table itself. Otherwise it goes in a code block.
    fn draws(&self, _table: &NativeTable) -> bool {
        false
    }

    /// The parts in as few messages as will hold them. `source` is the Markdown that they came from.
    fn pack(&self, parts: Vec<Part>, source: &str) -> Vec<ChatMessage>;

    /// The same message in a form that the platform is likelier to take, if there is one.
    /// `as_code` writes a table's cells as code blocks.
    fn plainer(
        &self,
        message: &ChatMessage,
        as_code: &dyn Fn(Vec<Vec<String>>) -> Vec<Part>,
    ) -> Option<ChatMessage>;
}

/// The fixed signs and sizes of a [`ChatDialect`].
pub struct Markup {
    /// The most text that one part may hold.
    pub text_limit: usize,
    /// A longer table shows its first rows, and is attached whole.
    pub max_table_rows: usize,
    pub bullet: &'static str,
    pub indent: &'static str,
    pub italic: &'static str,
    pub bold: &'static str,
    pub struck: &'static str,
    /// What starts a line of the host's small print.
    pub note: &'static str,
    /// Whether a code block may name its language.
    pub has_code_languages: bool,
    /// Whether a style's mark works only at the edge of a word.
    pub needs_word_boundary: bool,
}

/// One message, as the fields of the platform's own call to post it.
#[derive(Clone, Debug, PartialEq)]
pub struct ChatMessage {
    pub fields: Value,
}

/// A stretch of a reply that is never split between messages.
pub enum Part {
    Text(String),
    /// The host's small print.
    Note(String),
    Table(NativeTable),
}

/// A table for the platform to draw, with its text made safe.
pub struct NativeTable {
    /// The header, and then each row.
    pub cells: Vec<Vec<String>>,
    /// For each column, whether it holds only figures.
    pub is_numeric: Vec<bool>,
}

impl Part {
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Note(text) => size(text),
            Self::Table(table) => table.size(),
        }
    }
}

impl NativeTable {
    /// An empty cell counts as one, since a platform may need something in it.
    pub fn size(&self) -> usize {
        self.cells
            .iter()
            .flatten()
            .map(|cell| size(cell).max(1))
            .sum()
    }
}

/// A text's length in UTF-16 units, which is the most that any platform counts it as.
pub fn size(text: &str) -> usize {
    text.encode_utf16().count()
}
