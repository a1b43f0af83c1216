//! Keeps this process's leases alive, and takes over the questions whose process has gone.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::job::{Job, Start};
use super::ticket::Registration;
use super::{Harness, OpenQuestion, Progress, Ticket};
use crate::exchange::{Exchange, Outcome};
use crate::platform::Platform;
use crate::store::queue::{Dropped, LEASE, Leased, Renew, Restart};

const RENEW_EVERY: Duration = Duration::from_secs(2);

/// Which dropped questions this process takes over, besides those of a terminal that has closed.
#[derive(Default)]
pub struct TakeoverScope {
    pub platforms: Vec<Platform>,
    /// Once cancelled, it takes over no more.
    pub draining: CancellationToken,
}

impl TakeoverScope {
    fn platforms_now(&self) -> Vec<Platform> {
        let mut platforms = vec![Platform::Terminal];
        if !self.draining.is_cancelled() {
            platforms.extend(&self.platforms);
        }
        platforms
    }
}

impl Harness {
    /// Runs for ever, and gives each question that it takes over to `reply`.
    pub async fn keep_leases(
        self: Arc<Self>,
        scope: TakeoverScope,
        reply: impl Fn(Ticket),
    ) -> Result<()> {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let outcome = self.renew(&scope, &reply).await;
            if let Err(error) = &outcome
                && !was_failing
            {
                tracing::error!("{error:#}");
            }
            was_failing = outcome.is_err();
        }
    }

    /// `serve` does this before it takes new questions, so that each conversation keeps its order.
    pub async fn renew(
        self: &Arc<Self>,
        scope: &TakeoverScope,
        reply: &impl Fn(Ticket),
    ) -> Result<()> {
        let dropped = self.renew_leases(scope).await?;
        let loaded = join_all(dropped.iter().map(|leased| self.load(leased))).await;
        // They are resumed oldest first, so that each takes its old place in its conversation.
        for (leased, loaded) in dropped.iter().zip(loaded) {
            let resumed = match loaded {
                Ok(Some((row, exchange))) => self.resume(leased, row, exchange),
                Ok(None) => continue,
                Err(error) => Err(error),
            };
            match resumed {
                Ok(ticket) if ticket.platform == Platform::Terminal => {
                    tokio::spawn(close_unread(ticket));
                }
                Ok(ticket) => reply(ticket),
                Err(error) => tracing::error!(
                    exchange = leased.id,
                    "cannot take the question over: {error:#}"
                ),
            }
        }
        Ok(())
    }

    /// Whether the leases were renewed so lately that no replica can have taken a question over.
    pub(super) fn leases_are_fresh(&self) -> bool {
        let age = Timestamp::now().as_millisecond() - self.renewed_at.load(Ordering::Acquire);
        u128::from(age.unsigned_abs()) < LEASE.as_millis() / 2
    }

    /// Returns the questions that are this process's now, and that it is not running yet.
    async fn renew_leases(&self, scope: &TakeoverScope) -> Result<Vec<Leased>> {
        let began = Timestamp::now().as_millisecond();
        let mut unconfirmed = self.open.lock().clone();
        let renew = Renew {
            owner: self.owner.clone(),
            platforms: scope.platforms_now(),
            is_sole_server: !self.store.may_have_replicas(),
        };
        let mut dropped = Vec::new();
        for leased in self.store.write(renew).await? {
            unconfirmed.remove(&leased.id);
            match self.open.lock().get(&leased.id) {
                Some(controls) if leased.stop => controls.stop.cancel(),
                Some(_) => {}
                None => dropped.push(leased),
            }
        }
        // A queued question whose lease was not renewed belongs to another process.
        for controls in unconfirmed.values().filter(|controls| controls.queued) {
            controls.lost.cancel();
        }
        self.renewed_at.store(began, Ordering::Release);
        Ok(dropped)
    }

    /// None if the question has been closed meanwhile.
    async fn load(&self, leased: &Leased) -> Result<Option<(Dropped, Exchange)>> {
        let restart = Restart {
            id: leased.id.clone(),
        };
        let Some(row) = self.store.write(restart).await? else {
            return Ok(None);
        };
        let exchange = self.store.exchanges().get(&leased.id).await?;
        Ok(Some((row, exchange.context("its exchange is gone")?)))
    }

    fn resume(
        self: &Arc<Self>,
        leased: &Leased,
        row: Dropped,
        exchange: Exchange,
    ) -> Result<Ticket> {
        let (asker, options) = serde_json::from_str(&row.terms)?;
        let registration = Registration::new(self, &leased.id);
        if leased.stop {
            registration.controls.stop.cancel();
        }
        let (mut ticket, progress) = Ticket::new(registration, exchange.platform, row.reply);
        ticket.resumed = true;
        if exchange.outcome != Outcome::Pending {
            let (_, guard) = self.conversations.join(&exchange.conversation);
            ticket.conversation = Some(exchange.conversation.clone());
            tokio::spawn(
                ticket
                    .lost()
                    .run_until_cancelled_owned(ticket.hold_conversation(guard)),
            );
            progress.send_replace(Progress::Ended(Arc::new(exchange)));
            return Ok(ticket);
        }
        let start = if row.ran_alone || exchange.platform == Platform::Terminal {
            Start::GiveUp
        } else if row.restarts <= 1 {
            Start::Rerun
        } else {
            Start::Alone
        };
        tracing::info!(
            exchange = leased.id,
            "taking over a question that was left unfinished"
        );
        let question = OpenQuestion {
            exchange,
            asker,
            options,
            salt: row.salt,
        };
        let job = Job {
            question,
            seq: leased.seq,
            start,
        };
        job.spawn(&mut ticket, progress);
        Ok(ticket)
    }
}

/// A closed terminal's question only needs its ending recorded.
async fn close_unread(mut ticket: Ticket) {
    let _ = ticket
        .progress
        .wait_for(|progress| matches!(progress, Progress::Ended(_)))
        .await;
    ticket.close().await;
}
