//! Streamable HTTP and stdio.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Era, Shared, error};
use crate::server::header;
use crate::text;
use crate::traffic::status;

impl Shared {
    /// The status that refuses these headers, if any.
    fn refusal(&self, method: &str, headers: &HeaderMap) -> Option<u16> {
        let settings = self.settings.lock();
        let session = header(headers, "mcp-session-id");
        if settings
            .credential
            .as_ref()
            .is_some_and(|(name, value)| header(headers, name) != value)
        {
            return Some(401);
        }
        let needs_session =
            settings.era == Era::Sessions && !["initialize", "server/discover"].contains(&method);
        (needs_session && !self.sessions.lock().contains(session))
            .then_some(if session.is_empty() { 400 } else { 404 })
    }

    async fn post(&self, message: &Value, headers: &HeaderMap) -> Response {
        let method = text(&message["method"]);
        let era = self.era();
        if !["application/json", "text/event-stream"]
            .iter()
            .all(|kind| header(headers, "accept").contains(kind))
        {
            return status(406).into_response();
        }
        if method.is_empty() || message["id"].is_null() {
            return status(202).into_response();
        }
        if era == Era::Modern && method != "initialize" && header(headers, "mcp-method") != method {
            return (status(400), Json(error(message, -32020, "Header mismatch"))).into_response();
        }
        if era == Era::Modern && method == "subscriptions/listen" {
            let (to, from) = unbounded_channel();
            self.subscribe(message, to);
            return events(from);
        }
        let answer = self.respond(message).await;
        let mut response = if self.settings.lock().streams {
            let (to, from) = unbounded_channel();
            let _ = to.send(answer);
            events(from)
        } else {
            Json(answer).into_response()
        };
        if era == Era::Sessions && method == "initialize" {
            let session = crate::chat_state::unique_micros().to_string();
            response
                .headers_mut()
                .insert("mcp-session-id", session.parse().expect("digits"));
            self.sessions.lock().insert(session);
        }
        response
    }
}

pub(super) async fn over_http(
    State(shared): State<Arc<Shared>>,
    verb: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let method = message["method"].as_str().unwrap_or(verb.as_str());
    shared.traffic.record(method, &message["params"], &headers);
    if let Some(code) = shared.refusal(method, &headers) {
        return (status(code), [("www-authenticate", "Bearer")]).into_response();
    }
    match (verb.as_str(), shared.era()) {
        ("POST", _) => {
            let refuse = |code: &str| {
                Json(error(&message, code.parse().unwrap_or(-32603), "Refused")).into_response()
            };
            shared
                .traffic
                .answer(method, &message, refuse, shared.post(&message, &headers))
                .await
        }
        ("GET", Era::Sessions) => {
            let (to, from) = unbounded_channel();
            shared.listeners.lock().push((to, json!({})));
            events(from)
        }
        ("DELETE", Era::Sessions) => {
            shared
                .sessions
                .lock()
                .remove(header(&headers, "mcp-session-id"));
            status(200).into_response()
        }
        _ => status(405).into_response(),
    }
}

/// Serves one `mcp_stdio` process. Its first line describes it, and the rest is its stdin.
pub(super) async fn over_stdio(shared: Arc<Shared>, stream: TcpStream) {
    let _ = stream.set_nodelay(true);
    let (input, mut output) = stream.into_split();
    let mut lines = BufReader::new(input).lines();
    let (to, mut from) = unbounded_channel::<Value>();
    let read = async {
        while let Ok(Some(line)) = lines.next_line().await {
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            let method = text(&message["method"]);
            shared
                .traffic
                .record(method, &message["params"], &HeaderMap::new());
            match method {
                "" if message["pid"].is_number() => shared.children.lock().push(message),
                "notifications/initialized" => {
                    shared.listeners.lock().push((to.clone(), json!({})))
                }
                "subscriptions/listen" if shared.era() == Era::Modern => {
                    shared.subscribe(&message, to.clone())
                }
                _ if method.is_empty() || message["id"].is_null() => {}
                _ => {
                    let shared = shared.clone();
                    let to = to.clone();
                    tokio::spawn(async move { drop(to.send(shared.respond(&message).await)) });
                }
            }
        }
    };
    let write = async {
        while let Some(message) = from.recv().await {
            let _ = output.write_all(format!("{message}\n").as_bytes()).await;
        }
    };
    tokio::select! { () = read => {}, () = write => {} }
}

fn events(mut messages: UnboundedReceiver<Value>) -> Response {
    let event = |message| Ok::<_, Infallible>(format!("event: message\ndata: {message}\n\n"));
    let stream = futures::stream::poll_fn(move |context| {
        messages.poll_recv(context).map(|next| next.map(event))
    });
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(stream),
    )
        .into_response()
}
