//! `onlooker.lock`: the definitions that an admin reviewed, as sorted JSON.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use settings::replace_file;
use text::visible;

use crate::definition::Definition;

pub const LOCK_FILE: &str = "onlooker.lock";
const VERSION: u32 = 1;

/// The contents of the lock file.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    pub servers: BTreeMap<String, Pins>,
}

/// What an admin approved of one server.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: BTreeMap<String, Definition>,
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
        let path = home.join(LOCK_FILE);
        let text = visible(&serde_json::to_string_pretty(self)?) + "\n";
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
