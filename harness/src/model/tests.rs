use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

fn sse(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {event}\r\n\r\n"))
        .collect()
}

/// Parses a stream that arrives in pieces of `size` bytes.
fn parse(api: Api, stream: &[u8], size: usize) -> Result<Reply, AttemptFailure> {
    let pieces: Vec<_> = stream
        .chunks(size)
        .map(|piece| Ok::<_, Infallible>(piece.to_vec().into()))
        .collect();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    runtime.block_on(read_reply(
        api,
        futures::stream::iter(pieces),
        Duration::MAX,
        drop,
    ))
}

fn anthropic(text: &str, arguments: &str, stop: &str) -> String {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage =
        json!({"input_tokens": 3, "cache_creation_input_tokens": 4, "cache_read_input_tokens": 20});
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "signature_delta", "signature": "sig"})),
        json!({"type": "ping"}),
        start(1, json!({"type": "text", "text": ""})),
        start(2, json!({"type": "tool_use", "id": "c1", "name": "find"})),
    ];
    events.extend(
        text.chars()
            .map(|c| delta(1, json!({"type": "text_delta", "text": c}))),
    );
    events.extend(
        arguments
            .chars()
            .map(|c| delta(2, json!({"type": "input_json_delta", "partial_json": c}))),
    );
    let usage = json!({"input_tokens": null, "output_tokens": 5});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    sse(&events)
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn chat(text: &str, arguments: &str, stop: &str) -> String {
    let mut events: Vec<_> = text.chars().map(|c| chunk(json!({"content": c}))).collect();
    events.push(chunk(
        json!({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "find"}}]}),
    ));
    events.extend(
        arguments
            .chars()
            .map(|c| chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": c}}]}))),
    );
    let usage = json!({"prompt_tokens": 27, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}});
    events.push(json!({"choices": [{"delta": {}, "finish_reason": stop}], "usage": usage}));
    sse(&events)
}

fn responses(text: &str, arguments: &str, status: &str) -> String {
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let usage = json!({"input_tokens": 27, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 20}});
    sse(&[
        done(json!({"type": "reasoning", "encrypted_content": "sealed"})),
        done(
            json!({"type": "message", "phase": "final_answer", "content": [{"type": "output_text", "text": text}]}),
        ),
        done(
            json!({"type": "function_call", "call_id": "c1", "name": "find", "arguments": arguments}),
        ),
        json!({"type": format!("response.{status}"), "response": {"status": status, "usage": usage}}),
    ])
}

/// What each parser makes of its own stream, after `damage`.
fn parse_all(
    text: &str,
    arguments: &str,
    size: usize,
    damage: impl Fn(&mut Vec<u8>),
) -> [Result<Reply, AttemptFailure>; 3] {
    let damaged = |stream: String| {
        let mut bytes = stream.into_bytes();
        damage(&mut bytes);
        bytes
    };
    [
        parse(
            Api::Anthropic,
            &damaged(anthropic(text, arguments, "tool_use")),
            size,
        ),
        parse(Api::Chat, &damaged(chat(text, arguments, "stop")), size),
        parse(
            Api::Responses,
            &damaged(responses(text, arguments, "completed")),
            size,
        ),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_reply_survives_any_packet_size(text in "A\\PC{0,20}", value in "\\PC{0,10}", size in 1..300usize) {
        let arguments = json!({"q": value});
        for reply in parse_all(&text, &arguments.to_string(), size, |_| ()) {
            let reply = reply.unwrap();
            prop_assert_eq!(&reply.text, &text);
            prop_assert_eq!(reply.calls.len(), 1);
            prop_assert_eq!((&*reply.calls[0].id, &reply.calls[0].arguments), ("c1", &arguments));
            prop_assert_eq!(reply.tokens, Tokens { input: 7, cached: 20, output: 5 });
        }
    }

    #[test]
    fn a_stream_that_breaks_off_fails(share in 0.0..1.0f64) {
        let cut = |bytes: &mut Vec<u8>| bytes.truncate(((bytes.len() - 4) as f64 * share) as usize);
        for reply in parse_all("Hi", "{}", 64, cut) {
            prop_assert_eq!(reply.unwrap_err().fault, Fault::Broken);
        }
    }

    #[test]
    fn a_damaged_stream_gives_at_most_its_one_call(at: usize, byte: u8) {
        let flip = |bytes: &mut Vec<u8>| { let at = at % bytes.len(); bytes[at] = byte };
        for reply in parse_all("Hi", "", 64, flip).into_iter().flatten() {
            prop_assert!(reply.calls.len() <= 1);
        }
    }
}

#[test]
fn a_call_cut_off_by_the_token_limit_is_dropped() {
    for reply in [
        parse(
            Api::Anthropic,
            anthropic("Hi", "{}", "max_tokens").as_bytes(),
            99,
        ),
        parse(Api::Chat, chat("Hi", "{}", "length").as_bytes(), 99),
        parse(
            Api::Responses,
            responses("Hi", "{}", "incomplete").as_bytes(),
            99,
        ),
    ] {
        let reply = reply.unwrap();
        assert!(reply.cut_off && reply.calls.is_empty() && !reply.echo.to_string().contains("c1"));
    }
}

#[test]
fn thinking_is_echoed_and_bad_arguments_are_not() {
    let [anthropic, chat, responses] = parse_all("Hi", "{oops", 99, |_| ()).map(Result::unwrap);
    assert_eq!(
        anthropic.echo[0],
        json!({"type": "thinking", "thinking": "", "signature": "sig"})
    );
    assert_eq!(responses.echo[0]["encrypted_content"], "sealed");
    for reply in [anthropic, chat, responses] {
        assert_eq!(reply.calls[0].arguments, "{oops");
        assert!(!reply.echo.to_string().contains("oops"));
    }
}

#[test]
fn compatible_servers_get_back_what_they_need() {
    let call = |id| {
        chunk(json!({"tool_calls": [{"id": id, "function": {"name": "f"}, "extra_content": id}]}))
    };
    let thought = chunk(json!({"reasoning_content": "hm", "content": "<think>so</think> Hi"}));
    let reply = parse(
        Api::Chat,
        (sse(&[thought, call("a"), call("b")]) + "data: [DONE]\n\n").as_bytes(),
        99,
    )
    .unwrap();
    assert_eq!((reply.calls.len(), &*reply.text), (2, "Hi"));
    assert_eq!(reply.echo["reasoning_content"], "hm");
    assert_eq!(reply.echo["tool_calls"][1]["extra_content"], "b");
}

#[test]
fn an_error_after_http_200_is_a_failure() {
    let stream = sse(&[
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ]);
    for api in [Api::Anthropic, Api::Chat, Api::Responses] {
        assert_eq!(
            parse(api, stream.as_bytes(), 99).unwrap_err().fault,
            Fault::Busy
        );
    }
}

#[test]
fn an_endless_stream_is_refused() {
    assert!(
        parse(Api::Chat, &vec![b':'; 33 << 20], 1 << 20)
            .unwrap_err()
            .cause
            .contains("32 MiB")
    );
}

/// Asks a loopback server that gives these responses in order. Also returns the bodies that it received.
async fn ask(script: &[(&str, &str)]) -> (Result<Reply, ModelError>, Vec<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base_url = format!("http://{}/v1/", listener.local_addr().unwrap());
    let respond =
        |(head, body): &(&str, &str)| format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
    let responses: Vec<_> = script.iter().map(respond).collect();
    let bodies = Arc::new(parking_lot::Mutex::new(Vec::new()));
    let received = bodies.clone();
    tokio::spawn(async move {
        for response in responses {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                socket.read_line(&mut head).await.unwrap();
            }
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "))
                .unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            socket.read_exact(&mut body).await.unwrap();
            received.lock().push(serde_json::from_slice(&body).unwrap());
            socket.write_all(response.as_bytes()).await.unwrap();
        }
    });
    let config =
        json!({"api": "openai-chat", "name": "m", "api_key": "sk-secret", "base_url": base_url});
    let model = connect(&serde_json::from_value(config).unwrap()).unwrap();
    let reply = model
        .complete(
            &Prefix::new("Be brief.".into(), Vec::new()),
            &[Message::User("Hi?".into())],
            &WastedTokens::default(),
        )
        .await;
    (reply, bodies.lock().clone())
}

