//! Reads a response's server-sent events.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout};

use super::{Api, AttemptFailure, Reply, Tokens};

const MAX_STREAM_BYTES: usize = 32 << 20;
/// A longer event is not parsed to see whether it is a keep-alive.
const MAX_KEEP_ALIVE_BYTES: usize = 64;
/// How long the rest of a response is read for, after its last event.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// Reads the body of a streamed response as one reply. After each event, it gives what that costs so far.
///
/// It fails after `patience` with nothing but keep-alives, unless the model may be thinking.
pub async fn read_reply<E: std::error::Error + Send + Sync + 'static>(
    api: Api,
    bytes: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
    patience: Duration,
    mut note_tokens: impl FnMut(Tokens),
) -> Result<Reply, AttemptFailure> {
    let mut total = 0;
    let capped = bytes.map(move |piece| {
        let piece =
            piece.map_err(|_| std::io::Error::other("the connection broke or fell silent"))?;
        total += piece.len();
        if total > MAX_STREAM_BYTES {
            return Err(std::io::Error::other(format!(
                "it is over {} MiB",
                MAX_STREAM_BYTES >> 20
            )));
        }
        Ok(piece)
    });
    let mut events = Box::pin(SseByteStream::new(capped));
    let mut parser = api.wire().parser();
    let mut advanced_at = Instant::now();
    loop {
        let time_left = if parser.may_be_thinking() {
            Duration::MAX
        } else {
            patience.saturating_sub(advanced_at.elapsed())
        };
        let stalled = |_| AttemptFailure::broken(format!("the stream stalled for {patience:?}"));
        let Some(event) = timeout(time_left, events.next()).await.map_err(stalled)? else {
            break;
        };
        let event =
            event.map_err(|error| AttemptFailure::broken(format!("the stream failed: {error}")))?;
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else {
            continue;
        };
        if !is_keep_alive(&data) {
            advanced_at = Instant::now();
        }
        let is_last = parser.feed(&data);
        if is_last.is_ok() || parser.tokens() != Tokens::default() {
            note_tokens(parser.tokens());
        }
        if is_last? {
            // A connection is reused only once its response has been read to the end.
            tokio::spawn(timeout(DRAIN_LIMIT, events.count()));
            break;
        }
    }
    parser.finish()
}

fn is_keep_alive(data: &str) -> bool {
    data.len() <= MAX_KEEP_ALIVE_BYTES
        && serde_json::from_str::<Value>(data)
            .is_ok_and(|event| matches!(event["type"].as_str(), Some("ping" | "keepalive")))
}
