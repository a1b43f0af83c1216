//! Tables of exact cells, the sheets that they are read from, and guarded SQLite queries over them.

mod cell;
mod column_names;
mod column_type;
pub mod csv;
mod functions;
mod limits;
mod load;
mod local_zone;
mod memory;
pub mod number_survey;
pub mod numbers;
mod operands;
mod read_only;
mod rows;
pub mod sheet;
mod stand_ins;
mod table;
#[cfg(test)]
mod tests;
mod values;
mod workbench;
mod writers;

pub use cell::{Cell, CellRef};
pub use column_type::{ColumnTally, ColumnType};
pub use functions::AS_NUMBER;
pub use limits::{QueryLimits, RowCollector};
pub use load::{
    LoadedValues, NewColumn, TableWriter, add_collations, in_memory, load, quote, unique_names,
};
pub use local_zone::set_local_zone;
pub use read_only::{QueryError, ReadOnlyConnection};
pub use rows::{Row, Rows};
pub use table::Table;
pub use workbench::Workbench;
