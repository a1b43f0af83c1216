//! Tells the log and the admin channel when something changes. Each change is told once. No alert
//! quotes an exchange, but a proposed note is shown whole.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use harness::Event;
use harness::platform::PlatformId;
use harness::store::Database;
use harness::store::allowances::Spending;
use jiff::Timestamp;
use mcp_client::Catalog;
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::chat::adapter::{self, Adapter};
use crate::chat::commands::proposal_card;
use crate::config::AdminConfig;
use crate::state::BotState;

const CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// A token budget is reported once this much of it is spent.
const NEARLY_PERCENT: i64 = 80;
const MAX_TOOLS_NAMED: usize = 20;
const REMEMBERED_RATINGS: usize = 256;
const MIB: u64 = 1 << 20;
/// A disk is low when its free space is under both of these.
const LOW_DISK_PERCENT: u64 = 5;
const LOW_DISK_BYTES: u64 = 2048 * MIB;
/// The state of a topic that has nothing wrong with it.
const ALL_WELL: &str = "";

/// Watches the servers, the token budgets, the audit's disk and the ratings.
pub struct Alerts {
    bot: Arc<BotState>,
    /// The admin channel's id, with the adapter that posts to it.
    channel: Option<(Arc<dyn Adapter>, String)>,
    /// How long a server is down before that is reported.
    alert_after: Duration,
    /// Each topic's state, as this process last saw it.
    states: HashMap<String, String>,
    /// The exchanges whose unhelpful rating was reported, newest first.
    reported_ratings: VecDeque<String>,
}

impl Alerts {
    pub fn new(
        admin: Option<&AdminConfig>,
        bot: Arc<BotState>,
        adapters: &[Arc<dyn Adapter>],
    ) -> Result<Self> {
        let admin = admin.cloned().unwrap_or_default();
        let mut channel = None;
        if let Some(PlatformId { platform, id }) = admin.channel {
            let adapter = adapter::for_platform(adapters, platform).with_context(|| {
                format!("[admin] channel {id:?} is not a channel id of a configured platform")
            })?;
            channel = Some((adapter.clone(), id));
        }
        Ok(Self {
            bot,
            channel,
            alert_after: admin.alert_after,
            states: HashMap::new(),
            reported_ratings: VecDeque::new(),
        })
    }

