//! Checks each figure of an answer.
//!
//! ```text
//! answer -> claims -> search -> derive -> binding
//! ```
//!
//! - `claims` finds the figures that say something, and where each stands in the text.
//! - `search` looks for one figure among the facts. `identifiers`, `rounding` and `coincidence` hold some of its rules.
//! - `tally` counts the rows that have a value which the answer names.
//! - `derive` tries to work out each figure that is left from the supported ones around it.
//! - `binding` reads each sentence against the rows that it names. It supports some figures, and contradicts others.

mod binding;
pub(super) mod claims;
mod coincidence;
mod derive;
mod elapsed;
mod identifiers;
mod rounding;
pub(super) mod search;
mod tally;
mod threshold;
mod units;

use std::collections::HashSet;

use self::binding::Binding;
use self::claims::{Claim, Claims, Operand};
use self::derive::derive;
use self::search::FactMatch;
use self::tally::MAX_COUNTED_ROWS;
use crate::evidence::facts::FactKind;
use crate::evidence::figure::{self, Hedge};
use crate::evidence::fixed::{self, Fixed};
use crate::evidence::{Evidence, EvidenceItem, ItemOrigin, Verdict};

/// Arithmetic is tried on this many unsupported figures, which bounds the time that an answer can take.
const MAX_DERIVED: usize = 2_000;

/// The check of one text, while it is under way.
struct TextCheck<'a> {
    evidence: &'a Evidence,
    text: &'a str,
    claims: Vec<Claim>,
    list_lengths: Vec<i64>,
    /// For each claim, the item in which its number was found.
    found_in: Vec<Option<&'a EvidenceItem>>,
    /// The tools whose partial results the text counts or totals.
    partial_tools: Vec<String>,
}

impl Evidence {
    pub(super) fn check_text(&self, answer: &str) -> Verdict {
        let text = figure::normalize(answer);
        let claims = Claims::of(&text);
        let claim_count = claims.all.len();
        let mut check = TextCheck {
            evidence: self,
            text: &text,
            claims: claims.all,
            list_lengths: claims.list_lengths,
            found_in: vec![None; claim_count],
            partial_tools: Vec::new(),
        };

        for index in 0..claim_count {
            check.find_in_facts(index);
        }
        let not_found: Vec<usize> = (0..claim_count)
            .filter(|index| !check.claims[*index].supported)
            .take(MAX_DERIVED)
            .collect();
        for &index in &not_found {
            check.try_as_count(index);
        }
        // Two passes, since a share may come before the total that it is a share of.
        for _ in 0..2 {
            for &index in &not_found {
                check.try_arithmetic(index);
            }
        }

        let binding = Binding::of(self, &text, &claims.prose, &check.claims);
        if check.claims.iter().any(|claim| !claim.supported) {
            check.try_named_rows(&binding);
            for &index in &not_found {
                check.try_arithmetic(index);
            }
        }
        let contradictions = binding.contradictions(&check.claims, |index| {
            derive::follows_from_its_sentence(&check.claims, index)
        });
        let mut unverified = check.unverified(&not_found);
        unverified.extend(contradictions.iter().map(|found| found.written.clone()));

        Verdict {
            unverified,
            contradictions,
            truncated: check.partial_tools,
            stale: Vec::new(),
            states_figures: claim_count > 0,
        }
    }
}

