//! From Discord's messages to questions.

use std::time::Duration;

use anyhow::Result;
use harness::keyed_queue::{Predecessors, QueueGuard};
use harness::question::{Question, QuestionOptions};
use serenity::all::{Message, MessageId, MessagePagination, UserId};

use super::Discord;
use super::api::call;
use super::directory::{DiscordChannel, Membership};
use super::surface::{DiscordAddress, exchange_of, is_post};
use crate::chat::{intake, quote};
use crate::render::thread_title;

const QUOTED_MESSAGES: u8 = 50;
const PATIENCE_FOR_QUOTES: Duration = Duration::from_secs(2);

impl Discord {
    pub(super) fn is_from_a_person(&self, message: &Message) -> bool {
        let is_foreign = message
            .guild_id
            .is_some_and(|guild| !self.directory.guilds.contains(&guild));
        let is_automatic =
            message.author.bot || message.author.system || message.webhook_id.is_some();
        !is_foreign && !is_automatic && is_post(message)
    }

    /// The place is the message's among those of its channel that are being read.
    pub(super) async fn on_message(
        &self,
        mut message: Message,
        (mut ahead, place): (Predecessors, QueueGuard),
    ) -> Result<()> {
        let me = self.driver.surface.me().await?.id;
        if !self.is_for_us(&message, me).await? {
            return Ok(());
        }
        if message.content.is_empty() && self.names_our_role(&message) {
            self.fetch_content(&mut message).await;
        }
        let (question, to) = self.question(&message, me).await?;
        // What opens a conversation has no order to keep.
        let place = (!question.options.opens).then_some(place);
        if place.is_some() {
            ahead.done().await;
        }
        intake::take(&self.driver, question, to, async { drop(place) }).await;
        Ok(())
    }

    fn names_our_role(&self, message: &Message) -> bool {
        message
            .mention_roles
            .iter()
            .any(|role| self.own_roles.read().contains(role))
    }

    /// The gateway withholds text unless the bot asked for Message Content. REST gives it if the app merely may ask.
    async fn fetch_content(&self, message: &mut Message) {
        match call(
            "read a message",
            self.http().get_message(message.channel_id, message.id),
        )
        .await
        {
            Ok(whole) => {
                (message.content, message.attachments) = (whole.content, whole.attachments)
            }
            Err(error) => tracing::warn!("{error}"),
        }
        if message.content.is_empty() {
            tracing::warn!(
                "Discord withheld the text of a message that mentions the bot's role: turn on the Message Content \
                 intent under Bot in the Developer Portal, or mention the bot itself"
            );
        }
    }

    async fn is_for_us(&self, message: &Message, me: UserId) -> Result<bool> {
        // With its ping turned off, a reply arrives empty unless the bot has the Message Content intent.
        let replies_to_us = !message.content.is_empty()
            && message
                .referenced_message
                .as_ref()
                .is_some_and(|earlier| earlier.author.id == me);
        if message.guild_id.is_none()
            || message.mentions_user_id(me)
            || self.names_our_role(message)
            || replies_to_us
        {
            return Ok(true);
        }
        let may_follow =
            self.follow_threads && message.mentions.is_empty() && !message.content.is_empty();
        Ok(may_follow
            && self
                .driver
                .harness()
                .knows_conversation(&format!("discord:{}", message.channel_id))
                .await?)
    }

    async fn question(&self, message: &Message, me: UserId) -> Result<(Question, DiscordAddress)> {
        let (http, channel, user) = (self.http(), message.channel_id, &message.author);
        let membership = match (message.guild_id, &message.member) {
            (Some(guild), Some(member)) => match self.directory.flags(http, guild, user.id).await {
                Some(flags) => Membership::new(
                    guild,
                    &member.roles,
                    member.nick.clone(),
                    member.pending,
                    flags,
                ),
                None => Membership::default(),
            },
            _ => self.directory.membership(http, user.id).await,
        };
        let place = match message.guild_id {
            Some(_) => self
                .directory
                .channel(http, channel)
                .await
                .inspect_err(|error| tracing::warn!("{error}"))
                .ok(),
            None => None,
        };
        let thread = place.as_deref().filter(|place| place.parent.is_some());
        let mut question = Question {
            origin: origin(message.id),
            asker: self
                .directory
                .asker(http, user, membership, channel, place.as_deref())
                .await,
            text: self.plain_text(message, me),
            options: QuestionOptions {
                attachments: message.attachments.len(),
                ..QuestionOptions::default()
            },
            ..Question::default()
        };
        let mut to = DiscordAddress::Channel {
            channel,
            since: message.id,
            replies: true,
        };
        question.conversation = if message.guild_id.is_none() {
            (question.asker.private, question.options.ends_when_idle) = (true, true);
            format!("discord:{channel}:private:{}", user.id)
        } else if thread.is_some() {
            format!("discord:{channel}")
        } else if let Some(conversation) = self.conversation_replied_to(message, me).await {
            conversation
        } else {
            question.options.opens = true;
            to = DiscordAddress::Thread {
                channel,
                question: message.id,
                title: self.title(&question.text),
                started: false,
            };
            format!("discord:{}", message.id)
        };
        question.quoted = self
            .quoted(message, thread, question.options.opens, me)
            .await;
        Ok((question, to))
    }

