//! Works out how a whole column's numbers are written. One field often cannot tell: `1.200` is 1.2 or 1200.

use std::collections::HashSet;

use crate::CellRef;
use crate::column_type::{ColumnTally, ColumnType};
use crate::numbers::{
    Decimal, UnitFamily, amount, is_blank_mark, is_digits, is_written_with_a_point,
};

/// A column with one of these in its name holds labels, so `1.10` is not 1.1.
const KEY_NAMES: [&str; 8] = [
    "chapter", "clause", "code", "id", "key", "release", "section", "version",
];
/// A column with one of these in its name holds codes, so spaces and points in it do not group thousands.
const CODE_NAMES: [&str; 12] = [
    "account",
    "fax",
    "iban",
    "ip",
    "mobile",
    "phone",
    "postal",
    "postcode",
    "ssn",
    "tel",
    "telephone",
    "zip",
];
const MAX_KEY_BYTES: usize = "999.10".len();

/// What has been seen of one column's numbers.
#[derive(Clone, Default)]
pub struct NumberSurvey {
    count: usize,
    first: Option<Sample>,
    /// Under a decimal point, and under a decimal comma.
    tallies: [ColumnTally; 2],
    /// For each decimal mark, the first field that can be read with it alone.
    only_with: [Option<Sample>; 2],
    /// The first field that has one value with a decimal point, and another with a decimal comma.
    doubtful: Option<Sample>,
    has_doubtful_ending_in_zero: bool,
    /// A number other than zero that has neither point nor comma.
    has_unmarked: bool,
    /// The first field with each unit, for the first two units besides `%`.
    units: Vec<(String, Sample)>,
    percentages: usize,
    zeros: usize,
    without_unit: usize,
    with_spaces_or_points: usize,
    like_phones_or_addresses: usize,
    /// Fields such as `1.1`, and fields such as `1.10` without their last zero.
    tenths: [HashSet<String>; 2],
}

/// A field that shows something about its column.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub line: usize,
    pub field: String,
}

/// What is known about a column's decimal mark from outside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalHint {
    /// A setting or the other columns say so.
    Known(Decimal),
    /// It comes from where a point is usual, such as a comma-separated file.
    PointIsUsual,
    /// Only a column with no comma is taken to have a decimal point.
    PointIfNoComma,
    None,
}

/// How to read a column's numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberFormat {
    pub decimal: Decimal,
    pub unit: Option<String>,
    pub column_type: ColumnType,
}

/// Why a column's numbers cannot be read as numbers.
#[derive(Debug, PartialEq)]
pub enum NumberDoubt {
    /// The field has a value under each decimal mark.
    EitherMark(Sample),
    /// The field has a decimal comma, and others have a point.
    BothMarks(Sample),
    /// The field is in another unit than others.
    TwoUnits(Sample),
    /// They are labels, such as the versions `1.1` and `1.10`.
    Keys,
    /// They are phone numbers or the like.
    Codes,
}

