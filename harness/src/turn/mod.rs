//! The tool loop: the model asks for lookups until it has an answer that has been checked.
//!
//! It knows nothing of the queue or the store. Whatever must be on disk goes to a [`Recorder`].

mod failures;
mod notices;
mod opening;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

pub use failures::Failures;
use futures::StreamExt;
pub use notices::AnswerContext;
pub use opening::{History, open_transcript};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::evidence::{Evidence, Verdict};
use crate::exhibit::Exhibit;
use crate::limits::Budget;
use crate::model::{
    BYTES_PER_TOKEN, Call, CallResult, Fault, Message, Model, Reply, Tokens, WastedTokens,
};
use crate::tools::{Lookup, Toolbox};

/// Results are saved if the model has not replied within this time. After a quicker reply, one write saves both.
const SAVE_AFTER: Duration = Duration::from_millis(100);

/// A call may be worth trying again, but not more often than this.
const MAX_REPEATS: usize = 5;

/// Keeps the record of a turn. Only [`Recorder::save`] waits for the disk.
pub trait Recorder: Send {
    /// Notes a call that is about to go out, and returns its position among the question's lookups.
    fn begin(&mut self, lookup: &Lookup) -> usize;

    fn finish(&mut self, position: usize, lookup: Lookup) -> impl Future<Output = ()> + Send;

    fn count(&mut self, tokens: Tokens);

    fn has_unsaved_results(&self) -> bool;

    /// Returns once all so far is on disk, however long that takes.
    fn save(&mut self) -> impl Future<Output = ()> + Send;

    /// The budget that is used up, if one is.
    fn spent_budget(&mut self) -> impl Future<Output = Option<Budget>> + Send;
}

/// What cuts a question short from outside.
pub struct Cutoff<'a> {
    pub deadline: Instant,
    pub stop: &'a CancellationToken,
}

/// An answer with the verdict on it, and the exhibits that the verdict covers. They are only ever kept together.
#[derive(Debug)]
pub struct CheckedAnswer {
    pub text: String,
    pub verdict: Verdict,
    pub exhibits: Vec<Exhibit>,
    /// The model's length limit ended the text early.
    pub cut_off: bool,
}

/// What came of a turn.
pub struct Ending {
    pub answer: Result<CheckedAnswer, Halt>,
    pub failures: Failures,
}

/// Why a question ended early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Rounds,
    /// The model made one call over and over.
    Repeating,
    Deadline,
    Budget(Budget),
    Model(Fault),
    Stopped,
    /// A bug, or a store that cannot be read.
    Broken,
}

/// One question's loop, while it runs.
struct Turn<'a, R> {
    model: &'a dyn Model,
    toolbox: &'a Toolbox,
    recorder: &'a mut R,
    /// Only ever appended to: providers bind a model's thinking to what came before it.
    transcript: Vec<Message>,
    failures: Failures,
    /// An answer with unsupported figures. It stands if the round to repair it comes to nothing.
    draft: Option<CheckedAnswer>,
    /// In how many rounds each call was made, by its name and arguments.
    repeats: HashMap<(String, String), usize>,
    /// What attempts that gave no reply have cost, since it was last counted.
    wasted: WastedTokens,
}

/// Answers the question that ends `transcript`.
pub async fn run(
    model: &dyn Model,
    toolbox: &Toolbox,
    recorder: &mut impl Recorder,
    transcript: Vec<Message>,
    cutoff: &Cutoff<'_>,
) -> Ending {
    let mut turn = Turn {
        model,
        toolbox,
        recorder,
        transcript,
        failures: Failures::default(),
        draft: None,
        repeats: HashMap::new(),
        wasted: WastedTokens::default(),
    };
    let answer = match cutoff.apply(turn.play_rounds()).await {
        Err(halt) if halt != Halt::Stopped => turn.draft.ok_or(halt),
        outcome => outcome,
    };
    turn.recorder.count(turn.wasted.take());
    Ending {
        answer,
        failures: turn.failures,
    }
}

impl Cutoff<'_> {
    /// Awaits `work`, unless the deadline passes or the question is stopped first.
    pub async fn apply<T>(&self, work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        let timed = timeout_at(self.deadline, work);
        match self.stop.run_until_cancelled(timed).await {
            None => Err(Halt::Stopped),
            Some(Err(_)) => Err(Halt::Deadline),
            Some(Ok(outcome)) => outcome,
        }
    }
}

