//! Tells the log and the admin channel when something changes: once, and with no content.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use harness::Event;
use harness::platform::PlatformId;
use harness::store::Database;
use harness::store::allowances::Spending;
use jiff::Timestamp;
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::chat::adapter::{self, Adapter};
use crate::config::AdminConfig;
use crate::state::BotState;

const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const NEARLY_PERCENT: i64 = 80;
const MOST_NAMED: usize = 20;
const REMEMBERED_RATINGS: usize = 256;

pub struct Alerts {
    bot: Arc<BotState>,
    channel: Option<(Arc<dyn Adapter>, String)>,
    /// How long a server is down before it is news.
    patience: Duration,
    /// Each topic's state, as this process last saw it. Empty when all is well.
    states: HashMap<String, String>,
    rated: VecDeque<String>,
}

impl Alerts {
    pub fn new(
        admin: Option<&AdminConfig>,
        bot: Arc<BotState>,
        adapters: &[Arc<dyn Adapter>],
    ) -> Result<Self> {
        let reach = |channel: &PlatformId| {
            let adapter = adapter::for_platform(adapters, channel.platform)
                .map(|adapter| (adapter.clone(), channel.id.clone()));
            adapter.with_context(|| {
                format!(
                    "[admin] channel {:?} is not a channel id of a configured platform",
                    channel.id
                )
            })
        };
        let channel = admin
            .and_then(|admin| admin.channel.as_ref())
            .map(reach)
            .transpose()?;
        let patience = admin.map_or(AdminConfig::default().alert_after, |admin| {
            admin.alert_after
        });
        Ok(Self {
            bot,
            channel,
            patience,
            states: HashMap::new(),
            rated: VecDeque::new(),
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
                        self.unhelpful(id);
                    }
                }
            }
        }
    }

    async fn check(&mut self) {
        self.check_servers().await;
        self.check_disk().await;
        if let Err(error) = async { self.check_budgets().await.and(self.post_head().await) }.await {
            tracing::debug!("alerts cannot read the audit: {error:#}");
        }
    }

    async fn check_servers(&mut self) {
        let catalog = self.bot.harness().catalog();
        for server in &catalog.servers {
            let (name, topic) = (&server.name, format!("server:{}", server.name));
            let lasted = Timestamp::now().duration_since(server.since).unsigned_abs();
            if let Some(cause) = &server.down {
                if lasted >= self.patience {
                    self.note(
                        topic,
                        "down",
                        format!("The server **{name}** is down: {cause}."),
                    )
                    .await;
                }
                continue;
            }
            self.note(topic, "", format!("The server **{name}** is back."))
                .await;
            let held = catalog
                .tools
                .iter()
                .filter(|tool| tool.server == *name && tool.is_held());
            let held: Vec<_> = held
                .map(|tool| format!("`{}` ({})", tool.name.replace('`', "'"), tool.state))
                .collect();
            let news = match held.len() {
                0 => format!("No tool of **{name}** is held any more."),
                count => format!(
                    "Held on **{name}** until you run `onlooker tools approve`: {}{}",
                    held[..count.min(MOST_NAMED)].join(", "),
                    if count > MOST_NAMED { ", …" } else { "" }
                ),
            };
            self.note(format!("held:{name}"), &held.concat(), news)
                .await;
        }
    }

    async fn check_budgets(&mut self) -> Result<()> {
        let policy = self.bot.policy();
        let (today, limits) = (policy.today(), &policy.limits);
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
            self.note("budget".into(), &today, news).await;
        }
        if askers > 0 {
            let news = format!(
                "Askers past {NEARLY_PERCENT}% of their token budget today: {askers}. `/onlooker stats --since today` lists the busiest."
            );
            self.note("asker_budgets".into(), &format!("{today} {askers}"), news)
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
        let (free, size) = (
            disk.f_bavail.saturating_mul(disk.f_frsize),
            disk.f_blocks.saturating_mul(disk.f_frsize),
        );
        let low = (size / 20).min(2 << 30);
        // The gap between the two marks keeps a disk that hovers from being news twice.
        if free < low {
            let news = format!(
                "The audit's disk has {} MiB left. Once it is full, questions are refused.",
                free >> 20
            );
            self.note("disk".into(), "low", news).await;
        } else if free > 2 * low {
            self.note("disk".into(), "", "The audit's disk has room again.".into())
                .await;
        }
    }

    async fn post_head(&mut self) -> Result<()> {
        let today = self.bot.policy().today();
        if self.states.get("head") != Some(&today) {
            let head = self.bot.store().chain().head().await?;
            let news = format!(
                "The audit's head on {today}, for `onlooker audit verify --head`: `{head}`"
            );
            self.note("head".into(), &today, news).await;
        }
        Ok(())
    }

    /// A press and the reason that follows it are two ratings.
    fn unhelpful(&mut self, id: String) {
        if !self.rated.contains(&id) {
            self.tell(format!(
                "An answer was rated unhelpful: `/onlooker audit show {id}`"
            ));
            self.rated.push_front(id);
            self.rated.truncate(REMEMBERED_RATINGS);
        }
    }

    /// The store remembers what was told, so that a restart or another replica does not tell it again.
    async fn note(&mut self, topic: String, state: &str, news: String) {
        let name = format!("alert:{topic}");
        if self
            .states
            .insert(topic, state.into())
            .is_some_and(|before| before == state)
        {
            return;
        }
        let store = self.bot.store();
        let is_news = async {
            anyhow::Ok(
                store.settings().get(&name).await?.unwrap_or_default() != state
                    && store.settings().set(&name, state).await?,
            )
        };
        if is_news.await.unwrap_or(!state.is_empty()) {
            self.tell(news);
        }
    }

    fn tell(&self, news: String) {
        tracing::info!("{}", news.replace("**", ""));
        if let Some((adapter, channel)) = self.channel.clone() {
            tokio::spawn(async move { adapter.announce(&channel, &news).await });
        }
    }
}
