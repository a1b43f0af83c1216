//! Slack's side of a button press: who pressed, and how they are answered.

use anyhow::{Context, Result};
use harness::wording::Phrase;
use serde_json::{Value, json};

use super::surface::{SlackAddress, plain, since_now};
use super::{Ack, Slack};
use crate::chat::buttons::ButtonAction;
use crate::chat::commands::{self, PressOutcome};

impl Slack {
    pub(super) async fn on_action(&self, payload: &Value, ack: Ack) -> Result<()> {
        drop(ack);
        let text = |pointer: &str| payload.pointer(pointer).and_then(Value::as_str);
        let button = text("/actions/0/action_id")
            .or(text("/view/callback_id"))
            .context("a press names no button")?;
        let Some((action, id)) = ButtonAction::parse(button) else {
            return Ok(());
        };
        let user = text("/user/id").context("a press names no user")?;
        let channel = text("/channel/id")
            .or(text("/view/private_metadata"))
            .context("a press names no channel")?;
        let reason = text("/view/state/values/reason/reason/value").unwrap_or_default();

        // Sharing posts in the open, so it needs Slack's word on who else is in the channel.
        let presser = self
            .asker(user, channel, None, action != ButtonAction::Share)
            .await;
        let tell = match commands::press(self.driver.bot(), &presser, action, id, reason).await {
            PressOutcome::Done => return Ok(()),
            PressOutcome::Tell(_) if action == ButtonAction::Reason => return Ok(()),
            PressOutcome::Tell(markdown) => markdown,
            PressOutcome::AskReason => {
                return self
                    .ask_reason(text("/trigger_id").unwrap_or_default(), id, channel)
                    .await;
            }
            PressOutcome::Share(exchange) => match self
                .driver
                .share(SlackAddress::channel(channel), *exchange)
                .await
            {
                Some(failure) => failure,
                None => return Ok(()),
            },
        };
        // A `response_url` reaches channels that the bot is not in, but not threads.
        let to = match (text("/response_url"), text("/message/thread_ts")) {
            (Some(url), None) => SlackAddress::Response {
                url: url.into(),
                user: user.into(),
                since: since_now(),
                can_share: false,
                of_button: true,
            },
            (_, thread) => SlackAddress::Ephemeral {
                channel: channel.into(),
                thread: thread.map(Into::into),
                user: user.into(),
            },
        };
        self.driver.say(to, &tell).await;
        Ok(())
    }

    async fn ask_reason(&self, trigger: &str, exchange_id: &str, channel: &str) -> Result<()> {
        let wording = &self.driver.policy().wording;
        let form = ButtonAction::Reason.button(exchange_id, wording);
        // Slack takes 24 characters in a form's title and button.
        let short = |key| plain(&wording.say(key, &[]).chars().take(24).collect::<String>());
        let input = json!({"type": "plain_text_input", "action_id": "reason", "multiline": true, "max_length": 1000});
        let view = json!({
            "type": "modal",
            "callback_id": form.id,
            "private_metadata": channel,
            "title": short(Phrase::Unhelpful),
            "submit": short(Phrase::Send),
            "blocks": [{"type": "input", "block_id": "reason", "optional": true, "label": plain(&form.label), "element": input}],
        });
        Ok(self
            .api()
            .post::<Value>("views.open", &json!({"trigger_id": trigger, "view": view}))
            .await
            .map(drop)?)
    }
}
