//! The harness at work: it admits questions, runs them, and takes over those that were dropped.
//!
//! ```text
//! admit -> job (waits for a slot, reads the history, runs the loop) -> ending -> recorder -> ticket
//! ```

mod admit;
mod conversations;
mod ending;
mod fair_semaphore;
mod history;
mod job;
mod recorder;
mod recovery;
mod ticket;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use anyhow::Result;
use jiff::Timestamp;
use mcp_client::{Catalog, ToolServers};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{broadcast, watch};

use self::admit::{Admission, Admit};
use self::fair_semaphore::FairSemaphore;
use self::job::{Job, Start};
pub use self::recovery::TakeoverScope;
use self::ticket::{Controls, Registration};
pub use self::ticket::{Progress, Step, Ticket};
use crate::exchange::{Exchange, Rating};
use crate::keyed_queue::KeyedQueue;
use crate::knowledge::Knowledge;
use crate::limits::MAX_QUESTION_CHARS;
use crate::model::Model;
use crate::platform::Platform;
use crate::policy::Policy;
use crate::question::{Asker, AskerMembership, Question, QuestionOptions};
use crate::store::Store;
use crate::store::queue::{Mark, Marking};
use crate::store::record::new_salt;
use crate::teaching::KnowledgeLoader;
use crate::tools::{Caller, Offer, OfferInputs, Offers};

/// A listener that falls further behind than this misses events.
const EVENT_BACKLOG: usize = 4096;

/// Takes questions from any surface, and gives each a recorded ending.
pub struct Harness {
    store: Arc<Store>,
    servers: Arc<dyn ToolServers>,
    model: Arc<dyn Model>,
    /// This process, as the queue knows it.
    owner: String,
    policy: RwLock<Arc<Policy>>,
    offers: Offers,
    knowledge: KnowledgeLoader,
    /// Every question that this process has yet to reply to, by id.
    open: Mutex<HashMap<String, Controls>>,
    slots: Arc<FairSemaphore>,
    conversations: KeyedQueue,
    /// Held by the one question that is being rerun on suspicion of crashing the bot.
    quarantine: tokio::sync::Mutex<()>,
    /// When the last successful renewal of the leases began, in milliseconds since 1970.
    renewed_at: AtomicI64,
    events: broadcast::Sender<Event>,
}

/// News for metrics and alerts. Each is in the store before it is sent.
#[derive(Clone)]
pub enum Event {
    Ended(Arc<Exchange>),
    /// A question could not be recorded. This alone is in no store.
    TurnedAway(Platform),
    Rated {
        id: String,
        helpful: bool,
    },
}

/// A question from its admission to its ending, with all that is needed to run it.
#[derive(Clone)]
struct OpenQuestion {
    exchange: Exchange,
    asker: Asker,
    options: QuestionOptions,
    /// Salts the digests of its content in the journal.
    salt: String,
}

