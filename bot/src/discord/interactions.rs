//! Discord's slash commands, button presses and forms.

use anyhow::Result;
use harness::question::{Asker, Question, QuestionOptions};
use harness::wording::Phrase;
use serde_json::{Value, json};
use serenity::all::{
    ActionRowComponent, ChannelId, CommandInteraction, CommandOptionType, CreateActionRow,
    CreateCommand, CreateCommandOption, CreateInputText, CreateInteractionResponse as Response,
    CreateInteractionResponseMessage, CreateModal, InputTextStyle, Interaction, InteractionContext,
    InteractionId, Member, MessageId, PartialChannel, User,
};

use super::Discord;
use super::api::call;
use super::directory::{DiscordChannel, Membership};
use super::surface::DiscordAddress;
use crate::chat::buttons::ButtonAction;
use crate::chat::commands::{self, PressOutcome};
use crate::chat::{SendError, intake};

/// What every kind of interaction carries.
struct InteractionInfo<'a> {
    id: InteractionId,
    token: &'a str,
    user: &'a User,
    member: Option<&'a Member>,
    guild: Option<serenity::all::GuildId>,
    channel_id: ChannelId,
    channel: Option<&'a PartialChannel>,
}

macro_rules! info {
    ($interaction:expr, $member:expr) => {
        InteractionInfo {
            id: $interaction.id,
            token: &$interaction.token,
            user: &$interaction.user,
            member: $member,
            guild: $interaction.guild_id,
            channel_id: $interaction.channel_id,
            channel: $interaction.channel.as_ref(),
        }
    };
}

impl Discord {
    pub(super) async fn register_commands(&self) -> Result<(), SendError> {
        let option = |kind, name, about| CreateCommandOption::new(kind, name, about);
        let command = |name, about| {
            CreateCommand::new(name)
                .description(about)
                .contexts(vec![InteractionContext::Guild, InteractionContext::BotDm])
        };
        let commands = [
            command("ask", "Ask a question about your team's data")
                .add_option(
                    option(
                        CommandOptionType::String,
                        "question",
                        "What you want to know",
                    )
                    .required(true),
                )
                .add_option(option(
                    CommandOptionType::Boolean,
                    "private",
                    "Show the answer only to you",
                )),
            command("onlooker", "Help, status and the admin's commands").add_option(option(
                CommandOptionType::String,
                "command",
                "help or status; for admins also audit, stats, pause, resume, console",
            )),
        ];
        self.driver.surface.me().await?;
        call(
            "register commands",
            self.http().create_global_commands(&commands),
        )
        .await
        .map(drop)
    }

    pub(super) async fn on_interaction(&self, interaction: Interaction) -> Result<()> {
        match &interaction {
            Interaction::Command(command) => {
                self.on_command(command, info!(command, command.member.as_deref()))
                    .await
            }
            Interaction::Component(press) => {
                self.on_press(
                    info!(press, press.member.as_ref()),
                    &press.data.custom_id,
                    "",
                )
                .await
            }
            Interaction::Modal(form) => {
                let reason = form
                    .data
                    .components
                    .iter()
                    .flat_map(|row| &row.components)
                    .find_map(|field| match field {
                        ActionRowComponent::InputText(input) => input.value.as_deref(),
                        _ => None,
                    });
                self.on_press(
                    info!(form, form.member.as_ref()),
                    &form.data.custom_id,
                    reason.unwrap_or_default(),
                )
                .await
            }
            _ => Ok(()),
        }
    }

    async fn on_command(
        &self,
        command: &CommandInteraction,
        info: InteractionInfo<'_>,
    ) -> Result<()> {
        let options = &command.data.options;
        let text = options
            .iter()
            .find_map(|option| option.value.as_str())
            .unwrap_or_default();
        let (mut asker, in_thread) = self.asker(&info).await;
        if command.data.name != "ask" {
            asker.private = true;
            self.defer(&info, true).await?;
            let reply = commands::command(self.driver.bot(), &asker, text).await;
            self.driver.say(info.address(true), &reply).await;
            return Ok(());
        }
        let is_direct =
            info.guild.is_none() && command.context != Some(InteractionContext::PrivateChannel);
        let wants_private = options
            .iter()
            .any(|option| option.name == "private" && option.value.as_bool() == Some(true));
        let is_listed = info
            .guild
            .is_some_and(|guild| self.directory.guilds.contains(&guild));
        let ephemeral = wants_private || !(is_direct || is_listed);
        asker.private = ephemeral || is_direct;
        let conversation = match (asker.private, in_thread) {
            (true, _) => format!("discord:{}:private:{}", info.channel_id, info.user.id),
            (false, true) => format!("discord:{}", info.channel_id),
            (false, false) => format!("discord:{}", info.id),
        };
        let question = Question {
            origin: format!("discord:{}", info.id),
            options: QuestionOptions {
                opens: !asker.private && !in_thread,
                ends_when_idle: asker.private,
                ..QuestionOptions::default()
            },
            asker,
            conversation,
            text: text.trim().to_owned(),
            needs_reply: true,
            ..Question::default()
        };
        let acknowledge = async {
            self.defer(&info, ephemeral)
                .await
                .unwrap_or_else(|error| tracing::warn!("{error}"))
        };
        intake::take(&self.driver, question, info.address(ephemeral), acknowledge).await;
        Ok(())
    }