impl<R: Recorder> Turn<'_, R> {
    async fn play_rounds(&mut self) -> Result<CheckedAnswer, Halt> {
        let rounds = self.toolbox.policy().limits.rounds.get();
        for round in 1..=rounds {
            let reply = self.ask_model().await?;
            let next = if reply.calls.is_empty() {
                let answer = self.check(&reply).await?;
                let is_repair = self.draft.is_some();
                if answer.verdict.unverified.is_empty() || is_repair {
                    return Ok(answer);
                }
                let correction = answer.verdict.correction();
                self.draft = Some(answer);
                Message::User(correction)
            } else if self.is_repeating(&reply.calls) {
                return Err(Halt::Repeating);
            } else if round < rounds {
                Message::Results(self.look_up(&reply).await)
            } else {
                // No round is left in which the model could read the results.
                break;
            };
            self.transcript.push(Message::Assistant(reply));
            self.transcript.push(next);
        }
        Err(Halt::Rounds)
    }

    async fn ask_model(&mut self) -> Result<Reply, Halt> {
        loop {
            if let Some(budget) = self.recorder.spent_budget().await {
                return Err(Halt::Budget(budget));
            }
            let asking =
                self.model
                    .complete(&self.toolbox.offer().prefix, &self.transcript, &self.wasted);
            let outcome = saving_meanwhile(self.recorder, asking).await;
            self.recorder.count(self.wasted.take());
            let error = match outcome {
                Ok(reply) => {
                    self.recorder.count(reply.tokens);
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let may_fit_now =
                error.fault == Fault::TooLong && opening::forget_history(&mut self.transcript);
            if !may_fit_now {
                tracing::error!("{error}");
                return Err(Halt::Model(error.fault));
            }
        }
    }

    fn is_repeating(&mut self, calls: &[Call]) -> bool {
        let distinct: HashSet<_> = calls
            .iter()
            .map(|call| (call.name.clone(), call.arguments.to_string()))
            .collect();
        let mut most = 0;
        for call in distinct {
            let count = self.repeats.entry(call).or_default();
            *count += 1;
            most = most.max(*count);
        }
        most > MAX_REPEATS
    }

    /// The tokens that one round's results may take: half of what is left, so that later rounds have some.
    fn room_for_results(&self, reply: &Reply) -> usize {
        let said: usize = self.transcript.iter().map(Message::bytes).sum();
        let used = (self.toolbox.offer().prefix.bytes() + said + reply.bytes()) / BYTES_PER_TOKEN;
        self.model.context_tokens().saturating_sub(used) / 2
    }

    async fn look_up(&mut self, reply: &Reply) -> Vec<CallResult> {
        let calls = &reply.calls;
        let prepared = self.toolbox.prepare(calls);
        let positions: Vec<usize> = prepared
            .iter()
            .map(|call| self.recorder.begin(&call.lookup))
            .collect();
        // A call is on disk before it goes out.
        self.recorder.save().await;
        self.failures.next_round();

        let mut results = Vec::new();
        let mut finished = pin!(self.toolbox.run(prepared, self.room_for_results(reply)));
        while let Some(call) = finished.next().await {
            let index = results.len();
            self.failures.note(&call.lookup, call.failure);
            self.recorder.finish(positions[index], call.lookup).await;
            results.push(CallResult {
                id: calls[index].id.clone(),
                text: call.text,
                is_error: call.failure.is_some(),
            });
        }
        results
    }

    async fn check(&mut self, reply: &Reply) -> Result<CheckedAnswer, Halt> {
        let text = self.toolbox.policy().scrubber.text(reply.text.trim());
        let text_bytes = text.len();
        let cut_off = reply.cut_off;
        let check = move |evidence: &mut Evidence| CheckedAnswer {
            verdict: evidence.check(&text),
            exhibits: evidence.exhibits(),
            text,
            cut_off,
        };
        let answer = self.toolbox.evidence().check(text_bytes, check).await;
        if answer.text.is_empty() && answer.exhibits.is_empty() {
            tracing::error!(
                "the model's reply was empty; if it thinks at length, raise [model] max_tokens"
            );
            return Err(Halt::Model(Fault::Broken));
        }
        Ok(answer)
    }
}

/// Awaits `work`, and saves the results so far if it takes a while.
async fn saving_meanwhile<T>(recorder: &mut impl Recorder, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if !recorder.has_unsaved_results() {
        return work.await;
    }
    if let Ok(output) = timeout(SAVE_AFTER, &mut work).await {
        return output;
    }
    let (output, ()) = tokio::join!(work, recorder.save());
    output
}
