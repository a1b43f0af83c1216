//! People who ask, and time the replies.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use doubles::{App, Bot, Chat, Order, PATIENCE, Post, lunch};

use crate::usage;

pub struct Crowd {
    chats: Vec<Chat>,
    asked: usize,
    /// For each final post: its place, whether it has a tracking code, and when it was made.
    replies: Receiver<(String, bool, Instant)>,
}

/// Asks a question as this new member, and returns the place that its reply will have.
pub type Way<'a> = &'a mut dyn FnMut(&Chat, &Order) -> String;

#[derive(Default)]
pub struct Tally {
    /// Sorted.
    milliseconds: Vec<f64>,
    /// Replies without a tracking code, such as refusals.
    pub without_code: usize,
    pub lost: usize,
    pub doubled: usize,
    pub per_second: f64,
    /// The bot's, for each question.
    pub cpu_ms: f64,
}

pub fn by_mention(member: &Chat, order: &Order) -> String {
    place(&member.mention(&order.question))
}

pub fn by_command(member: &Chat, order: &Order) -> String {
    member.slash_privately(&order.question);
    member.user().into()
}

/// The thread that a message is in or begins, or else the one person who sees it.
pub fn place(post: &Post) -> String {
    post.only_for
        .as_ref()
        .or(post.thread.as_ref())
        .unwrap_or(&post.id)
        .clone()
}

impl Crowd {
    /// From now on, the doubles keep no record of their traffic.
    pub fn new(app: &App, chats: &[&Chat]) -> Self {
        let (sender, replies) = channel();
        for chat in chats {
            // After a lost response, the bot may edit a post to what it says already.
            let sender = sender.clone();
            let mut seen = HashSet::new();
            chat.watch(move |post| {
                if post.button("stop").is_none()
                    && !post.text.is_empty()
                    && seen.insert(post.id.clone())
                {
                    let _ = sender.send((
                        place(post),
                        lunch::code_in(&post.text).is_some(),
                        Instant::now(),
                    ));
                }
            });
            chat.traffic().forget();
        }
        app.mcp.traffic().forget();
        app.model.traffic().forget();
        Self {
            chats: chats.iter().map(|chat| (*chat).clone()).collect(),
            asked: 0,
            replies,
        }
    }

    /// Asks `count` questions, keeping `at_once` of them open. The platforms take turns.
    pub fn ask(&mut self, bot: &Bot, count: usize, at_once: usize, way: Way) -> Tally {
        let mut tally = Tally::default();
        let mut open = HashMap::new();
        let last = self.asked + count;
        let start = Instant::now();
        let cpu_before = usage::cpu_ms(bot);
        while self.asked < last || !open.is_empty() {
            while self.asked < last && open.len() < at_once {
                self.asked += 1;
                let member = self.chats[self.asked % self.chats.len()].by_member(self.asked);
                let at = Instant::now();
                open.insert(way(&member, &Order::new(self.asked)), at);
            }
            let Ok((place, has_code, at)) = self.replies.recv_timeout(PATIENCE) else {
                tally.lost += open.drain().count();
                continue;
            };
            match open.remove(&place) {
                Some(asked_at) => {
                    tally.milliseconds.push((at - asked_at).as_secs_f64() * 1e3);
                    tally.without_code += usize::from(!has_code);
                }
                None => tally.doubled += usize::from(has_code),
            }
        }
        tally.milliseconds.sort_by(f64::total_cmp);
        tally.per_second = count as f64 / start.elapsed().as_secs_f64();
        tally.cpu_ms = (usage::cpu_ms(bot) - cpu_before) / count as f64;
        tally
    }

    /// As [`Self::ask`], where anything but one right answer each would make the figures worthless.
    #[track_caller]
    pub fn time(&mut self, bot: &Bot, count: usize, at_once: usize, way: Way) -> Tally {
        let tally = self.ask(bot, count, at_once, way);
        assert_eq!(
            (tally.without_code, tally.lost, tally.doubled),
            (0, 0, 0),
            "unanswered, lost, doubled"
        );
        tally
    }
}

impl Tally {
    pub fn percentile_ms(&self, percent: usize) -> f64 {
        self.milliseconds[(self.milliseconds.len() * percent).div_ceil(100) - 1]
    }
}
