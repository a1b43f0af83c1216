//! A scripted model behind Anthropic Messages, OpenAI Responses and Chat Completions.

mod request;
mod rules;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;
use parking_lot::Mutex;
pub use request::{Api, Request};
use serde_json::{Value, json};

use crate::server::{Server, header};
use crate::{Hold, Port, Traffic, lunch};

pub const MODEL_KEY: &str = "sk-Tq4mZr8vKd2HxW6p";
pub const MODEL_NAME: &str = "double-model";

/// What the model does with one request. Start from [`say`], [`call`] or [`ModelReply::fail`].
#[derive(Clone, Debug, Default)]
pub struct ModelReply {
    text: String,
    /// Each call's name, and its arguments as the model writes them.
    calls: Vec<(String, String)>,
    ending: Ending,
    retry_after: Option<u64>,
    delay: Duration,
    hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Ending {
    #[default]
    Whole,
    TokenLimit,
    BreaksOff,
    Stalls,
    ErrorEvent,
    Status(u16),
}

pub fn say(text: impl Into<String>) -> ModelReply {
    ModelReply {
        text: text.into(),
        ..ModelReply::default()
    }
}

/// A bare name is one of the `lunch` server's tools, unless it is the host's own (`results_…`).
pub fn call(tool: &str, arguments: Value) -> ModelReply {
    ModelReply::default().and_call(tool, arguments)
}

impl ModelReply {
    /// An HTTP error whose body holds `message`.
    pub fn fail(status: u16, message: &str) -> Self {
        Self {
            ending: Ending::Status(status),
            ..say(message)
        }
    }

    /// One more call in the same reply. A JSON string is sent as it is, to make arguments that do not parse.
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        let whole = tool.contains("__") || is_host_tool(tool);
        let name = if whole {
            tool.into()
        } else {
            format!("lunch__{tool}")
        };
        self.calls.push((
            name,
            arguments
                .as_str()
                .map_or_else(|| arguments.to_string(), Into::into),
        ));
        self
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self {
            retry_after: Some(seconds),
            ..self
        }
    }

    /// The reply ends at the token limit.
    pub fn cut_off(self) -> Self {
        Self {
            ending: Ending::TokenLimit,
            ..self
        }
    }

    /// The stream ends without its terminal event.
    pub fn breaks_off(self) -> Self {
        Self {
            ending: Ending::BreaksOff,
            ..self
        }
    }

    /// The stream stays open, and its terminal event never comes.
    pub fn stalls(self) -> Self {
        Self {
            ending: Ending::Stalls,
            ..self
        }
    }

    /// The stream ends in an error event, after HTTP 200.
    pub fn ends_in_error(self) -> Self {
        Self {
            ending: Ending::ErrorEvent,
            ..self
        }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn held_by(self, hold: &Hold) -> Self {
        Self {
            hold: Some(hold.clone()),
            ..self
        }
    }
}

/// A script for `onlooker doctor`: call its one tool, then repeat the result.
pub fn obey_the_probe(request: &Request) -> ModelReply {
    match (request.texts("tool").last(), &request.tools[..]) {
        (Some(result), _) => say(*result),
        (None, [only]) => call(only, serde_json::json!({"locker": "B7"})),
        _ => say("OK"),
    }
}

/// The default script: look up the order that was asked about last, then quote its tracking code.
pub fn find_order(request: &Request) -> ModelReply {
    let mut results = Vec::new();
    let mut asked = None;
    for (role, text) in request.transcript.iter().rev() {
        if *role == "tool" {
            results.push(text);
        } else if *role == "user"
            && let Some(order) = lunch::order_in(text)
        {
            asked = Some(order);
            break;
        }
    }
    let tool = request
        .tools
        .iter()
        .find(|name| name.ends_with("find_order"));
    match (
        asked,
        tool,
        results.iter().find_map(|result| lunch::code_in(result)),
    ) {
        (Some(order), _, Some(code)) => say(format!(
            "Order {order} is on its way, with tracking code {code}"
        )),
        (Some(order), Some(tool), None) if results.is_empty() => ModelReply {
            calls: vec![(tool.clone(), json!({"order_id": order}).to_string())],
            ..ModelReply::default()
        },
        _ => say("I cannot look that up."),
    }
}

/// A model's API, whose replies come from a script.
pub struct Model {
    shared: Arc<Shared>,
    server: Server,
}

type Script = Arc<dyn Fn(&Request) -> ModelReply + Send + Sync>;

struct Shared {
    traffic: Traffic,
    script: Mutex<Script>,
    requests: Mutex<Vec<Arc<Request>>>,
    context_tokens: AtomicUsize,
}

impl Default for Model {
    fn default() -> Self {
        let shared = Arc::new(Shared {
            traffic: Traffic::default(),
            script: Mutex::new(Arc::new(find_order)),
            requests: Mutex::default(),
            context_tokens: AtomicUsize::new(usize::MAX),
        });
        let serve =
            |api| post(move |State(shared), headers, body| complete(shared, api, headers, body));
        let router = Router::new()
            .route("/v1/messages", serve(Api::Anthropic))
            .route("/v1/responses", serve(Api::Responses))
            .route("/v1/chat/completions", serve(Api::Chat));
        Self {
            server: Server::http(Port::reserve(), router.with_state(shared.clone())),
            shared,
        }
    }
}

impl Model {
    /// The `base_url` for this value of `[model] api`.
    pub fn base_url(&self, api: &str) -> String {
        self.server.port.origin() + if api == "anthropic" { "" } else { "/v1" }
    }

