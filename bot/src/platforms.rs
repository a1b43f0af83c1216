//! The one place that lists the chat platforms.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::chat::adapter::Adapter;
use crate::config::Config;
use crate::discord::Discord;
use crate::slack::Slack;
use crate::state::BotState;

/// An adapter for each platform that has a section.
pub fn configured(config: &Config, bot: &Arc<BotState>) -> Result<Vec<Arc<dyn Adapter>>> {
    let mut adapters: Vec<Arc<dyn Adapter>> = Vec::new();
    if let Some(slack) = &config.slack {
        adapters.push(Arc::new(Slack::new(slack, config, bot.clone())?));
    }
    if let Some(discord) = &config.discord {
        adapters.push(Arc::new(Discord::new(discord, config, bot.clone())?));
    }
    ensure!(
        !adapters.is_empty(),
        "there is nothing to serve; add [slack] or [discord] to {}",
        config.path.display()
    );
    Ok(adapters)
}