impl NumberSurvey {
    /// Notes the field if it is a number. Gives its value with a decimal point, and with a decimal comma.
    pub fn add(&mut self, field: &str, line: usize) -> Option<[f64; 2]> {
        if let Some(plain) = Plain::read(field) {
            self.add_plain(field, line, plain);
            return Some([plain.value; 2]);
        }
        let readings = Decimal::ALL.map(|decimal| amount(field, decimal));
        let either = readings.iter().flatten().next()?;
        let sample = || Sample {
            line,
            field: field.to_owned(),
        };
        match &readings {
            [Some(point), Some(comma)] if point.number != comma.number => {
                self.doubtful.get_or_insert_with(sample);
                let digits = field.trim_end_matches(|sign: char| !sign.is_ascii_digit());
                if digits.ends_with('0') {
                    self.has_doubtful_ending_in_zero = true;
                }
            }
            [Some(_), None] => _ = self.only_with[0].get_or_insert_with(sample),
            [None, Some(_)] => _ = self.only_with[1].get_or_insert_with(sample),
            _ if either.value() != 0.0 => self.has_unmarked = true,
            _ => {}
        }
        self.count += 1;
        self.first.get_or_insert_with(sample);
        self.add_unit(either.unit, either.value(), sample);
        self.add_shape(field);
        let readings = readings
            .each_ref()
            .map(|reading| reading.as_ref().unwrap_or(either));
        for (tally, reading) in self.tallies.iter_mut().zip(readings) {
            tally.add(CellRef::Number(reading.number.as_str()));
        }
        Some(readings.map(|reading| reading.value()))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn first(&self) -> Option<&Sample> {
        self.first.as_ref()
    }

    /// Whether all are whole numbers written as bare digits, as codes may be too.
    pub fn is_all_bare_digits(&self) -> bool {
        self.only_with == [None, None] && self.doubtful.is_none() && self.without_unit == self.count
    }

    /// The decimal mark, if the column can be read with only one.
    pub fn evident_decimal(&self) -> Option<Decimal> {
        match &self.only_with {
            [Some(_), None] => Some(Decimal::Point),
            [None, Some(_)] => Some(Decimal::Comma),
            _ => None,
        }
    }

    /// Whether percentages stand among other numbers. The fewer kind is then no number of this column.
    pub fn has_percentages_among_others(&self) -> bool {
        self.percentages > 0 && self.percentages + self.zeros < self.count
    }

    pub fn settle(
        &self,
        column_name: &str,
        hint: DecimalHint,
    ) -> Result<NumberFormat, NumberDoubt> {
        let words = text::words_of_name(column_name);
        let is_named = |names: &[&str]| {
            words
                .last()
                .is_some_and(|word| names.contains(&word.as_str()))
        };
        let is_named_as_code =
            is_named(&CODE_NAMES) || words.first().is_some_and(|word| word == "phone");
        if (is_named_as_code && self.with_spaces_or_points > 0)
            || self.like_phones_or_addresses == self.count
        {
            return Err(NumberDoubt::Codes);
        }
        let [short, padded] = &self.tenths;
        if !short.is_disjoint(padded) || (is_named(&KEY_NAMES) && !padded.is_empty()) {
            return Err(NumberDoubt::Keys);
        }
        let unit = self.unit()?;
        let decimal = self.decimal(unit, hint)?;
        Ok(NumberFormat {
            decimal,
            unit: unit.map(str::to_owned),
            column_type: self.tallies[decimal as usize].column_type(),
        })
    }

    fn unit(&self) -> Result<Option<&str>, NumberDoubt> {
        if self.percentages > self.count.saturating_sub(self.percentages + self.zeros) {
            return Ok(Some("%"));
        }
        match &self.units[..] {
            [] => Ok(None),
            // Sheets often give the currency only on some rows. `1.2 m` among bare numbers is another matter.
            [(unit, sample)]
                if UnitFamily::of(unit) == Some(UnitFamily::Measure)
                    && self.without_unit > self.zeros =>
            {
                Err(NumberDoubt::TwoUnits(sample.clone()))
            }
            [(unit, _)] => Ok(Some(unit)),
            [_, (_, sample), ..] => Err(NumberDoubt::TwoUnits(sample.clone())),
        }
    }

    fn decimal(&self, unit: Option<&str>, hint: DecimalHint) -> Result<Decimal, NumberDoubt> {
        if let [Some(_), Some(with_comma)] = &self.only_with {
            return Err(NumberDoubt::BothMarks(with_comma.clone()));
        }
        let (None, Some(doubtful)) = (self.evident_decimal(), &self.doubtful) else {
            return Ok(self.evident_decimal().unwrap_or(Decimal::Point));
        };
        if let DecimalHint::Known(decimal) = hint {
            return Ok(decimal);
        }
        if unit.is_some_and(is_written_with_a_point) {
            return Ok(Decimal::Point);
        }
        let digits = doubtful
            .field
            .trim_matches(|sign: char| !sign.is_ascii_digit());
        let has_comma = digits.contains(',');
        let is_currency = unit.and_then(UnitFamily::of) == Some(UnitFamily::Currency);
        let is_usual = match hint {
            DecimalHint::PointIsUsual => has_comma || !is_currency,
            DecimalHint::PointIfNoComma => !has_comma && !is_currency,
            _ => false,
        };
        // With three decimals, `900` beside `1.250` would be written `900.000`. So that mark groups thousands.
        let is_grouping = self.has_doubtful_ending_in_zero && self.has_unmarked;
        match (is_usual, is_grouping, has_comma) {
            (true, _, _) | (_, true, true) => Ok(Decimal::Point),
            (_, true, false) => Ok(Decimal::Comma),
            _ => Err(NumberDoubt::EitherMark(doubtful.clone())),
        }
    }

    fn add_plain(&mut self, field: &str, line: usize, plain: Plain) {
        let sample = || Sample {
            line,
            field: field.to_owned(),
        };
        self.count += 1;
        self.without_unit += 1;
        self.first.get_or_insert_with(sample);
        for tally in &mut self.tallies {
            tally.add_short_number(plain.places > 0);
        }
        if plain.value == 0.0 {
            self.zeros += 1;
        } else if plain.places == 0 {
            self.has_unmarked = true;
        }
        if plain.places == 0 {
            return;
        }
        self.only_with[0].get_or_insert_with(sample);
        let tenth = match plain.places {
            1 => field,
            2 if field.ends_with('0') => &field[..field.len() - 1],
            _ => return,
        };
        let seen = &mut self.tenths[plain.places - 1];
        if field.len() <= MAX_KEY_BYTES && !tenth.ends_with('0') && !seen.contains(tenth) {
            seen.insert(tenth.to_owned());
        }
    }

    fn add_unit(&mut self, unit: Option<&str>, value: f64, sample: impl Fn() -> Sample) {
        match unit {
            None => {
                self.without_unit += 1;
                self.zeros += usize::from(value == 0.0);
            }
            Some("%" | "％") => self.percentages += 1,
            Some(unit) => {
                if self.units.len() < 2 && self.units.iter().all(|(known, _)| known != unit) {
                    self.units.push((unit.to_owned(), sample()));
                }
            }
        }
    }

    fn add_shape(&mut self, field: &str) {
        if field.contains(',') || !field.ends_with(|sign: char| sign.is_ascii_digit()) {
            return;
        }
        let groups: Vec<&str> = field.split([' ', '.']).collect();
        if groups.len() < 2 || !groups.iter().all(|group| is_digits(group)) {
            return;
        }
        self.with_spaces_or_points += 1;
        let is_phone = field.len() == "612 345 678".len() && field.matches(' ').count() == 2;
        if is_phone || field.parse::<std::net::Ipv4Addr>().is_ok() {
            self.like_phones_or_addresses += 1;
        }
    }
}

impl NumberFormat {
    /// The field's digits, which may be written to `scratch`. None if it is not one of the column's numbers.
    pub fn digits<'a>(&self, field: &'a str, scratch: &'a mut String) -> Option<&'a str> {
        let wants_percent = self.unit.as_deref() == Some("%");
        if !wants_percent && Plain::read(field).is_some() {
            return Some(field);
        }
        let amount = amount(field, self.decimal)?;
        let is_percent = amount.unit.and_then(UnitFamily::of) == Some(UnitFamily::Percent);
        if is_percent != wants_percent && amount.value() != 0.0 {
            return None;
        }
        scratch.clear();
        scratch.push_str(amount.number.as_str());
        Some(scratch)
    }
}

/// A short number in bare digits that can be read in only one way. Most are, and this is quick.
#[derive(Clone, Copy)]
struct Plain {
    value: f64,
    places: usize,
}

impl Plain {
    fn read(field: &str) -> Option<Self> {
        let unsigned = field.strip_prefix('-').unwrap_or(field).as_bytes();
        if unsigned.is_empty() || unsigned.len() > f64::DIGITS as usize {
            return None;
        }
        let mut digits = 0_i64;
        let mut whole_length = unsigned.len();
        for (at, &byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if whole_length == unsigned.len() && at > 0 && at + 1 < unsigned.len() => {
                    whole_length = at
                }
                _ => return None,
            }
        }
        let places = unsigned.len().saturating_sub(whole_length + 1);
        let starts_with_zero = unsigned[0] == b'0';
        let may_group = places == 3 && whole_length <= 3 && !starts_with_zero;
        if may_group || (starts_with_zero && whole_length > 1) {
            return None;
        }
        let size = digits as f64 / 10_i64.pow(places as u32) as f64;
        Some(Self {
            value: if field.starts_with('-') { -size } else { size },
            places,
        })
    }
}

/// How to read a column as numbers, if it holds text and all of that is amounts that can be added up.
pub fn format_of_column<'a>(
    name: &str,
    cells: impl Iterator<Item = CellRef<'a>>,
) -> Option<NumberFormat> {
    let mut survey = NumberSurvey::default();
    for text in cells.filter_map(CellRef::as_text).map(str::trim) {
        if !is_blank_mark(text) {
            survey.add(text, 0)?;
        }
    }
    if survey.count == 0 || survey.has_percentages_among_others() {
        return None;
    }
    survey.settle(name, DecimalHint::PointIsUsual).ok()
}
