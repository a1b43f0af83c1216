//! Finds the amounts that are in cents, and those that may be. A wrong guess gives wrong figures, so only the first
//! are converted.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::lineage::{self, ViewSources};
use super::plan::{Currencies, PlannedColumn, PlannedTable, ends_in, has_any, is_among, regex};
use super::sample::all_values;
use crate::source::database::SqlDatabase;
use crate::source::schema::TypeFamily;

const CENT_WORDS: &str = "cents pence pennies centavos paise";
const FRACTION_WORDS: &str =
    "micro micros milli millis mills nano nanos tenths hundredths microcents millicents";
const AMOUNT_WORDS: &str = "amount amt price cost fee balance spend revenue subtotal";
/// A name with one of these holds no amount, whatever its other words.
const NOT_AMOUNT_WORDS: &str = "id count type pct percent center centre";
/// Their smallest units are not hundredths.
const OTHER_CURRENCIES: &str = "bif clp djf gnf isk jpy kmf krw pyg rwf ugx vnd vuv xaf xof xpf bhd iqd jod kwd lyd \
    omr tnd mga btc eth yen";
const CURRENCY_CODE_LETTERS: usize = 3;
/// Views may be built on views, and are traced this deep.
const MAX_VIEW_DEPTH: usize = 8;

static CURRENCY_NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:currency|ccy)(?:iso)?(?:code|cd|id|key)?$"));
static SAYS_CENTS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\b(?:cents|pence|pennies)\b"));
static SAYS_SMALL_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\b(?:(?:micro|milli)?cents|pence|pennies|(?:minor|smallest)(?: currency)? units?|of a (?:cent|penny))\b",
    )
});
static DENIES_CENTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\b(?:not|no|never|and|without|with|from|than|was|were)(?: stored)?(?: in| the)? (?:cents|pence|pennies)\b",
    )
});
/// In "euro cents" the first word is no unit, so a match that captures the second does not count.
static WHOLE_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(?:dollars?|euros?|pounds?|(?:whole|major) units?)\b([ -]cents)?")
});
/// A type that is made for fractions.
static HAS_SCALE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i),\s*[1-9]|real|double|float|money"));

/// What is known of the unit of an amount.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AmountUnit {
    Cents,
    Doubtful(Doubt),
}

/// Why an amount is not converted. Each reads after "Not converted:", for the model.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(super) enum Doubt {
    #[strum(to_string = "in each currency's smallest unit, which is not always a hundredth")]
    Currency,
    #[strum(to_string = "take its unit from its name and comment")]
    Wording,
    #[strum(to_string = "a whole number, which may be in cents or another small unit")]
    WholeNumber,
    #[strum(
        to_string = "made from an amount that may be stored in cents, so it may be in cents too"
    )]
    Derived,
}

/// The unit of each column of one table, if it is an amount in a small unit or may be.
pub(super) type TableUnits = Vec<Option<AmountUnit>>;

/// Looks at all rows, since a second currency often comes late.
pub(super) async fn read_currencies(
    database: &dyn SqlDatabase,
    table: &PlannedTable,
) -> Currencies {
    let has_hundredths = |code: &String| {
        let code = code.trim();
        let is_code =
            code.len() == CURRENCY_CODE_LETTERS && code.chars().all(|c| c.is_ascii_alphabetic());
        code.is_empty() || (is_code && !is_among(OTHER_CURRENCIES, code))
    };
    let mut currencies = Currencies::NoColumn;
    for column in table.columns.iter().filter(|column| names_currency(column)) {
        match all_values(database, table, column).await {
            Some(codes) if codes.iter().all(has_hundredths) => currencies = Currencies::Hundredths,
            _ => return Currencies::Other,
        }
    }
    currencies
}

/// An `amount_in_local_currency` is an amount, and names none.
fn names_currency(column: &PlannedColumn) -> bool {
    let words = column.words();
    let is_amount = column.family() == TypeFamily::Number && has_any("in", &words);
    CURRENCY_NAME.is_match(&words.concat()) && !is_amount && column.family() != TypeFamily::Boolean
}

