//! Discord's REST API, but for interactions.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Path, Request, State};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{
    GUILD, NAMES, Permission, Shared, TOKEN, direct_with, objects, place, rules, snowflake,
};
use crate::chat::Platform;
use crate::server::{form, header};
use crate::traffic::status;
use crate::{File, Post, items, merged, require, text};

const SUPPRESS_EMBEDS: u64 = 1 << 2;
pub const EPHEMERAL: u64 = 1 << 6;
pub const LOADING: u64 = 1 << 7;

/// Why a request is refused.
pub enum Refusal {
    /// One of Discord's error codes.
    Code(u32),
    /// What no correct client sends.
    Invalid(String),
}

/// A response's JSON, or a refusal. JSON null is sent as 204 No Content.
pub type Outcome<T = Value> = Result<T, Refusal>;

/// A request's JSON or query, and its uploads.
pub struct Sent {
    pub body: Value,
    pub files: Vec<File>,
}

impl From<String> for Refusal {
    fn from(complaint: String) -> Self {
        Self::Invalid(complaint)
    }
}

pub(super) async fn api(
    State(shared): State<Arc<Shared>>,
    Path(path): Path<String>,
    request: Request,
) -> Response {
    let verb = request.method().clone();
    let headers = request.headers().clone();
    let parts = path.split('/').collect::<Vec<_>>();
    let by_token = ["interactions", "webhooks"].contains(&parts[0]);
    let general = parts.iter().enumerate().map(|(index, part)| match index {
        2 if by_token => ":token",
        _ if part.parse::<u64>().is_ok() => ":id",
        _ => part,
    });
    let name = format!("{verb} /{}", general.collect::<Vec<_>>().join("/"));
    let sent = read(request).await;
    let arguments = sent.body.clone();
    shared
        .chat_state
        .traffic
        .record(&name, &sent.body, &headers);
    if !by_token
        && path != "gateway"
        && header(&headers, "authorization").strip_prefix("Bot ") != Some(TOKEN)
    {
        return (
            status(401),
            Json(json!({"code": 0, "message": "401: Unauthorized"})),
        )
            .into_response();
    }
    let apply = async {
        match shared.route(verb.as_str(), &parts, sent) {
            Ok(Value::Null) => status(204).into_response(),
            Ok(value) => Json(value).into_response(),
            Err(Refusal::Code(code)) => error(code),
            Err(Refusal::Invalid(complaint)) => {
                shared.chat_state.traffic.violation(&name, &complaint);
                error(50035)
            }
        }
    };
    shared
        .chat_state
        .traffic
        .answer(
            &name,
            &arguments,
            |code| error(code.parse().expect("an error code")),
            apply,
        )
        .await
}

impl Shared {
    fn route(&self, verb: &str, path: &[&str], sent: Sent) -> Outcome {
        match (verb, path) {
            ("GET", ["gateway"]) => Ok(json!({"url": self.gateway_url()})),
            ("GET", ["users", "@me"]) => Ok(objects::user(NAMES.bot)),
            ("GET", ["users", "@me", "guilds"]) => Ok(
                json!([{"id": GUILD, "name": "Lunch", "icon": null, "owner": false,
                "permissions": objects::PERMISSIONS, "features": []}]),
            ),
            ("POST", ["users", "@me", "channels"]) => {
                self.known(&self.direct_channel(text(&sent.body["recipient_id"])))
            }
            ("GET", ["applications", "@me"] | ["oauth2", "applications", "@me"]) => {
                Ok(objects::application(self.settings.lock().message_content))
            }
            ("PUT", ["applications", app, .., "commands"]) if *app == NAMES.bot => {
                self.register(&sent.body)
            }
            (_, ["guilds", guild, ..]) if *guild != GUILD => Err(Refusal::Code(10004)),
            ("GET", ["guilds", _]) => Ok(merged(
                objects::guild(Vec::new()),
                json!({"roles": self.roles()}),
            )),
            ("GET", ["guilds", _, "members", user]) => {
                let stranger = self.settings.lock().strangers.iter().any(|id| id == user);
                let flags = if self.settings.lock().guests.iter().any(|id| id == user) {
                    1 << 4
                } else {
                    0
                };
                if stranger {
                    Err(Refusal::Code(10007))
                } else {
                    Ok(merged(self.member(user), json!({"flags": flags})))
                }
            }
            (_, ["channels", channel, rest @ ..]) => {
                self.in_channel(verb, &self.known(channel)?, rest, sent)
            }
            ("POST", ["interactions", _, token, "callback"]) => self.callback(token, sent),
            (_, ["webhooks", app, token, rest @ ..]) if *app == NAMES.bot => {
                self.webhook(verb, token, rest, sent)
            }
            _ => Err(Refusal::Invalid("no such route".into())),
        }
    }

