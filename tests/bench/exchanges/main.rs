//! The benchmark and the soak: whole exchanges through the real binary, against the doubles. Linux only.
//!
//! `tests/bench/run` builds what it needs and runs it. Each table is printed as Markdown.

mod commands;
mod crowd;
mod paths;
mod peer;
mod soak;
mod usage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use doubles::{App, lunch};
use serde_json::json;

#[derive(Parser)]
struct Bench {
    /// The `onlooker` to measure
    binary: PathBuf,
    /// Which tables to print [default: all]
    parts: Vec<Part>,
    /// A Python that has the peer's packages; without it, the peer is left out
    #[arg(long)]
    python: Option<PathBuf>,
    /// An empty PostgreSQL database, to time as the audit store
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// Ask this many times fewer questions, to try the benchmark itself
    #[arg(long, value_name = "N", default_value_t = 1)]
    shrink: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Peer,
    Paths,
    Commands,
    Soak,
}

fn main() {
    let bench = Bench::parse();
    for part in if bench.parts.is_empty() {
        Part::value_variants()
    } else {
        &bench.parts
    } {
        match part {
            Part::Peer => peer::run(&bench),
            Part::Paths => paths::run(&bench),
            Part::Commands => commands::run(&bench),
            Part::Soak => soak::run(&bench),
        }
    }
}

impl Bench {
    /// An installation with 32 tools and no limit in the way. The audit and every check are on.
    fn app(&self) -> App {
        let app = App::new(&self.binary);
        app.mcp.set(|server| server.tools = lunch::catalog(32));
        app.use_api("openai-chat");
        let tokens = 1_000_000_000_000_i64;
        let limits = json!({"questions_per_user": "1000000/hour", "daily_tokens_per_user": tokens, "daily_tokens": tokens});
        app.configure(json!({"limits": limits, "servers": {"lunch": {"concurrent": 4096}}}));
        app
    }

    fn count(&self, full: usize) -> usize {
        full.div_ceil(self.shrink).max(2)
    }
}

fn heading(title: &str, columns: &[&str]) {
    println!(
        "\n## {title}\n\n| {} |\n{}|",
        columns.join(" | "),
        "|---".repeat(columns.len())
    );
}

/// Three significant digits, or the whole number.
fn row(name: &str, figures: &[f64]) {
    let written = |figure: &f64| {
        let decimals = if figure.fract() == 0.0 {
            0.0
        } else {
            2.0 - figure.abs().log10().floor()
        };
        format!("{figure:.*}", decimals.clamp(0.0, 3.0) as usize)
    };
    println!(
        "| {name} | {} |",
        figures.iter().map(written).collect::<Vec<_>>().join(" | ")
    );
}
