//! Means, products and shares of sums, whose operands must all stand in the figure's own sentence.

use super::{Derivation, Derived, HUNDRED_PERCENT, Term};
use crate::evidence::check::claims::PERIODS_IN_A_YEAR;
use crate::evidence::figure::Unit;
use crate::evidence::fixed::{self, Fixed, ONE};

const MAX_OPERANDS: usize = 6;
/// There are many such formulas, so a figure of fewer digits must be exact.
const MIN_ROUNDED_DIGITS: u32 = 3;

impl Derivation<'_> {
    pub(super) fn try_within_sentence(&self) -> Option<Derived> {
        let mut own: Vec<_> = self
            .neighbours
            .iter()
            .filter(|other| self.claims[other.index].sentence == self.claim().sentence)
            .take(MAX_OPERANDS)
            .collect();
        own.sort_by_key(|neighbour| neighbour.index);
        let terms: Vec<Term> = own.iter().map(|neighbour| neighbour.exact()).collect();
        let mut results = self.means(&terms);
        if self.written.unit == Unit::Percent {
            results.extend(shares_of_sums(&terms));
        } else if self.significant_digits() >= MIN_ROUNDED_DIGITS {
            results.extend(products(&terms));
        }
        results
            .into_iter()
            .find_map(|exact| self.accept_rounded_from(MIN_ROUNDED_DIGITS, exact))
    }

    /// The mean of all the terms that are in the figure's kind of unit.
    fn means(&self, terms: &[Term]) -> Vec<Fixed> {
        let values: Vec<Fixed> = terms
            .iter()
            .filter_map(|term| term.in_unit(self.written.unit))
            .collect();
        (2..=values.len())
            .map(|count| values[..count].iter().sum::<Fixed>() / count as Fixed)
            .collect()
    }
}

/// Two terms together as a percentage of a third.
fn shares_of_sums(terms: &[Term]) -> Vec<Fixed> {
    let [a, b, c] = terms else {
        return Vec::new();
    };
    let shares = [(a, b, c), (a, c, b), (b, c, a)]
        .map(|(first, second, whole)| fixed::ratio(first.value + second.value, whole.value));
    shares
        .into_iter()
        .flatten()
        .filter(|share| *share <= ONE)
        .map(|share| share * 100)
        .collect()
}

/// Each term times another, and each for a whole year.
fn products(terms: &[Term]) -> Vec<Fixed> {
    let mut products = Vec::new();
    for (position, a) in terms.iter().enumerate() {
        products.extend(
            PERIODS_IN_A_YEAR
                .iter()
                .filter_map(|periods| fixed::scale(a.value, (*periods).into())),
        );
        for b in &terms[..position] {
            let one = if a.unit == Unit::Percent || b.unit == Unit::Percent {
                HUNDRED_PERCENT
            } else {
                ONE
            };
            products.push((a.value as f64 * b.value as f64 / one as f64) as Fixed);
        }
    }
    products
}
