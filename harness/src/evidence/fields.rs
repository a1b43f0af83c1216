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
    /// A whole number in it may be cents.
    pub may_be_minor: bool,
}

/// Whether a record's amounts are in cents. Stripe, and APIs modelled on it, do not say so in their names.
#[derive(Clone, Copy, PartialEq)]
pub enum Cents {
    No,
    Maybe,
    Surely,
}

const MAX_NAME_BYTES: usize = 400;
const IDS: &[&str] = &[
    "id", "ids", "rowid", "no", "nr", "number", "code", "zip", "postcode", "phone", "sku",
];
const PERIODS: &[&str] = &["year", "quarter", "month", "week", "day", "hour"];
const MINOR: &[&str] = &[
    "cents", "cent", "pence", "pennies", "minor", "aurar", "ore", "öre", "øre", "paise", "centavos",
];
const LIMITS: &str = "limit top topn topk first last take n k count size max pagesize perpage maxresults maxrows \
    maxitems maxrecords maxcount numresults rowlimit pagelimit";
const AMOUNTS: &[&str] = &[
    "amount", "total", "subtotal", "balance", "fee", "net", "tax",
];
/// Currencies with no minor unit, or with thousandths.
const WITHOUT_CENTS: &str =
    "bif clp djf gnf jpy kmf krw mga pyg rwf ugx vnd vuv xaf xof xpf bhd jod kwd omr tnd";

impl Field {
    pub fn named(name: &str) -> Self {
        let parts = parts(name);
        let has = |words: &[&str]| parts.iter().any(|part| words.contains(&part.as_str()));
        let last = parts.last().map_or("", String::as_str);
        // `meals_per_day` and `orders_last_7_days` count meals and orders.
        let is_rate = has(&["per", "last", "past", "count"]);
        let is_period = PERIODS.contains(&last);
        // `revenue_month` is an amount.
        let label =
            IDS.contains(&last) || (is_period && (parts.len() == 1 || has(&["iso", "fiscal"])));
        let measure = |part: &str| {
            let ambiguous = matches!(
                part,
                "min" | "m" | "d" | "b" | "t" | "h" | "mo" | "go" | "tag" | "ore"
            );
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
            let first = parts
                .first()
                .filter(|part| part.len() > 3 && part.ends_with('s'));
            measure(last)
                .or_else(|| measure(first?))
                .unwrap_or_default()
        };
        let power = match last {
            "k" | "thousands" => 3,
            "mn" | "millions" => 6,
            "micros" => -6,
            _ => 0,
        };
        Self {
            unit,
            power,
            label,
            may_be_minor: false,
        }
    }

    /// The field of this name, in a record whose amounts are written so.
    pub fn among(self, name: &str, cents: Cents) -> Self {
        let is_amount = || {
            let parts = parts(name);
            parts
                .last()
                .is_some_and(|part| AMOUNTS.contains(&part.as_str()))
                || parts.first().is_some_and(|part| part == "amount")
        };
        match cents {
            _ if cents == Cents::No || self != Self::default() || !is_amount() => self,
            Cents::Surely => Self {
                unit: Unit::Minor,
                ..self
            },
            _ => Self {
                may_be_minor: true,
                ..self
            },
        }
    }
}

impl Cents {
    /// A `currency` in lower case is their convention, and a `livemode` field their signature.
    pub fn of(currency: &str, has_livemode: bool) -> Self {
        let is_code = currency.len() == 3 && currency.bytes().all(|byte| byte.is_ascii_lowercase());
        match (is_code && !is_among(WITHOUT_CENTS, currency), has_livemode) {
            (false, _) => Self::No,
            (true, false) => Self::Maybe,
            (true, true) => Self::Surely,
        }
    }
}

/// Whether `word` is one of these, which are parted by spaces.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Whether an argument of this name caps the number of rows.
pub fn is_limit(name: &str) -> bool {
    is_among(LIMITS, &squeezed(name))
}

/// `hasMore`, `has_more` and `has-more` as `hasmore`.
pub fn squeezed(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

/// The words of a field's name. A server may send a name of any length, so only its start is read.
pub fn parts(name: &str) -> Vec<String> {
    text::words_of_name(&name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}
