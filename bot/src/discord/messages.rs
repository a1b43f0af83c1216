//! From Discord's messages to questions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use harness::keyed_queue::{Predecessors, QueueGuard};
use harness::question::{Question, QuestionOptions, Standing};
use serenity::all::{ChannelId, Message, MessageId, MessagePagination, UserId};

use super::Discord;
use super::address::DiscordAddress;
use super::api::call_as;
use super::directory::{DiscordChannel, Membership};
use super::find::{exchange_of, is_post};
use crate::chat::intake::Redelivery;
use crate::chat::{CallKind, intake, quote};
use crate::render::thread_title;

/// How many of a thread's latest messages are read for the model.
const MAX_QUOTED_MESSAGES: u8 = 50;
/// After this long, the question goes ahead without the thread's messages.
const READ_THREAD_TIMEOUT: Duration = Duration::from_secs(2);

impl Discord {
    /// Whether a person wrote the message, in a direct message or in one of the listed servers.
    pub(super) fn is_from_a_person(&self, message: &Message) -> bool {
        let is_foreign = message
            .guild_id
            .is_some_and(|guild| !self.directory.guilds.contains(&guild));
        let is_automatic =
            message.author.bot || message.author.system || message.webhook_id.is_some();
        !is_foreign && !is_automatic && is_post(message)
    }

    /// Takes the message as a question, if it is meant for the bot.
    ///
    /// A channel's messages are handled at the same time, but its follow-ups must be recorded in order. So a follow-up
    /// waits for the `earlier` messages, and holds up the later ones with `guard` until it is recorded.
    pub(super) async fn on_message(
        &self,
        mut message: Message,
        mut earlier: Predecessors,
        guard: QueueGuard,
    ) -> Result<()> {
        let me = self.driver.surface.me().await?.id;
        if !self.is_for_us(&message, me).await? {
            return Ok(());
        }
        if message.content.is_empty() && self.names_our_role(&message) {
            self.fetch_content(&mut message).await;
        }
        let (question, to) = self.question(&message, me).await;
        if question.options.opens {
            // A new conversation does not depend on any other message.
            drop(guard);
            intake::take(&self.driver, question, to, Redelivery::No, None, async {}).await;
        } else {
            earlier.done().await;
            intake::take(
                &self.driver,
                question,
                to,
                Redelivery::No,
                Some(guard),
                async {},
            )
            .await;
        }
        Ok(())
    }

    fn names_our_role(&self, message: &Message) -> bool {
        message
            .mention_roles
            .iter()
            .any(|role| self.own_roles.read().contains(role))
    }

    /// Reads a message that arrived without its text.
    /// The gateway sends the text only if the bot connected with the Message Content intent. The REST API sends it
    /// whenever that intent is turned on for the app.
    async fn fetch_content(&self, message: &mut Message) {
        let read = self.http().get_message(message.channel_id, message.id);
        match call_as(CallKind::Directory, "read a message", read).await {
            Ok(whole) => {
                message.content = whole.content;
                message.attachments = whole.attachments;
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
        if !may_follow {
            return Ok(false);
        }
        let conversation = format!("discord:{}", message.channel_id);
        self.driver
            .harness()
            .knows_conversation(&conversation)
            .await
    }

    /// The question that a message asks, and where its reply goes.
    async fn question(&self, message: &Message, me: UserId) -> (Question, DiscordAddress) {
        let channel = message.channel_id;
        let user = &message.author;
        let membership = self.author_membership(message).await;
        let place = self.guild_channel(message).await;
        let thread = place.as_deref().filter(|place| place.parent.is_some());
        let mut question = Question {
            origin: origin(message.id),
            asker: self
                .directory
                .asker(self.http(), user, membership, channel, place.as_deref())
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
            question.asker.private = true;
            question.options.ends_when_idle = true;
            format!("discord:{channel}:private:{}", user.id)
        } else if place.is_none() {
            // It may be a thread, and then the rules to apply are those of a channel that is not known.
            question.asker.standing = Standing::Unknown;
            question.options.opens = true;
            format!("discord:{}", message.id)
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
                has_failed: false,
            };
            format!("discord:{}", message.id)
        };
        question.quoted = self
            .quoted(
                message,
                thread,
                &question.conversation,
                question.options.opens,
                me,
            )
            .await;
        (question, to)
    }

    async fn author_membership(&self, message: &Message) -> Membership {
        let user = message.author.id;
        let (Some(guild), Some(member)) = (message.guild_id, &message.member) else {
            return self.directory.membership(self.http(), user).await;
        };
        let Some(flags) = self.directory.flags(self.http(), guild, user).await else {
            return Membership::default();
        };
        Membership::new(
            guild,
            &member.roles,
            member.nick.clone(),
            member.pending,
            flags,
        )
    }

    /// The message's channel or thread. It is None for a direct message, and if Discord will not describe it.
    async fn guild_channel(&self, message: &Message) -> Option<Arc<DiscordChannel>> {
        message.guild_id?;
        let found = self
            .directory
            .channel(self.http(), message.channel_id)
            .await;
        found.inspect_err(|error| tracing::warn!("{error}")).ok()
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
            // An answer without buttons is traced through the question that it replies to.
            None => {
                let question = answer.message_reference.as_ref()?.message_id?;
                harness
                    .exchange_from_origin(&origin(question))
                    .await
                    .ok()??
            }
        };
        harness.public_conversation_of(&id).await.ok()?
    }

