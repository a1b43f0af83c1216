//! Reads what a question inherits from its conversation.

use anyhow::Result;

use super::{Harness, OpenQuestion};
use crate::exchange::EarlierAnswer;
use crate::model::BYTES_PER_TOKEN;
use crate::tools::{Lookup, LookupStatus, Material, Toolbox, Visibility};
use crate::turn::History;

/// The most earlier questions that a model is shown.
const MAX_ANSWERS: i64 = 50;
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// Results are recalled from this many of the latest exchanges that made lookups, up to this size in all.
const RECALLED_EXCHANGES: usize = 4;
const MAX_RECALLED_BYTES: usize = 24 << 20;
/// How far back those exchanges are looked for.
const SEARCHED_EXCHANGES: usize = 12;

impl Harness {
    pub(super) async fn read_history(
        &self,
        question: &OpenQuestion,
        toolbox: &Toolbox,
    ) -> Result<History> {
        if question.options.opens {
            return Ok(History::default());
        }
        let idle = question.options.idle_limit();
        let mut answers = self
            .store
            .exchanges()
            .history(&question.exchange, idle, MAX_ANSWERS)
            .await?;
        let room = self.room_for_history(toolbox);
        // The newest answers are first, and are kept until the room is full.
        let mut used = 0;
        answers.retain(|earlier| {
            used += earlier.question.len() + earlier.answer.len();
            used <= room
        });
        let lookups = self.recallable(&answers, question, toolbox).await?;
        answers.reverse();
        Ok(History { answers, lookups })
    }

    /// History may take a third of what the tools leave.
    fn room_for_history(&self, toolbox: &Toolbox) -> usize {
        let context_bytes = self.model.context_tokens() * BYTES_PER_TOKEN;
        let left = context_bytes.saturating_sub(toolbox.offer().prefix.bytes());
        (left / 3).min(MAX_ANSWER_BYTES)
    }

    /// The latest results that this caller may see, oldest first. `answers` is newest first.
    async fn recallable(
        &self,
        answers: &[EarlierAnswer],
        question: &OpenQuestion,
        toolbox: &Toolbox,
    ) -> Result<Vec<Lookup>> {
        if answers.is_empty() {
            return Ok(Vec::new());
        }
        let exchanges = self.store.exchanges();
        let tools_used = exchanges
            .tools_used(&question.exchange, question.options.idle_limit())
            .await?;
        let visibility = Visibility {
            caller: toolbox.caller(),
            catalog: &toolbox.offer().catalog,
            tools_used: &tools_used,
        };
        let mut by_exchange: Vec<Vec<Lookup>> = Vec::new();
        let mut bytes = 0;
        for earlier in answers.iter().take(SEARCHED_EXCHANGES) {
            let mut lookups = exchanges.lookups(&earlier.id).await?;
            lookups.retain(|lookup| {
                has_result(lookup) && visibility.may_see(Material::Lookup(&lookup.tool))
            });
            bytes += lookups.iter().map(Lookup::bytes).sum::<usize>();
            if bytes > MAX_RECALLED_BYTES {
                break;
            }
            if !lookups.is_empty() {
                by_exchange.push(lookups);
            }
            if by_exchange.len() == RECALLED_EXCHANGES {
                break;
            }
        }
        Ok(by_exchange.into_iter().rev().flatten().collect())
    }
}

/// An erased result, and one that was never recorded, is empty.
fn has_result(lookup: &Lookup) -> bool {
    lookup.status == LookupStatus::Ok && lookup.bytes() > 0 && lookup.tool.is_recalled()
}
