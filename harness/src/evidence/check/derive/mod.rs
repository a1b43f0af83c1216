//! Sums, differences, ratios, changes and costs of the figures in an answer.
//!
//! Given enough operands, some pair of them yields any short number by chance. So the fewer digits a figure
//! has, the fewer of its neighbours are tried.

mod formulas;

use super::claims::{Claim, Operand, Trend};
use super::elapsed;
use super::rounding::Bounds;
use super::units::{UnitKind, are_compatible, convert};
use crate::evidence::figure::{Dimension, Hedge, Meaning, Quantity, Unit, YEARS};
use crate::evidence::fixed::{self, Fixed, ONE};

/// How many figures on each side are looked at.
const WINDOW: usize = 150;
/// How many of the nearest figures may anchor a pair, when the figure's own line has none.
const ANCHORS_OFF_THE_LINE: usize = 4;
/// How many of the nearest amounts are tried as a share's part, and how many totals as its whole.
const SHARE_CANDIDATES: usize = 2;
const HUNDRED_PERCENT: Fixed = 100 * ONE;

/// A figure that was worked out.
pub struct Derived {
    pub operand: Operand,
    /// The indices of two of the claims that were added, if it is a total.
    pub addends: Option<[usize; 2]>,
}

/// The attempt to work out one reading of one claim.
struct Derivation<'a> {
    claims: &'a [Claim],
    index: usize,
    written: Quantity,
    bounds: Bounds,
    /// The supported figures, nearest first.
    neighbours: &'a [Neighbour],
}

/// A supported figure near the claim.
#[derive(Clone, Copy)]
struct Neighbour {
    index: usize,
    operand: Operand,
}

/// One side of a calculation.
#[derive(Clone, Copy)]
struct Term {
    value: Fixed,
    unit: Unit,
}

/// A neighbour, in the unit of the total that it may be part of.
struct Addend {
    index: usize,
    kind: UnitKind,
    exact: Fixed,
    written: Fixed,
}

/// Which figures of an answer belong together, so that a total may be theirs.
#[derive(Clone, Copy)]
enum Grouping {
    Sentence,
    /// Those at one place in each line of a list or a table.
    Column,
    Block,
}

/// Tries to work out the claim at `index`. `given_moments` holds today's date and time.
pub fn derive(claims: &[Claim], index: usize, given_moments: &[Meaning]) -> Option<Derived> {
    try_each_reading(claims, index, &neighbours_of(claims, index), |derivation| {
        derivation
            .try_pairs()
            .or_else(|| derivation.try_totals())
            .or_else(|| derivation.try_shares())
            .or_else(|| derivation.try_within_sentence())
            .or_else(|| derivation.try_elapsed_time(given_moments))
    })
}

/// Whether the claim is the sum, gap or ratio of the figures of its own sentence.
pub fn follows_from_its_sentence(claims: &[Claim], index: usize) -> bool {
    let mut neighbours = neighbours_of(claims, index);
    neighbours.retain(|other| {
        other.index != index && claims[other.index].sentence == claims[index].sentence
    });
    try_each_reading(claims, index, &neighbours, |derivation| {
        derivation.try_pairs()
    })
    .is_some()
}

/// Succeeds if a value in this unit may be written as the claim.
pub fn from_value(claims: &[Claim], index: usize, value: Fixed, unit: Unit) -> Option<Operand> {
    let derived = try_each_reading(claims, index, &[], |derivation| {
        let is_relative = |unit: Unit| matches!(unit, Unit::Percent | Unit::Times);
        let written = derivation.written.unit;
        if written != unit && (is_relative(written) || is_relative(unit)) {
            return None;
        }
        // "About 7 points" says that it is rounded.
        let min_digits = if claims[index].figure.hedge == Hedge::About {
            1
        } else {
            2
        };
        derivation.accept_rounded_from(min_digits, convert(value.abs(), unit, written)?)
    });
    Some(derived?.operand)
}

fn try_each_reading(
    claims: &[Claim],
    index: usize,
    neighbours: &[Neighbour],
    attempt: impl Fn(&Derivation) -> Option<Derived>,
) -> Option<Derived> {
    let figure = &claims[index].figure;
    figure.quantities().find_map(|written| {
        attempt(&Derivation {
            claims,
            index,
            written,
            bounds: Bounds::of(written, figure.hedge),
            neighbours,
        })
    })
}

