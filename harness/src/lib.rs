//! From a question to a recorded, checked answer. It knows no chat platform.

pub mod evidence;
pub mod exchange;
pub mod model;
pub mod store;
pub mod wording;
