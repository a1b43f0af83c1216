//! `tools_search`: the definitions of the tools that fit some words.

use async_trait::async_trait;
use offload::{Load, offload};
use serde_json::{Value, json};

use super::{Behaviour, HostContext, HostNeeds, HostOutput, text_argument};
use crate::evidence::ResultForModel;

/// Lets the model find a tool among too many to send.
pub struct SearchTools;

#[async_trait]
impl Behaviour for SearchTools {
    fn name(&self) -> &'static str {
        "tools_search"
    }

    fn description(&self) -> &'static str {
        "Finds the five tools that best fit some words, with their parameters. Then use tools_call."
    }

    fn parameters(&self) -> Value {
        json!({"words": {"type": "string"}})
    }

    fn is_of_use(&self, needs: HostNeeds) -> bool {
        needs.searches_tools
    }

    fn reads_data(&self) -> bool {
        false
    }

    async fn run(&self, arguments: &Value, context: HostContext<'_>) -> Result<HostOutput, String> {
        let words = text_argument(arguments, "words")?;
        let directory = context
            .directory
            .cloned()
            .ok_or("All of the tools are on offer already.")?;
        let found = offload(Load::Heavy, move || directory.search(&words)).await;
        Ok(ResultForModel::of_text(context.evidence.fit_text(&found)).into())
    }
}
