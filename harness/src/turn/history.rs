//! The start of a transcript: what was said earlier in the conversation, then the question.

use anyhow::Result;
use offload::Load;

use super::{Halt, Turn};
use crate::evidence;
use crate::exchange::{Lookup, LookupStatus};
use crate::model::Message;
use crate::prompt::{
    Setting, {self},
};
use crate::question::IDLE;
use crate::store::read::Earlier;

/// The most earlier questions that a model is shown.
pub const MAX_HISTORY: i64 = 50;
const MAX_HISTORY_BYTES: usize = 64 << 10;
/// Results are recalled from this many of the latest exchanges that made lookups, up to this size in all.
const RECALLED_EXCHANGES: usize = 4;
const MAX_RECALLED_BYTES: usize = 24 << 20;

impl Turn<'_> {
    pub(super) async fn open_transcript(&mut self) -> Result<(), Halt> {
        let (history, lookups) = self.read_history().await.map_err(|error| {
            tracing::error!("cannot read the conversation: {error:#}");
            Halt::Broken
        })?;
        let policy = self.trail.policy.clone();
        for earlier in history.into_iter().rev() {
            let stamp = prompt::stamp(earlier.asked_at, &policy.timezone, &earlier.user_name);
            let question = prompt::user(&stamp, &Setting::default(), &earlier.question);
            self.evidence.given(&question);
            self.evidence
                .earlier_answer(&earlier.answer, &earlier.unverified);
            let answer = if earlier.answer.is_empty() {
                "(Shown as a table or a chart.)".into()
            } else {
                earlier.answer
            };
            self.transcript
                .extend([Message::User(question), Message::Earlier(answer)]);
        }
        self.recalled_bytes = lookups.iter().map(Lookup::bytes).sum();
        let recall = move |evidence: &mut evidence::Evidence| {
            lookups
                .iter()
                .filter_map(|lookup| evidence.recall(lookup))
                .collect()
        };
        let earlier_tables: Vec<String> = self
            .with_evidence(Load::of(self.recalled_bytes), recall)
            .await;

        let exchange = &self.trail.exchange;
        let stamp = prompt::stamp(exchange.asked_at, &policy.timezone, &exchange.user_name);
        for text in [
            &stamp,
            &exchange.question,
            &exchange.quoted,
            &policy.instructions,
        ] {
            self.evidence.given(text);
        }
        let setting = Setting {
            servers_down: &self.offer.down,
            earlier_tables: &earlier_tables,
            attachments: self.trail.terms.attachments,
            quoted: &exchange.quoted,
        };
        self.transcript.push(Message::User(prompt::user(
            &stamp,
            &setting,
            &exchange.question,
        )));
        Ok(())
    }

    /// Drops the older half of the history, which is safe only before the model's first turn.
    pub(super) fn forget_history(&mut self) -> bool {
        let pairs = self.transcript.len() / 2;
        let may_forget = pairs > 0
            && !self
                .transcript
                .iter()
                .any(|message| matches!(message, Message::Assistant(_)));
        if may_forget {
            self.transcript.drain(..2 * pairs.div_ceil(2));
        }
        may_forget
    }

    /// The history that fits, newest first, and the results in it that this asker may use, oldest first.
    async fn read_history(&self) -> Result<(Vec<Earlier>, Vec<Lookup>)> {
        let (harness, terms) = (&self.trail.harness, &self.trail.terms);
        if terms.opens {
            return Ok(Default::default());
        }
        let mut history = harness
            .store
            .history(
                &self.trail.exchange,
                terms.ends_when_idle.then_some(IDLE),
                MAX_HISTORY,
            )
            .await?;
        // At three bytes a token, history may take a third of what the tools leave.
        let room =
            (harness.model.context_tokens() * 3).saturating_sub(self.offer.prefix.0.len()) / 3;
        let mut used = 0;
        history.retain(|earlier| {
            used += earlier.question.len() + earlier.answer.len();
            used <= room.min(MAX_HISTORY_BYTES)
        });

        // A `results_query` may have copied any earlier result, even one that is no longer in the history. So it is
        // recalled only where every asker has the same tools, and none of those has been taken away.
        let mut barred = !self.trail.policy.rules.is_empty();
        let (mut recalled, mut bytes) = (Vec::<Vec<Lookup>>::new(), 0);
        for earlier in history.iter().take(3 * RECALLED_EXCHANGES) {
            let mut lookups = harness.store.lookups(&earlier.id).await?;
            lookups.retain(|lookup| {
                lookup.status == LookupStatus::Ok
                    && lookup.bytes() > 0
                    && lookup.tool != evidence::SHOW_TOOL
            });
            let count = lookups.len();
            lookups.retain(|lookup| {
                lookup.server.is_empty() || self.offer.has(&lookup.server, &lookup.tool)
            });
            barred |= lookups.len() < count;
            bytes += lookups.iter().map(Lookup::bytes).sum::<usize>();
            if bytes > MAX_RECALLED_BYTES || recalled.len() == RECALLED_EXCHANGES {
                barred = true;
                break;
            }
            recalled.extend((!lookups.is_empty()).then_some(lookups));
        }
        barred |= history.len() > 3 * RECALLED_EXCHANGES;
        let lookups = recalled
            .into_iter()
            .rev()
            .flatten()
            .filter(|lookup| !(barred && lookup.server.is_empty()));
        Ok((history, lookups.collect()))
    }
}
