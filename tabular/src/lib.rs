//! Tables of exact cells, and guarded SQLite queries over them.

pub mod csv;
mod fold;
mod load;
mod memory;
mod quadratic;
mod select;
mod table;
mod values;
mod workbench;

pub use fold::fold;
pub use load::{in_memory, load, quote, unique_names};
pub use select::{Collector, Limits, QueryError, Reader};
pub use table::{Cell, Table};
pub use workbench::Workbench;
