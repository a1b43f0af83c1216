//! Which of a configuration's changes take effect only at a start.

use std::collections::{BTreeMap, BTreeSet};

/// The keys that a reload applies, with all that is below them. `*` is any one name.
const RELOADABLE: [&str; 12] = [
    "access",
    "admin.users",
    "contact",
    "instructions",
    "limits",
    "link_hosts",
    "model.prices",
    "redact",
    "schedules",
    "servers.*.allow",
    "timezone",
    "wording",
];
const EXCEPTIONS: [&str; 1] = ["limits.concurrent"];

/// Each setting of a file, by its dotted key, with its variables filled in.
pub(super) type FlatSettings = BTreeMap<Vec<String>, toml::Value>;

pub(super) fn flatten(table: toml::Table) -> FlatSettings {
    let mut flat = FlatSettings::new();
    let mut tables = vec![(Vec::new(), table)];
    while let Some((path, table)) = tables.pop() {
        for (name, value) in table {
            let key = [&path[..], &[name]].concat();
            match value {
                toml::Value::Table(inner) => tables.push((key, inner)),
                value => _ = flat.insert(key, value),
            }
        }
    }
    flat
}

pub(super) fn needing_restart(old: &FlatSettings, new: &FlatSettings) -> Vec<String> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let changed = keys
        .into_iter()
        .filter(|key| old.get(*key) != new.get(*key));
    let is_under_any =
        |patterns: &[&str], key| patterns.iter().any(|pattern| is_under(key, pattern));
    let fixed =
        changed.filter(|key| !is_under_any(&RELOADABLE, key) || is_under_any(&EXCEPTIONS, key));
    fixed.map(|key| key.join(".")).collect()
}

fn is_under(key: &[String], pattern: &str) -> bool {
    let mut names = key.iter();
    pattern.split('.').all(|wanted| {
        names
            .next()
            .is_some_and(|name| wanted == "*" || name == wanted)
    })
}
