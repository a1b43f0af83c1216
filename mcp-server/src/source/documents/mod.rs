//! Documents, held in memory as lines of text.

mod format;
mod library;
mod load;
mod pdf;
pub(crate) mod search;

pub(crate) use library::{Document, Library};
pub(super) use load::DocumentLoader;
pub use pdf::extract_pdf;
