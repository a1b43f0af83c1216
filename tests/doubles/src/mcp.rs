//! An MCP server of either era, on streamable HTTP and, through the `mcp_stdio` example, on stdio.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::server::{Server, header};
use crate::traffic::status;
use crate::{Hold, Port, Traffic, lunch, merged, text};

const MODERN: &str = "2026-07-28";
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Era {
    /// `initialize`, and a session id on each later request.
    #[default]
    Sessions,
    /// `initialize`, but no sessions and so no notifications over HTTP.
    Sessionless,
    /// 2026-07-28 only: `server/discover`, and `subscriptions/listen` for notifications.
    Modern,
}

/// What a test may change, through [`Mcp::set`].
#[derive(Default)]
pub struct Settings {
    pub era: Era,
    pub tools: Vec<Value>,
    pub instructions: Option<String>,
    pub page_size: Option<usize>,
    /// A request without this header and value gets 401.
    pub credential: Option<(&'static str, String)>,
    /// Answer with `text/event-stream` in place of JSON.
    pub streams: bool,
    /// How long each call takes.
    pub delay: Duration,
}

pub struct Mcp {
    shared: Arc<Shared>,
    http: Server,
    stdio: Server,
}

type Handler = Arc<dyn Fn(&Value) -> Value + Send + Sync>;

#[derive(Default)]
struct Shared {
    traffic: Traffic,
    settings: Mutex<Settings>,
    handlers: Mutex<HashMap<String, Handler>>,
    holds: Mutex<HashMap<String, Hold>>,
    sessions: Mutex<HashSet<String>>,
    /// Where notifications go, each with the parameters that they carry there.
    listeners: Mutex<Vec<(UnboundedSender<Value>, Value)>>,
    children: Mutex<Vec<Value>>,
}

/// A result of one text.
pub fn result(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}], "isError": false})
}

/// A result with `isError`.
pub fn failure(text: &str) -> Value {
    merged(result(text), json!({"isError": true}))
}

/// A result with `structuredContent`, and the same as text.
pub fn structured(content: Value) -> Value {
    let mut result = result(content.to_string());
    result["structuredContent"] = content;
    result
}

impl Default for Mcp {
    /// Serves [`lunch::tools`], each of which gives a [`lunch::record`].
    fn default() -> Self {
        let shared = Arc::new(Shared::default());
        shared.settings.lock().tools = lunch::tools();
        let http = Server::http(
            Port::reserve(),
            Router::new().route("/mcp", any(over_http)).with_state(shared.clone()),
        );
        let for_stdio = shared.clone();
        let stdio = Server::tcp(Port::reserve(), move |listener| {
            let shared = for_stdio.clone();
            Box::pin(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(over_stdio(shared.clone(), stream));
                }
            })
        });
        Self { shared, http, stdio }
    }
}

impl Mcp {
    pub fn url(&self) -> String {
        format!("{}/mcp", self.http.port.origin())
    }

