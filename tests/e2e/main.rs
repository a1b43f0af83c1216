//! The real binary, driven through its real clients against the doubles.

pub mod support;

mod schedules;
