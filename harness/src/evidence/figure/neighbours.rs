//! Figures that are read together: the parts of `1 h 35 min`, and the ends of a range.

use super::number::{NumeralReading, combine};
use super::words::{self, Sense};
use super::{
    Dimension, Figure, FigureScanner, Hedge, Meaning, PartialDate, Quantity, TimeOfDay, Unit, YEARS,
};
use crate::evidence::fixed;

/// Figures with this much text between them, or more, have nothing to do with each other.
const MAX_GAP_BYTES: usize = 10;
/// What may stand between the parts of one quantity: nothing, a comma, or "and" in some language.
const JOINERS: [&str; 10] = ["", ",", "and", "og", "und", "et", "y", "e", "en", "och"];

impl FigureScanner<'_> {
    /// Joins `1 h 35 min` into one figure, and lets the ends of a range share a unit or a month.
    pub(super) fn join_neighbours(&self, figures: Vec<Figure>) -> Vec<Figure> {
        let mut joined: Vec<Figure> = Vec::with_capacity(figures.len());
        for mut figure in figures {
            if let Some(previous) = joined.last_mut()
                && let Some(gap) = self.gap_between(previous, &figure)
            {
                if let Some(quantity) = self.compound(previous, gap, &figure) {
                    *previous = join(std::mem::take(previous), figure, quantity);
                    continue;
                }
                let is_range = words::senses(gap).contains(&Sense::Range);
                if is_range || gap == "," {
                    self.share_meaning(previous, &mut figure, is_range);
                }
            }
            joined.push(figure);
        }
        joined
    }

    /// The short text between two figures, without its spaces and stops.
    fn gap_between(&self, first: &Figure, second: &Figure) -> Option<&str> {
        let gap = self.text.get(first.span.end..second.span.start)?;
        (gap.len() < MAX_GAP_BYTES).then(|| gap.trim_matches([' ', '.']))
    }

    /// Reads `1 h` and `35 min`, or `120万` and `4000`, as one quantity.
    fn compound(&self, first: &Figure, gap: &str, second: &Figure) -> Option<Quantity> {
        let has_clock_time = self.text[first.span.start..second.span.end].contains(':');
        if has_clock_time || !JOINERS.contains(&gap) {
            return None;
        }
        if let Some((large, large_size)) = length_of_time(first)
            && let Some((small, small_size)) = length_of_time(second)
        {
            let factor = i128::from(large_size / small_size);
            if factor <= 1 {
                return None;
            }
            let value = fixed::scale(large.value, factor)? + small.value;
            return Some(Quantity { value, ..small });
        }

        // The second number must touch the first, and only fill in the digits that its scale left out.
        let large = first.quantities().next()?;
        let small = second.quantities().next()?;
        if first.span.end != second.span.start || small.value >= large.step {
            return None;
        }
        let value = large.value + small.value;
        Some(Quantity { value, ..small })
    }

    /// In a range or a list, one figure may leave out what the other says.
    fn share_meaning(&self, first: &mut Figure, second: &mut Figure, is_range: bool) {
        match (first.meanings.first(), second.meanings.first()) {
            // In "2 to 4 March" and "March 2 to 4", both are days of March.
            (_, Some(&Meaning::Date(date))) if date.day.is_some() => read_as_day(first, date),
            (Some(&Meaning::Date(date)), _) if date.day.is_some() => read_as_day(second, date),
            // In "2 to 4 pm", both are hours.
            (_, Some(Meaning::Time(_))) if is_range => read_as_hour(first),
            (Some(Meaning::Number(_)), Some(Meaning::Number(_))) if is_range => {
                self.share_suffix(first, second);
                read_as_short_year(first, second);
                if second.hedge == Hedge::None {
                    second.hedge = first.hedge;
                }
            }
            _ => {}
        }
    }

    /// In "2 to 4 million", the first number may have the second's scale and unit.
    fn share_suffix(&self, first: &mut Figure, second: &Figure) {
        let has_own_suffix = !self.is_digit(first.span.end - 1);
        if has_own_suffix {
            return;
        }
        let Some(digits_at) = second.span.clone().find(|at| self.is_digit(*at)) else {
            return;
        };
        let (suffixes, _) = self.suffixes(self.numeral_end(digits_at), Unit::None);
        let readings: Vec<_> = first
            .quantities()
            .map(|Quantity { value, step, .. }| NumeralReading { value, step })
            .collect();
        first.meanings.extend(combine(&readings, &suffixes));
    }
}

fn join(first: Figure, second: Figure, quantity: Quantity) -> Figure {
    Figure {
        span: first.span.start..second.span.end,
        meanings: vec![Meaning::Number(quantity)],
        hedge: first.hedge,
        parts: vec![first, second],
    }
}

/// The figure as a length of time, and the size of its unit.
fn length_of_time(figure: &Figure) -> Option<(Quantity, i64)> {
    figure
        .quantities()
        .find_map(|quantity| match quantity.unit {
            Unit::Measure(Dimension::Time, size) => Some((quantity, size)),
            _ => None,
        })
}

fn read_as_day(figure: &mut Figure, in_month_of: PartialDate) {
    if let Some(day) = figure.whole_up_to(31) {
        figure.meanings.push(Meaning::Date(PartialDate {
            day: Some(day as i8),
            ..in_month_of
        }));
    }
}

/// The hour may be in either half of the day.
fn read_as_hour(figure: &mut Figure) {
    let Some(written) = figure.whole_up_to(24) else {
        return;
    };
    for hour in [written % 24, (written + 12) % 24] {
        figure
            .meanings
            .push(Meaning::Time(TimeOfDay::on_the_hour(hour as i8)));
    }
}

/// In "2025-26", the second number is a year of the first one's century.
fn read_as_short_year(first: &Figure, second: &mut Figure) {
    if let Some(year) = first.whole_up_to(*YEARS.end())
        && YEARS.contains(&year)
        && let Some(short_year) = second.whole_up_to(99)
    {
        let century = year / 100 * 100;
        second
            .meanings
            .push(Meaning::whole_number(century + short_year, Unit::None));
    }
}
