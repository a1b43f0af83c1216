//! Reads HTTP bodies under two caps: one for each response, one for all that are arriving at once.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use offload::{Load, offload};
use parking_lot::Mutex;
use reqwest::Response;
use rmcp::model::{CustomResult, RequestId, ServerJsonRpcMessage, ServerResult};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::bypass::{self, Bypass};
use crate::failure::{Failure, MAX_MESSAGE_BYTES, OVERLOADED_CODE, TOO_LARGE_CODE};

static BYTES_IN_FLIGHT: Semaphore = Semaphore::const_new(256 << 20);

/// The bytes of one message so far, as a share of that allowance.
type Meter = Arc<Mutex<Option<SemaphorePermit<'static>>>>;

/// The server-sent events of one response.
pub type EventStream = BoxStream<'static, Result<Sse, sse_stream::Error>>;

pub async fn message(
    response: Response,
    is_call: bool,
    bypass: &Bypass,
) -> Result<ServerJsonRpcMessage, Failure> {
    if response
        .content_length()
        .is_some_and(|length| length > MAX_MESSAGE_BYTES as u64)
    {
        return Err(Failure::TooLarge);
    }
    let mut chunks = metered(response, Meter::default());
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
    }
    let body = bypass.divert(body).await;
    offload(Load::of(body.len()), move || parse(&body, is_call)).await
}

/// The events of a stream, less its large results. `request` is the one that the stream responds to, if any.
pub fn events(response: Response, request: Option<RequestId>, bypass: Bypass) -> EventStream {
    let meter = Meter::default();
    SseStream::from_bytes_stream(metered(response, meter.clone()))
        // The caps are on one message, and a stream may go on for days.
        .inspect_ok(move |_| *meter.lock() = None)
        .map(move |event| event.or_else(|error| cap_as_response(error, request.as_ref())))
        .and_then(move |event| divert_event(event, bypass.clone()))
        .boxed()
}

/// rmcp would resume a stream that breaks. So a stream that passes a cap gives the request an error response.
fn cap_as_response(
    error: sse_stream::Error,
    request: Option<&RequestId>,
) -> Result<Sse, sse_stream::Error> {
    let (sse_stream::Error::Body(cause), Some(request)) = (&error, request) else {
        return Err(error);
    };
    let code = match cause.downcast_ref() {
        Some(Failure::TooLarge) => TOO_LARGE_CODE,
        Some(Failure::Overloaded) => OVERLOADED_CODE,
        _ => return Err(error),
    };
    let response =
        json!({"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": "too large"}});
    Ok(Sse::default().data(response.to_string()))
}

async fn divert_event(mut event: Sse, bypass: Bypass) -> Result<Sse, sse_stream::Error> {
    if let Some(data) = event.data.take() {
        event.data = Some(bypass.divert(data).await);
    }
    Ok(event)
}

/// The body's chunks. Their share of the process's allowance is held in `meter`.
fn metered(
    response: Response,
    meter: Meter,
) -> impl Stream<Item = Result<bytes::Bytes, Failure>> + Unpin {
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        let mut held = meter.lock();
        if held.as_ref().map_or(0, SemaphorePermit::num_permits) + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(Failure::TooLarge);
        }
        let more = BYTES_IN_FLIGHT
            .try_acquire_many(chunk.len() as u32)
            .map_err(|_| Failure::Overloaded)?;
        match &mut *held {
            Some(held) => held.merge(more),
            None => *held = Some(more),
        }
        Ok(chunk)
    })
}

fn parse(body: &[u8], is_call: bool) -> Result<ServerJsonRpcMessage, Failure> {
    // rmcp would try a result against some twenty types one after another.
    if is_call && let Ok(bypass::RpcResponse { id, result }) = serde_json::from_slice(body) {
        return Ok(ServerJsonRpcMessage::response(
            ServerResult::CustomResult(CustomResult(result)),
            id,
        ));
    }
    serde_json::from_slice(body)
        .map_err(|_| Failure::Malformed("it sent something other than JSON-RPC".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_cap_is_on_each_event_and_not_on_their_stream() {
        let event = format!("data: {}\n\n", "x".repeat(1 << 10));
        let count = 2 * MAX_MESSAGE_BYTES / event.len();
        let chunks = futures::stream::repeat(event)
            .take(count)
            .map(std::io::Result::Ok);
        let response = Response::from(http::Response::new(reqwest::Body::wrap_stream(chunks)));
        let _alone = ALLOWANCE_IN_USE.lock().await;

        let read: Vec<_> = events(response, None, Bypass::default())
            .try_collect()
            .await
            .unwrap();

        assert_eq!(read.len(), count);
    }

    /// The tests share the process's one allowance.
    static ALLOWANCE_IN_USE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

    #[tokio::test]
    async fn responses_share_one_allowance_and_give_it_back() {
        let response = || Response::from(http::Response::new(vec![b' '; MAX_MESSAGE_BYTES]));
        let _alone = ALLOWANCE_IN_USE.lock().await;
        let mut arriving = Vec::new();
        for _ in 0..BYTES_IN_FLIGHT.available_permits() / MAX_MESSAGE_BYTES {
            arriving
                .push_mut(metered(response(), Meter::default()))
                .try_next()
                .await
                .unwrap();
        }
        assert_eq!(
            metered(response(), Meter::default()).try_next().await.err(),
            Some(Failure::Overloaded)
        );
        arriving.pop();
        assert!(
            metered(response(), Meter::default())
                .try_next()
                .await
                .is_ok()
        );
    }
}
