//! `results_show`: a table, a file or a chart under the answer.

use async_trait::async_trait;
use serde_json::{Value, json};
use strum::VariantNames;

use super::query::sql_argument;
use super::{Behaviour, HostContext, HostOutput};
use crate::evidence;
use crate::exhibit::Form;
use crate::names::variant_named;

const MAX_TITLE_CHARS: usize = 120;

/// Lets the model show rows without typing them out.
pub struct ShowResults;

#[async_trait]
impl Behaviour for ShowResults {
    fn name(&self) -> &'static str {
        evidence::SHOW_TOOL
    }

    fn description(&self) -> &'static str {
        "Show the asker the rows of one such SELECT under your answer. For a chart, select a label or date, \
         then one to six columns of numbers."
    }

    fn parameters(&self) -> Value {
        json!({
            "sql": {"type": "string"},
            "as": {"type": "string", "enum": Form::VARIANTS},
            "title": {"type": "string"},
        })
    }

    async fn run(&self, arguments: &Value, context: HostContext<'_>) -> Result<HostOutput, String> {
        let sql = sql_argument(arguments)?;
        let form = match arguments["as"].as_str() {
            Some(name) => variant_named(name).map_err(|error| format!("`as`: {error}."))?,
            None => Form::Table,
        };
        let title: String = arguments["title"]
            .as_str()
            .unwrap_or_default()
            .chars()
            .map(|c| if c.is_control() { ' ' } else { c })
            .take(MAX_TITLE_CHARS)
            .collect();
        context
            .evidence
            .query(move |evidence| evidence.show(&sql, form, title))
            .await
            .map(HostOutput::from)
    }
}
