//! The real binary, driven through its real clients against the doubles.

mod boundary;
mod audit;
mod chat;
mod spine;
pub mod support;

mod data;
mod schedules;
