//! The limits that Discord answers with "Invalid Form Body", and what a message would do.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{File, items, require, text};

const LARGEST_FILE: usize = 10 << 20;

pub fn check_message(body: &Value, files: &[File]) -> Result<(), String> {
    within(&body["content"], 0, 2000, "content")?;
    within(&body["nonce"], 0, 25, "nonce")?;
    require!(files.len() <= 10, "more than 10 files");
    require!(
        files.iter().all(|file| file.bytes.len() <= LARGEST_FILE),
        "a file is over 10 MiB"
    );
    require!(
        items(&body["embeds"]).is_empty(),
        "the double shows no embeds"
    );
    check_rows(&body["components"], 2, 80)
}

pub fn check_modal(modal: &Value) -> Result<(), String> {
    within(&modal["custom_id"], 1, 100, "custom_id")?;
    within(&modal["title"], 1, 45, "title")?;
    require!(
        !items(&modal["components"]).is_empty(),
        "a modal needs a component"
    );
    check_rows(&modal["components"], 4, 45)
}

/// A command, or one of its options.
pub fn check_command(command: &Value) -> Result<(), String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[-_\p{Ll}\p{Lo}\p{N}]{1,32}$").expect("a pattern"));
    require!(
        NAME.is_match(text(&command["name"])),
        "the name {} is not allowed",
        command["name"]
    );
    within(&command["description"], 1, 100, "description")?;
    require!(
        command["max_length"].as_u64() <= Some(6000),
        "max_length is over 6000"
    );
    let options = items(&command["options"]);
    require!(options.len() <= 25, "more than 25 options");
    require!(
        options.is_sorted_by_key(|option| option["required"] != true),
        "required options must come first"
    );
    options.iter().try_for_each(check_command)
}

pub fn within(value: &Value, least: usize, most: usize, what: &str) -> Result<(), String> {
    let length = length(text(value));
    require!(
        (least..=most).contains(&length),
        "{what} has {length} characters, not {least} to {most}"
    );
    Ok(())
}

pub fn components(rows: &Value) -> impl Iterator<Item = &Value> {
    items(rows).iter().flat_map(|row| items(&row["components"]))
}

pub fn has_flag(body: &Value, flag: u64) -> bool {
    body["flags"].as_u64().unwrap_or(0) & flag != 0
}

/// Without `allowed_mentions`, each mention notifies.
pub fn pings(body: &Value) -> Vec<String> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"@(?<everyone>everyone|here)|<@!?(?<users>\d+)>|<@&(?<roles>\d+)>")
            .expect("a pattern")
    });
    let allowed = &body["allowed_mentions"];
    let listed = |list: &str, item: &str| items(&allowed[list]).iter().any(|listed| listed == item);
    let notifies = |found: &regex::Captures| {
        let permitted = |kind| {
            found
                .name(kind)
                .is_some_and(|id| listed("parse", kind) || listed(kind, id.as_str()))
        };
        allowed.is_null() || ["everyone", "users", "roles"].into_iter().any(permitted)
    };
    MENTION
        .captures_iter(text(&body["content"]))
        .filter(notifies)
        .map(|found| found[0].to_owned())
        .collect()
}

fn check_rows(rows: &Value, kind: u8, longest_label: usize) -> Result<(), String> {
    let is_row =
        |row: &Value| row["type"] == 1 && (1..=5).contains(&items(&row["components"]).len());
    require!(
        items(rows).len() <= 5 && items(rows).iter().all(is_row),
        "at most 5 rows, of 1 to 5 components"
    );
    let mut seen = HashSet::new();
    for component in components(rows) {
        require!(
            component["type"] == kind && component["style"].is_number(),
            "{component} does not belong here"
        );
        within(&component["label"], 1, longest_label, "label")?;
        within(&component["custom_id"], 1, 100, "custom_id")?;
        require!(
            seen.insert(text(&component["custom_id"])),
            "custom_id {} is repeated",
            component["custom_id"]
        );
    }
    Ok(())
}

fn length(text: &str) -> usize {
    text.chars().count()
}
