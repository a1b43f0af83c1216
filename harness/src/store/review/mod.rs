//! The audit as admins use it: finding, counting, verifying, erasing and copying.

mod copy;
mod erase;
mod find;
mod index;
mod passes;
mod period;
mod retention;
mod summary;
mod terms;
#[cfg(test)]
mod tests;
mod verify;

pub use erase::{Scope, Target};
pub use find::{Detail, Event, Filter, Found, Order, Pages};
pub use index::Pace;
pub use period::Period;
pub use retention::{Retention, RetentionClock};
pub use summary::Summary;
pub use verify::{Head, Verdict};