    pub fn script(&self, script: impl Fn(&Request) -> ModelReply + Send + Sync + 'static) {
        *self.shared.script.lock() = Arc::new(script);
    }

    /// One reply for each request from now on. The last repeats, so a repair round gets the same answer.
    pub fn steps(&self, replies: impl Into<Vec<ModelReply>>) {
        let replies = replies.into();
        let next = AtomicUsize::new(0);
        self.script(move |_| {
            replies[next.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)].clone()
        });
    }

    /// Refuses longer requests, counting four bytes to a token.
    pub fn limit_context(&self, tokens: usize) {
        self.shared.context_tokens.store(tokens, Ordering::SeqCst);
    }

    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.requests.lock().clone()
    }

    /// The requests so far, after which the record starts afresh.
    pub fn take_requests(&self) -> Vec<Arc<Request>> {
        std::mem::take(&mut self.shared.requests.lock())
    }

    /// The requests that hold this text anywhere.
    pub fn about(&self, text: &str) -> Vec<Arc<Request>> {
        self.requests()
            .into_iter()
            .filter(|request| request.raw.contains(text))
            .collect()
    }

    /// Holds the violations. Faults come from the script.
    pub fn traffic(&self) -> &Traffic {
        &self.shared.traffic
    }

    pub fn stop(&self) {
        self.server.stop();
    }

    pub fn start(&self) {
        self.server.start();
    }
}

async fn complete(shared: Arc<Shared>, api: Api, headers: HeaderMap, body: Bytes) -> Response {
    let request = Arc::new(Request::read(api, headers, &body));
    if !shared.traffic.is_forgetful() {
        shared.requests.lock().push(request.clone());
    }
    let key = match api {
        Api::Anthropic => header(&request.headers, "x-api-key"),
        _ => header(&request.headers, "authorization")
            .strip_prefix("Bearer ")
            .unwrap_or_default(),
    };
    if key != MODEL_KEY {
        return wire::error(
            api,
            401,
            "invalid_api_key",
            &format!("Incorrect API key provided: {key}"),
            None,
        );
    }
    if let Err(complaint) = rules::check(&request) {
        shared.traffic.violation("model", &complaint);
        return wire::error(api, 400, "invalid_request_error", &complaint, None);
    }
    if request.tokens() > shared.context_tokens.load(Ordering::SeqCst) {
        return wire::error(
            api,
            400,
            "context_length_exceeded",
            "prompt is too long",
            None,
        );
    }
    let script = shared.script.lock().clone();
    let reply = script(&request);
    if let Some(hold) = &reply.hold {
        hold.pass().await;
    }
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    match reply.ending {
        Ending::Status(status) => {
            wire::error(api, status, "api_error", &reply.text, reply.retry_after)
        }
        _ => wire::respond(&request, &reply),
    }
}

fn is_host_tool(name: &str) -> bool {
    !name.contains("__")
        && ["results_", "knowledge_", "tools_"]
            .iter()
            .any(|family| name.starts_with(family))
}
