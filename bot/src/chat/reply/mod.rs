//! The one reply driver. It posts whatever part of a stored exchange is not posted yet, on any platform.

mod delivery;
mod forms;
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
use harness::tools::Lookup;
use harness::wording::Phrase;
use harness::{Harness, Ticket};
use moka::sync::Cache;
use offload::{Load, offload};
pub use surface::{Capacity, Piece, PieceBody, Surface};
use tracing::Instrument;

use self::forms::{REPLY_FAILED, Shortfall};
use crate::chat::buttons::{self, Button};
use crate::chat::intake::TurnedAway;
use crate::render::{ChatMessage, RenderedReply, Renderer};
use crate::state::BotState;

/// Together these stay within Slack's 50 edits a minute.
const EDITS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();
const EDITS_AT_ONCE: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// A longer answer is rendered off the threads that serve other askers.
const LONG_ANSWER_BYTES: usize = 16_000;
const MAX_RECENT_KEYS: u64 = 10_000;
const RECENT_FOR: Duration = Duration::from_mins(10);
/// A message that belongs to no exchange is given up after this long.
const HOST_MESSAGE_TIMEOUT: Duration = Duration::from_mins(5);

/// Posts every reply on one platform, through its [`Surface`].
pub struct Driver<S> {
    pub surface: S,
    bot: Arc<BotState>,
    /// The budget for placeholders and their edits. Answers never wait for it.
    edits: DefaultDirectRateLimiter,
    /// Keeps the first posts of one conversation's replies in the order of their questions.
    first_posts: KeyedQueue,
    /// The keys of recent work that the store does not record, so that it is not done twice.
    recent: Cache<String, ()>,
    pub(super) turned_away: TurnedAway,
}

