//! `[limits]`: the per-user rate, the token budgets and the bounds on one question.

use std::cell::Cell;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use governor::clock::{Clock, FakeRelativeClock};
use governor::middleware::StateInformationMiddleware;
use governor::nanos::Nanos;
use governor::state::{NotKeyed, StateStore};
use governor::{Quota, RateLimiter};
use jiff::Timestamp;
use serde::Deserialize;

use crate::wording::Phrase;

pub const MAX_QUESTION_CHARS: usize = 16_000;
/// How far the clocks of replicas may differ.
const CLOCK_MARGIN: Duration = Duration::from_mins(1);

/// The `[limits]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub questions_per_user: Rate,
    pub daily_tokens_per_user: i64,
    pub daily_tokens: i64,
    pub concurrent: NonZeroUsize,
    /// How many more may wait for a slot.
    pub queue: usize,
    pub rounds: NonZeroUsize,
    #[serde(deserialize_with = "settings::duration")]
    pub deadline: Duration,
}

/// How many questions one user may ask in a period, written as `30/hour`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate(Quota);

/// What is left after a question was let through.
pub struct Taken {
    /// The limiter's new state, to be stored.
    pub state: i64,
    /// How many more questions could be asked at once.
    pub left: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            questions_per_user: Rate(Quota::per_hour(const { NonZeroU32::new(30).unwrap() })),
            daily_tokens_per_user: 2_000_000,
            daily_tokens: 50_000_000,
            concurrent: const { NonZeroUsize::new(256).unwrap() },
            queue: 2048,
            rounds: const { NonZeroUsize::new(12).unwrap() },
            deadline: Duration::from_secs(180),
        }
    }
}

/// Tokens billed today.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub by_asker: i64,
    pub by_everyone: i64,
}

/// One of the daily caps on tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Team,
    Asker,
}

impl Budget {
    pub fn phrase(self) -> Phrase {
        match self {
            Self::Team => Phrase::BudgetSpent,
            Self::Asker => Phrase::UserBudgetSpent,
        }
    }
}

impl Limits {
    /// The budget that is used up, if one is.
    pub fn spent_budget(&self, spent: Spent, has_own_limits: bool) -> Option<Budget> {
        if spent.by_everyone >= self.daily_tokens {
            Some(Budget::Team)
        } else if has_own_limits && spent.by_asker >= self.daily_tokens_per_user {
            Some(Budget::Asker)
        } else {
            None
        }
    }
}

impl Rate {
    /// Takes one question from a stored `state`, or says how long to wait.
    pub fn take(self, state: i64, now: Timestamp) -> Result<Taken, Duration> {
        // No clock that is right could have left the state further ahead than a whole allowance.
        let furthest = now.as_duration().unsigned_abs()
            + 2 * self.0.burst_size_replenished_in()
            + CLOCK_MARGIN;
        let state = if u128::from(state.unsigned_abs()) > furthest.as_nanos() {
            0
        } else {
            state
        };
        let row = StoredRateState(Cell::new(Nanos::new(state.unsigned_abs())));
        // governor counts from its clock's zero. Making that 1970 lets the state outlive the process.
        let clock = FakeRelativeClock::default();
        let limiter =
            RateLimiter::<_, _, _, StateInformationMiddleware>::new(self.0, row, clock.clone());
        clock.advance(now.as_duration().unsigned_abs());
        let left = limiter
            .check()
            .map_err(|refusal| refusal.wait_time_from(clock.now()))?
            .remaining_burst_capacity();
        Ok(Taken {
            state: limiter.into_state_store().0.get().as_u64().cast_signed(),
            left,
        })
    }

    /// How many questions could be asked now.
    pub fn left(self, state: i64, now: Timestamp) -> u32 {
        self.take(state, now).map_or(0, |taken| taken.left + 1)
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match parse_quota(&text) {
            Some(quota) => Ok(Self(quota)),
            None => Err(format!(
                "{text:?} is not a rate: write N/second, N/minute, N/hour or N/day, with N above 0"
            )),
        }
    }
}

fn parse_quota(text: &str) -> Option<Quota> {
    let (count, unit) = text.split_once('/')?;
    let count: NonZeroU32 = count.trim().replace('_', "").parse().ok()?;
    let period = match unit.trim() {
        "second" => Duration::from_secs(1),
        "minute" => Duration::from_mins(1),
        "hour" => Duration::from_hours(1),
        "day" => Duration::from_hours(24),
        _ => return None,
    };
    Some(Quota::with_period(period / count.get())?.allow_burst(count))
}

/// governor's state, as read from the asker's row. The store's write lock guards it.
struct StoredRateState(Cell<Nanos>);

impl StateStore for StoredRateState {
    type Key = NotKeyed;

    fn measure_and_replace<T, F, E>(&self, _: &NotKeyed, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let stored = self.0.get();
        let is_new_asker = stored.as_u64() == 0;
        let (verdict, state) = decide(if is_new_asker { None } else { Some(stored) })?;
        self.0.set(state);
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_may_come_at_once_and_then_one_refills_at_a_time() {
        let rate = Rate::try_from("3/hour".to_owned()).unwrap();
        let now: Timestamp = "2027-01-02T11:00:00Z".parse().unwrap();
        assert_eq!(rate.left(0, now), 3);
        let state = (0..3).fold(0, |state, _| rate.take(state, now).ok().unwrap().state);

        assert_eq!(rate.take(state, now).err(), Some(Duration::from_secs(1200)));
        assert_eq!(rate.left(state, now + Duration::from_secs(1200)), 1);
        assert_eq!(rate.left(state, now + Duration::from_secs(99_999)), 3);
    }

    #[test]
    fn a_question_under_a_fast_clock_does_not_bar_its_asker() {
        let rate = Rate::try_from("3/hour".to_owned()).unwrap();
        let now: Timestamp = "2027-01-02T11:00:00Z".parse().unwrap();
        let state = rate
            .take(0, now + Duration::from_hours(30 * 24))
            .ok()
            .unwrap()
            .state;

        assert_eq!(rate.left(state, now), 3);
    }

    #[test]
    fn a_bad_rate_is_refused() {
        for text in ["0/hour", "30", "30/week", "-1/day", "4000000000/second"] {
            assert!(Rate::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
