//! Anthropic Messages.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::failure::AttemptFailure;
use super::wire::{self, StreamParser, Wire, count, text};
use super::{Call, Fault, Message, ModelConfig, Prefix, Reply, Tokens};

/// The Messages API.
pub struct Anthropic;

#[derive(Serialize)]
struct AnthropicTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Default)]
struct AnthropicParser {
    /// By index. A call's arguments gather under `partial_json`.
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: String,
    stopped: bool,
}

impl Wire for Anthropic {
    fn default_base_url(&self) -> &'static str {
        "https://api.anthropic.com"
    }

    fn path(&self) -> &'static str {
        "v1/messages"
    }

    fn request(&self, config: &ModelConfig, prefix: &Prefix, transcript: &[Message]) -> Vec<u8> {
        // Two breakpoints: the prefix that all questions share, and this question's transcript so far.
        let cache = json!({"type": "ephemeral"});
        let mut request = json!({
            "model": config.name,
            "max_tokens": config.output_limit(),
            "stream": true,
            "cache_control": cache,
            "system": [{"type": "text", "text": prefix.system(), "cache_control": cache}],
        });
        if let Some(effort) = &config.effort {
            request["output_config"] = json!({"effort": effort});
        }
        request["messages"] = transcript.iter().flat_map(items).collect();
        let tools = prefix.tools().iter().map(|tool| AnthropicTool {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.schema,
        });
        wire::body(tools.collect(), &request)
    }

    fn parser(&self) -> Box<dyn StreamParser> {
        Box::new(AnthropicParser::default())
    }
}

/// The items of a request that stand for one message.
fn items(message: &Message) -> Vec<Value> {
    let (role, content) = match message {
        Message::User(text) => ("user", json!(text)),
        Message::Earlier(text) => ("assistant", json!(text)),
        Message::Assistant(reply) => ("assistant", reply.echo.clone()),
        Message::Results(results) => {
            let blocks = results.iter().map(|result| {
                json!({
                    "type": "tool_result", "tool_use_id": result.id,
                    "content": result.text, "is_error": result.is_error,
                })
            });
            ("user", blocks.collect())
        }
    };
    // The API refuses an empty message.
    let is_empty = match &content {
        Value::Array(blocks) => blocks.is_empty(),
        other => text(other).trim().is_empty(),
    };
    if is_empty {
        Vec::new()
    } else {
        vec![json!({"role": role, "content": content})]
    }
}

impl StreamParser for AnthropicParser {
    fn feed(&mut self, data: &str) -> Result<bool, AttemptFailure> {
        let event = wire::parse_event(data)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => self.note_usage(&event["message"]["usage"]),
            "content_block_start" => {
                let block = event["content_block"].as_object().cloned();
                self.blocks.insert(index, block.unwrap_or_default());
            }
            "content_block_delta" => self.extend(index, &event["delta"])?,
            "message_delta" => {
                self.note_usage(&event["usage"]);
                self.stop_reason = text(&event["delta"]["stop_reason"]).to_owned();
            }
            "message_stop" => self.stopped = true,
            "error" => return Err(AttemptFailure::from_event(&event["error"])),
            _ => {}
        }
        Ok(self.stopped)
    }

    fn may_be_thinking(&self) -> bool {
        let latest = self
            .blocks
            .values()
            .next_back()
            .and_then(|block| block.get("type"));
        latest.is_some_and(|kind| text(kind).ends_with("thinking"))
    }

    fn tokens(&self) -> Tokens {
        let usage = |name| self.usage.get(name).map_or(0, count);
        Tokens {
            input: usage("input_tokens") + usage("cache_creation_input_tokens"),
            cached: usage("cache_read_input_tokens"),
            output: usage("output_tokens"),
        }
    }

    fn finish(self: Box<Self>) -> Result<Reply, AttemptFailure> {
        if !self.stopped {
            return Err(AttemptFailure::unfinished());
        }
        let cut_off = match self.stop_reason.as_str() {
            "refusal" => return Err(AttemptFailure::declined()),
            "model_context_window_exceeded" => {
                return Err(AttemptFailure::new(Fault::TooLong, self.stop_reason));
            }
            "pause_turn" | "schema_enforcement_failed" => {
                return Err(AttemptFailure::broken(self.stop_reason));
            }
            reason => reason == "max_tokens",
        };
        let tokens = self.tokens();
        let mut reply = Reply {
            tokens,
            cut_off,
            ..Reply::default()
        };
        let mut echo = Vec::new();
        for mut block in self.blocks.into_values() {
            let streamed = block.shift_remove("partial_json").unwrap_or_default();
            let mut block = Value::Object(block);
            match text(&block["type"]) {
                "text" if text(&block["text"]).trim().is_empty() => continue,
                "text" => reply.text.push_str(text(&block["text"])),
                "tool_use" if cut_off => continue,
                "tool_use" => {
                    let arguments = match text(&streamed) {
                        "" => wire::arguments_to_echo(&block["input"]),
                        json => wire::parse_arguments(json),
                    };
                    block["input"] = wire::arguments_to_echo(&arguments);
                    reply.calls.push(Call {
                        id: text(&block["id"]).into(),
                        name: text(&block["name"]).into(),
                        arguments,
                    });
                }
                _ => {}
            }
            echo.push(block);
        }
        Ok(Reply {
            echo: echo.into(),
            ..reply
        })
    }
}

impl AnthropicParser {
    /// Counts are cumulative, and a later event may leave some out.
    fn note_usage(&mut self, usage: &Value) {
        let Some(usage) = usage.as_object() else {
            return;
        };
        for (name, count) in usage {
            if count.is_number() {
                self.usage.insert(name.clone(), count.clone());
            }
        }
    }

    fn extend(&mut self, index: u64, delta: &Value) -> Result<(), AttemptFailure> {
        let field = match text(&delta["type"]) {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "input_json_delta" => "partial_json",
            _ => return Ok(()),
        };
        let block = self
            .blocks
            .get_mut(&index)
            .ok_or_else(|| AttemptFailure::broken("a delta came before its block"))?;
        let piece = text(&delta[field]);
        if let Some(Value::String(so_far)) = block.get_mut(field) {
            so_far.push_str(piece);
        } else {
            block.insert(field.into(), piece.into());
        }
        Ok(())
    }
}
