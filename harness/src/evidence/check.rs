//! Checks each figure of an answer.

use super::derive::derive;
use super::facts::Role;
use super::figure::{self, Figure, Hedge, Meaning, Quantity, Unit};
use super::fixed::{self, Fixed};
use super::support::{Match, Support};
use super::{Source, Verdict};

/// Arithmetic is tried on this many unsupported figures, which bounds the time that an answer can take.
const MAX_DERIVED: usize = 300;
const IDIOMS: [&str; 3] = ["24/7", "1:1", "50/50"];

pub struct Claim {
    pub figure: Figure,
    pub supported: bool,
    pub operand: Option<Operand>,
    pub sentence: usize,
    pub line: usize,
    /// Lines of one list or table share a block.
    pub block: usize,
    /// How many figures follow on the line.
    pub place_from_end: usize,
}

/// A supported number, which others may be worked out from.
#[derive(Clone, Copy)]
pub struct Operand {
    pub written: Quantity,
    /// Its value before rounding.
    pub exact: Fixed,
    /// The sum of its column, or zero.
    pub total: Fixed,
    pub is_total: bool,
}

pub fn check(answer: &str, support: Support, today: &[Meaning]) -> Verdict {
    let text = figure::plain(answer);
    let (mut claims, list_lengths) = claims(&text);
    let mut truncated: Vec<&Source> = Vec::new();
    let mut origins = Vec::new();
    for claim in &mut claims {
        let figure = &claim.figure;
        let matches = || figure.quantities().flat_map(|written| support.matches(written, figure.hedge));
        let best = matches()
            .min_by_key(|found| (found.fact.role == Role::Label, (found.exact - found.written.value).abs()));
        // Rounded, a count is seldom the one meant if another fact is closer.
        let is_meant =
            |found: &Match| best.is_some_and(|best| best.exact == found.exact) && figure.hedge != Hedge::Rank;
        truncated.extend(
            matches().filter(|found| is_meant(found) && counts_a_part(found)).map(|found| found.source),
        );
        origins.push(best.map(|best| best.source));
        claim.operand =
            best.filter(|best| best.fact.role != Role::Label && figure.hedge != Hedge::Rank).map(operand);
        claim.supported = best.is_some()
            || support.holds(figure)
            || figure.small(100).is_some_and(|count| list_lengths.contains(&count));
    }
    // Twice, since a share may come before the total that it is a share of.
    let open: Vec<_> = (0..claims.len()).filter(|at| !claims[*at].supported).take(MAX_DERIVED).collect();
    for &at in open.iter().chain(&open) {
        let Some(derived) = (!claims[at].supported).then(|| derive(&claims, at, today)).flatten() else {
            continue;
        };
        (claims[at].supported, claims[at].operand) = (true, Some(derived.operand));
        let addends = derived.total_of.into_iter().flatten().filter_map(|addend| origins[addend]);
        truncated.extend(addends.filter(|source| source.partial));
    }
    let written = |claim: &Claim| text[claim.figure.span.clone()].to_owned();
    // A figure that was worked out once may be repeated.
    let proven: std::collections::HashSet<_> =
        claims.iter().filter(|claim| claim.operand.is_some()).map(written).collect();
    let unverified = claims.iter().filter(|claim| !claim.supported).map(written);
    Verdict {
        unverified: unverified.filter(|figure| !proven.contains(figure)).collect(),
        truncated: truncated.into_iter().flat_map(|source| source.rests_on.iter().cloned()).collect(),
        states_figures: !claims.is_empty(),
    }
}

fn counts_a_part(found: &Match) -> bool {
    found.source.partial && (found.source.computed || matches!(found.fact.role, Role::Count | Role::Sum))
}

fn operand(found: Match) -> Operand {
    let Match { fact, written, exact, .. } = found;
    let total = fixed::ratio(fact.total, fact.value)
        .map_or(0, |times| (exact as f64 * times as f64 / fixed::ONE as f64) as Fixed);
    Operand { written, exact, total, is_total: fact.role == Role::Sum }
}

