//! Recent answers of one tool.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tabular::Cell;

use crate::age::{Age, ToolOutput};
use crate::params::Arguments;

const MAX_BYTES: u64 = 64 << 20;

pub(crate) struct OutputCache {
    answers: moka::future::Cache<String, ToolOutput>,
    pub ttl: Duration,
}

impl OutputCache {
    pub fn new(ttl: Duration) -> Self {
        let answers = moka::future::Cache::builder()
            .time_to_live(ttl)
            .max_capacity(MAX_BYTES)
            .weigher(weigh);
        Self {
            answers: answers.build(),
            ttl,
        }
    }

    /// The kept answer, or else that of `fetch`, which equal calls share. An error is never kept.
    pub async fn get(
        &self,
        arguments: &Arguments,
        fetch: impl Future<Output = Result<ToolOutput>>,
    ) -> Result<ToolOutput> {
        let dated = async {
            let asked = Age::now();
            fetch.await.map(|answer| ToolOutput {
                age: answer.age.or(Some(asked)),
                ..answer
            })
        };
        let key = serde_json::to_string(&arguments.values)?;
        self.answers
            .try_get_with(key, dated)
            .await
            .map_err(|error| anyhow!("{error:#}"))
    }
}

#[expect(clippy::ptr_arg, reason = "moka passes a reference to its key type")]
fn weigh(key: &String, answer: &ToolOutput) -> u32 {
    let text = |cell: &Cell| {
        if let Cell::Text(text) = cell {
            text.len()
        } else {
            0
        }
    };
    let cells: usize = answer
        .value
        .rows
        .iter()
        .flatten()
        .map(|cell| size_of::<Cell>() + text(cell))
        .sum();
    (size_of::<ToolOutput>() + key.len() + cells)
        .try_into()
        .unwrap_or(u32::MAX)
}
