//! The gateway: hello, heartbeats, identify and resume.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use serde_json::{Value, json};

use super::{GUILD, NAMES, Shared, TOKEN, objects, snowflake};
use crate::socket::Socket;
use crate::text;

const GUILDS: u64 = 1;
const GUILD_MESSAGES: u64 = 1 << 9;
const DIRECT_MESSAGES: u64 = 1 << 12;
const MESSAGE_CONTENT: u64 = 1 << 15;
const MEMBERS_AND_PRESENCES: u64 = 1 << 1 | 1 << 8;
/// How many events a resume can replay.
const BACKLOG: usize = 4096;

/// The bot's gateway session, which outlives a connection so that it can be resumed.
#[derive(Default)]
pub(super) struct Session {
    pub socket: Option<Socket>,
    pub connections: usize,
    id: String,
    intents: u64,
    sequence: u64,
    backlog: VecDeque<Value>,
}

impl Session {
    pub fn reads_content(&self) -> bool {
        self.intents & MESSAGE_CONTENT != 0
    }

    /// With no connection the event waits for a resume, and is lost on a new identify.
    fn dispatch(&mut self, kind: &str, data: Value) {
        let intent = match kind.split('_').next() {
            Some("MESSAGE") if data["guild_id"].is_null() => DIRECT_MESSAGES,
            Some("MESSAGE") => GUILD_MESSAGES,
            Some("GUILD" | "THREAD") => GUILDS,
            _ => 0,
        };
        if self.intents & intent != intent {
            return;
        }
        self.sequence += 1;
        let mut frame = json!({"op": 0, "s": self.sequence, "t": kind});
        frame["d"] = data;
        if let Some(socket) = &self.socket {
            socket.send(&frame);
        }
        self.backlog.push_back(frame);
        if self.backlog.len() > BACKLOG {
            self.backlog.pop_front();
        }
    }
}

pub(super) async fn connect(
    State(shared): State<Arc<Shared>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.on_upgrade(|wire| {
        Socket::serve(wire, false, move |socket, frame| {
            shared.hear(socket, &frame)
        })
    })
}

impl Shared {
    pub(super) fn dispatch(&self, kind: &str, data: Value) {
        self.session.lock().dispatch(kind, data);
    }

    pub(super) fn close(&self, code: u16) {
        let mut session = self.session.lock();
        session.socket.take().inspect(|socket| socket.close(code));
        if code == 4009 {
            session.id.clear();
        }
    }

    fn hear(&self, socket: &Socket, frame: &Value) {
        if frame.is_null() {
            return socket.send(
                &json!({"op": 10, "d": {"heartbeat_interval": self.settings.lock().heartbeat_ms}}),
            );
        }
        let data = &frame["d"];
        match frame["op"].as_u64() {
            Some(1) => socket.send(&json!({"op": 11})),
            Some(2 | 6) if text(&data["token"]).trim_start_matches("Bot ") != TOKEN => {
                socket.close(4004)
            }
            Some(2) => self.identify(socket, data["intents"].as_u64().unwrap_or_default()),
            Some(6) => self.resume(socket, data),
            Some(3) => {}
            _ => socket.close(4001),
        }
    }

    fn identify(&self, socket: &Socket, intents: u64) {
        let refused = MEMBERS_AND_PRESENCES
            | if self.settings.lock().message_content {
                0
            } else {
                MESSAGE_CONTENT
            };
        if intents & refused != 0 {
            return socket.close(4014);
        }
        let mut guild = objects::guild(self.channels.lock().values().cloned().collect());
        if self.settings.lock().hides_threads {
            guild["threads"] = json!([]);
        }
        let mut session = self.session.lock();
        let id = snowflake();
        let ready = json!({"v": 10, "user": objects::user(NAMES.bot), "session_id": id, "shard": [0, 1],
            "guilds": [{"id": GUILD, "unavailable": true}], "application": {"id": NAMES.bot, "flags": 0},
            "resume_gateway_url": self.gateway_url()});
        let socket = Some(socket.clone());
        let connections = session.connections + 1;
        *session = Session {
            socket,
            connections,
            id,
            intents,
            ..Session::default()
        };
        session.dispatch("READY", ready);
        session.dispatch("GUILD_CREATE", guild);
    }

    fn resume(&self, socket: &Socket, data: &Value) {
        let mut session = self.session.lock();
        if data["session_id"] != session.id {
            return socket.send(&json!({"op": 9, "d": false}));
        }
        let missed = session
            .backlog
            .iter()
            .filter(|frame| frame["s"].as_u64() > data["seq"].as_u64());
        missed.for_each(|frame| socket.send(frame));
        session.socket = Some(socket.clone());
        session.connections += 1;
        session.dispatch("RESUMED", json!({}));
    }

    pub(super) fn gateway_url(&self) -> String {
        self.origin.replace("http", "ws") + "/"
    }
}
