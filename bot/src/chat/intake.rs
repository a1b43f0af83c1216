//! Takes a question from an adapter: records it, acknowledges it, and has its reply posted.

use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use harness::question::Question;
use harness::wording::Phrase;
use tokio::time::Instant;

use super::commands;
use super::reply::{Driver, Surface};

/// Rides out a moment's outage of the store, within the 3 s that platforms allow for an acknowledgement.
const RECORDING_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(1000)];

/// A store that took this long to fail is not tried again, since the asker is waiting.
const QUICK_FAILURE: Duration = Duration::from_secs(2);

/// Whether the platform sends a question again if it is not acknowledged.
#[derive(Clone, Copy, PartialEq)]
pub enum Redelivery {
    Yes,
    No,
}

/// Records a question, acknowledges it and starts its reply. A message with no text gets help, and is not recorded.
pub async fn take<S: Surface>(
    driver: &Arc<Driver<S>>,
    question: Question,
    to: S::Address,
    redelivery: Redelivery,
    acknowledge: impl Future<Output = ()>,
) {
    if question.text.trim().is_empty() {
        acknowledge.await;
        offer_help(driver, question, to).await;
        return;
    }
    let started = Instant::now();
    let record = || driver.record(question.clone(), &to);
    let recording = record
        .retry(RECORDING_PAUSES.into_iter())
        .when(|_| started.elapsed() < QUICK_FAILURE);
    let error = match recording.await {
        Ok(ticket) => {
            acknowledge.await;
            if let Some(ticket) = ticket {
                driver.deliver(ticket);
            }
            return;
        }
        Err(error) => error,
    };
    tracing::error!("a question was turned away: {error:#}");
    driver.harness().note_turned_away(question.asker.platform);
    let notice = driver.policy().wording.say(Phrase::NotRecorded, &[]);
    if redelivery == Redelivery::No {
        // A command takes a reply only once it is acknowledged.
        acknowledge.await;
        driver.say_once(question.origin, to, notice);
    } else if driver.tell_once(question.origin, to, &notice).await {
        acknowledge.await;
    }
}

/// As [`take`], for a caller that will try again if the question cannot be recorded.
pub async fn try_take<S: Surface>(
    driver: &Arc<Driver<S>>,
    question: Question,
    to: S::Address,
) -> anyhow::Result<()> {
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
