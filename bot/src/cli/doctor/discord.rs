//! Discord's token, intents, servers and permissions.

use anyhow::{Context, Result, ensure};
use harness::platform::Platform;
use serenity::all::{
    ApplicationFlags, CurrentApplicationInfo, GuildChannel, GuildId, Http, UserId,
};

use super::{Report, channels, explained};
use crate::config::{Config, DiscordConfig};
use crate::discord::api::{call, client};
use crate::setup::chat::{DISCORD_PERMISSIONS, discord_invite_link};

struct PermissionChecker {
    http: Http,
    user: UserId,
    invite_link: String,
}

pub async fn check(discord: &DiscordConfig, config: &Config, report: &mut Report) {
    let http = client(discord);
    let signed_in = tokio::try_join!(
        call("sign in", http.get_current_user()),
        call("sign in", http.get_current_application_info())
    );
    let (me, application) = match signed_in {
        Ok(both) => both,
        Err(error) => {
            report.fail("discord token", explained("discord")(error));
            return;
        }
    };
    report.pass("discord token", format_args!("signed in as {}", me.name));
    let follow_threads = discord.follow_threads.unwrap_or(config.follow_threads);
    report.check("discord intents", intents(&application, follow_threads));
    if application.interactions_endpoint_url.is_some() {
        report.fail(
            "discord commands",
            "they go to the Interactions Endpoint URL; clear it in the Developer Portal",
        );
    }
    if discord.guilds.is_empty() {
        report.fail(
            "discord",
            "`guilds` is empty; list the ids of the servers whose members may ask",
        );
    }
    let checker = PermissionChecker {
        http,
        user: me.id,
        invite_link: discord_invite_link(Some(application.id)),
    };
    for guild in &discord.guilds {
        report.check(
            &format!("discord server {guild}"),
            checker.permissions(*guild, None).await,
        );
    }
    for id in channels(config, Platform::Discord) {
        report.check(&format!("discord channel {id}"), checker.channel(id).await);
    }
}

fn intents(application: &CurrentApplicationInfo, follow_threads: bool) -> Result<&'static str> {
    if !follow_threads {
        return Ok("it needs no privileged intent");
    }
    let content = ApplicationFlags::GATEWAY_MESSAGE_CONTENT
        | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED;
    ensure!(
        application.flags.unwrap_or_default().intersects(content),
        "follow_threads needs Message Content; turn it on under Bot in the Developer Portal"
    );
    Ok("Message Content is on")
}

impl PermissionChecker {
    async fn channel(&self, id: &str) -> Result<String> {
        let found = call("show the channel", self.http.get_channel(id.parse()?)).await;
        let channel = found
            .context("check the id")?
            .guild()
            .context("it is in no server; check the id")?;
        self.permissions(channel.guild_id, Some(&channel)).await
    }

    async fn permissions(&self, guild: GuildId, channel: Option<&GuildChannel>) -> Result<String> {
        let found = tokio::try_join!(
            call("show the server", self.http.get_guild(guild)),
            call("show the server", self.http.get_member(guild, self.user))
        );
        let (guild, member) = found.with_context(|| {
            format!("check the id, or invite the bot with {}", self.invite_link)
        })?;
        let place = channel.map_or(&guild.name, |channel| &channel.name);
        let held = match channel {
            Some(channel) => guild.user_permissions_in(channel, &member),
            None => guild.member_permissions(&member),
        };
        let fix = match channel {
            Some(_) => "the channel's settings",
            None => &self.invite_link,
        };
        let missing = DISCORD_PERMISSIONS.difference(held).get_permission_names();
        ensure!(
            missing.is_empty(),
            "the bot lacks {} in {place}; grant that with {fix}",
            missing.join(", ")
        );
        Ok(format!("the bot has its permissions in {place}"))
    }
}
