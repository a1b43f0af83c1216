//! Knows a sheet's totals and subtotals by their sums, so that nothing is counted twice.
//!
//! A row may equal the sum of others by chance: 30 follows 10 and 20. So a row is a total only on enough
//! evidence, which comes from how many digits agree and from what the row is called. A row with some
//! evidence, but not enough, is for the sheet's owner to decide.

mod evidence;
mod labels;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};

pub(super) use self::labels::TOTAL_WORD;
use self::labels::{LabelKind, RowLabel};
use crate::csv::SheetRow;

/// Evidence is counted in agreeing digits. This much makes a total of a row that looks like one, and puts
/// another in doubt.
const SOME_EVIDENCE: i32 = 3;
/// This much makes a total of a first or last row, under any name.
const GOOD_EVIDENCE: i32 = 5;
/// This much is no chance, wherever the row stands.
const STRONG_EVIDENCE: i32 = 8;
/// How many earlier subtotals a total may reach back over, besides reaching to the top.
const MAX_STARTS: usize = 64;
/// How many rows a group may have, if nothing marks its start.
const MAX_RECENT_ROWS: usize = 32;

/// A number's value with a decimal point, and with a decimal comma.
pub(super) type Values = [f64; 2];

/// A row that may be a total, or a run of rows that cannot be.
pub(super) struct Stretch {
    /// None for a run.
    pub row: Option<SheetRow>,
    pub rows: usize,
    /// For each column, the row's number or the run's sum.
    pub values: Vec<Option<Values>>,
    pub is_total: bool,
}

/// A row that may be a total, or may be data.
pub(super) struct DoubtfulRow {
    pub at: usize,
    pub cause: &'static str,
}

/// The rows so far, without totals.
#[derive(Clone)]
struct Running {
    rows: usize,
    sums: Vec<Values>,
}

/// The search for totals in one sheet.
pub(super) struct TotalSearch<'a> {
    stretches: &'a mut [Stretch],
    labels: Vec<RowLabel>,
    has_named_totals: bool,
    /// The rows that equal a sum, on too little evidence.
    like_sums: BTreeSet<usize>,
    /// The rows that are called totals, and are about as large as one.
    like_stale_totals: BTreeSet<usize>,
}

/// The points from which a total may add up the rows.
struct Starts {
    /// The top, and the row after each total.
    after_totals: Vec<Running>,
    /// Where the first label last changed.
    group: Running,
    recent: VecDeque<Running>,
}

impl<'a> TotalSearch<'a> {
    /// `label_columns` name a row, and nearly every row fills them.
    pub fn new(stretches: &'a mut [Stretch], label_columns: &[usize]) -> Self {
        let labels = labels::labels(stretches, label_columns);
        Self {
            has_named_totals: labels::has_named_totals(&labels),
            labels,
            stretches,
            like_sums: BTreeSet::new(),
            like_stale_totals: BTreeSet::new(),
        }
    }

    /// Marks the totals, and gives the rows that could be shown neither to be totals nor to be data.
    pub fn run(mut self) -> Vec<DoubtfulRow> {
        let down: Vec<usize> = (0..self.stretches.len())
            .filter(|&at| self.has_numbers(at))
            .collect();
        let up: Vec<usize> = down.iter().rev().copied().collect();
        // A total can be known only once the subtotals within it are, and they may stand on the other side.
        for _ in 0..2 {
            for order in [&down, &up] {
                self.mark_labelled(order);
                self.mark_unlabelled(order);
            }
        }
        self.doubtful_rows(&down)
    }

    fn doubtful_rows(&self, rows: &[usize]) -> Vec<DoubtfulRow> {
        let open = || {
            rows.iter()
                .copied()
                .filter(|&at| !self.stretches[at].is_total)
        };
        // A label that most of its rows bear without being sums is a name, and the rest are sums by chance.
        let mut lead_of_sums: HashMap<&str, i64> = HashMap::new();
        for at in open().filter(|&at| self.labels[at].kind != LabelKind::Ordinary) {
            let lead = lead_of_sums.entry(&self.labels[at].text).or_default();
            *lead += if self.like_sums.contains(&at) { 1 } else { -1 };
        }
        let is_report = self.has_proven_named_total();
        let is_all_data = self.has_grand_total(rows);
        let mut doubtful = Vec::new();
        for at in open() {
            let label = &self.labels[at];
            if is_all_data && label.kind != LabelKind::Bare {
                continue;
            }
            let is_name =
                label.kind != LabelKind::Ordinary && lead_of_sums[label.text.as_str()] < 0;
            let is_among_totals = is_report && label.is_called_total && !label.has_key;
            let cause = if self.like_sums.contains(&at) && !is_name {
                "it equals the sum of the rows beside it, and may be their total"
            } else if label.kind == LabelKind::Bare
                || is_among_totals
                || self.like_stale_totals.contains(&at)
            {
                "it is called a total, but is not the sum of the rows beside it"
            } else {
                continue;
            };
            doubtful.push(DoubtfulRow { at, cause });
        }
        doubtful
    }

