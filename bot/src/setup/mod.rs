//! What `demo`, `init` and `doctor` share: the sections that they write, and what each platform needs.

pub mod chat;
pub mod database;
pub mod model;

use std::io::{self, BufRead, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mcp_client::{Catalog, ServerStatus};
use toml::Value;

use crate::error::usage;

/// Asks on stderr, and reads stdin.
#[derive(Clone, Copy)]
pub struct Dialog {
    /// Every question takes its default.
    pub unattended: bool,
}

impl Dialog {
    pub const ATTENDED: Self = Self { unattended: false };

    /// Returns what was typed. An empty string means the default.
    pub fn ask(self, question: &str) -> Result<String> {
        if self.unattended {
            return Ok(String::new());
        }
        eprint!("{question} ");
        let Some(line) = io::stdin().lock().lines().next() else {
            return Err(usage(anyhow!(
                "no answer came, so nothing was changed; pass --yes to skip the questions"
            )));
        };
        Ok(line?.trim().to_owned())
    }

    /// Asks a question whose default is no.
    pub fn confirm(self, question: &str) -> Result<bool> {
        let typed = self.ask(&format!("{question} [y/N]"))?.to_lowercase();
        Ok(typed == "y" || typed == "yes")
    }

    /// As [`Self::ask`], without showing what is typed.
    pub fn ask_secret(self, question: &str) -> Result<String> {
        if self.unattended || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return self.ask(question);
        }
        eprint!("{question} ");
        Ok(console::Term::stderr()
            .read_secure_line()?
            .trim()
            .to_owned())
    }

    /// Asks again until what is typed parses.
    pub fn ask_until<T>(self, question: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        loop {
            match parse(&self.ask(question)?) {
                Err(error) if !self.unattended => eprintln!("{error:#}"),
                parsed => return parsed.map_err(usage),
            }
        }
    }
}

/// A line of TOML that sets `name` to `value`.
pub fn entry(name: &str, value: impl Into<Value>) -> String {
    format!("{name} = {}\n", value.into())
}

/// The `command` that runs `onlooker data` on `data.toml`.
/// If this program is the one on the PATH, it has only its bare name, which works on a teammate's machine too.
pub fn data_command() -> Result<Vec<String>> {
    let own = std::env::current_exe()?.canonicalize()?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&folders)
        .find_map(|folder| folder.join("onlooker").canonicalize().ok());
    let program = if on_path.as_ref() == Some(&own) {
        "onlooker"
    } else {
        &own.to_string_lossy()
    };
    Ok([program, "data", "--config", "data.toml"]
        .map(String::from)
        .into())
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    settings::replace_file(path, text, 0o666)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Why a server is down, for an admin to read. It is None if the server is up.
pub fn cause_with_detail(server: &ServerStatus) -> Option<String> {
    let cause = server.down.as_ref()?;
    Some(match &server.detail {
        Some(detail) => format!("{cause} ({detail})"),
        None => cause.clone(),
    })
}

/// What to tell an admin if the server's queries count other days than the bot does.
pub fn other_timezone(server: &str, catalog: &Catalog, own: &TimeZone) -> Option<String> {
    let name = catalog
        .tools_of(server)
        .find_map(|tool| tool.report.timezone.as_ref())?;
    // One zone can have several names.
    let now = Timestamp::now();
    let clock = |zone: &TimeZone| {
        (
            zone.to_offset(now),
            zone.following(now).next().map(|change| change.timestamp()),
        )
    };
    if TimeZone::get(name).is_ok_and(|zone| clock(&zone) == clock(own)) {
        return None;
    }
    Some(format!(
        "its queries run in the time zone {name}, and the bot's is {}; give both files the same `timezone`, and restart",
        own.iana_name().unwrap_or("another")
    ))
}
