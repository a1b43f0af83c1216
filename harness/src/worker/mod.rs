//! The harness at work: it admits questions, runs them, and takes over those that were dropped.

mod job;
pub mod lines;
mod recovery;
mod ticket;
mod turns;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use jiff::Timestamp;
use job::{Job, Start};
use lines::Lines;
use mcp_client::Servers;
use parking_lot::{Mutex, RwLock};
pub use recovery::Duty;
use ticket::Registration;
pub use ticket::{Progress, Ticket};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use turns::Turns;

use crate::admit::limits::MAX_QUESTION_CHARS;
use crate::admit::{Admission, Admit};
use crate::exchange::{Exchange, Rating};
use crate::model::Model;
use crate::policy::Policy;
use crate::question::Question;
use crate::store::Store;
use crate::store::queue::{Mark, Marking};
use crate::store::record::new_salt;
use crate::turn::trail::Books;

pub struct Harness {
    pub store: Store,
    pub servers: Arc<Servers>,
    pub model: Arc<dyn Model>,
    /// This process, as the queue knows it.
    pub owner: String,
    policy: RwLock<Arc<Policy>>,
    /// Every question that this process has yet to reply to, by id.
    open: Mutex<HashMap<String, ticket::Controls>>,
    turns: Arc<Turns>,
    conversations: Lines,
    /// Held by the one question that is being rerun on suspicion of crashing the bot.
    quarantine: tokio::sync::Mutex<()>,
    /// When the last successful renewal of the leases began, in milliseconds since 1970.
    renewed_at: AtomicI64,
    happenings: broadcast::Sender<Happening>,
}

/// News for metrics and alerts. Each is in the store before it is sent.
#[derive(Clone)]
pub enum Happening {
    Ended(Arc<Exchange>),
    Server(Arc<mcp_client::Event>),
    Rated { id: String, helpful: bool },
}

