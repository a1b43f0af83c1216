//! What a tool gives back.

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tabular::{Cell, Table};

pub(crate) type ToolOutput = Aged<Table>;

#[derive(Clone)]
pub(crate) struct Aged<T> {
    pub value: T,
    /// None for what has just come from its source.
    pub age: Option<Age>,
}

#[derive(Clone, Copy)]
pub(crate) struct Age {
    /// When the data was last known to equal its source.
    pub as_of: Timestamp,
    pub refresh_failed: bool,
}

impl<T> Aged<T> {
    pub fn fresh(value: T) -> Self {
        Self { value, age: None }
    }
}

impl Age {
    pub fn now() -> Self {
        Self {
            as_of: Timestamp::now(),
            refresh_failed: false,
        }
    }

    /// The age of something made from both.
    pub fn combine(self, other: Self) -> Self {
        Self {
            as_of: self.as_of.min(other.as_of),
            refresh_failed: self.refresh_failed || other.refresh_failed,
        }
    }
}

impl ToolOutput {
    pub fn into_json(self, as_objects: bool) -> Value {
        let Table {
            columns,
            rows,
            truncated,
        } = self.value;
        let mut json = Map::new();
        let rows: Value = if as_objects {
            let names = tabular::unique_names(&columns);
            let object = |row: Vec<Cell>| {
                let present = names
                    .iter()
                    .zip(row)
                    .filter(|(_, cell)| *cell != Cell::Null);
                Value::Object(
                    present
                        .map(|(name, cell)| (name.clone(), cell.into()))
                        .collect(),
                )
            };
            rows.into_iter().map(object).collect()
        } else {
            json.insert("columns".into(), columns.into());
            rows.into()
        };
        json.insert("rows".into(), rows);
        json.insert("truncated".into(), truncated.into());
        if let Some(Age {
            as_of,
            refresh_failed,
        }) = self.age
        {
            json.insert("as_of".into(), json!(format!("{as_of:.0}")));
            json.insert(
                "age_seconds".into(),
                Timestamp::now()
                    .duration_since(as_of)
                    .as_secs()
                    .max(0)
                    .into(),
            );
            if refresh_failed {
                json.insert("refresh_failed".into(), true.into());
            }
        }
        json.into()
    }
}
