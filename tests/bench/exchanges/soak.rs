//! Whether anything grows: many users and threads with faults on, then more at once than the bot takes.

use std::sync::atomic::{AtomicUsize, Ordering};

use doubles::{App, Chat, Fault, ModelReply, Order, model};
use serde_json::json;

use crate::crowd::{Crowd, by_mention, place};
use crate::{Bench, heading, row, usage};

const REPORTS: usize = 10;
/// This many users ask, and then each follows up in their thread.
const BATCH: usize = 1000;

pub fn run(bench: &Bench) {
    endure(bench);
    overflow(bench);
}

fn endure(bench: &Bench) {
    let app = bench.app();
    let chats = [&app.slack.chat(), &app.discord.chat()];
    app.use_admin();
    app.approve(json!({}));
    let bot = app.serve_all(&chats);
    make_unreliable(&app, &chats);
    let mut crowd = Crowd::new(&app, &chats);
    let users = bench.count(50_000 / REPORTS);

    let columns = [
        "Exchanges",
        "A second",
        "Failed",
        "Lost",
        "Doubled",
        "Memory, MiB",
        "Descriptors",
        "Threads",
        "Tasks",
        "WAL, MiB",
    ];
    heading(
        "Soak: each user has a thread and follows up once, on both platforms, with faults",
        &columns,
    );
    for report in 1..=REPORTS {
        let start = std::time::Instant::now();
        let mut tallies = Vec::new();
        chats[report % 2].drop_socket();
        for batch in (0..users)
            .step_by(BATCH)
            .map(|done| BATCH.min(users - done))
        {
            let mut threads = Vec::new();
            let mut open = |member: &Chat, order: &Order| {
                let question = member.mention(&order.question);
                threads.push((member.clone(), question.clone()));
                place(&question)
            };
            tallies.push(crowd.ask(&bot, batch, 64, &mut open));
            let mut follow_up = |_: &Chat, order: &Order| {
                let (member, question) = threads.pop().expect("a thread for each");
                place(&member.under(&question).mention(&order.question))
            };
            tallies.push(crowd.ask(&bot, batch, 64, &mut follow_up));
        }
        let [failed, lost, doubled] = tallies
            .iter()
            .fold([0; 3], |[failed, lost, doubled], tally| {
                [
                    failed + tally.without_code,
                    lost + tally.lost,
                    doubled + tally.doubled,
                ]
            })
            .map(|count| count as f64);
        let rate = (2 * users) as f64 / start.elapsed().as_secs_f64();
        let wal = app
            .path("onlooker.db-wal")
            .metadata()
            .map_or(0, |file| file.len()) as f64
            / f64::from(1 << 20);
        let memory = usage::memory_mib(&bot);
        let descriptors = usage::descriptors(&bot);
        let threads = usage::threads(&bot);
        row(
            &(2 * users * report).to_string(),
            &[
                rate,
                failed,
                lost,
                doubled,
                memory,
                descriptors,
                threads,
                tasks(&app),
                wal,
            ],
        );
    }
}

/// About one exchange in a hundred meets a fault.
fn make_unreliable(app: &App, chats: &[&Chat]) {
    for chat in chats {
        let post = chat.post_call;
        let mut posts = 0;
        chat.traffic().fail_by(move |name, _| {
            posts += usize::from(name == post);
            match (name == post, posts % 500, posts % 10_000) {
                (true, _, 1000) => Some(Fault::RateLimited(1)),
                (true, 100, _) => Some(Fault::LoseResponse),
                (true, 300, _) => Some(Fault::Status(503)),
                _ => None,
            }
        });
    }
    let mut calls = 0;
    let requests = AtomicUsize::new(0);
    app.mcp.traffic().fail_by(move |name, _| {
        calls += 1;
        (name == "tools/call" && calls % 500 == 0).then_some(Fault::Refuse("-32603"))
    });
    app.model.script(
        move |request| match requests.fetch_add(1, Ordering::Relaxed) % 1000 {
            200 => ModelReply::fail(529, "Overloaded"),
            700 => model::find_order(request).breaks_off(),
            _ => model::find_order(request),
        },
    );
}

fn tasks(app: &App) -> f64 {
    let metrics = app.get("/metrics").body;
    let count = metrics
        .lines()
        .find_map(|line| line.strip_prefix("onlooker_tasks ")?.parse().ok());
    count.expect("onlooker_tasks among the metrics")
}

fn overflow(bench: &Bench) {
    let app = bench.app();
    let running = bench.count(2000);
    let waiting = bench.count(100);
    let chat = app.slack.chat();
    let hold = app.mcp.hold("find_order");
    app.approve(
        json!({"limits": {"concurrent": running, "queue": waiting}, "servers": {"lunch": {"timeout": "3m"}}}),
    );
    let bot = app.serve(&chat);
    for number in 0..running + waiting {
        chat.by_member(900_000 + number)
            .mention(&Order::new(900_000 + number).question);
    }
    hold.wait_for(running);
    doubles::until("each to be recorded", || app.slack.unacknowledged() == 0);

    let refused = Crowd::new(&app, &[&chat]).ask(&bot, 100, 1, &mut by_mention);
    assert_eq!(refused.without_code, 100, "each is refused");
    heading(
        &format!("{running} questions in flight, and the queue full"),
        &["", "Onlooker"],
    );
    row("Memory, MiB", &[usage::memory_mib(&bot)]);
    row("Descriptors", &[usage::descriptors(&bot)]);
    row("A refusal, median, ms", &[refused.percentile_ms(50)]);
    row("A refusal, p99, ms", &[refused.percentile_ms(99)]);
    let start = std::time::Instant::now();
    hold.release();
    doubles::until("each to be answered", || {
        chat.said_with("TRK").len() == running + waiting
    });
    row(
        "Answering them all once the server replies, ms",
        &[start.elapsed().as_secs_f64() * 1e3],
    );
}