    pub fn set(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.shared.settings.lock());
    }

    /// Lays `overrides` over a tool's definition, silently. A new name starts as a [`lunch::tool`].
    pub fn define(&self, name: &str, overrides: Value) {
        self.set(|settings| match settings.tools.iter_mut().find(|tool| tool["name"] == name) {
            Some(tool) => *tool = merged(tool.take(), overrides),
            None => settings.tools.push(merged(lunch::tool(name), overrides)),
        });
    }

    /// From a tool's arguments to its whole result: see [`result`], [`failure`] and [`structured`].
    pub fn handle(&self, tool: &str, handler: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        self.shared.handlers.lock().insert(tool.into(), Arc::new(handler));
    }

    pub fn returns(&self, tool: &str, result: Value) {
        self.handle(tool, move |_| result.clone());
    }

    /// Keeps each later call of the tool waiting.
    pub fn hold(&self, tool: &str) -> Hold {
        let hold = Hold::default();
        self.shared.holds.lock().insert(tool.into(), hold.clone());
        hold
    }

    /// Sends `list_changed`, once a client listens.
    pub fn announce_tools_changed(&self) {
        crate::until("a client to listen for notifications", || {
            let mut listeners = self.shared.listeners.lock();
            listeners.retain(|(to, params)| {
                to.send(notification("notifications/tools/list_changed", params)).is_ok()
            });
            !listeners.is_empty()
        });
    }

    /// Calls are named by JSON-RPC method. Faults apply over HTTP.
    pub fn traffic(&self) -> &Traffic {
        &self.shared.traffic
    }

    /// The tools that were called, in order of arrival.
    pub fn called(&self) -> Vec<String> {
        self.traffic()
            .calls_to("tools/call")
            .iter()
            .map(|call| text(&call.arguments["name"]).into())
            .collect()
    }

    /// `{"pid", "cwd", "env"}` of each stdio process so far.
    pub fn children(&self) -> Vec<Value> {
        self.shared.children.lock().clone()
    }

    pub fn forget_sessions(&self) {
        self.shared.sessions.lock().clear();
        self.shared.listeners.lock().clear();
    }

    /// Goes down as in a crash: connections are cut, sessions are lost, and stdio processes exit.
    pub fn stop(&self) {
        self.http.stop();
        self.stdio.stop();
        self.forget_sessions();
    }

    pub fn start(&self) {
        self.http.start();
        self.stdio.start();
    }

    pub(crate) fn stdio_address(&self) -> String {
        self.stdio.port.address().to_string()
    }
}

impl Shared {
    fn era(&self) -> Era {
        self.settings.lock().era
    }

    async fn respond(&self, request: &Value) -> Value {
        match self.outcome(text(&request["method"]), &request["params"]).await {
            Ok(mut result) => {
                if self.era() == Era::Modern && result["resultType"].is_null() {
                    result["resultType"] = "complete".into();
                }
                let mut response = json!({"jsonrpc": "2.0", "id": request["id"]});
                response["result"] = result;
                response
            }
            Err((code, message)) => error(request, code, &message),
        }
    }

    async fn outcome(&self, method: &str, params: &Value) -> Result<Value, (i64, String)> {
        let modern = self.era() == Era::Modern;
        if modern && (method == "initialize" || params["_meta"][VERSION_KEY] != MODERN) {
            return Err((-32022, "Unsupported protocol version".into()));
        }
        let cacheable = if modern { json!({"ttlMs": 300_000, "cacheScope": "private"}) } else { json!({}) };
        let about = || {
            let instructions = self.settings.lock().instructions.clone();
            json!({"capabilities": {"tools": {"listChanged": true}}, "instructions": instructions})
        };
        match method {
            "server/discover" if modern => {
                Ok(merged(merged(cacheable, json!({"supportedVersions": [MODERN]})), about()))
            }
            "initialize" => {
                let version =
                    LEGACY.into_iter().find(|known| params["protocolVersion"] == *known).unwrap_or(LEGACY[0]);
                Ok(merged(
                    json!({"protocolVersion": version, "serverInfo": {"name": "lunch", "version": "1"}}),
                    about(),
                ))
            }
            "ping" if !modern => Ok(json!({})),
            "tools/list" => Ok(merged(cacheable, self.page(&params["cursor"])?)),
            "tools/call" => self.call(text(&params["name"]), &params["arguments"]).await,
            _ => Err((-32601, "Method not found".into())),
        }
    }