impl<S: Surface> Driver<S> {
    pub fn new(surface: S, bot: Arc<BotState>) -> Arc<Self> {
        let edits =
            RateLimiter::direct(Quota::per_minute(EDITS_PER_MINUTE).allow_burst(EDITS_AT_ONCE));
        let recent = Cache::builder()
            .max_capacity(MAX_RECENT_KEYS)
            .time_to_live(RECENT_FOR)
            .build();
        Arc::new(Self {
            surface,
            bot,
            edits,
            first_posts: KeyedQueue::default(),
            recent,
            turned_away: TurnedAway::default(),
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
        let driver = self.clone();
        let lost = ticket.lost();
        let span = tracing::error_span!("exchange", id = ticket.id());
        let conversation = ticket.conversation.as_deref().unwrap_or(ticket.id());
        let (earlier_replies, guard) = self.first_posts.join(conversation);
        let work = async move {
            let outcome = driver.follow(&mut ticket, earlier_replies, guard).await;
            driver.record_what_was_missed(ticket.id(), outcome).await;
            ticket.close().await;
        };
        tokio::spawn(
            lost.run_until_cancelled_owned(Box::pin(work))
                .instrument(span),
        );
    }

    /// Posts the host's own Markdown, such as help, which belongs to no exchange.
    pub async fn say(&self, to: S::Address, markdown: &str) {
        self.say_with_buttons(to, markdown, &[]).await;
    }

    /// Returns whether it was posted.
    pub async fn say_with_buttons(
        &self,
        to: S::Address,
        markdown: &str,
        buttons: &[Button],
    ) -> bool {
        let reply = self
            .renderer()
            .host(markdown, self.surface.capacity(&to).messages);
        let sent = self.send(to, reply, buttons).await;
        if let Err(error) = &sent {
            tracing::warn!("a message could not be posted: {error:#}");
        }
        sent.is_ok()
    }

    /// Posts a private exchange in the open, at its asker's wish. If that fails, it returns what to tell them.
    pub async fn share(&self, to: S::Address, exchange: Exchange) -> Option<String> {
        let policy = self.policy();
        let share_key = format!("share {}", exchange.id);
        if !self.is_first_time(share_key.clone()) {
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
        let error = self.send(to, reply, &[]).await.err()?;
        tracing::warn!("an answer could not be shared: {error:#}");
        self.recent.invalidate(&share_key);
        Some(policy.wording.say(Phrase::ShareFailed, &[]))
    }

    /// Returns true once for each key, until that key is forgotten some minutes later.
    pub fn is_first_time(&self, key: String) -> bool {
        self.recent.entry(key).or_insert(()).is_fresh()
    }

    pub(super) async fn record(
        &self,
        question: Question,
        to: &S::Address,
    ) -> anyhow::Result<Option<Ticket>> {
        let reply = DeliveryState::nothing_yet(to).to_json();
        self.harness().ask(Question { reply, ..question }).await
    }

    pub(super) fn say_once(self: &Arc<Self>, origin: String, to: S::Address, markdown: String) {
        let driver = self.clone();
        if self.is_first_time(origin) {
            tokio::spawn(async move { driver.say(to, &markdown).await });
        }
    }

    /// Posts the host's Markdown as one message, and says whether the asker has it.
    pub(super) async fn tell(&self, to: S::Address, markdown: &str) -> bool {
        self.send(to, self.renderer().host(markdown, 1), &[])
            .await
            .is_ok()
    }

    async fn send(
        &self,
        to: S::Address,
        reply: RenderedReply,
        buttons: &[Button],
    ) -> anyhow::Result<()> {
        let id = format!("{:016x}", rand::random::<u64>());
        let mut delivery = Delivery::new(&self.surface, &id, DeliveryState::nothing_yet(to), None);
        let posting = delivery.finish(&reply, buttons, |body| self.substitutes(body));
        tokio::time::timeout(HOST_MESSAGE_TIMEOUT, posting)
            .await?
            .map(drop)
    }

    /// Shows the question's progress until it ends, and then posts its reply.
    async fn follow(
        &self,
        ticket: &mut Ticket,
        earlier_replies: Predecessors,
        guard: QueueGuard,
    ) -> anyhow::Result<Vec<Shortfall>> {
        let mut progress = ticket.progress.clone();
        // It holds up the conversation's later placeholders until this reply has its first post.
        let mut guard = Some(guard);
        let state = serde_json::from_str(&ticket.reply)?;
        let mut delivery = Delivery::new(&self.surface, ticket.id(), state, Some(ticket));
        let ended = self
            .show_progress(&mut delivery, &mut progress, earlier_replies, &mut guard)
            .await;
        let Some(exchange) = ended else {
            // Progress stops without an ending only when another process has taken the question over.
            return std::future::pending().await;
        };
        let capacity = self.surface.capacity(&delivery.state.to);
        let buttons = buttons::under(&exchange, capacity.can_share, &self.policy());
        let reply = self.render(exchange, capacity.messages).await;
        delivery
            .finish(&reply, &buttons, |body| self.substitutes(body))
            .await
    }

    /// What may stand in for a piece: its plainer forms, and last a notice in the plainest.
    fn substitutes(&self, body: PieceBody) -> Vec<ChatMessage> {
        let renderer = self.renderer();
        let (mut forms, phrase) = match body {
            PieceBody::Message(message) => (renderer.plainer_forms(message), Phrase::NotPosted),
            PieceBody::File(_) => (Vec::new(), Phrase::FileRefused),
        };
        let notice = self.host_message(phrase);
        forms.push(renderer.plainer_forms(&notice).pop().unwrap_or(notice));
        forms
    }

    /// The audit holds the answer as it was written, so it must also say where the asker got something else.
    async fn record_what_was_missed(
        &self,
        exchange_id: &str,
        outcome: anyhow::Result<Vec<Shortfall>>,
    ) {
        let events = match outcome {
            Ok(shortfalls) => shortfalls.iter().map(Shortfall::event).collect(),
            Err(error) => vec![(
                REPLY_FAILED,
                format!("the reply could not be posted: {error:#}"),
            )],
        };
        for (kind, detail) in events {
            tracing::warn!("{detail}");
            let detail = self.policy().scrubber.text(detail);
            if let Err(error) = self
                .bot
                .store()
                .events()
                .record(kind, exchange_id, &detail)
                .await
            {
                tracing::error!("what the asker got was not recorded: {error:#}");
            }
        }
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
        // The receipt reads partial results again, to see whether they are the pages of a whole one.
        let partial = exchange.lookups.iter().filter(|lookup| lookup.partial);
        let load = load.max(Load::of(partial.map(Lookup::bytes).sum()));
        let renderer = self.renderer();
        let rendering = offload(load, move || renderer.reply(&exchange, max_messages));
        match AssertUnwindSafe(rendering).catch_unwind().await {
            Ok(reply) => reply,
            Err(_) => RenderedReply {
                messages: vec![self.host_message(Phrase::NotShown)],
                files: Vec::new(),
            },
        }
    }

    /// One phrase of the host's, as a message.
    fn host_message(&self, phrase: Phrase) -> ChatMessage {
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
