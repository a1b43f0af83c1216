//! Trying a platform's API again, for calls that only read.

use std::time::Duration;

use anyhow::{Result, anyhow};
use backon::{ExponentialBuilder, Retryable};
use tokio::time::Instant;

use super::SendError;

const FIRST_PAUSE_TO_CONNECT: Duration = Duration::from_millis(500);
const LONGEST_PAUSE_TO_CONNECT: Duration = Duration::from_secs(15);
/// The most that an asker is kept waiting for one of these calls.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const BRIEF_PAUSES_MS: [u64; 3] = [250, 1000, 2000];

/// Tries until it works, or until the platform refuses.
pub async fn retry_forever<T, F: Future<Output = Result<T, SendError>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE_TO_CONNECT)
        .with_max_delay(LONGEST_PAUSE_TO_CONNECT)
        .without_max_times();
    attempt
        .retry(pauses)
        .when(|error| {
            !matches!(
                error,
                SendError::BadContent(_) | SendError::Refused(_) | SendError::SignedOut(_)
            )
        })
        .adjust(|error, pause| error.asked_wait().or(pause))
        .notify(|error, pause| {
            if error.asked_wait().is_none() {
                tracing::warn!("cannot connect: {error}; trying again in {pause:?}");
            }
        })
        .await
        .map_err(|refusal| anyhow!("{refusal}"))
}

/// Rides out a short rate limit or outage, for a call that an asker is waiting on.
pub async fn retry_briefly<T, F: Future<Output = Result<T, SendError>>>(
    attempt: impl Fn() -> F,
) -> Result<T, SendError> {
    let give_up = Instant::now() + LONGEST_WAIT;
    attempt
        .retry(BRIEF_PAUSES_MS.map(Duration::from_millis).into_iter())
        .when(|error| matches!(error, SendError::RateLimited(_) | SendError::Uncertain(_)))
        .adjust(|error, pause| {
            let left = give_up.saturating_duration_since(Instant::now());
            error.asked_wait().or(pause).filter(|pause| *pause <= left)
        })
        .await
}
