//! The admin's settings that can change while the bot runs.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::admit::access::Rule;
use crate::admit::limits::Limits;
use crate::model::Prices;
use crate::offer::Offers;
use crate::scrub::Scrubber;
use crate::wording::Wording;

pub struct Policy {
    pub timezone: TimeZone,
    pub instructions: String,
    pub rules: Vec<Rule>,
    pub limits: Limits,
    pub wording: Wording,
    pub link_hosts: Vec<String>,
    /// Whom a refusal says to ask.
    pub contact: Option<String>,
    pub admins: Vec<String>,
    /// Where admins find the console, if it is served.
    pub console_url: Option<String>,
    pub prices: Option<Prices>,
    pub scrubber: Scrubber,
    pub offers: Offers,
}

impl Policy {
    /// The day that token budgets are counted for.
    pub fn today(&self) -> String {
        self.timezone
            .to_datetime(Timestamp::now())
            .date()
            .to_string()
    }

    /// A phrase whose `{contact}` is whom to ask.
    pub fn referral(&self, key: &'static str) -> String {
        let contact = self
            .contact
            .clone()
            .unwrap_or_else(|| self.wording.say("an_admin", &[]));
        self.wording.say(key, &[("contact", &contact)])
    }
}
