//! Numbers: their digits and separators, put together with the words around them.

use tabular::numbers::{self, Decimal};

use super::context::Suffix;
use super::words::{self, Sense, is_space};
use super::{Figure, FigureScanner, Meaning, Quantity, Unit};
use crate::evidence::fixed::{self, Fixed, ONE};

/// A currency before a number is a sign or a code, and no longer than `USD`.
const MAX_CURRENCY_CHARS: usize = 3;

/// One way to read a numeral, before any scale or unit.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct NumeralReading {
    pub value: Fixed,
    /// The worth of the last digit.
    pub step: Fixed,
}

impl FigureScanner<'_> {
    pub(super) fn number(&self, floor: usize, at: usize) -> Figure {
        let end = self.numeral_end(at);
        let has_bare_point = at > floor
            && self.text[..at]
                .strip_suffix('.')
                .is_some_and(|head| head.is_empty() || head.ends_with([' ', '(']));
        let start = if has_bare_point { at - 1 } else { at };

        // A currency may come first, and in Turkish so does the percent sign.
        let previous = words::before_abbreviation(self.text, start);
        let is_free = previous.start >= floor;
        let is_money = is_free
            && previous.is(Sense::Unit(Unit::Money))
            && previous.text.chars().count() <= MAX_CURRENCY_CHARS;
        let leading_unit = if is_money {
            Unit::Money
        } else if is_free && previous.text == "%" && previous.end() == start {
            Unit::Percent
        } else {
            Unit::None
        };
        let (suffixes, suffix_end) = self.suffixes(end, leading_unit);

        let mut figure = Figure::new(start..suffix_end, Vec::new());
        if is_money {
            figure.hedge = self.hedge(previous.start, suffix_end);
            // A sign such as `$` is part of the figure. A code such as `USD` is a word beside it.
            if !previous.text.contains(char::is_alphabetic) {
                figure.span.start = previous.start;
            }
        } else {
            figure.hedge = self.hedge(start, suffix_end);
            if let Some((place, ordinal_end)) = self.ordinal(at, end) {
                figure.meanings.push(Meaning::Ordinal(place));
                figure.span.end = ordinal_end;
            }
        }

        let readings = self.readings(&self.text[start..end]);
        figure.meanings.extend(combine(&readings, &suffixes));
        if readings.is_empty() {
            // `1,2,3` is no one number, so it must be several.
            figure.parts = self.split_numbers(at, end, |c| !c.is_ascii_digit());
        } else if self.text[at..end].contains(' ') {
            figure.parts = self.split_numbers(at, end, is_space);
        } else if figure.meanings.is_empty() {
            // With its scale, the number is too large to reckon with.
            let identifier = self.text[at..suffix_end].to_lowercase();
            figure.meanings.push(Meaning::Identifier(identifier));
        }
        figure
    }

    /// The numbers between the separators. Each gets the span of the whole.
    pub(super) fn split_numbers(
        &self,
        start: usize,
        end: usize,
        is_separator: impl Fn(char) -> bool,
    ) -> Vec<Figure> {
        let mut figures = Vec::new();
        for numeral in self.text[start..end].split(is_separator) {
            if numeral.is_empty() {
                continue;
            }
            let mut meanings = combine(&self.readings(numeral), &[Suffix::unscaled(Unit::None)]);
            if meanings.is_empty() {
                meanings.push(Meaning::Identifier(numeral.to_owned()));
            }
            figures.push(Figure::new(start..end, meanings));
        }
        figures
    }

    /// Where the digits, their separators and any exponent end.
    pub(super) fn numeral_end(&self, at: usize) -> usize {
        let mut end = self.digits_end(at);
        // Spaces and apostrophes join groups of three, but only before any point or comma.
        let mut may_join_by_space = end - at <= 3 && self.byte(at) != b'0';
        while let Some(separator) = self.text[end..].chars().next() {
            let group_start = end + separator.len_utf8();
            let group_end = self.digits_end(group_start);
            let digits = group_end - group_start;
            let is_spacing = is_space(separator) || matches!(separator, '\'' | '’');
            if matches!(separator, '.' | ',') && digits > 0 {
                may_join_by_space = false;
            } else if !(may_join_by_space && is_spacing && digits == 3) {
                break;
            }
            end = group_end;
        }

        // An exponent needs a point before it, since `12e4` is more likely a hash.
        if matches!(self.byte(end), b'e' | b'E') && self.text[at..end].contains('.') {
            let has_sign = matches!(self.byte(end + 1), b'-' | b'+');
            let exponent = if has_sign { end + 2 } else { end + 1 };
            if self.is_digit(exponent) {
                return self.digits_end(exponent);
            }
        }
        end
    }

    /// `1.234` is over a thousand in one country, and little over one in the next. English has only one reading.
    fn readings(&self, numeral: &str) -> Vec<NumeralReading> {
        if numeral.contains(['e', 'E']) {
            // A number with an exponent claims every digit.
            let reading = fixed::parse(numeral).map(|value| NumeralReading { value, step: 1 });
            return Vec::from_iter(reading);
        }
        let with_point = read(numeral, Decimal::Point);
        let with_comma = read(numeral, Decimal::Comma);
        match (with_point, with_comma) {
            (Some(with_point), Some(with_comma))
                if with_point != with_comma && !self.is_english =>
            {
                [with_point, with_comma]
                    .into_iter()
                    .filter(|reading| !is_padded_decimal(numeral, *reading))
                    .collect()
            }
            _ => Vec::from_iter(with_point.or(with_comma)),
        }
    }
}

/// Nobody writes twelve as `12.000`, nor twelve and a half as `12,500`. So those are thousands.
fn is_padded_decimal(numeral: &str, reading: NumeralReading) -> bool {
    let shorter_step = if numeral.contains(',') {
        ONE / 100
    } else {
        ONE
    };
    reading.step != ONE && reading.value % shorter_step == 0
}

fn read(numeral: &str, decimal: Decimal) -> Option<NumeralReading> {
    let digits = numbers::ungroup(numeral, decimal)?;
    let decimals = digits
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    Some(NumeralReading {
        value: fixed::parse(&digits)?,
        step: ONE / 10_i128.pow(decimals.min(fixed::DECIMALS as usize) as u32),
    })
}

/// Each reading of the numeral with each reading of its suffix, except those that are out of range.
pub(super) fn combine(readings: &[NumeralReading], suffixes: &[Suffix]) -> Vec<Meaning> {
    let mut meanings = Vec::new();
    for reading in readings {
        for suffix in suffixes {
            let factor = 10_i128.pow(suffix.power);
            if let Some(value) = fixed::scale(reading.value, factor) {
                meanings.push(Meaning::Number(Quantity {
                    value,
                    step: reading.step * factor,
                    unit: suffix.unit,
                }));
            }
        }
    }
    meanings
}
