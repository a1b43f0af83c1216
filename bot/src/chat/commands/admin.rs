//! The verbs of `/onlooker` that are for `[admin] users`. Their replies are private.

use std::sync::LazyLock;

use anyhow::Result;
use clap::Parser;
use harness::question::Asker;
use harness::wording::Phrase;
use regex::Regex;

use crate::audit::{AuditReader, ReadCommand};
use crate::render::fenced;
use crate::sign_in;
use crate::state::BotState;

/// The first words of the commands that only admins may use.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum AdminCommand {
    Audit,
    Stats,
    Pause,
    Resume,
    Console,
}

pub const HELP: &str = "For admins: `/onlooker audit list|search|show|stats|events`, `stats`, `pause`, `resume` and `console`.";
const PAUSED: &str =
    "Paused. Running questions finish, and new ones are refused until `/onlooker resume`.";

/// A word, or several in straight or curly quotes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["“„]([^"“”]*)["“”]|(\S+)"#).expect("a valid pattern"));

#[derive(Parser)]
#[command(name = "/onlooker audit", bin_name = "/onlooker audit", no_binary_name = true, about = None)]
struct AuditCommandLine {
    #[command(subcommand)]
    read_command: ReadCommand,
}

/// `text` is the whole command, with its first word.
pub async fn run(
    bot: &BotState,
    asker: &Asker,
    command: AdminCommand,
    text: &str,
) -> Result<String> {
    let settings = bot.settings();
    if !settings.is_admin(asker) {
        return Ok(bot.policy().say_with_contact(Phrase::AdminsOnly));
    }
    match command {
        AdminCommand::Pause => {
            set_paused(bot, asker, true).await?;
            Ok(PAUSED.into())
        }
        AdminCommand::Resume => {
            set_paused(bot, asker, false).await?;
            Ok("Taking questions again.".into())
        }
        AdminCommand::Console => match &settings.console_url {
            Some(url) => console_link(bot, asker, url).await,
            None => read_audit(bot, asker, command, text).await,
        },
        AdminCommand::Audit | AdminCommand::Stats => read_audit(bot, asker, command, text).await,
    }
}

async fn console_link(bot: &BotState, asker: &Asker, url: &str) -> Result<String> {
    let link = sign_in::link(bot.store(), url, &asker.user).await?;
    let minutes = sign_in::LINK_LIFE.as_secs() / 60;
    Ok(format!(
        "Paste this into your browser within {minutes} minutes. It works once.\n\n`{link}`"
    ))
}

async fn set_paused(bot: &BotState, asker: &Asker, paused: bool) -> Result<()> {
    bot.store().settings().set_paused(paused).await?;
    bot.store()
        .events()
        .record(if paused { "paused" } else { "resumed" }, &asker.user, "")
        .await
}

async fn read_audit(
    bot: &BotState,
    asker: &Asker,
    command: AdminCommand,
    text: &str,
) -> Result<String> {
    // Phones turn two hyphens into a dash.
    let text = text.replace(" —", " --");
    let mut words = Vec::new();
    // `/onlooker stats` is short for `/onlooker audit stats`.
    if command == AdminCommand::Stats {
        words.push("stats");
    }
    for found in WORD.captures_iter(&text).skip(1) {
        let (_, [word]) = found.extract();
        words.push(word);
    }
    let read_command = match AuditCommandLine::try_parse_from(words) {
        Ok(line) => line.read_command,
        Err(error) => return Ok(fenced(&error.to_string())),
    };
    let policy = bot.policy();
    let reader = AuditReader {
        store: bot.store(),
        zone: policy.timezone.clone(),
        prices: bot.settings().prices,
    };
    let text = match reader.read(&read_command).await {
        Ok(text) => text,
        Err(error) => return Ok(fenced(&crate::log::scrubbed(&format!("{error:#}")))),
    };
    let what = format!("in chat: {}", read_command.subject());
    bot.store()
        .events()
        .record("viewed", &asker.user, &what)
        .await?;
    Ok(fenced(&text))
}
