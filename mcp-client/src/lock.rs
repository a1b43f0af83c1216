//! `onlooker.lock`: the definitions that an admin reviewed, as sorted JSON.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, bail, ensure};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::definition::Definition;

pub const LOCK_FILE: &str = "onlooker.lock";
const VERSION: u32 = 1;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ \n]]")
        .expect("a valid pattern")
});

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    pub servers: BTreeMap<String, Pins>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: BTreeMap<String, Definition>,
}

/// The text with each control or invisible character as its JSON escape, so a reviewer sees all of it.
pub fn visible(text: &str) -> String {
    let escape = |found: &Captures| -> String {
        found[0]
            .encode_utf16()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect()
    };
    INVISIBLE.replace_all(text, escape).into_owned()
}

/// Replaces a file in one step, so that nothing reads half of it.
pub fn replace_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let draft = path.with_added_extension(std::process::id().to_string());
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode)
        .open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}

impl Lock {
    pub fn read(home: &Path) -> anyhow::Result<Self> {
        let path = home.join(LOCK_FILE);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(
                    "there is no {}: run `onlooker tools approve` to review the tools",
                    path.display()
                )
            }
            read => read.map_err(anyhow::Error::from),
        };
        text.and_then(|text| Self::parse(&text)).with_context(|| {
            format!(
                "cannot read {}: restore it, or run `onlooker tools approve` to rewrite it",
                path.display()
            )
        })
    }

    pub fn write(&self, home: &Path) -> anyhow::Result<()> {
        let (path, text) = (
            home.join(LOCK_FILE),
            visible(&serde_json::to_string_pretty(self)?) + "\n",
        );
        replace_file(&path, &text, 0o666)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let lock: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        ensure!(
            lock.version == VERSION,
            "it has version {}, and this program reads {VERSION}",
            lock.version
        );
        Ok(lock)
    }
}

impl Default for Lock {
    fn default() -> Self {
        Self {
            version: VERSION,
            servers: BTreeMap::new(),
        }
    }
}
