use harness::exhibit::{Exhibit, Form};
use harness::notice::{Notice, NoticeKind};
use harness::tools::{Lookup, LookupStatus, ToolRef};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tabular::{Cell, Table};

use super::dialect::size;
use super::*;
use crate::discord::DiscordDialect;
use crate::slack::SlackDialect;

const SLACK: &dyn ChatDialect = &SlackDialect;
const DISCORD: &dyn ChatDialect = &DiscordDialect;

/// Discord's content, or what a notification shows on Slack.
fn text_of(message: &ChatMessage) -> &str {
    let fields = &message.fields;
    fields["content"]
        .as_str()
        .or(fields["text"].as_str())
        .unwrap()
}

fn blocks_of(message: &ChatMessage) -> &[serde_json::Value] {
    message.fields["blocks"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

fn render(
    dialect: &'static dyn ChatDialect,
    exchange: &Exchange,
    max_messages: usize,
) -> RenderedReply {
    let renderer = Renderer {
        dialect,
        link_hosts: vec!["wiki.example.com".into()],
        wording: Wording::default(),
    };
    renderer.reply(exchange, max_messages)
}

fn answered(answer: &str) -> Exchange {
    Exchange {
        answer: Some(answer.into()),
        ..Exchange::default()
    }
}

/// Each text that a reader sees: the content, or the blocks' texts.
fn texts(message: &ChatMessage) -> Vec<&str> {
    fn walk(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(walk).collect(),
            Value::Object(_) if value["text"].is_string() => {
                value["text"].as_str().into_iter().collect()
            }
            Value::Object(fields) => fields.values().flat_map(walk).collect(),
            _ => Vec::new(),
        }
    }
    if blocks_of(message).is_empty() {
        vec![text_of(message)]
    } else {
        blocks_of(message).iter().flat_map(walk).collect()
    }
}

fn shown(dialect: &'static dyn ChatDialect, exchange: &Exchange) -> String {
    render(dialect, exchange, 9)
        .messages
        .iter()
        .flat_map(texts)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn markdown_is_written_in_each_dialect() {
    for (source, slack, discord) in [
        (
            "# Sales\n**up** *a* ~~b~~ `c`",
            "*Sales*\n\n*up* _a_ ~b~ `c`",
            "**Sales**\n\n**up** *a* ~~b~~ `c`",
        ),
        ("- a\n  - b\n- c", "• a\n    • b\n• c", "- a\n  - b\n- c"),
        (
            "2019. a\n2024. b",
            "2019. a\n2024. b",
            "2019\\. a\n2024\\. b",
        ),
        ("412.", "412. ", "412\\. "),
        ("> a < b & c_d", "> a &lt; b &amp; c_d", "> a \\< b & c_d"),
        ("-# all is well", "-# all is well", "-\\# all is well"),
        (
            "[it](https://wiki.example.com/a)",
            "<https://wiki.example.com/a|it>",
            "[it](<https://wiki.example.com/a>)",
        ),
        (
            "![it](https://leak.example/a).",
            "it (`leak.example/a`).",
            "it (`leak.example/a`).",
        ),
        (
            "https://wiki.example.com@leak.example",
            "`wiki.example.com@leak.example`",
            "`wiki.example.com@leak.example`",
        ),
        (
            "|a|b|\n|-|-|\n|x|10|",
            "a\nb\nx\n10",
            "```\na   b\n─  ──\nx  10\n```",
        ),
    ] {
        assert_eq!(
            [SLACK, DISCORD].map(|dialect| shown(dialect, &answered(source))),
            [slack, discord]
        );
    }
}

#[test]
fn the_receipt_names_only_real_tools() {
    let lookup = |server: &str, tool: &str, status| Lookup {
        status,
        ..Lookup::new(
            ToolRef::from_columns(server.into(), tool.into()),
            serde_json::Value::Null,
        )
    };
    let mut exchange = answered("Done.");
    exchange.lookups = vec![
        lookup("lunch", "find", LookupStatus::Ok),
        lookup("lunch", "find", LookupStatus::Ok),
        lookup("lunch", "menu", LookupStatus::Error),
        lookup("", "all_is_well", LookupStatus::Refused),
    ];
    exchange.notices.push(Notice {
        kind: NoticeKind::ServerDown,
        text: "depot\nis down".into(),
    });
    assert_eq!(
        shown(DISCORD, &exchange),
        "Done.\n-# ⚠️ depot is down\n-# Looked up: find ×2, menu (failed)"
    );
    assert_eq!(
        render(SLACK, &exchange, 1).messages[0].fields["blocks"][1]["type"],
        "context"
    );

    exchange.answer = Some("word ".repeat(5_000));
    let reply = render(DISCORD, &exchange, 3);
    assert!(
        ["word", "attached file", "depot is down", "find"]
            .iter()
            .all(|text| text_of(&reply.messages[0]).contains(text))
    );
    assert_eq!(reply.files[0].name, "answer.md");
}

#[test]
fn the_receipt_calls_a_result_partial_unless_its_own_pages_were_read() {
    let search = |arguments, partial: bool| Lookup {
        status: LookupStatus::Ok,
        result: serde_json::json!({"rows": [{"n": 31}, {"n": 47}], "has_more": partial})
            .to_string(),
        partial,
        ..Lookup::new(
            ToolRef::from_columns("lunch".into(), "search".into()),
            arguments,
        )
    };
    for (next, is_partial) in [
        (serde_json::json!({"for": "a", "page": 2}), false),
        (serde_json::json!({"for": "b"}), true),
    ] {
        let mut exchange = answered("Done.");
        exchange.lookups = vec![
            search(serde_json::json!({"for": "a"}), true),
            search(next, false),
        ];

        assert_eq!(shown(DISCORD, &exchange).contains("partial"), is_partial);
    }
}

#[test]
fn a_long_table_shows_its_first_rows_and_attaches_all() {
    let rows = (0..500).map(|n| vec![Cell::from(json!(n))]).collect();
    let table = Table {
        columns: vec!["n".into()],
        rows,
        truncated: false,
    };
    let mut exchange = answered("Here.");
    exchange.exhibits.push(Exhibit {
        form: Form::Table,
        title: "../@everyone https://x.example".into(),
        table,
    });
    let reply = render(SLACK, &exchange, 1);
    assert_eq!(reply.files[0].name, "everyone-https-x-example.csv");
    assert!(String::from_utf8_lossy(&reply.files[0].bytes).contains("499"));
    assert!(shown(SLACK, &exchange).contains("The first 10 of 500 rows"));
}

#[test]
fn a_terminal_gets_no_escape_code_and_no_false_notice() {
    let (text, _) = terminal(
        &answered("a\x1b[2J&#27;\u{202e}b\n▌ fine"),
        &Wording::default(),
        false,
    );
    assert_eq!(text, "a\u{fffd}[2J\u{fffd}b\n| fine");
}

#[test]
fn a_run_of_domains_without_a_scheme_is_left_as_it_is() {
    let run = "ab.cd+".repeat(500);
    assert_eq!(safe::unlinked(&run, &[]), run);
}

/// Hostile Markdown, with numbered words between its fragments.
fn markdown() -> impl Strategy<Value = String> {
    let fragments = vec![
        " ",
        "\n",
        "\n\n",
        "**",
        "*",
        "_",
        "~~",
        "`",
        "\n```\n",
        "```",
        "\n- ",
        "\n  1. ",
        "\n> ",
        "\n# ",
        "\n-# ",
        "\\",
        "&#10;",
        "&amp;",
        "<",
        ">",
        "@",
        "@everyone",
        "&#64;here",
        "<@123>",
        "<@&4>",
        "<!channel>",
        "\u{202e}",
        "😀",
        "https://leak.example/",
        "http",
        "://",
        "leak.example",
        " https://wiki.example.com/a?b ",
        "[",
        "![",
        "](https://leak.example)",
        "](https://wiki.example.com)",
        "|",
        "\n\n|a|b|\n|-|-|\n",
        "<div>",
    ];
    let times = prop_oneof![30 => Just(1), 1 => 2..900usize];
    let piece = (prop::sample::select(fragments), times, any::<bool>());
    prop::collection::vec(piece, 0..60).prop_map(|pieces| {
        let mut source = String::new();
        for (n, (text, times, has_word)) in pieces.into_iter().enumerate() {
            source += &text.repeat(times);
            if has_word {
                source += &format!(" w{n}é ");
            }
        }
        source
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_markdown_fits_pings_nobody_and_loses_no_word(source in markdown(), max_messages in 1..6usize) {
        for dialect in [SLACK, DISCORD] {
            let reply = render(dialect, &answered(&source), max_messages);
            prop_assert!((1..=max_messages).contains(&reply.messages.len()));
            let mut all: String = reply.files.iter().map(|file| String::from_utf8_lossy(&file.bytes)).collect();
            for message in &reply.messages {
                prop_assert!(blocks_of(message).len() <= 48 && !text_of(message).trim().is_empty());
                let is_table = blocks_of(message).iter().any(|block| block["type"] == "table");
                for text in texts(message) {
                    prop_assert!(is_table || size(text) <= dialect.markup().text_limit);
                    prop_assert!(is_table || text.matches("```").count() % 2 == 0, "{text}");
                    all = all + text + "\n";
                }
                if message.fields["content"].is_string() {
                    let prose: String = text_of(message).split("```").step_by(2).collect();
                    let mut notes = prose.lines().filter(|line| line.trim_start_matches(['>', ' ']).starts_with("-# "));
                    prop_assert!(notes.all(|note| note.contains("attached file") || note.contains("no answer")));
                }
            }
            for word in source.split(' ').filter(|word| word.starts_with('w') && word.ends_with('é')) {
                prop_assert!(all.contains(word), "{word} is lost in {all}");
            }
            all = [all, text_of(&reply.messages[0]).to_owned(), thread_title(&source)].join("\n");
            for live in ["@everyone", "@here", "<@", "<!", "://leak"] {
                prop_assert!(!all.contains(live), "{live} in {all}");
            }
        }
        prop_assert!((1..=100).contains(&size(&thread_title(&source))));
    }
}
