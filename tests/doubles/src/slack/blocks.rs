//! Block Kit: its limits, and what a reader sees of it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{items, require, text};

pub fn check_message(message: &Value, longest_text: usize) -> Result<(), String> {
    let blocks = items(&message["blocks"]);
    let plain = text(&message["text"]);
    require!(!(blocks.is_empty() && plain.is_empty()), "no_text");
    require!(length(plain) <= longest_text, "msg_too_long");
    check_blocks(blocks, 50)
}

pub fn check_modal(view: &Value) -> Result<(), String> {
    require!(
        view["type"] == "modal",
        "invalid_arguments: a view must be a modal"
    );
    let has_input = items(&view["blocks"])
        .iter()
        .any(|block| block["type"] == "input");
    require!(
        !has_input || view["submit"].is_object(),
        "invalid_arguments: an input needs a submit button"
    );
    let buttons = [&view["submit"], &view["close"]]
        .into_iter()
        .filter(|label| !label.is_null());
    buttons
        .chain([&view["title"]])
        .try_for_each(|label| check_label(label, 24))?;
    require!(
        length(text(&view["callback_id"])) <= 255,
        "invalid_arguments: callback_id is too long"
    );
    require!(
        length(text(&view["private_metadata"])) <= 3000,
        "invalid_arguments: private_metadata is too long"
    );
    check_blocks(items(&view["blocks"]), 100)
}

/// What a reader sees of a message. If it has blocks, its `text` is not shown.
pub fn visible(message: &Value) -> String {
    match items(&message["blocks"]) {
        [] => text(&message["text"]).into(),
        _ => flatten(&message["blocks"], "\n"),
    }
}

pub fn buttons(message: &Value) -> Vec<String> {
    let blocks = items(&message["blocks"]).iter();
    let elements = blocks.flat_map(|block| items(&block["elements"]));
    elements
        .filter(|element| element["type"] == "button")
        .map(|button| text(&button["action_id"]).into())
        .collect()
}

pub fn pings(node: &Value) -> Vec<String> {
    static PING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<(@\w+|!(channel|here|everyone|group|subteam))[^>]*>").expect("a pattern")
    });
    static BARE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|\s)@(channel|here|everyone)\b").expect("a pattern"));
    let found = |pattern: &Regex, text| {
        pattern
            .find_iter(text)
            .map(|ping| ping.as_str().to_owned())
            .collect::<Vec<_>>()
    };
    match (node, text(&node["type"])) {
        (Value::String(text), _) => found(&PING, text),
        (Value::Array(nodes), _) => nodes.iter().flat_map(pings).collect(),
        (_, "plain_text" | "raw_text") => Vec::new(),
        // Unless it is verbatim, Slack turns a bare @here into a mention.
        (_, "mrkdwn") if node["verbatim"] != true => {
            [pings(&node["text"]), found(&BARE, text(&node["text"]))].concat()
        }
        (Value::Object(fields), _) => fields.values().flat_map(pings).collect(),
        _ => Vec::new(),
    }
}

fn check_blocks(blocks: &[Value], most: usize) -> Result<(), String> {
    require!(
        blocks.len() <= most,
        "invalid_blocks: more than {most} blocks"
    );
    let tables = blocks.iter().filter(|block| block["type"] == "table");
    require!(
        tables.count() <= 1,
        "invalid_blocks: only_one_table_allowed"
    );
    check_ids(blocks, "block_id")?;
    blocks.iter().try_for_each(check_block)
}

fn check_block(block: &Value) -> Result<(), String> {
    let elements = items(&block["elements"]);
    let counted = |most| (1..=most).contains(&elements.len());
    match text(&block["type"]) {
        "section" => check_text(&block["text"], 3000),
        "input" => check_label(&block["label"], 2000),
        "context" if counted(10) => elements
            .iter()
            .try_for_each(|element| check_text(element, 3000)),
        "actions" if counted(25) => {
            check_ids(elements, "action_id").and(elements.iter().try_for_each(check_button))
        }
        "table" => {
            let rows = items(&block["rows"]);
            let fits =
                (1..=100).contains(&rows.len()) && rows.iter().all(|row| items(row).len() <= 20);
            require!(
                fits && rows.iter().flat_map(items).all(|cell| cell["text"] != ""),
                "invalid_blocks: a table has 100 rows of 20 cells, none empty"
            );
            Ok(())
        }
        kind => Err(format!(
            "invalid_blocks: a block of type {kind:?} that is unknown, empty or too full"
        )),
    }
}

fn check_button(button: &Value) -> Result<(), String> {
    require!(
        button["type"] == "button",
        "invalid_blocks: unknown element"
    );
    check_label(&button["text"], 75)
}

fn check_ids(nodes: &[Value], key: &str) -> Result<(), String> {
    let mut seen = HashSet::new();
    for id in nodes.iter().filter_map(|node| node.get(key)).map(text) {
        require!(
            (1..=255).contains(&length(id)) && seen.insert(id),
            "invalid_blocks: {key} {id:?} is repeated or too long"
        );
    }
    Ok(())
}

fn check_label(label: &Value, longest: usize) -> Result<(), String> {
    require!(
        label["type"] == "plain_text",
        "invalid_blocks: {label} must be plain_text"
    );
    check_text(label, longest)
}

fn check_text(node: &Value, longest: usize) -> Result<(), String> {
    let foreign_field = match text(&node["type"]) {
        "mrkdwn" => "emoji",
        "plain_text" => "verbatim",
        _ => return Err(format!("invalid_blocks: {node} is no text object")),
    };
    require!(
        node.get(foreign_field).is_none(),
        "invalid_blocks: {} has no {foreign_field}",
        node["type"]
    );
    let length = length(text(&node["text"]));
    require!(
        (1..=longest).contains(&length),
        "invalid_blocks: a text of {length} characters, not 1 to {longest}"
    );
    Ok(())
}

fn flatten(node: &Value, glue: &str) -> String {
    match (node, text(&node["type"])) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(nodes), _) => {
            let parts = nodes
                .iter()
                .map(|node| flatten(node, " | "))
                .filter(|part| !part.is_empty());
            parts.collect::<Vec<_>>().join(glue)
        }
        (_, "button") => String::new(),
        (Value::Object(_), _) => ["text", "rows", "elements"]
            .map(|key| flatten(&node[key], "\n"))
            .concat(),
        _ => String::new(),
    }
}

fn length(text: &str) -> usize {
    text.chars().count()
}
