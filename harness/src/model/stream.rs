//! Reads a response's server-sent events.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use sse_stream::SseByteStream;

use super::{Api, AttemptFailure, Reply, Tokens};

const MAX_STREAM_BYTES: usize = 32 << 20;
/// How long the rest of a response is read for, after its last event.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// Reads the body of a streamed response as one reply. After each event, it gives what that costs so far.
pub async fn read_reply<E: std::error::Error + Send + Sync + 'static>(
    api: Api,
    bytes: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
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
    while let Some(event) = events.next().await {
        let event =
            event.map_err(|error| AttemptFailure::broken(format!("the stream failed: {error}")))?;
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else {
            continue;
        };
        let is_last = parser.feed(&data);
        if is_last.is_ok() || parser.tokens() != Tokens::default() {
            note_tokens(parser.tokens());
        }
        if is_last? {
            // A connection is reused only once its response has been read to the end.
            tokio::spawn(tokio::time::timeout(DRAIN_LIMIT, events.count()));
            break;
        }
    }
    parser.finish()
}
