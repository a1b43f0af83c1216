//! Where the bot answers, and whom.

use anyhow::{Result, ensure};

use super::say;
use super::secrets::Secrets;
use crate::discord::api;
use crate::error::usage;
use crate::setup::chat::{self, DISCORD_TOKEN, SLACK_APP_TOKEN, SLACK_BOT_TOKEN};
use crate::setup::{Dialog, entry};

const SHORTEST_ID: usize = 8;
/// Stands in for the server's id until the admin sets that variable.
const GUILD_VARIABLE: &str = "${DISCORD_GUILD}";

/// The arguments of `onlooker init` that say where the bot answers, and whom.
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

/// The platforms to answer on.
#[derive(Clone, Copy)]
struct Wanted {
    slack: bool,
    discord: bool,
}

impl Args {
    /// Whether an option limits who may ask, or where.
    fn limits_access(&self) -> bool {
        !self.channels.is_empty() || !self.users.is_empty() || !self.groups.is_empty()
    }
}

impl Wanted {
    fn word(self) -> &'static str {
        match (self.slack, self.discord) {
            (true, false) => "slack",
            (false, true) => "discord",
            (true, true) => "both",
            (false, false) => "none",
        }
    }

    fn parse(word: &str) -> Result<Self> {
        let word = word.to_ascii_lowercase();
        ensure!(
            ["slack", "discord", "both", "none"].contains(&word.as_str()),
            "Type one of the four."
        );
        Ok(Self {
            slack: word == "slack" || word == "both",
            discord: word == "discord" || word == "both",
        })
    }
}

/// `[slack]`, `[discord]` and `[[access]]`, as far as they are wanted.
pub async fn sections(args: &Args, secrets: &mut Secrets, dialog: Dialog) -> Result<String> {
    let Wanted { slack, discord } = wanted(args, secrets, dialog)?;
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
        if !args.limits_access() {
            return Ok(sections);
        }
    }
    Ok(sections + &access(args, dialog)?)
}

fn wanted(args: &Args, secrets: &Secrets, dialog: Dialog) -> Result<Wanted> {
    let by_option = Wanted {
        slack: args.slack,
        discord: args.discord || !args.guilds.is_empty(),
    };
    if by_option.slack || by_option.discord {
        return Ok(by_option);
    }
    let is_set = |name| secrets.variables.get(name).is_some();
    let default = Wanted {
        slack: is_set(SLACK_BOT_TOKEN),
        discord: is_set(DISCORD_TOKEN),
    };
    let question = format!(
        "\nWhere should it answer: slack, discord, both or none? [{}]",
        default.word()
    );
    dialog.ask_until(&question, |typed| match typed {
        "" => Ok(default),
        word => Wanted::parse(word),
    })
}

/// Prints the invite link, and returns the servers whose members may ask.
async fn join_discord(args: &Args, secrets: &mut Secrets, dialog: Dialog) -> Result<Vec<String>> {
    say("\nThe Discord bot is an application at https://discord.com/developers/applications")?;
    secrets.request(DISCORD_TOKEN, "Its token, under Bot")?;
    let http = chat::discord_client(&secrets.variables).map_err(usage)?;
    let mut application = None;
    if let Some(http) = &http {
        let info = api::call("name the application", http.get_current_application_info()).await?;
        application = Some(info.id);
    }
    say(&format!(
        "Invite it with this link:\n{}",
        chat::discord_invite_link(application)
    ))?;
    if !args.guilds.is_empty() {
        return Ok(args.guilds.clone());
    }
    let Some(http) = http else {
        return Ok(vec![GUILD_VARIABLE.into()]);
    };
    let mut guilds = chat::discord_guilds(&http).await?;
    if guilds.is_empty() {
        dialog.ask("Press Enter once it is invited.")?;
        guilds = chat::discord_guilds(&http).await?;
    }
    for guild in &guilds {
        say(&format!("It is in {} ({}).", guild.name, guild.id))?;
    }
    match &guilds[..] {
        [] => Ok(vec![GUILD_VARIABLE.into()]),
        [only] => Ok(vec![only.id.to_string()]),
        // Anyone may have invited a public bot.
        _ => dialog.ask_until("The ids of the servers whose members may ask:", |typed| {
            let ids = ids(typed)?;
            ensure!(!ids.is_empty(), "name the team's own server with --guild");
            Ok(ids)
        }),
    }
}

/// One `[[access]]` rule, or nothing if every member may ask anywhere.
fn access(args: &Args, dialog: Dialog) -> Result<String> {
    let mut channels = args.channels.clone();
    let mut users = args.users.clone();
    if !args.limits_access() {
        channels = dialog.ask_until(
            "\nIn which channels may it answer? Their ids, or Enter for any:",
            ids,
        )?;
        users = dialog.ask_until(
            "Who may ask? Their user ids, or Enter for every member:",
            ids,
        )?;
    }
    let mut rule = String::new();
    for (key, ids) in [
        ("channels", &channels),
        ("users", &users),
        ("groups", &args.groups),
    ] {
        if !ids.is_empty() {
            rule += &entry(key, ids.clone());
        }
    }
    if rule.is_empty() {
        say("Every full member may use every allowed tool. Guests and outsiders are refused.")?;
        return Ok(rule);
    }
    if channels.is_empty() {
        say("With no channel named, it answers only in private: /ask and direct messages.")?;
    }
    Ok(format!("\n[[access]]\n{rule}tools = [\"*\"]\n"))
}

fn ids(typed: &str) -> Result<Vec<String>> {
    typed
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .map(id)
        .collect()
}

fn id(word: &str) -> Result<String> {
    let is_id = word.len() >= SHORTEST_ID
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || c.is_ascii_uppercase());
    ensure!(
        is_id,
        "{word:?} is not an id, such as Slack's C0123ABCD or Discord's 100000000000000003"
    );
    Ok(word.into())
}
