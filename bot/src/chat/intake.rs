//! Takes a question from an adapter: records it, acknowledges it, and has its reply posted.

use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use harness::question::Question;
use harness::wording::Phrase;

use super::commands;
use super::reply::{Driver, Surface};

/// Rides out a moment's outage of the store, within the 3 s that platforms allow for an acknowledgement.
const RECORDING_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(1000)];

/// Records a question, acknowledges it and starts its reply. A message with no text gets help, and is not recorded.
pub async fn take<S: Surface>(
    driver: &Arc<Driver<S>>,
    question: Question,
    to: S::Address,
    acknowledge: impl Future<Output = ()>,
) {
    if question.text.trim().is_empty() {
        acknowledge.await;
        offer_help(driver, question, to).await;
        return;
    }
    let record = || driver.record(question.clone(), &to);
    let recorded = record.retry(RECORDING_PAUSES.into_iter()).await;
    acknowledge.await;
    match recorded {
        Ok(Some(ticket)) => driver.deliver(ticket),
        Ok(None) => {}
        Err(error) => {
            tracing::error!("a question was turned away: {error:#}");
            let notice = driver.policy().wording.say(Phrase::NotRecorded, &[]);
            driver.say_once(question.origin, to, notice);
        }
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
