//! Reads HTTP bodies under two caps: one for each answer, one for all that are arriving at once.

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use offload::{Load, offload};
use reqwest::Response;
use rmcp::model::{CustomResult, RequestId, ServerJsonRpcMessage, ServerResult};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::bypass::{
    Bypass, {self},
};
use crate::failure::{Failure, MAX_MESSAGE_BYTES, OVERLOADED_CODE, TOO_LARGE_CODE};

static BYTES_IN_FLIGHT: Semaphore = Semaphore::const_new(256 << 20);

pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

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
    let (mut chunks, mut body) = (metered(response), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
    }
    let body = bypass.divert(body).await;
    offload(Load::of(body.len()), move || parse(&body, is_call)).await
}

/// The events of a stream. Passing a cap becomes the answer to `request`, which rmcp would otherwise resume.
pub fn events(response: Response, request: Option<RequestId>, bypass: Bypass) -> Events {
    let answer_for_cap = move |error: sse_stream::Error| {
        let sse_stream::Error::Body(cause) = &error else {
            return Err(error);
        };
        let code = match cause.downcast_ref() {
            Some(Failure::TooLarge) if request.is_some() => TOO_LARGE_CODE,
            Some(Failure::Overloaded) if request.is_some() => OVERLOADED_CODE,
            _ => return Err(error),
        };
        let answer = json!({"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": "too large"}});
        Ok(Sse::default().data(answer.to_string()))
    };
    let divert = move |mut event: Sse| {
        let bypass = bypass.clone();
        async move {
            if let Some(data) = event.data.take() {
                event.data = Some(bypass.divert(data).await);
            }
            Ok(event)
        }
    };
    let events = SseStream::from_bytes_stream(metered(response));
    events
        .map(move |event| event.or_else(&answer_for_cap))
        .and_then(divert)
        .boxed()
}

/// The body's chunks. Their share of the process's allowance is held until the stream is dropped.
fn metered(response: Response) -> impl Stream<Item = Result<bytes::Bytes, Failure>> + Unpin {
    let mut held: Option<SemaphorePermit> = None;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        if held.as_ref().map_or(0, SemaphorePermit::num_permits) + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(Failure::TooLarge);
        }
        let more = BYTES_IN_FLIGHT
            .try_acquire_many(chunk.len() as u32)
            .map_err(|_| Failure::Overloaded)?;
        match &mut held {
            Some(held) => held.merge(more),
            None => held = Some(more),
        }
        Ok(chunk)
    })
}

fn parse(body: &[u8], is_call: bool) -> Result<ServerJsonRpcMessage, Failure> {
    // rmcp would try a result against some twenty types in turn.
    if is_call && let Ok(bypass::Response { id, result }) = serde_json::from_slice(body) {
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
    async fn answers_share_one_allowance_and_give_it_back() {
        let answer = || Response::from(http::Response::new(vec![b' '; MAX_MESSAGE_BYTES]));
        let mut arriving = Vec::new();
        for _ in 0..BYTES_IN_FLIGHT.available_permits() / MAX_MESSAGE_BYTES {
            arriving
                .push_mut(metered(answer()))
                .try_next()
                .await
                .unwrap();
        }
        assert_eq!(
            metered(answer()).try_next().await.err(),
            Some(Failure::Overloaded)
        );
        arriving.pop();
        assert!(metered(answer()).try_next().await.is_ok());
    }
}
