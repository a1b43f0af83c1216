//! What a double was asked, what was wrong with it, and the faults that it is to show.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Hold;
use crate::server::hang_up;

/// One request that a double received.
#[derive(Clone, Debug)]
pub struct Call {
    /// A Slack or MCP method, or a Discord route such as `POST /channels/:id/messages`.
    pub name: String,
    pub arguments: Value,
    pub headers: HeaderMap,
    pub at: Instant,
}

/// A way in which a test can make a call fail.
#[derive(Clone, Debug)]
pub enum Fault {
    /// 429 with Retry-After, for this call and each like it until that many seconds have passed.
    RateLimited(u64),
    /// This HTTP status; the call has no effect.
    Status(u16),
    /// The service's own refusal: a Slack error name, or the code of a Discord or JSON-RPC error.
    Refuse(&'static str),
    /// The call takes effect, but the connection is cut before the response.
    LoseResponse,
    /// The call takes effect, but the response waits.
    HoldResponse(Hold),
}

type Rule = Box<dyn FnMut(&str, &Value) -> Option<Fault> + Send>;

/// A double's record of its calls, and the faults that it is to show.
#[derive(Default)]
pub struct Traffic(Mutex<State>);

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    forgetful: bool,
    violations: Vec<String>,
    once: HashMap<String, VecDeque<Fault>>,
    rules: Vec<Rule>,
    limited_until: HashMap<String, Instant>,
}

impl Traffic {
    pub fn calls(&self) -> Vec<Call> {
        self.0.lock().calls.clone()
    }

    pub fn calls_to(&self, name: &str) -> Vec<Call> {
        self.0
            .lock()
            .calls
            .iter()
            .filter(|call| call.name == name)
            .cloned()
            .collect()
    }

    /// The next call of this name meets the fault. Faults queue up.
    pub fn fail_once(&self, name: &str, fault: Fault) {
        self.0
            .lock()
            .once
            .entry(name.into())
            .or_default()
            .push_back(fault);
    }

    /// Each call of this name meets the fault, until [`Self::heal`].
    pub fn fail(&self, name: &'static str, fault: Fault) {
        self.fail_by(move |called, _| (called == name).then(|| fault.clone()));
    }

    /// Each call whose arguments hold this text meets the fault, until [`Self::heal`].
    pub fn fail_when_sent(&self, text: &str, fault: Fault) {
        let text = text.to_owned();
        self.fail_by(move |_, arguments| {
            arguments.to_string().contains(&text).then(|| fault.clone())
        });
    }

    /// The rule is given each call's name and arguments.
    pub fn fail_by(&self, rule: impl FnMut(&str, &Value) -> Option<Fault> + Send + 'static) {
        self.0.lock().rules.push(Box::new(rule));
    }

    pub fn heal(&self) {
        let mut state = self.0.lock();
        state.once.clear();
        state.rules.clear();
    }

    /// Takes the complaints about requests that no correct client sends.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().violations)
    }

    /// Stops keeping calls, for runs too long to remember.
    pub fn forget(&self) {
        self.0.lock().forgetful = true;
    }

    pub(crate) fn is_forgetful(&self) -> bool {
        self.0.lock().forgetful
    }

    pub(crate) fn violation(&self, name: &str, complaint: &str) {
        self.0
            .lock()
            .violations
            .push(format!("{name}: {complaint}"));
    }

    pub(crate) fn record(&self, name: &str, arguments: &Value, headers: &HeaderMap) {
        let mut state = self.0.lock();
        if !state.forgetful {
            let arguments = arguments.clone();
            let headers = headers.clone();
            state.calls.push(Call {
                name: name.into(),
                arguments,
                headers,
                at: Instant::now(),
            });
        }
    }

    /// Answers a call with `apply`, unless a fault says otherwise. `refuse` words a [`Fault::Refuse`].
    pub(crate) async fn answer(
        &self,
        name: &str,
        arguments: &Value,
        refuse: impl FnOnce(&'static str) -> Response,
        apply: impl Future<Output = Response>,
    ) -> Response {
        match self.fault(name, arguments) {
            None => apply.await,
            Some(Fault::Refuse(error)) => refuse(error),
            Some(Fault::Status(status)) => {
                (self::status(status), "upstream trouble").into_response()
            }
            Some(Fault::RateLimited(seconds)) => {
                let body = json!({"ok": false, "error": "ratelimited", "message": "You are being rate limited.",
                    "retry_after": seconds, "global": false});
                (
                    status(429),
                    [("retry-after", seconds.to_string())],
                    Json(body),
                )
                    .into_response()
            }
            Some(Fault::LoseResponse) => {
                apply.await;
                hang_up()
            }
            Some(Fault::HoldResponse(hold)) => {
                let response = apply.await;
                hold.pass().await;
                response
            }
        }
    }

    fn fault(&self, name: &str, arguments: &Value) -> Option<Fault> {
        let mut state = self.0.lock();
        let now = Instant::now();
        if let Some(until) = state.limited_until.get(name).filter(|until| **until > now) {
            return Some(Fault::RateLimited((*until - now).as_secs() + 1));
        }
        let queued = state.once.get_mut(name).and_then(VecDeque::pop_front);
        let fault = queued.or_else(|| {
            state
                .rules
                .iter_mut()
                .find_map(|rule| rule(name, arguments))
        })?;
        if let Fault::RateLimited(seconds) = fault {
            state
                .limited_until
                .insert(name.into(), now + Duration::from_secs(seconds));
        }
        Some(fault)
    }
}

pub(crate) fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).expect("an HTTP status")
}
