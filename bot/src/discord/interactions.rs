//! Discord's slash commands, button presses and forms.

use anyhow::Result;
use harness::question::{Asker, Question, QuestionOptions};
use harness::wording::Phrase;
use serde_json::json;
use serenity::all::{
    ActionRowComponent, ChannelId, CommandInteraction, CommandOptionType, CreateActionRow,
    CreateCommand, CreateCommandOption, CreateInputText, CreateInteractionResponse as Response,
    CreateInteractionResponseMessage, CreateModal, GuildId, InputTextStyle, Interaction,
    InteractionContext, InteractionId, Member, MessageId, ModalInteraction, PartialChannel, User,
};
use tokio::time::timeout;

use super::Discord;
use super::address::DiscordAddress;
use super::api::{call, call_as};
use super::directory::{DiscordChannel, Membership};
use crate::chat::buttons::ButtonAction;
use crate::chat::commands::{self, PressOutcome};
use crate::chat::form::{ChatForm, FormValues, shortened};
use crate::chat::intake::Redelivery;
use crate::chat::{COMMAND_LOOKUP_TIMEOUT, CallKind, SendError, intake};

/// Discord takes this many characters in a form's title and in each label.
const MAX_FORM_LABEL_CHARS: usize = 45;

/// What every kind of interaction carries.
struct InteractionInfo<'a> {
    id: InteractionId,
    token: &'a str,
    user: &'a User,
    member: Option<&'a Member>,
    guild: Option<GuildId>,
    channel_id: ChannelId,
    channel: Option<&'a PartialChannel>,
}

/// serenity's three kinds of interaction have these fields in common, but share no trait.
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
        // Signing in gives the client the application's id.
        self.driver.surface.me().await?;
        let commands = slash_commands();
        let register = self.http().create_global_commands(&commands);
        call("register commands", register).await?;
        Ok(())
    }

    pub(super) async fn on_interaction(&self, interaction: Interaction) -> Result<()> {
        match &interaction {
            Interaction::Command(command) => {
                let info = info!(command, command.member.as_deref());
                if command.data.name == "ask" {
                    self.on_ask(command, info).await;
                    Ok(())
                } else {
                    self.on_own_command(command, info).await
                }
            }
            Interaction::Component(press) => {
                let info = info!(press, press.member.as_ref());
                self.on_press(info, &press.data.custom_id, &FormValues::new())
                    .await
            }
            Interaction::Modal(form) => {
                let info = info!(form, form.member.as_ref());
                self.on_press(info, &form.data.custom_id, &form_values(form))
                    .await
            }
            _ => Ok(()),
        }
    }

    /// Handles `/onlooker`.
    async fn on_own_command(
        &self,
        command: &CommandInteraction,
        info: InteractionInfo<'_>,
    ) -> Result<()> {
        let mut asker = self.asker(&info).await;
        asker.private = true;
        self.defer(&info, true).await?;
        let reply = commands::command(self.driver.bot(), &asker, command_text(command)).await;
        self.driver.say(info.address(true), &reply).await;
        Ok(())
    }

    async fn on_ask(&self, command: &CommandInteraction, info: InteractionInfo<'_>) {
        let mut asker = self.asker(&info).await;
        let in_thread = info.thread_parent().is_some();
        let is_direct =
            info.guild.is_none() && command.context != Some(InteractionContext::PrivateChannel);
        let wants_private = command
            .data
            .options
            .iter()
            .any(|option| option.name == "private" && option.value.as_bool() == Some(true));
        let is_listed = info
            .guild
            .is_some_and(|guild| self.directory.guilds.contains(&guild));
        let ephemeral = wants_private || !(is_direct || is_listed);
        asker.private = ephemeral || is_direct;
        let conversation = if asker.private {
            format!("discord:{}:private:{}", info.channel_id, info.user.id)
        } else if in_thread {
            format!("discord:{}", info.channel_id)
        } else {
            format!("discord:{}", info.id)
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
            text: command_text(command).trim().to_owned(),
            needs_reply: true,
            ..Question::default()
        };
        let acknowledge = async {
            if let Err(error) = self.defer(&info, ephemeral).await {
                tracing::warn!("{error}");
            }
        };
        intake::take(
            &self.driver,
            question,
            info.address(ephemeral),
            Redelivery::No,
            None,
            acknowledge,
        )
        .await;
    }

    async fn on_press(
        &self,
        info: InteractionInfo<'_>,
        button: &str,
        values: &FormValues,
    ) -> Result<()> {
        let Some((action, id)) = ButtonAction::parse(button) else {
            return Ok(());
        };
        let presser = self.asker(&info).await;
        match commands::press(self.driver.bot(), &presser, action, id, values).await {
            PressOutcome::Done => self.respond(&info, Response::Acknowledge).await?,
            PressOutcome::Open(form) => self.respond(&info, Response::Modal(modal(form))).await?,
            PressOutcome::Tell(markdown) => {
                self.defer(&info, true).await?;
                self.driver.say(info.address(true), &markdown).await;
            }
            PressOutcome::Share(exchange) => {
                self.defer(&info, true).await?;
                let channel = DiscordAddress::channel(info.channel_id);
                let markdown = match self.driver.share(channel, *exchange).await {
                    Some(failure) => failure,
                    None => self.driver.policy().wording.say(Phrase::Shared, &[]),
                };
                self.driver.say(info.address(true), &markdown).await;
            }
        }
        Ok(())
    }

    /// The interaction describes its own channel, so that is not looked up.
    async fn asker(&self, info: &InteractionInfo<'_>) -> Asker {
        let membership = match (info.guild, info.member) {
            (Some(guild), _) if !self.directory.guilds.contains(&guild) => Membership::stranger(),
            (Some(guild), Some(member)) => Membership::of(guild, member),
            _ => {
                let lookup = self.directory.membership(self.http(), info.user.id);
                timeout(COMMAND_LOOKUP_TIMEOUT, lookup)
                    .await
                    .unwrap_or_default()
            }
        };
        let place = info.channel.map(|channel| DiscordChannel {
            guild: info.guild,
            name: channel.name.clone().unwrap_or_default(),
            parent: info.thread_parent(),
        });
        self.directory
            .asker(
                self.http(),
                info.user,
                membership,
                info.channel_id,
                place.as_ref(),
            )
            .await
    }

    /// Says that a reply will follow. Whether it is ephemeral cannot change after this.
    async fn defer(&self, info: &InteractionInfo<'_>, ephemeral: bool) -> Result<(), SendError> {
        let message = CreateInteractionResponseMessage::new().ephemeral(ephemeral);
        self.respond(info, Response::Defer(message)).await
    }

    async fn respond(
        &self,
        info: &InteractionInfo<'_>,
        response: Response,
    ) -> Result<(), SendError> {
        let body = json!(response);
        let request =
            self.http()
                .create_interaction_response(info.id, info.token, &body, Vec::new());
        call_as(CallKind::Urgent, "acknowledge a command", request).await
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

    /// The channel that the interaction's thread is in, if it is in a thread.
    fn thread_parent(&self) -> Option<ChannelId> {
        let channel = self.channel?;
        if channel.thread_metadata.is_some() {
            channel.parent_id
        } else {
            None
        }
    }
}

