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

/// A word, or several in straight or curly quotes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["“„]([^"“”]*)["“”]|(\S+)"#).expect("a valid pattern"));

#[derive(Parser)]
#[command(name = "/onlooker audit", bin_name = "/onlooker audit", no_binary_name = true, about = None)]
struct AuditCommandLine {
    #[command(subcommand)]
    reading: ReadCommand,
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
    Ok(match (command, &settings.console_url) {
        (AdminCommand::Pause, _) => {
            set_paused(bot, asker, true).await?;
            "Paused. Running questions finish, and new ones are refused until `/onlooker resume`."
                .into()
        }
        (AdminCommand::Resume, _) => {
            set_paused(bot, asker, false).await?;
            "Taking questions again.".into()
        }
        (AdminCommand::Console, Some(url)) => {
            let link = sign_in::link(bot.store(), url, &asker.user).await?;
            format!(
                "Paste this into your browser within {} minutes. It works once.\n\n`{link}`",
                sign_in::LINK_LIFE.as_secs() / 60
            )
        }
        _ => read(bot, asker, command, text).await?,
    })
}

async fn set_paused(bot: &BotState, asker: &Asker, paused: bool) -> Result<()> {
    bot.store().settings().set_paused(paused).await?;
    bot.store()
        .events()
        .record(if paused { "paused" } else { "resumed" }, &asker.user, "")
        .await
}

async fn read(bot: &BotState, asker: &Asker, command: AdminCommand, text: &str) -> Result<String> {
    // Phones turn two hyphens into a dash.
    let text = text.replace(" —", " --");
    let words = WORD
        .captures_iter(&text)
        .skip(1)
        .map(|found| found.extract::<1>().1[0]);
    let reading = match AuditCommandLine::try_parse_from(
        (command == AdminCommand::Stats)
            .then_some("stats")
            .into_iter()
            .chain(words),
    ) {
        Ok(command) => command.reading,
        Err(error) => return Ok(fenced(&error.to_string())),
    };
    let policy = bot.policy();
    let reader = AuditReader {
        store: bot.store(),
        zone: policy.timezone.clone(),
        prices: bot.settings().prices,
    };
    let text = match reader.read(&reading).await {
        Ok(text) => text,
        Err(error) => return Ok(fenced(&crate::log::scrubbed(&format!("{error:#}")))),
    };
    bot.store()
        .events()
        .record(
            "viewed",
            &asker.user,
            &format!("in chat: {}", reading.subject()),
        )
        .await?;
    Ok(fenced(&text))
}
