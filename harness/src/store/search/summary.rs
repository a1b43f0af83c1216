//! The totals behind the statistics, kept for each hour.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Search;
use crate::exchange::{Exchange, Outcome};
use crate::model::Tokens;
use crate::store::sql::stored_time;
use crate::tools::LookupStatus;

/// Each latency bucket is this much wider than the one before.
const BUCKET_GROWTH: f64 = 1.1;

/// The totals of some ended exchanges. Two summaries can be merged into one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub outcomes: BTreeMap<String, i64>,
    pub tokens: Tokens,
    pub lookups: i64,
    pub failed_lookups: i64,
    /// How many answers fell in each bucket.
    latencies: BTreeMap<u8, i64>,
}

impl Summary {
    pub fn add(&mut self, exchange: &Exchange) {
        *self
            .outcomes
            .entry(exchange.outcome.to_string())
            .or_default() += 1;
        self.tokens += exchange.tokens;
        for lookup in &exchange.lookups {
            self.lookups += 1;
            if matches!(lookup.status, LookupStatus::Error | LookupStatus::Refused) {
                self.failed_lookups += 1;
            }
        }
        if exchange.outcome == Outcome::Answered {
            let bucket = (exchange.duration_ms.max(1) as f64)
                .log(BUCKET_GROWTH)
                .round() as u8;
            *self.latencies.entry(bucket).or_default() += 1;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (outcome, count) in &other.outcomes {
            *self.outcomes.entry(outcome.clone()).or_default() += count;
        }
        for (bucket, count) in &other.latencies {
            *self.latencies.entry(*bucket).or_default() += count;
        }
        self.tokens += other.tokens;
        self.lookups += other.lookups;
        self.failed_lookups += other.failed_lookups;
    }

    pub fn questions(&self) -> i64 {
        self.outcomes.values().sum()
    }

    /// Questions that the bot should have answered, and did not.
    pub fn failures(&self) -> i64 {
        [Outcome::Failed, Outcome::Unavailable]
            .iter()
            .filter_map(|outcome| self.outcomes.get(outcome.as_ref()))
            .sum()
    }

    /// The time within which this share of the answers came, to 5%.
    pub fn latency_ms(&self, share: f64) -> Option<i64> {
        let answers: i64 = self.latencies.values().sum();
        let wanted = (answers as f64 * share).ceil() as i64;
        let mut counted = 0;
        for (bucket, count) in &self.latencies {
            counted += count;
            if counted >= wanted {
                return Some(BUCKET_GROWTH.powi((*bucket).into()).round() as i64);
            }
        }
        None
    }
}

impl Search<'_> {
    /// The start and summary of each hour with questions in it, from the hour of `since` on.
    pub async fn hours(self, since: Timestamp) -> Result<Vec<(Timestamp, Summary)>> {
        self.catch_up(super::Pace::Shared).await?;
        let read =
            sqlx::query_as("SELECT hour, summary FROM tallies WHERE hour >= $1 ORDER BY hour");
        let rows: Vec<(String, String)> = read
            .bind(hour(&stored_time(since)))
            .fetch_all(&self.store.pool)
            .await?;
        let mut hours = Vec::new();
        for (hour, json) in rows {
            let start = format!("{hour}:00:00Z").parse()?;
            hours.push((start, serde_json::from_str(&json)?));
        }
        Ok(hours)
    }
}

/// A stored time's date and hour.
pub(super) fn hour(time: &str) -> &str {
    time.get(.."2027-01-02T11".len()).unwrap_or(time)
}
