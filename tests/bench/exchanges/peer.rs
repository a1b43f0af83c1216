//! One exchange (mention, model, lookup, model, answer), beside the fastest peer.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use doubles::{App, Order, Request, model};
use serde_json::json;

use crate::crowd::{Crowd, by_mention};
use crate::{Bench, heading, row, usage};

/// Each cost, and how many times smaller than the peer's it should be.
const COSTS: [(&str, f64); 8] = [
    ("CPU per exchange, 16 at once, ms", 10.0),
    ("Median latency, instant model, ms", 4.0),
    ("Time per exchange, 16 at once, ms", 10.0),
    ("200 at once with a 1 s model: p99 beyond its 2 s, ms", 10.0),
    ("Idle memory, MiB", 4.0),
    ("Peak memory, MiB", 3.0),
    ("Launch to first answer, ms", 10.0),
    ("Sent to the model per exchange, KB", 1.0),
];

pub fn run(bench: &Bench) {
    let app = bench.app();
    app.use_platform(&app.slack.chat());
    app.approve(json!({}));
    let ours = measure(bench, &app, app.command(&["serve"]), 5000);
    drop(app);
    let Some(python) = &bench.python else {
        heading("One exchange", &["", "Onlooker"]);
        return COSTS
            .iter()
            .zip(ours)
            .for_each(|((name, _), ours)| row(name, &[ours]));
    };

    let app = bench.app();
    let mut peer = Command::new(std::path::absolute(python).expect("a path"));
    peer.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/bench/peer.py"));
    peer.args([
        app.slack.api_url(),
        app.model.base_url("openai-chat"),
        app.mcp.url(),
    ]);
    peer.env_clear().envs(
        app.command(&[])
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let theirs = measure(bench, &app, peer, 500);

    heading("One exchange", &["", "Onlooker", "Peer", "Ratio", "Goal"]);
    for (((name, goal), ours), theirs) in COSTS.into_iter().zip(ours).zip(theirs) {
        row(name, &[ours, theirs, theirs / ours, goal]);
    }
}

/// How many KB a provider can cache of a question's first request: its tools and system prompt.
pub fn prefix_kb(request: &Request) -> f64 {
    (request.body["tools"].to_string().len() + request.seen("system").len()) as f64 / 1e3
}

pub fn sent_kb(requests: &[std::sync::Arc<Request>]) -> f64 {
    requests
        .iter()
        .map(|request| request.raw.len())
        .sum::<usize>() as f64
        / 1e3
}

fn measure(bench: &Bench, app: &App, command: Command, saturating: usize) -> [f64; 8] {
    let chat = app.slack.chat();
    let first = Order::new(0);
    let (sender, answered) = std::sync::mpsc::channel();
    chat.watch(move |post| {
        _ = post
            .text
            .contains("TRK")
            .then(|| sender.send(Instant::now()))
    });
    // Slack delivers it as soon as the bot connects.
    chat.mention(&first.question);
    let launched_at = Instant::now();
    let bot = app.start(command);
    let launch = answered
        .recv_timeout(doubles::PATIENCE)
        .expect("a first answer")
        - launched_at;
    drop(answered);
    std::thread::sleep(Duration::from_secs(3));
    let idle = usage::memory_mib(&bot);
    let sent = sent_kb(&app.model.take_requests());

    let mut crowd = Crowd::new(app, &[&chat]);
    crowd.time(&bot, 10, 1, &mut by_mention);
    let serial = crowd.time(&bot, bench.count(300), 1, &mut by_mention);
    let saturated = crowd.time(&bot, bench.count(saturating), 16, &mut by_mention);
    app.model
        .script(|request| model::find_order(request).after(Duration::from_secs(1)));
    let burst = crowd.time(&bot, bench.count(200), 200, &mut by_mention);
    [
        saturated.cpu_ms,
        serial.percentile_ms(50),
        1e3 / saturated.per_second,
        burst.percentile_ms(99) - 2e3,
        idle,
        usage::peak_memory_mib(&bot),
        launch.as_secs_f64() * 1e3,
        sent,
    ]
}
