//! `[[schedules]]`.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use harness::platform::PlatformId;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};

/// A question that the clock asks in a channel.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    #[serde(deserialize_with = "cron")]
    cron: Cron,
    pub question: String,
    pub channel: PlatformId,
}

impl Schedule {
    /// The latest run after `last` and up to `now`, so that missed runs collapse to one.
    pub fn due(&self, last: Timestamp, now: Timestamp, timezone: &TimeZone) -> Option<Timestamp> {
        let second = Timestamp::from_second(now.as_second())
            .ok()?
            .to_zoned_datetime(timezone.clone());
        let latest = self
            .cron
            .find_previous_occurrence(&second, true)
            .ok()?
            .timestamp();
        (latest > last).then_some(latest)
    }

    /// The key under which its last run is stored. Changing any part of a schedule makes it a new one.
    pub fn name(&self) -> String {
        let digest =
            Sha256::digest([self.cron.as_str(), &self.channel.id, &self.question].join("\n"));
        format!("schedule:{}", hex::encode(&digest[..8]))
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
    use jiff::SignedDuration;

    use super::*;

    /// The runs in London when the clock is read every `step` minutes for three days.
    fn runs(pattern: &str, from: &str, step: i64) -> Vec<String> {
        let schedule: Schedule = toml::from_str(&format!(
            "cron = '{pattern}'\nquestion = 'q'\nchannel = 'C'"
        ))
        .unwrap();
        let start = from.parse::<Timestamp>().unwrap();
        let london = TimeZone::get("Europe/London").unwrap();
        let mut last = start;
        let mut runs = Vec::new();
        for count in 0..=3 * 24 * 60 / step {
            let now = start + SignedDuration::from_mins(count * step);
            if let Some(due) = schedule.due(last, now, &london) {
                last = due;
                runs.push(due.to_string());
            }
        }
        runs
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
