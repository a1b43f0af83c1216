//! An MCP server of either era, on streamable HTTP and, through the `mcp_stdio` example, on stdio.

mod transport;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::any;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use transport::{over_http, over_stdio};

use crate::server::Server;
use crate::{Hold, Port, Traffic, lunch, merged, text};

const MODERN: &str = "2026-07-28";
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// Which generation of the protocol the server speaks.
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

/// An MCP server whose tools and behaviour a test sets.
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
            Router::new()
                .route("/mcp", any(over_http))
                .with_state(shared.clone()),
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
        Self {
            shared,
            http,
            stdio,
        }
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
        self.set(
            |settings| match settings.tools.iter_mut().find(|tool| tool["name"] == name) {
                Some(tool) => *tool = merged(tool.take(), overrides),
                None => settings.tools.push(merged(lunch::tool(name), overrides)),
            },
        );
    }

    /// From a tool's arguments to its whole result: see [`result`], [`failure`] and [`structured`].
    pub fn handle(&self, tool: &str, handler: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        self.shared
            .handlers
            .lock()
            .insert(tool.into(), Arc::new(handler));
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
                to.send(notification("notifications/tools/list_changed", params))
                    .is_ok()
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
        match self
            .outcome(text(&request["method"]), &request["params"])
            .await
        {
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
        let cacheable = if modern {
            json!({"ttlMs": 300_000, "cacheScope": "private"})
        } else {
            json!({})
        };
        let about = || {
            let instructions = self.settings.lock().instructions.clone();
            json!({"capabilities": {"tools": {"listChanged": true}}, "instructions": instructions})
        };
        match method {
            "server/discover" if modern => Ok(merged(
                merged(cacheable, json!({"supportedVersions": [MODERN]})),
                about(),
            )),
            "initialize" => {
                let version = LEGACY
                    .into_iter()
                    .find(|known| params["protocolVersion"] == *known)
                    .unwrap_or(LEGACY[0]);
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
        let start = cursor
            .as_str()
            .map_or(Ok(0), str::parse)
            .map_err(|_| (-32602, "Invalid cursor".into()))?;
        let settings = self.settings.lock();
        let tools: Vec<_> = settings
            .tools
            .iter()
            .skip(start)
            .take(settings.page_size.unwrap_or(100))
            .collect();
        let end: usize = start + tools.len();
        Ok(
            json!({"tools": tools, "nextCursor": (end < settings.tools.len()).then(|| end.to_string())}),
        )
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<Value, (i64, String)> {
        if self
            .settings
            .lock()
            .tools
            .iter()
            .all(|tool| tool["name"] != name)
        {
            return Err((-32602, format!("Unknown tool: {name}")));
        }
        let hold = self.holds.lock().get(name).cloned();
        let delay = self.settings.lock().delay;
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
        let accepted = merged(
            params.clone(),
            json!({"notifications": {"toolsListChanged": true}}),
        );
        let _ = to.send(notification(
            "notifications/subscriptions/acknowledged",
            &accepted,
        ));
        self.listeners.lock().push((to, params));
    }
}

fn notification(method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

fn error(request: &Value, code: i64, message: &str) -> Value {
    let data = (code == -32022)
        .then(|| json!({"supported": [MODERN], "requested": request["params"]["protocolVersion"]}));
    json!({"jsonrpc": "2.0", "id": request["id"], "error": merged(json!({"code": code, "message": message}), json!({"data": data}))})
}
