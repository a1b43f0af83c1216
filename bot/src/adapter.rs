//! A chat platform, as `serve` sees it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use harness::exchange::Platform;
use harness::question::Question;
use harness::{Harness, Ticket};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::discord::Discord;
use crate::reply::SendError;
use crate::slack::Slack;

#[async_trait]
pub trait Adapter: Send + Sync {
    fn platform(&self) -> Platform;

    /// Whether a question asked now would arrive.
    fn is_ready(&self) -> bool;

    /// Takes questions until `stop`. It outlasts outages, and fails only on what an admin must fix.
    async fn listen(self: Arc<Self>, stop: CancellationToken) -> Result<()>;

    /// Finishes the reply to a question that another process dropped.
    fn resume(&self, ticket: Ticket);

    /// Posts the host's own Markdown in a channel.
    async fn announce(&self, channel: &str, markdown: &str);

    /// Asks a question that no message carries, such as a schedule's. It fills in the facts of the asker's channel.
    async fn ask_in_channel(&self, question: Question) -> Result<()>;
}

pub fn configured(config: &Config, harness: &Arc<Harness>) -> Result<Vec<Arc<dyn Adapter>>> {
    let mut adapters: Vec<Arc<dyn Adapter>> = Vec::new();
    if let Some(slack) = &config.slack {
        adapters.push(Arc::new(Slack::new(slack, config, harness.clone())?));
    }
    if let Some(discord) = &config.discord {
        adapters.push(Arc::new(Discord::new(discord, config, harness.clone())?));
    }
    ensure!(
        !adapters.is_empty(),
        "there is nothing to serve; add [slack] or [discord] to {}",
        config.path.display()
    );
    Ok(adapters)
}

/// Discord's ids are numbers, and Slack's begin with a letter.
pub fn platform_of(id: &str) -> Platform {
    if id.starts_with(|c: char| c.is_ascii_digit()) {
        Platform::Discord
    } else {
        Platform::Slack
    }
}

/// The adapter whose platform has this channel.
pub fn for_channel<'a>(
    adapters: &'a [Arc<dyn Adapter>],
    channel: &str,
) -> Option<&'a Arc<dyn Adapter>> {
    adapters
        .iter()
        .find(|adapter| adapter.platform() == platform_of(channel))
}

/// What people said, oldest first, as the model is shown it. The newest lines that fit are kept.
pub fn quote(messages: impl DoubleEndedIterator<Item = (String, String)>) -> String {
    const MAX_CHARS: usize = 8000;
    let (mut lines, mut room) = (Vec::new(), MAX_CHARS);
    for (author, text) in messages.rev().filter(|(_, text)| !text.trim().is_empty()) {
        if room == 0 {
            lines.push("(earlier messages left out)".to_owned());
            break;
        }
        let kept: String = text.trim().chars().take(room).collect();
        room -= kept.chars().count();
        lines.push(format!(
            "{author}: {kept}{}",
            if kept.len() < text.trim().len() {
                "…"
            } else {
                ""
            }
        ));
    }
    lines.reverse();
    lines.join("\n")
}

/// Tries until it works, or until the platform refuses.
pub async fn persist<T, F: Future<Output = Result<T, SendError>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    let mut pause = Duration::from_millis(500);
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(SendError::RateLimited(Some(wait))) => sleep(wait).await,
            Err(SendError::Refused(why) | SendError::SignedOut(why)) => bail!(why),
            Err(error) => {
                tracing::warn!("cannot connect: {error}; trying again in {pause:?}");
                sleep(pause).await;
            }
        }
        pause = (pause * 2).min(Duration::from_secs(15));
    }
}

/// Rides out a short rate limit or outage, for a lookup that an asker is waiting on.
pub async fn patiently<T, F: Future<Output = Result<T, SendError>>>(
    attempt: impl Fn() -> F,
) -> Result<T, SendError> {
    const PATIENCE: Duration = Duration::from_secs(20);
    let give_up = Instant::now() + PATIENCE;
    let mut pauses = [250, 1000, 2000].map(Duration::from_millis).into_iter();
    loop {
        let outcome = attempt().await;
        let pause = match outcome {
            Err(SendError::RateLimited(Some(wait))) => Some(wait),
            Err(SendError::RateLimited(None) | SendError::Uncertain(_)) => pauses.next(),
            _ => None,
        };
        match pause.filter(|pause| *pause <= give_up.saturating_duration_since(Instant::now())) {
            Some(pause) => sleep(pause).await,
            None => return outcome,
        }
    }
}