impl TextCheck<'_> {
    /// Settles a claim that the facts support as it stands.
    fn find_in_facts(&mut self, index: usize) {
        let search = self.evidence.search();
        let claim = &mut self.claims[index];
        let figure = &claim.figure;
        let all_matches = || {
            figure
                .quantities()
                .flat_map(|written| search.matches(written, figure.hedge))
        };
        let matches = || {
            all_matches().filter(|found| {
                !coincidence::is_one(found, figure, self.text, &self.evidence.tables)
            })
        };
        // An amount is a better match than a label or a filter. After that, the nearest value is best.
        let best = matches().min_by_key(|found| {
            let distance = (found.exact - found.written.value).abs();
            (!found.is_amount(), distance)
        });
        let Some(best) = best else {
            claim.supported = all_matches().next().is_none() && search.supports(figure);
            return;
        };

        let partial = matches()
            .find(|found| found.exact == best.exact && totals_partial_result(found, figure.hedge));
        if let Some(found) = partial {
            self.partial_tools
                .extend_from_slice(&found.item.partial_tools);
        }
        claim.supported = true;
        if best.is_amount() {
            claim.operand = Some(operand_of(best));
        }
        self.found_in[index] = Some(best.item);
    }

    /// A small number may count the rows that have some value, or the items of a list in the answer itself.
    fn try_as_count(&mut self, index: usize) {
        let claim = &mut self.claims[index];
        let Some(count) = claim.figure.whole_up_to(MAX_COUNTED_ROWS as i64) else {
            return;
        };
        let context = self.text.get(claim.context.clone()).unwrap_or_default();
        match tally::table_with_count(&self.evidence.tables, count as usize, context) {
            Some(table) => self.partial_tools.extend_from_slice(&table.partial_tools),
            None if self.list_lengths.contains(&count) => {}
            None => return,
        }
        claim.supported = true;
        claim.operand = claim.figure.quantities().next().map(|written| Operand {
            written,
            exact: fixed::from_count(count as usize),
            column_sum: 0,
            is_total: false,
        });
    }

    fn try_arithmetic(&mut self, index: usize) {
        if self.claims[index].supported {
            return;
        }
        let Some(derived) = derive(&self.claims, index, &self.evidence.given_moments) else {
            return;
        };
        self.claims[index].supported = true;
        self.claims[index].operand = Some(derived.operand);
        // A total of values from a partial result is partial too.
        for addend in derived.addends.into_iter().flatten() {
            if let Some(item) = self.found_in[addend] {
                self.partial_tools.extend_from_slice(&item.partial_tools);
            }
        }
    }

    fn try_named_rows(&mut self, binding: &Binding) {
        for (table, worked_out) in binding.worked_out(&self.claims) {
            let claim = &mut self.claims[worked_out.claim];
            if worked_out.covers_all_rows && !claim.supported {
                self.partial_tools
                    .extend_from_slice(&self.evidence.tables[table].partial_tools);
            }
            claim.supported = true;
            claim.operand = worked_out.operand;
        }
    }

    /// The figures that are still unsupported. One that was worked out once may be repeated anywhere.
    fn unverified(&self, not_found: &[usize]) -> Vec<String> {
        let written = |claim: &Claim| &self.text[claim.figure.span.clone()];
        let worked_out: HashSet<&str> = not_found
            .iter()
            .map(|index| &self.claims[*index])
            .filter(|claim| claim.supported)
            .map(written)
            .collect();
        self.claims
            .iter()
            .filter(|claim| !claim.supported && !worked_out.contains(written(claim)))
            .map(|claim| written(claim).to_owned())
            .collect()
    }
}

/// Whether the fact is a count or a total of a partial result, which the asker would take for the whole.
fn totals_partial_result(found: &FactMatch, hedge: Hedge) -> bool {
    if found.item.partial_tools.is_empty() {
        return false;
    }
    match found.fact.kind {
        // "The top 5" says by itself that it is only a part.
        FactKind::Count => hedge != Hedge::Rank,
        FactKind::Sum => true,
        _ => found.item.origin == ItemOrigin::Query && found.is_amount(),
    }
}

fn operand_of(found: FactMatch) -> Operand {
    // The column's sum is put into the answer's unit, as `exact` is.
    let conversion = found.exact as f64 / found.fact.value as f64;
    Operand {
        written: found.written,
        exact: found.exact,
        column_sum: (found.fact.column_sum as f64 * conversion) as Fixed,
        is_total: found.fact.kind == FactKind::Sum,
    }
}