pub(super) fn of_each(tables: &[PlannedTable]) -> Vec<TableUnits> {
    let mut units: Vec<TableUnits> = Vec::new();
    for table in tables {
        let currencies = currencies_of(table, tables);
        let unit = |column| own_unit(column, currencies);
        units.push(table.columns.iter().map(unit).collect());
    }
    doubt_similar_amounts(tables, &mut units);
    let own_units = units.clone();
    let views = lineage::views(tables);
    for _ in 0..MAX_VIEW_DEPTH {
        let before = units.clone();
        for traced in &views {
            for (at, column) in tables[traced.view].columns.iter().enumerate() {
                let own = own_units[traced.view][at];
                units[traced.view][at] = unit_in_view(column, own, traced, tables, &units);
            }
        }
        if units == before {
            break;
        }
    }
    units
}

/// A table with no currency column, such as an order's lines, takes the currencies of those that it refers to.
fn currencies_of(table: &PlannedTable, tables: &[PlannedTable]) -> Currencies {
    let is_target = |other: &PlannedTable| {
        let mut keys = table.stored.foreign_keys.iter();
        keys.any(|key| other.stored.is_called(&key.target_table))
    };
    let refers_to_other =
        |other: &PlannedTable| other.currencies == Currencies::Other && is_target(other);
    if table.currencies == Currencies::NoColumn && tables.iter().any(refers_to_other) {
        Currencies::Other
    } else {
        table.currencies
    }
}

/// What a column's own name, comment and table say.
fn own_unit(column: &PlannedColumn, currencies: Currencies) -> Option<AmountUnit> {
    if column.family() != TypeFamily::Number || column.is_in_key {
        return None;
    }
    let words = column.words();
    let comment = &column.stored.comment;
    if is_in_cents(column) {
        return Some(match currencies {
            Currencies::Other => AmountUnit::Doubtful(Doubt::Currency),
            _ => AmountUnit::Cents,
        });
    }
    let names_small_unit = has_any(FRACTION_WORDS, &words) || has_any("cent minor", &words);
    if has_any(CENT_WORDS, &words)
        || has_any("microcents millicents", &words)
        || (names_small_unit && is_named_as_amount(&words))
        || SAYS_SMALL_UNIT.is_match(comment)
    {
        return Some(AmountUnit::Doubtful(Doubt::Wording));
    }
    let is_beside_currency = currencies != Currencies::NoColumn;
    (is_beside_currency && is_named_as_amount(&words) && may_be_in_cents(column))
        .then_some(AmountUnit::Doubtful(Doubt::WholeNumber))
}

fn is_in_cents(column: &PlannedColumn) -> bool {
    let words = column.words();
    let comment = &column.stored.comment;
    let comment_words = super::plan::words(comment);
    if has_any(FRACTION_WORDS, &words)
        || has_any(FRACTION_WORDS, &comment_words)
        || has_any(OTHER_CURRENCIES, &comment_words)
        || DENIES_CENTS.is_match(comment)
    {
        return false;
    }
    if has_any(CENT_WORDS, &words) {
        SAYS_CENTS.is_match(comment) || !says_whole_unit(comment)
    } else {
        SAYS_CENTS.is_match(comment) && may_be_in_cents(column)
    }
}

/// Whether it holds whole numbers, and no comment says that they are dollars.
fn may_be_in_cents(column: &PlannedColumn) -> bool {
    column.family() == TypeFamily::Number
        && !column.is_in_key
        && !HAS_SCALE.is_match(&column.stored.sql_type)
        && column.values.iter().all(|value| !value.contains('.'))
        && (!column.values.is_empty() || column.stored.sql_type.to_lowercase().contains("int"))
        && !says_whole_unit(&column.stored.comment)
}

fn says_whole_unit(comment: &str) -> bool {
    let mut found = WHOLE_UNIT.captures_iter(comment);
    found.any(|unit| unit.get(1).is_none())
}

