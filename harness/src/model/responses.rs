//! OpenAI Responses, with nothing stored at the provider.

use serde::Serialize;
use serde_json::{Value, json};

use super::failure::AttemptFailure;
use super::wire::{self, StreamParser, Wire, text};
use super::{Call, CallResult, Message, ModelConfig, Prefix, Reply, Tokens};

/// The Responses API.
pub struct Responses;

#[derive(Serialize)]
struct ResponsesTool<'a> {
    r#type: &'a str,
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    strict: bool,
}

#[derive(Default)]
struct ResponsesParser {
    /// Finished output items, in order. Only these events carry a reasoning item's `encrypted_content`.
    items: Vec<Value>,
    /// The response of the last event.
    ending: Option<Value>,
    /// Whether the latest item to begin is the model's reasoning.
    is_reasoning: bool,
    tokens: Tokens,
}

impl Wire for Responses {
    fn default_base_url(&self) -> &'static str {
        "https://api.openai.com/v1"
    }

    fn path(&self) -> &'static str {
        "responses"
    }

    fn request(&self, config: &ModelConfig, prefix: &Prefix, transcript: &[Message]) -> Vec<u8> {
        let mut request = json!({
            "model": config.name,
            "max_output_tokens": config.output_limit(),
            "stream": true,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "instructions": prefix.system(),
        });
        if let Some(effort) = &config.effort {
            request["reasoning"] = json!({"effort": effort});
        }
        // Requests with one prefix are routed to one cache.
        request["prompt_cache_key"] = prefix.digest().into();
        request["input"] = transcript.iter().flat_map(items).collect();
        let tools = prefix.tools().iter().map(|tool| ResponsesTool {
            r#type: "function",
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.schema,
            strict: false,
        });
        wire::body(tools.collect(), &request)
    }

    fn parser(&self) -> Box<dyn StreamParser> {
        Box::new(ResponsesParser::default())
    }
}

/// The items of a request that stand for one message.
fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Earlier(text) => {
            let content = json!([{"type": "output_text", "text": text}]);
            vec![json!({"type": "message", "role": "assistant", "content": content})]
        }
        Message::Assistant(reply) => reply.echo.as_array().cloned().unwrap_or_default(),
        Message::Results(results) => results.iter().map(result_item).collect(),
    }
}

fn result_item(result: &CallResult) -> Value {
    let output = wire::text_with_error_flag(result);
    json!({"type": "function_call_output", "call_id": result.id, "output": output})
}

impl StreamParser for ResponsesParser {
    fn feed(&mut self, data: &str) -> Result<bool, AttemptFailure> {
        if data.trim() == "[DONE]" {
            return Ok(true);
        }
        let event = wire::parse_event(data)?;
        if let usage @ Value::Object(_) = &event["response"]["usage"] {
            let cached = &usage["input_tokens_details"]["cached_tokens"];
            self.tokens =
                wire::openai_tokens(&usage["input_tokens"], cached, &usage["output_tokens"]);
        }
        match text(&event["type"]) {
            "response.output_item.added" => {
                self.is_reasoning = event["item"]["type"] == "reasoning"
            }
            "response.output_item.done" => self.items.push(event["item"].clone()),
            "response.completed" | "response.incomplete" => {
                self.ending = Some(event["response"].clone())
            }
            "response.failed" => {
                return Err(AttemptFailure::from_event(&event["response"]["error"]));
            }
            _ if event["error"].is_object() => {
                return Err(AttemptFailure::from_event(&event["error"]));
            }
            "error" => return Err(AttemptFailure::from_event(&event)),
            _ => {}
        }
        Ok(self.ending.is_some())
    }

    fn may_be_thinking(&self) -> bool {
        self.is_reasoning
    }

    fn tokens(&self) -> Tokens {
        self.tokens
    }

    fn finish(mut self: Box<Self>) -> Result<Reply, AttemptFailure> {
        let ending = self.ending.ok_or_else(AttemptFailure::unfinished)?;
        let reason = text(&ending["incomplete_details"]["reason"]);
        if reason == "content_filter" {
            return Err(AttemptFailure::declined());
        }
        if self.items.is_empty() {
            self.items = ending["output"].as_array().cloned().unwrap_or_default();
        }
        let cut_off = !reason.is_empty() || ending["status"] == "incomplete";
        if cut_off {
            // The calls are dropped. So is the reasoning, which the API refuses without the item that it led to.
            self.items.retain(|item| item["type"] == "message");
        }
        let tokens = self.tokens;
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
                            return Err(AttemptFailure::declined());
                        }
                        reply.text.push_str(text(&part["text"]));
                    }
                }
                "function_call" => {
                    let arguments = wire::parse_arguments(text(&item["arguments"]));
                    item["arguments"] = wire::arguments_to_echo(&arguments).to_string().into();
                    reply.calls.push(Call {
                        id: text(&item["call_id"]).into(),
                        name: text(&item["name"]).into(),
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
