//! CSV as spreadsheets save it and open it.

mod quotes;
mod rows;
mod write;

pub(crate) use quotes::{close_up_quotes, first_stray_quote};
pub use rows::likeliest_delimiter;
pub(crate) use rows::{RowReader, SAMPLE_ROWS, SheetRow, Splitting};
pub use write::{safe_text, write};
