//! All that Slack and Discord have in common.
//!
//! An adapter hands each question to [`intake`], and each command or press to [`commands`].
//! The [`reply`] driver does all the posting.

pub mod adapter;
pub mod buttons;
pub mod commands;
pub mod form;
pub mod intake;
mod quote;
pub mod reply;
pub mod retry;
mod send_error;
mod slots;

use std::time::Duration;

pub use quote::quote;
pub use send_error::SendError;
pub use slots::{CallKind, CallSlots};

/// How long a command waits for its asker to be looked up. It must be acknowledged in 3 s, and is never sent again.
pub const COMMAND_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
