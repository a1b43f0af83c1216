//! Tables, files and charts, which the host draws from rows and never from the model's words.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumString, VariantNames};
use tabular::{CellRef, Table};

pub const MAX_SERIES: usize = 6;
const MAX_POINTS: usize = 5_000;
/// A larger value would overflow the arithmetic of an axis.
const MAX_VALUE: f64 = 1e30;

/// Rows that the host draws beside the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exhibit {
    pub form: Form,
    pub title: String,
    pub table: Table,
}

/// How an exhibit's rows are shown.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    AsRefStr,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Form {
    #[default]
    Table,
    Csv,
    Bar,
    Line,
}

/// One column of numbers in a chart. A missing value is a gap.
pub struct Series {
    pub name: String,
    pub values: Vec<Option<f64>>,
}

impl Exhibit {
    /// The columns after the first, which labels the rows. The error tells the model what a chart needs.
    pub fn series(&self) -> Result<Vec<Series>> {
        let table = &self.table;
        ensure!(
            table.rows.len() <= MAX_POINTS && !table.truncated,
            "A chart takes at most {MAX_POINTS} rows; group them"
        );
        let series: Vec<Series> = (1..table.columns.len())
            .filter_map(|column| series_of(table, column))
            .collect();
        ensure!(
            (1..=MAX_SERIES).contains(&series.len()) && series.len() + 1 == table.columns.len(),
            "A chart needs one column of labels, then one to {MAX_SERIES} columns of numbers and nothing else"
        );
        Ok(series)
    }
}

/// None unless the column holds numbers, and nothing else but gaps.
fn series_of(table: &Table, column: usize) -> Option<Series> {
    let mut values = Vec::with_capacity(table.rows.len());
    for cell in table.column(column) {
        values.push(match cell {
            CellRef::Null => None,
            other => Some(
                other
                    .as_digits()?
                    .parse::<f64>()
                    .ok()
                    .filter(|value| value.abs() < MAX_VALUE)?,
            ),
        });
    }
    if values.iter().all(Option::is_none) {
        return None;
    }
    Some(Series {
        name: table.columns[column].replace('_', " "),
        values,
    })
}
