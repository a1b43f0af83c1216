//! SmolLM2's forward pass. candle's own Llama copies its attention cache for every token and cannot rewind it.

use std::fs::File;
use std::sync::Arc;

use candle_core::quantized::gguf_file::Content;
use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::RmsNorm;
use candle_nn::ops::softmax_last_dim;
use candle_nn::rotary_emb::rope;

pub const CONTEXT: usize = 2048;
const LAYERS: usize = 24;
const HEADS: usize = 32;
const HEAD_SIZE: usize = 64;
const ROPE_THETA: f32 = 130_000.0;
const NORM_EPSILON: f64 = 1e-5;
const CPU: &Device = &Device::Cpu;

/// The model's quantised weights.
pub struct Llama {
    /// Both the table of tokens and the output layer.
    embedding: QMatMul,
    layers: Vec<Layer>,
    norm: RmsNorm,
}

/// Each layer's keys and values, by position. Reading tokens at an earlier position overwrites them.
pub struct AttentionCache(Vec<[Tensor; 2]>);

struct Layer {
    attention_norm: RmsNorm,
    query: QMatMul,
    key: QMatMul,
    value: QMatMul,
    output: QMatMul,
    mlp_norm: RmsNorm,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
}

/// Where a run of tokens stands in the text.
struct TokenRun {
    start: usize,
    length: usize,
    cos: Tensor,
    sin: Tensor,
    /// Keeps each token from seeing those after it.
    mask: Tensor,
}

/// A GGUF file, with its table of contents.
struct WeightsFile<'a> {
    file: &'a File,
    content: Content,
}

impl Llama {
    pub fn load(file: &File) -> Result<Self> {
        let content = Content::read(&mut &*file)?;
        let weights = WeightsFile { file, content };
        let layers = (0..LAYERS)
            .map(|index| weights.layer(index))
            .collect::<Result<_>>()?;
        Ok(Self {
            embedding: weights.matrix("embed_tokens")?,
            layers,
            norm: weights.norm("norm")?,
        })
    }

    /// Reads tokens that begin at `start`, and scores each token that could come next.
    pub fn read(&self, tokens: &[u32], start: usize, cache: &AttentionCache) -> Result<Vec<f32>> {
        let run = TokenRun::new(start, tokens.len())?;
        let mut x = self.embedding.embedding(&Tensor::new(tokens, CPU)?)?;
        for (layer, cached) in self.layers.iter().zip(&cache.0) {
            x = (layer.attend(&layer.attention_norm.forward(&x)?, &run, cached)? + x)?;
            let normed = layer.mlp_norm.forward(&x)?;
            let hidden = (layer.gate.forward(&normed)?.silu()? * layer.up.forward(&normed)?)?;
            x = (layer.down.forward(&hidden)? + x)?;
        }
        let last = self.norm.forward(&x.narrow(0, run.length - 1, 1)?)?;
        self.embedding.forward(&last)?.squeeze(0)?.to_vec1()
    }
}

impl WeightsFile<'_> {
    fn tensor(&self, name: &str) -> Result<QTensor> {
        self.content
            .tensor(&mut &*self.file, &format!("model.{name}.weight"), CPU)
    }

    fn matrix(&self, name: &str) -> Result<QMatMul> {
        QMatMul::from_arc(Arc::new(self.tensor(name)?))
    }

    fn norm(&self, name: &str) -> Result<RmsNorm> {
        let scale = self.tensor(name)?.dequantize(CPU)?;
        Ok(RmsNorm::new(scale, NORM_EPSILON))
    }

    fn layer(&self, index: usize) -> Result<Layer> {
        let matrix = |name| self.matrix(&format!("layers.{index}.{name}_proj"));
        Ok(Layer {
            attention_norm: self.norm(&format!("layers.{index}.input_layernorm"))?,
            query: matrix("self_attn.q")?,
            key: matrix("self_attn.k")?,
            value: matrix("self_attn.v")?,
            output: matrix("self_attn.o")?,
            mlp_norm: self.norm(&format!("layers.{index}.post_attention_layernorm"))?,
            gate: matrix("mlp.gate")?,
            up: matrix("mlp.up")?,
            down: matrix("mlp.down")?,
        })
    }
}

impl AttentionCache {
    pub fn new() -> Result<Self> {
        let empty = || Tensor::zeros((HEADS, CONTEXT, HEAD_SIZE), DType::F32, CPU);
        (0..LAYERS)
            .map(|_| Ok([empty()?, empty()?]))
            .collect::<Result<_>>()
            .map(Self)
    }
}

impl Layer {
    fn attend(&self, x: &Tensor, run: &TokenRun, [keys, values]: &[Tensor; 2]) -> Result<Tensor> {
        let by_head = |matrix: &QMatMul| {
            matrix
                .forward(x)?
                .reshape((run.length, HEADS, HEAD_SIZE))?
                .transpose(0, 1)?
                .contiguous()
        };
        let with_positions =
            |matrix| rope(&by_head(matrix)?.unsqueeze(0)?, &run.cos, &run.sin)?.squeeze(0);
        keys.slice_set(&with_positions(&self.key)?, 1, run.start)?;
        values.slice_set(&by_head(&self.value)?, 1, run.start)?;
        let end = run.start + run.length;
        let query = (with_positions(&self.query)? / (HEAD_SIZE as f64).sqrt())?;
        let scores = query
            .matmul(&keys.narrow(1, 0, end)?.t()?)?
            .broadcast_add(&run.mask)?;
        let mixed = softmax_last_dim(&scores)?.matmul(&values.narrow(1, 0, end)?)?;
        self.output
            .forward(&mixed.transpose(0, 1)?.flatten_from(1)?)
    }
}

impl TokenRun {
    fn new(start: usize, length: usize) -> Result<Self> {
        let end = start + length;
        let pairs = HEAD_SIZE / 2;
        let angle =
            |at: usize, pair: usize| at as f32 / ROPE_THETA.powf(pair as f32 / pairs as f32);
        let angles = (start..end).flat_map(|at| (0..pairs).map(move |pair| angle(at, pair)));
        let angles = Tensor::from_iter(angles, CPU)?.reshape((length, pairs))?;
        let penalty = |at, seen| if seen > at { f32::NEG_INFINITY } else { 0.0 };
        let mask = (start..end).flat_map(|at| (0..end).map(move |seen| penalty(at, seen)));
        let mask = Tensor::from_iter(mask, CPU)?.reshape((length, end))?;
        Ok(Self {
            start,
            length,
            cos: angles.cos()?,
            sin: angles.sin()?,
            mask,
        })
    }
}
