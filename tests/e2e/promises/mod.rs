//! The five promises under ordinary bad luck.

mod acknowledgements;
mod bounds;
mod models;
mod recorded_first;
mod refused_posts;
mod reloads;
mod reports;
mod sums;
