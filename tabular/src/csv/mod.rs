//! CSV as spreadsheets save it and open it.

mod dates;
mod options;
mod read;
mod rows;
#[cfg(test)]
mod tests;
mod values;
mod write;

pub use dates::DateOrder;
pub use options::{CsvError, Options};
pub use read::read;
pub use rows::likeliest_delimiter;
pub use write::{safe_text, write};
