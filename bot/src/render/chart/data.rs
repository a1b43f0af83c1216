//! A table read as labels and series, and the axis that its values need.

use anyhow::Result;
use harness::exhibit::{Exhibit, Series};
use jiff::civil::DateTime;

/// An axis has about this many steps.
const AIMED_STEPS: f64 = 6.0;
/// Values that differ by less than this share of their size count as one value.
const NEGLIGIBLE_SHARE: f64 = 1e-9;
/// A range below this is too small to divide into steps.
const NEGLIGIBLE_RANGE: f64 = 1e-12;
const MAX_DECIMALS: f64 = 12.0;

/// What a chart plots: a label for each row, and one or more series of values.
pub struct ChartData {
    pub labels: Vec<String>,
    /// Where each label lies from 0 to 1, if the labels are dates in order.
    pub positions: Option<Vec<f64>>,
    pub series: Vec<Series>,
}

/// Round steps that span the values.
pub struct Axis {
    /// The lowest tick, as a multiple of `step`.
    first: f64,
    /// How many steps there are.
    steps: f64,
    /// The size of one step.
    step: f64,
}

impl ChartData {
    /// The first column labels the rows, and each later column of numbers is a series.
    pub fn of(exhibit: &Exhibit) -> Result<Self> {
        let series = exhibit.series()?;
        let labels: Vec<_> = exhibit
            .table
            .rows
            .iter()
            .map(|row| row.cell(0).to_string())
            .collect();
        Ok(Self {
            positions: positions(&labels),
            labels,
            series,
        })
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.series
            .iter()
            .flat_map(|series| &series.values)
            .flatten()
            .copied()
    }
}

impl Axis {
    pub fn over(values: impl Iterator<Item = f64>, from_zero: bool) -> Self {
        let mut low = f64::MAX;
        let mut high = f64::MIN;
        for value in values {
            low = low.min(value);
            high = high.max(value);
        }
        // A line may leave zero out only where its changes would otherwise vanish.
        let varies_widely = high - low > low.abs().max(high.abs()) / 3.0;
        let is_flat = high - low <= high.abs() * NEGLIGIBLE_SHARE;
        if from_zero || varies_widely || is_flat {
            low = low.min(0.0);
            high = high.max(0.0);
        }
        let step = if high - low > NEGLIGIBLE_RANGE {
            round_step((high - low) / AIMED_STEPS)
        } else {
            1.0
        };
        let first = (low / step).floor();
        Self {
            first,
            steps: ((high / step).ceil() - first).max(1.0),
            step,
        }
    }

    /// The pixel at which a value lies, on an axis that runs between these two pixels.
    pub fn place(&self, value: f64, from: i32, to: i32) -> i32 {
        from + ((value / self.step - self.first) / self.steps * f64::from(to - from)).round() as i32
    }

    /// Each tick's value and label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (0..=self.steps as i32).map(|index| {
            let tick = (self.first + f64::from(index)) * self.step;
            (tick, self.label(tick))
        })
    }

    fn label(&self, tick: f64) -> String {
        if tick == 0.0 {
            return "0".to_owned();
        }
        // A unit is used once ten steps reach it, except that thousands are written out up to 10,000.
        let (unit, suffix) = match self.step * 10.0 {
            1e12.. => (1e12, "T"),
            1e9.. => (1e9, "B"),
            1e6.. => (1e6, "M"),
            1e4.. => (1e3, "k"),
            _ => (1.0, ""),
        };
        let decimals = (-(self.step / unit).log10().floor()).max(0.0) as usize;
        grouped(&format!("{:.decimals$}", tick / unit)) + suffix
    }
}

/// Rounds up to 1, 2 or 5 times a power of ten.
fn round_step(rough: f64) -> f64 {
    let power = 10_f64.powf(rough.log10().floor());
    for times in [1.0, 2.0, 5.0] {
        if times * power >= rough {
            return times * power;
        }
    }
    10.0 * power
}

/// A value as it is written beside its bar: with two decimals, or three significant digits if it is under 1.
pub fn number(value: f64) -> String {
    let decimals = if value.abs() >= 1.0 || value == 0.0 {
        2
    } else {
        (2.0 - value.abs().log10().floor()).min(MAX_DECIMALS) as usize
    };
    grouped(
        format!("{value:.decimals$}")
            .trim_end_matches('0')
            .trim_end_matches('.'),
    )
}

/// The number with commas between its thousands, and a real minus sign.
fn grouped(digits: &str) -> String {
    let mut text = digits.to_owned();
    let sign = usize::from(text.starts_with('-'));
    let mut end = text.find('.').unwrap_or(text.len());
    while end > sign + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text.replace('-', "−")
}

fn positions(labels: &[String]) -> Option<Vec<f64>> {
    let times: Vec<_> = labels
        .iter()
        .map(|label| seconds(label))
        .collect::<Option<_>>()?;
    let first = *times.first()?;
    let last = *times.last()?;
    if last <= first || !times.is_sorted() {
        return None;
    }
    Some(
        times
            .iter()
            .map(|time| (time - first) / (last - first))
            .collect(),
    )
}

/// A label that is a time, a day or a month, as seconds since the year 0.
fn seconds(label: &str) -> Option<f64> {
    let as_month = |_| format!("{label}-01").parse();
    let time: DateTime = label.trim_end_matches('Z').parse().or_else(as_month).ok()?;
    Some(time.duration_since(DateTime::ZERO).as_secs_f64())
}
