//! `onlooker data`: a read-only MCP server over databases, sheets, APIs and documents.
//!
//! Paths and hosts come only from the [`DataConfig`]. Arguments are bound or encoded, never spliced into SQL
//! or a URL, and are never logged.

mod age;
mod bulk;
mod config;
mod environment;
mod fault;
mod found;
mod fuzzy;
mod init;
mod json;
mod listed;
mod live;
mod mistake;
mod params;
mod server;
mod snapshot;
mod source;
mod tool;
mod transport;
mod unreachable;
mod zone;

pub use config::DataConfig;
pub use environment::Environment;
pub use init::Starter;
pub use server::DataServer;
pub use source::documents::extract_pdf;
pub use transport::{Listen, serve_http, serve_stdio};
pub use unreachable::Unreachable;
pub use zone::zone_name;

/// The settings under which a property test tries the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
