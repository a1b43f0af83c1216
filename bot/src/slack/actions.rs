//! Slack's side of a button press: who pressed, and how they are answered.

use anyhow::{Context, Result};
use harness::wording::Phrase;
use serde_json::{Value, json};

use super::Slack;
use super::surface::{SlackAddress, plain_text_object, since_now};
use crate::chat::buttons::ButtonAction;
use crate::chat::commands::{self, PressOutcome};

/// Slack takes this many characters in a form's title and in its button.
const MAX_FORM_LABEL_CHARS: usize = 24;
const MAX_REASON_CHARS: usize = 1000;

impl Slack {
    pub(super) async fn on_action(&self, payload: &Value) -> Result<()> {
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

        // Sharing posts in the open, so for that Slack must say who else is in the channel.
        let is_private = action != ButtonAction::Share;
        let presser = self.asker(user, channel, None, is_private).await;
        let markdown = match commands::press(self.driver.bot(), &presser, action, id, reason).await
        {
            PressOutcome::Done => return Ok(()),
            PressOutcome::Tell(_) if action == ButtonAction::Reason => return Ok(()),
            PressOutcome::Tell(markdown) => markdown,
            PressOutcome::AskReason => {
                let trigger = text("/trigger_id").unwrap_or_default();
                return self.ask_reason(trigger, id, channel).await;
            }
            PressOutcome::Share(exchange) => {
                let to = SlackAddress::channel(channel);
                let Some(failure) = self.driver.share(to, *exchange).await else {
                    return Ok(());
                };
                failure
            }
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
        self.driver.say(to, &markdown).await;
        Ok(())
    }

    async fn ask_reason(&self, trigger: &str, exchange_id: &str, channel: &str) -> Result<()> {
        let wording = &self.driver.policy().wording;
        let form = ButtonAction::Reason.button(exchange_id, wording);
        let short = |phrase| {
            let text = wording.say(phrase, &[]);
            plain_text_object(&text.chars().take(MAX_FORM_LABEL_CHARS).collect::<String>())
        };
        let view = json!({
            "type": "modal",
            "callback_id": form.id,
            "private_metadata": channel,
            "title": short(Phrase::Unhelpful),
            "submit": short(Phrase::Send),
            "blocks": [{
                "type": "input",
                "block_id": "reason",
                "optional": true,
                "label": plain_text_object(&form.label),
                "element": {
                    "type": "plain_text_input",
                    "action_id": "reason",
                    "multiline": true,
                    "max_length": MAX_REASON_CHARS,
                },
            }],
        });
        let body = json!({"trigger_id": trigger, "view": view});
        self.api().post::<Value>("views.open", &body).await?;
        Ok(())
    }
}
