//! Names that say that an amount is in cents or the like.

use std::sync::LazyLock;

use regex::Regex;

/// The words for a hundredth of a currency, as they stand in names.
pub const MINOR_UNIT_WORDS: &[&str] = &[
    "cents", "cent", "pence", "pennies", "minor", "aurar", "ore", "öre", "øre", "paise", "centavos",
];
/// What a column is called whose whole name was its unit.
const NAME_IF_NONE: &str = "amount";

/// The unit in `total_cents`, `Total (in cents)` or `cents_total`, and the sign that follows it.
static SEPARATE_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    let words = MINOR_UNIT_WORDS.join("|");
    let pattern =
        format!(r"(?i)(?:^|[ _(-]+)(?:in[ _])?(?:{words}|micros)(?:[ _]units?)?\)?($|[ _-])");
    Regex::new(&pattern).expect("a valid pattern")
});
/// The unit in `totalCents` or `TotalInCents`, and the letter before it.
static CAMEL_CASE_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"([\p{Ll}\d])(?:In)?(?:Cents?|Pence|Pennies|Minor|Micros)(?:Units?)?($|\p{Lu})";
    Regex::new(pattern).expect("a valid pattern")
});

/// What a column is called once its values are in whole units: `total` for `total_cents`.
pub fn without_minor_unit(name: &str) -> String {
    let shorter = if SEPARATE_UNIT.is_match(name) {
        let shorter = SEPARATE_UNIT.replace(name, "$1");
        shorter.trim_start_matches([' ', '_', '-']).to_owned()
    } else {
        CAMEL_CASE_UNIT.replace(name, "$1$2").into_owned()
    };
    if shorter.is_empty() {
        NAME_IF_NONE.to_owned()
    } else {
        shorter
    }
}

#[cfg(test)]
mod tests {
    use super::without_minor_unit;

    #[test]
    fn only_the_unit_is_dropped() {
        for (name, expected) in [
            ("total_cents", "total"),
            ("price_in_cents", "price"),
            ("amount_minor_units", "amount"),
            ("fee_cents_usd", "fee_usd"),
            ("cents_owed", "owed"),
            ("Total (cents)", "Total"),
            ("TOTAL_PENCE", "TOTAL"),
            ("unitPriceInCents", "unitPrice"),
            ("cents", "amount"),
            ("percent", "percent"),
            ("CostCenter", "CostCenter"),
            ("store", "store"),
            ("_credit", "_credit"),
        ] {
            assert_eq!(without_minor_unit(name), expected);
        }
    }
}