impl Harness {
    pub fn new(
        store: Arc<Store>,
        servers: Arc<dyn ToolServers>,
        model: Arc<dyn Model>,
        policy: Policy,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            servers,
            model,
            owner: new_id(Timestamp::now()),
            slots: FairSemaphore::new(policy.limits.concurrent.get()),
            policy: RwLock::new(Arc::new(policy)),
            offers: Offers::default(),
            knowledge: KnowledgeLoader::default(),
            open: Mutex::default(),
            conversations: KeyedQueue::default(),
            quarantine: tokio::sync::Mutex::default(),
            renewed_at: AtomicI64::new(Timestamp::now().as_millisecond()),
            events: broadcast::channel(EVENT_BACKLOG).0,
        })
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    /// Questions that are already running keep the policy that they began with.
    pub fn set_policy(&self, policy: Policy) {
        *self.policy.write() = Arc::new(policy);
    }

    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }

    /// Every server and tool, as last seen.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.servers.catalog()
    }

    /// What a question from this caller would be offered now.
    pub async fn offer(&self, caller: &Caller) -> Arc<Offer> {
        let inputs = OfferInputs {
            policy: caller.policy().clone(),
            catalog: self.servers.for_question().await,
            knowledge: self.knowledge().await,
            max_tools: self.model.max_tools(),
        };
        self.offers.get(inputs, caller.grant())
    }

    /// All that the team has taught, as it is now.
    pub async fn knowledge(&self) -> Arc<Knowledge> {
        self.knowledge
            .current(&self.policy().knowledge_folder, &self.store)
            .await
    }

    /// Makes the next question see a lesson that this process has just changed.
    pub async fn note_lessons_changed(&self) {
        self.knowledge.expire().await;
    }

    /// How many questions await their reply from this process.
    pub fn open_questions(&self) -> usize {
        self.open.lock().len()
    }

    /// Records a question and starts on it. None means that it needs no reply: it is a second delivery,
    /// or part of a flood that has had its refusal. After an error nothing was started. If the store took the
    /// question even so, the next renewal finds it.
    pub async fn ask(self: &Arc<Self>, question: Question) -> Result<Option<Ticket>> {
        let policy = self.policy();
        let exchange = begin_exchange(&question, &policy, Timestamp::now());
        let registration = Registration::new(self, &exchange.id);
        let capacity = policy
            .limits
            .concurrent
            .get()
            .saturating_add(policy.limits.queue);
        let admit = Arc::new(Admit {
            is_busy: self.open_questions() > capacity,
            is_too_long: question.text.chars().nth(MAX_QUESTION_CHARS).is_some(),
            question: OpenQuestion {
                exchange,
                asker: question.asker,
                options: question.options,
                salt: new_salt(),
            },
            origin: question.origin,
            reply: question.reply,
            needs_reply: question.needs_reply,
            owner: self.owner.clone(),
            policy,
        });
        let admission = self.store.write(admit.clone()).await?;
        let (mut ticket, progress) = Ticket::new(
            registration,
            admit.question.asker.platform,
            admit.reply.clone(),
        );
        match admission {
            Admission::Duplicate => Ok(None),
            Admission::Refused { exchange, is_shown } => {
                self.announce(&progress, *exchange);
                Ok(is_shown.then_some(ticket))
            }
            Admission::Accepted { seq, spent } => {
                let job = Job {
                    question: admit.question.clone(),
                    seq,
                    start: Start::Fresh(spent),
                };
                job.spawn(&mut ticket, progress);
                Ok(Some(ticket))
            }
        }
    }

    /// Counts a question that could not be recorded.
    pub fn note_turned_away(&self, platform: Platform) {
        let _ = self.events.send(Event::TurnedAway(platform));
    }

    /// Asks a running question to stop, in whichever process it runs.
    pub async fn stop(&self, id: &str) -> Result<()> {
        if let Some(controls) = self.open.lock().get(id) {
            controls.stop.cancel();
        }
        self.store.write(Mark(id.to_owned(), Marking::Stop)).await?;
        Ok(())
    }

    pub async fn rate(&self, id: &str, user: &str, helpful: bool, reason: &str) -> Result<()> {
        let reason = self.policy().scrubber.text(reason.trim());
        let rating = Rating {
            user: user.into(),
            helpful,
            reason,
            at: Timestamp::now(),
        };
        self.store.exchanges().rate(id, rating).await?;
        let _ = self.events.send(Event::Rated {
            id: id.into(),
            helpful,
        });
        Ok(())
    }

    /// Takes or renews the right to a job that only one replica may do. False while another has it.
    pub async fn lease(&self, job: &str) -> Result<bool> {
        if !self.store.may_have_replicas() {
            return Ok(true);
        }
        self.store.settings().lease(job, &self.owner).await
    }

    /// Publishes an ending that is on disk.
    fn announce(&self, progress: &watch::Sender<Progress>, exchange: Exchange) {
        tracing::debug!(exchange = exchange.id, outcome = %exchange.outcome, ms = exchange.duration_ms, "ended");
        let exchange = Arc::new(exchange);
        progress.send_replace(Progress::Ended(exchange.clone()));
        let _ = self.events.send(Event::Ended(exchange));
    }
}

fn begin_exchange(question: &Question, policy: &Policy, asked_at: Timestamp) -> Exchange {
    let asker = &question.asker;
    Exchange {
        id: new_id(asked_at),
        asked_at,
        platform: asker.platform,
        channel: asker.channel.clone(),
        channel_name: asker.channel_name.clone(),
        user: asker.user.clone(),
        user_name: asker.name.clone(),
        membership: (!policy.rules.is_empty()).then(|| AskerMembership {
            groups: asker.groups.clone(),
            standing: asker.standing,
        }),
        conversation: question.conversation.clone(),
        private: asker.private,
        question: policy
            .scrubber
            .text(&question.text)
            .chars()
            .take(MAX_QUESTION_CHARS)
            .collect(),
        quoted: policy.scrubber.text(&question.quoted),
        ..Exchange::default()
    }
}

/// Sixteen characters that sort by time, so that the indexes over them grow at one end.
fn new_id(now: Timestamp) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    const LENGTH: u32 = 16;
    const BITS_PER_CHAR: u32 = 5;
    const RANDOM_BITS: u32 = 35;
    let time = u128::from(now.as_millisecond().unsigned_abs());
    let random = u128::from(rand::random::<u64>() >> (u64::BITS - RANDOM_BITS));
    let bits = (time << RANDOM_BITS) | random;
    (0..LENGTH)
        .rev()
        .map(|place| (bits >> (BITS_PER_CHAR * place)) as usize % ALPHABET.len())
        .map(|digit| char::from(ALPHABET[digit]))
        .collect()
}