/// The supported figures around a claim: first those of its sentence, then those of its line, then the rest.
fn neighbours_of(claims: &[Claim], index: usize) -> Vec<Neighbour> {
    let claim = &claims[index];
    // A year is not worked out from another.
    let is_year = |claim: &Claim| {
        claim.figure.span.len() == "2027".len()
            && claim
                .figure
                .whole_up_to(*YEARS.end())
                .is_some_and(|year| YEARS.contains(&year))
    };
    let window = index.saturating_sub(WINDOW)..claims.len().min(index + WINDOW);
    let mut neighbours: Vec<_> = window
        .filter(|other| !(is_year(claim) && is_year(&claims[*other])))
        .filter_map(|index| {
            let operand = claims[index].operand?;
            Some(Neighbour { index, operand })
        })
        .collect();
    neighbours.sort_by_key(|neighbour| {
        let other = &claims[neighbour.index];
        let distance = neighbour.index.abs_diff(index);
        (
            other.sentence != claim.sentence,
            other.line != claim.line,
            distance,
        )
    });
    neighbours
}

impl Derivation<'_> {
    fn claim(&self) -> &Claim {
        &self.claims[self.index]
    }

    /// How many digits the figure commits to. "About 1,200" has two.
    fn significant_digits(&self) -> u32 {
        let width = (self.bounds.high - self.bounds.low).max(1);
        (self.written.value / width).max(1).ilog10() + 1
    }

    /// Succeeds if the calculated value may be written as the figure.
    fn accept(&self, exact: Fixed) -> Option<Derived> {
        if !self.bounds.contains(exact) {
            return None;
        }
        let operand = Operand {
            written: self.written,
            exact,
            column_sum: 0,
            is_total: false,
        };
        Some(Derived {
            operand,
            addends: None,
        })
    }

    fn accept_total(&self, exact: Fixed, addends: [usize; 2]) -> Option<Derived> {
        let mut derived = self.accept(exact)?;
        derived.operand.is_total = true;
        derived.addends = Some(addends);
        Some(derived)
    }

    /// A figure of fewer than `min_digits` must be exact, since rounded to so few, nearly any value would do.
    fn accept_rounded_from(&self, min_digits: u32, exact: Fixed) -> Option<Derived> {
        if self.significant_digits() < min_digits && exact != self.written.value {
            return None;
        }
        self.accept(exact)
    }

    fn try_pairs(&self) -> Option<Derived> {
        let candidates = self.pair_candidates();
        let anchors = self.anchor_count(&candidates);
        for (position, &far) in candidates.iter().enumerate() {
            for &near in &candidates[..position.min(anchors)] {
                if let Some(derived) = self.try_pair(far, near) {
                    return Some(derived);
                }
            }
        }
        None
    }

    /// The nearest distinct values. Amounts pair with amounts, so each kind of unit has its own quota.
    fn pair_candidates(&self) -> Vec<Neighbour> {
        let quota = match self.significant_digits() {
            1 => 2,
            2 => 3,
            3 => 6,
            _ => 20,
        };
        let mut candidates: Vec<Neighbour> = Vec::new();
        for neighbour in self.neighbours {
            let kind = UnitKind::of(neighbour.unit());
            let same_kind = || {
                candidates
                    .iter()
                    .filter(|other| UnitKind::of(other.unit()) == kind)
            };
            let is_repeat = same_kind().any(|other| other.operand.exact == neighbour.operand.exact);
            if !is_repeat && same_kind().count() < quota {
                candidates.push(*neighbour);
            }
        }
        candidates
    }

    /// One of each pair must be among this many of the nearest candidates. For a figure of up to three digits,
    /// that keeps it on the figure's own line, or next to it.
    fn anchor_count(&self, candidates: &[Neighbour]) -> usize {
        if self.significant_digits() > 3 {
            return candidates.len();
        }
        let on_the_line = candidates
            .iter()
            .filter(|candidate| self.claims[candidate.index].line == self.claim().line)
            .count();
        if on_the_line > 0 {
            on_the_line
        } else {
            ANCHORS_OFF_THE_LINE
        }
    }

    /// The model may have reckoned with the true values, or with the rounded ones that it wrote.
    fn try_pair(&self, a: Neighbour, b: Neighbour) -> Option<Derived> {
        let indices = [a.index, b.index];
        self.try_terms(a.exact(), b.exact(), indices)
            .or_else(|| self.try_terms(a.as_written(), b.as_written(), indices))
            .or_else(|| self.try_cost(a, b))
            .or_else(|| self.try_cost(b, a))
    }

    fn try_terms(&self, a: Term, b: Term, indices: [usize; 2]) -> Option<Derived> {
        if let Some(derived) = self.try_sum_or_difference(a, b, indices) {
            return Some(derived);
        }
        match self.written.unit {
            Unit::Percent => self.try_percentage(a, b),
            Unit::Times => ratios(a, b).find_map(|ratio| self.accept(ratio)),
            _ if a.unit == Unit::Percent || b.unit == Unit::Percent => None,
            _ => self.try_rate(a, b).or_else(|| self.try_rate(b, a)),
        }
    }

    fn try_sum_or_difference(&self, a: Term, b: Term, indices: [usize; 2]) -> Option<Derived> {
        if !are_compatible(a.unit, b.unit) {
            return None;
        }
        let a = a.in_unit(self.written.unit)?;
        let b = b.in_unit(self.written.unit)?;
        self.accept_total(a + b, indices)
            .or_else(|| self.accept((a - b).abs()))
    }

    /// One term as a percentage of the other, or the change from one to the other.
    fn try_percentage(&self, a: Term, b: Term) -> Option<Derived> {
        // A percentage of two percentages is rare, so a short one is more likely chance.
        if a.unit == Unit::Percent && self.significant_digits() <= 2 {
            return None;
        }
        for percent in ratios(a, b).filter_map(|ratio| fixed::scale(ratio, 100)) {
            if let Some(derived) = self.accept(percent) {
                return Some(derived);
            }
            // A change must go the way that the answer says: from 50 to 40 is down 20%, and not down 25%.
            let trend = if percent > HUNDRED_PERCENT {
                Trend::Rise
            } else {
                Trend::Fall
            };
            if self.claim().trend.is_none_or(|stated| stated == trend)
                && let Some(derived) = self.accept((percent - HUNDRED_PERCENT).abs())
            {
                return Some(derived);
            }
        }
        None
    }

    /// So much for each, as in "$12 an order". Dollars divided by dollars are no dollars, so the divisor must not
    /// have the figure's own unit.
    fn try_rate(&self, amount: Term, divisor: Term) -> Option<Derived> {
        if divisor.unit != Unit::None && divisor.unit == self.written.unit {
            return None;
        }
        let rate = fixed::ratio(amount.in_unit(self.written.unit)?, divisor.value)?;
        self.accept_rounded_from(2, rate)
    }

    /// A price times a whole count, both in the figure's own sentence.
    fn try_cost(&self, price: Neighbour, count: Neighbour) -> Option<Derived> {
        let is_in_sentence =
            |neighbour: Neighbour| self.claims[neighbour.index].sentence == self.claim().sentence;
        let applies = self.written.unit == Unit::Money
            && price.unit() == Unit::Money
            && matches!(count.unit(), Unit::None | Unit::Times)
            && count.operand.exact % ONE == 0
            && is_in_sentence(price)
            && is_in_sentence(count);
        if !applies {
            return None;
        }
        let cost = fixed::scale(price.operand.exact, count.operand.exact / ONE)?;
        self.accept_rounded_from(3, cost)
    }

    /// The sum of figures that belong together and have one kind of unit.
    fn try_totals(&self) -> Option<Derived> {
        let mut addends: Vec<Addend> = self
            .neighbours
            .iter()
            .filter_map(|neighbour| neighbour.as_addend(self.written.unit))
            .collect();
        for grouping in [Grouping::Sentence, Grouping::Column, Grouping::Block] {
            let group_of =
                |addend: &Addend| (grouping.key(&self.claims[addend.index]), addend.kind);
            addends.sort_by_key(|addend| (group_of(addend), addend.index));
            for group in addends.chunk_by(|a, b| group_of(a) == group_of(b)) {
                if let Some(derived) = self.try_total_of(group) {
                    return Some(derived);
                }
            }
        }
        None
    }

    /// A short figure must total the whole group. A longer one may also total its first few.
    fn try_total_of(&self, group: &[Addend]) -> Option<Derived> {
        let may_stop_early = self.significant_digits() > 2;
        let (first, rest) = group.split_first()?;
        let mut exact_sum = first.exact;
        let mut written_sum = first.written;
        for (position, addend) in rest.iter().enumerate() {
            exact_sum += addend.exact;
            written_sum += addend.written;
            if !may_stop_early && position + 1 < rest.len() {
                continue;
            }
            for sum in [exact_sum, written_sum] {
                if let Some(derived) = self.accept_total(sum, [first.index, addend.index]) {
                    return Some(derived);
                }
            }
        }
        None
    }

    /// What the nearest percentage leaves of 100%, or a near amount's share of a whole.
    fn try_shares(&self) -> Option<Derived> {
        if self.written.unit != Unit::Percent {
            return None;
        }
        let (percentages, amounts): (Vec<Operand>, Vec<Operand>) = self
            .neighbours
            .iter()
            .map(|neighbour| neighbour.operand)
            .partition(|operand| operand.written.unit == Unit::Percent);
        if let Some(nearest) = percentages.first()
            && let Some(derived) = self.accept(HUNDRED_PERCENT - nearest.exact)
        {
            return Some(derived);
        }

        // The whole may be one of the nearest totals, or the largest amount.
        let totals = amounts.iter().filter(|amount| amount.is_total);
        let largest = amounts.iter().max_by_key(|amount| amount.exact);
        let wholes: Vec<&Operand> = totals.take(SHARE_CANDIDATES).chain(largest).collect();
        amounts
            .iter()
            .take(SHARE_CANDIDATES)
            .find_map(|part| self.try_share_of(part, &wholes))
    }

    /// The part's share of a whole that the answer states, or of its own column.
    fn try_share_of(&self, part: &Operand, stated_wholes: &[&Operand]) -> Option<Derived> {
        stated_wholes
            .iter()
            .filter(|whole| are_compatible(whole.written.unit, part.written.unit))
            .map(|whole| whole.exact)
            .chain([part.column_sum])
            // A whole is more than its part, except that a total is 100% of itself.
            .filter(|whole| *whole > part.exact || part.is_total)
            .find_map(|whole| self.accept(fixed::ratio(part.exact, whole)? * 100))
    }

    /// The time between two of the nearest dates or times, or between a date and today.
    fn try_elapsed_time(&self, given_moments: &[Meaning]) -> Option<Derived> {
        if UnitKind::of(self.written.unit) != UnitKind::Measure(Dimension::Time) {
            return None;
        }
        elapsed::spans_near(self.claims, self.index, given_moments)
            .into_iter()
            .filter_map(|span| convert(fixed::from_whole(span.count), span.unit, self.written.unit))
            .find_map(|length| self.accept(length))
    }
}

