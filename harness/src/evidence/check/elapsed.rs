//! The lengths of time between the dates and times of an answer.

use jiff::civil::Date;

use super::claims::Claim;
use crate::evidence::figure::{DAY, Meaning, SECOND, Unit};

/// How many figures on each side are looked at.
const WINDOW: usize = 4;
/// Stands in when no year is known. It is no leap year.
const ANY_YEAR: i16 = 2001;
const DAYS_PER_YEAR: i64 = 365;
const SECONDS_PER_DAY: i64 = 86_400;

/// A whole number of days or of seconds.
#[derive(Clone, Copy)]
pub struct Elapsed {
    pub count: i64,
    pub unit: Unit,
}

/// Each length of time between two dates, or two times, that are supported near the claim or were given.
pub fn spans_near(claims: &[Claim], index: usize, given: &[Meaning]) -> Vec<Elapsed> {
    let window = index.saturating_sub(WINDOW)..claims.len().min(index + WINDOW + 1);
    let stated = claims[window]
        .iter()
        .filter(|claim| claim.supported)
        .flat_map(|claim| &claim.figure.meanings);
    let this_year = given.iter().find_map(|meaning| match meaning {
        Meaning::Date(date) => date.year,
        _ => None,
    });
    let moments: Vec<Elapsed> = stated
        .chain(given)
        .filter_map(|meaning| since_origin(meaning, this_year.unwrap_or(ANY_YEAR)))
        .collect();

    let mut spans = Vec::new();
    for (late_index, late) in moments.iter().enumerate() {
        for (early_index, early) in moments.iter().enumerate() {
            if late.unit != early.unit || late.count <= early.count {
                continue;
            }
            let difference = late.count - early.count;
            let mut add = |count| {
                spans.push(Elapsed {
                    count,
                    unit: late.unit,
                })
            };
            add(difference);
            if late.unit == DAY {
                // From 2 to 4 March is three days if both ends count.
                add(difference + 1);
                // The later date, such as 28 December, may be last year's.
                add(DAYS_PER_YEAR - difference);
            } else if late_index < early_index {
                // The later time is written first, so the span passes midnight, as from 22:41 to 01:06.
                add(SECONDS_PER_DAY - difference);
            }
        }
    }
    spans
}

/// A date as days since the year zero, or a time as seconds since midnight.
fn since_origin(meaning: &Meaning, default_year: i16) -> Option<Elapsed> {
    match *meaning {
        Meaning::Date(mut date) => {
            date.year.get_or_insert(default_year);
            let count = date.to_date()?.duration_since(Date::ZERO).as_hours() / 24;
            Some(Elapsed { count, unit: DAY })
        }
        Meaning::Time(time) => {
            let count = time.minute_of_day() * 60 + i64::from(time.second.unwrap_or(0));
            Some(Elapsed {
                count,
                unit: SECOND,
            })
        }
        _ => None,
    }
}
