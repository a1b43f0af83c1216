//! `[[schedules]]`: questions that the clock asks, through the same path as any other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use harness::Harness;
use harness::question::{Asker, Question, Terms};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};

use crate::adapter::{
    Adapter, {self},
};

/// The clock is read this often. A long sleep would miss a change of it.
const TICK: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// A last run further ahead than this was noted under a wrong clock.
const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    #[serde(deserialize_with = "cron")]
    cron: Cron,
    question: String,
    pub channel: String,
}

impl Schedule {
    /// Fails at once if the schedule could never post.
    pub fn start(
        &self,
        harness: &Arc<Harness>,
        adapters: &[Arc<dyn Adapter>],
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        anyhow::ensure!(
            !self.question.trim().is_empty(),
            "the schedule for {} has an empty question",
            self.channel
        );
        let adapter = adapter::for_channel(adapters, &self.channel).with_context(|| {
            format!(
                "a schedule posts to {}, but [{}] is not configured",
                self.channel,
                adapter::platform_of(&self.channel)
            )
        })?;
        let (schedule, harness, adapter) = (self.clone(), harness.clone(), adapter.clone());
        Ok(async move {
            loop {
                let Err(error) = schedule.keep(&harness, &*adapter).await;
                tracing::error!(
                    "the schedule for {} will be tried again: {error:#}",
                    schedule.channel
                );
                tokio::time::sleep(RETRY_AFTER).await;
            }
        })
    }

    async fn keep(
        &self,
        harness: &Harness,
        adapter: &dyn Adapter,
    ) -> Result<std::convert::Infallible> {
        let (store, timezone) = (&harness.store, harness.policy().timezone.clone());
        let name = self.name();
        let mut last: Option<Timestamp> = store
            .setting(&name)
            .await?
            .and_then(|text| text.parse().ok());
        loop {
            let now = Timestamp::now();
            let reached = match last.filter(|last| last.duration_since(now) < MAX_AHEAD) {
                // A new schedule starts from now, with nothing to catch up on.
                None => Some(now),
                Some(last) => {
                    let due = self.due(last, now, &timezone);
                    if let Some(due) = due {
                        // The store takes one question from each origin, whichever replica or restart asks it.
                        adapter
                            .ask_in_channel(self.question(adapter, format!("{name}:{due}")))
                            .await?;
                    }
                    due
                }
            };
            if let Some(time) = reached {
                store.set(&name, &time.to_string()).await?;
                last = reached;
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// The latest run after `last` and up to `now`, so that missed runs collapse to one.
    fn due(&self, last: Timestamp, now: Timestamp, timezone: &TimeZone) -> Option<Timestamp> {
        let second = Timestamp::from_second(now.as_second())
            .ok()?
            .to_zoned_datetime(timezone.clone());
        Some(
            self.cron
                .find_previous_occurrence(&second, true)
                .ok()?
                .timestamp(),
        )
        .filter(|due| *due > last)
    }

    /// Changing any part makes it another schedule.
    fn name(&self) -> String {
        let digest = Sha256::digest([self.cron.as_str(), &self.channel, &self.question].join("\n"));
        format!("schedule:{}", hex::encode(&digest[..8]))
    }

    fn question(&self, adapter: &dyn Adapter, origin: String) -> Question {
        let (user, channel) = ("schedule".to_owned(), self.channel.clone());
        Question {
            asker: Asker {
                platform: adapter.platform(),
                name: user.clone(),
                user,
                channel,
                ..Asker::default()
            },
            conversation: origin.clone(),
            origin,
            text: self.question.clone(),
            terms: Terms {
                opens: true,
                scheduled: true,
                ..Terms::default()
            },
            needs_reply: true,
            ..Question::default()
        }
    }
}

/// A pattern that names its hours runs once on the days that the clocks change, as in the system's cron.
fn cron<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cron, D::Error> {
    let text = String::deserialize(deserializer)?;
    let parsed = CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build()
        .parse(&text);
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    let runs = parsed.and_then(|cron| cron.find_next_occurrence(&now, true).map(|_| cron));
    runs.map_err(|error| {
        serde::de::Error::custom(format!(
            "the cron pattern {text:?} is not valid, or never comes due: {error}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs in London when the clock is read every `step` minutes for three days.
    fn runs(pattern: &str, from: &str, step: i64) -> Vec<String> {
        let schedule: Schedule = toml::from_str(&format!(
            "cron = '{pattern}'\nquestion = 'q'\nchannel = 'C'"
        ))
        .unwrap();
        let (start, london) = (
            from.parse::<Timestamp>().unwrap(),
            TimeZone::get("Europe/London").unwrap(),
        );
        let mut last = start;
        let readings =
            (0..=3 * 24 * 60 / step).map(|count| start + SignedDuration::from_mins(count * step));
        readings
            .filter_map(|now| schedule.due(last, now, &london).inspect(|due| last = *due))
            .map(|due| due.to_string())
            .collect()
    }

    #[test]
    fn an_hour_that_is_skipped_or_repeated_runs_once() {
        let spring = [
            "2027-03-27T01:30:00Z",
            "2027-03-28T01:00:00Z",
            "2027-03-29T00:30:00Z",
        ];
        assert_eq!(runs("30 1 * * *", "2027-03-27T00:00:00Z", 10), spring);
        let autumn = [
            "2027-10-30T00:30:00Z",
            "2027-10-31T00:30:00Z",
            "2027-11-01T01:30:00Z",
        ];
        assert_eq!(runs("30 1 * * *", "2027-10-30T00:00:00Z", 10), autumn);
    }

    #[test]
    fn missed_runs_collapse_to_the_latest() {
        assert_eq!(
            runs("0 9 * * *", "2027-01-04T00:00:00Z", 3 * 24 * 60),
            ["2027-01-06T09:00:00Z"]
        );
    }
}