impl Harness {
    pub fn new(
        store: Store,
        servers: Arc<Servers>,
        model: Arc<dyn Model>,
        policy: Policy,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            servers,
            model,
            owner: new_id(Timestamp::now()),
            turns: Turns::new(policy.limits.concurrent.get()),
            policy: RwLock::new(Arc::new(policy)),
            open: Mutex::default(),
            conversations: Lines::default(),
            quarantine: tokio::sync::Mutex::default(),
            renewed_at: AtomicI64::new(Timestamp::now().as_millisecond()),
            happenings: broadcast::channel(4096).0,
        })
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    /// Questions that are already running keep the policy that they began with.
    pub fn set_policy(&self, policy: Policy) {
        *self.policy.write() = Arc::new(policy);
    }

    pub fn happenings(&self) -> broadcast::Receiver<Happening> {
        self.happenings.subscribe()
    }

    /// How many questions await their reply from this process.
    pub fn open_questions(&self) -> usize {
        self.open.lock().len()
    }

    /// Records a question and starts on it. None means that it needs no reply: it is a second delivery,
    /// or part of a flood that has had its refusal. After an error nothing was started. If the store took the
    /// question even so, the next renewal finds it.
    pub async fn ask(self: &Arc<Self>, question: Question) -> Result<Option<Ticket>> {
        let (policy, asked_at) = (self.policy(), Timestamp::now());
        let exchange = begin_exchange(&question, &policy, asked_at);
        let registration = Registration::new(self, &exchange.id);
        let Question {
            origin,
            asker,
            terms,
            reply,
            needs_reply,
            text,
            ..
        } = question;
        let admit = Arc::new(Admit {
            busy: self.open_questions()
                > policy
                    .limits
                    .concurrent
                    .get()
                    .saturating_add(policy.limits.queue),
            too_long: text.chars().nth(MAX_QUESTION_CHARS).is_some(),
            owner: self.owner.clone(),
            salt: new_salt(),
            policy,
            exchange,
            origin,
            asker,
            terms,
            reply,
            needs_reply,
        });
        let admission = self.store.write(admit.clone()).await?;
        let Admit {
            exchange,
            asker,
            terms,
            reply,
            salt,
            ..
        } = &*admit;
        let (progress, watcher) = watch::channel(Progress::Working(Arc::default()));
        let mut ticket = Ticket::new(registration, exchange.platform, reply.clone(), watcher);
        match admission {
            Admission::Duplicate => return Ok(None),
            Admission::Refused { exchange, shown } => {
                self.announce(&progress, *exchange);
                return Ok(shown.then_some(ticket));
            }
            Admission::Accepted { seq, spent } => {
                let (exchange, asker, terms, salt) =
                    (exchange.clone(), asker.clone(), terms.clone(), salt.clone());
                let books = Books::starting_from(spent);
                Job {
                    exchange,
                    asker,
                    terms,
                    salt,
                    seq,
                    books,
                    start: Start::Fresh,
                }
                .spawn(&mut ticket, progress);
            }
        }
        Ok(Some(ticket))
    }

    /// Asks a running question to stop, in whichever process it runs.
    pub async fn stop(&self, id: &str) -> Result<()> {
        if let Some(controls) = self.open.lock().get(id) {
            controls.stop.cancel();
        }
        self.store
            .write(Mark(id.to_owned(), Marking::Stop))
            .await
            .map(drop)
    }

    pub async fn rate(&self, id: &str, user: &str, helpful: bool, reason: &str) -> Result<()> {
        let reason = self.policy().scrubber.text(reason.trim());
        self.store
            .record_rating(
                id,
                Rating {
                    user: user.into(),
                    helpful,
                    reason,
                    at: Timestamp::now(),
                },
            )
            .await?;
        let _ = self.happenings.send(Happening::Rated {
            id: id.into(),
            helpful,
        });
        Ok(())
    }

    /// Records each change of a server's state. After `stop`, it finishes those that are waiting.
    pub async fn record_server_events(self: Arc<Self>, stop: CancellationToken) {
        let (mut events, mut waiting) = (self.servers.events(), Vec::new());
        loop {
            tokio::select! {
                biased;
                1.. = events.recv_many(&mut waiting, 256) => {}
                () = stop.cancelled() => return,
            }
            join_all(
                waiting
                    .drain(..)
                    .map(|event| self.record_server_event(event, &stop)),
            )
            .await;
        }
    }

    async fn record_server_event(&self, mut event: mcp_client::Event, stop: &CancellationToken) {
        event.detail = self.policy().scrubber.text(event.detail);
        while let Err(error) = self
            .store
            .record_event(event.kind, &event.server, &event.detail)
            .await
        {
            if stop
                .run_until_cancelled(tokio::time::sleep(Duration::from_secs(1)))
                .await
                .is_none()
            {
                return tracing::warn!(
                    "{} of {} was not recorded: {error:#}",
                    event.kind,
                    event.server
                );
            }
        }
        let _ = self.happenings.send(Happening::Server(Arc::new(event)));
    }

    /// Publishes an ending that is on disk.
    pub(crate) fn announce(&self, progress: &watch::Sender<Progress>, exchange: Exchange) {
        tracing::debug!(exchange = exchange.id, outcome = %exchange.outcome, ms = exchange.duration_ms, "ended");
        let exchange = Arc::new(exchange);
        progress.send_replace(Progress::Ended(exchange.clone()));
        let _ = self.happenings.send(Happening::Ended(exchange));
    }

    fn leases_are_fresh(&self) -> bool {
        let age = Timestamp::now().as_millisecond() - self.renewed_at.load(Ordering::Acquire);
        u128::from(age.unsigned_abs()) < crate::store::queue::LEASE.as_millis() / 2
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
    let bits = u128::from(now.as_millisecond().unsigned_abs()) << 35
        | u128::from(rand::random::<u64>() >> 29);
    (0..16)
        .rev()
        .map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize % 32]))
        .collect()
}
