//! What must hold for any input to the parsers that this project wrote. `cases/` has the seeds and each
//! input that once broke one.

use std::sync::LazyLock;

use harness::evidence::{self, Evidence, ToolResult};
use harness::exchange::Exchange;
use harness::model::{self, Api};
use harness::wording::Wording;
use onlooker::discord::DiscordDialect;
use onlooker::render::{self, ChatDialect, Renderer};
use onlooker::slack::SlackDialect;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 4] = [
    ("figures", figures),
    ("rows", rows),
    ("markdown", markdown),
    ("stream", stream),
];

fn result(text: &str) -> ToolResult<'_> {
    static ARGUMENTS: LazyLock<Value> = LazyLock::new(|| json!({"limit": 2}));
    ToolResult {
        tool: "t",
        arguments: &ARGUMENTS,
        text,
        structured: None,
    }
}

/// The first line is the question, and the rest an answer. Only text that is in the answer can be flagged.
fn figures(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (question, answer) = text.split_once('\n').unwrap_or(("", &text));
    let mut evidence = Evidence::default();
    evidence.given(question);
    evidence.add(result(
        r#"[{"total_cents": 200000, "wait_ms": 90000, "at": "2026-03-02T14:30:00Z", "share": 0.125}]"#,
    ));

    let verdict = evidence.check(answer);

    assert!(verdict.unverified.iter().all(|figure| !figure.is_empty()));
    assert!(verdict.states_figures || verdict.unverified.is_empty());
    evidence.earlier_answer(answer, &verdict.unverified);
}

/// Any result gives a bounded view, and tables that are rectangular and can be queried.
fn rows(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut evidence = Evidence::default();

    assert!(evidence.add(result(&text)).text.len() < 128 << 10);

    evidence.check("There are 2, worth 1,234.50 in all.");
    if let Some(table) = evidence::preview(result(&text), usize::MAX) {
        assert!(table.rows.is_empty() || table.rows.width() == table.columns.len());
        let counted = evidence.query("SELECT count(*) FROM r1");
        assert!(
            counted
                .as_ref()
                .is_ok_and(|seen| seen.text.contains(&table.rows.len().to_string())),
            "{:?}",
            counted.err()
        );
    }
}

/// Each piece fits its platform, pings nobody and links only to the listed host.
fn markdown(input: &[u8]) {
    let answer = String::from_utf8_lossy(input).into_owned();
    let wording = Wording::default();
    let mut sent = vec![render::thread_title(&answer)];
    let exchange = Exchange {
        answer: Some(answer),
        ..Exchange::default()
    };
    let dialects: [(&dyn ChatDialect, usize); 2] = [(&SlackDialect, 3000), (&DiscordDialect, 2000)];
    for (dialect, limit) in dialects {
        let reply = Renderer {
            dialect,
            link_hosts: vec!["wiki.example.com".into()],
            wording: wording.clone(),
        }
        .reply(&exchange, 2);
        assert!((1..=2).contains(&reply.messages.len()));
        for message in reply.messages {
            let fields = &message.fields;
            let sections = fields["blocks"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|block| &block["text"]["text"]);
            let texts = [&fields["content"], &fields["text"]]
                .into_iter()
                .chain(sections);
            let texts: Vec<String> = texts.filter_map(Value::as_str).map(str::to_owned).collect();
            assert!(
                texts
                    .iter()
                    .all(|text| !text.trim().is_empty() && text.chars().count() <= limit),
                "{texts:?}"
            );
            sent.extend(texts);
        }
    }
    for text in sent {
        assert!(
            !["@everyone", "@here", "<@", "<!"]
                .iter()
                .any(|ping| text.contains(ping)),
            "{text}"
        );
        for (at, _) in text.match_indices("://") {
            let has_scheme = text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
            let rest = text[at + 3..].strip_prefix("wiki.example.com");
            assert!(
                !has_scheme || rest.is_some_and(|rest| rest.starts_with(['/', ':'])),
                "{text}"
            );
        }
    }
    assert!(
        !render::terminal(&exchange, &wording, false)
            .0
            .contains('\x1b')
    );
}

/// However a stream is cut into packets, it gives the same reply, and one cut off by the token limit has no call.
fn stream(input: &[u8]) {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_current_thread()
            .enable_time()
            .build()
            .expect("a runtime")
    });
    for api in [Api::Anthropic, Api::Responses, Api::Chat] {
        let [whole, in_packets] = [input.len().max(1), 61].map(|size| {
            let packets: Vec<std::io::Result<_>> = input
                .chunks(size)
                .map(|packet| Ok(packet.to_vec().into()))
                .collect();
            let reply = RUNTIME
                .block_on(model::read_reply(
                    api,
                    futures::stream::iter(packets),
                    std::time::Duration::MAX,
                    drop,
                ))
                .ok()?;
            assert!(!reply.cut_off || reply.calls.is_empty());
            assert!(reply.tokens.billed() >= 0);
            let calls: Value = reply
                .calls
                .into_iter()
                .map(|call| json!([call.name, call.arguments]))
                .collect();
            Some((reply.text, calls))
        });
        assert!(whole.is_none() || whole == in_packets);
    }
    // Lets the tasks that drain each stream end.
    RUNTIME.block_on(tokio::task::yield_now());
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn each_kept_case_passes() {
        for (name, target) in super::TARGETS {
            let cases: Vec<_> =
                fs::read_dir(format!("{}/cases/{name}", env!("CARGO_MANIFEST_DIR")))
                    .unwrap()
                    .collect();
            assert!(!cases.is_empty());
            for case in cases {
                let path = case.unwrap().path();
                println!("{}", path.display());
                target(&fs::read(path).unwrap());
            }
        }
    }
}