    async fn on_press(&self, info: InteractionInfo<'_>, button: &str, reason: &str) -> Result<()> {
        let Some((action, id)) = ButtonAction::parse(button) else {
            return Ok(());
        };
        let (presser, _) = self.asker(&info).await;
        let tell = match commands::press(self.driver.bot(), &presser, action, id, reason).await {
            PressOutcome::Done => {
                return Ok(self.respond(&info, json!(Response::Acknowledge)).await?);
            }
            PressOutcome::AskReason => {
                let (wording, form) = (&self.driver.policy().wording, ButtonAction::Reason);
                let (form, title) = (
                    form.button(id, wording),
                    ButtonAction::Unhelpful.button(id, wording).label,
                );
                let input = CreateInputText::new(InputTextStyle::Paragraph, form.label, "reason")
                    .required(false)
                    .max_length(1000);
                let modal = CreateModal::new(form.id, title)
                    .components(vec![CreateActionRow::InputText(input)]);
                return Ok(self.respond(&info, json!(Response::Modal(modal))).await?);
            }
            PressOutcome::Tell(markdown) => {
                self.defer(&info, true).await?;
                markdown
            }
            PressOutcome::Share(exchange) => {
                self.defer(&info, true).await?;
                let failure = self
                    .driver
                    .share(DiscordAddress::channel(info.channel_id), *exchange)
                    .await;
                failure.unwrap_or_else(|| self.driver.policy().wording.say(Phrase::Shared, &[]))
            }
        };
        self.driver.say(info.address(true), &tell).await;
        Ok(())
    }

    /// Who it is, and whether they are in a thread. The interaction itself describes its channel.
    async fn asker(&self, info: &InteractionInfo<'_>) -> (Asker, bool) {
        let membership = match (info.guild, info.member) {
            (Some(guild), _) if !self.directory.guilds.contains(&guild) => Membership::stranger(),
            (Some(guild), Some(member)) => Membership::of(guild, member),
            _ => self.directory.membership(self.http(), info.user.id).await,
        };
        let place = info.channel.map(|channel| DiscordChannel {
            guild: info.guild,
            name: channel.name.clone().unwrap_or_default(),
            parent: channel
                .parent_id
                .filter(|_| channel.thread_metadata.is_some()),
        });
        let asker = self
            .directory
            .asker(
                self.http(),
                info.user,
                membership,
                info.channel_id,
                place.as_ref(),
            )
            .await;
        (asker, place.is_some_and(|place| place.parent.is_some()))
    }

    /// Whether the reply is ephemeral is fixed here.
    async fn defer(&self, info: &InteractionInfo<'_>, ephemeral: bool) -> Result<(), SendError> {
        self.respond(
            info,
            json!(Response::Defer(
                CreateInteractionResponseMessage::new().ephemeral(ephemeral)
            )),
        )
        .await
    }

    async fn respond(&self, info: &InteractionInfo<'_>, response: Value) -> Result<(), SendError> {
        call(
            "acknowledge a command",
            self.http()
                .create_interaction_response(info.id, info.token, &response, Vec::new()),
        )
        .await
    }
}

impl InteractionInfo<'_> {
    fn address(&self, ephemeral: bool) -> DiscordAddress {
        DiscordAddress::Interaction {
            token: self.token.to_owned(),
            channel: self.channel_id,
            since: MessageId::new(self.id.get()),
            user: self.user.id,
            ephemeral,
            can_share: ephemeral && self.guild.is_some(),
        }
    }
}
