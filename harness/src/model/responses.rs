//! OpenAI Responses, with nothing stored at the provider.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::failure::Failure;
use super::wire::{
    Wire, text, {self},
};
use super::{Call, Message, ModelConfig, Reply, ToolSpec};

#[derive(Default)]
pub struct Responses {
    /// Finished output items, in order. Only these events carry a reasoning item's `encrypted_content`.
    items: Vec<Value>,
    /// The response of the last event.
    ending: Option<Value>,
}

impl Wire for Responses {
    const DEFAULT_BASE: &str = "https://api.openai.com/v1";
    const PATH: &str = "responses";

    fn request(config: &ModelConfig, system: &str, tools: &[ToolSpec]) -> Value {
        let mut request = json!({
            "model": config.name, "max_output_tokens": config.output_limit(), "stream": true, "store": false,
            "include": ["reasoning.encrypted_content"], "instructions": system,
        });
        if let Some(effort) = &config.effort {
            request["reasoning"] = json!({"effort": effort});
        }
        if !tools.is_empty() {
            let offer = |tool: &ToolSpec| {
                json!({
                    "type": "function", "name": tool.name, "description": tool.description,
                    "parameters": tool.schema, "strict": false,
                })
            };
            request["tools"] = tools.iter().map(offer).collect();
        }
        // Requests with one prefix are routed to one cache.
        request["prompt_cache_key"] =
            hex::encode(&Sha256::digest(request.to_string())[..16]).into();
        request["input"] = json!([]);
        request
    }

    fn items(message: &Message) -> Vec<Value> {
        match message {
            Message::User(text) => vec![json!({"role": "user", "content": text})],
            Message::Earlier(text) => {
                let content = json!([{"type": "output_text", "text": text}]);
                vec![json!({"type": "message", "role": "assistant", "content": content})]
            }
            Message::Assistant(reply) => reply.echo.as_array().cloned().unwrap_or_default(),
            Message::Results(results) => results
                .iter()
                .map(|result| {
                    json!({"type": "function_call_output", "call_id": result.id, "output": wire::flagged(result)})
                })
                .collect(),
        }
    }

    fn feed(&mut self, data: &str) -> Result<bool, Failure> {
        if data.trim() == "[DONE]" {
            return Ok(true);
        }
        let event = wire::event(data)?;
        match text(&event["type"]) {
            "response.output_item.done" => self.items.push(event["item"].clone()),
            "response.completed" | "response.incomplete" => {
                self.ending = Some(event["response"].clone())
            }
            "response.failed" => return Err(Failure::from_event(&event["response"]["error"])),
            _ if event["error"].is_object() => return Err(Failure::from_event(&event["error"])),
            "error" => return Err(Failure::from_event(&event)),
            _ => {}
        }
        Ok(self.ending.is_some())
    }

    fn finish(mut self) -> Result<Reply, Failure> {
        let ending = self.ending.ok_or_else(Failure::unfinished)?;
        let reason = text(&ending["incomplete_details"]["reason"]);
        if reason == "content_filter" {
            return Err(Failure::declined());
        }
        if self.items.is_empty() {
            self.items = ending["output"].as_array().cloned().unwrap_or_default();
        }
        let cut_off = !reason.is_empty() || ending["status"] == "incomplete";
        if cut_off {
            // Reasoning is refused unless the item that it led to follows.
            self.items.retain(|item| item["type"] == "message");
        }
        let usage = &ending["usage"];
        let cached = &usage["input_tokens_details"]["cached_tokens"];
        let tokens = wire::tokens(&usage["input_tokens"], cached, &usage["output_tokens"]);
        let mut reply = Reply {
            tokens,
            cut_off,
            ..Reply::default()
        };
        for item in &mut self.items {
            match text(&item["type"]) {
                "message" if item["phase"] == "commentary" => {}
                "message" => {
                    for part in item["content"].as_array().into_iter().flatten() {
                        if part["type"] == "refusal" {
                            return Err(Failure::declined());
                        }
                        reply.text.push_str(text(&part["text"]));
                    }
                }
                "function_call" => {
                    let arguments = wire::arguments(text(&item["arguments"]));
                    item["arguments"] = wire::echoed(&arguments).to_string().into();
                    let (id, name) = (text(&item["call_id"]).into(), text(&item["name"]).into());
                    reply.calls.push(Call {
                        id,
                        name,
                        arguments,
                    });
                }
                _ => {}
            }
        }
        Ok(Reply {
            echo: self.items.into(),
            ..reply
        })
    }
}