    /// Whether the first or last row is the total of all that are not totals, which shows them to be data.
    fn has_grand_total(&self, rows: &[usize]) -> bool {
        let top = self.nothing();
        let mut whole = top.clone();
        for stretch in rows.iter().map(|&at| &self.stretches[at]) {
            if !stretch.is_total {
                whole.add(stretch);
            }
        }
        let mut ends = rows.first().into_iter().chain(rows.last());
        ends.any(|&at| {
            self.stretches[at].is_total && self.evidence(at, &top, &whole) >= SOME_EVIDENCE
        })
    }

    fn has_proven_named_total(&self) -> bool {
        let mut rows = self.labels.iter().zip(&*self.stretches);
        self.has_named_totals
            && rows.any(|(label, stretch)| label.is_called_total && stretch.is_total)
    }

    /// Marks each labelled row that is the sum of those before it, from some point where a group may start.
    fn mark_labelled(&mut self, order: &[usize]) {
        let is_report = self.has_proven_named_total();
        let mut running = self.nothing();
        let mut starts = Starts {
            after_totals: vec![running.clone()],
            group: running.clone(),
            recent: VecDeque::new(),
        };
        let mut previous = None;
        for &at in order {
            let kind = self.labels[at].kind;
            if kind != LabelKind::Ordinary && !self.stretches[at].is_total {
                let is_last = order.last() == Some(&at);
                self.judge(at, is_last, &starts, &running);
                if !self.stretches[at].is_total {
                    self.judge_by_recent_rows(at, is_report, &starts, &running);
                }
            }
            if self.stretches[at].is_total || kind == LabelKind::Bare {
                starts.after_totals.push(running.clone());
                continue;
            }
            if previous.is_some_and(|previous| self.starts_group(previous, at)) {
                starts.group.clone_from(&running);
            }
            if starts.recent.len() == MAX_RECENT_ROWS {
                starts.recent.pop_front();
            }
            starts.recent.push_back(running.clone());
            running.add(&self.stretches[at]);
            if self.like_sums.contains(&at) {
                starts.after_totals.push(running.clone());
            }
            previous = Some(at);
        }
    }

    /// Tries the row as the total of the rows since the top, an earlier total or the start of its group.
    fn judge(&mut self, at: usize, is_last: bool, starts: &Starts, running: &Running) {
        let label = &self.labels[at];
        if label.kind == LabelKind::Blank && label.has_key {
            return;
        }
        let latest = starts.after_totals.iter().rev().take(MAX_STARTS);
        let mut tried: Vec<&Running> = latest.chain(starts.after_totals.first()).collect();
        if label.kind != LabelKind::Blank {
            tried.push(&starts.group);
        }
        let evidence = self.best_evidence(at, tried.into_iter(), running);
        let looks_like_total = match label.kind {
            LabelKind::Bare => true,
            _ if label.has_key => false,
            LabelKind::Worded => {
                let is_one_of_several = label.is_called_total && self.has_named_totals;
                is_last || label.has_gap || is_one_of_several || self.names_neighbour(at)
            }
            _ => is_last,
        };
        if label.is_called_total
            && !label.has_key
            && (is_last || label.has_gap)
            && starts
                .after_totals
                .last()
                .is_some_and(|start| self.is_as_large_as_sum(at, start, running))
        {
            self.like_stale_totals.insert(at);
        }
        self.decide(at, evidence, looks_like_total);
    }

    /// Tries a row that is called a total as that of the last few rows. So many tries meet more chance sums.
    fn judge_by_recent_rows(
        &mut self,
        at: usize,
        is_report: bool,
        starts: &Starts,
        running: &Running,
    ) {
        let label = &self.labels[at];
        let is_bare = label.kind == LabelKind::Bare;
        if is_bare || label.is_called_total && !label.has_key {
            let of_several_rows = starts.recent.iter().rev().skip(1);
            let evidence = self.best_evidence(at, of_several_rows, running);
            self.decide(at, evidence, is_report || is_bare);
        }
    }