impl Neighbour {
    fn unit(self) -> Unit {
        self.operand.written.unit
    }

    fn exact(self) -> Term {
        Term {
            value: self.operand.exact,
            unit: self.unit(),
        }
    }

    fn as_written(self) -> Term {
        Term {
            value: self.operand.written.value,
            unit: self.unit(),
        }
    }

    fn as_addend(self, unit: Unit) -> Option<Addend> {
        Some(Addend {
            index: self.index,
            kind: UnitKind::of(self.unit()),
            exact: self.exact().in_unit(unit)?,
            written: self.as_written().in_unit(unit)?,
        })
    }
}

impl Term {
    fn in_unit(self, unit: Unit) -> Option<Fixed> {
        convert(self.value, self.unit, unit)
    }
}

impl Grouping {
    /// Claims with one key are in one group.
    fn key(self, claim: &Claim) -> (usize, usize) {
        match self {
            Self::Sentence => (claim.sentence, 0),
            Self::Column => (claim.block, claim.figures_after),
            Self::Block => (claim.block, 0),
        }
    }
}

/// Each term divided by the other, if their units are compatible.
fn ratios(a: Term, b: Term) -> impl Iterator<Item = Fixed> {
    let ratios = match b.in_unit(a.unit) {
        Some(b_value) if are_compatible(a.unit, b.unit) => [
            fixed::ratio(a.value, b_value),
            fixed::ratio(b_value, a.value),
        ],
        _ => [None, None],
    };
    ratios.into_iter().flatten()
}
