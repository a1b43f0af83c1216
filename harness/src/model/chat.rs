//! OpenAI Chat Completions, as Ollama, vLLM, llama.cpp, DeepSeek and Gemini serve it.

use serde::Serialize;
use serde_json::{Value, json};

use super::failure::AttemptFailure;
use super::wire::{self, StreamParser, Wire, text};
use super::{Call, CallResult, Message, ModelConfig, Prefix, Reply, Tokens};

/// What servers call the model's thinking. DeepSeek refuses a transcript without it.
const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];
const MAX_CALLS: usize = 1_000;

/// The Chat Completions API.
pub struct Chat;

#[derive(Serialize)]
struct ChatTool<'a> {
    r#type: &'a str,
    function: ChatFunction<'a>,
}

#[derive(Serialize)]
struct ChatFunction<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Default)]
struct ChatParser {
    content: String,
    /// The thinking under each name in [`REASONING`].
    reasoning: [String; 2],
    calls: Vec<PartialCall>,
    refused: bool,
    finish_reason: Option<String>,
    tokens: Tokens,
    done: bool,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini's thought signature, which it wants back.
    extra_content: Option<Value>,
}

impl Wire for Chat {
    fn default_base_url(&self) -> &'static str {
        "https://api.openai.com/v1"
    }

    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn request(&self, config: &ModelConfig, prefix: &Prefix, transcript: &[Message]) -> Vec<u8> {
        let mut request = json!({"model": config.name, "stream": true, "stream_options": {"include_usage": true}});
        // OpenAI's reasoning models refuse `max_tokens`, and Ollama documents nothing else.
        let is_openai = config
            .base_url
            .as_ref()
            .is_none_or(|url| url.contains(".openai."));
        let usual = if is_openai {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        request[config.max_tokens_field.as_deref().unwrap_or(usual)] = config.output_limit().into();
        if let Some(effort) = &config.effort {
            request["reasoning_effort"] = json!(effort);
        }
        let mut messages = vec![json!({"role": "system", "content": prefix.system()})];
        messages.extend(transcript.iter().flat_map(items));
        request["messages"] = messages.into();
        let tools = prefix.tools().iter().map(|tool| ChatTool {
            r#type: "function",
            function: ChatFunction {
                name: &tool.name,
                description: &tool.description,
                parameters: &tool.schema,
            },
        });
        wire::body(tools.collect(), &request)
    }

    fn parser(&self) -> Box<dyn StreamParser> {
        Box::new(ChatParser::default())
    }
}

/// The items of a request that stand for one message.
fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Earlier(text) => vec![json!({"role": "assistant", "content": text})],
        Message::Assistant(reply) => vec![reply.echo.clone()],
        Message::Results(results) => results.iter().map(result_item).collect(),
    }
}

fn result_item(result: &CallResult) -> Value {
    let content = wire::text_with_error_flag(result);
    json!({"role": "tool", "tool_call_id": result.id, "content": content})
}