    fn decide(&mut self, at: usize, evidence: i32, looks_like_total: bool) {
        if evidence >= STRONG_EVIDENCE || looks_like_total && evidence >= SOME_EVIDENCE {
            self.stretches[at].is_total = true;
        } else if evidence >= SOME_EVIDENCE {
            self.like_sums.insert(at);
        }
    }

    /// Marks rows that only their sums give away: subtotals that leave no row out, or else the last row.
    fn mark_unlabelled(&mut self, order: &[usize]) {
        let is_open =
            |at: &usize| !self.stretches[*at].is_total && self.labels[*at].kind != LabelKind::Bare;
        let open: Vec<usize> = order.iter().copied().filter(is_open).collect();
        let Some((&last, _)) = open.split_last() else {
            return;
        };
        let top = self.nothing();
        let mut whole = top.clone();
        let mut running = top.clone();
        let mut start = top.clone();
        let mut found = Vec::new();
        let mut evidence = 0;
        for &at in &open {
            let of_group = self.evidence(at, &start, &running);
            let is_grand_total =
                found.len() > 1 && at == last && self.evidence(at, &top, &running) > 0;
            if of_group > 0 || is_grand_total {
                found.push(at);
                evidence += of_group.max(1);
                start.clone_from(&running);
            } else {
                running.add(&self.stretches[at]);
            }
            if at != last {
                whole.add(&self.stretches[at]);
            }
        }
        if found.len() < 2
            || found.last() != Some(&last)
            || evidence < SOME_EVIDENCE + found.len() as i32
        {
            self.judge_last(last, self.evidence(last, &top, &whole), whole.rows);
        } else if evidence < 2 * STRONG_EVIDENCE && found.iter().any(|&at| self.labels[at].has_key)
        {
            self.like_sums.extend(found);
        } else {
            for at in found {
                self.stretches[at].is_total = true;
            }
        }
    }

    /// Decides about the last row, on its evidence of being the sum of the `rows` before it.
    fn judge_last(&mut self, at: usize, evidence: i32, rows: usize) {
        let label = &self.labels[at];
        if label.has_key {
            if evidence >= STRONG_EVIDENCE {
                self.like_sums.insert(at);
            }
            return;
        }
        // The more rows there are, the less likely it is that one is as large as all the others.
        let with_length = evidence + rows.max(1).ilog10() as i32;
        let is_convincing =
            label.kind != LabelKind::Ordinary || rows > 2 && with_length >= GOOD_EVIDENCE;
        self.decide(at, evidence, is_convincing);
    }

    /// Whether its label holds that of the row before or after it, as `North Total` does.
    fn names_neighbour(&self, at: usize) -> bool {
        let Some(own) = self.first_label(at) else {
            return false;
        };
        let mut neighbours = [at.wrapping_sub(1), at + 1]
            .into_iter()
            .filter_map(|at| self.first_label(at));
        neighbours.any(|name| !name.is_empty() && own != name && own.contains(name))
    }

    fn starts_group(&self, previous: usize, at: usize) -> bool {
        let label = self.first_label(at);
        previous.abs_diff(at) > 1 || (label != self.first_label(previous) && label != Some(""))
    }

    fn first_label(&self, at: usize) -> Option<&str> {
        Some(self.stretches.get(at)?.row.as_ref()?.field(0))
    }

    fn has_numbers(&self, at: usize) -> bool {
        self.stretches[at].values.iter().any(Option::is_some)
    }

    fn nothing(&self) -> Running {
        let width = self
            .stretches
            .first()
            .map_or(0, |stretch| stretch.values.len());
        Running {
            rows: 0,
            sums: vec![[0.0; 2]; width],
        }
    }
}

impl Running {
    fn sums_since(&self, start: &Self, column: usize) -> Values {
        [0, 1].map(|mark| self.sums[column][mark] - start.sums[column][mark])
    }

    fn add(&mut self, stretch: &Stretch) {
        self.rows += stretch.rows;
        for (sums, values) in self.sums.iter_mut().zip(&stretch.values) {
            if let Some([point, comma]) = values {
                sums[0] += point;
                sums[1] += comma;
            }
        }
    }
}