    fn title(&self, question: &str) -> String {
        thread_title(&self.driver.policy().scrubber.text(question))
    }

    /// A reply to an answer that is in no thread goes on with that answer's conversation.
    async fn conversation_replied_to(&self, message: &Message, me: UserId) -> Option<String> {
        let answer = message
            .referenced_message
            .as_ref()
            .filter(|earlier| earlier.author.id == me)?;
        let harness = self.driver.harness();
        let id = match exchange_of(answer) {
            Some(id) => id.to_owned(),
            None => harness
                .exchange_from_origin(&origin(answer.message_reference.as_ref()?.message_id?))
                .await
                .ok()??,
        };
        harness.public_conversation_of(&id).await.ok()?
    }

    /// What others said in the thread, or in the message replied to. The bot's own exchanges come from the store.
    async fn quoted(
        &self,
        message: &Message,
        thread: Option<&DiscordChannel>,
        opens: bool,
        me: UserId,
    ) -> String {
        let mut earlier = Vec::from_iter(message.referenced_message.as_deref().cloned());
        let mut said = Vec::new();
        if let Some(DiscordChannel {
            parent: Some(parent),
            name,
            ..
        }) = thread
        {
            let (http, starter) = (self.http(), MessageId::new(message.channel_id.get()));
            let before = http.get_messages(
                message.channel_id,
                Some(MessagePagination::Before(message.id)),
                Some(QUOTED_MESSAGES),
            );
            let is_ours = self
                .driver
                .harness()
                .exchange_from_origin(&origin(starter))
                .await
                .is_ok_and(|id| id.is_some());
            // A thread's first message is in its parent, except in a forum.
            let first = async {
                if is_ours || starter == message.id {
                    None
                } else {
                    http.get_message(*parent, starter).await.ok()
                }
            };
            let read = tokio::time::timeout(PATIENCE_FOR_QUOTES, async {
                tokio::join!(call("read a thread", before), first)
            });
            match read.await {
                Ok((Ok(messages), first)) => earlier.extend(messages.into_iter().chain(first)),
                Ok((Err(error), _)) => tracing::warn!("the thread was not read: {error}"),
                Err(_) => tracing::warn!("the thread was not read in time"),
            }
            said.extend((!is_ours).then(|| ("Thread title".to_owned(), name.clone())));
        }
        // A conversation may begin on a post of the bot's that is no part of it, such as a shared answer.
        let is_starter = |other: &Message| opens || other.id.get() == message.channel_id.get();
        earlier.retain(|other| match other.author.id == me {
            true => is_starter(other),
            false => !other.mentions_user_id(me) && is_post(other),
        });
        earlier.sort_by_key(|other| other.id);
        earlier.dedup_by_key(|other| other.id);
        said.extend(earlier.iter().map(|other| {
            (
                other.author.display_name().to_owned(),
                self.plain_text(other, me),
            )
        }));
        quote(said.into_iter())
    }

    /// A message as people read it, without the mention of the bot.
    fn plain_text(&self, message: &Message, me: UserId) -> String {
        let others = message
            .mentions
            .iter()
            .filter(|user| user.id != me)
            .map(|user| (user.id, format!("@{}", user.display_name())));
        let mut text = message.content.clone();
        for (id, name) in others.chain([(me, String::new())]) {
            text = text
                .replace(&format!("<@{id}>"), &name)
                .replace(&format!("<@!{id}>"), &name);
        }
        self.own_roles
            .read()
            .iter()
            .fold(text, |text, role| text.replace(&format!("<@&{role}>"), ""))
            .trim()
            .to_owned()
    }
}

fn origin(message: MessageId) -> String {
    format!("discord:{message}")
}
