//! The model, behind one interface for every API.

mod anthropic;
mod chat;
mod client;
mod config;
mod failure;
mod prefix;
mod responses;
mod stream;
#[cfg(test)]
mod tests;
mod tokens;
mod wire;

use async_trait::async_trait;
use serde_json::Value;

pub use self::client::connect;
pub use self::config::{Api, ModelConfig, Prices};
pub use self::failure::AttemptFailure;
pub use self::prefix::{Prefix, ToolSpec};
pub use self::stream::read_reply;
pub use self::tokens::{BYTES_PER_TOKEN, Tokens, WastedTokens};

/// A language model that can call tools.
#[async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// How many tokens a request may hold.
    fn context_tokens(&self) -> usize;

    /// The most tools that one request may offer.
    fn max_tools(&self) -> usize;

    /// The next reply, whole. Retries are done here.
    ///
    /// What an attempt cost that gave no reply is added to `wasted`, even if this future is dropped.
    async fn complete(
        &self,
        prefix: &Prefix,
        transcript: &[Message],
        wasted: &WastedTokens,
    ) -> Result<Reply, ModelError>;
}

/// One entry of a transcript.
#[derive(Clone, Debug)]
pub enum Message {
    User(String),
    /// An answer to an earlier question, replayed as plain text.
    Earlier(String),
    /// A reply in this turn, echoed as the provider sent it.
    Assistant(Reply),
    /// One for each call of the reply before, in its order.
    Results(Vec<CallResult>),
}

/// What the model sent back to one request: text, calls, or both.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub tokens: Tokens,
    /// The token limit ended the text early. Such a reply has no calls.
    pub cut_off: bool,
    /// The reply in the provider's own form.
    pub echo: Value,
}

/// The model's request to run one tool.
#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Arguments that are not JSON are kept as a string, which the gate refuses.
    pub arguments: Value,
}

/// What the model is told of one of its calls.
#[derive(Clone, Debug)]
pub struct CallResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

/// Why the model gave no reply, after any retries.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct ModelError {
    /// What the asker is told, in the host's words.
    pub fault: Fault,
    /// The cause and the fix, for the operator's log. It may quote the provider.
    pub detail: String,
}

/// The kind of a model's failure. Each has its own sentence for the asker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The key was refused.
    Key,
    Unreachable,
    /// Rate limited or overloaded, even after retries.
    Busy,
    /// The account is out of credit.
    Quota,
    TooLong,
    /// The model declined to answer.
    Declined,
    /// The stream broke off or made no sense.
    Broken,
    /// Any other refusal of the request, such as an unknown model.
    Rejected,
}

impl Message {
    /// About how much of a request it takes.
    pub fn bytes(&self) -> usize {
        match self {
            Self::User(text) | Self::Earlier(text) => text.len(),
            Self::Assistant(reply) => reply.bytes(),
            // Rows are mostly digits and marks, which take more tokens than words of the same length.
            Self::Results(results) => results.iter().map(|result| result.text.len() * 3 / 2).sum(),
        }
    }
}

impl Reply {
    /// Its thinking goes back to the provider too, and only the count of its tokens says how long that is.
    pub fn bytes(&self) -> usize {
        self.text
            .len()
            .max(self.tokens.output.unsigned_abs() as usize * BYTES_PER_TOKEN)
    }
}
