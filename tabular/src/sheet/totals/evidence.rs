//! Weighs how well a row's numbers agree with the sums of other rows.

use super::labels::{LabelKind, is_called_mean};
use super::{Running, SOME_EVIDENCE, TotalSearch};

/// The digits that count for nothing, where a sum agrees only within rounding.
const DIGITS_LOST_TO_ROUNDING: i32 = 2;
/// A total that is out of date is still at least this part of the sum.
const STALE_TOTAL_SHARE: f64 = 0.75;

impl TotalSearch<'_> {
    pub(super) fn best_evidence<'s>(
        &self,
        at: usize,
        starts: impl Iterator<Item = &'s Running>,
        end: &Running,
    ) -> i32 {
        let evidence = starts.map(|start| self.evidence(at, start, end));
        evidence.max().unwrap_or(0)
    }

    /// How sure it is that the row sums up the rows from `start` to `end`. Zero if it does not.
    pub(super) fn evidence(&self, at: usize, start: &Running, end: &Running) -> i32 {
        let stretch = &self.stretches[at];
        let label = &self.labels[at];
        let rows = end.rows - start.rows;
        let (Some(row), true) = (&stretch.row, rows > 0) else {
            return 0;
        };
        let is_bare = label.kind == LabelKind::Bare;
        let may_be_rounded = is_bare || label.kind != LabelKind::Ordinary && !label.has_key;
        let mut digits = 0;
        let mut misses = 0;
        for (column, values) in stretch.values.iter().enumerate() {
            let Some(values) = values else { continue };
            let field = row.field(column);
            let sums = end.sums_since(start, column);
            let equals = |scale: f64, slack: f64| {
                (0..2).any(|mark| is_near(values[mark] * scale, sums[mark], slack))
            };
            let unit = last_digit(field);
            let is_mean = rows > 1 && equals(rows as f64, unit * rows as f64 / 2.0);
            if equals(1.0, 0.0) || (is_mean && is_called_mean(row)) {
                digits += significant_digits(field);
            } else if may_be_rounded && equals(1.0, unit * (rows as f64).sqrt()) {
                // The rows may be shown rounded, and their total worked out from what is not shown.
                let agreeing = written_digits(field) - DIGITS_LOST_TO_ROUNDING;
                digits += agreeing.max(i32::from(is_bare));
            } else if !is_mean && !field.ends_with('%') {
                misses += 1;
            }
        }
        if digits == 0 {
            return 0;
        }
        // Neighbours often have the same numbers, so the total of one row must look like a total.
        if rows == 1
            && !is_bare
            && (misses > 0
                || label.kind != LabelKind::Worded
                || !(label.has_gap || self.names_neighbour(at)))
        {
            return 0;
        }
        let length = i32::from(rows > 2) + i32::from(rows > 3);
        match label.kind {
            LabelKind::Bare => SOME_EVIDENCE,
            LabelKind::Worded | LabelKind::Blank => digits + length + 2 - 2 * misses.min(digits),
            LabelKind::Ordinary if misses == 0 => digits + length,
            LabelKind::Ordinary => 0,
        }
    }

    /// Whether most of the row's numbers are large enough to be totals that are out of date.
    pub(super) fn is_as_large_as_sum(&self, at: usize, start: &Running, end: &Running) -> bool {
        let mut lead_of_large = 0;
        for (column, values) in self.stretches[at].values.iter().enumerate() {
            let Some(values) = values else { continue };
            let sums = end.sums_since(start, column);
            let is_large =
                (0..2).any(|mark| values[mark].abs() >= sums[mark].abs() * STALE_TOTAL_SHARE);
            lead_of_large += if is_large { 1 } else { -1 };
        }
        end.rows > start.rows + 1 && lead_of_large > 0
    }
}

fn is_near(value: f64, sum: f64, slack: f64) -> bool {
    (value - sum).abs() <= slack + value.abs() * 1e-11
}

fn significant_digits(field: &str) -> i32 {
    let digits: String = field.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').len() as i32
}

fn written_digits(field: &str) -> i32 {
    let digits = field.chars().filter(char::is_ascii_digit);
    digits.skip_while(|&digit| digit == '0').count() as i32
}

/// What a one in the field's last place is worth. Three digits after a mark are taken as thousands.
fn last_digit(field: &str) -> f64 {
    let digits = field.trim_matches(|sign: char| !sign.is_ascii_digit());
    match digits.rfind(['.', ',']).map(|mark| digits.len() - mark - 1) {
        None | Some(3) => 1.0,
        Some(places) => 0.1_f64.powi(places as i32),
    }
}
