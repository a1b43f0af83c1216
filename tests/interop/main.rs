//! Tests that need more than Rust: other people's servers, PostgreSQL, a browser. Scripts in `.ci/` run them.

mod postgres;
mod reference_servers;
#[path = "../e2e/support.rs"]
pub mod support;

mod audit;
mod data;
mod installed;
mod real_model;
mod replicas;
mod setup;
