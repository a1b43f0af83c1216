//! What the name of a field or an argument says about its value.

use super::figure::{Unit, words};

/// What a field's name says about the numbers in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FieldHints {
    pub unit: Unit,
    /// The value is in thousands (3), millions (6) or millionths (-6).
    pub power: i32,
    /// An id or a period: it names something, and is neither summed nor rounded.
    pub is_label: bool,
    /// A whole number in it may be cents.
    pub may_be_cents: bool,
}

/// Whether a record's amounts are in cents. Stripe, and APIs modelled on it, do not say so in their names.
#[derive(Clone, Copy, PartialEq)]
pub enum InCents {
    No,
    Maybe,
    Surely,
}

const MAX_NAME_BYTES: usize = 400;
const ID_WORDS: &[&str] = &[
    "id", "ids", "rowid", "no", "nr", "number", "code", "zip", "postcode", "phone", "sku",
];
const PERIOD_WORDS: &[&str] = &["year", "quarter", "month", "week", "day", "hour"];
/// These are units after a number in prose, but mostly mean something else in a field's name.
const AMBIGUOUS_UNITS: &[&str] = &["min", "m", "d", "b", "t", "h", "mo", "go", "tag", "ore"];
const LIMIT_NAMES: &str = "limit top topn topk first last take n k count size max pagesize perpage maxresults \
    maxrows maxitems maxrecords maxcount numresults rowlimit pagelimit";
const AMOUNT_WORDS: &[&str] = &[
    "amount", "total", "subtotal", "balance", "fee", "net", "tax",
];
/// Currencies with no minor unit, or with thousandths.
const CURRENCIES_WITHOUT_CENTS: &str =
    "bif clp djf gnf jpy kmf krw mga pyg rwf ugx vnd vuv xaf xof xpf bhd jod kwd omr tnd";

impl FieldHints {
    /// For numbers that only name something, such as those in a key or a column's header.
    pub const LABEL: Self = Self {
        unit: Unit::None,
        power: 0,
        is_label: true,
        may_be_cents: false,
    };

    pub fn with_unit(unit: Unit) -> Self {
        Self {
            unit,
            ..Self::default()
        }
    }

    pub fn from_name(name: &str) -> Self {
        let name = FieldName(name_words(name));
        let is_label = name.is_label();
        let unit = if name.is_in_cents() {
            Unit::Cents
        } else if is_label {
            Unit::None
        } else {
            name.measure().unwrap_or_default()
        };
        let power = match name.last() {
            _ if name.has_any(&["per"]) => 0,
            "k" | "thousand" | "thousands" => 3,
            "mn" | "million" | "millions" => 6,
            "bn" | "billion" | "billions" => 9,
            "micros" => -6,
            _ => 0,
        };
        Self {
            unit,
            power,
            is_label,
            may_be_cents: false,
        }
    }

    /// Adds what the record says of cents, if the field is an amount whose own name says nothing.
    pub fn in_record(mut self, name: &str, in_cents: InCents) -> Self {
        if in_cents == InCents::No
            || self != Self::default()
            || !FieldName(name_words(name)).is_amount()
        {
            return self;
        }
        if in_cents == InCents::Surely {
            self.unit = Unit::Cents;
        } else {
            self.may_be_cents = true;
        }
        self
    }
}

/// The words of a field's name, in lower case.
struct FieldName(Vec<String>);

impl FieldName {
    fn first(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    fn has_any(&self, words: &[&str]) -> bool {
        self.0.iter().any(|word| words.contains(&word.as_str()))
    }

    /// A period is a label only alone or as in `iso_week`, since `revenue_month` is an amount.
    fn is_label(&self) -> bool {
        let is_period = PERIOD_WORDS.contains(&self.last())
            && (self.0.len() == 1 || self.has_any(&["iso", "fiscal"]));
        ID_WORDS.contains(&self.last()) || is_period
    }

    fn is_in_cents(&self) -> bool {
        let ends_in_cents = text::MINOR_UNIT_WORDS.contains(&self.last())
            && self.0.len() > 1
            && !self.has_any(&["per", "version"]);
        let mentions_cents = self.has_any(&["cents", "pence"]) && !self.has_any(&["count"]);
        let mentions_minor_units = self.has_any(&["minor"]) && self.has_any(&["units", "unit"]);
        ends_in_cents || mentions_cents || mentions_minor_units
    }

    fn is_amount(&self) -> bool {
        AMOUNT_WORDS.contains(&self.last()) || self.first() == "amount"
    }

    /// The unit that ends the name, as in `wait_ms`, or that starts it in the plural, as in `days_overdue`.
    fn measure(&self) -> Option<Unit> {
        // `meals_per_day` and `orders_last_7_days` count meals and orders, not days.
        if self.has_any(&["per", "last", "past", "count"]) {
            return None;
        }
        if let Some(unit) = measure_named(self.last()) {
            return Some(unit);
        }
        let first = self.first();
        if first.len() > 3 && first.ends_with('s') {
            return measure_named(first);
        }
        None
    }
}

fn measure_named(word: &str) -> Option<Unit> {
    if AMBIGUOUS_UNITS.contains(&word) || PERIOD_WORDS.contains(&word) {
        return None;
    }
    words::senses(word).iter().find_map(|sense| match sense {
        words::Sense::Unit(unit @ Unit::Measure(..)) => Some(*unit),
        _ => None,
    })
}

impl InCents {
    /// Stripe and its imitators write the `currency` in lower case. Stripe also adds a `livemode` field.
    pub fn of(currency: &str, has_livemode: bool) -> Self {
        let is_lower_case_code =
            currency.len() == 3 && currency.bytes().all(|byte| byte.is_ascii_lowercase());
        if !is_lower_case_code || is_among(CURRENCIES_WITHOUT_CENTS, currency) {
            Self::No
        } else if has_livemode {
            Self::Surely
        } else {
            Self::Maybe
        }
    }
}

/// Whether `word` is in the list, whose words are separated by spaces.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Whether an argument of this name caps the number of rows.
pub fn is_limit(name: &str) -> bool {
    is_among(LIMIT_NAMES, &canonical_name(name))
}

/// Drops case and punctuation, so that `hasMore`, `has_more` and `has-more` are all `hasmore`.
pub fn canonical_name(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

/// The words of a field's name. A server may send a name of any length, so only its start is read.
pub fn name_words(name: &str) -> Vec<String> {
    text::words_of_name(&name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}
