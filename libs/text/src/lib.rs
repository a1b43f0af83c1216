//! Text as people write and read it: compared loosely, split into words, and made safe to print.

mod fold;
mod names;
mod visible;

pub use fold::fold;
pub use names::words_of_name;
pub use visible::visible;
