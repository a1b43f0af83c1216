//! Tables of exact cells, and guarded SQLite queries over them.

pub mod csv;
mod limits;
mod load;
mod memory;
pub mod numbers;
mod quadratic;
mod read_only;
mod table;
mod values;
mod workbench;

pub use limits::{Limits, RowCollector};
pub use load::{in_memory, load, quote, unique_names};
pub use read_only::{QueryError, ReadOnlyConnection};
pub use table::{Cell, Table};
pub use workbench::Workbench;
