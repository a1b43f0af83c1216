//! A reply as each API sends it.

use std::convert::Infallible;
use std::fmt::Write;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Api, Ending, ModelReply, Request, rules};
use crate::chat_state::unique_micros;
use crate::traffic::status;
use crate::{items, merged, text};

pub const THOUGHT: &str = "Which lookup would settle this?";
const DELTA_CHARS: usize = 24;

/// The events that carry a reply's content, and those that end it.
type Events = (Vec<Value>, Vec<Value>);

pub fn respond(request: &Request, reply: &ModelReply) -> Response {
    if request.api == Api::Chat && request.body["stream"] != true {
        return Json(completion(request, reply)).into_response();
    }
    let (mut events, ending) = match request.api {
        Api::Anthropic => anthropic(request, reply),
        Api::Responses => responses(request, reply),
        Api::Chat => chat(request, reply),
    };
    match reply.ending {
        Ending::BreaksOff | Ending::Stalls => {}
        Ending::ErrorEvent => {
            events.push(error_body(request.api, "overloaded_error", "Overloaded"))
        }
        _ => events.extend(ending),
    }
    let mut body = String::new();
    for event in events {
        let _ = match (event.as_str(), event["type"].as_str()) {
            (Some(word), _) => write!(body, "data: {word}\n\n"),
            (_, Some(kind)) => write!(body, "event: {kind}\ndata: {event}\n\n"),
            _ => write!(body, "data: {event}\n\n"),
        };
    }
    let body = if reply.ending == Ending::Stalls {
        let start = stream::iter([Ok::<_, Infallible>(body)]);
        Body::from_stream(start.chain(stream::pending()))
    } else {
        Body::from(body)
    };
    ([("content-type", "text/event-stream")], body).into_response()
}

pub fn error(api: Api, code: u16, kind: &str, message: &str, retry_after: Option<u64>) -> Response {
    let mut response = (status(code), Json(error_body(api, kind, message))).into_response();
    if let Some(seconds) = retry_after {
        response.headers_mut().insert("retry-after", seconds.into());
    }
    response
}

fn error_body(api: Api, kind: &str, message: &str) -> Value {
    match api {
        Api::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Responses => {
            json!({"type": "error", "error": {"type": kind, "code": kind, "message": message}})
        }
        Api::Chat => json!({"error": {"type": kind, "code": kind, "message": message}}),
    }
}

