//! Onlooker: the commands, the chat platforms and the wiring between them.
//!
//! Each module imports only those before it:
//!
//! ```text
//! error, log < config < state < render < audit < chat < slack, discord < admin, schedules < app < cli
//! ```

pub mod admin;
pub mod app;
pub mod audit;
pub mod chat;
pub mod cli;
pub mod config;
pub mod demo;
pub mod discord;
pub mod error;
pub mod lessons;
mod log;
pub mod platforms;
pub mod render;
pub mod schedules;
pub mod setup;
pub mod sign_in;
pub mod slack;
pub mod state;
pub mod terminal;
