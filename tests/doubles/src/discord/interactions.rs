//! Responses to an interaction: its one callback, then its webhook.

use std::time::Instant;

use serde_json::{Value, json};

use super::rest::{EPHEMERAL, LOADING, Outcome, Refusal, Sent};
use super::{GUILD, NAMES, Shared, objects, rules, snowflake};
use crate::{Post, merged, require};

pub const COMMAND: u8 = 2;
pub const PRESS: u8 = 3;
pub const SUBMISSION: u8 = 5;

/// A command, press or form that the bot may respond to.
#[derive(Clone)]
pub(super) struct Interaction {
    kind: u8,
    user: String,
    channel: Value,
    /// The message that was pressed, until a response makes another the original.
    original: Option<String>,
    acknowledged: bool,
    at: Instant,
}

impl Shared {
    pub(super) fn interact(
        &self,
        kind: u8,
        user: &str,
        channel: &str,
        data: Value,
        pressed: Option<&Post>,
    ) {
        let id = snowflake();
        let channel = self.channel(channel).expect("a channel that exists");
        let member = merged(
            self.member(user),
            json!({"permissions": objects::PERMISSIONS}),
        );
        let who = if channel["type"] == 1 {
            json!({"user": objects::user(user), "context": 1})
        } else {
            json!({"guild_id": GUILD, "member": member, "context": 0})
        };
        let token = format!("secret-token-{id}");
        let event = json!({"id": id, "application_id": NAMES.bot, "type": kind, "token": token, "version": 1, "data": data,
            "channel": channel, "channel_id": channel["id"], "message": pressed.map(objects::message), "locale": "en-US",
            "app_permissions": objects::PERMISSIONS, "entitlements": [], "attachment_size_limit": 10 << 20,
            "authorizing_integration_owners": {"0": GUILD}});
        let user = user.into();
        let original = pressed.map(|post| post.id.clone());
        let interaction = Interaction {
            kind,
            user,
            channel,
            original,
            acknowledged: false,
            at: Instant::now(),
        };
        self.interactions.lock().insert(token, interaction);
        self.dispatch("INTERACTION_CREATE", merged(who, event));
    }

    pub(super) fn callback(&self, token: &str, sent: Sent) -> Outcome {
        let mut interactions = self.interactions.lock();
        let interaction = interactions.get_mut(token).ok_or(Refusal::Code(10062))?;
        if interaction.acknowledged {
            return Err(Refusal::Code(40060));
        } else if self.chat_state.missed_deadline(interaction.at) {
            return Err(Refusal::Code(10062));
        }
        let data = sent.body["data"].clone();
        match (
            sent.body["type"].as_u64(),
            interaction
                .original
                .as_ref()
                .and_then(|id| self.chat_state.get(id)),
        ) {
            (Some(5), _) => {
                let body =
                    json!({"flags": data["flags"].as_u64().unwrap_or(0) & EPHEMERAL | LOADING});
                interaction.original = self.respond(
                    interaction,
                    Sent {
                        body,
                        files: Vec::new(),
                    },
                )?["id"]
                    .as_str()
                    .map(Into::into);
            }
            (Some(6), Some(_)) => {}
            (Some(9), _) if interaction.kind != SUBMISSION => {
                rules::check_modal(&data)?;
                let modal = merged(data, json!({"opened_from": interaction.original}));
                self.chat_state
                    .modals
                    .lock()
                    .insert(interaction.user.clone(), modal);
            }
            _ => {
                return Err(format!(
                    "callback type {} does not suit this interaction",
                    sent.body["type"]
                )
                .into());
            }
        }
        interaction.acknowledged = true;
        Ok(Value::Null)
    }

    pub(super) fn webhook(&self, verb: &str, token: &str, path: &[&str], sent: Sent) -> Outcome {
        let interaction = self
            .interactions
            .lock()
            .get(token)
            .cloned()
            .ok_or(Refusal::Code(50027))?;
        if !interaction.acknowledged {
            return Err(Refusal::Code(10015));
        }
        let original = interaction
            .original
            .as_ref()
            .and_then(|id| self.chat_state.get(id));
        match (verb, path) {
            // The first follow-up to a deferred response fills that response in.
            ("POST", []) => {
                match original.filter(|original| rules::has_flag(&original.body, LOADING)) {
                    Some(original) => self.show(original, sent),
                    None => self.respond(&interaction, sent),
                }
            }
            ("PATCH", ["messages", "@original"]) => {
                self.show(original.ok_or(Refusal::Code(10008))?, sent)
            }
            _ => Err(Refusal::Invalid("no such route".into())),
        }
    }

    fn respond(&self, interaction: &Interaction, sent: Sent) -> Outcome {
        require!(sent.body.is_object(), "data is required");
        let mut post = self.draft(&interaction.channel);
        if rules::has_flag(&sent.body, EPHEMERAL) {
            post.ephemeral = true;
            post.only_for = Some(interaction.user.clone());
        }
        self.show(post, sent)
    }
}