fn anthropic(request: &Request, reply: &ModelReply) -> Events {
    let mut blocks = Vec::new();
    let deltas = |kind, key: &str, whole| {
        pieces(whole)
            .map(|piece| json!({"type": kind, key: piece}))
            .collect::<Vec<_>>()
    };
    if !reply.calls.is_empty() {
        let mut thinking = deltas("thinking_delta", "thinking", THOUGHT);
        thinking.push(json!({"type": "signature_delta", "signature": rules::signature(request, request.messages().len())}));
        blocks.push((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            thinking,
        ));
    }
    if !reply.text.is_empty() {
        blocks.push((
            json!({"type": "text", "text": ""}),
            deltas("text_delta", "text", &reply.text),
        ));
    }
    for (name, arguments) in &reply.calls {
        let start = json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
    }
    let usage = json!({"input_tokens": request.tokens(), "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 0, "output_tokens": 1});
    let message = json!({"id": id("msg"), "type": "message", "role": "assistant", "model": request.body["model"],
        "content": [], "stop_reason": null, "usage": usage});
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": reason(reply, ["max_tokens", "tool_use", "end_turn"]), "stop_sequence": null});
    let last = json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": written(reply)}});
    (events, vec![last, json!({"type": "message_stop"})])
}

fn responses(request: &Request, reply: &ModelReply) -> Events {
    let mut output = Vec::new();
    if !reply.calls.is_empty() {
        output
            .push(json!({"type": "reasoning", "id": id("rs"), "summary": [], "encrypted_content": THOUGHT}));
    }
    if !reply.text.is_empty() {
        output.push(
            json!({"type": "message", "id": id("msg"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}]}),
        );
    }
    output.extend(reply.calls.iter().map(|(name, arguments)| {
        json!({"type": "function_call", "id": id("fc"), "call_id": id("call"), "name": name,
            "arguments": arguments, "status": "completed"})
    }));
    let begun = json!({"id": id("resp"), "object": "response", "model": request.body["model"],
        "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": begun})];
    for (index, item) in output.iter().enumerate() {
        let (kind, whole, empty) = match text(&item["type"]) {
            "message" => (
                "response.output_text.delta",
                reply.text.as_str(),
                json!({"content": []}),
            ),
            "function_call" => (
                "response.function_call_arguments.delta",
                text(&item["arguments"]),
                json!({"arguments": ""}),
            ),
            _ => ("", "", json!({"encrypted_content": null})),
        };
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": merged(item.clone(), empty)}));
        events.extend(pieces(whole).map(
            |delta| json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": delta}),
        ));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let status = reason(reply, ["incomplete", "completed", "completed"]);
    let usage = json!({"input_tokens": request.tokens(), "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": written(reply), "total_tokens": request.tokens() + written(reply)});
    let why = (status == "incomplete").then(|| json!({"reason": "max_output_tokens"}));
    let response = merged(
        begun,
        json!({"status": status, "output": output, "usage": usage, "incomplete_details": why}),
    );
    (
        events,
        vec![json!({"type": format!("response.{status}"), "response": response})],
    )
}

fn completion(request: &Request, reply: &ModelReply) -> Value {
    let call = |(name, arguments): &(String, String)| json!({"id": id("call"), "type": "function", "function": {"name": name, "arguments": arguments}});
    let mut message =
        json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
    if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(call).collect();
    }
    json!({
        "id": id("chatcmpl"), "object": "chat.completion", "created": unique_micros() / 1_000_000, "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason(reply, ["length", "tool_calls", "stop"])}],
        "usage": {"prompt_tokens": request.tokens(), "completion_tokens": written(reply),
            "total_tokens": request.tokens() + written(reply)},
    })
}

fn chat(request: &Request, reply: &ModelReply) -> Events {
    let whole = completion(request, reply);
    let choice = &whole["choices"][0];
    let chunk = |choices: Value| {
        json!({"id": whole["id"], "object": "chat.completion.chunk", "created": whole["created"],
            "model": whole["model"], "choices": choices})
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let mut events = vec![delta(json!({"role": "assistant", "content": ""}))];
    events.extend(pieces(&reply.text).map(|piece| delta(json!({"content": piece}))));
    for (index, call) in items(&choice["message"]["tool_calls"]).iter().enumerate() {
        let opening = merged(
            call.clone(),
            json!({"index": index, "function": {"arguments": ""}}),
        );
        events.push(delta(json!({"tool_calls": [opening]})));
        let more = |piece| {
            delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
        };
        events.extend(pieces(text(&call["function"]["arguments"])).map(more));
    }
    let mut ending = vec![chunk(
        json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]),
    )];
    if request.body["stream_options"]["include_usage"] == true {
        ending.push(merged(chunk(json!([])), json!({"usage": whole["usage"]})));
    }
    ending.push("[DONE]".into());
    (events, ending)
}

fn reason(reply: &ModelReply, [limit, calls, done]: [&'static str; 3]) -> &'static str {
    match reply.ending {
        Ending::TokenLimit => limit,
        _ if reply.calls.is_empty() => done,
        _ => calls,
    }
}

fn written(reply: &ModelReply) -> usize {
    reply.text.len() / 4 + 20 * reply.calls.len()
}

fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, rest) = rest.split_at(
            rest.char_indices()
                .nth(DELTA_CHARS)
                .map_or(rest.len(), |(end, _)| end),
        );
        (!piece.is_empty()).then_some(piece)
    })
}

fn id(kind: &str) -> String {
    format!("{kind}_{:x}", unique_micros())
}