impl StreamParser for ChatParser {
    fn feed(&mut self, data: &str) -> Result<bool, AttemptFailure> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(true);
        }
        let chunk = wire::parse_event(data)?;
        if !chunk["error"].is_null() {
            return Err(AttemptFailure::from_event(&chunk["error"]));
        }
        if let Some(usage) = chunk.get("usage").filter(|usage| usage.is_object()) {
            let cached = &usage["prompt_tokens_details"]["cached_tokens"];
            self.tokens =
                wire::openai_tokens(&usage["prompt_tokens"], cached, &usage["completion_tokens"]);
        }
        let choice = &chunk["choices"][0];
        let delta = &choice["delta"];
        self.content.push_str(text(&delta["content"]));
        if !text(&delta["refusal"]).is_empty() {
            self.refused = true;
        }
        for (field, so_far) in REASONING.iter().zip(&mut self.reasoning) {
            so_far.push_str(text(&delta[field]));
        }
        for fragment in delta["tool_calls"].as_array().into_iter().flatten() {
            self.join(fragment)?;
        }
        let reason = text(&choice["finish_reason"]);
        if !reason.is_empty() {
            self.finish_reason = Some(reason.to_owned());
        }
        Ok(false)
    }

    /// This API does not say, but thinking comes before the text and the calls.
    fn may_be_thinking(&self) -> bool {
        self.content.is_empty() && self.calls.is_empty() && self.finish_reason.is_none()
    }

    fn tokens(&self) -> Tokens {
        self.tokens
    }

    fn finish(self: Box<Self>) -> Result<Reply, AttemptFailure> {
        let cut_off = match self.finish_reason.as_deref() {
            None if !self.done => return Err(AttemptFailure::unfinished()),
            Some("error") => return Err(AttemptFailure::unfinished()),
            reason if self.refused || reason == Some("content_filter") => {
                return Err(AttemptFailure::declined());
            }
            reason => reason == Some("length"),
        };
        let mut echo = json!({"role": "assistant", "content": self.content});
        for (field, thought) in REASONING.iter().zip(self.reasoning) {
            if !thought.is_empty() {
                echo[field] = thought.into();
            }
        }
        // A call that the token limit cut off may be incomplete.
        let partial_calls = if cut_off { Vec::new() } else { self.calls };
        let (calls, echoed): (Vec<_>, Vec<_>) =
            partial_calls.into_iter().map(PartialCall::complete).unzip();
        if !calls.is_empty() {
            echo["tool_calls"] = echoed.into();
            if self.content.is_empty() {
                echo["content"] = Value::Null;
            }
        }
        Ok(Reply {
            text: without_thinking(&self.content).to_owned(),
            calls,
            tokens: self.tokens,
            cut_off,
            echo,
        })
    }
}

impl ChatParser {
    /// Fragments join by index. Gemini leaves it out or repeats it, so a new id or name also starts a call.
    fn join(&mut self, fragment: &Value) -> Result<(), AttemptFailure> {
        let index = fragment["index"].as_u64();
        let id = text(&fragment["id"]);
        let name = text(&fragment["function"]["name"]);
        let continued = self.calls.iter().rposition(|call| match (index, id) {
            (None, "") => name.is_empty(),
            (_, "") => call.index == index,
            _ => call.index == index && (call.id == id || call.id.is_empty() || name.is_empty()),
        });
        let position = continued.unwrap_or(self.calls.len());
        if position == MAX_CALLS {
            return Err(AttemptFailure::broken(format!(
                "the model made more than {MAX_CALLS} calls at once"
            )));
        }
        if continued.is_none() {
            self.calls.push(PartialCall {
                index,
                ..PartialCall::default()
            });
        }
        let call = &mut self.calls[position];
        if call.id.is_empty() {
            call.id.push_str(id);
        }
        if call.name.is_empty() {
            call.name.push_str(name);
        }
        match &fragment["function"]["arguments"] {
            whole @ Value::Object(_) => call.arguments = whole.to_string(),
            piece => call.arguments.push_str(text(piece)),
        }
        if !fragment["extra_content"].is_null() {
            call.extra_content = Some(fragment["extra_content"].clone());
        }
        Ok(())
    }
}

impl PartialCall {
    /// The call, and the form in which it goes back to the provider.
    fn complete(self) -> (Call, Value) {
        let id = if self.id.is_empty() {
            format!("call_{:016x}", rand::random::<u64>())
        } else {
            self.id
        };
        let arguments = wire::parse_arguments(&self.arguments);
        let function = json!({"name": self.name, "arguments": wire::arguments_to_echo(&arguments).to_string()});
        let mut echo = json!({"id": id, "type": "function", "function": function});
        if let Some(extra) = self.extra_content {
            echo["extra_content"] = extra;
        }
        let call = Call {
            id,
            name: self.name,
            arguments,
        };
        (call, echo)
    }
}

/// Servers without a reasoning parser leave the model's thinking at the start of its text.
fn without_thinking(content: &str) -> &str {
    match content.trim_start().strip_prefix("<think>") {
        Some(thought) => thought
            .split_once("</think>")
            .map_or("", |(_, answer)| answer.trim_start()),
        None => content,
    }
}
