//! The one reply driver. It posts whatever part of a stored exchange is not posted yet, on any platform.

mod delivery;
mod progress;
mod surface;

use std::num::NonZeroU32;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use delivery::{Delivery, DeliveryState};
use futures::FutureExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use harness::exchange::Exchange;
use harness::keyed_queue::{KeyedQueue, Predecessors, QueueGuard};
use harness::policy::Policy;
use harness::question::Question;
use harness::wording::Phrase;
use harness::{Harness, Ticket};
use moka::sync::Cache;
use offload::{Load, offload};
pub use surface::{Capacity, Piece, PieceBody, Surface};
use tracing::Instrument;

use crate::chat::buttons;
use crate::render::{ChatMessage, RenderedReply, Renderer};
use crate::state::BotState;

/// Together these stay within Slack's 50 edits a minute.
const EDITS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();
const EDITS_AT_ONCE: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// A longer answer is rendered off the threads that serve other askers.
const LONG_ANSWER_BYTES: usize = 16_000;

/// Posts every reply on one platform, through its [`Surface`].
pub struct Driver<S> {
    pub surface: S,
    bot: Arc<BotState>,
    /// Shared by placeholders and progress. Answers never wait for it.
    edits: DefaultDirectRateLimiter,
    /// Keeps the first posts of one conversation's replies in the order of their questions.
    first_posts: KeyedQueue,
    /// What was lately done for things that the store does not hold.
    seen: Cache<String, ()>,
}

impl<S: Surface> Driver<S> {
    pub fn new(surface: S, bot: Arc<BotState>) -> Arc<Self> {
        let edits =
            RateLimiter::direct(Quota::per_minute(EDITS_PER_MINUTE).allow_burst(EDITS_AT_ONCE));
        let seen = Cache::builder()
            .max_capacity(10_000)
            .time_to_live(Duration::from_mins(10))
            .build();
        Arc::new(Self {
            surface,
            bot,
            edits,
            first_posts: KeyedQueue::default(),
            seen,
        })
    }

    pub fn bot(&self) -> &BotState {
        &self.bot
    }

    pub fn harness(&self) -> &Arc<Harness> {
        self.bot.harness()
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.bot.policy()
    }

    /// Posts the reply to a recorded question, whether it is new or was dropped by another process.
    pub fn deliver(self: &Arc<Self>, mut ticket: Ticket) {
        let (driver, lost, span) = (
            self.clone(),
            ticket.lost(),
            tracing::error_span!("exchange", id = ticket.id()),
        );
        let line = self
            .first_posts
            .join(ticket.conversation().unwrap_or(ticket.id()));
        let work = async move {
            if let Err(error) = driver.follow(&mut ticket, line).await {
                tracing::error!("the reply could not be posted: {error:#}");
                let detail = driver.policy().scrubber.text(format!("{error:#}"));
                let _ = driver
                    .bot
                    .store()
                    .events()
                    .record("reply_failed", ticket.id(), &detail)
                    .await;
            }
            ticket.close().await;
        };
        tokio::spawn(
            lost.run_until_cancelled_owned(Box::pin(work))
                .instrument(span),
        );
    }

    /// Posts the host's own Markdown, such as help, which belongs to no exchange.
    pub async fn say(&self, to: S::Address, markdown: &str) {
        let reply = self
            .renderer()
            .host(markdown, self.surface.capacity(&to).messages);
        if let Err(error) = self.send(to, reply).await {
            tracing::warn!("a message could not be posted: {error:#}");
        }
    }