fn slash_commands() -> [CreateCommand; 2] {
    let text = |name, about| CreateCommandOption::new(CommandOptionType::String, name, about);
    let flag = |name, about| CreateCommandOption::new(CommandOptionType::Boolean, name, about);
    let contexts = vec![InteractionContext::Guild, InteractionContext::BotDm];
    let ask = CreateCommand::new("ask")
        .description("Ask a question about your team's data")
        .contexts(contexts.clone())
        .add_option(text("question", "What you want to know").required(true))
        .add_option(flag("private", "Show the answer only to you"));
    let onlooker = CreateCommand::new("onlooker")
        .description("Help, status and the admin's commands")
        .contexts(contexts)
        .add_option(text(
            "command",
            "help, status or remember TEXT; for admins also audit, stats, pause, resume, console",
        ));
    [ask, onlooker]
}

fn modal(form: ChatForm) -> CreateModal {
    let mut rows = Vec::new();
    for field in form.fields {
        // A choice is typed, so the label lists what it may be.
        let (style, label) = if field.choices.is_empty() {
            (InputTextStyle::Paragraph, field.label)
        } else {
            (
                InputTextStyle::Short,
                format!("{}: {}", field.label, field.choices.join(", ")),
            )
        };
        let mut input =
            CreateInputText::new(style, shortened(&label, MAX_FORM_LABEL_CHARS), field.name)
                .required(!field.is_optional)
                .max_length(field.max_chars.try_into().unwrap_or(u16::MAX));
        if !field.value.is_empty() {
            input = input.value(field.value);
        }
        rows.push(CreateActionRow::InputText(input));
    }
    CreateModal::new(form.id, shortened(&form.title, MAX_FORM_LABEL_CHARS)).components(rows)
}

/// The value of the command's one text option.
fn command_text(command: &CommandInteraction) -> &str {
    let mut options = command.data.options.iter();
    options
        .find_map(|option| option.value.as_str())
        .unwrap_or_default()
}

fn form_values(form: &ModalInteraction) -> FormValues {
    let mut values = FormValues::new();
    for field in form.data.components.iter().flat_map(|row| &row.components) {
        if let ActionRowComponent::InputText(input) = field
            && let Some(text) = &input.value
        {
            values.insert(input.custom_id.clone(), text.clone());
        }
    }
    values
}
