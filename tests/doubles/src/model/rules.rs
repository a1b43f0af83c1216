//! What the providers answer with 400.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::request::{entries, prose};
use super::{Api, Request};
use crate::server::header;
use crate::{items, require, text};

pub fn check(request: &Request) -> Result<(), String> {
    require!(
        !text(&request.body["model"]).is_empty(),
        "model is required"
    );
    require!(
        !request.messages().is_empty(),
        "at least one message is required"
    );
    for key in ["temperature", "top_p", "top_k", "n", "stop"] {
        require!(
            request.body[key].is_null(),
            "{key} is not supported with this model"
        );
    }
    tools(request)?;
    match request.api {
        Api::Anthropic => anthropic(request),
        Api::Responses => responses(request),
        Api::Chat => chat(request),
    }
}

/// Binds a thinking block to the system prompt, the tools and the messages before it.
pub fn signature(request: &Request, messages_before: usize) -> String {
    let mut hasher = DefaultHasher::new();
    prose(&request.body["system"]).hash(&mut hasher);
    for tool in items(&request.body["tools"]) {
        (&tool["name"], &tool["description"], &tool["input_schema"]).hash(&mut hasher);
    }
    request.messages()[..messages_before]
        .iter()
        .flat_map(entries)
        .for_each(|entry| entry.hash(&mut hasher));
    format!("{:x}", hasher.finish())
}

fn tools(request: &Request) -> Result<(), String> {
    let (longest, most) = if request.api == Api::Anthropic {
        (128, usize::MAX)
    } else {
        (64, 128)
    };
    require!(request.tools.len() <= most, "tools: more than {most}");
    require!(
        request.api != Api::Chat || request.body["tools"] != Value::Array(vec![]),
        "tools: empty array"
    );
    let mut names = HashSet::new();
    for (name, tool) in request.tools.iter().zip(items(&request.body["tools"])) {
        let plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        require!(
            plain && (1..=longest).contains(&name.len()),
            "tool name {name:?} does not match the pattern"
        );
        require!(names.insert(name), "tool names must be unique: {name}");
        require!(
            request.api == Api::Anthropic || tool["type"] == "function",
            "{name}: type is required"
        );
        let schema = match request.api {
            Api::Anthropic => &tool["input_schema"],
            Api::Responses => &tool["parameters"],
            Api::Chat => &tool["function"]["parameters"],
        };
        require!(
            schema["type"] == "object",
            "{name}: the schema must be of type object"
        );
        let combined = ["oneOf", "anyOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some());
        require!(
            !combined,
            "{name}: the schema may not have oneOf, anyOf or allOf at the top level"
        );
    }
    Ok(())
}

fn anthropic(request: &Request) -> Result<(), String> {
    let body = &request.body;
    let messages = request.messages();
    require!(
        !header(&request.headers, "anthropic-version").is_empty(),
        "anthropic-version is required"
    );
    require!(
        body["max_tokens"].as_u64() > Some(0),
        "max_tokens is required"
    );
    require!(
        !["any", "tool"].contains(&text(&body["tool_choice"]["type"])),
        "tool_choice may not force a tool"
    );
    require!(
        messages[messages.len() - 1]["role"] == "user",
        "the conversation must end with a user message"
    );
    let blocks = messages
        .iter()
        .flat_map(|message| items(&message["content"]));
    let marked = blocks
        .chain(items(&body["system"]))
        .chain(items(&body["tools"]))
        .chain([body]);
    require!(
        marked
            .filter(|part| part["cache_control"].is_object())
            .count()
            <= 4,
        "more than 4 cache_control"
    );
    let mut open = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let blocks = items(&message["content"]);
        let ids = |kind, key| {
            blocks
                .iter()
                .filter(move |block| block["type"] == kind)
                .map(move |block| text(&block[key]))
        };
        require!(
            ["user", "assistant"].contains(&text(&message["role"])),
            "messages.{index}: unexpected role"
        );
        require!(
            !blocks.is_empty() || !text(&message["content"]).trim().is_empty(),
            "messages.{index} is empty"
        );
        require!(
            ids("text", "text").all(|text| !text.trim().is_empty()),
            "messages.{index}: empty text block"
        );
        let results_first = blocks
            .iter()
            .take(open.len())
            .all(|block| block["type"] == "tool_result");
        ids("tool_result", "tool_use_id").try_for_each(|id| close(&mut open, id))?;
        require!(
            results_first && open.is_empty(),
            "messages.{index} must begin with a tool_result for each tool_use"
        );
        open.extend(ids("tool_use", "id"));
        if !open.is_empty() {
            require!(
                blocks[0]["type"] == "thinking",
                "messages.{index} must begin with its thinking block"
            );
            let whole = blocks
                .iter()
                .all(|block| block["type"] != "tool_use" || block["input"].is_object());
            require!(whole, "messages.{index}: tool_use.input must be an object");
        }
        for block in blocks.iter().filter(|block| block["type"] == "thinking") {
            let intact = block["thinking"] == super::wire::THOUGHT
                && block["signature"] == signature(request, index);
            require!(
                intact,
                "messages.{index}: the thinking block, or what came before it, was changed"
            );
        }
    }
    Ok(())
}

fn responses(request: &Request) -> Result<(), String> {
    require!(
        request.body["max_tokens"].is_null(),
        "unknown parameter max_tokens"
    );
    let mut open = Vec::new();
    let mut reasoned = false;
    for item in request.messages() {
        match text(&item["type"]) {
            "reasoning" => {
                require!(
                    item["encrypted_content"] == super::wire::THOUGHT,
                    "reasoning item {} not found",
                    item["id"]
                );
                require!(
                    item["summary"].is_array(),
                    "a reasoning item needs its summary"
                );
                reasoned = true;
            }
            "function_call" => {
                require!(
                    reasoned,
                    "a function_call was provided without its reasoning item"
                );
                require!(item["arguments"].is_string(), "arguments must be a string");
                open.push(text(&item["call_id"]));
            }
            "function_call_output" => {
                close(&mut open, text(&item["call_id"]))?;
                reasoned = false;
            }
            _ => {
                let kind = if item["role"] == "assistant" {
                    "output_text"
                } else {
                    "input_text"
                };
                require!(
                    items(&item["content"])
                        .iter()
                        .all(|part| part["type"] == kind),
                    "content must be {kind}"
                );
            }
        }
    }
    require!(open.is_empty(), "no tool output found for {open:?}");
    Ok(())
}

fn chat(request: &Request) -> Result<(), String> {
    let mut open = Vec::new();
    for message in request.messages() {
        if message["role"] == "tool" {
            close(&mut open, text(&message["tool_call_id"]))?;
            continue;
        }
        require!(open.is_empty(), "no tool message answers {open:?}");
        require!(
            message["tool_calls"] != Value::Array(vec![]),
            "tool_calls: empty array"
        );
        for call in items(&message["tool_calls"]) {
            require!(
                call["type"] == "function" && call["function"]["arguments"].is_string(),
                "malformed tool call"
            );
            open.push(text(&call["id"]));
        }
        require!(
            !open.is_empty() || !message["content"].is_null(),
            "content is required"
        );
    }
    require!(open.is_empty(), "no tool message answers {open:?}");
    Ok(())
}

/// Each call has exactly one result.
fn close(open: &mut Vec<&str>, id: &str) -> Result<(), String> {
    let place = open
        .iter()
        .position(|call| *call == id)
        .ok_or(format!("a result for {id:?}, which is no open call"))?;
    open.remove(place);
    Ok(())
}
