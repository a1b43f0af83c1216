//! The one reply driver. It brings what is posted into line with the stored exchange, on any platform.

mod delivery;
mod progress;
mod surface;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use delivery::{Delivery, Posted};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use harness::exchange::Exchange;
use harness::policy::Policy;
use harness::question::Question;
use harness::{Ahead, Harness, Lines, Place, Ticket};
use moka::sync::Cache;
pub use surface::{Body, Button, Piece, Room, SendError, Surface, Verb};
use tracing::Instrument;

use crate::desk;
use crate::render::{Message, Renderer, Reply};

/// Together these stay within Slack's 50 edits a minute.
const EDITS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();
const EDITS_AT_ONCE: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// Rides out a moment's outage of the store, within the 3 s that platforms allow for an acknowledgement.
const RECORDING_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(1000)];

pub struct Driver<S> {
    pub surface: S,
    pub harness: Arc<Harness>,
    /// Shared by placeholders and progress. Answers never wait for it.
    edits: DefaultDirectRateLimiter,
    /// Keeps the first posts of one conversation's replies in the order of their questions.
    first_posts: Lines,
    /// What was lately done for things that the store does not hold.
    seen: Cache<String, ()>,
}

impl<S: Surface> Driver<S> {
    pub fn new(surface: S, harness: Arc<Harness>) -> Arc<Self> {
        let edits =
            RateLimiter::direct(Quota::per_minute(EDITS_PER_MINUTE).allow_burst(EDITS_AT_ONCE));
        let seen = Cache::builder()
            .max_capacity(10_000)
            .time_to_live(Duration::from_mins(10))
            .build();
        Arc::new(Self {
            surface,
            harness,
            edits,
            first_posts: Lines::default(),
            seen,
        })
    }

    /// Records a question, then acknowledges it, then sees to its reply.
    pub async fn take(
        self: &Arc<Self>,
        question: Question,
        to: S::Address,
        acknowledge: impl Future<Output = ()>,
    ) {
        if question.text.trim().is_empty() {
            acknowledge.await;
            // Help is not admitted, so a flood of bare mentions is held to one reply a minute here.
            let (asker, minute) = (&question.asker, jiff::Timestamp::now().as_second() / 60);
            let flood = format!(
                "help {} {} {} {minute}",
                asker.user,
                asker.channel,
                question.terms.attachments > 0
            );
            if !(question.needs_reply || asker.private || self.is_first(flood)) {
                return;
            }
            let help = desk::help(
                &self.harness,
                &question.asker,
                question.terms.attachments > 0,
            )
            .await;
            return self.say_once(question.origin, to, help);
        }
        let mut recorded = self.record(question.clone(), &to).await;
        for pause in RECORDING_PAUSES {
            if recorded.is_err() {
                tokio::time::sleep(pause).await;
                recorded = self.record(question.clone(), &to).await;
            }
        }
        acknowledge.await;
        match recorded {
            Ok(ticket) => ticket.into_iter().for_each(|ticket| self.deliver(ticket)),
            Err(error) => {
                tracing::error!("a question was turned away: {error:#}");
                self.say_once(
                    question.origin,
                    to,
                    self.harness.policy().wording.say("not_recorded", &[]),
                );
            }
        }
    }

    /// As [`Driver::take`], for a caller that will try again if the question cannot be recorded.
    pub async fn ask(self: &Arc<Self>, question: Question, to: S::Address) -> anyhow::Result<()> {
        self.record(question, &to)
            .await?
            .into_iter()
            .for_each(|ticket| self.deliver(ticket));
        Ok(())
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
                let detail = driver.harness.policy().scrubber.text(format!("{error:#}"));
                let _ = driver
                    .harness
                    .store
                    .record_event("reply_failed", ticket.id(), &detail)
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
        let reply =
            Self::renderer(&self.harness.policy()).host(markdown, self.surface.room(&to).messages);
        if let Err(error) = self.send(to, reply).await {
            tracing::warn!("a message could not be posted: {error:#}");
        }
    }

