//! Slack's Web API, response URLs and upload URLs.

use std::sync::{Arc, LazyLock};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::people::message;
use super::{
    APP_TOKEN, BOT_ID, BOT_TOKEN, NAMES, Shared, WORKSPACE, blocks, direct_with, timestamp,
};
use crate::chat::Platform;
use crate::server::{form, header};
use crate::traffic::status;
use crate::{File, Post, items, merged, require, text};

/// An error's name, and perhaps a colon and a detail.
type Outcome = Result<Value, String>;

/// Errors that only a fault in the client can cause.
const VIOLATIONS: [&str; 8] = [
    "invalid_arguments",
    "invalid_blocks",
    "invalid_json",
    "msg_too_long",
    "no_text",
    "not_allowed_token_type",
    "unknown_method",
    "used_url",
];
/// Methods that ignore a JSON body.
const FORM_ONLY: [&str; 6] = [
    "users.info",
    "conversations.info",
    "conversations.replies",
    "conversations.history",
    "usergroups.users.list",
    "files.getUploadURLExternal",
];

pub(super) async fn api(
    State(shared): State<Arc<Shared>>,
    Path(method): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let method = method.trim_start_matches('/');
    let is_json = header(&headers, "content-type").starts_with("application/json");
    let sent = if !is_json {
        form(&body)
    } else if FORM_ONLY.contains(&method) {
        json!({})
    } else {
        serde_json::from_slice(&body)
            .ok()
            .filter(Value::is_object)
            .unwrap_or(json!({}))
    };
    let mut arguments = merged(sent, form(query.unwrap_or_default().as_bytes()));
    for key in ["blocks", "files", "view", "prompts"] {
        if let Some(encoded) = arguments[key].as_str() {
            arguments[key] = serde_json::from_str(encoded).unwrap_or_default();
        }
    }
    shared
        .chat_state
        .traffic
        .record(method, &arguments, &headers);
    let refuse = |error: &str| {
        let needed = (error == "missing_scope").then(|| scope(method));
        Json(merged(
            json!({"ok": false, "error": error}),
            json!({"needed": needed}),
        ))
        .into_response()
    };
    let apply = async {
        match authorise(method, &headers).and_then(|()| shared.call(method, &arguments)) {
            Ok(fields) => (
                [("x-oauth-scopes", shared.scopes())],
                Json(merged(fields, json!({"ok": true}))),
            )
                .into_response(),
            Err(error) => refuse(shared.named(method, &error)),
        }
    };
    shared
        .chat_state
        .traffic
        .answer(method, &arguments, refuse, apply)
        .await
}

pub(super) async fn response_url(
    State(shared): State<Arc<Shared>>,
    Path(trigger): Path<String>,
    body: Bytes,
) -> Response {
    let arguments = serde_json::from_slice(&body).unwrap_or_default();
    shared
        .chat_state
        .traffic
        .record("response_url", &arguments, &HeaderMap::new());
    let refuse = |error: &str| {
        let code = if error.ends_with("_url") { 404 } else { 400 };
        (status(code), Json(json!({"ok": false, "error": error}))).into_response()
    };
    let apply = async {
        match shared.respond(&trigger, &arguments) {
            Ok(()) => "ok".into_response(),
            Err(error) => refuse(shared.named("response_url", &error)),
        }
    };
    shared
        .chat_state
        .traffic
        .answer("response_url", &arguments, refuse, apply)
        .await
}

pub(super) async fn upload(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<String>,
    body: Bytes,
) -> Response {
    let apply = async {
        let mut uploads = shared.uploads.lock();
        let Some((file, _)) = uploads.get_mut(&id) else {
            return status(404).into_response();
        };
        file.bytes = body.to_vec();
        format!("OK - {}", body.len()).into_response()
    };
    shared
        .chat_state
        .traffic
        .answer(
            "upload",
            &Value::Null,
            |_| status(400).into_response(),
            apply,
        )
        .await
}

