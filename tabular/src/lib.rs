//! Tables of exact cells, and guarded SQLite queries over them.

mod table;

pub use table::{Cell, Table};
