//! What the host does in chat without the model: `/onlooker` and the buttons. It is the same on every platform.

mod admin;
mod help;
mod knowledge;
mod outcome;
mod presses;
mod sources;

use harness::question::Asker;
use harness::wording::Phrase;
pub use help::help;
pub use knowledge::proposal_card;
pub use outcome::PressOutcome;
pub use presses::press;

use crate::state::BotState;

/// The private reply to `/onlooker TEXT`, in Markdown.
pub async fn command(bot: &BotState, asker: &Asker, text: &str) -> String {
    let first_word = text
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let reply = if first_word == "status" {
        help::status(bot, asker).await
    } else if first_word == "remember" {
        let rest = text
            .trim()
            .split_once(char::is_whitespace)
            .map_or("", |(_, rest)| rest);
        knowledge::remember(bot, asker, rest).await
    } else if let Ok(command) = first_word.parse() {
        admin::run(bot, asker, command, text).await
    } else {
        Ok(help(bot, asker, false).await)
    };
    reply.unwrap_or_else(|error| apologize(bot, &error))
}

fn apologize(bot: &BotState, error: &anyhow::Error) -> String {
    tracing::error!("a command or a button failed: {error:#}");
    bot.policy().say_with_contact(Phrase::CommandFailed)
}
