//! What the admin allows, and the signs of writing that take a tool away.

use anyhow::Context;
use globset::{Glob, GlobSet};

use crate::config::{OnChange, ServerConfig};
use crate::definition::Definition;

const READING_VERBS: &str = "browse calculate check compare count describe diff download explain fetch find \
    get inspect list load lookup preview query read retrieve search select show summarize track view";
const WRITING_VERBS: &str = "accept activate add alter append apply approve archive assign attach ban block \
    book buy cancel change charge checkout clear clone close commit copy create deactivate decline del delete \
    deploy destroy disable dismiss dispatch drop edit empty enable erase exec execute flush fork forward grant \
    import init insert install invite kick kill lock make manage mark merge migrate mkdir modify move mutate \
    notify overwrite patch pause pay pin place post provision prune publish purge push put reassign reboot \
    rebase refund register reject remove rename reopen replace reply rerun reschedule reset restart restore \
    resume revert revoke rm rollback rotate run save schedule send set share shutdown start stop submit \
    subscribe suspend sync terminate toggle transfer transition trash trigger truncate unarchive unassign \
    unblock uninstall unlink unlock unpublish unset unsubscribe update upgrade upload upsert void wipe write";

/// One server's settings on which of its tools may be used.
pub struct Allowlist {
    patterns: GlobSet,
    exact: Vec<String>,
    ignore_write_hint: Vec<String>,
    pub keep_on_change: bool,
}

impl Allowlist {
    pub fn new(config: &ServerConfig) -> anyhow::Result<Self> {
        let mut patterns = GlobSet::builder();
        for entry in &config.allow {
            patterns.add(Glob::new(entry).context("`allow`")?);
        }
        Ok(Self {
            patterns: patterns.build().context("`allow`")?,
            exact: config.allow.clone(),
            ignore_write_hint: config.ignore_write_hint.clone(),
            keep_on_change: config.on_change == OnChange::Keep,
        })
    }

    pub fn allows(&self, name: &str) -> bool {
        self.names_exactly(name) || self.patterns.is_match(name)
    }

    /// The sign of writing that the admin has not overruled, with how to overrule it.
    pub fn sign_of_writing(&self, name: &str, definition: &Definition) -> Option<String> {
        let hint = match (
            definition.hint("readOnlyHint"),
            definition.hint("destructiveHint"),
        ) {
            (Some(false), _) => Some("readOnlyHint: false"),
            (None, Some(true)) => Some("destructiveHint: true"),
            _ => None,
        };
        let is_hint_ignored = self.ignore_write_hint.iter().any(|exact| exact == name);
        if let Some(hint) = hint
            && !is_hint_ignored
        {
            return Some(format!(
                "it says {hint}; if it only reads, name it in `ignore_write_hint`"
            ));
        }
        if self.names_exactly(name) {
            return None;
        }
        let verb = writing_verb(name)?;
        Some(format!(
            "its name says \"{verb}\"; if it only reads, put its exact name in `allow`"
        ))
    }

    fn names_exactly(&self, name: &str) -> bool {
        self.exact.iter().any(|exact| exact == name)
    }
}

/// Whether its hint, or a verb in its name, says that a tool reads.
pub fn shows_reading(name: &str, definition: &Definition) -> bool {
    let reads = |word: &str| READING_VERBS.split(' ').any(|verb| verb == word);
    definition
        .hint("readOnlyHint")
        .unwrap_or_else(|| words(name).iter().any(|word| reads(word)))
}

/// The first verb in a name, if it is one that writes.
fn writing_verb(name: &str) -> Option<&'static str> {
    let among = |verbs: &'static str, word: &str| verbs.split(' ').find(|verb| *verb == word);
    words(name)
        .iter()
        .take_while(|word| among(READING_VERBS, word).is_none())
        .find_map(|word| among(WRITING_VERBS, word))
}

/// The words of a tool's name. A digit separates words too, so that `delete2` says "delete".
fn words(name: &str) -> Vec<String> {
    text::words_of_name(&name.replace(|c: char| c.is_numeric(), " "))
}
