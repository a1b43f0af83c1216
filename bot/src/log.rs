//! The log, on stderr. No configured secret and no terminal escape gets through it.

use std::io::{self, Write};

use harness::scrub::{Redact, Scrubber};
use parking_lot::RwLock;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

static SCRUBBER: RwLock<Option<Scrubber>> = RwLock::new(None);
const OUR_CRATES: [&str; 4] = ["onlooker", "harness", "mcp_client", "mcp_server"];

/// How each line of the log is written.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// `ONLOOKER_LOG` may name another level, such as `debug`.
pub fn start(format: LogFormat, default: Level) {
    let level = std::env::var("ONLOOKER_LOG")
        .ok()
        .and_then(|name| name.parse().ok())
        .unwrap_or(default);
    // Libraries are heard only when debugging. Below `warn` they log payloads and tokens, and above it
    // they repeat what the bot reports.
    let libraries = if level >= Level::DEBUG {
        Some(Level::WARN)
    } else {
        None
    };
    let targets = Targets::new()
        .with_default(libraries)
        .with_targets(OUR_CRATES.map(|name| (name, level)));
    let our_spans = filter_fn(|site| site.is_event() || is_ours(site.target()));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| ScrubbedStderr)
        .with_ansi(false)
        .with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .with(our_spans)
        .init();
}

fn is_ours(target: &str) -> bool {
    OUR_CRATES.iter().any(|name| target.starts_with(name))
}

/// Keeps these secrets out of the log from here on, in place of any that were given before.
pub fn hide(secrets: &[String]) {
    *SCRUBBER.write() = Scrubber::new(secrets, &Redact::default()).ok();
}

/// Text that is safe to print.
pub fn scrubbed(text: &str) -> String {
    let text = SCRUBBER
        .read()
        .as_ref()
        .map_or_else(|| text.to_owned(), |scrubber| scrubber.text(text));
    text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{fffd}")
}

struct ScrubbedStderr;

impl Write for ScrubbedStderr {
    /// tracing writes each line in one call. A log on a full disk must not stop the bot.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = io::stderr().write_all(scrubbed(&String::from_utf8_lossy(line)).as_bytes());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
