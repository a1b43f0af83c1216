//! Keeps this process's leases alive, and takes over the questions whose process has gone.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::job::{Job, Start};
use super::ticket::Registration;
use super::{Harness, Progress, Ticket};
use crate::exchange::{Exchange, Outcome, Platform};
use crate::store::Dialect;
use crate::store::queue::{Dropped, Held, Renew, Restart};
use crate::turn::trail::Books;

const RENEW_EVERY: Duration = Duration::from_secs(2);

/// Which dropped questions this process takes over, besides those of a terminal that has closed.
#[derive(Default)]
pub struct Duty {
    pub platforms: Vec<Platform>,
    /// Once cancelled, it takes over no more.
    pub draining: CancellationToken,
}

impl Harness {
    /// Runs for ever, and gives each question that it takes over to `reply`.
    pub async fn keep_leases(self: Arc<Self>, duty: Duty, reply: impl Fn(Ticket)) -> Result<()> {
        let mut failing = false;
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let outcome = self.renew(&duty, &reply).await;
            if let (Err(error), false) = (&outcome, failing) {
                tracing::error!("{error:#}");
            }
            failing = outcome.is_err();
        }
    }

    /// `serve` does this before it takes new questions, so that each conversation keeps its order.
    pub async fn renew(self: &Arc<Self>, duty: &Duty, reply: &impl Fn(Ticket)) -> Result<()> {
        let began = Timestamp::now().as_millisecond();
        let mut unconfirmed = self.open.lock().clone();
        let mut platforms = if duty.draining.is_cancelled() {
            Vec::new()
        } else {
            duty.platforms.clone()
        };
        platforms.push(Platform::Terminal);
        let sole_server = self.store.dialect() == Dialect::Sqlite;
        let mut held = self
            .store
            .write(Renew {
                owner: self.owner.clone(),
                platforms,
                sole_server,
            })
            .await?;
        held.retain(|work| {
            unconfirmed.remove(&work.id);
            let open = self.open.lock();
            if let (Some(controls), true) = (open.get(&work.id), work.stop) {
                controls.stop.cancel();
            }
            !open.contains_key(&work.id)
        });
        unconfirmed
            .values()
            .filter(|controls| controls.queued)
            .for_each(|controls| controls.lost.cancel());
        self.renewed_at.store(began, Ordering::Release);

        for (work, loaded) in held
            .iter()
            .zip(join_all(held.iter().map(|work| self.load(work))).await)
        {
            match loaded
                .and_then(|loaded| loaded.map(|loaded| self.resume(work, loaded)).transpose())
            {
                Ok(Some(ticket)) if ticket.platform == Platform::Terminal => {
                    drop(tokio::spawn(discard(ticket)))
                }
                Ok(ticket) => ticket.into_iter().for_each(reply),
                Err(error) => tracing::error!(
                    exchange = work.id,
                    "cannot take the question over: {error:#}"
                ),
            }
        }
        Ok(())
    }

    async fn load(&self, work: &Held) -> Result<Option<(Dropped, Exchange)>> {
        let Some(dropped) = self.store.write(Restart(work.id.clone())).await? else {
            return Ok(None);
        };
        Ok(Some((
            dropped,
            self.store
                .exchange(&work.id)
                .await?
                .context("its exchange is gone")?,
        )))
    }

    fn resume(
        self: &Arc<Self>,
        work: &Held,
        (dropped, exchange): (Dropped, Exchange),
    ) -> Result<Ticket> {
        let (asker, terms) = serde_json::from_str(&dropped.terms)?;
        let registration = Registration::new(self, &work.id);
        if work.stop {
            registration.controls.stop.cancel();
        }
        let (progress, watcher) = watch::channel(Progress::Working(Arc::default()));
        let mut ticket = Ticket::new(registration, exchange.platform, dropped.reply, watcher);
        ticket.resumed = true;
        if exchange.outcome != Outcome::Pending {
            ticket.place = Some(self.conversations.join(&exchange.conversation).1);
            progress.send_replace(Progress::Ended(Arc::new(exchange)));
            return Ok(ticket);
        }
        let start = match dropped.restarts {
            _ if dropped.ran_alone || exchange.platform == Platform::Terminal => Start::GiveUp,
            ..=1 => Start::Rerun,
            _ => Start::Alone,
        };
        tracing::info!(
            exchange = work.id,
            "taking over a question that was left unfinished"
        );
        Job {
            exchange,
            asker,
            terms,
            salt: dropped.salt,
            seq: work.seq,
            books: Books::default(),
            start,
        }
        .spawn(&mut ticket, progress);
        Ok(ticket)
    }
}

/// A closed terminal's question only needs its ending recorded.
async fn discard(mut ticket: Ticket) {
    let _ = ticket
        .progress
        .wait_for(|progress| matches!(progress, Progress::Ended(_)))
        .await;
    ticket.close().await;
}
