//! Socket Mode. The socket is run here because slack-morphism's listener acknowledges one event at a time,
//! and drops the fields that mark a channel shared with another organisation.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, SinkExt, StreamExt};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Slack;
use crate::chat::SendError;
use crate::chat::retry::retry_forever;

const PING_EVERY: Duration = Duration::from_secs(4);
/// A socket that says nothing for this long is half open.
const SILENCE: Duration = Duration::from_secs(11);
/// Keeps a socket that closes at once from being reopened in a tight loop.
const BETWEEN_OPENINGS: Duration = Duration::from_millis(500);
const READ_BUFFER_BYTES: usize = 8 * 1024;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    r#type: String,
    envelope_id: Option<String>,
    payload: Value,
}

impl Slack {
    pub(super) async fn keep_socket(
        self: &Arc<Self>,
        app_token: &SecretString,
        stop: &CancellationToken,
    ) -> Result<()> {
        let sockets = TaskTracker::new();
        while let Some(socket) = stop
            .run_until_cancelled(retry_forever(|| self.open_socket(app_token)))
            .await
        {
            let socket = socket?;
            let slack = self.clone();
            let replace = stop.child_token();
            let stop = stop.clone();
            let replaced = replace.clone().cancelled_owned();
            sockets.spawn(async move {
                slack.connections.fetch_add(1, Ordering::Relaxed);
                if let Err(error) = slack.read_socket(socket, &stop, &replace).await {
                    tracing::warn!("the Slack connection was lost: {error:#}");
                }
                slack.connections.fetch_sub(1, Ordering::Relaxed);
                replace.cancel();
            });
            tokio::join!(replaced, sleep(BETWEEN_OPENINGS));
        }
        sockets.close();
        sockets.wait().await;
        Ok(())
    }

    async fn open_socket(&self, app_token: &SecretString) -> Result<Socket, SendError> {
        let url = self.api().open_socket(app_token).await?;
        connect(url)
            .await
            .map_err(|error| SendError::Uncertain(format!("Slack's socket did not open: {error}")))
    }

    /// Reads events and acknowledges them. After `stop`, it only sends the acknowledgements that are due.
    /// Slack warns before it closes a socket. This then cancels `replace`, so that the next socket opens while this one
    /// still listens.
    async fn read_socket(
        self: &Arc<Self>,
        mut socket: Socket,
        stop: &CancellationToken,
        replace: &CancellationToken,
    ) -> Result<()> {
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        let mut unacknowledged = FuturesUnordered::new();
        let mut heard_at = Instant::now();
        while !(stop.is_cancelled() && unacknowledged.is_empty()) {
            let outgoing = tokio::select! {
                biased;
                Some(settled) = unacknowledged.next() => match settled {
                    Some(id) => acknowledgement(id),
                    None => continue,
                },
                () = stop.cancelled(), if !stop.is_cancelled() => continue,
                frame = socket.next(), if !stop.is_cancelled() => {
                    heard_at = Instant::now();
                    let text = match frame {
                        Some(Ok(Message::Text(text))) => text,
                        Some(Ok(Message::Close(_)) | Err(_)) | None if replace.is_cancelled() => {
                            return Ok(());
                        }
                        Some(Ok(Message::Close(_))) | None => bail!("Slack closed it"),
                        Some(Err(error)) => return Err(error.into()),
                        Some(Ok(_)) => continue,
                    };
                    let envelope: Envelope =
                        serde_json::from_str(&text).context("a frame was not JSON")?;
                    if let Some(id) = envelope.envelope_id {
                        let acknowledged = self.receive(envelope.payload);
                        unacknowledged.push(acknowledged.map(|is_due| is_due.then_some(id)));
                    } else if envelope.r#type == "disconnect" {
                        replace.cancel();
                    }
                    continue;
                }
                _ = pings.tick() => {
                    if heard_at.elapsed() > SILENCE {
                        bail!("it has been silent for {SILENCE:?}");
                    }
                    Message::Ping(Default::default())
                }
            };
            timeout(SILENCE, socket.send(outgoing)).await??;
        }
        Ok(timeout(PING_EVERY, socket.close(None)).await??)
    }
}

async fn connect(url: String) -> Result<Socket> {
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    let disable_nagle = true;
    let opening = connect_async_with_config(url, Some(config), disable_nagle);
    let (socket, _response) = timeout(SILENCE, opening).await??;
    Ok(socket)
}

fn acknowledgement(envelope_id: String) -> Message {
    Message::text(json!({"envelope_id": envelope_id}).to_string())
}