fn is_named_as_amount(words: &[String]) -> bool {
    (has_any(AMOUNT_WORDS, words) || ends_in("total", words)) && !has_any(NOT_AMOUNT_WORDS, words)
}

/// Where some amounts are in a small unit, or may be, the database's other whole amounts may be too.
fn doubt_similar_amounts(tables: &[PlannedTable], units: &mut [TableUnits]) {
    let mut known_names = HashSet::new();
    for (table, units) in tables.iter().zip(&*units) {
        for (column, unit) in table.columns.iter().zip(units) {
            if unit.is_some() {
                known_names.insert(column.words());
            }
        }
    }
    if known_names.is_empty() {
        return;
    }
    for (table, units) in tables.iter().zip(units) {
        for (column, unit) in table.columns.iter().zip(units) {
            let words = column.words();
            let is_amount = known_names.contains(&words) || is_named_as_amount(&words);
            if unit.is_none() && is_amount && may_be_in_cents(column) {
                *unit = Some(AmountUnit::Doubtful(Doubt::WholeNumber));
            }
        }
    }
}

/// A view's column is converted if it only copies a converted one, or says itself that it is in cents.
fn unit_in_view(
    column: &PlannedColumn,
    own: Option<AmountUnit>,
    traced: &ViewSources<'_>,
    tables: &[PlannedTable],
    units: &[TableUnits],
) -> Option<AmountUnit> {
    // SQLite gives a computed column no type.
    let is_unknown = column.stored.family() == TypeFamily::Untyped && column.values.is_empty();
    if column.family() != TypeFamily::Number && !is_unknown {
        return own;
    }
    let units_of = |names: &[String]| {
        let mut found = Vec::new();
        for &source in &traced.sources {
            for (input, unit) in tables[source].columns.iter().zip(&units[source]) {
                if names.contains(&input.stored.name.to_lowercase()) {
                    found.push(*unit);
                }
            }
        }
        found
    };
    let name = &column.stored.name;
    let inputs = units_of(&lineage::inputs_of(name, traced.sql));
    if inputs.iter().all(Option::is_none) {
        return own;
    }
    let of_currency = Some(AmountUnit::Doubtful(Doubt::Currency));
    if own == of_currency || (own == Some(AmountUnit::Cents) && !inputs.contains(&of_currency)) {
        return own;
    }
    let copied = units_of(lineage::copied_from(name, traced.sql).as_slice());
    match copied[..] {
        [first @ Some(_), ..] if copied.iter().all(|unit| *unit == first) => first,
        _ => Some(AmountUnit::Doubtful(Doubt::Derived)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::schema::ColumnSchema;

    fn unit(sql_type: &str, comment: &str, value: &str) -> Option<AmountUnit> {
        let column = PlannedColumn {
            stored: ColumnSchema {
                name: "price".into(),
                sql_type: sql_type.into(),
                comment: comment.into(),
                ..ColumnSchema::default()
            },
            values: vec![value.into()],
            is_in_key: false,
            is_id: false,
            deletion: None,
            left_out: None,
        };
        own_unit(&column, Currencies::NoColumn)
    }

    #[test]
    fn a_comment_converts_only_whole_numbers_that_it_plainly_calls_cents() {
        let doubtful = Some(AmountUnit::Doubtful(Doubt::Wording));
        for comment in [
            "USD cents",
            "Euro cents",
            "Converted to cents",
            "Number of cents",
        ] {
            assert!(
                unit("integer", comment, "100") == Some(AmountUnit::Cents),
                "{comment}"
            );
            assert!(
                unit("numeric(10,2)", comment, "100") == doubtful,
                "{comment}"
            );
            assert!(unit("numeric", comment, "1.5") == doubtful, "{comment}");
        }
        for comment in [
            "Price in dollars, rounded to whole cents",
            "Dollars. Stripe sends cents; we divide by 100",
            "Amount in minor units",
            "Not in cents",
            "Hundredths of cents",
            "Cents, or yen in Japan",
        ] {
            assert!(unit("integer", comment, "100") == doubtful, "{comment}");
        }
        assert!(unit("integer", "List price", "100").is_none());
    }
}
