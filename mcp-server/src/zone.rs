//! The time zone that queries run in.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

/// The key in a tool's `_meta` that names its zone, so that a host can compare it with its own.
pub(crate) const META_KEY: &str = "onlooker/timezone";

/// What `stored_in` calls the zone that queries run in.
pub(crate) const LOCAL: &str = "local";

/// A time zone with a name that every engine knows.
#[derive(Clone)]
pub(crate) struct NamedZone {
    pub name: String,
    pub zone: TimeZone,
}

impl NamedZone {
    /// The configured zone, or else the machine's. A bot that starts the server passes its own as `TZ`.
    pub fn find(configured: Option<&str>) -> Result<Self> {
        let zone = match configured {
            Some(name) => TimeZone::get(name).ok().with_context(|| {
                format!("timezone {name:?} is unknown; use a name such as \"Europe/London\"")
            })?,
            None => TimeZone::try_system().unwrap_or(TimeZone::UTC),
        };
        let now = Timestamp::now();
        let is_utc = zone.to_offset(now) == Offset::UTC && zone.following(now).next().is_none();
        let name = match zone.iana_name() {
            // A tool's definition holds the name, and must not differ between machines that spell it differently.
            Some("Etc/UTC") => "UTC",
            Some(name) => name,
            None => {
                ensure!(
                    is_utc,
                    "this machine's time zone has no name; set `timezone` to one such as \"Europe/London\""
                );
                "UTC"
            }
        };
        Ok(Self {
            name: name.to_owned(),
            zone,
        })
    }
}

/// The name of the configured zone, or else of the machine's.
pub fn zone_name(configured: Option<&str>) -> Result<String> {
    Ok(NamedZone::find(configured)?.name)
}