    /// Posts a private exchange in the open, at its asker's wish. If that fails, it returns what to tell them.
    pub async fn share(&self, to: S::Address, exchange: Exchange) -> Option<String> {
        let (policy, once) = (self.harness.policy(), format!("share {}", exchange.id));
        if !self.is_first(once.clone()) {
            return None;
        }
        let heading = policy
            .wording
            .say("shared_by", &[("user", &exchange.user_name)]);
        let quoted: String = exchange
            .question
            .lines()
            .flat_map(|line| ["> ", line, "\n"])
            .collect();
        // The question is a message of its own, so that its Markdown cannot reach into the answer.
        let mut reply = Self::renderer(&policy).host(&format!("{heading}\n{quoted}"), 1);
        let answer = self
            .render(Arc::new(exchange), self.surface.room(&to).messages)
            .await;
        reply.messages.extend(answer.messages);
        reply.files.extend(answer.files);
        let error = self.send(to, reply).await.err()?;
        tracing::warn!("an answer could not be shared: {error:#}");
        self.seen.invalidate(&once);
        Some(policy.wording.say("share_failed", &[]))
    }

    /// False if this was done in the last few minutes.
    pub fn is_first(&self, what: String) -> bool {
        self.seen.entry(what).or_insert(()).is_fresh()
    }

    async fn record(&self, question: Question, to: &S::Address) -> anyhow::Result<Option<Ticket>> {
        self.harness
            .ask(Question {
                reply: Posted::nothing_yet(to).to_json(),
                ..question
            })
            .await
    }

    fn say_once(self: &Arc<Self>, origin: String, to: S::Address, markdown: String) {
        let driver = self.clone();
        if self.is_first(origin) {
            tokio::spawn(async move { driver.say(to, &markdown).await });
        }
    }

    async fn send(&self, to: S::Address, reply: Reply) -> anyhow::Result<()> {
        let id = format!("{:016x}", rand::random::<u64>());
        let mut delivery = Delivery::new(&self.surface, &id, Posted::nothing_yet(to), None);
        tokio::time::timeout(
            Duration::from_mins(5),
            delivery.finish(&reply, &[], || self.note("file_refused")),
        )
        .await?
    }

    async fn follow(
        &self,
        ticket: &mut Ticket,
        (ahead, place): (Ahead, Place),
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
        let room = self.surface.room(&delivery.posted.to);
        let buttons = Button::under(&exchange, room.can_share, &self.harness.policy().wording);
        let reply = self.render(exchange, room.messages).await;
        delivery
            .finish(&reply, &buttons, || self.note("file_refused"))
            .await
    }

    async fn render(&self, exchange: Arc<Exchange>, max_messages: usize) -> Reply {
        let policy = self.harness.policy();
        let is_light = exchange.exhibits.is_empty()
            && exchange
                .answer
                .as_ref()
                .is_none_or(|answer| answer.len() < 16_000);
        let render = {
            let policy = policy.clone();
            move || Self::renderer(&policy).reply(&exchange, max_messages)
        };
        let reply = if is_light {
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(render)).ok()
        } else {
            tokio::task::spawn_blocking(render).await.ok()
        };
        reply.unwrap_or_else(|| Self::renderer(&policy).host(&policy.referral("not_shown"), 1))
    }

    /// One phrase of the host's, as a message.
    fn note(&self, key: &'static str) -> Message {
        let policy = self.harness.policy();
        Self::renderer(&policy)
            .host(&policy.referral(key), 1)
            .messages
            .swap_remove(0)
    }

    fn renderer(policy: &Policy) -> Renderer<'_> {
        Renderer {
            dialect: S::DIALECT,
            link_hosts: &policy.link_hosts,
            wording: &policy.wording,
        }
    }
}
