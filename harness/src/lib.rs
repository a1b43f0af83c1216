//! From a question to a recorded, checked answer. It knows no chat platform.

pub mod admit;
pub mod evidence;
pub mod exchange;
pub mod model;
pub mod offer;
pub mod policy;
mod prompt;
pub mod question;
pub mod scrub;
pub mod store;
mod turn;
pub mod wording;
mod worker;

pub use worker::lines::{Ahead, Lines, Place};
pub use worker::{Duty, Happening, Harness, Progress, Ticket};
