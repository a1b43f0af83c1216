//! Takes a question from an adapter: records it, acknowledges it, and has its reply posted.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use backon::Retryable;
use harness::Ticket;
use harness::keyed_queue::QueueGuard;
use harness::question::Question;
use harness::wording::Phrase;
use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::commands;
use super::reply::{Driver, Surface};

/// Rides out a moment's outage of the store, within the 3 s that platforms allow for an acknowledgement.
const RECORDING_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(1000)];

/// A store that took this long to fail is not tried again, since the asker is waiting.
const QUICK_FAILURE: Duration = Duration::from_secs(2);
/// For this long after a slow failure, questions are turned away at once. Those that stood in line behind it would
/// otherwise each wait as long again.
const SLOW_FAILURE_LASTS: Duration = Duration::from_secs(3);

const MAX_TURNED_AWAY: u64 = 10_000;
/// Slack's last redelivery comes after about six minutes.
const TURNED_AWAY_FOR: Duration = Duration::from_mins(10);

/// What is remembered of the questions that could not be recorded.
pub(super) struct TurnedAway {
    /// By each one's origin, whether its asker has been told yet.
    is_told: Cache<String, bool>,
    slow_failure_at: Mutex<Option<Instant>>,
}

impl Default for TurnedAway {
    fn default() -> Self {
        Self {
            is_told: Cache::builder()
                .max_capacity(MAX_TURNED_AWAY)
                .time_to_live(TURNED_AWAY_FOR)
                .build(),
            slow_failure_at: Mutex::default(),
        }
    }
}

/// Whether the platform sends a question again if it is not acknowledged.
#[derive(Clone, Copy, PartialEq)]
pub enum Redelivery {
    Yes,
    No,
}

/// Records a question, acknowledges it and starts its reply. A message with no text gets help, and is not recorded.
///
/// `place` holds up the conversation's later questions, and is given up once this one is recorded or turned away.
pub async fn take<S: Surface>(
    driver: &Arc<Driver<S>>,
    question: Question,
    to: S::Address,
    redelivery: Redelivery,
    place: Option<QueueGuard>,
    acknowledge: impl Future<Output = ()>,
) {
    if question.text.trim().is_empty() {
        drop(place);
        acknowledge.await;
        offer_help(driver, question, to).await;
        return;
    }
    let is_told = &driver.turned_away.is_told;
    // An asker who hears that their question was not taken must not get an answer to it as well.
    if let Some(has_heard) = is_told.get(&question.origin) {
        if has_heard {
            acknowledge.await;
        }
        return;
    }
    let error = match record(driver, &question, &to).await {
        Ok(ticket) => {
            drop(place);
            acknowledge.await;
            if let Some(ticket) = ticket {
                driver.deliver(ticket);
            }
            return;
        }
        Err(error) => error,
    };
    let origin = question.origin;
    if !is_told.entry_by_ref(&origin).or_insert(false).is_fresh() {
        return;
    }
    drop(place);
    tracing::error!("a question was turned away: {error:#}");
    driver.harness().note_turned_away(question.asker.platform);
    let notice = driver.policy().wording.say(Phrase::NotRecorded, &[]);
    if redelivery == Redelivery::No {
        // A command takes a reply only once it is acknowledged.
        acknowledge.await;
        driver.say_once(origin, to, notice);
    } else if driver.tell(to, &notice).await {
        is_told.insert(origin, true);
        acknowledge.await;
    } else {
        is_told.invalidate(&origin);
    }
}

async fn record<S: Surface>(
    driver: &Driver<S>,
    question: &Question,
    to: &S::Address,
) -> Result<Option<Ticket>> {
    let slow_failure_at = &driver.turned_away.slow_failure_at;
    let has_just_failed = slow_failure_at
        .lock()
        .is_some_and(|time| time.elapsed() < SLOW_FAILURE_LASTS);
    ensure!(!has_just_failed, "the audit database has just failed");

    let started = Instant::now();
    let attempt = || driver.record(question.clone(), to);
    let recorded = attempt
        .retry(RECORDING_PAUSES.into_iter())
        .when(|_| started.elapsed() < QUICK_FAILURE)
        .await;
    if recorded.is_err() && started.elapsed() >= QUICK_FAILURE {
        *slow_failure_at.lock() = Some(Instant::now());
    }
    recorded
}

/// As [`take`], for a caller that will try again if the question cannot be recorded.
pub async fn try_take<S: Surface>(
    driver: &Arc<Driver<S>>,
    question: Question,
    to: S::Address,
) -> Result<()> {
    if let Some(ticket) = driver.record(question, &to).await? {
        driver.deliver(ticket);
    }
    Ok(())
}

async fn offer_help<S: Surface>(driver: &Arc<Driver<S>>, question: Question, to: S::Address) {
    let asker = &question.asker;
    let has_attachments = question.options.attachments > 0;
    // The rate limits do not cover help, so a flood of bare mentions is held to one reply a minute here.
    let minute = jiff::Timestamp::now().as_second() / 60;
    let flood_key = format!(
        "help {} {} {has_attachments} {minute}",
        asker.user, asker.channel
    );
    if question.needs_reply || asker.private || driver.is_first_time(flood_key) {
        let help = commands::help(driver.bot(), asker, has_attachments).await;
        driver.say_once(question.origin, to, help);
    }
}
