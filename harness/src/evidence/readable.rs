//! A table's numbers as people like to read them. Files keep the raw values.

use tabular::{CellRef, Table};

use super::fields::{self, FieldHints};
use super::figure::{self, Unit};
use super::fixed::{self, Fixed, ONE};

const CURRENCY_SIGNS: [(&str, &str); 5] = [
    ("usd", "$"),
    ("dollars", "$"),
    ("eur", "€"),
    ("euros", "€"),
    ("gbp", "£"),
];
/// A heading with one of these holds things to look up or dial, whatever its last word.
const CODE_WORDS: [&str; 12] = [
    "id", "key", "ref", "year", "yr", "fy", "zip", "pin", "port", "version", "serial", "epoch",
];
/// A column of whole numbers whose heading ends in one of these is more likely their numbers than an amount.
const NUMBERED_THINGS: [&str; 9] = [
    "period", "date", "invoice", "order", "ticket", "account", "customer", "user", "num",
];
const NOT_MONEY: [&str; 7] = ["count", "n", "num", "rate", "share", "pct", "percent"];
const CENT: Fixed = ONE / 100;
/// Past these, the digits of a division tell a reader nothing.
const MAX_DECIMALS: u32 = 4;

/// How one column's numbers are written.
struct ColumnStyle {
    sign: &'static str,
    suffix: &'static str,
    decimals: Option<u32>,
}

/// The table with each amount as text: grouped, with its currency if the heading gives one, and without trailing zeros.
pub fn readable(table: &Table) -> Table {
    let styles: Vec<_> = (0..table.columns.len())
        .map(|column| style_of(table, column))
        .collect();
    let mut readable = Table {
        rows: Default::default(),
        ..table.clone()
    };
    for row in table.rows.iter() {
        let written = |(cell, style): (CellRef, &Option<ColumnStyle>)| {
            style.as_ref()?.write(cell.as_digits()?)
        };
        let texts: Vec<Option<String>> = row.cells().zip(&styles).map(written).collect();
        readable.rows.push(
            row.cells()
                .zip(&texts)
                .map(|(cell, text)| text.as_deref().map_or(cell, CellRef::Text)),
        );
    }
    readable
}

/// None for ids and years.
fn style_of(table: &Table, column: usize) -> Option<ColumnStyle> {
    let heading = &table.columns[column];
    let words = fields::name_words(heading);
    let has = |word: &str| words.iter().any(|own| own == word);
    let hints = FieldHints::from_name(heading);
    let values: Vec<Fixed> = table
        .column(column)
        .filter_map(|cell| fixed::parse(cell.as_digits()?))
        .collect();
    let are_whole = values.iter().all(|value| value % ONE == 0);
    let is_numbered = words
        .last()
        .is_some_and(|word| NUMBERED_THINGS.contains(&word.as_str()))
        && !has("per");
    // Whole numbers under `amount_usd` may be cents, so they get no sign.
    let is_money_itself = hints.unit != Unit::Cents
        && hints.power == 0
        && !NOT_MONEY.iter().any(|word| has(word))
        && !(are_whole && (has("amount") || has("amt")));
    let sign = CURRENCY_SIGNS
        .iter()
        .find(|(word, _)| has(word) && is_money_itself)
        .map_or("", |(_, sign)| sign);
    let is_code = hints.is_label
        || is_numbered
        || CODE_WORDS.iter().any(|word| has(word))
        || values.iter().all(|value| figure::may_be_year(*value));
    if are_whole && is_code && sign.is_empty() {
        return None;
    }
    // `12.5` beside `7.25` is written as `12.50`, so that the points line up.
    let needs = |decimals: u32| {
        values
            .iter()
            .all(|value| value % 10_i128.pow(fixed::DECIMALS - decimals) == 0)
    };
    let is_money = !sign.is_empty() && !are_whole && values.iter().all(|value| value % CENT == 0);
    let has_tiny_values = values.iter().any(|value| *value != 0 && value.abs() < CENT);
    let decimals = if is_money {
        Some(2)
    } else {
        (0..=MAX_DECIMALS)
            .find(|decimals| needs(*decimals))
            .or((!has_tiny_values).then_some(MAX_DECIMALS))
    };
    let is_percent = (has("pct") || has("percent")) && values.iter().any(|value| value.abs() > ONE);
    Some(ColumnStyle {
        sign,
        suffix: if is_percent { "%" } else { "" },
        decimals,
    })
}

impl ColumnStyle {
    /// None if the number is better left as it is.
    fn write(&self, digits: &str) -> Option<String> {
        let value = fixed::parse(digits).filter(|_| !digits.contains(['e', 'E']))?;
        let decimals = self.decimals?;
        let step = 10_i128.pow(fixed::DECIMALS - decimals);
        let rounded = (value.abs() + step / 2) / step;
        let scale = 10_i128.pow(decimals);
        let whole = (rounded / scale).to_string();
        let mut text = format!("{}{}", if value < 0 { "-" } else { "" }, self.sign);
        for (position, digit) in whole.chars().enumerate() {
            if position > 0 && (whole.len() - position).is_multiple_of(3) {
                text.push(',');
            }
            text.push(digit);
        }
        if decimals > 0 {
            text += &format!(".{:0width$}", rounded % scale, width = decimals as usize);
        }
        Some(text + self.suffix)
    }
}
