//! Tells which values are secret, and masks them wherever they turn up.

mod masker;
mod names;

pub use masker::{MASK, Masker};
pub use names::{in_header, is_secret_column, is_secret_setting, is_too_long_to_be_plain};
