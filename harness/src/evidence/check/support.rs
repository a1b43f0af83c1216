//! Looks one figure up in the facts.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::evidence::Source;
use crate::evidence::facts::{Fact, Facts, Role};
use crate::evidence::figure::{Clock, Day, Figure, Hedge, Meaning, Quantity, Unit};
use crate::evidence::fixed::{
    Fixed, ONE, {self},
};

#[derive(Clone, Copy)]
pub struct Support<'a> {
    pub sources: &'a [Source],
    pub zones: &'a [TimeZone],
}

/// A fact that supports a number.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub source: &'a Source,
    pub fact: Fact,
    pub written: Quantity,
    /// The fact's value in the unit that the answer uses.
    pub exact: Fixed,
}

impl<'a> Support<'a> {
    pub fn holds(self, figure: &Figure) -> bool {
        let holds = |meaning: &Meaning| match meaning {
            Meaning::Number(quantity) => {
                self.matches(*quantity, figure.hedge).next().is_some()
                    || (figure.hedge == Hedge::Rank
                        && quantity.unit == Unit::None
                        && self.has_rows(quantity.value))
            }
            Meaning::Ordinal(place) => self.has_place(*place),
            Meaning::Date(day) => self.has_day(*day),
            Meaning::Time(clock) => self.has_clock(*clock),
            Meaning::Instant(instant) => self.facts().any(|facts| facts.instants.contains(instant)),
            Meaning::Name(name) => self.has_name(name),
        };
        figure.meanings.iter().any(holds)
            || (!figure.parts.is_empty() && figure.parts.iter().all(|part| self.holds(part)))
    }

    pub fn matches(self, written: Quantity, hedge: Hedge) -> impl Iterator<Item = Match<'a>> {
        let (low, high) = bounds(written, hedge);
        // The factor, as a fraction, from the written unit to the one that a fact may be in.
        let other = match written.unit {
            Unit::Percent | Unit::Minor => Some((1, 100)),
            Unit::Measure(_, size) => Some((i128::from(size), 1)),
            _ => None,
        };
        let ways = [(false, (1, 1))]
            .into_iter()
            .chain(other.map(|factor| (true, factor)));
        ways.flat_map(move |(converted, (times, over))| {
            let [low, high] = [low, high].map(|bound| bound.saturating_mul(times) / over);
            self.sources.iter().flat_map(move |source| {
                let facts = source.facts.between(low, high).iter();
                (facts.filter(move |fact| fits(fact, written, hedge, converted))).map(move |fact| {
                    Match {
                        source,
                        fact: *fact,
                        written,
                        exact: fact.value / times * over,
                    }
                })
            })
        })
    }

    pub fn facts(self) -> impl Iterator<Item = &'a Facts> {
        self.sources.iter().map(|source| &source.facts)
    }

    /// `the top 3` needs three rows or more.
    fn has_rows(self, rows: Fixed) -> bool {
        rows <= 20 * ONE
            && self.facts().any(|facts| {
                facts
                    .between(rows, Fixed::MAX)
                    .iter()
                    .any(|fact| fact.role == Role::Count)
            })
    }

    /// A low rank, a rank among the rows, or a day of the month.
    fn has_place(self, place: i64) -> bool {
        let among = |facts: &Facts| {
            facts
                .between(Fixed::from(place) * ONE, 40 * ONE)
                .iter()
                .any(|fact| fact.role == Role::Count)
                && facts.days.is_empty()
        };
        place <= 4
            || self.facts().any(|facts| {
                among(facts) || facts.days.iter().any(|day| day.day == Some(place as i8))
            })
    }

    fn has_day(self, written: Day) -> bool {
        let same = |known: &Day| {
            let ends_month = written.day == Some(1)
                || written
                    .date()
                    .is_some_and(|date| date == date.last_of_month());
            known.month == written.month
                && (known.year == written.year || known.year.is_none() || written.year.is_none())
                && (known.day == written.day
                    || written.day.is_none()
                    || (known.day.is_none() && ends_month))
        };
        // `March 2026`, from a year and a month that stand apart.
        let by_year = || {
            let mut lookups = self.sources.iter().filter(|source| source.looked_up);
            written.day.is_none()
                && lookups.all(|source| source.facts.days.is_empty())
                && written
                    .year
                    .is_some_and(|year| self.has_exactly(year.into()))
        };
        self.facts().any(|facts| facts.days.iter().any(same))
            || by_year()
            || self.local_times().any(|local| same(&local.date().into()))
    }

    fn has_clock(self, written: Clock) -> bool {
        let minutes = |clock: Clock| i32::from(clock.hour) * 60 + i32::from(clock.minute);
        let same = |known: Clock| match written.second {
            Some(second) => {
                minutes(known) == minutes(written) && known.second.unwrap_or(0) == second
            }
            None => {
                minutes(known) == minutes(written)
                    || (known.second >= Some(30) && minutes(known) + 1 == minutes(written))
            }
        };
        // `{"hour": 14}` is the hour from 14:00 to 15:00.
        let by_hour = |facts: &Facts| {
            let hour = Fixed::from(written.hour) * ONE;
            written.minute == 0
                && facts.clocks.is_empty()
                && facts
                    .between(hour - ONE, hour)
                    .iter()
                    .any(|fact| fact.role == Role::Label)
        };
        self.facts()
            .any(|facts| facts.clocks.iter().copied().any(same) || by_hour(facts))
            || self.local_times().any(|local| same(local.time().into()))
    }

    fn has_name(self, name: &str) -> bool {
        if self.facts().any(|facts| {
            facts
                .names
                .binary_search_by(|known| known.as_str().cmp(name))
                .is_ok()
        }) {
            return true;
        }
        let known = || self.facts().flat_map(|facts| &facts.names);
        fn core(name: &str) -> impl Iterator<Item = char> {
            name.strip_prefix('v')
                .unwrap_or(name)
                .chars()
                .filter(|sign| !matches!(sign, '-' | '_'))
        }
        // The start of a hash, or one end of a longer name: `W52` of `2026-W52`.
        let is_part = |whole: &str| {
            let rest = whole.strip_prefix(name).or(whole.strip_suffix(name));
            rest.is_some_and(|rest| {
                (name.len() >= 7
                    && (whole.len() >= 20 || (is_hex(whole) && whole.starts_with(name))))
                    || rest.starts_with(['-', '_'])
                    || rest.ends_with(['-', '_'])
            })
        };
        if known().any(|known| core(known).eq(core(name)) || is_part(known)) {
            return true;
        }
        let letters = |name: &'_ str| {
            core(name)
                .filter(|sign| !sign.is_ascii_digit())
                .collect::<String>()
        };
        let family = letters(name);
        if known().any(|known| {
            core(known)
                .filter(|sign| !sign.is_ascii_digit())
                .eq(family.chars())
        }) {
            return false;
        }
        // With none of its kind in the data, `B2B` and `Q3` are words, and `INV-1042` is invoice 1042.
        let runs = || {
            name.split(|sign: char| !sign.is_ascii_digit())
                .filter(|run| !run.is_empty())
        };
        let is_word =
            runs().map(str::len).sum::<usize>() <= 2 && name.contains(char::is_alphabetic);
        let has = |run: &str| {
            run.parse().is_ok_and(|number| {
                self.has_exactly(number)
                    || (family == "fy" && self.has_exactly(number % 100 + 2000))
            })
        };
        is_word || STANDARDS.contains(&family.as_str()) || runs().all(has)
    }

    fn has_exactly(self, number: i64) -> bool {
        let value = Fixed::from(number) * ONE;
        self.facts()
            .any(|facts| !facts.between(value, value).is_empty())
    }

    fn local_times(self) -> impl Iterator<Item = DateTime> {
        let instants = self.facts().flat_map(|facts| &facts.instants);
        instants.flat_map(move |instant| self.zones.iter().map(|zone| zone.to_datetime(*instant)))
    }
}

