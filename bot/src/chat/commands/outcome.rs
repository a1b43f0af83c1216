//! What comes of pressing a button.

use harness::exchange::Exchange;

use crate::chat::form::ChatForm;

/// What the adapter is to do after a press.
pub enum PressOutcome {
    /// Nothing is left to do.
    Done,
    /// Tell the one who pressed, privately, in Markdown.
    Tell(String),
    Open(ChatForm),
    /// Post this exchange in the channel.
    Share(Box<Exchange>),
}
