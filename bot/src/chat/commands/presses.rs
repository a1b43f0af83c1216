//! What a press of a button does. Each checks who pressed it.

use anyhow::Result;
use harness::exchange::{Exchange, Outcome};
use harness::question::{Asker, IDLE, Standing};
use harness::store::lessons::LessonOrigin;
use harness::teaching;
use harness::tools::{Caller, Material, Visibility};
use harness::wording::Phrase;
use jiff::SignedDuration;

use super::outcome::PressOutcome;
use super::{knowledge, sources};
use crate::chat::buttons::ButtonAction;
use crate::chat::form::{ChatForm, FormField, FormValues};
use crate::state::BotState;

const REASON_FIELD: &str = "reason";
const MAX_REASON_CHARS: usize = 1000;

/// One person's press of a button under one exchange.
struct Press<'a> {
    bot: &'a BotState,
    presser: &'a Asker,
    exchange: Exchange,
}

/// Handles a press of a button under the exchange `id`. The presser's channel is the one that the button is in.
/// For a proposal's buttons, `id` is its name.
pub async fn press(
    bot: &BotState,
    presser: &Asker,
    action: ButtonAction,
    id: &str,
    values: &FormValues,
) -> PressOutcome {
    let pressed = try_press(bot, presser, action, id, values).await;
    pressed.unwrap_or_else(|error| PressOutcome::Tell(super::apologize(bot, &error)))
}

async fn try_press(
    bot: &BotState,
    presser: &Asker,
    action: ButtonAction,
    id: &str,
    values: &FormValues,
) -> Result<PressOutcome> {
    if let Some(outcome) = knowledge::press(bot, presser, action, id, values).await? {
        return Ok(outcome);
    }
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
            press
                .rate(action, values.get(REASON_FIELD).map_or("", String::as_str))
                .await
        }
        ButtonAction::Sources => press.show_sources().await,
        ButtonAction::Share => press.share().await,
        _ => tell(bot, Phrase::PressDenied),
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
            return Ok(PressOutcome::Open(self.reason_form()));
        }
        let policy = self.bot.policy();
        if policy.has_admins && !reason.trim().is_empty() {
            let reason = policy.scrubber.text(reason);
            teaching::propose(
                self.bot.store(),
                &reason,
                LessonOrigin::Rating,
                self.presser,
                &self.exchange.id,
            )
            .await?;
        }
        tell(self.bot, Phrase::Rated)
    }

    /// Asks why the answer was not helpful. The rating is saved whether or not it is sent.
    fn reason_form(&self) -> ChatForm {
        let say = |phrase| self.bot.policy().wording.say(phrase, &[]);
        let reason = FormField {
            name: REASON_FIELD,
            label: say(Phrase::Reason),
            max_chars: MAX_REASON_CHARS,
            is_optional: true,
            ..FormField::default()
        };
        ChatForm {
            id: ButtonAction::Reason.id(&self.exchange.id),
            title: say(Phrase::Unhelpful),
            submit: say(Phrase::Send),
            fields: vec![reason],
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
