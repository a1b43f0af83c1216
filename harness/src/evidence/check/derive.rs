//! Sums, differences, ratios, changes and costs of the figures in an answer.
//!
//! Any two digits can be made from enough operands, so the fewer digits a figure has, the closer to it
//! its operands must stand.

use super::claims::{Claim, Operand};
use super::support::bounds;
use crate::evidence::figure::words::Sense;
use crate::evidence::figure::{DAY, Dimension, Meaning, Quantity, Unit};
use crate::evidence::fixed::{
    Fixed, ONE, {self},
};

/// How many figures on each side are looked at.
const WINDOW: usize = 150;

/// A result, and the claims that it is made from.
pub struct Derived {
    pub operand: Operand,
    /// Two of the addends, if it is a total.
    pub total_of: Option<[usize; 2]>,
}

struct Search<'a> {
    claims: &'a [Claim],
    at: usize,
    written: Quantity,
    bounds: (Fixed, Fixed),
    /// The supported figures, nearest first.
    near: Vec<(usize, Operand)>,
}

pub fn derive(claims: &[Claim], at: usize, today: &[Meaning]) -> Option<Derived> {
    let claim = &claims[at];
    let around = at.saturating_sub(WINDOW)..claims.len().min(at + WINDOW);
    let mut near: Vec<_> = around
        .filter_map(|other| Some((other, claims[other].operand?)))
        .collect();
    near.sort_by_key(|(other, _)| {
        (
            claims[*other].sentence != claim.sentence,
            claims[*other].line != claim.line,
            other.abs_diff(at),
        )
    });
    claim.figure.quantities().find_map(|written| {
        let search = Search {
            claims,
            at,
            written,
            bounds: bounds(written, claim.figure.hedge),
            near: near.clone(),
        };
        search
            .pairs()
            .or_else(|| search.totals())
            .or_else(|| search.shares())
            .or_else(|| search.elapsed(today))
    })
}

