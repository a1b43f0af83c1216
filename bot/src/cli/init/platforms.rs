//! Where the bot answers, and whom.

use anyhow::{Result, anyhow, bail, ensure};

use super::say;
use super::secrets::Secrets;
use crate::discord::api;
use crate::error::usage;
use crate::setup::chat::{self, DISCORD_TOKEN, SLACK_APP_TOKEN, SLACK_BOT_TOKEN};
use crate::setup::{Dialog, entry};

#[derive(clap::Args)]
#[group(id = "platforms")]
pub struct Args {
    /// Answer in Slack [default: on each platform whose token is set]
    #[arg(long)]
    slack: bool,
    /// Answer in Discord
    #[arg(long)]
    discord: bool,
    /// A Discord server whose members may ask [default: the bot's only one]
    #[arg(long = "guild", value_name = "ID", value_parser = id, value_delimiter = ',')]
    guilds: Vec<String>,
    /// Answer only in these channels
    #[arg(long = "channel", value_name = "ID", value_parser = id, value_delimiter = ',')]
    channels: Vec<String>,
    /// Answer only these people
    #[arg(long = "user", value_name = "ID", value_parser = id, value_delimiter = ',')]
    users: Vec<String>,
    /// Answer only these Slack user groups or Discord roles
    #[arg(long = "group", value_name = "ID", value_parser = id, value_delimiter = ',')]
    groups: Vec<String>,
}

/// `[slack]`, `[discord]` and `[[access]]`, as far as they are wanted.
pub async fn sections(args: &Args, secrets: &mut Secrets, dialog: Dialog) -> Result<String> {
    let (slack, discord) = wanted(args, secrets, dialog)?;
    let mut sections = String::new();
    if slack {
        say(&format!(
            "\nCreate the Slack app from this link, and install it:\n{}",
            chat::slack_manifest_link()
        ))?;
        secrets.request(
            SLACK_BOT_TOKEN,
            "Its Bot User OAuth Token, xoxb-…, under OAuth & Permissions",
        )?;
        secrets.request(
            SLACK_APP_TOKEN,
            "An app-level token with connections:write, xapp-…, under Basic Information",
        )?;
        sections += &chat::slack_section(&secrets.variables);
    }
    if discord {
        let guilds = join_discord(args, secrets, dialog).await?;
        sections += &chat::discord_section(&secrets.variables, guilds);
    }
    if sections.is_empty() {
        say("\nIt answers in the terminal only. To add Slack or Discord later, see docs/chat.md.")?;
        // A rule that was asked for must be there when a platform is added.
        if [&args.channels, &args.users, &args.groups]
            .iter()
            .all(|ids| ids.is_empty())
        {
            return Ok(sections);
        }
    }
    Ok(sections + &access(args, dialog)?)
}

fn wanted(args: &Args, secrets: &Secrets, dialog: Dialog) -> Result<(bool, bool)> {
    let flagged = (args.slack, args.discord || !args.guilds.is_empty());
    if flagged != (false, false) {
        return Ok(flagged);
    }
    let answers = [
        ("slack", (true, false)),
        ("discord", (false, true)),
        ("both", (true, true)),
        ("none", (false, false)),
    ];
    let is_set = |name| secrets.variables.get(name).is_some();
    let at_hand = (is_set(SLACK_BOT_TOKEN), is_set(DISCORD_TOKEN));
    let default = answers
        .iter()
        .find(|(_, wanted)| *wanted == at_hand)
        .map_or("none", |(word, _)| word);
    dialog.ask_until(
        &format!("\nWhere should it answer: slack, discord, both or none? [{default}]"),
        |answer| match answers
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(answer))
        {
            Some((_, wanted)) => Ok(*wanted),
            None if answer.is_empty() => Ok(at_hand),
            None => bail!("Type one of the four."),
        },
    )
}

/// Prints the invite link, and returns the servers whose members may ask.
async fn join_discord(args: &Args, secrets: &mut Secrets, dialog: Dialog) -> Result<Vec<String>> {
    say("\nThe Discord bot is an application at https://discord.com/developers/applications")?;
    secrets.request(DISCORD_TOKEN, "Its token, under Bot")?;
    let http = chat::discord_client(&secrets.variables).map_err(usage)?;
    let application = match &http {
        Some(http) => Some(
            api::call("name the application", http.get_current_application_info())
                .await?
                .id,
        ),
        None => None,
    };
    say(&format!(
        "Invite it with this link:\n{}",
        chat::discord_invite_link(application)
    ))?;
    let later = || vec!["${DISCORD_GUILD}".to_owned()];
    let Some(http) = http.filter(|_| args.guilds.is_empty()) else {
        return Ok(if args.guilds.is_empty() {
            later()
        } else {
            args.guilds.clone()
        });
    };
    let mut guilds = chat::discord_guilds(&http).await?;
    if guilds.is_empty() {
        dialog.ask("Press Enter once it is invited.")?;
        guilds = chat::discord_guilds(&http).await?;
    }
    guilds
        .iter()
        .try_for_each(|guild| say(&format!("It is in {} ({}).", guild.name, guild.id)))?;
    match &guilds[..] {
        [] => Ok(later()),
        [only] => Ok(vec![only.id.to_string()]),
        // Anyone may have invited a public bot.
        _ => dialog.ask_until("The ids of the servers whose members may ask:", |answer| {
            Some(ids(answer)?)
                .filter(|ids| !ids.is_empty())
                .ok_or(anyhow!("name the team's own server with --guild"))
        }),
    }
}

/// The one rule that the answers make, unless they leave it open to every member.
fn access(args: &Args, dialog: Dialog) -> Result<String> {
    let mut fields = [
        ("channels", args.channels.clone()),
        ("users", args.users.clone()),
        ("groups", args.groups.clone()),
    ];
    if fields.iter().all(|(_, ids)| ids.is_empty()) {
        fields[0].1 = dialog.ask_until(
            "\nIn which channels may it answer? Their ids, or Enter for any:",
            ids,
        )?;
        fields[1].1 = dialog.ask_until(
            "Who may ask? Their user ids, or Enter for every member:",
            ids,
        )?;
    }
    let rule: String = fields
        .iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(key, ids)| entry(key, ids.clone()))
        .collect();
    if rule.is_empty() {
        say("Every full member may use every allowed tool. Guests and outsiders are refused.")?;
        return Ok(rule);
    }
    if fields[0].1.is_empty() {
        say("With no channel named, it answers only in private: /ask and direct messages.")?;
    }
    Ok(format!("\n[[access]]\n{rule}tools = [\"*\"]\n"))
}

fn ids(answer: &str) -> Result<Vec<String>> {
    answer
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .map(id)
        .collect()
}

fn id(word: &str) -> Result<String> {
    let is_id = word.len() >= 8
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || c.is_ascii_uppercase());
    ensure!(
        is_id,
        "{word:?} is not an id, such as Slack's C0123ABCD or Discord's 100000000000000003"
    );
    Ok(word.into())
}
