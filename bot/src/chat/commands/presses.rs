//! What a press of a button does. Each checks who pressed it.

use anyhow::Result;
use harness::exchange::{Exchange, Outcome};
use harness::question::{Asker, IDLE, Standing};
use harness::tools::{Caller, Material, Visibility};
use harness::wording::Phrase;
use jiff::SignedDuration;

use super::sources;
use crate::chat::buttons::ButtonAction;
use crate::state::BotState;

/// What the adapter is to do after a press.
pub enum PressOutcome {
    /// Nothing is left to do.
    Done,
    /// Tell the one who pressed, privately, in Markdown.
    Tell(String),
    /// The rating is saved; offer the form for a reason.
    AskReason,
    /// Post this exchange in the channel.
    Share(Box<Exchange>),
}

/// One person's press of a button under one exchange.
struct Press<'a> {
    bot: &'a BotState,
    presser: &'a Asker,
    exchange: Exchange,
}

/// Handles a press of a button under the exchange `id`. The presser's channel is the one that the button is in.
/// `reason` is the form's text, for [`ButtonAction::Reason`].
pub async fn press(
    bot: &BotState,
    presser: &Asker,
    action: ButtonAction,
    id: &str,
    reason: &str,
) -> PressOutcome {
    let pressed = try_press(bot, presser, action, id, reason).await;
    pressed.unwrap_or_else(|error| PressOutcome::Tell(super::apologize(bot, &error)))
}

async fn try_press(
    bot: &BotState,
    presser: &Asker,
    action: ButtonAction,
    id: &str,
    reason: &str,
) -> Result<PressOutcome> {
    let found = bot.store().exchanges().get(id).await?;
    let exchange = match found {
        Some(exchange) if exchange.platform == presser.platform && !exchange.erased => exchange,
        _ => return tell(bot, Phrase::PressGone),
    };
    let press = Press {
        bot,
        presser,
        exchange,
    };
    match action {
        ButtonAction::Stop => press.stop().await,
        _ if !press.is_by_asker() && !press.is_by_reader() => tell(bot, Phrase::PressDenied),
        ButtonAction::Helpful | ButtonAction::Unhelpful | ButtonAction::Reason => {
            press.rate(action, reason).await
        }
        ButtonAction::Sources => press.show_sources().await,
        ButtonAction::Share => press.share().await,
    }
}

impl Press<'_> {
    fn is_by_asker(&self) -> bool {
        self.exchange.user == self.presser.user
    }

    /// Whether the presser could read the answer where it was posted, and may ask there.
    fn is_by_reader(&self) -> bool {
        !self.exchange.private
            && self.exchange.channel == self.presser.channel
            && Caller::admit(self.presser_in_private(), self.bot.policy()).is_ok()
    }

    /// What a button shows is private, and the rules that count are those of the exchange's channel.
    fn presser_in_private(&self) -> Asker {
        Asker {
            channel: self.exchange.channel.clone(),
            private: true,
            ..self.presser.clone()
        }
    }

    async fn stop(self) -> Result<PressOutcome> {
        if !self.is_by_asker() && !self.bot.settings().is_admin(self.presser) {
            return tell(self.bot, Phrase::StopNotYours);
        }
        self.bot.harness().stop(&self.exchange.id).await?;
        Ok(PressOutcome::Done)
    }

    async fn rate(self, action: ButtonAction, reason: &str) -> Result<PressOutcome> {
        let is_helpful = action == ButtonAction::Helpful;
        self.bot
            .harness()
            .rate(&self.exchange.id, &self.presser.user, is_helpful, reason)
            .await?;
        if action == ButtonAction::Unhelpful {
            Ok(PressOutcome::AskReason)
        } else {
            tell(self.bot, Phrase::Rated)
        }
    }

    async fn show_sources(self) -> Result<PressOutcome> {
        let shown: Vec<_> = sources::shown(&self.exchange)
            .map(|lookup| Material::Lookup(&lookup.tool))
            .collect();
        let viewer = self.presser_in_private();
        if !self.may_see(viewer, &shown, None).await? {
            return tell(self.bot, Phrase::SourcesDenied);
        }
        let description = sources::describe(self.exchange, self.bot.policy()).await;
        Ok(PressOutcome::Tell(description))
    }

    async fn share(self) -> Result<PressOutcome> {
        if !self.is_by_asker()
            || !self.exchange.private
            || self.exchange.outcome != Outcome::Answered
        {
            return tell(self.bot, Phrase::PressDenied);
        }
        if self.presser.standing == Standing::Unknown {
            return tell(self.bot, Phrase::ShareFailed);
        }
        let in_public = Asker {
            private: false,
            ..self.presser.clone()
        };
        // Only a private `/ask` can be shared, and its conversation ends when it is idle.
        if !self
            .may_see(in_public, &[Material::Answer], Some(IDLE))
            .await?
        {
            return tell(self.bot, Phrase::ShareDenied);
        }
        self.bot
            .store()
            .events()
            .record("shared", &self.exchange.id, &self.presser.channel)
            .await?;
        Ok(PressOutcome::Share(Box::new(self.exchange)))
    }

    /// `idle` is the pause that ends the exchange's conversation, if any does.
    async fn may_see(
        &self,
        viewer: Asker,
        materials: &[Material<'_>],
        idle: Option<SignedDuration>,
    ) -> Result<bool> {
        let Ok(caller) = Caller::admit(viewer, self.bot.policy()) else {
            return Ok(false);
        };
        let tools_used = self
            .bot
            .store()
            .exchanges()
            .tools_used(&self.exchange, idle)
            .await?;
        let catalog = self.bot.harness().catalog();
        let visibility = Visibility {
            caller: &caller,
            catalog: &catalog,
            tools_used: &tools_used,
        };
        Ok(materials
            .iter()
            .all(|material| visibility.may_see(*material)))
    }
}

fn tell(bot: &BotState, phrase: Phrase) -> Result<PressOutcome> {
    Ok(PressOutcome::Tell(bot.policy().say_with_contact(phrase)))
}
