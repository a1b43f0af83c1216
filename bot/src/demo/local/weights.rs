//! The model's files: downloaded once, checked, and quantised into the user's cache folder.

use std::fs::{self, File};
use std::io::{BufWriter, IsTerminal, Read, Write, stderr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use candle_core::Device;
use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::safetensors::MmapedSafetensors;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::StatusCode;
use reqwest::header::RANGE;
use sha2::{Digest, Sha256};

pub const REPOSITORY: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const REVISION: &str = "31b70e2e869a7173562077fd711b654946d38674";
const TOKENIZER: RemoteFile = RemoteFile {
    name: "tokenizer.json",
    bytes: 2_104_556,
    sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
};
const WEIGHTS: RemoteFile = RemoteFile {
    name: "model.safetensors",
    bytes: 3_422_777_952,
    sha256: "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
};
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const HASH_BUFFER_BYTES: usize = 1 << 20;

/// Where the tokenizer and the quantised weights are on disk.
pub struct ModelFiles {
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

struct RemoteFile {
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

pub async fn fetch() -> Result<ModelFiles> {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = cache
        .context("set XDG_CACHE_HOME to a folder for the model")?
        .join("onlooker/smollm2-1.7b");
    let files = ModelFiles {
        tokenizer: folder.join(TOKENIZER.name),
        weights: folder.join("q8_0.gguf"),
    };
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // A second demo waits here for the first one's download.
    let folder_lock = File::open(&folder)?;
    folder_lock.lock()?;
    if !files.tokenizer.exists() {
        TOKENIZER.download(&folder).await?;
    }
    if !files.weights.exists() {
        let full = folder.join(WEIGHTS.name);
        if !full.exists() {
            eprintln!(
                "Downloading 3.4 GB, once. 1.8 GB of it stays in {}.",
                folder.display()
            );
            WEIGHTS.download(&folder).await?;
        }
        eprintln!("Quantising it, once.");
        quantise(&full, &files.weights).context("cannot quantise the model")?;
        fs::remove_file(full)?;
    }
    Ok(files)
}

impl RemoteFile {
    async fn download(&self, folder: &Path) -> Result<()> {
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!(
            "{}/{REPOSITORY}/resolve/{REVISION}/{}",
            hub.trim_end_matches('/'),
            self.name
        );
        let part = folder.join(self.name).with_added_extension("part");
        let received = self.receive(&url, &part).await;
        received
            .with_context(|| format!("cannot download {}; run this again to resume", self.name))?;
        if sha256(&part)? != self.sha256 {
            fs::remove_file(&part)?;
            bail!("{} arrived damaged; run this again", self.name);
        }
        fs::rename(&part, folder.join(self.name))?;
        Ok(())
    }

    /// Appends what an earlier attempt left missing.
    async fn receive(&self, url: &str, part: &Path) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(part)?;
        let held = file.metadata()?.len();
        if held >= self.bytes {
            return Ok(());
        }
        let request = reqwest::Client::builder()
            .read_timeout(READ_TIMEOUT)
            .build()?
            .get(url);
        let mut response = request
            .header(RANGE, format!("bytes={held}-"))
            .send()
            .await?
            .error_for_status()?;
        let held = if response.status() == StatusCode::PARTIAL_CONTENT {
            held
        } else {
            0
        };
        file.set_len(held)?;
        let style = ProgressStyle::with_template(
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        )?;
        let bar = ProgressBar::new(self.bytes)
            .with_style(style)
            .with_position(held);
        let tenth = WEIGHTS.bytes / 10;
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk)?;
            let before = bar.position() / tenth;
            bar.inc(chunk.len() as u64);
            // No bar is drawn in a log, so it gets a line at each tenth.
            if !stderr().is_terminal() && bar.position() / tenth > before {
                eprintln!("{}%", bar.position() / tenth * 10);
            }
        }
        bar.finish_and_clear();
        Ok(())
    }
}

fn sha256(path: &Path) -> Result<String> {
    let mut file = File::open(path)?;
    let mut digest = Sha256::new();
    let mut buffer = vec![0; HASH_BUFFER_BYTES];
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(hex::encode(digest.finalize()))
}

fn quantise(from: &Path, to: &Path) -> Result<()> {
    // SAFETY: nothing writes to the file while this process holds the folder's lock.
    let full = unsafe { MmapedSafetensors::new(from) }?;
    let mut tensors = Vec::new();
    for (name, _) in full.tensors() {
        let tensor = full.load(&name, &Device::Cpu)?;
        let kind = if tensor.rank() == 2 {
            GgmlDType::Q8_0
        } else {
            GgmlDType::F32
        };
        tensors.push((name, QTensor::quantize(&tensor, kind)?));
    }
    let named: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    let part = to.with_added_extension("part");
    let mut file = BufWriter::new(File::create(&part)?);
    gguf_file::write(&mut file, &[], &named)?;
    file.into_inner()?.sync_all()?;
    Ok(fs::rename(part, to)?)
}
