//! Recent outputs of one tool.

use std::time::Duration;

use anyhow::Result;
use moka::future::Cache;

use crate::age::Age;
use crate::fault::ToolFault;
use crate::found::FoundRows;
use crate::mistake::Mistake;
use crate::params::Arguments;

const MAX_BYTES: u64 = 64 << 20;

/// One tool's outputs, by the arguments of the call.
pub(super) struct OutputCache {
    outputs: Cache<String, FoundRows>,
    pub time_to_live: Duration,
}

impl OutputCache {
    pub fn new(time_to_live: Duration) -> Self {
        let outputs = Cache::builder()
            .time_to_live(time_to_live)
            .max_capacity(MAX_BYTES)
            .weigher(|key: &String, output| size_in_bytes(key, output))
            .build();
        Self {
            outputs,
            time_to_live,
        }
    }

    /// The kept output, or else that of `fetch`, which equal calls share. An error is never kept.
    pub async fn get(
        &self,
        arguments: &Arguments,
        fetch: impl Future<Output = Result<FoundRows>>,
    ) -> Result<FoundRows> {
        let fetch_with_age = async {
            let started = Age::now();
            let mut output = fetch.await?;
            output.age.get_or_insert(started);
            anyhow::Ok(output)
        };
        let key = serde_json::to_string(&arguments.values)?;
        self.outputs
            .try_get_with(key, fetch_with_age)
            .await
            .map_err(|error| match error.downcast_ref() {
                Some(Mistake(message)) => Mistake(message.clone()).into(),
                None => ToolFault::of(&error).into_error(),
            })
    }
}

fn size_in_bytes(key: &str, output: &FoundRows) -> u32 {
    let rows = &output.table.rows;
    let bytes = size_of::<FoundRows>()
        + key.len()
        + rows.text_bytes()
        + rows.len() * rows.width() * size_of::<u32>();
    bytes.try_into().unwrap_or(u32::MAX)
}