impl Search<'_> {
    fn digits(&self) -> u32 {
        (self.written.value / (self.bounds.1 - self.bounds.0).max(1))
            .max(1)
            .ilog10()
            + 1
    }

    fn found(&self, exact: Fixed, total_of: Option<[usize; 2]>) -> Option<Derived> {
        let operand = Operand {
            written: self.written,
            exact,
            total: 0,
            is_total: total_of.is_some(),
        };
        (self.bounds.0..=self.bounds.1)
            .contains(&exact)
            .then_some(Derived { operand, total_of })
    }

    fn pairs(&self) -> Option<Derived> {
        let reach = match self.digits() {
            1 => 2,
            2 => 3,
            3 => 6,
            _ => 20,
        };
        // Amounts pair with amounts, so each kind has its own nearest.
        let mut seen = Vec::new();
        let near = self.near.iter().filter(|(_, operand)| {
            let kind = kind(operand.written.unit);
            let repeated = seen.contains(&(kind, operand.exact));
            let crowded = seen.iter().filter(|(known, _)| *known == kind).count() >= reach;
            seen.extend((!repeated && !crowded).then_some((kind, operand.exact)));
            !repeated && !crowded
        });
        let near: Vec<_> = near.collect();
        // One of the two must be on the figure's own line, or next to it.
        let beside = near
            .iter()
            .filter(|(at, _)| self.claims[*at].line == self.claims[self.at].line)
            .count();
        let anchors = if self.digits() > 3 {
            near.len()
        } else if beside > 0 {
            beside
        } else {
            4
        };
        let pairs = near
            .iter()
            .enumerate()
            .flat_map(|(at, a)| near[..at.min(anchors)].iter().map(move |b| (**a, **b)));
        pairs.into_iter().find_map(|((i, a), (j, b))| {
            let values = [(a.exact, b.exact), (a.written.value, b.written.value)];
            values
                .into_iter()
                .find_map(|(x, y)| self.pair((x, a.written.unit), (y, b.written.unit), [i, j]))
                .or_else(|| self.cost(a, b, [i, j]))
                .or_else(|| self.cost(b, a, [i, j]))
        })
    }

    /// A price times a whole count, both in the figure's own sentence.
    fn cost(&self, price: Operand, count: Operand, both: [usize; 2]) -> Option<Derived> {
        let applies = self.written.unit == Unit::Money
            && price.written.unit == Unit::Money
            && matches!(count.written.unit, Unit::None | Unit::Times)
            && count.exact % ONE == 0
            && both
                .iter()
                .all(|at| self.claims[*at].sentence == self.claims[self.at].sentence);
        let cost = fixed::scale(price.exact, count.exact / ONE).filter(|_| applies)?;
        self.found(cost, None)
            .filter(|_| self.digits() > 2 || cost == self.written.value)
    }

    fn pair(
        &self,
        (x, a): (Fixed, Unit),
        (y, b): (Fixed, Unit),
        both: [usize; 2],
    ) -> Option<Derived> {
        let unit = self.written.unit;
        let (x_here, y_here) = (convert(x, a, unit), convert(y, b, unit));
        if let (Some(x), Some(y), true) = (x_here, y_here, alike(a, b)) {
            let found = self
                .found(x + y, Some(both))
                .or_else(|| self.found((x - y).abs(), None));
            if found.is_some() {
                return found;
            }
        }
        let same = convert(y, b, a).filter(|_| alike(a, b));
        let ratios = |x: Fixed, y: Fixed| {
            [fixed::ratio(x, y), fixed::ratio(y, x)]
                .into_iter()
                .flatten()
        };
        match (unit, same) {
            (Unit::Percent, Some(y)) if a != Unit::Percent || self.digits() > 2 => {
                // From 50 to 40 is down 20%, and not 25%.
                let trend = self.claims[self.at].trend;
                let change = |percent: Fixed| {
                    let against = if percent > 100 * ONE {
                        Sense::Fall
                    } else {
                        Sense::Rise
                    };
                    (trend != Some(against)).then_some((percent - 100 * ONE).abs())
                };
                let percents = ratios(x, y).filter_map(|ratio| fixed::scale(ratio, 100));
                percents
                    .flat_map(|percent| [Some(percent), change(percent)])
                    .find_map(|p| self.found(p?, None))
            }
            (Unit::Times, Some(y)) => ratios(x, y).find_map(|ratio| self.found(ratio, None)),
            (Unit::Percent | Unit::Times, _) => None,
            _ if a == Unit::Percent || b == Unit::Percent => None,
            // So much each. Rounded to one digit, nearly any ratio would do.
            _ => [(x_here, y, b), (y_here, x, a)].into_iter().find_map(
                |(above, below, below_unit)| {
                    let ratio = fixed::ratio(above?, below)
                        .filter(|_| below_unit == Unit::None || below_unit != unit)?;
                    self.found(ratio, None)
                        .filter(|_| self.digits() > 1 || ratio == self.written.value)
                },
            ),
        }
    }

    /// The sum of the figures of a sentence, or of those at one place in each line of a list.
    fn totals(&self) -> Option<Derived> {
        let mut addends: Vec<_> = (self.near.iter())
            .filter_map(|(at, operand)| {
                let value = |value| convert(value, operand.written.unit, self.written.unit);
                Some((
                    *at,
                    operand.written.unit,
                    [value(operand.exact)?, value(operand.written.value)?],
                ))
            })
            .collect();
        let claims = self.claims;
        let groupings: [&dyn Fn(usize) -> (usize, usize); 3] = [
            &|at| (claims[at].sentence, 0),
            &|at| (claims[at].block, claims[at].place_from_end),
            &|at| (claims[at].block, 0),
        ];
        groupings.into_iter().find_map(|group| {
            addends.sort_by_key(|(at, unit, _)| (group(*at), kind(*unit), *at));
            let runs = addends.chunk_by(|a, b| (group(a.0), kind(a.1)) == (group(b.0), kind(b.1)));
            runs.filter(|run| run.len() > 1).find_map(|run| {
                // A long figure may also be the total of the first few.
                let shortest = if self.digits() > 2 { 2 } else { run.len() };
                let mut sums = [0; 2];
                run.iter().enumerate().find_map(|(count, (at, _, values))| {
                    sums = [sums[0] + values[0], sums[1] + values[1]];
                    sums.iter()
                        .filter(|_| count + 1 >= shortest)
                        .find_map(|sum| self.found(*sum, Some([run[0].0, *at])))
                })
            })
        })
    }

    /// A neighbour's share of a total, or the rest of a percentage.
    fn shares(&self) -> Option<Derived> {
        if self.written.unit != Unit::Percent {
            return None;
        }
        let (percents, amounts): (Vec<&Operand>, Vec<&Operand>) = self
            .near
            .iter()
            .map(|(_, operand)| operand)
            .partition(|operand| operand.written.unit == Unit::Percent);
        let rest = percents
            .first()
            .and_then(|percent| self.found(100 * ONE - percent.exact, None));
        let largest = amounts.iter().max_by_key(|operand| operand.exact);
        let totals = amounts
            .iter()
            .filter(|operand| operand.is_total)
            .take(2)
            .chain(largest);
        rest.or_else(|| {
            amounts.iter().take(2).find_map(|part| {
                let stated = totals
                    .clone()
                    .filter(|total| alike(total.written.unit, part.written.unit));
                let wholes = stated
                    .map(|total| total.exact)
                    .chain([part.total])
                    .filter(|whole| *whole > part.exact || part.is_total);
                wholes
                    .into_iter()
                    .find_map(|whole| self.found(fixed::ratio(part.exact, whole)? * 100, None))
            })
        })
    }

    /// The time between two of the nearest dates or times, or between a date and today.
    fn elapsed(&self, today: &[Meaning]) -> Option<Derived> {
        let Unit::Measure(Dimension::Time, _) = self.written.unit else {
            return None;
        };
        let around = self.at.saturating_sub(4)..self.claims.len().min(self.at + 5);
        let stated = self.claims[around]
            .iter()
            .filter(|claim| claim.supported)
            .flat_map(|claim| &claim.figure.meanings);
        let year = today.iter().find_map(|meaning| {
            if let Meaning::Date(day) = meaning {
                day.year
            } else {
                None
            }
        });
        let moments: Vec<_> = (stated.chain(today))
            .filter_map(|meaning| match *meaning {
                Meaning::Date(mut day) => {
                    day.year = day.year.or(year).or(Some(2001));
                    Some((
                        DAY,
                        day.date()?
                            .duration_since(jiff::civil::Date::ZERO)
                            .as_hours()
                            / 24,
                    ))
                }
                Meaning::Time(clock) => {
                    let minutes = i64::from(clock.hour) * 60 + i64::from(clock.minute);
                    Some((
                        crate::evidence::figure::SECOND,
                        minutes * 60 + i64::from(clock.second.unwrap_or(0)),
                    ))
                }
                _ => None,
            })
            .collect();
        let placed = || moments.iter().enumerate();
        let pairs = placed().flat_map(|(i, a)| placed().map(move |(j, b)| (a, b, i < j)));
        pairs.filter(|(a, b, _)| a.0 == b.0 && a.1 > b.1).find_map(
            |((unit, late), (_, early), late_first)| {
                // From 2 to 4 March is two days or three, and 28 December may be last year's.
                let span = late - early;
                // From 22:41 to 01:06 passes midnight.
                let overnight = if late_first { 86_400 - span } else { span };
                let spans = if *unit == DAY {
                    [span, span + 1, 365 - span]
                } else {
                    [span, span, overnight]
                };
                spans.into_iter().find_map(|span| {
                    self.found(
                        convert(Fixed::from(span) * ONE, *unit, self.written.unit)?,
                        None,
                    )
                })
            },
        )
    }
}

fn kind(unit: Unit) -> u8 {
    match unit {
        Unit::None => 0,
        Unit::Percent => 1,
        Unit::Times => 2,
        Unit::Money | Unit::Minor => 3,
        Unit::Measure(dimension, _) => 4 + dimension as u8,
    }
}

/// `from 12 to 15 minutes` and `1,200 against 900 kr.` name their unit once.
fn alike(a: Unit, b: Unit) -> bool {
    kind(a) == kind(b)
        || ((a == Unit::None || b == Unit::None) && a != Unit::Percent && b != Unit::Percent)
}

fn convert(value: Fixed, from: Unit, to: Unit) -> Option<Fixed> {
    match (from, to) {
        (Unit::Measure(a, from), Unit::Measure(b, to)) if a == b => {
            Some(fixed::scale(value, from.into())? / i128::from(to))
        }
        (Unit::Minor, Unit::Money) => Some(value / 100),
        (Unit::Money, Unit::Minor) => fixed::scale(value, 100),
        // `2.5 points`
        (Unit::Percent, Unit::None) => Some(value),
        _ => alike(from, to).then_some(value),
    }
}
