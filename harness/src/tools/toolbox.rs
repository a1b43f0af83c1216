//! One question's tools at work: each call passes the gate, runs beside the others, and becomes evidence.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::stream::FuturesOrdered;
use futures::{Stream, StreamExt};
use mcp_client::{CallError, CallErrorKind, Catalog, Output, Permit, Refusal, Tool, ToolServers};
use offload::MemoryShare;
use serde_json::Value;
use tokio::time::Instant;

use super::host::{self, HostContext, HostOutput};
use super::shared_evidence::SharedEvidence;
use super::{Caller, HostTool, Lookup, LookupStatus, Offer, ToolRef};
use crate::evidence::{Evidence, ResultForModel};
use crate::model::Call;
use crate::policy::Policy;

const MAX_CALLS_PER_ROUND: usize = 32;
const MAX_RESULT_BYTES_PER_QUESTION: usize = 48 << 20;
const MAX_NAME_CHARS: usize = 128;
const MAX_ERROR_BYTES: usize = 4000;

/// The tools that one caller has for one question, and the evidence that their results make.
pub struct Toolbox {
    caller: Caller,
    offer: Arc<Offer>,
    servers: Arc<dyn ToolServers>,
    evidence: SharedEvidence,
    /// The size of this question's own results so far.
    result_bytes: AtomicUsize,
    memory: MemoryShare,
}

/// A call that the gate has passed or refused. Nothing has been sent.
pub struct PreparedCall {
    pub lookup: Lookup,
    action: CallAction,
}

/// A call that has ended.
pub struct FinishedCall {
    pub lookup: Lookup,
    /// What the model is shown.
    pub text: String,
    pub failure: Option<FailedLookup>,
}

/// How a lookup went wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailedLookup {
    /// It never left the host.
    Refused,
    /// It never left the host, since its arguments break the tool's schema.
    BadArguments,
    Error(CallErrorKind),
}

impl FailedLookup {
    /// Whether it is known to be the model's own slip. Only that can be put right by a call with other arguments.
    pub fn is_slip(self) -> bool {
        matches!(
            self,
            Self::BadArguments | Self::Error(CallErrorKind::Mistake)
        )
    }
}

enum CallAction {
    Send(Permit),
    RunHere(HostTool),
    Refuse(FailedLookup, String),
}

/// A call whose server has responded, or which needed no server.
enum AfterSending {
    Returned(Result<Output, CallError>),
    RunHere(HostTool),
    Refuse(FailedLookup, String),
}

impl Toolbox {
    pub fn new(caller: Caller, offer: Arc<Offer>, servers: Arc<dyn ToolServers>) -> Self {
        Self {
            caller,
            offer,
            servers,
            evidence: SharedEvidence::default(),
            result_bytes: AtomicUsize::new(0),
            memory: MemoryShare::default(),
        }
    }

    pub fn policy(&self) -> &Arc<Policy> {
        self.caller.policy()
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    pub fn evidence(&self) -> &SharedEvidence {
        &self.evidence
    }

    /// Waits while the process holds too many results to take more.
    pub async fn wait_for_memory(&self) {
        self.memory.wait_for_room().await;
    }

    /// Takes in results from earlier in the conversation. For each it gives the tables that it became, if any.
    pub async fn recall(&self, lookups: Vec<Lookup>) -> Vec<Option<String>> {
        let bytes = lookups.iter().map(Lookup::bytes).sum();
        self.memory.add(bytes);
        let catalog = self.offer.catalog.clone();
        let recall_all = move |evidence: &mut Evidence| {
            lookups
                .iter()
                .map(|lookup| {
                    declare_units(lookup, &catalog, evidence);
                    recall(lookup, evidence)
                })
                .collect()
        };
        self.evidence.add(bytes, recall_all).await
    }

    /// Puts one round's calls to the gate.
    pub fn prepare(&self, calls: &[Call]) -> Vec<PreparedCall> {
        let mut prepared: Vec<_> = calls.iter().map(|call| self.prepare_one(call)).collect();
        for call in prepared.iter_mut().skip(MAX_CALLS_PER_ROUND) {
            call.action = CallAction::Refuse(
                FailedLookup::Refused,
                format!("Not run: at most {MAX_CALLS_PER_ROUND} calls may be made at once."),
            );
        }
        prepared
    }

    /// Sends the calls together, and finishes them in their order, so that a host tool sees the results before it.
    ///
    /// What the model is shown of all their results takes at most `tokens`.
    pub fn run(
        &self,
        calls: Vec<PreparedCall>,
        tokens: usize,
    ) -> impl Stream<Item = FinishedCall> + use<'_> {
        self.evidence.start_round(tokens, calls.len());
        let sent: FuturesOrdered<_> = calls.into_iter().map(|call| self.send(call)).collect();
        sent.then(|(lookup, next)| self.finish(lookup, next))
    }

