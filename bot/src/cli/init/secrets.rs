//! The values that go to `.env`, and never into the configuration.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::file::{Variables, names_in, read_text};
use crate::setup::Dialog;

const IGNORED: [&str; 2] = [".env", "onlooker.db*"];
/// A teammate's machine has its own values of these, so they are not saved.
const MACHINE_VARIABLES: [&str; 3] = ["HOME", "PATH", "USER"];
const OWNER_ONLY: u32 = 0o600;
const USUAL_MODE: u32 = 0o666;

/// The variables that `init` knows of, including those that it has yet to save in `.env`.
pub struct Secrets {
    pub variables: Variables,
    config: PathBuf,
    dialog: Dialog,
}

impl Secrets {
    pub fn beside(config: &Path, dialog: Dialog) -> Result<Self> {
        Ok(Self {
            variables: Variables::beside(config)?,
            config: config.into(),
            dialog,
        })
    }

    /// Takes a value, and returns the `${NAME}` that stands for it. It never takes over a name in use.
    pub fn keep(&mut self, wanted: &str, value: &str) -> String {
        let stem = wanted
            .to_ascii_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut name = stem.clone();
        let mut number = 1;
        while self.variables.get(&name).is_some_and(|held| held != value) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.variables.set(&name, value);
        format!("${{{name}}}")
    }

    /// Asks for a variable that is unset. Returns whether it now has a value.
    pub fn request(&mut self, name: &str, what: &str) -> Result<bool> {
        if self.variables.get(name).is_none() {
            let value = self
                .dialog
                .ask_secret(&format!("{what} (Enter to set {name} later):"))?;
            self.variables.set(name, &value);
        }
        Ok(self.variables.get(name).is_some())
    }

    /// Adds the variables that this text names to `.env`, and returns those that are still unset.
    pub fn save(&self, text: &str) -> Result<Vec<String>> {
        let saved = Variables::beside(&self.config)?;
        let mut lines = Vec::new();
        let mut unset = Vec::new();
        for name in names_in(text) {
            let value = self.variables.get(&name).unwrap_or_default();
            let is_unsaved = match saved.in_file(&name) {
                Some(held) => held.is_empty() && !value.is_empty(),
                None => true,
            };
            if is_unsaved && !MACHINE_VARIABLES.contains(&name.as_str()) {
                lines.push(format!("{name}={}", quoted(&value)));
            }
            if value.is_empty() {
                unset.push(name);
            }
        }
        append(
            &self.config.with_file_name(".gitignore"),
            IGNORED.map(String::from).into(),
            USUAL_MODE,
        )?;
        let file = append(&self.config.with_file_name(".env"), lines, OWNER_ONLY)?;
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        Ok(unset)
    }
}

/// Adds the lines that the file lacks.
fn append(path: &Path, mut lines: Vec<String>, mode: u32) -> Result<File> {
    let cannot = || format!("cannot write {}", path.display());
    let mut file = File::options()
        .create(true)
        .append(true)
        .mode(mode)
        .open(path)
        .with_context(cannot)?;
    let held = read_text(path)?;
    lines.retain(|line| held.lines().all(|old| old != line));
    if !held.is_empty() && !held.ends_with('\n') {
        lines.insert(0, String::new());
    }
    for line in lines {
        writeln!(file, "{line}").with_context(cannot)?;
    }
    Ok(file)
}

/// A value as `.env` holds it. It is quoted only where it must be, since Docker's `--env-file` keeps quotes.
fn quoted(value: &str) -> String {
    if value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.:/@+=,%".contains(c))
    {
        return value.into();
    }
    let escaped = value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('$', "\\$")
        .replace('\n', "\\n");
    format!("\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_value_is_read_back_as_it_was(value in "[a é#'\"\\\\${}=\n\t]{0,12}") {
            let line = format!("NAME={}\nNEXT=1\n", super::quoted(&value));
            let read: Vec<_> = dotenvy::from_read_iter(line.as_bytes()).map(Result::unwrap).collect();
            prop_assert_eq!(read, [("NAME".into(), value), ("NEXT".into(), "1".into())]);
        }
    }
}
