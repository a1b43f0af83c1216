//! One connection, in either protocol era: the handshake, listing and calling.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use offload::Load;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientCapabilities,
    ClientConfig, ClientRequest, Implementation, ListToolsRequest, PaginatedRequestParams,
    ProtocolVersion, RequestId, ServerResult, SubscriptionFilter,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RunningService,
};
use rmcp::{ClientHandler, Peer, RoleClient};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::bypass::{Awaited, Bypass};
use super::child::{Program, RunningProgram};
use super::http::Endpoint;
use super::relist::RelistSignal;
use crate::config::ServerConfig;
use crate::definition::Listing;
use crate::failure::Failure;
use crate::schema::Object;

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;
const RELISTEN_AFTER: Duration = Duration::from_secs(5);
const MAX_RELISTEN_PAUSE: Duration = Duration::from_mins(10);

type ClientService = RunningService<RoleClient, HostHandler>;

/// How a server is reached.
pub enum Route {
    Http(Arc<Endpoint>),
    Stdio(Program),
}

/// One connection to a server. Dropping it ends the connection, and any program behind it.
pub struct Session {
    channel: CallChannel,
    child: Option<RunningProgram>,
    /// Dropping this tells the connection to close.
    open: DropGuard,
    /// Cancelled once the connection has closed, from either side.
    finished: CancellationToken,
    _listener: AbortOnDropHandle<()>,
}

/// The part of a session that calls share.
#[derive(Clone)]
pub struct CallChannel {
    peer: Peer<RoleClient>,
    bypass: Bypass,
}

/// A request's result.
pub enum RawResult {
    Parsed(Box<ServerResult>),
    /// It bypassed rmcp, and is yet to be parsed.
    Large(Box<RawValue>),
}

/// Our side of the protocol. It declares no capability, so no server may ask for sampling, elicitation or roots.
struct HostHandler(Arc<RelistSignal>);

/// Tells the server to stop work on a request that nobody waits for any more.
struct CancelOnDrop(Option<(Peer<RoleClient>, RequestId)>);

impl Route {
    pub fn new(name: &str, config: &ServerConfig, home: &Path) -> anyhow::Result<Self> {
        Ok(match config.endpoint()? {
            Some(url) => Self::Http(Arc::new(Endpoint::new(name, url, config, home)?)),
            None => Self::Stdio(Program::new(name, config, home)),
        })
    }
}

impl Session {
    pub(super) async fn open(route: &Route, relist: &Arc<RelistSignal>) -> Result<Self, Failure> {
        let bypass = Bypass::default();
        let (service, child) = match route {
            Route::Http(endpoint) => (handshake_http(endpoint, relist, &bypass).await?, None),
            Route::Stdio(program) => {
                let (service, child) = handshake_program(program, relist, &bypass).await?;
                (service, Some(child))
            }
        };
        let channel = CallChannel {
            peer: service.peer().clone(),
            bypass,
        };
        let open = CancellationToken::new();
        let finished = CancellationToken::new();
        tokio::spawn(run(service, open.clone(), finished.clone().drop_guard()));
        let _listener =
            AbortOnDropHandle::new(tokio::spawn(listen(channel.peer.clone(), relist.clone())));
        Ok(Self {
            channel,
            child,
            open: open.drop_guard(),
            finished,
            _listener,
        })
    }

    pub fn channel(&self) -> CallChannel {
        self.channel.clone()
    }

    /// Asks the server itself: rmcp's `list_tools` may answer from a cache, and fails whole on one bad tool.
    pub async fn list(&self) -> Result<Listing, Failure> {
        let instructions = self
            .channel
            .peer
            .peer_info()
            .and_then(|info| info.instructions.clone());
        let mut listing = Listing {
            instructions: instructions.filter(|text| !text.is_empty()),
            ..Listing::default()
        };
        let mut cursor = None;
        let mut cursors = HashSet::new();
        while cursors.len() < MAX_PAGES && listing.tools.len() <= MAX_TOOLS {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let mut page = self
                .channel
                .request(ListToolsRequest::with_param(params).into())
                .await?
                .json()?;
            let Some(Value::Array(tools)) = page.get_mut("tools").map(Value::take) else {
                return Err(Failure::Malformed("its tool list has no `tools`".into()));
            };
            for tool in tools {
                listing.add(tool);
            }
            cursor = match page["nextCursor"].as_str() {
                None => return Ok(listing),
                Some(next) if cursors.insert(next.to_owned()) => Some(next.to_owned()),
                Some(_) => {
                    return Err(Failure::Malformed(
                        "its tool list goes round in a circle".into(),
                    ));
                }
            };
        }
        Err(Failure::Malformed(format!(
            "its tool list has over {MAX_PAGES} pages or {MAX_TOOLS} tools"
        )))
    }

    /// Waits until the other side ends the connection.
    pub async fn ended(&self) {
        self.finished.cancelled().await;
    }

    /// Why a closed connection closed. Ask only once.
    pub async fn exit_reason(&mut self) -> Failure {
        match &mut self.child {
            Some(child) => child.exit_reason().await,
            None => Failure::Closed,
        }
    }

    pub async fn close(self) {
        drop(self.open);
        self.finished.cancelled().await;
        if let Some(child) = self.child {
            child.stop().await;
        }
    }
}

impl CallChannel {
    pub async fn call(&self, name: &str, arguments: Object) -> Result<RawResult, Failure> {
        let params = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        self.request(CallToolRequest::new(params).into()).await
    }