    fn prepare_one(&self, call: &Call) -> PreparedCall {
        let scrubber = &self.policy().scrubber;
        let host_tool =
            HostTool::named(&call.name).filter(|tool| self.offer.host_tools.contains(tool));
        let inner_call =
            host::unwrapped(&call.arguments).filter(|_| host_tool == Some(HostTool::CallTool));
        let host_tool = host_tool.filter(|_| inner_call.is_none());
        let (name, mut arguments) =
            inner_call.unwrap_or_else(|| (&call.name, call.arguments.clone()));
        scrubber.value(&mut arguments);

        if let Some(tool) = host_tool {
            return PreparedCall {
                lookup: Lookup::new(ToolRef::Host(tool), arguments),
                action: CallAction::RunHere(tool),
            };
        }
        let Some(tool) = self.offer.tool_named(name) else {
            let name = scrubber.text(name).chars().take(MAX_NAME_CHARS).collect();
            return PreparedCall {
                lookup: Lookup::new(ToolRef::Unknown(name), arguments),
                action: CallAction::Refuse(FailedLookup::Refused, Refusal::Unknown.to_string()),
            };
        };
        let action = self.put_to_the_gate(tool, &arguments);
        let mut lookup = Lookup::new(ToolRef::Server(tool.id()), arguments);
        if matches!(action, CallAction::Send(_)) {
            lookup.verified = self.offer.knowledge.mark_of(&tool.id(), &lookup.arguments);
        }
        PreparedCall { lookup, action }
    }

    fn put_to_the_gate(&self, tool: &Arc<Tool>, arguments: &Value) -> CallAction {
        match Permit::issue(
            &self.servers.catalog(),
            tool,
            arguments,
            self.caller.identity(),
        ) {
            Ok(permit) => match self.policy().scrubber.refusal(arguments) {
                Some(why) => CallAction::Refuse(FailedLookup::BadArguments, why),
                None => CallAction::Send(permit),
            },
            Err(refusal @ Refusal::Arguments(_)) => {
                CallAction::Refuse(FailedLookup::BadArguments, refusal.to_string())
            }
            Err(refusal) => CallAction::Refuse(FailedLookup::Refused, refusal.to_string()),
        }
    }

    async fn send(&self, call: PreparedCall) -> (Lookup, AfterSending) {
        let PreparedCall { mut lookup, action } = call;
        let started = Instant::now();
        let next = match action {
            CallAction::Send(permit) => {
                AfterSending::Returned(self.servers.call(permit, &self.memory).await)
            }
            CallAction::RunHere(tool) => AfterSending::RunHere(tool),
            CallAction::Refuse(failure, why) => AfterSending::Refuse(failure, why),
        };
        lookup.duration_ms = milliseconds_since(started);
        (lookup, next)
    }

    async fn finish(&self, lookup: Lookup, next: AfterSending) -> FinishedCall {
        match next {
            AfterSending::Returned(Ok(output)) => self.take_in(lookup, output).await,
            AfterSending::Returned(Err(error)) => {
                self.failed(lookup, FailedLookup::Error(error.kind), error.message)
            }
            AfterSending::RunHere(tool) => self.run_here(lookup, tool).await,
            AfterSending::Refuse(failure, why) => self.failed(lookup, failure, why),
        }
    }

