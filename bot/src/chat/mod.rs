//! All that Slack and Discord have in common.
//!
//! An adapter hands each question to [`intake`], and each command or press to [`commands`].
//! The [`reply`] driver does all the posting.

pub mod adapter;
pub mod buttons;
pub mod commands;
pub mod intake;
mod quote;
pub mod reply;
pub mod retry;
mod send_error;

pub use quote::quote;
pub use send_error::SendError;

/// The most calls that one platform's API gets at once.
pub const MAX_CALLS_AT_ONCE: usize = 96;
