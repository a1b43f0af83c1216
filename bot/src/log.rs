//! The log, on stderr. No configured secret and no terminal escape gets through it.

use std::io::{self, Write};

use harness::scrub::{Redact, Scrubber};
use parking_lot::RwLock;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

static SCRUBBER: RwLock<Option<Scrubber>> = RwLock::new(None);
const OUR_CRATES: [&str; 4] = ["onlooker", "harness", "mcp_client", "mcp_server"];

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
    // Libraries log payloads and tokens below `warn`, and repeat above it what the bot reports itself.
    let libraries = if level >= Level::DEBUG {
        Some(Level::WARN)
    } else {
        None
    };
    let targets = Targets::new()
        .with_default(libraries)
        .with_targets(OUR_CRATES.map(|name| (name, level)));
    let our_spans = filter_fn(|site| {
        site.is_event()
            || OUR_CRATES
                .iter()
                .any(|name| site.target().starts_with(name))
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| Scrubbed)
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

struct Scrubbed;

impl Write for Scrubbed {
    /// tracing writes each line in one call. A log on a full disk must not stop the bot.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = io::stderr().write_all(scrubbed(&String::from_utf8_lossy(line)).as_bytes());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
