//! Text as people write and read it: decoded, compared loosely, split into words, and made safe to print.

mod decode;
mod fold;
mod minor_units;
mod names;
mod visible;

pub use decode::{NotText, decode};
pub use fold::fold;
pub use minor_units::{MINOR_UNIT_WORDS, without_minor_unit};
pub use names::words_of_name;
pub use visible::{visible, without_hidden};