    fn in_channel(&self, verb: &str, channel: &Value, path: &[&str], sent: Sent) -> Outcome {
        let here = |id| {
            self.chat_state
                .get(id)
                .filter(|post| channel["id"] == place(post) && !post.ephemeral)
                .ok_or(Refusal::Code(10008))
        };
        let own = |id| {
            here(id).and_then(|post| {
                if post.by_bot {
                    Ok(post)
                } else {
                    Err(Refusal::Code(50005))
                }
            })
        };
        match (verb, path) {
            ("GET", []) => Ok(channel.clone()),
            ("GET", ["messages"]) => self.history(channel, &sent.body),
            ("POST", ["messages"]) => self.create(channel, sent),
            ("GET", ["messages", id]) => {
                self.permit(channel, Permission::ReadHistory)?;
                Ok(self.readable(&here(id)?, self.settings.lock().message_content))
            }
            ("PATCH", ["messages", id]) => self.show(own(id)?, sent),
            ("DELETE", ["messages", id]) => {
                let post = own(id)?;
                self.chat_state.posts.lock().remove(&post.id);
                Ok(Value::Null)
            }
            ("POST", ["messages", id, "threads"]) => {
                rules::within(&sent.body["name"], 1, 100, "name")?;
                self.permit(channel, Permission::CreateThreads)?;
                match (channel["type"] == 0, self.channel(id)) {
                    (false, _) => Err(Refusal::Code(50024)),
                    (_, Some(_)) => Err(Refusal::Code(160_004)),
                    _ => Ok(self.open_thread(
                        &here(id)?.id,
                        text(&channel["id"]),
                        text(&sent.body["name"]),
                    )),
                }
            }
            _ => Err(Refusal::Invalid("no such route".into())),
        }
    }

    fn known(&self, channel: &str) -> Outcome {
        self.channel(channel).ok_or(Refusal::Code(10003))
    }

    /// No role grants a permission that is denied.
    fn roles(&self) -> Value {
        let denied: u64 = self
            .settings
            .lock()
            .denied
            .iter()
            .map(|permission| 1 << *permission as u8)
            .sum();
        let granted = objects::PERMISSIONS.parse::<u64>().expect("a number") & !denied;
        let limited =
            |role: &Value| merged(role.clone(), json!({"permissions": granted.to_string()}));
        items(&objects::roles()).iter().map(limited).collect()
    }

    fn permit(&self, channel: &Value, permission: Permission) -> Outcome<()> {
        let denied = channel["type"] != 1 && self.settings.lock().denied.contains(&permission);
        if denied {
            Err(Refusal::Code(50013))
        } else {
            Ok(())
        }
    }

    fn register(&self, commands: &Value) -> Outcome {
        items(commands).iter().try_for_each(rules::check_command)?;
        let known =
            || json!({"id": snowflake(), "application_id": NAMES.bot, "version": "1", "type": 1});
        let typed = |command: &Value| merged(merged(known(), command.clone()), json!({"type": 1}));
        let commands: Vec<_> = items(commands).iter().map(typed).collect();
        self.commands.lock().clone_from(&commands);
        Ok(commands.into())
    }

    /// Newest first. Without the permission it is empty, not an error.
    fn history(&self, channel: &Value, query: &Value) -> Outcome {
        let limit = text(&query["limit"]).parse().unwrap_or(50);
        require!((1..=100).contains(&limit), "limit must be 1 to 100");
        let bound = |key| query[key].as_str().map(|id| format!("{id:0>19}"));
        let after = bound("after");
        let before = bound("before").unwrap_or("9".into());
        let from = after.clone().unwrap_or_default();
        let permitted = self.permit(channel, Permission::ReadHistory).is_ok();
        let wanted = |post: &Post| {
            channel["id"] == place(post) && !post.ephemeral && from < post.id && post.id < before
        };
        let posts = if permitted {
            self.chat_state.since(&from, wanted)
        } else {
            Vec::new()
        };
        let page = posts
            .iter()
            .skip(if after.is_some() {
                0
            } else {
                posts.len().saturating_sub(limit)
            })
            .take(limit);
        let privileged = self.settings.lock().message_content;
        Ok(page
            .rev()
            .map(|post| self.readable(post, privileged))
            .collect())
    }

