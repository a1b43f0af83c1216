//! Works out how a whole column's numbers are written. One field often cannot tell: `1.200` is 1.2 or 1200.

use std::collections::HashSet;

use crate::CellRef;
use crate::column_names::NamedAs;
use crate::column_type::{ColumnTally, ColumnType};
use crate::numbers::{
    Decimal, Plain, UnitFamily, amount, is_blank_mark, is_digits, is_written_with_a_point,
};

/// In a column that is not named as a key, longer numbers are not taken for labels.
const MAX_KEY_BYTES: usize = "999.10".len();
/// No phone or account number is shorter than this.
const MIN_CODE_DIGITS: usize = 6;
const MIN_CODE: f64 = 10_u32.pow(MIN_CODE_DIGITS as u32 - 1) as f64;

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
    has_doubtful_ending_otherwise: bool,
    /// The size of the largest number that has neither point nor comma.
    largest_unmarked: f64,
    has_negative: bool,
    has_grouping: bool,
    /// A number with grouped thousands that is too short for a code.
    has_short_grouped: bool,
    /// A number other than zero that is too short for a code.
    has_short: bool,
    /// A field such as `+3545551234`.
    has_long_with_plus: bool,
    /// A field such as `4000.10`, whose last zero a number would lose.
    has_padded_fraction: bool,
    /// The first field with each unit, for the first two units besides `%`.
    units: Vec<(String, Sample)>,
    percentages: usize,
    zeros: usize,
    without_unit: usize,
    with_spaces_or_points: usize,
    like_phones: usize,
    like_addresses: usize,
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
    /// They look like codes, and may be amounts.
    MaybeCodes,
}