    /// What others said in the thread, or in the message replied to. The bot's own exchanges come from the store.
    async fn quoted(
        &self,
        message: &Message,
        thread: Option<&DiscordChannel>,
        conversation: &str,
        opens: bool,
        me: UserId,
    ) -> String {
        let mut earlier = Vec::new();
        if let Some(replied_to) = &message.referenced_message {
            earlier.push(Message::clone(replied_to));
        }
        let mut said = Vec::new();
        // A thread has the id of the message that it was started on.
        let starter = MessageId::new(message.channel_id.get());
        if let Some(thread) = thread
            && let Some(parent) = thread.parent
        {
            let found = self
                .driver
                .harness()
                .exchange_from_origin(&origin(starter))
                .await;
            let began_with_question = matches!(found, Ok(Some(_)));
            if !began_with_question {
                said.push(("Thread title".to_owned(), thread.name.clone()));
            }
            let needs_starter = !began_with_question && starter != message.id;
            earlier.extend(self.read_thread(message, parent, needs_starter).await);
        }
        if !earlier.is_empty()
            && let Ok(questions) = self.driver.harness().origins_in(conversation).await
        {
            earlier.retain(|other| !questions.contains(&origin(other.id)));
        }
        earlier.retain(|other| {
            if other.author.id == me {
                // A conversation may begin on a post of the bot's that is no part of it, such as a shared answer.
                opens || other.id == starter
            } else {
                !other.mentions_user_id(me) && is_post(other)
            }
        });
        earlier.sort_by_key(|other| other.id);
        earlier.dedup_by_key(|other| other.id);
        for other in &earlier {
            let author = other.author.display_name().to_owned();
            said.push((author, self.plain_text(other, me)));
        }
        quote(&said)
    }

    /// The messages before this one in its thread, or none if they cannot be read in time.
    async fn read_thread(
        &self,
        message: &Message,
        parent: ChannelId,
        needs_starter: bool,
    ) -> Vec<Message> {
        let thread = message.channel_id;
        let before = MessagePagination::Before(message.id);
        let latest = self
            .http()
            .get_messages(thread, Some(before), Some(MAX_QUOTED_MESSAGES));
        // A thread's first message is in its parent, except in a forum.
        let starter = async {
            if !needs_starter {
                return None;
            }
            self.http()
                .get_message(parent, MessageId::new(thread.get()))
                .await
                .ok()
        };
        let both = futures::future::join(
            call_as(CallKind::Directory, "read a thread", latest),
            starter,
        );
        match tokio::time::timeout(READ_THREAD_TIMEOUT, both).await {
            Ok((Ok(messages), starter)) => return messages.into_iter().chain(starter).collect(),
            Ok((Err(error), _)) => tracing::warn!("the thread was not read: {error}"),
            Err(_) => tracing::warn!("the thread was not read in time"),
        }
        Vec::new()
    }

    /// A message as people read it, without the mention of the bot.
    fn plain_text(&self, message: &Message, me: UserId) -> String {
        let mut text = message.content.clone();
        for user in message.mentions.iter().filter(|user| user.id != me) {
            text = replace_mentions(&text, user.id, &format!("@{}", user.display_name()));
        }
        text = replace_mentions(&text, me, "");
        for role in self.own_roles.read().iter() {
            text = text.replace(&format!("<@&{role}>"), "");
        }
        text.trim().to_owned()
    }
}

fn origin(message: MessageId) -> String {
    format!("discord:{message}")
}

fn replace_mentions(text: &str, user: UserId, name: &str) -> String {
    text.replace(&format!("<@{user}>"), name)
        .replace(&format!("<@!{user}>"), name)
}