    async fn take_in(&self, mut lookup: Lookup, output: Output) -> FinishedCall {
        lookup.result = output.text;
        lookup.structured = output.structured;
        let bytes = lookup.bytes();
        if self.result_bytes.load(Ordering::Relaxed) + bytes > MAX_RESULT_BYTES_PER_QUESTION {
            let why = format!(
                "this question's results would pass {} MiB",
                MAX_RESULT_BYTES_PER_QUESTION >> 20
            );
            return self.failed(lookup, FailedLookup::Error(CallErrorKind::TooLarge), why);
        }
        self.result_bytes.fetch_add(bytes, Ordering::Relaxed);
        let policy = self.policy().clone();
        let catalog = self.offer.catalog.clone();
        let scrub_and_add = move |evidence: &mut Evidence| {
            declare_units(&lookup, &catalog, evidence);
            lookup.result = policy.scrubber.result(lookup.result);
            lookup.structured = lookup.structured.map(|json| policy.scrubber.result(json));
            let for_model = evidence.add(lookup.as_result());
            succeeded(lookup, for_model)
        };
        self.evidence.add(bytes, scrub_and_add).await
    }

    async fn run_here(&self, mut lookup: Lookup, tool: HostTool) -> FinishedCall {
        let started = Instant::now();
        let context = HostContext {
            evidence: &self.evidence,
            knowledge: &self.offer.knowledge,
            directory: self.offer.directory.as_ref(),
            scrubber: &self.policy().scrubber,
        };
        let outcome = tool.behaviour().run(&lookup.arguments, context).await;
        lookup.duration_ms = milliseconds_since(started);
        match outcome {
            Ok(HostOutput {
                for_model,
                for_audit,
            }) => {
                lookup.result = for_audit.unwrap_or_else(|| for_model.text.clone());
                succeeded(lookup, for_model)
            }
            Err(mistake) => {
                self.failed(lookup, FailedLookup::Error(CallErrorKind::Mistake), mistake)
            }
        }
    }

    fn failed(&self, mut lookup: Lookup, failure: FailedLookup, why: String) -> FinishedCall {
        let mut why = self.policy().scrubber.result(why);
        why.truncate(why.floor_char_boundary(MAX_ERROR_BYTES));
        let text = format!("This lookup failed and gave no data: {why}");
        let text = self.evidence.fit_text(&text);
        lookup.status = match failure {
            FailedLookup::Refused | FailedLookup::BadArguments => LookupStatus::Refused,
            FailedLookup::Error(_) => LookupStatus::Error,
        };
        lookup.timed_out = failure == FailedLookup::Error(CallErrorKind::Timeout);
        lookup.result = why;
        lookup.structured = None;
        FinishedCall {
            lookup,
            text,
            failure: Some(failure),
        }
    }
}

fn succeeded(mut lookup: Lookup, for_model: ResultForModel) -> FinishedCall {
    lookup.status = LookupStatus::Ok;
    lookup.rows = for_model.rows;
    lookup.partial = for_model.partial;
    FinishedCall {
        lookup,
        text: for_model.text,
        failure: None,
    }
}

fn declare_units(lookup: &Lookup, catalog: &Catalog, evidence: &mut Evidence) {
    if let Some(tool) = lookup.tool.on_server().and_then(|id| catalog.tool(id)) {
        evidence.declare(&tool.name, &tool.description, tool.output_schema());
    }
}

fn recall(lookup: &Lookup, evidence: &mut Evidence) -> Option<String> {
    match &lookup.tool {
        ToolRef::Server(_) => evidence.recall(lookup.as_result()),
        ToolRef::Host(tool) => tool.behaviour().recaller()?(lookup, evidence),
        ToolRef::Unknown(_) => None,
    }
}

fn milliseconds_since(start: Instant) -> i64 {
    i64::try_from(start.elapsed().as_millis()).unwrap_or(i64::MAX)
}