impl NumberSurvey {
    /// Notes the field if it is a number. Gives its value with a decimal point, and with a decimal comma.
    pub fn add(&mut self, field: &str, line: usize) -> Option<[f64; 2]> {
        if let Some(plain) = Plain::read(field) {
            self.add_plain(field, line, plain);
            return Some([plain.value; 2]);
        }
        let mut readings = Decimal::ALL.map(|decimal| amount(field, decimal));
        // Only the whole column can tell a phone number from an amount with a plus.
        let is_long_with_plus = readings == [None, None];
        if is_long_with_plus {
            let unsigned = without_plus(field)?;
            readings = Decimal::ALL.map(|decimal| amount(unsigned, decimal));
        }
        let either = readings.iter().flatten().next()?;
        if is_long_with_plus {
            self.has_long_with_plus = true;
        }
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
                } else {
                    self.has_doubtful_ending_otherwise = true;
                }
            }
            [Some(_), None] => _ = self.only_with[0].get_or_insert_with(sample),
            [None, Some(_)] => _ = self.only_with[1].get_or_insert_with(sample),
            _ => self.largest_unmarked = self.largest_unmarked.max(either.value().abs()),
        }
        self.count += 1;
        self.first.get_or_insert_with(sample);
        let value = either.value();
        self.add_unit(either.unit, value, sample);
        self.add_size(value);
        self.add_shape(field, value);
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
        let name = NamedAs::of(column_name);
        if let Some(doubt) = self.doubt_of_codes(name) {
            return Err(doubt);
        }
        if self.are_keys(name) {
            return Err(NumberDoubt::Keys);
        }
        let unit = self.unit()?;
        let decimal = self.decimal(unit, hint, name)?;
        Ok(NumberFormat {
            decimal,
            unit: unit.map(str::to_owned),
            column_type: self.tallies[decimal as usize].column_type(),
        })
    }

    /// Whether some are written as international phone numbers are.
    pub(crate) fn has_long_with_plus(&self) -> bool {
        self.has_long_with_plus
    }

    fn doubt_of_codes(&self, name: NamedAs) -> Option<NumberDoubt> {
        if name == NamedAs::Money || self.has_negative {
            return None;
        }
        let is_spaced = self.with_spaces_or_points > 0;
        if name == NamedAs::Code && (is_spaced || self.has_long_with_plus)
            || self.like_addresses == self.count
        {
            return Some(NumberDoubt::Codes);
        }
        if self.has_long_with_plus
            && (name != NamedAs::Other && name != NamedAs::Measure || !self.has_short)
        {
            return Some(NumberDoubt::Codes);
        }
        let may_be_codes = name == NamedAs::MaybeCode && is_spaced && !self.has_short_grouped;
        (may_be_codes || self.like_phones == self.count).then_some(NumberDoubt::MaybeCodes)
    }

    fn are_keys(&self, name: NamedAs) -> bool {
        if self.has_negative || self.has_grouping || self.without_unit < self.count {
            return false;
        }
        let [short, padded] = &self.tenths;
        match name {
            NamedAs::Money | NamedAs::Measure => false,
            NamedAs::Key => self.has_padded_fraction || !short.is_disjoint(padded),
            _ => !short.is_disjoint(padded),
        }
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

    fn decimal(
        &self,
        unit: Option<&str>,
        hint: DecimalHint,
        name: NamedAs,
    ) -> Result<Decimal, NumberDoubt> {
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
        let is_grouping = self.has_doubtful_ending_in_zero && self.largest_unmarked > 0.0;
        if is_usual && !has_comma && self.point_may_group(name) {
            let is_certain =
                is_grouping && name == NamedAs::Money && self.largest_unmarked >= 100.0;
            return if is_certain {
                Ok(Decimal::Comma)
            } else {
                Err(NumberDoubt::EitherMark(doubtful.clone()))
            };
        }
        match (is_usual, is_grouping, has_comma) {
            (true, _, _) | (_, true, true) => Ok(Decimal::Point),
            (_, true, false) => Ok(Decimal::Comma),
            _ => Err(NumberDoubt::EitherMark(doubtful.clone())),
        }
    }

    /// Whether a column in which every point has three digits after it shows signs of being thousands.
    fn point_may_group(&self, name: NamedAs) -> bool {
        match self.largest_unmarked {
            // A thousand would have been grouped too.
            1000.0.. => false,
            100.0.. => true,
            1.0.. => self.has_doubtful_ending_in_zero,
            _ => name == NamedAs::Money && !self.has_doubtful_ending_otherwise,
        }
    }

    fn add_size(&mut self, value: f64) {
        if value < 0.0 {
            self.has_negative = true;
        } else if value > 0.0 && value < MIN_CODE {
            self.has_short = true;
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
            self.largest_unmarked = self.largest_unmarked.max(plain.value.abs());
        }
        self.add_size(plain.value);
        if plain.places == 0 {
            return;
        }
        self.only_with[0].get_or_insert_with(sample);
        if field.ends_with('0') && plain.places > 1 && plain.value.fract() != 0.0 {
            self.has_padded_fraction = true;
        }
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

    fn add_shape(&mut self, field: &str, value: f64) {
        if value.abs() >= 1000.0
            && field.contains(|sign: char| !sign.is_ascii_digit() && sign != '.')
        {
            self.has_grouping = true;
        }
        if field.contains(',') || !field.ends_with(|sign: char| sign.is_ascii_digit()) {
            return;
        }
        let groups: Vec<&str> = field.split([' ', '.']).collect();
        if groups.len() < 2 || !groups.iter().all(|group| is_digits(group)) {
            return;
        }
        self.with_spaces_or_points += 1;
        if field.bytes().filter(u8::is_ascii_digit).count() < MIN_CODE_DIGITS {
            self.has_short_grouped = true;
        }
        if field.len() == "612 345 678".len() && field.matches(' ').count() == 2 {
            self.like_phones += 1;
        } else if field.parse::<std::net::Ipv4Addr>().is_ok() {
            self.like_addresses += 1;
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
        let amount =
            amount(field, self.decimal).or_else(|| amount(without_plus(field)?, self.decimal))?;
        let is_percent = amount.unit.and_then(UnitFamily::of) == Some(UnitFamily::Percent);
        if is_percent != wants_percent && amount.value() != 0.0 {
            return None;
        }
        scratch.clear();
        scratch.push_str(amount.number.as_str());
        Some(scratch)
    }
}

fn without_plus(field: &str) -> Option<&str> {
    let unsigned = field.strip_prefix('+')?;
    unsigned
        .starts_with(|sign: char| sign.is_ascii_digit())
        .then_some(unsigned)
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
