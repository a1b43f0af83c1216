//! How Slack reaches the bot: Socket Mode, or signed requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::{APP, NAMES, SIGNING_SECRET, Shared, WORKSPACE};
use crate::chat_state::unique_micros;
use crate::socket::Socket;
use crate::{http, merged, send, text};

/// The bot's connections, and the events that it has yet to acknowledge.
#[derive(Default)]
pub(super) struct Link {
    pub sockets: Vec<Socket>,
    pub connections: usize,
    pub request_url: Option<String>,
    /// By envelope id. Events among them are sent again on the next connection.
    pub unacknowledged: BTreeMap<String, Value>,
}

/// A request as Slack would sign it with `secret`, `age` seconds ago.
pub fn signed(url: &str, body: String, secret: &str, age: u64) -> reqwest::RequestBuilder {
    let time = unique_micros() / 1_000_000 - age;
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).expect("any key will do");
    mac.update(format!("v0:{time}:{body}").as_bytes());
    let kind = if body.starts_with('{') {
        "application/json"
    } else {
        "application/x-www-form-urlencoded"
    };
    let signature = format!("v0={}", hex::encode(mac.finalize().into_bytes()));
    let request = http().post(url).header("content-type", kind).body(body);
    request
        .header("x-slack-request-timestamp", time)
        .header("x-slack-signature", signature)
}

pub(super) async fn link(State(shared): State<Arc<Shared>>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(|wire| {
        Socket::serve(wire, true, move |socket, frame| match frame {
            Value::Null => shared.greet(socket),
            _ => shared.acknowledge(text(&frame["envelope_id"])),
        })
    })
}

impl Shared {
    pub(super) fn event(&self, event: Value, attempt: u64) {
        let shared_channel = self.is_marked(text(&event["channel"]), "is_ext_shared", true);
        let id = format!(
            "Ev{}{}",
            text(&event["type"]).len(),
            text(&event["event_ts"]).replace('.', "")
        );
        let payload = json!({"token": "unused", "type": "event_callback", "team_id": WORKSPACE, "api_app_id": APP,
            "event": event, "event_id": id, "event_time": unique_micros() / 1_000_000, "is_ext_shared_channel": shared_channel,
            "authorizations": [{"team_id": WORKSPACE, "user_id": NAMES.bot, "is_bot": true}]});
        self.deliver("events_api", payload, attempt);
    }

    pub(super) fn deliver(&self, kind: &str, payload: Value, attempt: u64) {
        let id = unique_micros().to_string();
        let mut envelope = json!({"envelope_id": id, "type": kind, "accepts_response_payload": kind != "events_api"});
        if kind == "events_api" {
            envelope["retry_attempt"] = attempt.into();
            envelope["retry_reason"] = if attempt > 0 { "timeout" } else { "" }.into();
        }
        envelope["payload"] = payload;
        let mut link = self.link.lock();
        let request = link
            .request_url
            .as_ref()
            .map(|url| signed(url, body(&envelope), SIGNING_SECRET, 0));
        link.sockets.retain(Socket::is_open);
        if !link.sockets.is_empty() {
            link.sockets.rotate_left(1);
            link.sockets[0].send(&envelope);
        }
        link.unacknowledged.insert(id.clone(), envelope);
        drop(link);
        if request.map(send).is_some_and(|reply| reply.status == 200) {
            self.acknowledge(&id);
        }
    }

    fn greet(&self, socket: &Socket) {
        let mut link = self.link.lock();
        link.sockets.retain(Socket::is_open);
        link.sockets.push(socket.clone());
        socket.send(&json!({"type": "hello", "num_connections": link.sockets.len(), "connection_info": {"app_id": APP},
            "debug_info": {"host": "double", "approximate_connection_time": 18060}}));
        link.unacknowledged
            .retain(|_, envelope| envelope["type"] == "events_api");
        for envelope in link.unacknowledged.values() {
            socket.send(&merged(
                envelope.clone(),
                json!({"retry_attempt": 1, "retry_reason": "timeout"}),
            ));
        }
        link.connections += 1;
    }

    fn acknowledge(&self, id: &str) {
        self.link.lock().unacknowledged.remove(id);
    }
}

fn body(envelope: &Value) -> String {
    let payload = &envelope["payload"];
    let mut form = Serializer::new(String::new());
    match text(&envelope["type"]) {
        "events_api" => payload.to_string(),
        "interactive" => form.append_pair("payload", &payload.to_string()).finish(),
        _ => form
            .extend_pairs(
                payload
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, value)| (key, text(value))),
            )
            .finish(),
    }
}