    fn page(&self, cursor: &Value) -> Result<Value, (i64, String)> {
        let start =
            cursor.as_str().map_or(Ok(0), str::parse).map_err(|_| (-32602, "Invalid cursor".into()))?;
        let settings = self.settings.lock();
        let tools: Vec<_> =
            settings.tools.iter().skip(start).take(settings.page_size.unwrap_or(100)).collect();
        let end: usize = start + tools.len();
        Ok(json!({"tools": tools, "nextCursor": (end < settings.tools.len()).then(|| end.to_string())}))
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<Value, (i64, String)> {
        if self.settings.lock().tools.iter().all(|tool| tool["name"] != name) {
            return Err((-32602, format!("Unknown tool: {name}")));
        }
        let (hold, delay) = (self.holds.lock().get(name).cloned(), self.settings.lock().delay);
        if let Some(hold) = hold {
            hold.pass().await;
        }
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let handler = self.handlers.lock().get(name).cloned();
        Ok(handler.map_or_else(
            || result(lunch::record(text(&arguments["order_id"]), 10)),
            |handle| handle(arguments),
        ))
    }

    fn subscribe(&self, request: &Value, to: UnboundedSender<Value>) {
        let params = json!({"_meta": {SUBSCRIPTION_KEY: request["id"]}});
        let accepted = merged(params.clone(), json!({"notifications": {"toolsListChanged": true}}));
        let _ = to.send(notification("notifications/subscriptions/acknowledged", &accepted));
        self.listeners.lock().push((to, params));
    }

    /// The status that refuses these headers, if any.
    fn refusal(&self, method: &str, headers: &HeaderMap) -> Option<u16> {
        let (settings, session) = (self.settings.lock(), header(headers, "mcp-session-id"));
        if settings.credential.as_ref().is_some_and(|(name, value)| header(headers, name) != value) {
            return Some(401);
        }
        let needs_session =
            settings.era == Era::Sessions && !["initialize", "server/discover"].contains(&method);
        (needs_session && !self.sessions.lock().contains(session)).then_some(if session.is_empty() {
            400
        } else {
            404
        })
    }

    async fn post(&self, message: &Value, headers: &HeaderMap) -> Response {
        let (method, era) = (text(&message["method"]), self.era());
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
            let session = crate::board::micros().to_string();
            response.headers_mut().insert("mcp-session-id", session.parse().expect("digits"));
            self.sessions.lock().insert(session);
        }
        response
    }
}

async fn over_http(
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
            let refuse =
                |code: &str| Json(error(&message, code.parse().unwrap_or(-32603), "Refused")).into_response();
            shared.traffic.answer(method, refuse, shared.post(&message, &headers)).await
        }
        ("GET", Era::Sessions) => {
            let (to, from) = unbounded_channel();
            shared.listeners.lock().push((to, json!({})));
            events(from)
        }
        ("DELETE", Era::Sessions) => {
            shared.sessions.lock().remove(header(&headers, "mcp-session-id"));
            status(200).into_response()
        }
        _ => status(405).into_response(),
    }
}

/// Serves one `mcp_stdio` process. Its first line describes it, and the rest is its stdin.
async fn over_stdio(shared: Arc<Shared>, stream: TcpStream) {
    let _ = stream.set_nodelay(true);
    let (input, mut output) = stream.into_split();
    let mut lines = BufReader::new(input).lines();
    let (to, mut from) = unbounded_channel::<Value>();
    let read = async {
        while let Ok(Some(line)) = lines.next_line().await {
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            let method = text(&message["method"]);
            shared.traffic.record(method, &message["params"], &HeaderMap::new());
            match method {
                "" if message["pid"].is_number() => shared.children.lock().push(message),
                "notifications/initialized" => shared.listeners.lock().push((to.clone(), json!({}))),
                "subscriptions/listen" if shared.era() == Era::Modern => {
                    shared.subscribe(&message, to.clone())
                }
                _ if method.is_empty() || message["id"].is_null() => {}
                _ => {
                    let (shared, to) = (shared.clone(), to.clone());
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
    let stream =
        futures::stream::poll_fn(move |context| messages.poll_recv(context).map(|next| next.map(event)));
    ([("content-type", "text/event-stream")], Body::from_stream(stream)).into_response()
}

fn notification(method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

fn error(request: &Value, code: i64, message: &str) -> Value {
    let data = (code == -32022)
        .then(|| json!({"supported": [MODERN], "requested": request["params"]["protocolVersion"]}));
    json!({"jsonrpc": "2.0", "id": request["id"], "error": merged(json!({"code": code, "message": message}), json!({"data": data}))})
}
