//! `knowledge_search`: the parts of the team's notes that did not come with the question.

use async_trait::async_trait;
use offload::offload;
use serde_json::{Value, json};

use super::{Behaviour, HostContext, HostNeeds, HostOutput, text_argument};
use crate::evidence::ResultForModel;
use crate::prompt;

/// Lets the model look up a definition that it lacks.
pub struct SearchNotes;

#[async_trait]
impl Behaviour for SearchNotes {
    fn name(&self) -> &'static str {
        "knowledge_search"
    }

    fn description(&self) -> &'static str {
        "Searches the team's notes on its words, rules and data."
    }

    fn parameters(&self) -> Value {
        json!({"words": {"type": "string"}})
    }

    fn is_of_use(&self, needs: HostNeeds) -> bool {
        needs.searches_notes
    }

    fn reads_data(&self) -> bool {
        false
    }

    async fn run(&self, arguments: &Value, context: HostContext<'_>) -> Result<HostOutput, String> {
        let words = text_argument(arguments, "words")?;
        let knowledge = context.knowledge.clone();
        let found = offload(knowledge.load(), move || knowledge.search_notes(&words)).await;
        if found.is_empty() {
            return Ok(ResultForModel::of_text("No note has any of these words.".into()).into());
        }
        let text = context
            .evidence
            .fit_text(&context.scrubber.text(prompt::sections(&found)));
        let given = text.clone();
        context
            .evidence
            .add(given.len(), move |evidence| evidence.given(&given))
            .await;
        // The audit keeps no copy of a note, so that erasing the note leaves none.
        let shown: Vec<_> = found.iter().map(|section| &section.shown).collect();
        Ok(HostOutput {
            for_model: ResultForModel::of_text(text),
            for_audit: Some(json!(shown).to_string()),
        })
    }
}
