//! The admin's settings that the harness obeys. They can change while the bot runs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::access::Rule;
use crate::limits::{Budget, Limits};
use crate::scrub::Scrubber;
use crate::wording::{Phrase, Wording, format_wait};

/// One version of those settings. A running question keeps the version that it began with.
pub struct Policy {
    pub timezone: TimeZone,
    pub instructions: String,
    pub rules: Vec<Rule>,
    pub limits: Limits,
    pub wording: Wording,
    /// Whom a refusal says to ask.
    pub contact: Option<String>,
    pub scrubber: Scrubber,
    pub knowledge_folder: PathBuf,
    /// Whether there is anyone in chat or the console to verify answers and decide on proposals.
    pub has_admins: bool,
}

impl Policy {
    /// The day that token budgets are counted for.
    pub fn today(&self) -> String {
        self.timezone
            .to_datetime(Timestamp::now())
            .date()
            .to_string()
    }

    /// The audiences that the rules name.
    pub fn audiences(&self) -> Vec<String> {
        let named = self
            .rules
            .iter()
            .flat_map(|rule| &rule.knowledge)
            .filter(|name| *name != "*");
        BTreeSet::from_iter(named).into_iter().cloned().collect()
    }

    /// A phrase whose `{contact}` is whom to ask.
    pub fn say_with_contact(&self, phrase: Phrase) -> String {
        let contact = self
            .contact
            .clone()
            .unwrap_or_else(|| self.wording.say(Phrase::AnAdmin, &[]));
        self.wording.say(phrase, &[("contact", &contact)])
    }

    /// Says that a budget is used up, and when it starts afresh.
    pub(crate) fn say_spent(&self, budget: Budget) -> String {
        self.wording.say(
            budget.phrase(),
            &[("wait", &format_wait(self.until_midnight()))],
        )
    }

    fn until_midnight(&self) -> Duration {
        let now = Timestamp::now();
        let tomorrow = now.to_zoned_datetime(self.timezone.clone()).tomorrow();
        match tomorrow.and_then(|day| day.start_of_day()) {
            Ok(midnight) => midnight.timestamp().duration_since(now).unsigned_abs(),
            Err(_) => Duration::ZERO,
        }
    }
}