/// Letters of names such as `SHA-256`, which are vocabulary and not data.
const STANDARDS: [&str; 7] = ["sha", "iso", "rfc", "aes", "utf", "p.", "fy"];

/// Hexadecimal, with a letter after a digit: `3fa9c21be07d` is a hash, and `ab1234567` a serial number.
fn is_hex(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_hexdigit())
        && name
            .trim_start_matches(char::is_alphabetic)
            .contains(char::is_alphabetic)
}

/// The true values that may be written so.
pub fn bounds(written: Quantity, hedge: Hedge) -> (Fixed, Fixed) {
    let Quantity { value, step, .. } = written;
    let mut round = step;
    while step >= ONE && value > 0 && value % (round * 10) == 0 {
        round *= 10;
    }
    // A plain `0` means none.
    let half = if value == 0 && step == ONE && written.unit == Unit::None {
        0
    } else {
        step / 2
    };
    let reach = round.min(value / 4).max(half);
    let slack = match hedge {
        Hedge::Over => return (value - half, value + reach),
        Hedge::Under => return (value - reach, value + half),
        // `about 350` may be to the nearest fifty.
        Hedge::About if value % (round * 5) == 0 && value < round * 100 && step >= ONE => {
            (round * 5 / 2)
                .min(value / 30)
                .max((round / 2).min(value / 8))
        }
        Hedge::About => (round / 2).min(value / 8),
        // With no hedge, `1,300` may be rounded, but `410` and `2,000` claim every digit.
        _ if round >= step * 100
            && value >= round * 10
            && fixed::whole(value, 1900..=2100).is_none() =>
        {
            round / 2
        }
        _ => half,
    };
    (value - slack.max(half), value + slack.max(half))
}

fn fits(fact: &Fact, written: Quantity, hedge: Hedge, converted: bool) -> bool {
    let allowed = match fact.role {
        Role::Label => {
            !converted
                && fact.value == written.value
                && (written.unit != Unit::Money || fact.value > 2100 * ONE)
        }
        Role::Count => {
            !converted && !matches!(written.unit, Unit::Money | Unit::Percent | Unit::Minor)
        }
        // `the last 30 days` restates a filter, and `30 visitors` does not.
        Role::Filter => {
            let restates =
                hedge != Hedge::None || matches!(written.unit, Unit::Measure(..) | Unit::Percent);
            restates && hedge != Hedge::About && (converted || fact.value == written.value)
        }
        Role::Converted => converted,
        Role::Value | Role::Sum => true,
    };
    allowed
        && match (written.unit, fact.unit, converted) {
            (Unit::Measure(dimension, _), unit, true) => unit == Unit::Measure(dimension, 1),
            (Unit::Minor, unit, true) => matches!(unit, Unit::Money | Unit::None),
            (_, unit, true) => unit == Unit::None,
            (unit, Unit::Minor, _) => unit == Unit::Minor,
            // `3,900 errors` is no rounding of 3875 ms.
            (Unit::None, Unit::Measure(..), _) => {
                (fact.value - written.value).abs() <= written.step / 2
            }
            (Unit::None, _, _) | (_, Unit::None, _) => true,
            (written, known, _) => written == known,
        }
}