/// The figures that say something, and the length of each list and table.
pub fn claims(text: &str) -> (Vec<Claim>, Vec<i64>) {
    let english = figure::is_english(text);
    let (mut claims, mut lengths) = (Vec::new(), vec![0]);
    let (mut offset, mut sentence, mut numbered, mut was_item) = (0, 0, 0, false);
    for (line, words) in text.split_inclusive('\n').enumerate() {
        let mut figures = figure::scan(words, english);
        figures.retain(|figure| {
            !IDIOMS.contains(&&words[figure.span.clone()]) && !is_numbering(words, figure, &mut numbered)
        });
        let start = words.trim_start();
        let is_item =
            start.starts_with(['-', '•', '|']) || words.starts_with(' ') || starts_with_number(start);
        if is_item != was_item && !start.is_empty() {
            lengths.push(0);
            was_item = is_item;
        }
        let block = lengths.len() - 1;
        // A table's rule takes back the count of its header.
        let is_rule = start.starts_with('|') && !start.contains(char::is_alphanumeric);
        lengths[block] += if is_rule { -1 } else { i64::from(is_item && !start.is_empty()) };
        let (count, mut done) = (figures.len(), 0);
        for (place, mut figure) in figures.into_iter().enumerate() {
            let gap = words.get(done..figure.span.start).unwrap_or_default();
            sentence += usize::from(place == 0 || ends_sentence(gap));
            done = figure.span.end;
            figure.span = offset + figure.span.start..offset + figure.span.end;
            let place_from_end = count - place;
            claims.push(Claim {
                figure,
                supported: false,
                operand: None,
                sentence,
                line,
                block,
                place_from_end,
            });
        }
        offset += words.len();
    }
    lengths.retain(|length| *length > 1);
    (claims, lengths)
}

fn starts_with_number(line: &str) -> bool {
    let rest = line.trim_start_matches(|sign: char| sign.is_ascii_digit());
    (1..=3).contains(&(line.len() - rest.len())) && (rest.starts_with(". ") || rest.starts_with(") "))
}

fn ends_sentence(gap: &str) -> bool {
    let mut next = gap.split(['.', '!', '?']).skip(1);
    gap.contains('。')
        || next.any(|next| next.strip_prefix(' ').is_some_and(|next| !next.starts_with(char::is_lowercase)))
}

/// `1.`, `(2)`, `[3]` or `| 4 |`, in sequence. `last` is the highest such number so far.
fn is_numbering(line: &str, figure: &Figure, last: &mut i64) -> bool {
    let digits =
        line[figure.span.start..].split(|sign: char| !sign.is_ascii_digit()).next().unwrap_or_default();
    let Some(number) = digits.parse().ok().filter(|number| (1..=*last + 1).contains(number)) else {
        return false;
    };
    let (head, tail) = (&line[..figure.span.start], &line[figure.span.start + digits.len()..]);
    let leads = head.len() < 12 && head.chars().all(|sign| " \t#>-|_".contains(sign));
    let closes = [". ", ") ", ".\n", ": ", "、"].iter().any(|mark| tail.starts_with(mark));
    let is_cell = head.contains('|')
        && tail.trim_start_matches(['.', ' ']).starts_with('|')
        && (number == 1 || number > *last);
    let inline = (head.ends_with('[') && tail.starts_with(']'))
        || ((head.ends_with(": (") || head.ends_with(", (") || head.ends_with("and ("))
            && tail.starts_with(") "));
    let is_date = matches!(figure.meanings.first(), Some(Meaning::Date(_)));
    let has_unit = figure.quantities().any(|quantity| quantity.unit != Unit::None);
    let numbers = !is_date && !has_unit && (inline || (leads && (closes || is_cell)));
    if numbers {
        *last = number.max(*last);
    }
    numbers
}