    pub async fn watch(mut self, mut events: Receiver<Event>) -> Result<()> {
        let mut ticks = interval_at(Instant::now() + CHECK_INTERVAL, CHECK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = ticks.tick() => self.check().await,
                event = events.recv() => {
                    if let Ok(Event::Rated { id, helpful: false }) = event {
                        self.report_unhelpful(id);
                    }
                }
            }
        }
    }

    async fn check(&mut self) {
        self.check_servers().await;
        self.check_disk().await;
        let budgets = self.check_budgets().await;
        let head = self.post_head().await;
        let proposals = self.post_proposals().await;
        if let Err(error) = budgets.and(head).and(proposals) {
            tracing::debug!("alerts cannot read the audit: {error:#}");
        }
    }

    async fn check_servers(&mut self) {
        let catalog = self.bot.harness().catalog();
        for server in &catalog.servers {
            let name = &server.name;
            let topic = format!("server:{name}");
            if let Some(cause) = &server.down {
                let down_for = Timestamp::now().duration_since(server.since).unsigned_abs();
                if down_for >= self.alert_after {
                    let news = format!("The server **{name}** is down: {cause}.");
                    self.tell_if_changed(topic, "down", news).await;
                }
            } else {
                let news = format!("The server **{name}** is back.");
                self.tell_if_changed(topic, ALL_WELL, news).await;
                self.check_held_tools(name, &catalog).await;
            }
        }
    }

    async fn check_held_tools(&mut self, server: &str, catalog: &Catalog) {
        let held: Vec<_> = catalog
            .tools
            .iter()
            .filter(|tool| tool.server == server && tool.is_held())
            .map(|tool| format!("`{}` ({})", tool.name.replace('`', "'"), tool.state))
            .collect();
        let news = if held.is_empty() {
            format!("No tool of **{server}** is held any more.")
        } else {
            let mut names = held[..held.len().min(MAX_TOOLS_NAMED)].join(", ");
            if held.len() > MAX_TOOLS_NAMED {
                names.push_str(", …");
            }
            format!("Held on **{server}** until you run `onlooker tools approve`: {names}")
        };
        self.tell_if_changed(format!("held:{server}"), &held.concat(), news)
            .await;
    }

    async fn check_budgets(&mut self) -> Result<()> {
        let policy = self.bot.policy();
        let today = policy.today();
        let limits = &policy.limits;
        let nearly = |budget: i64| budget.saturating_mul(NEARLY_PERCENT) / 100;
        let Spending {
            by_everyone,
            askers_at_mark: askers,
        } = self
            .bot
            .store()
            .allowances()
            .spending(&today, nearly(limits.daily_tokens_per_user))
            .await?;
        if by_everyone >= nearly(limits.daily_tokens) {
            let news = format!(
                "Over {NEARLY_PERCENT}% of today's token budget, `daily_tokens`, is spent."
            );
            self.tell_if_changed("budget".into(), &today, news).await;
        }
        if askers > 0 {
            let news = format!(
                "Askers past {NEARLY_PERCENT}% of their token budget today: {askers}. `/onlooker stats --since today` lists the busiest."
            );
            self.tell_if_changed("asker_budgets".into(), &format!("{today} {askers}"), news)
                .await;
        }
        Ok(())
    }

    async fn check_disk(&mut self) {
        let Database::Sqlite(path) = self.bot.store().database() else {
            return;
        };
        let Ok(disk) = rustix::fs::statvfs(path) else {
            return;
        };
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let size = disk.f_blocks.saturating_mul(disk.f_frsize);
        let low = (size.saturating_mul(LOW_DISK_PERCENT) / 100).min(LOW_DISK_BYTES);
        // Recovery takes twice the space, so that a disk near the threshold is not reported over and over.
        if free < low {
            let news = format!(
                "The audit's disk has {} MiB left. Once it is full, questions are refused.",
                free / MIB
            );
            self.tell_if_changed("disk".into(), "low", news).await;
        } else if free > 2 * low {
            let news = "The audit's disk has room again.".into();
            self.tell_if_changed("disk".into(), ALL_WELL, news).await;
        }
    }

    async fn post_head(&mut self) -> Result<()> {
        let today = self.bot.policy().today();
        if self.states.get("head") != Some(&today) {
            let head = self.bot.store().chain().head().await?;
            let news = format!(
                "The audit's head on {today}, for `onlooker audit verify --head`: `{head}`"
            );
            self.tell_if_changed("head".into(), &today, news).await;
        }
        Ok(())
    }

    /// The log gets no copy, since it cannot be erased.
    async fn post_proposals(&self) -> Result<()> {
        let Some((adapter, channel)) = &self.channel else {
            return Ok(());
        };
        for lesson in self.bot.store().lessons().take_unannounced().await? {
            let adapter = adapter.clone();
            let channel = channel.clone();
            let (card, buttons) = proposal_card(&lesson);
            let bot = self.bot.clone();
            tokio::spawn(async move {
                if adapter.announce(&channel, &card, &buttons).await
                    && let Err(error) = bot.store().lessons().mark_announced(lesson.name).await
                {
                    tracing::warn!("a proposal may be posted twice: {error:#}");
                }
            });
        }
        Ok(())
    }

    /// Reports each exchange once, though the press and the reason that follows it arrive as two ratings.
    fn report_unhelpful(&mut self, id: String) {
        if !self.reported_ratings.contains(&id) {
            self.tell(format!(
                "An answer was rated unhelpful: `/onlooker audit show {id}`"
            ));
            self.reported_ratings.push_front(id);
            self.reported_ratings.truncate(REMEMBERED_RATINGS);
        }
    }

    /// Tells the news if the topic was in another state before.
    async fn tell_if_changed(&mut self, topic: String, state: &str, news: String) {
        let setting = format!("alert:{topic}");
        let before = self.states.insert(topic, state.into());
        if before.as_deref() == Some(state) {
            return;
        }
        // If the store cannot say what was told, only bad news is told.
        let stored = self.store_state(&setting, state).await;
        if stored.unwrap_or(state != ALL_WELL) {
            self.tell(news);
        }
    }

    /// Returns whether this changed the stored state. It is stored so that a restart or another replica does not
    /// repeat an alert.
    async fn store_state(&self, setting: &str, state: &str) -> Result<bool> {
        let settings = self.bot.store().settings();
        if settings.get(setting).await?.unwrap_or_default() == state {
            return Ok(false);
        }
        settings.set(setting, state).await
    }

    fn tell(&self, news: String) {
        tracing::info!("{}", news.replace("**", ""));
        if let Some((adapter, channel)) = self.channel.clone() {
            tokio::spawn(async move { adapter.announce(&channel, &news, &[]).await });
        }
    }
}