    async fn request(&self, request: ClientRequest) -> Result<RawResult, Failure> {
        // Only a call's result may bypass rmcp. The lock holds a listing as rmcp's types have tidied it, so a
        // listing must go through them whatever its size.
        let is_call = matches!(request, ClientRequest::CallToolRequest(_));
        let pending = self
            .peer
            .send_request_with_option(request, PeerRequestOptions::no_options())
            .await?;
        let awaited = is_call.then(|| self.bypass.expect(pending.id.clone()));
        let mut cancel_on_drop = CancelOnDrop(Some((self.peer.clone(), pending.id.clone())));
        let result = pending.await_response().await;
        cancel_on_drop.0 = None;
        let parsed = result?;
        match awaited.and_then(Awaited::take) {
            Some(large) => Ok(RawResult::Large(large)),
            None => Ok(RawResult::Parsed(Box::new(parsed))),
        }
    }
}

impl RawResult {
    pub fn load(&self) -> Load {
        match self {
            Self::Parsed(_) => Load::Light,
            Self::Large(json) => Load::of(json.get().len()),
        }
    }

    pub fn json(self) -> Result<Value, Failure> {
        let json = match self {
            Self::Large(json) => serde_json::from_str(json.get()),
            Self::Parsed(result) => to_json(*result),
        };
        json.map_err(|error| Failure::Malformed(error.to_string()))
    }
}

impl ClientHandler for HostHandler {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.require();
    }

    fn get_info(&self) -> ClientConfig {
        let identity = Implementation::new("onlooker", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), identity)
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some((peer, id)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None))
                    .await
            });
        }
    }
}

fn to_json(result: ServerResult) -> serde_json::Result<Value> {
    match result {
        ServerResult::CustomResult(result) => Ok(result.0),
        ServerResult::CallToolResult(mut result) => {
            // This is moved and not serialised, since it may be thousands of small values.
            let structured = result.structured_content.take();
            let mut json = serde_json::to_value(result)?;
            json["structuredContent"] = structured.unwrap_or_default();
            Ok(json)
        }
        other => serde_json::to_value(other),
    }
}

/// Tries the stateless protocol of 2026, and falls back on `initialize`.
fn either_era() -> ClientLifecycleMode {
    let legacy_version = Some(ProtocolVersion::V_2025_11_25);
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version,
    }
}

fn stateless_era() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
    }
}

async fn handshake_http(
    endpoint: &Arc<Endpoint>,
    relist: &Arc<RelistSignal>,
    bypass: &Bypass,
) -> Result<ClientService, Failure> {
    let handshake = async |mode| -> Result<ClientService, Failure> {
        Ok(HostHandler(relist.clone())
            .serve_with_lifecycle(endpoint.transport(relist, bypass), mode)
            .await?)
    };
    // Older servers, and the gateways before them, reject `server/discover` in every way there is.
    match handshake(stateless_era()).await {
        Err(Failure::Credentials { status, .. }) if status != 401 => {
            handshake(ClientLifecycleMode::Initialize).await
        }
        Err(
            Failure::Status(_)
            | Failure::Rpc(_)
            | Failure::Malformed(_)
            | Failure::SessionLost
            | Failure::Closed,
        ) => handshake(ClientLifecycleMode::Initialize).await,
        outcome => outcome,
    }
}

async fn handshake_program(
    program: &Program,
    relist: &Arc<RelistSignal>,
    bypass: &Bypass,
) -> Result<(ClientService, RunningProgram), Failure> {
    let handshake = async |child: &RunningProgram, mode| -> Result<ClientService, Failure> {
        Ok(HostHandler(relist.clone())
            .serve_with_lifecycle(child.pipes(bypass)?, mode)
            .await?)
    };
    let mut child = program.spawn()?;
    let outcome = match handshake(&child, either_era()).await {
        // rmcp takes 10 s of silence for an old server. A new one that was only slow then refuses `initialize`.
        Err(refusal @ Failure::Rpc(_)) => handshake(&child, stateless_era())
            .await
            .map_err(|_| refusal),
        // Some old servers crash on a method that they do not know.
        Err(Failure::Closed | Failure::Malformed(_)) => {
            drop(child);
            child = program.spawn()?;
            handshake(&child, ClientLifecycleMode::Initialize).await
        }
        outcome => outcome,
    };
    match outcome {
        Err(Failure::Closed) => Err(child.exit_reason().await),
        outcome => Ok((outcome?, child)),
    }
}

/// Runs the connection until it ends or `open` is cancelled. Dropping `_finished` then says that it is over.
async fn run(service: ClientService, open: CancellationToken, _finished: DropGuard) {
    let stop = service.cancellation_token();
    let mut waiting = std::pin::pin!(service.waiting());
    if open.run_until_cancelled(&mut waiting).await.is_none() {
        stop.cancel();
        let _ = waiting.await;
    }
}

/// In the stateless era, `list_changed` comes only to a subscriber.
async fn listen(peer: Peer<RoleClient>, relist: Arc<RelistSignal>) {
    let announces = peer.peer_info().is_some_and(|info| {
        let tools = info.capabilities.tools.as_ref();
        !info.protocol_version.has_initialize()
            && tools.is_some_and(|tools| tools.list_changed == Some(true))
    });
    if !announces {
        return;
    }
    let fresh_pauses = || super::doubling_pauses(RELISTEN_AFTER, MAX_RELISTEN_PAUSE);
    let mut pauses = fresh_pauses();
    loop {
        if let Ok(mut notices) = peer
            .listen(SubscriptionFilter::builder().tools_list_changed().build())
            .await
        {
            while let Ok(Some(_)) = notices.next().await {
                relist.require();
            }
            // The server may have restarted.
            relist.suggest();
            pauses = fresh_pauses();
        }
        sleep(pauses.next().unwrap_or(MAX_RELISTEN_PAUSE)).await;
    }
}