#[tokio::test]
async fn a_busy_provider_is_asked_again_when_it_says() {
    let started = std::time::Instant::now();
    let (reply, bodies) = ask(&[
        ("429 Slow\r\nretry-after-ms: 700", ""),
        ("200 OK", &chat("Hi", "", "stop")),
    ])
    .await;
    assert_eq!(reply.unwrap().text, "Hi");
    assert!(started.elapsed().as_millis() >= 700);
    assert_eq!(
        bodies[1]["messages"][1],
        json!({"role": "user", "content": "Hi?"})
    );
}

#[tokio::test]
async fn lasting_faults_are_named_at_once_without_the_key() {
    for (head, body, fault) in [
        (
            "401 No",
            r#"[{"error": {"message": "sk-secret is wrong"}}]"#,
            Fault::Key,
        ),
        (
            "429 No",
            r#"{"error": {"code": "insufficient_quota"}}"#,
            Fault::Quota,
        ),
        ("400 No", "prompt is too long", Fault::TooLong),
        ("429 No\r\nretry-after: 3600", "", Fault::Busy),
        ("500 No\r\nx-should-retry: false", "", Fault::Busy),
        ("307 Moved\r\nlocation: /elsewhere", "", Fault::Rejected),
        ("200 OK\r\ncontent-type: text/html", "", Fault::Rejected),
    ] {
        let (reply, bodies) = ask(&[(head, body), (head, body)]).await;
        let error = reply.unwrap_err();
        assert_eq!((error.fault, bodies.len()), (fault, 1), "{head}");
        assert!(!error.detail.contains("sk-secret"));
    }
}

#[tokio::test(start_paused = true)]
async fn keep_alives_count_only_while_the_model_may_be_thinking() {
    let block =
        |kind| json!({"type": "content_block_start", "index": 0, "content_block": {"type": kind}});
    let item = |kind| json!({"type": "response.output_item.added", "item": {"type": kind}});
    let delta = |content| json!({"choices": [{"delta": {"content": content}}]});
    let keep_alive = sse(&[json!({"type": "ping"})]) + ": keep-alive\n\n";
    for (api, start, is_stall) in [
        (Api::Anthropic, json!({"type": "message_start"}), true),
        (Api::Anthropic, block("text"), true),
        (Api::Anthropic, block("thinking"), false),
        (Api::Responses, item("message"), true),
        (Api::Responses, item("reasoning"), false),
        (Api::Chat, delta("We had"), true),
        (Api::Chat, delta(""), false),
    ] {
        let keep_alives = futures::stream::repeat(keep_alive.clone()).then(async |text| {
            tokio::time::sleep(Duration::from_secs(10)).await;
            text
        });
        let pieces = futures::stream::iter([sse(std::slice::from_ref(&start))])
            .chain(keep_alives)
            .map(|text| Ok::<_, Infallible>(text.into()));

        let reading = read_reply(api, pieces, Duration::from_secs(75), drop);
        let outcome = tokio::time::timeout(Duration::from_secs(90), reading).await;

        assert_eq!(
            matches!(outcome, Ok(Err(failure)) if failure.retry),
            is_stall,
            "{start}"
        );
    }
}
