//! A table read as labels and series, and the axis that its values need.

use anyhow::Result;
use harness::exhibit::{Exhibit, Series};
use jiff::civil::DateTime;

pub struct ChartData {
    pub labels: Vec<String>,
    /// Where each label lies from 0 to 1, if the labels are dates in order.
    pub positions: Option<Vec<f64>>,
    pub series: Vec<Series>,
}

/// Round steps that span the values.
pub struct Axis {
    first: f64,
    steps: f64,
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
            .map(|row| row[0].to_string())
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
        let (mut low, mut high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        // A line may leave zero out only where its changes would otherwise vanish.
        if from_zero
            || high - low > low.abs().max(high.abs()) / 3.0
            || high - low <= high.abs() * 1e-9
        {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        let rough = if high - low > 1e-12 {
            (high - low) / 6.0
        } else {
            1.0
        };
        let power = 10_f64.powf(rough.log10().floor());
        let step = power
            * [1.0, 2.0, 5.0]
                .into_iter()
                .find(|times| times * power >= rough)
                .unwrap_or(10.0);
        let first = (low / step).floor();
        Self {
            first,
            steps: ((high / step).ceil() - first).max(1.0),
            step,
        }
    }

    pub fn place(&self, value: f64, from: i32, to: i32) -> i32 {
        from + ((value / self.step - self.first) / self.steps * f64::from(to - from)).round() as i32
    }

    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k")];
        let (size, suffix) = units
            .into_iter()
            .find(|(size, _)| self.step * 10.0 >= *size)
            .unwrap_or((1.0, ""));
        let size = if suffix == "k" { 1e3 } else { size };
        let decimals = (-(self.step / size).log10().floor()).max(0.0) as usize;
        (0..=self.steps as i32).map(move |at| {
            let tick = (self.first + f64::from(at)) * self.step;
            (
                tick,
                if tick == 0.0 {
                    "0".to_owned()
                } else {
                    grouped(&format!("{:.decimals$}", tick / size)) + suffix
                },
            )
        })
    }
}

/// A value as it stands beside its bar.
pub fn number(value: f64) -> String {
    let decimals = if value.abs() >= 1.0 || value == 0.0 {
        2
    } else {
        (2.0 - value.abs().log10().floor()).min(12.0) as usize
    };
    grouped(
        format!("{value:.decimals$}")
            .trim_end_matches('0')
            .trim_end_matches('.'),
    )
}

fn grouped(digits: &str) -> String {
    let mut text = digits.to_owned();
    let (sign, mut end) = (
        usize::from(text.starts_with('-')),
        text.find('.').unwrap_or(text.len()),
    );
    while end > sign + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text.replace('-', "−")
}

fn positions(labels: &[String]) -> Option<Vec<f64>> {
    let moment = |label: &String| {
        let moment: DateTime = label
            .trim_end_matches('Z')
            .parse()
            .or_else(|_| format!("{label}-01").parse())
            .ok()?;
        Some(moment.duration_since(DateTime::ZERO).as_secs_f64())
    };
    let moments: Vec<_> = labels.iter().map(moment).collect::<Option<_>>()?;
    let (first, last) = (*moments.first()?, *moments.last()?);
    (last > first && moments.is_sorted()).then(|| {
        moments
            .iter()
            .map(|moment| (moment - first) / (last - first))
            .collect()
    })
}
