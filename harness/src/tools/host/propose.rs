//! `knowledge_propose`: a note for an admin to approve. It teaches nothing until one does.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Behaviour, HostContext, HostNeeds, HostOutput, text_argument};
use crate::evidence::ResultForModel;
use crate::knowledge::MAX_NOTE_CHARS;

/// Lets the model pass on a lasting correction. The worker files it once the question is answered.
pub struct ProposeNote;

#[async_trait]
impl Behaviour for ProposeNote {
    fn name(&self) -> &'static str {
        "knowledge_propose"
    }

    fn description(&self) -> &'static str {
        "Only when the asker corrects you or tells you to remember a lasting rule: proposes it to an admin as a short note \
         that stands alone. Put no figure from a lookup in it."
    }

    fn parameters(&self) -> Value {
        json!({"note": {"type": "string"}})
    }

    fn is_of_use(&self, needs: HostNeeds) -> bool {
        needs.takes_proposals
    }

    fn reads_data(&self) -> bool {
        false
    }

    async fn run(&self, arguments: &Value, _: HostContext<'_>) -> Result<HostOutput, String> {
        if text_argument(arguments, "note")?.chars().count() > MAX_NOTE_CHARS {
            return Err(format!("A note is at most {MAX_NOTE_CHARS} characters."));
        }
        Ok(ResultForModel::of_text(
            "It will go to an admin. Until one approves it, it is not remembered.".into(),
        )
        .into())
    }
}

/// The note in the arguments of a call to it.
pub fn proposed_note(arguments: &Value) -> Option<String> {
    text_argument(arguments, "note").ok()
}
