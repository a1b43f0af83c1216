//! A small model in this process, for trying Onlooker without a key.
//!
//! It takes each question by itself: one lookup, then one answer. `prompts` holds it to that.

mod generator;
mod llama;
mod prompts;
mod weights;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use async_trait::async_trait;
use generator::{Generated, Generator, TokenizedModel, TooLong};
use harness::model::{Fault, Message, Model, ModelError, Prefix, Reply, Tokens};
use harness::tools::HostTool;
use llama::{CONTEXT, Llama};
use prompts::BriefTool;
use tokenizers::Tokenizer;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

const MAX_TOOLS: usize = 12;

/// SmolLM2, run on this machine's processor. It writes one reply at a time.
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
        let model = Arc::new(TokenizedModel { llama, tokenizer });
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
        MAX_TOOLS
    }

    async fn complete(
        &self,
        prefix: &Prefix,
        transcript: &[Message],
        _: &harness::model::WastedTokens,
    ) -> Result<Reply, ModelError> {
        let mut generators = self.0.clone().lock_owned().await;
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        let prefix = prefix.clone();
        let transcript = transcript.to_vec();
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
        let mut reply = match transcript {
            // Asked to mend a figure, it would only invent another. It repeats itself, and the host names the figure.
            [.., Message::Assistant(earlier), Message::User(_)] => earlier.clone(),
            [
                ..,
                Message::User(question),
                Message::Assistant(_),
                Message::Results(results),
            ] => {
                let found: Vec<_> = results.iter().map(|result| result.text.as_str()).collect();
                self.answer(question, Some(&found.join("\n")))?
            }
            [.., Message::User(question)] => {
                let tools = server_tools(prefix);
                match prompts::call(&mut self.caller, &tools, question)? {
                    Some(call) => Reply {
                        calls: vec![call],
                        ..Reply::default()
                    },
                    None => self.answer(question, None)?,
                }
            }
            _ => anyhow::bail!("there is no question"),
        };
        reply.tokens = Tokens {
            input: self.caller.read + self.answerer.read,
            cached: 0,
            output: self.caller.written + self.answerer.written,
        };
        Ok(reply)
    }

    fn answer(&mut self, question: &str, result: Option<&str>) -> Result<Reply> {
        let Generated { text, cut_off } = prompts::answer(&mut self.answerer, question, result)?;
        Ok(Reply {
            text,
            cut_off,
            ..Reply::default()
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
