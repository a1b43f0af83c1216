//! Asks each schedule's question when it is due, through the same path as any other question.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use harness::question::{Asker, Question, QuestionOptions, SCHEDULE_USER};
use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;

use crate::chat::adapter::{self, Adapter};
use crate::config::Schedule;
use crate::state::BotState;

/// The clock is read this often. A long sleep would miss a change of it.
const TICK: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// A last run further ahead than this was noted under a wrong clock.
const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(24);

/// One schedule, with the platform that it posts to.
pub struct ScheduleRunner {
    schedule: Schedule,
    bot: Arc<BotState>,
    adapter: Arc<dyn Adapter>,
}

/// The schedules that are running. They stop when it is dropped.
pub struct Schedules {
    bot: Arc<BotState>,
    adapters: Vec<Arc<dyn Adapter>>,
    running: JoinSet<()>,
}

impl Schedules {
    pub fn new(bot: Arc<BotState>, adapters: Vec<Arc<dyn Adapter>>) -> Self {
        Self {
            bot,
            adapters,
            running: JoinSet::new(),
        }
    }

    /// Fails if one of the schedules could never post.
    pub fn prepare(&self, schedules: &[Schedule]) -> Result<Vec<ScheduleRunner>> {
        schedules
            .iter()
            .map(|schedule| self.runner(schedule))
            .collect()
    }

    /// A run that is cut short here is taken up again, since each schedule's last run is in the store.
    pub async fn replace(&mut self, runners: Vec<ScheduleRunner>) {
        self.running.shutdown().await;
        for runner in runners {
            self.running.spawn(runner.run());
        }
    }

    fn runner(&self, schedule: &Schedule) -> Result<ScheduleRunner> {
        let channel = &schedule.channel;
        ensure!(
            !schedule.question.trim().is_empty(),
            "the schedule for {channel} has an empty question"
        );
        let adapter =
            adapter::for_platform(&self.adapters, channel.platform).with_context(|| {
                format!(
                    "a schedule posts to {channel}, but [{}] is not configured",
                    channel.platform
                )
            })?;
        Ok(ScheduleRunner {
            schedule: schedule.clone(),
            bot: self.bot.clone(),
            adapter: adapter.clone(),
        })
    }
}

impl ScheduleRunner {
    async fn run(self) {
        loop {
            let Err(error) = self.run_until_error().await;
            tracing::error!(
                "the schedule for {} will be tried again: {error:#}",
                self.schedule.channel
            );
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn run_until_error(&self) -> Result<Infallible> {
        let settings = self.bot.store().settings();
        let timezone = self.bot.policy().timezone.clone();
        let name = self.schedule.name();
        let mut last_run: Option<Timestamp> = settings
            .get(&name)
            .await?
            .and_then(|text| text.parse().ok());
        loop {
            let now = Timestamp::now();
            let reached = match last_run {
                Some(last) if last.duration_since(now) < MAX_AHEAD => {
                    let due = self.schedule.due(last, now, &timezone);
                    if let Some(due) = due {
                        // The store takes one question from each origin, whichever replica or restart asks it.
                        let question = self.question(format!("{name}:{due}"));
                        let adapter = self.adapter.clone();
                        // Once it is recorded it must be delivered, even if a reload stops this task.
                        tokio::spawn(async move { adapter.ask_in_channel(question).await })
                            .await??;
                    }
                    due
                }
                // A new schedule starts from now, with nothing to catch up on.
                _ => Some(now),
            };
            if let Some(time) = reached {
                settings.set(&name, &time.to_string()).await?;
                last_run = Some(time);
            }
            tokio::time::sleep(TICK).await;
        }
    }

    fn question(&self, origin: String) -> Question {
        let channel = &self.schedule.channel;
        Question {
            asker: Asker {
                platform: channel.platform,
                user: SCHEDULE_USER.into(),
                name: SCHEDULE_USER.into(),
                channel: channel.id.clone(),
                ..Asker::default()
            },
            conversation: origin.clone(),
            origin,
            text: self.schedule.question.clone(),
            options: QuestionOptions {
                opens: true,
                scheduled: true,
                ..QuestionOptions::default()
            },
            needs_reply: true,
            ..Question::default()
        }
    }
}
