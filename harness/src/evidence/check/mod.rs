//! Checks each figure of an answer.
//!
//! ```text
//! answer -> claims -> support -> derive
//! ```
//!
//! - `claims` finds the figures that say something, and where each stands in the text.
//! - `support` looks one figure up among the facts.
//! - `derive` tries to work out each figure that is left from the supported ones around it.

pub(super) mod claims;
mod derive;
pub(super) mod support;

use std::collections::HashSet;

use tabular::Cell;

use self::claims::{Claim, Claims, Operand};
use self::derive::derive;
use self::support::Match;
use crate::evidence::facts::Role;
use crate::evidence::figure::{
    Hedge, {self},
};
use crate::evidence::fixed::{
    Fixed, {self},
};
use crate::evidence::{Evidence, Source, Stored, Verdict};

/// Arithmetic is tried on this many unsupported figures, which bounds the time that an answer can take.
const MAX_DERIVED: usize = 300;
/// A model can count rows by eye only in a small table.
const MAX_COUNTED_ROWS: usize = 100;

impl Evidence {
    pub(super) fn check_text(&self, answer: &str) -> Verdict {
        let text = figure::plain(answer);
        let Claims {
            all: mut claims,
            list_lengths,
        } = Claims::of(&text);
        let mut truncated = Vec::new();
        let origins: Vec<_> = claims
            .iter_mut()
            .map(|claim| self.look_up(claim, &mut truncated))
            .collect();
        let open: Vec<_> = (0..claims.len())
            .filter(|at| !claims[*at].supported)
            .take(MAX_DERIVED)
            .collect();
        for &at in &open {
            let claim = &mut claims[at];
            let Some(count) = claim.figure.small(MAX_COUNTED_ROWS as i64) else {
                continue;
            };
            let counted = self.counted(
                count as usize,
                text.get(claim.context.clone()).unwrap_or_default(),
            );
            truncated.extend(
                counted
                    .into_iter()
                    .flat_map(|stored| stored.rests_on.iter().cloned()),
            );
            if counted.is_some() || list_lengths.contains(&count) {
                let operand = |written| Operand {
                    written,
                    exact: fixed::of(count as usize),
                    total: 0,
                    is_total: false,
                };
                claim.operand = claim.figure.quantities().next().map(operand);
                claim.supported = true;
            }
        }
        // Twice, since a share may come before the total that it is a share of.
        for &at in open.iter().chain(&open) {
            let Some(derived) = (!claims[at].supported)
                .then(|| derive(&claims, at, &self.today))
                .flatten()
            else {
                continue;
            };
            (claims[at].supported, claims[at].operand) = (true, Some(derived.operand));
            let addends = derived
                .total_of
                .into_iter()
                .flatten()
                .filter_map(|addend| origins[addend]);
            truncated.extend(addends.flat_map(|source| source.rests_on.iter().cloned()));
        }
        let written = |claim: &Claim| text[claim.figure.span.clone()].to_owned();
        // A figure that was worked out once may be repeated.
        let proven: HashSet<_> = open
            .iter()
            .map(|at| &claims[*at])
            .filter(|claim| claim.supported)
            .map(written)
            .collect();
        let unverified = claims.iter().filter(|claim| !claim.supported).map(written);
        let unverified = unverified
            .filter(|figure| !proven.contains(figure))
            .collect();
        Verdict {
            unverified,
            truncated,
            states_figures: !claims.is_empty(),
        }
    }

    /// Settles a claim that the facts support as it stands, and returns the source of its number.
    fn look_up(&self, claim: &mut Claim, truncated: &mut Vec<String>) -> Option<&Source> {
        let (figure, support) = (&claim.figure, self.support());
        let matches = || {
            figure
                .quantities()
                .flat_map(|written| support.matches(written, figure.hedge))
        };
        let is_amount = |found: &Match| !matches!(found.fact.role, Role::Label | Role::Filter);
        let best = matches()
            .min_by_key(|found| (!is_amount(found), (found.exact - found.written.value).abs()));
        let counts_a_part = |found: &Match| {
            let counts = matches!(found.fact.role, Role::Count | Role::Sum);
            // `the top 5` owns up to being a part.
            let ranks = figure.hedge == Hedge::Rank && found.fact.role == Role::Count;
            best.is_some_and(|best| best.exact == found.exact)
                && !ranks
                && (counts || (found.source.computed && is_amount(found)))
        };
        let parts = matches()
            .filter(|found| !found.source.rests_on.is_empty())
            .find(counts_a_part);
        truncated.extend(
            parts
                .into_iter()
                .flat_map(|found| found.source.rests_on.iter().cloned()),
        );
        claim.operand = best.filter(is_amount).map(operand);
        claim.supported = best.is_some() || support.holds(figure);
        best.map(|best| best.source)
    }

    /// The table in which `count` rows have a value that the words name, as in `3 are closed`.
    fn counted(&self, count: usize, words: &str) -> Option<&Stored> {
        let spaced = |text: &str| {
            let words = text
                .split(|sign: char| !sign.is_alphanumeric())
                .filter(|word| !word.is_empty());
            format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
        };
        let words = spaced(&words[..words.floor_char_boundary(400)]);
        self.tables
            .iter()
            .rev()
            .take(8)
            .find(|Stored { table, .. }| {
                let tallies = |(column, name): (usize, &String)| {
                    let named = table.rows.iter().filter(|row| match &row[column] {
                        Cell::Text(value) => {
                            (2..40).contains(&value.len()) && words.contains(&spaced(value))
                        }
                        Cell::Bool(true) => words.contains(&spaced(name.trim_start_matches("is_"))),
                        _ => false,
                    });
                    named.count() == count
                };
                // Any row that the answer names would count as one.
                (2..=table.rows.len()).contains(&count)
                    && table.rows.len() <= MAX_COUNTED_ROWS
                    && table.columns.iter().enumerate().take(30).any(tallies)
            })
    }
}

fn operand(found: Match) -> Operand {
    let Match {
        fact,
        written,
        exact,
        ..
    } = found;
    // In the answer's unit, as `exact` is.
    let total = (fact.total as f64 * (exact as f64 / fact.value as f64)) as Fixed;
    Operand {
        written,
        exact,
        total,
        is_total: fact.role == Role::Sum,
    }
}
