//! From a question to a recorded, checked answer. It knows no chat platform.

pub mod access;
pub mod evidence;
pub mod exchange;
pub mod exhibit;
pub mod keyed_queue;
pub mod knowledge;
pub mod limits;
pub mod model;
pub mod names;
pub mod notice;
pub mod platform;
pub mod policy;
mod prompt;
pub mod question;
pub mod scrub;
pub mod sql;
pub mod store;
pub mod teaching;
pub mod tools;
mod turn;
pub mod wording;
mod worker;

pub use worker::{Event, Harness, Progress, Step, TakeoverScope, Ticket};