    fn create(&self, channel: &Value, sent: Sent) -> Outcome {
        match channel["type"].as_u64() {
            Some(15) => return Err(Refusal::Code(50008)),
            Some(1) if self.settings.lock().closed_direct_messages => {
                return Err(Refusal::Code(50007));
            }
            Some(11) => self.permit(channel, Permission::SendInThreads)?,
            _ => self.permit(channel, Permission::Send)?,
        }
        require!(
            !rules::has_flag(&sent.body, EPHEMERAL),
            "only a response to an interaction can be ephemeral"
        );
        if !sent.files.is_empty() {
            self.permit(channel, Permission::AttachFiles)?;
        }
        let reference = &sent.body["message_reference"];
        if reference.is_object() {
            self.permit(channel, Permission::ReadHistory)
                .map_err(|_| Refusal::Code(160_002))?;
            let found = self
                .chat_state
                .get(text(&reference["message_id"]))
                .is_some_and(|post| channel["id"] == place(&post));
            require!(
                found || reference["fail_if_not_exists"] == false,
                "message_reference: unknown message"
            );
        }
        let nonce = sent.body["nonce"].clone();
        let first = self.nonces.lock().get(&nonce.to_string()).cloned();
        if let Some(id) = first.filter(|_| sent.body["enforce_nonce"] == true) {
            // A deleted message keeps its nonce.
            let first = self.chat_state.get(&id).ok_or(Refusal::Code(10008))?;
            return Ok(merged(objects::message(&first), json!({"nonce": nonce})));
        }
        let post = self.draft(channel);
        if !nonce.is_null() {
            self.nonces
                .lock()
                .insert(nonce.to_string(), post.id.clone());
        }
        Ok(merged(self.show(post, sent)?, json!({"nonce": nonce})))
    }

    /// An empty message of the bot's.
    pub(super) fn draft(&self, channel: &Value) -> Post {
        let id = text(&channel["id"]);
        let parent = channel["parent_id"].as_str();
        let channel = parent.unwrap_or(id).into();
        let thread = parent.map(|_| id.into());
        Post {
            id: snowflake(),
            channel,
            thread,
            user: NAMES.bot.into(),
            by_bot: true,
            only_for: direct_with(id),
            ..Post::default()
        }
    }

    /// Posts or edits. An edit keeps the fields that it does not name.
    pub(super) fn show(&self, mut post: Post, sent: Sent) -> Outcome {
        rules::check_message(&sent.body, &sent.files)?;
        let is_new = post.body.is_null();
        let flags = sent.body["flags"]
            .as_u64()
            .unwrap_or(post.body["flags"].as_u64().unwrap_or(0) & !LOADING);
        let flags = flags & !EPHEMERAL | if post.ephemeral { EPHEMERAL } else { 0 };
        self.chat_state
            .pings
            .lock()
            .extend(rules::pings(&sent.body));
        if sent.body["attachments"].is_array()
            && items(&sent.body["attachments"]).len() == sent.files.len()
        {
            post.files.clear();
        }
        post.files.extend(sent.files);
        post.body = merged(merged(post.body, sent.body), json!({"flags": flags}));
        post.text = text(&post.body["content"]).into();
        post.buttons = rules::components(&post.body["components"])
            .map(|button| text(&button["custom_id"]).into())
            .collect();
        post.edits += usize::from(!is_new);
        let empty = post.text.trim().is_empty() && post.files.is_empty() && post.buttons.is_empty();
        require!(
            !empty || flags & LOADING != 0,
            "cannot send an empty message"
        );
        if flags & SUPPRESS_EMBEDS == 0 {
            self.chat_state.record_previews(&post.text);
        }
        if is_new && !post.ephemeral {
            self.publish(&post)
        } else {
            self.chat_state.save_post(post.clone())
        }
        Ok(objects::message(&post))
    }
}

async fn read(request: Request) -> Sent {
    let mut sent = Sent {
        body: form(request.uri().query().unwrap_or_default().as_bytes()),
        files: Vec::new(),
    };
    if !header(request.headers(), "content-type").starts_with("multipart/") {
        let bytes = Bytes::from_request(request, &()).await.unwrap_or_default();
        sent.body = serde_json::from_slice(&bytes).unwrap_or(sent.body);
    } else if let Ok(mut parts) = Multipart::from_request(request, &()).await {
        while let Ok(Some(part)) = parts.next_field().await {
            match (
                part.file_name().map(String::from),
                part.bytes().await.unwrap_or_default(),
            ) {
                (Some(name), bytes) => sent.files.push(File {
                    name,
                    bytes: bytes.into(),
                }),
                (None, bytes) => sent.body = serde_json::from_slice(&bytes).unwrap_or_default(),
            }
        }
    }
    sent
}

fn error(code: u32) -> Response {
    let (http, message) = match code {
        10000..20000 => (404, "Unknown"),
        50001 => (403, "Missing Access"),
        50005 | 50007 | 50013 | 160_005 => (403, "Missing Permissions"),
        50027 => (401, "Invalid Webhook Token"),
        50035 => (400, "Invalid Form Body"),
        _ => (400, "Bad Request"),
    };
    (
        status(http),
        Json(json!({"code": code, "message": message})),
    )
        .into_response()
}
