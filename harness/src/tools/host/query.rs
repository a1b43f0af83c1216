//! `results_query`: SQL over the rows that lookups have returned.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Behaviour, HostContext, HostOutput, Recaller};
use crate::evidence;

/// Lets the model count, total and join without doing arithmetic itself.
pub struct QueryResults;

#[async_trait]
impl Behaviour for QueryResults {
    fn name(&self) -> &'static str {
        evidence::QUERY_TOOL
    }

    fn description(&self) -> &'static str {
        "After a lookup, recompute over its rows (tables r1, r2, ...) in SQLite. It cannot reach a database. \
         Sums are exact; integers divide as integers. Text comparison ignores case and accents."
    }

    fn parameters(&self) -> Value {
        json!({"sql": {"type": "string"}})
    }

    async fn run(&self, arguments: &Value, context: HostContext<'_>) -> Result<HostOutput, String> {
        let sql = sql_argument(arguments)?;
        context
            .evidence
            .query(move |evidence| evidence.query(&sql))
            .await
            .map(HostOutput::from)
    }

    fn recaller(&self) -> Option<Recaller> {
        Some(|lookup, evidence| {
            evidence.recall_query(lookup.as_result(), lookup.rows, lookup.partial)
        })
    }
}

pub fn sql_argument(arguments: &Value) -> Result<String, String> {
    match arguments["sql"].as_str() {
        Some(sql) => Ok(sql.to_owned()),
        None => Err("`sql` must be a string that holds one SELECT.".to_owned()),
    }
}
