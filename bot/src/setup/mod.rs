//! What `demo`, `init` and `doctor` share: the sections that they write, and what each platform needs.

pub mod chat;
pub mod model;

use std::io::{self, BufRead, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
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

    /// The answer, or nothing for the default.
    pub fn ask(self, question: &str) -> Result<String> {
        if self.unattended {
            return Ok(String::new());
        }
        eprint!("{question} ");
        let line = io::stdin().lock().lines().next().transpose()?;
        let ended = || {
            usage(anyhow!(
                "no answer came, so nothing was changed; pass --yes to skip the questions"
            ))
        };
        Ok(line.ok_or_else(ended)?.trim().to_owned())
    }

    /// No, unless the answer is yes.
    pub fn confirm(self, question: &str) -> Result<bool> {
        Ok(["y", "yes"].contains(
            &self
                .ask(&format!("{question} [y/N]"))?
                .to_lowercase()
                .as_str(),
        ))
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

    /// Asks again until the answer parses.
    pub fn ask_until<T>(self, question: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        loop {
            match parse(&self.ask(question)?) {
                Err(error) if !self.unattended => eprintln!("{error:#}"),
                parsed => return parsed.map_err(usage),
            }
        }
    }
}

/// `name = value` on a line of its own.
pub fn entry(name: &str, value: impl Into<Value>) -> String {
    format!("{name} = {}\n", value.into())
}

/// The `command` that runs `onlooker data` on `data.toml`. The bare name works for a teammate too.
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
