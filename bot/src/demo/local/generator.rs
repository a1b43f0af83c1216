//! Continues a text with the model's likeliest tokens, reading only what changed since the last text.

use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use tokenizers::Tokenizer;
use tokio_util::sync::CancellationToken;

use super::llama::{AttentionCache, CONTEXT, Llama};

const END_OF_REPLY: u32 = 2;
/// How many tokens are read at once. A question can be stopped between two runs.
const TOKENS_PER_RUN: usize = 128;

/// The weights and the tokenizer, which every [`Generator`] shares.
pub struct TokenizedModel {
    pub llama: Llama,
    pub tokenizer: Tokenizer,
}

/// Text that the model wrote.
pub struct Generated {
    pub text: String,
    /// Whether the limit on tokens ended it.
    pub cut_off: bool,
}

/// Runs the model, with a cache of the last text that it read.
pub struct Generator {
    model: Arc<TokenizedModel>,
    cache: AttentionCache,
    /// The tokens in the cache.
    known: Vec<u32>,
    /// How many tokens it has read and written for this reply.
    pub read: i64,
    pub written: i64,
    stop: CancellationToken,
}

/// The prompt does not fit the model's context.
#[derive(Debug, thiserror::Error)]
#[error("the small model reads at most {CONTEXT} tokens")]
pub struct TooLong;

impl Generator {
    pub fn new(model: Arc<TokenizedModel>) -> Result<Self> {
        Ok(Self {
            model,
            cache: AttentionCache::new()?,
            known: Vec::new(),
            read: 0,
            written: 0,
            stop: CancellationToken::new(),
        })
    }

    /// Starts on a reply. Its calls fail soon after `stop` is cancelled.
    pub fn begin(&mut self, stop: CancellationToken) {
        self.read = 0;
        self.written = 0;
        self.stop = stop;
    }

    /// The index of the option that the model would write after the text. No option may begin with another.
    pub fn choose(&mut self, text: &str, options: &[String]) -> Result<usize> {
        let mut open = Vec::new();
        for (index, option) in options.iter().enumerate() {
            open.push((index, self.encode(&format!("{text}{option}"))?));
        }
        // The model is asked only at each token where the options that are still open differ.
        while let [(_, first), _, ..] = open.as_slice() {
            let fork = open
                .iter()
                .map(|(_, tokens)| common_prefix_length(first, tokens))
                .min()
                .unwrap_or_default();
            let scores = self.scores(&first[..fork])?;
            let next = likeliest(
                &scores,
                open.iter()
                    .filter_map(|(_, tokens)| tokens.get(fork).copied()),
            )?;
            open.retain(|(_, tokens)| tokens.get(fork) == Some(&next));
        }
        open.first()
            .map(|(index, _)| *index)
            .context("there is nothing to choose from")
    }

    /// What follows the text, up to one of `ends`, the end of the reply, or `limit` tokens.
    pub fn write(&mut self, text: &str, ends: &[char], limit: usize) -> Result<Generated> {
        let mut tokens = self.encode(text)?;
        let start = tokens.len();
        let mut written = String::new();
        for _ in 0..limit {
            let scores = self.scores(&tokens)?;
            let next = likeliest(&scores, 0..u32::try_from(scores.len())?)?;
            tokens.push(next);
            self.written += 1;
            written = self
                .model
                .tokenizer
                .decode(&tokens[start..], true)
                .map_err(Error::msg)?;
            let end = written.find(ends);
            if end.is_some() || next == END_OF_REPLY {
                written.truncate(end.unwrap_or(written.len()));
                return Ok(Generated {
                    text: written,
                    cut_off: false,
                });
            }
        }
        Ok(Generated {
            text: written,
            cut_off: true,
        })
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.model.tokenizer.encode_fast(text, false);
        Ok(encoding.map_err(Error::msg)?.get_ids().to_vec())
    }

    fn scores(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        ensure!(tokens.len() <= CONTEXT, TooLong);
        // Reading the last token is what gives the scores, so it is read even if it is cached.
        self.known.truncate(
            common_prefix_length(&self.known, tokens).min(tokens.len().saturating_sub(1)),
        );
        let mut scores = Vec::new();
        for run in tokens[self.known.len()..].chunks(TOKENS_PER_RUN) {
            ensure!(!self.stop.is_cancelled(), "the question was stopped");
            scores = self.model.llama.read(run, self.known.len(), &self.cache)?;
            self.known.extend(run);
            self.read += run.len() as i64;
        }
        Ok(scores)
    }
}

fn common_prefix_length(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn likeliest(scores: &[f32], tokens: impl Iterator<Item = u32>) -> Result<u32> {
    tokens
        .max_by(|a, b| scores[*a as usize].total_cmp(&scores[*b as usize]))
        .context("no token can follow")
}
