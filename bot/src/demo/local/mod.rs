//! A small model in this process, for trying Onlooker without a key.
//!
//! It takes each question by itself: one lookup, then one answer. `turn` holds it to that.

mod generator;
mod llama;
mod prompts;
mod weights;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use async_trait::async_trait;
use generator::{Generator, TooLong};
use harness::model::{Call, Fault, Message, Model, ModelError, Prefix, Reply, Tokens};
use harness::tools::HostTool;
use llama::{CONTEXT, Llama};
use prompts::BriefTool;
use serde_json::Value;
use tokenizers::Tokenizer;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub struct LocalModel(Arc<Mutex<Generators>>);

/// One for each kind of prompt, so that neither overwrites the other's cached prefix.
struct Generators {
    caller: Generator,
    answerer: Generator,
}

impl LocalModel {
    pub async fn load() -> Result<Self> {
        let files = weights::fetch().await?;
        let damaged = |path: &std::path::Path| {
            format!(
                "cannot load {}; delete it, and run this again",
                path.display()
            )
        };
        let tokenizer = Tokenizer::from_file(&files.tokenizer).map_err(Error::msg);
        let tokenizer = tokenizer.with_context(|| damaged(&files.tokenizer))?;
        let llama =
            Llama::load(&File::open(&files.weights)?).with_context(|| damaged(&files.weights))?;
        let model = Arc::new((llama, tokenizer));
        let generators = Generators {
            caller: Generator::new(model.clone())?,
            answerer: Generator::new(model)?,
        };
        Ok(Self(Arc::new(Mutex::new(generators))))
    }
}

#[async_trait]
impl Model for LocalModel {
    fn name(&self) -> &str {
        weights::REPOSITORY
    }

    fn context_tokens(&self) -> usize {
        CONTEXT
    }

    fn max_tools(&self) -> usize {
        12
    }

    async fn complete(&self, prefix: &Prefix, transcript: &[Message]) -> Result<Reply, ModelError> {
        let (mut generators, stop) = (self.0.clone().lock_owned().await, CancellationToken::new());
        let _stop_when_dropped = stop.clone().drop_guard();
        let (prefix, transcript) = (prefix.clone(), transcript.to_vec());
        let replying = tokio::task::spawn_blocking(move || {
            candle_core::utils::with_threadpool(|| generators.reply(&prefix, &transcript, stop))
        });
        replying
            .await
            .unwrap_or_else(|panic| Err(panic.into()))
            .map_err(|error| ModelError {
                fault: if error.is::<TooLong>() {
                    Fault::TooLong
                } else {
                    Fault::Broken
                },
                detail: format!("{error:#}"),
            })
    }
}

impl Generators {
    fn reply(
        &mut self,
        prefix: &Prefix,
        transcript: &[Message],
        stop: CancellationToken,
    ) -> Result<Reply> {
        self.caller.begin(stop.clone());
        self.answerer.begin(stop);
        let mut reply = Reply::default();
        match transcript {
            // Asked to mend a figure, it would only invent another. The host names the figure instead.
            [.., Message::Assistant(answer), Message::User(_)] => reply = answer.clone(),
            [
                ..,
                Message::User(question),
                Message::Assistant(_),
                Message::Results(results),
            ] => {
                let found: Vec<_> = results.iter().map(|result| result.text.as_str()).collect();
                (reply.text, reply.cut_off) =
                    prompts::answer(&mut self.answerer, question, Some(&found.join("\n")))?;
            }
            [.., Message::User(question)] => {
                let tools = server_tools(prefix);
                match prompts::call(&mut self.caller, &tools, question)? {
                    Some((name, arguments)) => {
                        reply.calls.push(Call {
                            id: "call".into(),
                            name,
                            arguments: Value::Object(arguments),
                        });
                    }
                    None => {
                        (reply.text, reply.cut_off) =
                            prompts::answer(&mut self.answerer, question, None)?
                    }
                }
            }
            _ => anyhow::bail!("there is no question"),
        }
        let [input, output] = [
            self.caller.read + self.answerer.read,
            self.caller.written + self.answerer.written,
        ];
        Ok(Reply {
            tokens: Tokens {
                input,
                cached: 0,
                output,
            },
            ..reply
        })
    }
}

/// The system prompt and the host's own tools are more than this model can follow.
fn server_tools(prefix: &Prefix) -> Vec<BriefTool> {
    let offered = prefix
        .tools()
        .iter()
        .filter(|tool| HostTool::named(&tool.name).is_none());
    offered
        .map(|tool| BriefTool::new(&tool.name, &tool.description, &tool.schema))
        .collect()
}
