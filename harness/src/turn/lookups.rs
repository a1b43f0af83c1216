//! One round of calls: each passes the gate, is recorded, runs beside the others, and returns in call order.

use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use jiff::Timestamp;
use mcp_client::{CallError, CallErrorKind, Output, Permit};
use offload::Load;

use super::Turn;
use super::notices::Setback;
use crate::evidence::{QUERY_TOOL, SHOW_TOOL, Seen};
use crate::exchange::{Lookup, LookupStatus};
use crate::model::{Call, CallResult};

const MAX_CALLS_PER_ROUND: usize = 32;
const MAX_RESULT_BYTES_PER_QUESTION: usize = 48 << 20;
const MAX_NAME_CHARS: usize = 128;
const MAX_ERROR_BYTES: usize = 4000;

enum Plan {
    Call(Permit),
    /// One of the host's own tools.
    Host,
    Refuse(String),
}

enum Done {
    Called(Result<Output, CallError>),
    Host,
    Refused(String),
}

impl Turn<'_> {
    pub(super) async fn look_up(&mut self, calls: &[Call]) -> Vec<CallResult> {
        let harness = self.trail.harness.clone();
        let mut running = FuturesOrdered::new();
        for (index, call) in calls.iter().enumerate() {
            let (lookup, plan) = self.prepare(call, index);
            let (position, servers) = (self.trail.begin(&lookup), &harness.servers);
            running.push_back(async move {
                let started = Instant::now();
                let done = match plan {
                    Plan::Call(permit) => Done::Called(servers.call(permit).await),
                    Plan::Host => Done::Host,
                    Plan::Refuse(why) => Done::Refused(why),
                };
                (
                    position,
                    Lookup {
                        duration_ms: milliseconds(started),
                        ..lookup
                    },
                    done,
                )
            });
        }
        // Nothing above has run yet: a call is on disk before it goes out.
        self.trail.save().await;
        self.setbacks.next_round();

        let mut results = Vec::new();
        while let Some((position, lookup, done)) = running.next().await {
            let (lookup, text) = self.finish(lookup, done).await;
            results.push(CallResult {
                id: calls[results.len()].id.clone(),
                text,
                is_error: lookup.status != LookupStatus::Ok,
            });
            self.trail.finish(position, lookup).await;
        }
        results
    }

    fn prepare(&self, call: &Call, index: usize) -> (Lookup, Plan) {
        let scrubber = &self.trail.policy.scrubber;
        let (server, tool) = match self.offer.tools.iter().find(|tool| tool.alias == call.name) {
            Some(tool) => (tool.server.clone(), tool.name.clone()),
            None => (
                String::new(),
                scrubber
                    .text(&call.name)
                    .chars()
                    .take(MAX_NAME_CHARS)
                    .collect(),
            ),
        };
        let mut lookup = Lookup {
            server,
            tool,
            arguments: call.arguments.clone(),
            started_at: Timestamp::now(),
            ..Lookup::default()
        };
        scrubber.value(&mut lookup.arguments);
        let plan = if index >= MAX_CALLS_PER_ROUND {
            Plan::Refuse(format!(
                "Not run: at most {MAX_CALLS_PER_ROUND} calls may be made at once."
            ))
        } else if [QUERY_TOOL, SHOW_TOOL].contains(&call.name.as_str()) {
            Plan::Host
        } else {
            match self.trail.harness.servers.permit(
                &self.offer.tools,
                &call.name,
                &lookup.arguments,
            ) {
                Ok(permit) => Plan::Call(permit),
                Err(refusal) => Plan::Refuse(refusal.to_string()),
            }
        };
        (lookup, plan)
    }

    /// The lookup as it is recorded, and what the model sees of it.
    async fn finish(&mut self, mut lookup: Lookup, done: Done) -> (Lookup, String) {
        let outcome = match done {
            Done::Refused(why) => Err((Setback::Refused, why)),
            Done::Called(Err(error)) => Err((Setback::Failed(error.kind), error.message)),
            Done::Called(Ok(output)) => self.take_in(&mut lookup, output).await,
            Done::Host => {
                let (tool, arguments, started) = (
                    lookup.tool.clone(),
                    lookup.arguments.clone(),
                    Instant::now(),
                );
                let outcome = self
                    .with_evidence(Load::Heavy, move |evidence| evidence.run(&tool, &arguments))
                    .await;
                lookup.duration_ms = milliseconds(started);
                lookup.result = outcome
                    .as_ref()
                    .map(|seen| seen.text.clone())
                    .unwrap_or_default();
                outcome.map_err(|mistake| (Setback::Failed(CallErrorKind::Reported), mistake))
            }
        };
        match outcome {
            Ok(Seen {
                text,
                rows,
                partial,
            }) => {
                self.setbacks.succeeded(&lookup);
                (
                    Lookup {
                        status: LookupStatus::Ok,
                        rows,
                        partial,
                        ..lookup
                    },
                    text,
                )
            }
            Err((setback, message)) => {
                self.setbacks.add(&lookup, setback);
                lookup.timed_out = setback == Setback::Failed(CallErrorKind::Timeout);
                let mut result = self.trail.policy.scrubber.result(message);
                result.truncate(result.floor_char_boundary(MAX_ERROR_BYTES));
                let status = if setback == Setback::Refused {
                    LookupStatus::Refused
                } else {
                    LookupStatus::Error
                };
                let text = format!("This lookup failed and gave no data: {result}");
                (
                    Lookup {
                        status,
                        result,
                        structured: None,
                        ..lookup
                    },
                    text,
                )
            }
        }
    }

    async fn take_in(
        &mut self,
        lookup: &mut Lookup,
        output: Output,
    ) -> Result<Seen, (Setback, String)> {
        (lookup.result, lookup.structured) = (output.text, output.structured);
        let bytes = lookup.bytes();
        if self.result_bytes + bytes > MAX_RESULT_BYTES_PER_QUESTION {
            let message = format!(
                "this question's results would pass {} MiB",
                MAX_RESULT_BYTES_PER_QUESTION >> 20
            );
            return Err((Setback::Failed(CallErrorKind::TooLarge), message));
        }
        self.result_bytes += bytes;
        let (policy, mut raw) = (self.trail.policy.clone(), std::mem::take(lookup));
        let add = move |evidence: &mut crate::evidence::Evidence| {
            raw.result = policy.scrubber.result(raw.result);
            raw.structured = raw.structured.map(|json| policy.scrubber.result(json));
            (evidence.add(&raw), raw)
        };
        let seen;
        (seen, *lookup) = self.with_evidence(Load::of(bytes), add).await;
        Ok(seen)
    }
}

fn milliseconds(since: Instant) -> i64 {
    i64::try_from(since.elapsed().as_millis()).unwrap_or(i64::MAX)
}
