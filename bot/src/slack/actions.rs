//! Slack's side of a button press: who pressed, and how they are answered.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Slack;
use super::surface::{SlackAddress, plain_text_object, since_now};
use crate::chat::buttons::ButtonAction;
use crate::chat::commands::{self, PressOutcome};
use crate::chat::form::{ChatForm, FormField, FormValues, shortened};

/// Slack takes this many characters in a form's title and in its button.
const MAX_FORM_LABEL_CHARS: usize = 24;
const MAX_OPTIONS: usize = 100;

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
        let values = form_values(&payload["view"]["state"]["values"]);

        // Sharing posts in the open, so for that Slack must say who else is in the channel.
        let is_private = action != ButtonAction::Share;
        let presser = self.asker(user, channel, None, is_private).await;
        let markdown = match commands::press(self.driver.bot(), &presser, action, id, &values).await
        {
            PressOutcome::Done => return Ok(()),
            PressOutcome::Tell(_) if action == ButtonAction::Reason => return Ok(()),
            PressOutcome::Tell(markdown) => markdown,
            PressOutcome::Open(form) => {
                let trigger = text("/trigger_id").unwrap_or_default();
                return self.open_form(trigger, &form, channel).await;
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

    async fn open_form(&self, trigger: &str, form: &ChatForm, channel: &str) -> Result<()> {
        let short = |text: &str| plain_text_object(&shortened(text, MAX_FORM_LABEL_CHARS));
        let view = json!({
            "type": "modal",
            "callback_id": form.id,
            "private_metadata": channel,
            "title": short(&form.title),
            "submit": short(&form.submit),
            "blocks": form.fields.iter().map(input_block).collect::<Value>(),
        });
        let body = json!({"trigger_id": trigger, "view": view});
        self.api().post::<Value>("views.open", &body).await?;
        Ok(())
    }
}

fn input_block(field: &FormField) -> Value {
    let option = |choice: &String| json!({"text": plain_text_object(&shortened(choice, field.max_chars)), "value": choice});
    let mut element = json!({"action_id": field.name});
    if field.choices.is_empty() {
        element["type"] = "plain_text_input".into();
        element["multiline"] = true.into();
        element["max_length"] = field.max_chars.into();
        if !field.value.is_empty() {
            element["initial_value"] = field.value.as_str().into();
        }
    } else {
        element["type"] = "static_select".into();
        element["options"] = field.choices.iter().take(MAX_OPTIONS).map(option).collect();
        element["initial_option"] = option(&field.value);
    }
    json!({
        "type": "input",
        "block_id": field.name,
        "optional": field.is_optional,
        "label": plain_text_object(&field.label),
        "element": element,
    })
}

/// Each block has one input, of the same name.
fn form_values(blocks: &Value) -> FormValues {
    let mut values = FormValues::new();
    for (name, block) in blocks.as_object().into_iter().flatten() {
        let input = &block[name];
        if let Some(value) = input["value"]
            .as_str()
            .or(input["selected_option"]["value"].as_str())
        {
            values.insert(name.clone(), value.to_owned());
        }
    }
    values
}
