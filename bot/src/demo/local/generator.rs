//! Continues a text with the model's likeliest tokens, reading only what changed since the last text.

use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use tokenizers::Tokenizer;
use tokio_util::sync::CancellationToken;

use super::llama::{AttentionCache, CONTEXT, Llama};

const END_OF_REPLY: u32 = 2;
/// Tokens read at once. A question can be stopped between two runs.
const RUN: usize = 128;

pub struct Generator {
    model: Arc<(Llama, Tokenizer)>,
    cache: AttentionCache,
    /// The tokens in the cache.
    known: Vec<u32>,
    /// How many tokens it has read and written in this turn.
    pub read: i64,
    pub written: i64,
    stop: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
#[error("the small model reads at most {CONTEXT} tokens")]
pub struct TooLong;

impl Generator {
    pub fn new(model: Arc<(Llama, Tokenizer)>) -> Result<Self> {
        Ok(Self {
            model,
            cache: AttentionCache::new()?,
            known: Vec::new(),
            read: 0,
            written: 0,
            stop: CancellationToken::new(),
        })
    }

    /// Starts a turn, which fails soon after `stop`.
    pub fn begin(&mut self, stop: CancellationToken) {
        (self.read, self.written, self.stop) = (0, 0, stop);
    }

    /// Which of the options follows the text. None may begin with another.
    pub fn choose(&mut self, text: &str, options: &[String]) -> Result<usize> {
        let encoded = options
            .iter()
            .map(|option| self.encode(&format!("{text}{option}")));
        let mut open: Vec<_> = encoded
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .enumerate()
            .collect();
        while let [(_, first), _, ..] = open.as_slice() {
            let fork = open
                .iter()
                .map(|(_, tokens)| shared(first, tokens))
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

    /// What follows the text, up to one of `ends` or the end of the turn, and whether `limit` tokens cut it off.
    pub fn write(&mut self, text: &str, ends: &[char], limit: usize) -> Result<(String, bool)> {
        let mut tokens = self.encode(text)?;
        let (start, mut written) = (tokens.len(), String::new());
        for _ in 0..limit {
            let scores = self.scores(&tokens)?;
            let next = likeliest(&scores, 0..u32::try_from(scores.len())?)?;
            tokens.push(next);
            self.written += 1;
            written = self
                .model
                .1
                .decode(&tokens[start..], true)
                .map_err(Error::msg)?;
            if let Some(end) = written
                .find(ends)
                .or((next == END_OF_REPLY).then_some(written.len()))
            {
                return Ok((written[..end].to_owned(), false));
            }
        }
        Ok((written, true))
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self
            .model
            .1
            .encode_fast(text, false)
            .map_err(Error::msg)?
            .get_ids()
            .to_vec())
    }

    fn scores(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        ensure!(tokens.len() <= CONTEXT, TooLong);
        // The scores come of reading the last token, so it is read even if it is known.
        self.known
            .truncate(shared(&self.known, tokens).min(tokens.len().saturating_sub(1)));
        let mut scores = Vec::new();
        for run in tokens[self.known.len()..].chunks(RUN) {
            ensure!(!self.stop.is_cancelled(), "the question was stopped");
            scores = self.model.0.read(run, self.known.len(), &self.cache)?;
            self.known.extend(run);
            self.read += run.len() as i64;
        }
        Ok(scores)
    }
}

fn shared(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn likeliest(scores: &[f32], tokens: impl Iterator<Item = u32>) -> Result<u32> {
    tokens
        .max_by(|a, b| scores[*a as usize].total_cmp(&scores[*b as usize]))
        .context("no token can follow")
}
