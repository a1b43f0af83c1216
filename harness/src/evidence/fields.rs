//! What the name of a field or an argument says about its value.

use super::figure::{Unit, words};

/// A field, as far as its name tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Field {
    pub unit: Unit,
    /// The value is in thousands (3), millions (6) or millionths (-6).
    pub power: i32,
    /// An id or a period: it names something, and is neither summed nor rounded.
    pub label: bool,
}

const IDS: &[&str] = &["id", "ids", "rowid", "no", "nr", "number", "code", "zip", "postcode", "phone", "sku"];
const PERIODS: &[&str] = &["year", "quarter", "month", "week", "day", "hour"];
const MINOR: &[&str] =
    &["cents", "cent", "pence", "pennies", "minor", "aurar", "ore", "öre", "øre", "paise", "centavos"];
const LIMITS: &[&str] = &[
    "limit",
    "top",
    "topn",
    "topk",
    "first",
    "last",
    "take",
    "n",
    "k",
    "count",
    "size",
    "max",
    "pagesize",
    "perpage",
    "maxresults",
    "maxrows",
    "maxitems",
    "maxrecords",
    "maxcount",
    "numresults",
    "rowlimit",
    "pagelimit",
];

impl Field {
    pub fn named(name: &str) -> Self {
        let parts = parts(name);
        let has = |words: &[&str]| parts.iter().any(|part| words.contains(&part.as_str()));
        let last = parts.last().map_or("", String::as_str);
        // `meals_per_day` and `orders_last_7_days` count meals and orders.
        let is_rate = has(&["per", "last", "past", "count"]);
        let is_period = PERIODS.contains(&last);
        // `revenue_month` is an amount.
        let label = IDS.contains(&last) || (is_period && (parts.len() == 1 || has(&["iso", "fiscal"])));
        let measure = |part: &str| {
            let ambiguous = matches!(part, "min" | "m" | "d" | "b" | "t" | "h" | "mo" | "go" | "tag" | "ore");
            let mut units = words::senses(part)
                .iter()
                .filter(|_| !ambiguous && !is_rate && !label && !PERIODS.contains(&part));
            units.find_map(|sense| match sense {
                words::Sense::Unit(unit @ Unit::Measure(..)) => Some(*unit),
                _ => None,
            })
        };
        let unit = if (MINOR.contains(&last) && parts.len() > 1 && !has(&["per", "version"]))
            || (has(&["cents", "pence"]) && !has(&["count"]))
            || (has(&["minor"]) && has(&["units", "unit"]))
        {
            Unit::Minor
        } else {
            // `days_overdue` has its unit first.
            let first = parts.first().filter(|part| part.len() > 3 && part.ends_with('s'));
            measure(last).or_else(|| measure(first?)).unwrap_or_default()
        };
        let power = match last {
            "k" | "thousands" => 3,
            "mn" | "millions" => 6,
            "micros" => -6,
            _ => 0,
        };
        Self { unit, power, label }
    }
}

/// Whether an argument of this name caps the number of rows.
pub fn is_limit(name: &str) -> bool {
    LIMITS.contains(&squeezed(name).as_str())
}

/// `hasMore`, `has_more` and `has-more` as `hasmore`.
pub fn squeezed(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The lower-case words of `totalCents`, `total_cents` or `Total (cents)`.
pub fn parts(name: &str) -> Vec<String> {
    let (mut parts, mut previous) = (Vec::<String>::new(), ' ');
    for letter in name.chars().take(200) {
        if letter.is_alphanumeric() {
            match parts.last_mut() {
                Some(part)
                    if previous.is_alphanumeric() && !(letter.is_uppercase() && previous.is_lowercase()) =>
                {
                    part.extend(letter.to_lowercase());
                }
                _ => parts.push(letter.to_lowercase().collect()),
            }
        }
        previous = letter;
    }
    parts
}
