//! The audit at size: `cargo run --release --example audit_bench -- target/release/onlooker 100000`.

mod history;

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doubles::{App, Order};
use serde_json::json;

const QUESTIONS: usize = 300;
const EXPORTED: usize = 200_000;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [binary, count] = &arguments[..] else {
        anyhow::bail!("usage: audit_bench BINARY EXCHANGES")
    };
    let count: usize = count.parse()?;
    let empty = installation(binary);
    let full = installation(binary);
    let (filled, seconds) = timed(|| history::fill(&full.path("onlooker.db"), count, 365));
    filled?;
    let megabytes = full.path("onlooker.db").metadata()?.len() as f64 / 1e6;
    println!("{count} exchanges, {megabytes:.0} MB, written and indexed in {seconds:.0} s");

    let middle = Order::new(count / 2);
    for verb in [
        "list",
        &format!("show 00{:014}", count / 2),
        &format!("search {}", middle.code),
        "search delivery",
        "list --user U0007",
        "list --tool find_order --outcome failed --notice unverified",
        "list --channel kitchen --platform discord",
        "list --since 200d --until 170d --user alice",
    ] {
        let words: Vec<_> = ["audit"].into_iter().chain(verb.split(' ')).collect();
        println!(
            "{:8.1} ms  audit {verb}",
            median_ms(|| drop(full.run(&words).ok()))
        );
    }
    let (_, seconds) = timed(|| full.run(&["audit", "verify"]).ok());
    println!(
        "{:8.1} MB/s  audit verify ({seconds:.1} s)",
        megabytes / seconds
    );
    export(&full, count.min(EXPORTED))?;

    for (name, app) in [("empty", &empty), ("full", &full)] {
        let (start, p95) = answer_times(app)?;
        println!("{name} store: connected after {start:.0} ms, p95 answer {p95:.1} ms");
    }
    let exchange = format!("/exchanges/00{:014}", count / 2);
    for path in [
        "/",
        "/?days=90",
        "/exchanges",
        "/exchanges?search=delivery&outcome=failed",
        &exchange,
        "/servers",
    ] {
        println!(
            "{:8.1} ms  console {path}",
            median_ms(|| assert_eq!(full.get(path).status, 200))
        );
    }
    println!(
        "{:8.1} ms  longest hold of the write lock by audit erase",
        longest_lock(&full)?
    );
    Ok(())
}

fn installation(binary: &str) -> App {
    let app = App::new(binary);
    app.use_admin();
    app.approve(json!({"limits": {"questions_per_user": "100000/hour"}}));
    app
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64())
}

fn median_ms(work: impl Fn()) -> f64 {
    let mut times = [(); 7].map(|()| timed(&work).1 * 1000.0);
    times.sort_by(f64::total_cmp);
    times[3]
}

/// Peak memory after a tenth of the lines, and after nearly all.
fn export(app: &App, lines: usize) -> Result<()> {
    let mut child = app
        .command(&["audit", "export"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = BufReader::new(child.stdout.take().context("no output")?).lines();
    let started = Instant::now();
    for count in [lines / 10, lines * 8 / 10] {
        ensure!(
            output.by_ref().take(count).count() == count,
            "the export ended early"
        );
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap_or_default()
            .trim();
        println!(
            "audit export: peak memory {peak} after {count} more lines, {:.1} s in",
            started.elapsed().as_secs_f64()
        );
    }
    child.kill()?;
    Ok(child.wait().map(drop)?)
}

/// Milliseconds until the bot is connected, and within which it posts 95% of its answers.
fn answer_times(app: &App) -> Result<(f64, f64)> {
    let chat = app.slack.chat();
    let (posted, posts) = mpsc::channel();
    let (_, start) = timed(|| app.serve(&chat));
    chat.watch(move |post| drop(posted.send(post.text.clone())));
    let mut times = Vec::new();
    for order in (0..QUESTIONS).map(Order::new) {
        let started = Instant::now();
        chat.mention(&order.question);
        while !posts.recv_timeout(doubles::PATIENCE)?.contains(&order.code) {}
        times.push(started.elapsed());
    }
    times.sort();
    Ok((
        start * 1000.0,
        times[QUESTIONS * 95 / 100].as_secs_f64() * 1000.0,
    ))
}

/// Tries for the write lock every millisecond while the oldest day or two are erased.
fn longest_lock(app: &App) -> Result<f64> {
    let probe = rusqlite::Connection::open(app.path("onlooker.db"))?;
    probe.busy_timeout(Duration::ZERO)?;
    let eraser = app.start(app.command(&["audit", "erase", "--before", "363d", "--yes"]));
    let mut free_at = Instant::now();
    let mut longest = Duration::ZERO;
    while eraser.exit_code().is_none() {
        if probe.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_ok() {
            longest = longest.max(std::mem::replace(&mut free_at, Instant::now()).elapsed());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    ensure!(eraser.wait() == 0, "{}", eraser.log());
    Ok(longest.as_secs_f64() * 1000.0)
}