    /// Posts a private exchange in the open, at its asker's wish. If that fails, it returns what to tell them.
    pub async fn share(&self, to: S::Address, exchange: Exchange) -> Option<String> {
        let (policy, once) = (self.policy(), format!("share {}", exchange.id));
        if !self.is_first(once.clone()) {
            return None;
        }
        let heading = policy
            .wording
            .say(Phrase::SharedBy, &[("user", &exchange.user_name)]);
        let quoted: String = exchange
            .question
            .lines()
            .flat_map(|line| ["> ", line, "\n"])
            .collect();
        // The question is a message of its own, so that its Markdown cannot reach into the answer.
        let mut reply = self.renderer().host(&format!("{heading}\n{quoted}"), 1);
        let answer = self
            .render(Arc::new(exchange), self.surface.capacity(&to).messages)
            .await;
        reply.messages.extend(answer.messages);
        reply.files.extend(answer.files);
        let error = self.send(to, reply).await.err()?;
        tracing::warn!("an answer could not be shared: {error:#}");
        self.seen.invalidate(&once);
        Some(policy.wording.say(Phrase::ShareFailed, &[]))
    }

    /// False if this was done in the last few minutes.
    pub fn is_first(&self, what: String) -> bool {
        self.seen.entry(what).or_insert(()).is_fresh()
    }

    pub(super) async fn record(
        &self,
        question: Question,
        to: &S::Address,
    ) -> anyhow::Result<Option<Ticket>> {
        self.harness()
            .ask(Question {
                reply: DeliveryState::nothing_yet(to).to_json(),
                ..question
            })
            .await
    }

    pub(super) fn say_once(self: &Arc<Self>, origin: String, to: S::Address, markdown: String) {
        let driver = self.clone();
        if self.is_first(origin) {
            tokio::spawn(async move { driver.say(to, &markdown).await });
        }
    }

    async fn send(&self, to: S::Address, reply: RenderedReply) -> anyhow::Result<()> {
        let id = format!("{:016x}", rand::random::<u64>());
        let mut delivery = Delivery::new(&self.surface, &id, DeliveryState::nothing_yet(to), None);
        tokio::time::timeout(
            Duration::from_mins(5),
            delivery.finish(&reply, &[], || self.note(Phrase::FileRefused)),
        )
        .await?
    }

    async fn follow(
        &self,
        ticket: &mut Ticket,
        (ahead, place): (Predecessors, QueueGuard),
    ) -> anyhow::Result<()> {
        let (mut progress, mut place) = (ticket.progress.clone(), Some(place));
        let mut delivery = Delivery::new(
            &self.surface,
            ticket.id(),
            serde_json::from_str(&ticket.reply)?,
            Some(ticket),
        );
        let Some(exchange) = self
            .show_progress(&mut delivery, &mut progress, ahead, &mut place)
            .await
        else {
            // Its job is gone without an ending, which happens only once the question is another process's.
            return std::future::pending().await;
        };
        let capacity = self.surface.capacity(&delivery.state.to);
        let buttons = buttons::under(&exchange, capacity.can_share, &self.policy().wording);
        let reply = self.render(exchange, capacity.messages).await;
        delivery
            .finish(&reply, &buttons, || self.note(Phrase::FileRefused))
            .await
    }

    async fn render(&self, exchange: Arc<Exchange>, max_messages: usize) -> RenderedReply {
        let is_short = exchange
            .answer
            .as_ref()
            .is_none_or(|answer| answer.len() < LONG_ANSWER_BYTES);
        let load = if is_short && exchange.exhibits.is_empty() {
            Load::Light
        } else {
            Load::Heavy
        };
        let renderer = self.renderer();
        let rendering = offload(load, move || renderer.reply(&exchange, max_messages));
        match AssertUnwindSafe(rendering).catch_unwind().await {
            Ok(reply) => reply,
            Err(_) => RenderedReply {
                messages: vec![self.note(Phrase::NotShown)],
                files: Vec::new(),
            },
        }
    }

    /// One phrase of the host's, as a message.
    fn note(&self, phrase: Phrase) -> ChatMessage {
        self.renderer()
            .host(&self.policy().say_with_contact(phrase), 1)
            .messages
            .swap_remove(0)
    }

    fn renderer(&self) -> Renderer {
        Renderer {
            dialect: S::DIALECT,
            link_hosts: self.bot.settings().link_hosts.clone(),
            wording: self.policy().wording.clone(),
        }
    }
}
