//! Tables of exact cells, and guarded SQLite queries over them.

pub mod csv;
mod load;
mod memory;
pub mod numbers;
mod quadratic;
mod select;
mod table;
mod values;
mod workbench;

pub use load::{in_memory, load, quote, unique_names};
pub use select::{Collector, Limits, QueryError, Reader};
pub use table::{Cell, Table};
pub use workbench::Workbench;