impl Shared {
    /// The scopes in the app's manifest, less any that a test withholds.
    fn scopes(&self) -> String {
        static MANIFEST: LazyLock<Value> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../../../../deploy/slack-manifest.json"))
                .expect("JSON")
        });
        let all = items(&MANIFEST["oauth_config"]["scopes"]["bot"])
            .iter()
            .map(text);
        all.filter(|scope| !self.withheld_scopes.lock().contains(scope))
            .collect::<Vec<_>>()
            .join(",")
    }

    /// The error's name. A violation is noted as well.
    fn named<'a>(&self, method: &str, error: &'a str) -> &'a str {
        let name = error.split(':').next().unwrap_or_default();
        if VIOLATIONS.contains(&name) {
            self.chat_state.traffic.violation(method, error);
        }
        name
    }

    fn call(&self, method: &str, arguments: &Value) -> Outcome {
        let given = |key| required(arguments, key);
        match method {
            "auth.test" => Ok(
                json!({"url": format!("{}/", self.origin), "team": "Lunch", "team_id": WORKSPACE,
                "user": "onlooker", "user_id": NAMES.bot, "bot_id": BOT_ID, "is_enterprise_install": false}),
            ),
            "apps.connections.open" => {
                Ok(json!({"url": format!("{}/link?ticket=1", self.origin.replace("http", "ws"))}))
            }
            "users.info" => Ok(json!({"user": self.user(given("user")?)})),
            "conversations.info" => self.channel_info(given("channel")?),
            "conversations.open" => {
                Ok(json!({"channel": {"id": self.direct_channel(given("users")?)}}))
            }
            "usergroups.users.list" if given("usergroup")? == NAMES.team => {
                Ok(json!({"users": *self.team.lock()}))
            }
            "usergroups.users.list" => Err("no_such_subteam".into()),
            "conversations.replies" => self.read(arguments, Some(given("ts")?)),
            "conversations.history" => self.read(arguments, None),
            "chat.postMessage" => self.post_message(arguments),
            "chat.postEphemeral" => {
                let post = self.draft(
                    self.joined(given("channel")?)?,
                    arguments,
                    Some(given("user")?),
                );
                Ok(json!({"message_ts": self.show(post, arguments, 40_000)?.id}))
            }
            "chat.update" => {
                let post = self.show(self.own_post(arguments)?, arguments, 4000)?;
                Ok(
                    json!({"channel": post.channel, "ts": post.id, "text": post.text, "message": message(&post)}),
                )
            }
            "chat.delete" => {
                let post = self.own_post(arguments)?;
                self.chat_state.posts.lock().remove(&post.id);
                Ok(json!({"channel": post.channel, "ts": post.id}))
            }
            "files.getUploadURLExternal" => self.offer_upload(arguments),
            "files.completeUploadExternal" => self.share_uploads(arguments),
            "assistant.threads.setStatus" => {
                require!(
                    arguments["status"].is_string(),
                    "invalid_arguments: status is required"
                );
                given("channel_id")
                    .and(given("thread_ts"))
                    .map(|_| json!({}))
            }
            "assistant.threads.setSuggestedPrompts" => {
                let prompts = items(&arguments["prompts"]);
                require!(
                    (1..=4).contains(&prompts.len()),
                    "invalid_arguments: 1 to 4 prompts"
                );
                prompts.iter().try_for_each(|prompt| {
                    required(prompt, "title")
                        .and(required(prompt, "message"))
                        .map(drop)
                })?;
                given("channel_id").map(|_| json!({}))
            }
            "views.open" => self.open_view(given("trigger_id")?, &arguments["view"]),
            _ => Err("unknown_method".into()),
        }
    }

    fn channel_info(&self, id: &str) -> Outcome {
        let hidden =
            self.is_marked(id, "is_private", true) && self.is_marked(id, "is_member", false);
        require!(!hidden, "channel_not_found");
        Ok(json!({"channel": self.channel(id)}))
    }

    /// The channel, if the bot is in it. A user's id stands for their direct messages.
    fn joined(&self, channel: &str) -> Result<String, String> {
        if self.is_marked(channel, "is_member", false) {
            self.channel_info(channel)?;
            return Err("not_in_channel".into());
        }
        require!(!self.is_marked(channel, "is_archived", true), "is_archived");
        Ok(if channel.starts_with('U') {
            self.direct_channel(channel)
        } else {
            channel.into()
        })
    }

    fn read(&self, arguments: &Value, thread: Option<&str>) -> Outcome {
        let channel = self.joined(required(arguments, "channel")?)?;
        let oldest = text(&arguments["oldest"]);
        let latest = arguments["latest"].as_str().unwrap_or("9");
        let wanted = |post: &Post| {
            let id = post.id.as_str();
            let in_time = oldest < id && id < latest;
            // A thread's first message comes with each page of it.
            post.channel == channel
                && !post.ephemeral
                && (thread == Some(id) || (in_time && post.thread.as_deref() == thread))
        };
        let mut posts = self.chat_state.since(thread.unwrap_or(oldest), wanted);
        match thread {
            Some(thread) if posts.first().is_none_or(|first| first.id != thread) => {
                return Err("thread_not_found".into());
            }
            Some(_) => {}
            None => posts.reverse(),
        }
        let start = text(&arguments["cursor"]).parse().unwrap_or(0);
        let page: Vec<_> = posts
            .iter()
            .skip(start)
            .take(text(&arguments["limit"]).parse().unwrap_or(100))
            .map(message)
            .collect();
        let next = Some(start + page.len())
            .filter(|end| *end < posts.len())
            .map(|end| end.to_string());
        Ok(
            json!({"messages": page, "has_more": next.is_some(), "response_metadata": {"next_cursor": next.unwrap_or_default()}}),
        )
    }

    fn post_message(&self, arguments: &Value) -> Outcome {
        let post = self.draft(
            self.joined(required(arguments, "channel")?)?,
            arguments,
            None,
        );
        let post = self.show(post, arguments, 40_000)?;
        self.echo(&post);
        Ok(json!({"channel": post.channel, "ts": post.id, "message": message(&post)}))
    }

    fn own_post(&self, arguments: &Value) -> Result<Post, String> {
        let here = |post: &Post| arguments["channel"] == post.channel && !post.ephemeral;
        let post = self
            .chat_state
            .get(required(arguments, "ts")?)
            .filter(here)
            .ok_or("message_not_found")?;
        require!(post.by_bot, "cant_update_message");
        Ok(post)
    }

    fn draft(&self, channel: String, arguments: &Value, ephemeral_for: Option<&str>) -> Post {
        Post {
            id: timestamp(),
            thread: arguments["thread_ts"].as_str().map(Into::into),
            user: NAMES.bot.into(),
            by_bot: true,
            only_for: ephemeral_for.map(Into::into).or(direct_with(&channel)),
            ephemeral: ephemeral_for.is_some(),
            channel,
            ..Post::default()
        }
    }

    /// Gives a new or existing message this content.
    fn show(&self, mut post: Post, content: &Value, longest_text: usize) -> Result<Post, String> {
        blocks::check_message(content, longest_text)?;
        post.edits += usize::from(!post.body.is_null());
        let old = json!({"unfurl_links": post.body["unfurl_links"], "unfurl_media": post.body["unfurl_media"]});
        post.body = merged(old, content.clone());
        post.text = blocks::visible(content);
        post.buttons = blocks::buttons(content);
        self.chat_state.pings.lock().extend(blocks::pings(content));
        let off = |key| post.body[key] == false || post.body[key] == "false";
        if !(post.ephemeral || (off("unfurl_links") && off("unfurl_media"))) {
            self.chat_state.record_previews(&post.text);
        }
        self.chat_state.save_post(post.clone());
        Ok(post)
    }

    fn respond(&self, trigger: &str, arguments: &Value) -> Result<(), String> {
        let mut triggers = self.triggers.lock();
        let trigger = triggers.get_mut(trigger).ok_or("expired_url")?;
        trigger.uses += 1;
        require!(trigger.uses <= 5, "used_url");
        let original = trigger
            .original
            .as_ref()
            .and_then(|id| self.chat_state.get(id));
        match original {
            Some(post)
                if arguments["replace_original"]
                    .as_bool()
                    .unwrap_or(trigger.is_press) =>
            {
                self.show(post, arguments, 40_000)?;
            }
            _ => {
                let only_for =
                    (arguments["response_type"] != "in_channel").then_some(trigger.user.as_str());
                let post = self.show(
                    self.draft(trigger.channel.clone(), arguments, only_for),
                    arguments,
                    40_000,
                )?;
                trigger.original.get_or_insert(post.id);
            }
        }
        Ok(())
    }

    fn offer_upload(&self, arguments: &Value) -> Outcome {
        let length = required(arguments, "length")?.parse().unwrap_or(0);
        require!(length > 0, "invalid_arguments: length must be above 0");
        let id = format!("F{}", timestamp().replace('.', ""));
        let name = required(arguments, "filename")?.into();
        self.uploads.lock().insert(
            id.clone(),
            (
                File {
                    name,
                    bytes: Vec::new(),
                },
                length,
            ),
        );
        Ok(json!({"upload_url": format!("{}/upload/{id}", self.origin), "file_id": id}))
    }

    fn share_uploads(&self, arguments: &Value) -> Outcome {
        let channel = required(arguments, "channel_id")?;
        require!(
            !channel.starts_with('U'),
            "invalid_arguments: channel_id must be a channel"
        );
        let mut post = self.draft(self.joined(channel)?, arguments, None);
        for listed in items(&arguments["files"]) {
            let (file, length) = self
                .uploads
                .lock()
                .remove(text(&listed["id"]))
                .ok_or("file_not_found")?;
            require!(
                file.bytes.len() == length,
                "invalid_arguments: the upload is not of the promised length"
            );
            post.files.push(file);
        }
        require!(
            !post.files.is_empty(),
            "invalid_arguments: files is required"
        );
        self.chat_state.save_post(post);
        Ok(json!({"files": arguments["files"]}))
    }

    fn open_view(&self, trigger: &str, view: &Value) -> Outcome {
        blocks::check_modal(view)?;
        let trigger = self
            .triggers
            .lock()
            .get(trigger)
            .cloned()
            .ok_or("invalid_trigger_id")?;
        require!(
            !self.chat_state.missed_deadline(trigger.at),
            "expired_trigger_id"
        );
        self.chat_state
            .modals
            .lock()
            .insert(trigger.user, view.clone());
        Ok(
            json!({"view": merged(view.clone(), json!({"id": "V0MODAL01", "team_id": WORKSPACE, "hash": "1.a"}))}),
        )
    }
}

fn authorise(method: &str, headers: &HeaderMap) -> Result<(), String> {
    let token = header(headers, "authorization")
        .strip_prefix("Bearer ")
        .ok_or("not_authed")?;
    require!([BOT_TOKEN, APP_TOKEN].contains(&token), "invalid_auth");
    require!(
        (token == APP_TOKEN) == (method == "apps.connections.open"),
        "not_allowed_token_type"
    );
    Ok(())
}

fn scope(method: &str) -> &'static str {
    match method.split_once('.').unwrap_or_default() {
        ("users", _) => "users:read",
        ("usergroups", _) => "usergroups:read",
        ("files", _) => "files:write",
        ("conversations", "info") => "channels:read",
        ("conversations", "open") => "im:write",
        ("conversations", _) => "channels:history",
        _ => "chat:write",
    }
}

fn required<'a>(arguments: &'a Value, key: &str) -> Result<&'a str, String> {
    let value = arguments[key].as_str().filter(|value| !value.is_empty());
    value.ok_or_else(|| format!("invalid_arguments: {key} is required"))
}
